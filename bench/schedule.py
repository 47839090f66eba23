"""The order in which the benchmark's work runs.

Untimed work runs in parallel: the checks, building our kernels, and torch.compile. Timed work has
the device to itself. On a GPU, timing goes on while PyTorch is still compiling.
"""

import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cases import BLOCK_SECONDS, LAYOUTS, MATMUL_SHAPES, BenchmarkError, Case
from device_lock import DeviceLock
from jobs import Job, JobPool, output_lines
from our_side import Anygpu
from results import Figure, Results

WORKER = Path(__file__).resolve().with_name("torch_worker.py")
STARTUP_CASE = Case("resnet50", 64, "fp32")
MIN_STEPS_PER_BLOCK = 2
CORES = os.cpu_count() or 1

# How many run at once. Each check and each build needs a whole net's memory on the device.
CHECKS = 4
BUILDS = 4
EAGER_WORKERS = 3  # one is timed while the next ones start
COMPILE_THREADS = 4
BYTES_PER_COMPILING_WORKER = 12 << 30  # on the device, for as long as it compiles


@dataclass(frozen=True)
class Request:
    parts: Sequence[str]
    modes: Mapping[Case, Sequence[str]]  # the cases, and PyTorch's modes for each
    layouts: Sequence[str] | None
    check_batch: int | None


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_bytes: int


class Schedule:
    def __init__(self, request: Request, anygpu: Anygpu, gpu: Gpu | None, results: Results) -> None:
        self.request = request
        self.cases = list(request.modes) if "steps" in request.parts else []
        self.anygpu = anygpu
        self.gpu_name = gpu.name if gpu else None
        room = gpu.memory_bytes // BYTES_PER_COMPILING_WORKER if gpu else 1
        self.compiling_workers = max(min(room, CORES), 1)
        self.retries: list[Job] = []
        self.results = results
        self.rough_ms: dict[Case, float] = {}

    def run(self) -> None:
        def pool(jobs: Iterable[Job], width: int) -> JobPool:
            return JobPool(jobs, width if self.gpu_name else 1)

        peers = [
            pool(self.compiled_jobs(), self.compiling_workers),
            pool(self.eager_jobs(), EAGER_WORKERS),
        ]
        lock = DeviceLock(self.anygpu.folder)
        with lock.shared():
            for peer in peers if self.gpu_name else ():
                peer.start()
            pool(self.check_jobs(), CHECKS).finish()
            pool(self.build_jobs(), BUILDS).finish()
        with lock.exclusive():  # all at once, since each wait for the lock can take minutes
            pool(self.our_jobs(), 1).finish()
        for peer in reversed(peers):
            peer.finish()
        pool(self.retries, 1).finish()
        if "startup" in self.request.parts:  # last, because it needs the host to itself
            self.job("startup", self.startups)()

    def job(self, name: str, work: Callable[..., Iterable[Figure]], *arguments: object) -> Job:
        """Makes a job whose failure is reported and does not stop the others.

        A job that runs out of memory is retried alone at the end.
        """

        def run(*, is_alone: bool = False) -> None:
            try:
                for figure in work(*arguments):
                    self.results.add(figure)
            except BenchmarkError as error:
                if "out of memory" in str(error).lower() and not is_alone:
                    self.retries.append(lambda: run(is_alone=True))
                else:
                    self.results.add_failure(name, str(error))
            except Exception as error:
                self.results.add_failure(name, repr(error))

        return run

    def in_pytorch(self, kind: str, task: dict[str, Any]) -> Iterator[Figure]:
        task = task | {"kind": kind, "gpu_name": self.gpu_name, "folder": str(self.anygpu.folder)}
        command = [sys.executable, str(WORKER), json.dumps(task)]
        environment = dict(os.environ)
        if self.gpu_name:
            environment["OMP_NUM_THREADS"] = "2"
        if "compiled" in task.get("modes", ()):
            environment.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(COMPILE_THREADS))
            command.insert(0, "nice")  # so that whatever is being timed gets a core
        return map(json.loads, output_lines(command, environment))

    def check_jobs(self) -> Iterator[Job]:
        """Each net is checked once in each precision, at the first of its batches."""
        batches: dict[tuple[str, str], int] = {}
        for case in self.request.modes if "check" in self.request.parts else ():
            batches.setdefault((case.net, case.precision), self.request.check_batch or case.batch)
        precisions = defaultdict(list)
        for (net, precision), batch in batches.items():
            precisions[net, batch].append(precision)
        ours = {"build": str(self.anygpu.build), "device": self.anygpu.device}
        for (net, batch), names in precisions.items():
            task = ours | {"net": net, "batch": batch, "precisions": names}
            yield self.job(f"the check of {net}", self.in_pytorch, "check", task)

    def build_jobs(self) -> Iterator[Job]:
        """These fill the kernel caches, so that no timed job holds the lock while it compiles."""

        def build_step(case: Case) -> list[Figure]:
            self.rough_ms[case] = self.anygpu.time(case, 1)["step_ms"]
            return []

        def build_matmuls() -> list[Figure]:
            list(self.anygpu.matmuls(MATMUL_SHAPES))
            return []

        for case in self.cases:
            yield self.job(f"anygpu {case}", build_step, case)
        if "matmul" in self.request.parts and self.gpu_name:
            yield self.job("anygpu matmul", build_matmuls)

    def our_jobs(self) -> Iterator[Job]:
        def time_step(case: Case) -> Iterator[Figure]:
            # A build that ran out of memory beside the others may still succeed alone.
            rough_ms = self.rough_ms.get(case, math.inf)
            steps = max(math.ceil(BLOCK_SECONDS * 1e3 / rough_ms), MIN_STEPS_PER_BLOCK)
            timing = self.anygpu.time(case, steps)
            yield {"kind": "step", "side": "anygpu", **asdict(case), "ms": timing["step_ms"]} | {
                key: timing[key] for key in ("launches", "peak_bytes")
            }

        def time_matmuls() -> Iterator[Figure]:
            for timing in self.anygpu.matmuls(MATMUL_SHAPES):
                yield {"kind": "matmul", "side": "anygpu"} | timing

        for case in self.cases:
            yield self.job(f"anygpu {case}", time_step, case)
        if "matmul" in self.request.parts:
            yield self.job("anygpu matmul", time_matmuls)

    def step_job(self, case: Case, modes: Sequence[str], layouts: Sequence[str]) -> Job:
        task = {"case": asdict(case), "modes": modes, "layouts": layouts}
        return self.job(f"PyTorch {case} {' '.join(modes)}", self.in_pytorch, "step", task)

    def layouts(self, case: Case, *, compiled: bool) -> Sequence[str]:
        """Tensor cores need channels last. In fp32 either may win, and the compiler chooses."""
        if self.request.layouts:
            return self.request.layouts
        if case.precision != "fp32":
            return ["channels-last"]
        return ["NCHW"] if compiled else LAYOUTS

    def compiled_jobs(self) -> Iterator[Job]:
        for case in self.cases:
            if "compiled" in self.request.modes[case]:
                for layout in self.layouts(case, compiled=True):
                    yield self.step_job(case, ["compiled"], [layout])

    def eager_jobs(self) -> Iterator[Job]:
        """Eager and graph modes share a process, so that cuDNN searches for kernels only once."""
        if "matmul" in self.request.parts:
            yield self.job("PyTorch matmul", self.in_pytorch, "matmul", {"shapes": MATMUL_SHAPES})
        for case in self.cases:
            if modes := [mode for mode in self.request.modes[case] if mode != "compiled"]:
                yield self.step_job(case, modes, self.layouts(case, compiled=False))

    def startups(self) -> Iterator[Figure]:
        self.anygpu.seconds_to_first_step(STARTUP_CASE, cold=False)  # fills the caches
        for caches in ("warm", "cold"):
            seconds = self.anygpu.seconds_to_first_step(STARTUP_CASE, cold=caches == "cold")
            yield {"kind": "startup", **asdict(STARTUP_CASE), "caches": caches, "seconds": seconds}
