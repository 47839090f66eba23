"""Runs anygpu's programs for the benchmark."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import MOMENTUM, WEIGHT_DECAY, BenchmarkError, Case
from jobs import output_lines
from nets import make_net
from prototxt import input_layer, prototxt

FIRST_LOSS = re.compile(r"Iteration 0 .*loss = (\S+)")


@dataclass(frozen=True)
class FirstStep:
    loss: float
    seconds: float  # from the start of the process


@dataclass(frozen=True)
class Anygpu:
    build: Path
    device: str
    folder: Path  # for temporary files

    def query_device(self) -> dict[str, Any]:
        device: dict[str, Any] = self._json("device_query")["devices"][0]
        return device

    def time(self, case: Case, steps_per_block: int) -> dict[str, Any]:
        flags = ["-iterations", steps_per_block, "--precision", case.precision]
        return self._json("time", "-model", self._model(case), *flags)

    def matmuls(self, shapes: Sequence[str]) -> Iterator[dict[str, Any]]:
        return map(json.loads, output_lines(self._command("matmul_bench", *shapes)))

    def seconds_to_first_step(self, case: Case, *, cold: bool) -> float:
        environment = dict(os.environ)
        if cold:
            empty = tempfile.mkdtemp(dir=self.folder)
            environment.update(ANYGPU_CACHE_DIR=empty, CUDA_CACHE_DISABLE="1")
        settings = "base_lr: 0.01 snapshot_after_train: false"
        return self.first_step(self._model(case), case.precision, settings, environment).seconds

    def first_step(
        self,
        model: Path,
        precision: str,
        settings: str,
        environment: Mapping[str, str] | None = None,
    ) -> FirstStep:
        """Trains for one step. `settings` are a solver's, and include base_lr."""
        # With `display: 1`, a pass for the final loss would follow the step.
        solver = self._write(
            "solver.prototxt",
            f'net: "{model}" lr_policy: "fixed" max_iter: 1 display: 2 momentum: {MOMENTUM} '
            f"weight_decay: {WEIGHT_DECAY} {settings}",
        )
        command = self._command("anygpu", "train", "-solver", solver, "--precision", precision)
        start = time.perf_counter()
        steps = [
            FirstStep(float(found[1]), time.perf_counter() - start)
            for line in output_lines(command, environment, log=True)
            if (found := FIRST_LOSS.search(line))
        ]
        if not steps:
            raise BenchmarkError(f"anygpu train logged no line that matches {FIRST_LOSS.pattern}")
        return steps[0]

    def _model(self, case: Case) -> Path:
        net = make_net(case.net)
        return self._write(f"{case.net}.prototxt", prototxt(net, input_layer(net, case.batch)))

    def _write(self, name: str, text: str) -> Path:
        path = Path(tempfile.mkdtemp(dir=self.folder)) / name
        path.write_text(text)
        return path

    def _command(self, program: str, *arguments: object) -> list[object]:
        path = self.build / program
        if not path.is_file():
            raise BenchmarkError(f"there is no {path}; run scripts/build, or pass --build")
        return [path, *arguments, "--device", self.device]

    def _json(self, *arguments: object) -> dict[str, Any]:
        lines = output_lines(self._command("anygpu", *arguments, "--json"))
        parsed: dict[str, Any] = json.loads("".join(lines))
        return parsed
