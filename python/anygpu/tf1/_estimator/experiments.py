"""train_and_evaluate, which evaluates after each checkpoint, and its exporters."""

import dataclasses
import math
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

from anygpu.tf1._graph.building import Function
from anygpu.tf1._training.hooks import CheckpointSaverListener


class TrainSpec(NamedTuple):
    input_fn: Function
    max_steps: int | None = None
    hooks: Any = None


class EvalSpec(NamedTuple):
    input_fn: Function
    steps: int | None = 100
    name: str | None = None
    hooks: Any = None
    exporters: Any = None
    start_delay_secs: float = 120  # only for an evaluator in another process
    throttle_secs: float = 600


@dataclasses.dataclass
class LatestExporter:
    name: str
    serving_input_receiver_fn: Function
    assets_extra: Any = None
    as_text: bool = False
    exports_to_keep: int | None = 5

    def export(
        self,
        estimator: Any,
        export_path: Any,
        checkpoint_path: Any,
        eval_result: Any,
        is_the_final_export: bool,
    ) -> Any:
        folder = estimator.export_saved_model(
            export_path,
            self.serving_input_receiver_fn,
            self.assets_extra,
            self.as_text,
            checkpoint_path,
        )
        exports = sorted(
            (x for x in Path(export_path).iterdir() if x.name.isdecimal()),
            key=lambda x: int(x.name),
        )
        for each in exports[: -self.exports_to_keep] if self.exports_to_keep else ():
            shutil.rmtree(each)
        return folder


@dataclasses.dataclass
class FinalExporter(LatestExporter):
    exports_to_keep: int | None = None

    def export(
        self,
        estimator: Any,
        export_path: Any,
        checkpoint_path: Any,
        eval_result: Any,
        is_the_final_export: bool,
    ) -> Any:
        return (
            super().export(estimator, export_path, checkpoint_path, eval_result, True)
            if is_the_final_export
            else None
        )


class _Evaluator(CheckpointSaverListener):
    def __init__(self, estimator: Any, train_spec: TrainSpec, eval_spec: EvalSpec) -> None:
        self._estimator, self._last_step, self._spec = estimator, train_spec.max_steps, eval_spec
        self._first_step: int | None = None
        self._time, self.result, self.exports = -math.inf, dict[str, Any](), list[Any]()

    def after_save(self, session: Any, global_step_value: int) -> None:
        if self._first_step is None:  # this checkpoint is from before any training
            self._first_step = global_step_value
        elif time.monotonic() - self._time >= self._spec.throttle_secs:
            self._evaluate(self._last_step is not None and global_step_value >= self._last_step)

    def end(self, session: Any, global_step_value: int) -> None:
        if self.result.get("global_step") != global_step_value:
            self._evaluate(True)

    def _evaluate(self, is_final: bool) -> None:
        estimator, spec, self._time = self._estimator, self._spec, time.monotonic()
        self.result = estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, name=spec.name)
        exporters = [spec.exporters] if hasattr(spec.exporters, "export") else spec.exporters or ()
        self.exports = [
            each.export(
                estimator,
                str(Path(estimator.model_dir, "export", each.name)),
                estimator.latest_checkpoint(),
                self.result,
                is_final,
            )
            for each in exporters
        ]


def train_and_evaluate(
    estimator: Any, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[Any, list[Any]]:
    evaluator = _Evaluator(estimator, train_spec, eval_spec)
    estimator.train(train_spec.input_fn, train_spec.hooks, None, train_spec.max_steps, [evaluator])
    return evaluator.result or None, evaluator.exports
