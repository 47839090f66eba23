"""Evaluates one checkpoint. Estimators and tf_slim build on this."""

from typing import Any

from anygpu.tf1._graph.graph import GraphKeys, get_collection
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops.assignments import assign_add
from anygpu.tf1._training.hooks import (
    FinalOpsHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from anygpu.tf1._training.monitored import ChiefSessionCreator, MonitoredSession


def _get_or_create_eval_step() -> Any:
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    found = get_collection(GraphKeys.EVAL_STEP)
    return found[0] if found else Variable(0, False, keys, name="eval_step", dtype="int64")


class _StopAfterNEvalsHook(SessionRunHook):
    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._count, self._done = num_evals, None

    def _set_evals_completed_tensor(self, updated_eval_step: Any) -> None:
        self._done = updated_eval_step

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._done)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._count is not None and run_values.results >= self._count:
            run_context.request_stop()


def _evaluate_once(
    checkpoint_path: Any,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Any = None,
    config: Any = None,
) -> Any:
    done, last = (
        assign_add(_get_or_create_eval_step(), 1),
        FinalOpsHook(final_ops, final_ops_feed_dict),
    )
    for hook in hooks or ():
        if isinstance(hook, _StopAfterNEvalsHook):
            hook._set_evals_completed_tensor(done)
    with MonitoredSession(
        ChiefSessionCreator(scaffold, master, config, None, checkpoint_path), [*(hooks or ()), last]
    ) as session:
        while eval_ops is not None and not session.should_stop():
            session.run([eval_ops, done], feed_dict)
    return last.final_ops_values
