"""The hooks that a monitored session calls around each run."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from anygpu import _events
from anygpu._printable import printable
from anygpu.tf1._graph.graph import GraphKeys, get_collection, get_default_graph
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints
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
        """Called before the session is made, while the graph may still change."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Called once the variables are initialized or restored."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run, with the results of what before_run() asked for."""

    def end(self, session: Any) -> None:
        """Called before the session closes, unless it ends with an error."""


class SecondOrStepTimer:
    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("give a period either in seconds or in steps")
        self._seconds, self._steps = every_secs, every_steps
        self._last: tuple[float, int] | None = None

    def reset(self) -> None:
        self._last = None

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last is None or self._last[1] == step:
            return self._last is None
        if self._steps is not None:
            return step >= self._last[1] + self._steps
        return time.time() - self._last[0] >= (self._seconds or 0)

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """Returns the seconds and the steps since the previous trigger."""
        before, self._last = self._last, (time.time(), step)
        return (self._last[0] - before[0], step - before[1]) if before else (None, None)

    def last_triggered_step(self) -> int | None:
        return self._last and self._last[1]


class _StepHook(SessionRunHook):
    """A hook that fetches the global step in each run."""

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
        self._count, self._last = num_steps, last_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        super().after_create_session(session, coord)
        if self._count is not None and self._last is None:
            self._last = self._step + self._count

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        if self._last is not None and self._step >= self._last:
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
        if (scaffold is None) == (summary_op is None):
            raise ValueError("SummarySaverHook: give either a scaffold or a summary_op")
        self._writer = summary_writer or (output_dir and FileWriter(output_dir))
        self._scaffold, self._summaries = scaffold, summary_op

    def _fetches(self) -> Any:
        given = self._scaffold.summary_op if self._summaries is None else self._summaries
        is_due = given is not None and self._timer.should_trigger_for_step(self._step + 1)
        return (given if isinstance(given, list) else [given]) if is_due else []

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        for summary in results if self._writer else ():
            self._timer.update_last_triggered_step(self._step)
            self._writer.add_summary(summary, self._step)


class CheckpointSaverListener:
    def begin(self) -> None:
        """Called before the session is made."""

    def before_save(self, session: Any, global_step_value: int) -> None:
        """Called before each checkpoint is written."""

    def after_save(self, session: Any, global_step_value: int) -> bool | None:
        """Returning True stops the training."""
        return None

    def end(self, session: Any, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(_StepHook):
    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("CheckpointSaverHook: give a saver or a scaffold, not both")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._path = checkpoints._joined(checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold, self._listeners = saver, scaffold, listeners or ()

    def begin(self) -> None:
        super().begin()
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        super().after_create_session(session, coord)
        self._saver = self._saver or (self._scaffold and self._scaffold.saver)
        if self._saver is None:  # use the session's, which knows the earlier checkpoints
            savers = get_collection(GraphKeys.SAVERS)
            if len(savers) != 1:
                raise RuntimeError(f"CheckpointSaverHook finds {len(savers)} savers; pass saver=")
            self._saver = savers[0]
        self._save(session)

    def end(self, session: Any) -> None:
        self._step = int(session.run(self._counter))
        if self._step != self._timer.last_triggered_step():
            self._save(session)
        for listener in self._listeners:
            listener.end(session, self._step)

    def _after_step(self, context: SessionRunContext, results: Any) -> None:
        if self._timer.should_trigger_for_step(self._step) and self._save(context.session):
            context.request_stop()

    def _save(self, session: Any) -> bool:
        """Saves, and returns whether a listener asks to stop."""
        self._timer.update_last_triggered_step(self._step)
        log.info("Saving checkpoints for %d into %s.", self._step, printable(self._path))
        for listener in self._listeners:
            listener.before_save(session, self._step)
        self._saver.save(session, self._path, global_step=self._step)
        answers = [listener.after_save(session, self._step) for listener in self._listeners]
        return any(answers)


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
        at_end: bool = False,
        formatter: Any = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter < 1:
            raise ValueError(f"every_n_iter must be positive, not {every_n_iter}")
        is_only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if is_only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._tensors = {each: each for each in tensors}
        if isinstance(tensors, dict):
            self._tensors = {key: tensors[key] for key in sorted(tensors)}
        self._logs_at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        graph, self._runs = get_default_graph(), 0
        self._fetches = {key: graph.as_graph_element(x) for key, x in self._tensors.items()}
        if self._timer:
            self._timer.reset()

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer and self._timer.should_trigger_for_step(self._runs)
        return SessionRunArgs(self._fetches) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer and run_values.results is not None:
            self._log(run_values.results, self._timer.update_last_triggered_step(self._runs)[0])
        self._runs += 1

    def end(self, session: Any) -> None:
        if self._logs_at_end:
            self._log(session.run(self._fetches), None)

    def _log(self, values: dict[Any, Any], seconds: float | None) -> None:
        with np.printoptions(suppress=True):
            if self._formatter:
                log.info("%s", self._formatter(values))
                return
            parts = (f"{printable(key)} = {values[key]!s}" for key in self._fetches)
            log.info("%s%s", ", ".join(parts), "" if seconds is None else f" ({seconds:.3f} sec)")


class FinalOpsHook(SessionRunHook):
    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._arguments = final_ops, final_ops_feed_dict
        self.final_ops_values = None

    def end(self, session: Any) -> None:
        if self._arguments[0] is not None:
            self.final_ops_values = session.run(*self._arguments)


class FeedFnHook(SessionRunHook):
    def __init__(self, feed_fn: Any) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
