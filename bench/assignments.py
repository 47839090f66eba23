#!/usr/bin/env python3
"""Measures the memory of a compiled step that assigns to its state, and the time of writing a row.

It needs the anygpu package.
"""

import argparse
import resource
import statistics
import time
from collections.abc import Callable

import anygpu as ag

COLUMNS = 1024
WRITES = 200

Writer = Callable[[ag.Array, int], None]


def peak_megabytes() -> float:
    """That of this process, which includes the arrays only where the device shares its memory."""

    @ag.jit
    def step(state: list[ag.Array]) -> None:
        for each in state:
            each -= 0.1 * ag.tanh(each)

    state = [ag.ones(25_000_000) for _ in range(4)]
    for _ in range(5):
        step(state)
    ag.default_device().synchronize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def microseconds(write: Writer, mebibytes: int) -> float:
    x = ag.ones((mebibytes << 8, COLUMNS))

    def block() -> float:
        start = time.perf_counter()
        for row in range(WRITES):
            write(x, row)
            ag.eval(x)
        x.device.synchronize()
        return (time.perf_counter() - start) / WRITES * 1e6

    return statistics.median(block() for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu")
    ag.set_default_device(parser.parse_args().device)
    print(ag.default_device().name)
    print(f"With 400 MB of state, the process peaks at {peak_megabytes():.0f} MB")

    values = ag.random.rand(COLUMNS)
    compiled = ag.jit(lambda x, row: x.__setitem__(row, values))
    writers: dict[str, Writer] = {
        "x[row] = values": lambda x, row: x.__setitem__(row, values),
        "in jit, traced row": lambda x, row: compiled(x, ag.asarray(row)),
    }
    for name, write in writers.items():
        small, large = microseconds(write, 1), microseconds(write, 256)
        print(f"{name:<20}1 MiB {small:.1f} us, 256 MiB {large:.1f} us, ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
