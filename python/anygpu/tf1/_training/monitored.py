"""Sessions that initialize or restore themselves, and call hooks."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

from anygpu._messages import RunMetadata, RunOptions
from anygpu.tf1._control import control_flow
from anygpu.tf1._graph import errors
from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph.session import Session
from anygpu.tf1._inputs.threads import Coordinator, start_queue_runners
from anygpu.tf1._models import variables
from anygpu.tf1._training import summaries
from anygpu.tf1._training.hooks import (
    CheckpointSaverHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunValues,
    StepCounterHook,
    SummarySaverHook,
)
from anygpu.tf1._training.saver import Saver
from anygpu.tf1._training.session_manager import SessionManager, the_only

_DEFAULT: Any = object()


def _local_initializer() -> Any:
    local = variables.local_variables_initializer(), variables.tables_initializer()
    return control_flow.group(*local)


@dataclasses.dataclass
class Scaffold:
    init_op: Any = None
    init_feed_dict: Any = None
    init_fn: Any = None
    ready_op: Any = None
    ready_for_local_init_op: Any = None
    local_init_op: Any = None
    summary_op: Any = None
    saver: Any = None
    copy_from_scaffold: Any = None

    def __post_init__(self) -> None:
        for name, part in vars(self.copy_from_scaffold).items() if self.copy_from_scaffold else ():
            if getattr(self, name) is None:
                setattr(self, name, part)

    def finalize(self) -> Self:
        """Fills in each missing part from its collection, or makes it and adds it there."""
        defaults: list[tuple[str, str, Any]] = [
            ("init_op", GraphKeys.INIT_OP, variables.global_variables_initializer),
            ("ready_op", GraphKeys.READY_OP, variables.report_uninitialized_variables),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, _local_initializer),
            ("summary_op", GraphKeys.SUMMARY_OP, summaries.merge_all),
            ("saver", GraphKeys.SAVERS, lambda: Saver(allow_empty=True)),
        ]
        for name, key, make in defaults:
            if getattr(self, name) is None:
                setattr(self, name, the_only(name, key, make))
        self.saver.build()
        return self

    get_or_default = staticmethod(the_only)
    default_local_init_op = staticmethod(_local_initializer)


@dataclasses.dataclass
class ChiefSessionCreator:
    scaffold: Any = None
    master: str = ""
    config: Any = None
    checkpoint_dir: Any = None
    checkpoint_filename_with_path: Any = None

    def create_session(self) -> Session:
        parts = (self.scaffold or Scaffold()).finalize()
        manager = SessionManager(parts.local_init_op, parts.ready_op, parts.ready_for_local_init_op)
        return manager.prepare_session(
            self.master,
            parts.init_op,
            parts.saver,
            self.checkpoint_dir,
            self.checkpoint_filename_with_path,
            config=self.config,
            init_feed_dict=parts.init_feed_dict,
            init_fn=parts.init_fn and functools.partial(parts.init_fn, parts),
        )


class MonitoredSession:
    """Its `with` block ends without an error when the input runs out."""

    def __init__(
        self,
        session_creator: Any = None,
        hooks: Sequence[Any] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._hooks, self._grace_period = list(hooks or ()), stop_grace_period_secs
        for hook in self._hooks:
            hook.begin()
        self._session = (session_creator or ChiefSessionCreator()).create_session()
        self.graph = self._session.graph
        self._coordinator, self._is_done = Coordinator([]), False
        start_queue_runners(self._session, self._coordinator)
        for hook in self._hooks:
            hook.after_create_session(self._session, self._coordinator)

    def raw_session(self) -> Any:
        return self._session

    _tf_sess = raw_session

    def store(self, variable: Any, value: Any) -> None:
        self._session.store(variable, value)

    def should_stop(self) -> bool:
        if not self._session.is_closed:
            self._coordinator.raise_requested_exception()
        return self._is_done or self._session.is_closed or self._coordinator.should_stop()

    def run(
        self,
        fetches: Any,
        feed_dict: Any = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        if self._is_done:
            raise RuntimeError(
                "a hook has asked the session to stop; check should_stop() before run()"
            )
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session)
        requests = [hook.before_run(context) or SessionRunArgs(None) for hook in self._hooks]
        feeds, merged = dict(feed_dict or {}), RunOptions()
        for request in requests:
            if twice := feeds.keys() & (request.feed_dict or {}).keys():
                raise RuntimeError(f"a hook feeds what is fed already: {twice}")
            feeds.update(request.feed_dict or {})
        for each in filter(None, [options, *(request.options for request in requests)]):
            merged.timeout_in_ms = max(merged.timeout_in_ms, each.timeout_in_ms)
            merged.trace_level = max(merged.trace_level, each.trace_level)
        wanted, metadata = [fetches, [x.fetches for x in requests]], run_metadata or RunMetadata()
        try:
            result, for_hooks = self._session.run(wanted, feeds, merged, metadata)
        except errors.OpError:
            self._coordinator.raise_requested_exception()  # a thread may have closed the queue
            raise
        for hook, values in zip(self._hooks, for_hooks, strict=True):
            hook.after_run(context, SessionRunValues(values, merged, metadata))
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
                self._coordinator.join(None, self._grace_period, ignore_live_threads=True)
            finally:
                self._session.close()


def SingularMonitoredSession(
    hooks: Any = None,
    scaffold: Any = None,
    master: str = "",
    config: Any = None,
    checkpoint_dir: Any = None,
    stop_grace_period_secs: float = 120,
    checkpoint_filename_with_path: Any = None,
) -> MonitoredSession:
    creator = ChiefSessionCreator(
        scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path
    )
    return MonitoredSession(creator, hooks, stop_grace_period_secs)


def _period(seconds: Any, steps: Any, default: tuple[Any, Any]) -> tuple[Any, Any]:
    """Returns (seconds, steps), or the default if neither is given. None replaces a value <= 0."""
    if seconds is _DEFAULT and steps is _DEFAULT:
        return default
    seconds, steps = (x if x is not _DEFAULT and (x or 0) > 0 else None for x in (seconds, steps))
    return seconds, steps


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Any = None,
    hooks: Sequence[Any] | None = None,
    chief_only_hooks: Sequence[Any] | None = None,
    save_checkpoint_secs: Any = _DEFAULT,
    save_summaries_steps: Any = _DEFAULT,
    save_summaries_secs: Any = _DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,  # not used, because this process is the chief
    save_checkpoint_steps: Any = _DEFAULT,
    summary_dir: Any = None,
) -> MonitoredSession:
    if not is_chief:
        raise NotImplementedError(
            "anygpu runs TensorFlow's scripts in one process, which is the chief"
        )
    saving = _period(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    summarizing = _period(save_summaries_secs, save_summaries_steps, (None, 100))
    scaffold, own = scaffold or Scaffold(), list(chief_only_hooks or ())
    writer = (summary_dir or checkpoint_dir) and summaries.FileWriter(summary_dir or checkpoint_dir)
    if writer and (log_step_count_steps or 0) > 0:
        own.append(StepCounterHook(log_step_count_steps, summary_writer=writer))
    if writer and any(summarizing):
        own.append(SummarySaverHook(summarizing[1], summarizing[0], None, writer, scaffold))
    if checkpoint_dir and any(saving):
        own.append(CheckpointSaverHook(checkpoint_dir, *saving, scaffold=scaffold))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    session = MonitoredSession(creator, [*own, *(hooks or ())], stop_grace_period_secs)
    if writer:
        writer.add_graph(session.graph)
    return session
