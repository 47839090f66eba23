#!/usr/bin/env python3
"""Times an epoch of Keras's fit on anygpu, PyTorch and JAX, on one NVIDIA card in one run.

It needs those three and Keras. Each model and backend gets a process. They all start and compile
side by side, and then take turns on the card.
"""

import argparse
import functools
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

from cases import BenchmarkError
from jobs import JobPool, output_lines
from keras_worker import MODELS

BACKENDS = ("anygpu", "torch", "jax")
WORKER = Path(__file__).resolve().with_name("keras_worker.py")

# Both peers would otherwise multiply float32 as TF32, and JAX would reserve most of the memory.
PEER_SETTINGS = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=list(MODELS), help="default: all")
    add("--backends", nargs="+", choices=BACKENDS, default=BACKENDS, help="default: all")
    add("--policy", default="float32", help="Keras's, such as mixed_bfloat16 (default: float32)")
    add("--device", default="gpu", help="as for anygpu (default: gpu)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    environment = os.environ | PEER_SETTINGS | {"ANYGPU_DEVICE": arguments.device}
    cases = list(itertools.product(arguments.models, arguments.backends))
    seconds: dict[tuple[str, str], float] = {}

    def measure(model: str, backend: str, folder: str) -> None:
        command = [sys.executable, WORKER, model, backend, arguments.policy, folder]
        try:
            *_, last_line = output_lines(command, environment)
        except BenchmarkError as error:
            print(f"error: {error}", file=sys.stderr)
            return
        figures = json.loads(last_line)
        seconds[model, backend] = figures["seconds"]
        print(f"{model} on {backend}: {figures}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        JobPool([functools.partial(measure, *case, folder) for case in cases], len(cases)).finish()
    for model in arguments.models:
        if ours := seconds.get((model, "anygpu")):
            peers = [peer for peer in BACKENDS[1:] if (model, peer) in seconds]
            ratios = [f"{ours / seconds[model, peer]:.2f} x {peer}" for peer in peers]
            print(f"{model:<12}{ours:>8.3f} s  {', '.join(ratios)}".rstrip())
    sys.exit(0 if len(seconds) == len(cases) else 1)


if __name__ == "__main__":
    main()
