#!/usr/bin/env python3
"""Checks anygpu against PyTorch, times both on the same device, and prints the ratios.

Run scripts/build first. PyTorch 2.8 or later and NumPy have to be installed. docs/benchmark.md
explains what is measured.
"""

import argparse
import copy
import importlib.util
import itertools
import shlex
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from cases import LAYOUTS, MODES, PRECISIONS, BenchmarkError, Case
from jobs import stop_programs
from nets import ARCHITECTURES
from our_side import Anygpu
from results import Results
from schedule import Gpu, Request, Schedule

PARTS = ("check", "steps", "matmul", "startup")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not at least 1")
    return int(text)


def case_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="--also", add_help=False)
    add = parser.add_argument_group("cases: every combination of these").add_argument
    nets = ["resnet18", "resnet50", "mobilenet_v2"]
    add("--nets", nargs="+", choices=ARCHITECTURES, default=nets, help=f"default: {' '.join(nets)}")
    add("--batches", nargs="+", type=positive, help="default: 64, and 100 for cifar_quick")
    add("--precisions", nargs="+", choices=PRECISIONS, default=["fp32"], help="default: fp32")
    add("--modes", nargs="+", choices=MODES, help="PyTorch's (default: all; on the CPU, eager)")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, parents=[case_parser()])
    add = parser.add_argument
    add(
        "--also",
        action="append",
        default=[],
        metavar="FLAGS",
        help='more cases, which differ by these flags, such as "--batches 8 256 --modes graph"',
    )
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--layouts", nargs="+", choices=LAYOUTS, help="PyTorch's (default: those that may win)")
    add("--check-batch", type=positive, help="default: the first batch that is timed")
    add("--device", default="auto", help="as for anygpu (default: auto)")
    add("--json", type=Path, metavar="FILE", help="keeps each figure there as soon as it is known")
    add("--time-limit", type=positive, metavar="SECONDS", help="stop then, and sum up")
    build = Path(__file__).resolve().parents[1] / "build/release"
    add("--build", type=Path, default=build, help="the programs' folder (default: build/release)")
    arguments = parser.parse_args()
    arguments.groups = [arguments] + [
        case_parser().parse_args(shlex.split(flags), copy.copy(arguments))
        for flags in arguments.also
    ]
    return arguments


def request_of(arguments: argparse.Namespace, on_gpu: bool) -> Request:
    modes: dict[Case, list[str]] = {}
    for group in arguments.groups:
        wanted = group.modes or (MODES if on_gpu else ["eager"])
        if "graph" in wanted and not on_gpu:
            raise BenchmarkError("a CUDA graph needs a GPU; leave graph out of --modes")
        for precision, net in itertools.product(group.precisions, group.nets):
            for batch in group.batches or [ARCHITECTURES[net].usual_batch]:
                case = Case(net, batch, precision)
                modes[case] = [mode for mode in MODES if mode in (*modes.get(case, ()), *wanted)]
    return Request(arguments.parts, modes, arguments.layouts, arguments.check_batch)


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    if set(arguments.parts) != {"startup"} and importlib.util.find_spec("torch") is None:
        raise BenchmarkError("the benchmark needs PyTorch: pip install torch numpy")
    anygpu = Anygpu(arguments.build.resolve(), arguments.device, folder)
    device = anygpu.query_device()
    gpu = None if device["kind"] == "cpu" else Gpu(device["name"], device["memory_bytes"])
    request = request_of(arguments, on_gpu=gpu is not None)
    description = "{id} {name}, driver {driver}".format_map(device)
    results = Results(description, arguments.json)
    print(f"Using {description}", flush=True)

    for ending in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(ending, signal.default_int_handler)
    signal.alarm(arguments.time_limit or 0)
    try:
        Schedule(request, replace(anygpu, device=device["id"]), gpu, results).run()
    except KeyboardInterrupt:
        results.add_failure("to finish", "a signal or the time limit stopped the benchmark")
    signal.alarm(0)
    try:
        return results.finish()
    finally:
        stop_programs()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            sys.exit(0 if compare(arguments, Path(folder)) else 1)
        except (BenchmarkError, OSError) as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
