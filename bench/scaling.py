#!/usr/bin/env python3
"""Times training on one rank and on several, each with a core of its own, and prints the ratios.

Run scripts/build first, with Open MPI installed.
"""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from cases import MOMENTUM, WEIGHT_DECAY, BenchmarkError
from jobs import output_lines
from nets import ARCHITECTURES, make_net
from prototxt import layer_text, prototxt

RATE = re.compile(r"Iteration [1-9]\d* \((\S+) iter/s")
BLOCKS = 6  # the first warms up
ROUNDS = 3


def write_solver(folder: Path, name: str, batch: int, steps: int) -> Path:
    net = make_net(name)
    shape = [batch, net.images.channels, net.images.side, net.images.side]
    options = (
        f"dummy_data_param {{ shape {{ dim: {shape} }} shape {{ dim: {batch} }} "
        'data_filler { type: "uniform" } data_filler { value: 1 } }'
    )
    source = layer_text("input", "DummyData", [], [net.images.name, "label"], options)
    (folder / "net.prototxt").write_text(prototxt(net, source))
    solver = folder / "solver.prototxt"
    solver.write_text(
        f'net: "{folder}/net.prototxt" base_lr: 1e-6 lr_policy: "fixed" momentum: {MOMENTUM} '
        f"weight_decay: {WEIGHT_DECAY} display: {steps} max_iter: {steps * BLOCKS + 1} "
        "snapshot_after_train: false"
    )
    return solver


def steps_per_second(command: list[object]) -> float:
    found = [RATE.search(line) for line in output_lines(command, log=True)]
    return statistics.median([float(each[1]) for each in found if each][1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--net", choices=ARCHITECTURES, default="cifar_quick", help="default: cifar_quick")
    add("--ranks", nargs="+", type=int, default=[2], help="beside 1 (default: 2)")
    add("--steps", type=int, default=10, help="in each timed block (default: 10)")
    add("--device", default="cpu", help="as for anygpu (default: cpu)")
    add("--mpirun", default="mpirun --bind-to core", help="the launcher, with any flags")
    build = Path(__file__).resolve().parents[1] / "build/release"
    add("--build", type=Path, default=build, help="the program's folder (default: build/release)")
    arguments = parser.parse_args()
    batch = ARCHITECTURES[arguments.net].usual_batch
    rates: dict[int, list[float]] = {ranks: [] for ranks in (1, *arguments.ranks)}
    with tempfile.TemporaryDirectory() as folder:
        solver = write_solver(Path(folder), arguments.net, batch, arguments.steps)
        train = [
            arguments.build / "anygpu",
            "train",
            "-solver",
            solver,
            "--device",
            arguments.device,
        ]
        for _ in range(ROUNDS):
            for ranks, found in rates.items():
                command = [*arguments.mpirun.split(), "-n", ranks, *train]
                found.append(steps_per_second(command) * batch * ranks)
    for ranks, found in rates.items():
        rate = statistics.median(found)
        print(f"{ranks} rank(s): {rate:.0f} images/s, {rate / statistics.median(rates[1]):.2f} x")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
