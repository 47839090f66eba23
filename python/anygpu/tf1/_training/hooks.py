"""What a monitored session does around each run."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygpu import _events
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._system import log
from anygpu.tf1._training.saver import Saver
from anygpu.tf1._training.schedules import get_global_step
from anygpu.tf1._training.summaries import FileWriter


class SessionRunArgs(NamedTuple):
    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    results: Any
    options: Any = None
    run_metadata: Any = None


class SessionRunContext:
    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args, self.session, self.stop_requested = original_args, session, False

    def request_stop(self) -> None:
        self.stop_requested = True


class SessionRunHook:
    def begin(self) -> None:
        return None

    def after_create_session(self, session: Any, coord: Any) -> None:
        return None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        return None

    def end(self, session: Any) -> None:
        return None


class SecondOrStepTimer:
    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("give a period either in seconds or in steps")
        self._seconds, self._steps = every_secs, every_steps
        self._last: tuple[float, int] | None = None

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last is None or self._last[1] == step:
            return self._last is None
        if self._steps is not None:
            return step >= self._last[1] + self._steps
        return time.time() - self._last[0] >= (self._seconds or 0)

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """Gives the seconds and the steps since the time before."""
        before, self._last = self._last, (time.time(), step)
        return (self._last[0] - before[0], step - before[1]) if before else (None, None)

    def last_triggered_step(self) -> int | None:
        return self._last and self._last[1]


class _StepHook(SessionRunHook):
    """It learns the global step after each run."""

    def begin(self) -> None:
        self._counter = get_global_step()
        if self._counter is None:
            raise RuntimeError(f"{type(self).__name__} needs tf.train.get_or_create_global_step()")

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._step = int(session.run(self._counter))

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs([self._counter, self._fetches()])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._step = int(run_values.results[0])
        self._after_step(run_context, run_values.results[1])

    def _fetches(self) -> Any:
        return None

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        raise NotImplementedError


class StopAtStepHook(_StepHook):
    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("StopAtStepHook: give either num_steps or last_step")
        self._count, self._last = num_steps or 0, last_step or 0

    def after_create_session(self, session: Any, coord: Any) -> None:
        super().after_create_session(session, coord)
        self._last = self._last or self._step + self._count

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        if self._step >= self._last:
            context.request_stop()


class StepCounterHook(_StepHook):
    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._writer = summary_writer or (output_dir and FileWriter(output_dir))

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        if self._timer.should_trigger_for_step(self._step):
            seconds, steps = self._timer.update_last_triggered_step(self._step)
            if seconds:
                log.info("global_step/sec: %g", steps / seconds)
            if seconds and self._writer:
                speed = _events.summary("global_step/sec", _events.scalar(steps / seconds))
                self._writer.add_summary(speed, self._step)


class SummarySaverHook(_StepHook):
    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._writer = summary_writer or FileWriter(output_dir)
        self._scaffold, self._summaries = scaffold, summary_op

    def _fetches(self) -> Any:
        given = self._scaffold.summary_op if self._summaries is None else self._summaries
        is_due = given is not None and self._timer.should_trigger_for_step(self._step + 1)
        return (given if isinstance(given, list) else [given]) if is_due else []

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        for summary in results:
            self._timer.update_last_triggered_step(self._step)
            self._writer.add_summary(summary, self._step)


class CheckpointSaverHook(_StepHook):
    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._path = str(Path(checkpoint_dir, checkpoint_basename))
        self._saver, self._scaffold = saver, scaffold

    def begin(self) -> None:
        super().begin()
        self._saver = self._saver or (None if self._scaffold else Saver())

    def after_create_session(self, session: Any, coord: Any) -> None:
        super().after_create_session(session, coord)
        self._save(session)

    def end(self, session: Any) -> None:
        self._step = int(session.run(self._counter))
        if self._step != self._timer.last_triggered_step():
            self._save(session)

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        if self._timer.should_trigger_for_step(self._step):
            self._save(context.session)

    def _save(self, session: Any) -> None:
        self._timer.update_last_triggered_step(self._step)
        log.info("Saving checkpoints for %d into %s.", self._step, self._path)
        (self._saver or self._scaffold.saver).save(session, self._path, self._step)


class NanLossDuringTrainingError(RuntimeError): ...


class NanTensorHook(SessionRunHook):
    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss, self._fails = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fails:
                raise NanLossDuringTrainingError("the loss is NaN; try a lower learning rate")
            log.warning("The loss is NaN, so training stops.")
            run_context.request_stop()


class LoggingTensorHook(SessionRunHook):
    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        formatter: Any = None,
    ) -> None:
        self._tensors = tensors if isinstance(tensors, dict) else {each: each for each in tensors}
        self._timer, self._formatter = SecondOrStepTimer(every_n_secs, every_n_iter), formatter
        self._runs = 0

    def begin(self) -> None:
        self._tensors = {
            k: get_default_graph().as_graph_element(x) for k, x in self._tensors.items()
        }

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return (
            SessionRunArgs(self._tensors)
            if self._timer.should_trigger_for_step(self._runs)
            else None
        )

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if values := run_values.results:
            self._timer.update_last_triggered_step(self._runs)
            plain = ", ".join(f"{getattr(name, 'name', name)} = {x}" for name, x in values.items())
            log.info("%s", self._formatter(values) if self._formatter else plain)
        self._runs += 1


class FinalOpsHook(SessionRunHook):
    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._arguments = final_ops, final_ops_feed_dict
        self.final_ops_values = None

    def end(self, session: Any) -> None:
        self.final_ops_values = session.run(*self._arguments)


class FeedFnHook(SessionRunHook):
    def __init__(self, feed_fn: Any) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
