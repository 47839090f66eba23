#!/usr/bin/env python3
"""Times anygpu beside PyTorch on the same device, in strict float32, and prints the ratios.

Run scripts/build first. PyTorch 2.4 or later has to be installed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROW = "{:<13}{:>17}{:>17}{:>7}  {}"


def run_json(program: Path, *arguments: object) -> dict[str, Any]:
    if not program.is_file():
        sys.exit(f"error: there is no {program}; run scripts/build, or pass --build")
    command = [str(word) for word in (program, *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}error: {' '.join(command)} failed")
    parsed: dict[str, Any] = json.loads(result.stdout)
    return parsed


class Anygpu:
    """Our side. Every figure comes from the one device that `name` stands for."""

    def __init__(self, build: Path, name: str) -> None:
        self.build = build
        query = run_json(build / "anygpu", "device_query", "--json", "--device", name)
        self.device = query["devices"][0]
        self.on_cpu = self.device["kind"] == "cpu"

    def describe(self) -> str:
        return "{id} {name}, driver {driver}".format(**self.device)

    def step(self, workload: str, steps_per_block: int) -> dict[str, Any]:
        model = BENCH / "nets" / f"{workload}.prototxt"
        flags = ["-model", model, "-iterations", steps_per_block, "--json"]
        return run_json(self.build / "anygpu", "time", *flags, "--device", self.device["id"])

    def matmul_tflops(self, size: int) -> float:
        flags = ["--device", self.device["id"], "--size", size]
        return float(run_json(self.build / "matmul_bench", *flags)["tflops"])


def print_step(workload: str, ours: dict[str, Any], theirs: dict[str, float]) -> None:
    our_ms, their_ms = ours["step_ms"], min(theirs.values())
    layouts = ", ".join(f"{layout} {ms:.3f}" for layout, ms in theirs.items())
    note = f"lower is better; {ours['launches']} launches; PyTorch: {layouts}"
    figures = f"{our_ms:.3f} ms", f"{their_ms:.3f} ms", f"{our_ms / their_ms:.2f}"
    print(ROW.format(workload, *figures, note), flush=True)


def print_matmul(size: int, ours: float, theirs: float) -> None:
    figures = f"{ours:.3g} TFLOP/s", f"{theirs:.3g} TFLOP/s", f"{ours / theirs:.2f}"
    print(ROW.format(f"matmul {size}", *figures, "higher is better"), flush=True)


def compare(ours: Anygpu) -> None:
    try:
        import torch_peer  # Here, so that --help and a wrong device need no PyTorch.
    except ImportError as error:
        sys.exit(f"error: the benchmark needs PyTorch (pip install torch): {error}")
    try:
        peer = torch_peer.Peer(None if ours.on_cpu else ours.device["name"])
    except torch_peer.PeerError as error:
        sys.exit(f"error: {error}")

    print(f"anygpu:  {ours.describe()}\nPyTorch: {peer.describe()}\n")
    print(ROW.format("workload", "anygpu", "PyTorch", "ratio", "").rstrip())
    steps, size = (3, 1024) if ours.on_cpu else (200, 4096)
    for workload in torch_peer.WORKLOADS:
        print_step(workload, ours.step(workload, steps), peer.step_ms(workload, steps))
    print_matmul(size, ours.matmul_tflops(size), peer.matmul_tflops(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="as for anygpu (default: auto)")
    parser.add_argument(
        "--build",
        type=Path,
        default=BENCH.parent / "build/release",
        help="the folder with anygpu and matmul_bench (default: build/release)",
    )
    arguments = parser.parse_args()
    compare(Anygpu(arguments.build.resolve(), arguments.device))


if __name__ == "__main__":
    main()
