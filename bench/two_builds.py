#!/usr/bin/env python3
"""Times training steps with two builds of anygpu, or with two of a card's APIs, which take turns.

Each build folder needs the program, and for Python's models the package in `python`.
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
from typing import cast

from cases import PRECISIONS, Case
from jobs import output_lines
from keras_worker import MODELS
from modern_cases import CASES
from nets import ARCHITECTURES
from our_side import Anygpu

HERE = Path(__file__).resolve().parent
BLOCK_MS = 300


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("builds", nargs="+", type=Path, help="a folder, or those before and after a change")
    add("--nets", nargs="*", choices=ARCHITECTURES, default=["lenet", "resnet50"])
    add("--precisions", nargs="+", choices=PRECISIONS, default=["fp32"])
    add("--keras", nargs="*", choices=MODELS, default=[], help="models of keras_fit.py")
    add("--modern", nargs="*", choices=CASES, default=[], help="cases of modern.py")
    add("--rounds", type=int, default=5, help="turns of each build (default: 5)")
    add("--device", nargs="+", default=["gpu"], help="one, or one for each side (default: gpu)")
    arguments = parser.parse_args()
    if max(len(arguments.builds), len(arguments.device)) != 2:
        parser.error("name two builds, two devices, or two of each")
    return arguments


def caffe_step_ms(case: Case, side: Anygpu) -> float:
    steps = int(BLOCK_MS / side.time(case, 3)["step_ms"]) + 1
    return float(side.time(case, steps)["step_ms"])


def figures_of(side: Anygpu, *command: str | Path) -> dict[str, float]:
    settings = {"PYTHONPATH": str(side.build / "python"), "ANYGPU_DEVICE": side.device}
    if inherited := os.environ.get("PYTHONPATH"):
        settings["PYTHONPATH"] += os.pathsep + inherited
    *_, last_line = output_lines([sys.executable, *command, side.folder], os.environ | settings)
    return cast(dict[str, float], json.loads(last_line))


def keras_step_ms(model: str, side: Anygpu) -> float:
    figures = figures_of(side, HERE / "keras_worker.py", model, "anygpu", "float32")
    return figures["seconds"] / MODELS[model].steps * 1e3


def modern_step_ms(case: str, precision: str, side: Anygpu) -> float:
    job = json.dumps([case, precision, "anygpu", "jit", None])
    return figures_of(side, HERE / "modern.py", "--device", side.device, "--job", job)["ms"]


def measures_for(arguments: argparse.Namespace) -> dict[str, Callable[[Anygpu], float]]:
    measures: dict[str, Callable[[Anygpu], float]] = {}
    for precision in arguments.precisions:
        for case in (Case(net, 64, precision) for net in arguments.nets):
            measures[str(case)] = functools.partial(caffe_step_ms, case)
        for name in arguments.modern:
            measures[f"{name} {precision}"] = functools.partial(modern_step_ms, name, precision)
    for model in arguments.keras:
        measures[f"keras {model}"] = functools.partial(keras_step_ms, model)
    return measures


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
        sides = [Anygpu(arguments.builds[i], arguments.device[i], Path(folder)) for i in (0, -1)]
        for side in sides:
            print("{id} {name}".format(**side.query_device()))
        for name, measure in measures_for(arguments).items():
            compare(name, measure, sides, arguments.rounds)


if __name__ == "__main__":
    main()
