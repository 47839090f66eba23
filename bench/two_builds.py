#!/usr/bin/env python3
"""Times training steps with two builds of anygpu, which take turns on one device.

Each build folder needs the program, and for Keras's models the Python package in `python`.
"""

import argparse
import functools
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from cases import PRECISIONS, Case
from jobs import output_lines
from keras_worker import MODELS
from nets import ARCHITECTURES
from our_side import Anygpu

WORKER = Path(__file__).resolve().with_name("keras_worker.py")
BLOCK_MS = 300


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("builds", nargs=2, type=Path, help="the folders before and after a change")
    add("--nets", nargs="*", choices=ARCHITECTURES, default=["lenet", "resnet50"])
    add("--precisions", nargs="+", choices=PRECISIONS, default=["fp32"])
    add("--keras", nargs="*", choices=MODELS, default=[], help="models of keras_fit.py")
    add("--rounds", type=int, default=5, help="turns of each build (default: 5)")
    add("--device", default="gpu", help="as for anygpu (default: gpu)")
    return parser.parse_args()


def caffe_step_ms(case: Case, steps: int, side: Anygpu) -> float:
    return float(side.time(case, steps)["step_ms"])


def keras_step_ms(model: str, side: Anygpu) -> float:
    settings = {"PYTHONPATH": str(side.build / "python"), "ANYGPU_DEVICE": side.device}
    command = [sys.executable, WORKER, model, "anygpu", "float32", side.folder]
    *_, last_line = output_lines(command, os.environ | settings)
    return float(json.loads(last_line)["seconds"] / MODELS[model].steps * 1e3)


def compare(
    name: str, measure: Callable[[Anygpu], float], sides: list[Anygpu], rounds: int
) -> None:
    times = [[measure(side) for side in sides] for _ in range(rounds)]
    before, after = (statistics.median(each) for each in zip(*times, strict=True))
    ratios = [second / first for first, second in times]
    print(
        f"{name:<22}{before:>9.3f} ms {after:>9.3f} ms  ratio {after / before:.3f}"
        f" (rounds: {min(ratios):.3f} to {max(ratios):.3f})",
        flush=True,
    )


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        sides = [Anygpu(build, arguments.device, Path(folder)) for build in arguments.builds]
        print(sides[0].query_device()["name"])
        for net in arguments.nets:
            for precision in arguments.precisions:
                case = Case(net, 64, precision)
                steps = int(BLOCK_MS / caffe_step_ms(case, 10, sides[0])) + 1
                measure = functools.partial(caffe_step_ms, case, steps)
                compare(str(case), measure, sides, arguments.rounds)
        for model in arguments.keras:
            measure = functools.partial(keras_step_ms, model)
            compare(f"keras {model}", measure, sides, arguments.rounds)


if __name__ == "__main__":
    main()
