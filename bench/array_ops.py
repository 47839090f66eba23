"""Times operations on arrays beside CuPy and PyTorch, on one NVIDIA card in one run.

It needs the anygpu package. A peer that is not installed is left out.
"""

import argparse
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

BLOCKS = 5
BLOCK_SECONDS = 0.1
SORT_DIVISOR = 4  # sorts and running sums take a quarter of the elements


@dataclass(frozen=True)
class Side:
    name: str
    xp: Any
    random: Callable[[int], object]
    start: Callable[[object], None]
    wait: Callable[[], None]

    def seconds(self, work: Callable[[], object]) -> float:
        def block(calls: int) -> float:
            begin = time.perf_counter()
            for _ in range(calls):
                self.start(work())
            self.wait()
            return (time.perf_counter() - begin) / calls

        block(2)
        calls = max(round(BLOCK_SECONDS / block(2)), 1)
        return statistics.median(block(calls) for _ in range(BLOCKS))


def our_side(name: str) -> Side:
    ag = importlib.import_module("anygpu")
    ag.set_default_device(name)
    print(f"anygpu uses {ag.default_device().name}")
    return Side("anygpu", ag, ag.random.rand, ag.eval, ag.default_device().synchronize)


def peers() -> list[Side]:
    found = []
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        print(f"PyTorch {torch.__version__} uses {torch.cuda.get_device_name()}")
        found.append(
            Side(
                "PyTorch",
                torch,
                lambda n: torch.rand(n, device="cuda"),
                lambda _: None,
                torch.cuda.synchronize,
            )
        )
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        found.append(
            Side(
                "CuPy",
                cupy,
                lambda n: cupy.random.rand(n, dtype="float32"),
                lambda _: None,
                cupy.cuda.runtime.deviceSynchronize,
            )
        )
    return found


def measure(side: Side, elements: int) -> dict[str, tuple[float, int]]:
    """Returns each operation's time in seconds, and the fewest bytes that it must move."""
    xp = side.xp
    x: Any = side.random(elements)
    part: Any = side.random(elements // SORT_DIVISOR)
    small: Any = side.random(100)
    side.start([x, part, small])
    matrix = x.reshape(-1, 1 << elements.bit_length() // 2)
    works: dict[str, tuple[Callable[[], object], int]] = {
        "copy": (lambda: -x, 8 * elements),  # anygpu would share the memory of a plain copy
        "element-wise chain": (lambda: xp.tanh(2 * x + 1) * x - xp.exp(-x), 8 * elements),
        "row sums": (lambda: matrix.sum(1), 4 * elements),
        "column sums": (lambda: matrix.sum(0), 4 * elements),
        "sort": (lambda: xp.sort(part), 0),
        "cumsum": (lambda: xp.cumsum(part, 0), 0),
        "one small operation": (lambda: small + small, 0),
    }
    return {name: (side.seconds(work), moved) for name, (work, moved) in works.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--mebibytes", type=int, default=1024, help="of float32; a power of two")
    arguments = parser.parse_args()
    sides = [our_side(arguments.device), *peers()]
    figures = {side.name: measure(side, arguments.mebibytes << 18) for side in sides}
    bandwidth = max(
        moved / seconds for seconds, moved in (each["copy"] for each in figures.values())
    )
    print(f"The fastest copy moves {bandwidth / 1e9:.0f} GB/s")
    for name, (seconds, moved) in figures.pop("anygpu").items():
        share = [f"{moved / seconds / bandwidth:.0%} of that"] if moved else []
        ratios = [f"{seconds / each[name][0]:.2f} x {peer}" for peer, each in figures.items()]
        print(f"{name:<20}{seconds * 1e3:>10.3f} ms  {', '.join(share + ratios)}".rstrip())


if __name__ == "__main__":
    main()
