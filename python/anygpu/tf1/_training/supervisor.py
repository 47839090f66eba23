"""tf.train.Supervisor, which starts a session, and saves checkpoints and summaries on threads."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from anygpu import _events
from anygpu._printable import printable
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import GraphKeys, get_default_graph
from anygpu.tf1._graph.session import Session
from anygpu.tf1._graph_defs.graph_files import write_graph
from anygpu.tf1._inputs.threads import Coordinator
from anygpu.tf1._models import variables
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints, summaries
from anygpu.tf1._training.hooks import SecondOrStepTimer
from anygpu.tf1._training.monitored import Scaffold
from anygpu.tf1._training.saver import Saver
from anygpu.tf1._training.schedules import get_global_step
from anygpu.tf1._training.session_manager import SessionManager, the_only

_DEFAULT = 0


class LooperThread(threading.Thread):
    """Calls the target at once, and then at each interval until the coordinator stops."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Any = None,
        args: Any = None,
        kwargs: Any = None,
    ) -> None:
        super().__init__(daemon=True)
        self._coord, self._interval = coord, timer_interval_secs or 0
        self._call = lambda: target(*(args or ()), **(kwargs or {}))
        coord.register_thread(self)

    @classmethod
    def loop(cls, *arguments: Any, **options: Any) -> "LooperThread":
        (thread := cls(*arguments, **options)).start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called first."""

    def run_loop(self) -> None:
        self._call()

    def stop_loop(self) -> None:
        """Called last."""


class Supervisor:
    USE_DEFAULT = _DEFAULT

    def __init__(
        self,
        graph: Any = None,
        ready_op: Any = _DEFAULT,
        ready_for_local_init_op: Any = _DEFAULT,
        is_chief: bool = True,
        init_op: Any = _DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = _DEFAULT,
        logdir: Any = None,
        summary_op: Any = _DEFAULT,
        saver: Any = _DEFAULT,
        global_step: Any = _DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: Any = None,
        summary_writer: Any = _DEFAULT,
        init_fn: Any = None,
        local_init_run_options: object = None,
    ) -> None:
        def part(given: Any, name: str, key: str, make: Function) -> Any:
            return the_only(name, key, make) if given is _DEFAULT else given

        if not is_chief:
            raise NotImplementedError(
                "anygpu runs TensorFlow's scripts in one process, which is the chief"
            )
        self._graph, self.is_chief, self.coord = graph or get_default_graph(), True, Coordinator()
        with self._graph.as_default():
            self.ready_op = part(
                ready_op, "ready_op", GraphKeys.READY_OP, variables.report_uninitialized_variables
            )
            self.ready_for_local_init_op = part(
                ready_for_local_init_op,
                "ready_for_local_init_op",
                GraphKeys.READY_FOR_LOCAL_INIT_OP,
                lambda: None,
            )
            self.init_op = part(
                init_op, "init_op", GraphKeys.INIT_OP, variables.global_variables_initializer
            )
            self.local_init_op = part(
                local_init_op,
                "local_init_op",
                GraphKeys.LOCAL_INIT_OP,
                Scaffold.default_local_init_op,
            )
            self.saver = part(
                saver,
                "saver",
                GraphKeys.SAVERS,
                lambda: Saver() if variables.global_variables() else None,
            )
            self.summary_op = part(
                summary_op, "summary_op", GraphKeys.SUMMARY_OP, summaries.merge_all
            )
            self.global_step = get_global_step() if global_step is _DEFAULT else global_step
        self.session_manager = session_manager or SessionManager(
            self.local_init_op, self.ready_op, self.ready_for_local_init_op, self._graph
        )
        self.init_feed_dict, self._init_fn, self._logdir, self._grace_period = (
            init_feed_dict,
            init_fn,
            logdir,
            stop_grace_secs,
        )
        self.save_summaries_secs, self.save_model_secs = save_summaries_secs, save_model_secs
        self.save_path = logdir and checkpoints._joined(logdir, checkpoint_basename)
        self.summary_writer = (
            (logdir and summaries.FileWriter(logdir)) or None
            if summary_writer is _DEFAULT
            else summary_writer
        )
        self._graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Any:
        self.coord.clear_stop()
        sess = self.session_manager.prepare_session(
            master,
            self.init_op,
            self.saver,
            self._logdir,
            config=config,
            init_feed_dict=self.init_feed_dict,
            init_fn=self._init_fn,
        )
        if self._logdir:
            write_graph(self._graph, self._logdir, "graph.pbtxt")
        if self.summary_writer:
            self.summary_writer.add_graph(self._graph)
        if start_standard_services:
            self.start_standard_services(sess)
            self.start_queue_runners(sess)
        return sess

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        sess = self.prepare_or_wait_for_session(
            master, config, start_standard_services=start_standard_services
        )
        try:
            with self.stop_on_exception():
                yield sess
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                sess.close()

    def start_standard_services(self, sess: Any) -> list[threading.Thread] | None:
        def count_steps() -> None:
            seconds, steps = timer.update_last_triggered_step(
                step := int(sess.run(self.global_step))
            )
            if seconds and self.summary_writer:
                self.summary_writer.add_summary(
                    _events.summary(
                        f"{self.global_step.op.name}/sec", _events.scalar(steps / seconds)
                    ),
                    step,
                )

        def save() -> None:
            log.info("Saving checkpoint to path %s", printable(self.save_path))
            self.saver.save(sess, self.save_path, global_step=self.global_step)

        if not self._logdir:
            log.warning("The standard services need a logdir.")
            return None
        timer, threads = SecondOrStepTimer(every_steps=1), list[threading.Thread]()
        if self.save_summaries_secs and self.summary_writer:
            if self.summary_op is not None:
                threads.append(
                    self.loop(
                        self.save_summaries_secs,
                        lambda: self.summary_computed(sess, sess.run(self.summary_op)),
                    )
                )
            if self.global_step is not None:
                threads.append(self.loop(self.save_summaries_secs, count_steps))
        if self.saver and self.save_model_secs:
            threads.append(self.loop(self.save_model_secs, save))
        return threads

    def start_queue_runners(self, sess: Any, queue_runners: Any = None) -> list[threading.Thread]:
        runners = (
            self._graph.get_collection(GraphKeys.QUEUE_RUNNERS)
            if queue_runners is None
            else queue_runners
        )
        return [
            thread
            for each in runners
            for thread in each.create_threads(sess, self.coord, True, True)
        ]

    def loop(
        self, timer_interval_secs: float, target: Function, args: Any = None, kwargs: Any = None
    ) -> LooperThread:
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Any = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._grace_period, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self.summary_writer.close()

    def request_stop(self, ex: Any = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()

    def summary_computed(self, sess: Any, summary: Any, global_step: Any = None) -> None:
        if not self.summary_writer:
            raise RuntimeError(
                "to write a summary, give the Supervisor a logdir or a summary_writer"
            )
        if global_step is None and self.global_step is not None:
            global_step = sess.run(self.global_step)
        self.summary_writer.add_summary(summary, global_step)

    PrepareSession, StartQueueRunners, StartStandardServices = (
        prepare_or_wait_for_session,
        start_queue_runners,
        start_standard_services,
    )
    Stop, RequestStop, ShouldStop, Loop, SummaryComputed = (
        stop,
        request_stop,
        should_stop,
        loop,
        summary_computed,
    )
