#!/usr/bin/env python3
"""Times transformers, attention, decoding and newer convolutional nets, beside PyTorch.

It needs the anygpu package. Each side of each case is a process of its own. They prepare side by
side, and take turns to be timed. A case counts only if its first step agrees with PyTorch's.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from device_lock import DeviceLock
from modern_cases import CASES

BLOCKS, BLOCK_SECONDS = 5, 0.1
TOLERANCE = 2e-2  # of all sampled gradients together
LOSS_TOLERANCES = {"fp32": 1e-4, "bf16": 1e-2}


class Job(NamedTuple):
    case: str
    precision: str
    side: str
    mode: str
    batch: int | None


def run_here(job: Job, device: str, folder: Path) -> dict[str, Any]:
    side = importlib.import_module(f"modern_{job.side}")
    kind, argument = CASES[job.case]
    if kind == "training" and job.batch:
        argument = argument.with_batch_of_at_most(job.batch)
    lock = DeviceLock(folder)
    with lock.shared():
        name = side.open_device(device)
        step, values = getattr(side, kind)(argument, job.precision, job.mode)

    def milliseconds(steps: int) -> float:
        side.wait()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        side.wait()
        return (time.perf_counter() - start) / steps * 1e3

    with lock.exclusive():
        milliseconds(3)
        steps = int(BLOCK_SECONDS * 1e3 / milliseconds(1)) + 1
        ms = statistics.median(milliseconds(steps) for _ in range(BLOCKS))
    return {"device": name, "ms": ms, "bytes": side.peak_bytes(), "values": values}


def run_apart(job: Job, device: str, folder: str) -> dict[str, Any]:
    command = [sys.executable, __file__, "--device", device, "--job", json.dumps(job), folder]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{' '.join(job[:4])} failed:\n{done.stderr[-1500:]}", flush=True)
        return {}
    figures: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return figures


def difference(
    ours: dict[str, list[float]], theirs: dict[str, list[float]], names: list[str]
) -> float:
    a, b = (np.concatenate([values[name] for name in names]) for values in (ours, theirs))
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def report(
    job: Job, ours: dict[str, Any], peers: dict[str, dict[str, Any]], reference: dict[str, Any]
) -> bool:
    """Prints one case, and returns whether it agrees with `reference`, PyTorch's run in fp32."""
    line = f"{job.case} {job.precision}: {ours['ms']:.3f} ms, {ours['bytes'] / 2**30:.2f} GiB"
    if not peers or not reference:
        print(line, flush=True)
        return True
    values, right = ours["values"], reference["values"]
    names = [name for name in values if name != "loss"]
    error = difference(values, right, names)
    # Batch norms amplify rounding, so PyTorch's own error at this precision sets the scale.
    their_error = max(difference(peer["values"], right, names) for peer in peers.values())
    loss_error = difference(values, right, ["loss"]) if "loss" in values else 0
    errors = f"values differ by {error:.1e}, PyTorch's by {their_error:.1e}"
    if not (error < 1.25 * their_error + TOLERANCE and loss_error < LOSS_TOLERANCES[job.precision]):
        errors += f", the loss by {loss_error:.1e}"
        print(f"{job.case} {job.precision} disagrees: {errors}", flush=True)
        return False
    times = ", ".join(f"{mode} {peer['ms']:.3f} ms" for mode, peer in peers.items())
    line += f"; PyTorch {times}; time {ours['ms'] / min(x['ms'] for x in peers.values()):.2f} x"
    if peers.get("eager", {}).get("bytes"):
        line += f", memory {ours['bytes'] / peers['eager']['bytes']:.2f} x"
    print(f"{line}; {errors}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, default=[x for x in CASES if x != "small_gpt"])
    add("--precisions", nargs="+", choices=LOSS_TOLERANCES, default=list(LOSS_TOLERANCES))
    add("--modes", nargs="*", choices=["eager", "compiled"], default=["eager", "compiled"],
        help="PyTorch's; with none, anygpu runs alone and unchecked")  # fmt: skip
    add("--batch", type=int, help="the largest batch of a training step (default: each net's own)")
    add("--device", default="gpu", help="as for anygpu (default: gpu)")
    add("--processes", type=int, default=4, help="at a time (default: 4)")
    add("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        job, folder = arguments.job
        print(json.dumps(run_here(Job(*json.loads(job)), arguments.device, Path(folder))))
        return 0

    name = importlib.import_module("modern_anygpu").open_device(arguments.device)
    print(name, flush=True)
    devices = {"anygpu": arguments.device, "torch": "cpu" if arguments.device == "cpu" else name}
    ours = [
        Job(case, each, "anygpu", "jit", arguments.batch)
        for case in arguments.cases
        for each in arguments.precisions
    ]
    peers = {
        job: [
            job._replace(side="torch", mode=mode)
            for mode in sorted(arguments.modes)
            if mode == "eager" or CASES[job.case][0] == "training"
        ]
        for job in ours
    }
    references = {
        job: [job._replace(precision="fp32", side="torch", mode="eager")] if peers[job] else []
        for job in ours
    }
    # Case by case, so that each can be printed while the later ones run.
    jobs = dict.fromkeys(x for job in ours for x in [*peers[job], *references[job], job])
    agree = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.processes) as pool:
        runs = {job: pool.submit(run_apart, job, devices[job.side], folder) for job in jobs}
        for job in ours:
            theirs = {x.mode: runs[x].result() for x in peers[job] if runs[x].result()}
            reference = runs[references[job][0]].result() if references[job] else {}
            if figures := runs[job].result():
                agree.append(report(job, figures, theirs, reference))
    return 0 if all(agree) and all(run.result() for run in runs.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
