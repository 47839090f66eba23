"""One of compare.py's processes for PyTorch. It takes a task as JSON, and prints JSON lines."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import torch_peer
from agreement import Problem, verdict
from cases import BenchmarkError, Case
from device_lock import DeviceLock
from our_side import Anygpu
from torch_device import describe, open_device, set_precision

Task = dict[str, Any]
Figures = Iterator[dict[str, Any]]


def check(device: torch.device, lock: DeviceLock, task: Task) -> Figures:
    anygpu = Anygpu(Path(task["build"]), task["device"], Path(task["folder"]))
    problem = Problem(task["net"], task["batch"], anygpu.folder)
    precisions = task["precisions"]
    with lock.shared(), ThreadPoolExecutor() as pool:
        ours = [pool.submit(problem.solve_in_anygpu, anygpu, each) for each in precisions]
        exact = problem.solve_in_pytorch(device, "fp64")
        for precision, our_outcome in zip(precisions, ours, strict=True):
            theirs = problem.solve_in_pytorch(device, precision)
            case = Case(task["net"], task["batch"], precision)
            try:
                yield asdict(case) | verdict(precision, our_outcome.result(), theirs, exact)
            except BenchmarkError as error:
                yield {"kind": "failure", "job": f"the check of {case}", "error": str(error)}


def steps(device: torch.device, lock: DeviceLock, task: Task) -> Figures:
    case = Case(**task["case"])
    set_precision(device, case.precision)
    torch.backends.cudnn.benchmark = True
    for layout in task["layouts"]:
        for mode in task["modes"]:
            if mode == "compiled":
                figures = torch_peer.time_compiled(device, case, layout, lock)
            else:
                time = torch_peer.time_eager if mode == "eager" else torch_peer.time_graph
                with lock.exclusive():
                    figures = time(device, case, layout)
                    torch_peer.release_memory()
            yield asdict(case) | {"side": "pytorch", "mode": mode, "layout": layout} | figures


def matmuls(device: torch.device, lock: DeviceLock, task: Task) -> Figures:
    set_precision(device, "fp32")
    with lock.exclusive():
        for shape in task["shapes"]:
            yield {"shape": shape, "side": "pytorch", "ms": torch_peer.time_matmul(device, shape)}


KINDS: dict[str, Callable[[torch.device, DeviceLock, Task], Figures]] = {
    "check": check,
    "step": steps,
    "matmul": matmuls,
}


def main() -> None:
    task = json.loads(sys.argv[1])
    # Whatever PyTorch and its compilers print goes to standard error.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    device = open_device(task["gpu_name"])
    for figure in KINDS[task["kind"]](device, DeviceLock(Path(task["folder"])), task):
        figure = {"kind": task["kind"], **figure, "pytorch": describe(device)}
        print(json.dumps(figure), file=results, flush=True)


if __name__ == "__main__":
    main()
