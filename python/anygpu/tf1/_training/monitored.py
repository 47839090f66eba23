"""Sessions that initialize or restore themselves, and call hooks."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from anygpu.tf1._graph import errors
from anygpu.tf1._graph.session import Session
from anygpu.tf1._inputs.threads import Coordinator, start_queue_runners
from anygpu.tf1._models import variables
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints, summaries
from anygpu.tf1._training.hooks import (
    CheckpointSaverHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunValues,
    StepCounterHook,
    SummarySaverHook,
)
from anygpu.tf1._training.saver import Saver

_DEFAULT: Any = object()


@dataclasses.dataclass
class Scaffold:
    init_op: Any = None
    init_feed_dict: Any = None
    init_fn: Any = None
    local_init_op: Any = None
    summary_op: Any = None
    saver: Any = None

    def finalize(self) -> Self:
        defaults: dict[str, Any] = {
            "init_op": variables.global_variables_initializer,
            "local_init_op": variables.local_variables_initializer,
            "summary_op": summaries.merge_all,
            "saver": lambda: Saver(allow_empty=True),
        }
        vars(self).update(
            {name: make() for name, make in defaults.items() if getattr(self, name) is None}
        )
        return self


@dataclasses.dataclass
class ChiefSessionCreator:
    scaffold: Any = None
    master: str = ""
    config: Any = None
    checkpoint_dir: Any = None
    checkpoint_filename_with_path: Any = None

    def create_session(self) -> Session:
        scaffold = (self.scaffold or Scaffold()).finalize()
        session = Session(self.master, config=self.config)
        state = self.checkpoint_dir and checkpoints.get_checkpoint_state(self.checkpoint_dir)
        if path := self.checkpoint_filename_with_path or (state and state.model_checkpoint_path):
            log.info("Restoring parameters from %s", path)
            scaffold.saver.restore(session, path)
            scaffold.saver.recover_last_checkpoints(
                state.all_model_checkpoint_paths if state else []
            )
        else:
            session.run(scaffold.init_op, scaffold.init_feed_dict)
            if scaffold.init_fn:
                scaffold.init_fn(scaffold, session)
        session.run(scaffold.local_init_op)
        return session


class MonitoredSession:
    """The end of the input ends its `with` block quietly."""

    def __init__(
        self,
        session_creator: Any = None,
        hooks: Sequence[Any] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._hooks, self._patience = list(hooks or ()), stop_grace_period_secs
        for hook in self._hooks:
            hook.begin()
        self._session = (session_creator or ChiefSessionCreator()).create_session()
        self.graph = self._session.graph
        self._coordinator, self._is_done = Coordinator(), False
        start_queue_runners(self._session, self._coordinator)
        for hook in self._hooks:
            hook.after_create_session(self._session, self._coordinator)

    def raw_session(self) -> Any:
        return self._session

    def should_stop(self) -> bool:
        return self._is_done or self._session.is_closed or self._coordinator.should_stop()

    def run(
        self,
        fetches: Any,
        feed_dict: Any = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        if self._is_done:
            raise RuntimeError(
                "a hook has asked the session to stop; check should_stop() before run()"
            )
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session)
        requests = [hook.before_run(context) or SessionRunArgs(None) for hook in self._hooks]
        feeds = dict(feed_dict or {})
        for request in requests:
            feeds.update(request.feed_dict or {})
        result, for_hooks = self._session.run([fetches, [each.fetches for each in requests]], feeds)
        for hook, values in zip(self._hooks, for_hooks, strict=True):
            hook.after_run(context, SessionRunValues(values))
        self._is_done = context.stop_requested
        return result

    def close(self) -> None:
        self._finish(self._hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        is_clean = error is None or isinstance(error, errors.OutOfRangeError | StopIteration)
        self._finish(self._hooks if is_clean else [])
        return is_clean

    def _finish(self, hooks: Sequence[Any]) -> None:
        if self._session.is_closed:
            return
        try:
            for hook in hooks:
                hook.end(self._session)
        finally:
            self._coordinator.request_stop()
            try:
                self._coordinator.join(stop_grace_period_secs=self._patience)
            finally:
                self._session.close()


def SingularMonitoredSession(hooks: Any = None, **options: Any) -> MonitoredSession:
    return MonitoredSession(ChiefSessionCreator(**options), hooks)


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Any = None,
    hooks: Sequence[Any] | None = None,
    chief_only_hooks: Sequence[Any] | None = None,
    save_checkpoint_secs: Any = _DEFAULT,
    save_summaries_steps: Any = _DEFAULT,
    save_summaries_secs: Any = None,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    save_checkpoint_steps: Any = None,
    summary_dir: Any = None,
) -> MonitoredSession:
    if not is_chief:
        raise NotImplementedError(
            "anygpu runs TensorFlow's scripts in one process, which is the chief"
        )
    if save_checkpoint_secs is _DEFAULT:
        save_checkpoint_secs = None if save_checkpoint_steps else 600
    if save_summaries_steps is _DEFAULT:
        save_summaries_steps = None if save_summaries_secs else 100
    scaffold, own = scaffold or Scaffold(), list(chief_only_hooks or ())
    writer = (summary_dir or checkpoint_dir) and summaries.FileWriter(summary_dir or checkpoint_dir)
    if writer and log_step_count_steps:
        own.append(StepCounterHook(log_step_count_steps, summary_writer=writer))
    if writer and (save_summaries_steps or save_summaries_secs):
        own.append(
            SummarySaverHook(
                save_summaries_steps or None, save_summaries_secs or None, None, writer, scaffold
            )
        )
    if checkpoint_dir and (save_checkpoint_secs or save_checkpoint_steps):
        own.append(
            CheckpointSaverHook(
                checkpoint_dir,
                save_checkpoint_secs or None,
                save_checkpoint_steps or None,
                scaffold=scaffold,
            )
        )
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    session = MonitoredSession(creator, [*own, *(hooks or ())], stop_grace_period_secs)
    if writer:
        writer.add_graph(session.graph)
    return session
