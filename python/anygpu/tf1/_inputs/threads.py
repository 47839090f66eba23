"""Threads that fill queues."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from anygpu._front_ends import either
from anygpu.tf1._graph import errors
from anygpu.tf1._graph.graph import GraphKeys, add_to_collection, get_default_session
from anygpu.tf1._graph.session import current_session, seconds_left

_CLOSED_ERRORS = errors.OutOfRangeError, errors.CancelledError
_END = object()


class Prefetcher(Iterator[Any]):
    """Runs an iterator ahead, on a thread of its own, until it or the session is closed."""

    def __init__(self, items: Iterator[Any], depth: int) -> None:
        self._ready: queue.Queue[Any] = queue.Queue(depth)
        self._is_closed = False
        self._end: BaseException | None = None
        self._thread = threading.Thread(
            target=self._fill, args=(items, current_session()), daemon=True
        )
        self._thread.start()

    def __next__(self) -> Any:
        try:
            item = self._ready.get(timeout=seconds_left())
        except queue.Empty:
            raise errors.DeadlineExceededError(message="timed out waiting for input") from None
        if item is not _END:
            return item
        self._ready.put(_END)
        raise self._end or StopIteration

    def close(self) -> None:
        self._is_closed = True
        with contextlib.suppress(queue.Empty):
            self._ready.get_nowait()

    def _fill(self, items: Iterator[Any], session: Any) -> None:
        try:
            with session.running():
                for item in items:
                    self._offer(item, session)
                    if self._is_closed or session.is_closed:
                        break
        except BaseException as error:
            self._end = error
        self._offer(_END, session)

    def _offer(self, item: Any, session: Any) -> None:
        while not self._is_closed and not session.is_closed:
            with contextlib.suppress(queue.Full):
                return self._ready.put(item, timeout=0.5)
        with contextlib.suppress(queue.Full):
            return self._ready.put_nowait(_END)


class Coordinator:
    def __init__(self, clean_stop_exception_types: Sequence[type] | None = None) -> None:
        self._clean = tuple(either(clean_stop_exception_types, [errors.OutOfRangeError]))
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: set[threading.Thread] = set()

    def request_stop(self, ex: Any = None) -> None:
        error = ex[1] if isinstance(ex, tuple) else ex
        if not self._stop.is_set() and not isinstance(error, self._clean):
            self._error = error
        self._stop.set()

    def clear_stop(self) -> None:
        self._error = None
        self._stop.clear()

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        self._threads.add(thread)

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        waited = self._threads.union(threads or ())
        while any(each.is_alive() for each in waited) and not self.wait_for_stop(0.1):
            pass
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in waited:
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
        self.raise_requested_exception()
        if not ignore_live_threads and (alive := [each.name for each in waited if each.is_alive()]):
            raise RuntimeError(f"these threads did not stop: {', '.join(alive)}")


class QueueRunner:
    def __init__(
        self,
        queue: Any,
        enqueue_ops: Sequence[Any],
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: Sequence[type[Exception]] | None = None,
    ) -> None:
        if not enqueue_ops:
            raise ValueError("a QueueRunner needs at least one enqueue operation")
        self.queue, self.enqueue_ops, self.name = queue, enqueue_ops, queue.name
        self.close_op, self.cancel_op = close_op, cancel_op
        self.queue_closed_exception_types = tuple(queue_closed_exception_types or _CLOSED_ERRORS)

    def create_threads(
        self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        contents, running = self.queue.contents(sess), list(self.enqueue_ops)

        def close(op: Any, cancels: bool) -> None:
            if op is None or sess.is_closed:
                contents.close(cancels)
            else:
                sess.run(op)

        def fill(op: Any) -> None:
            try:
                while not (sess.is_closed or (coord and coord.should_stop())):
                    sess.run(op)
            except self.queue_closed_exception_types:
                pass
            except Exception as error:
                if coord is None and not sess.is_closed:
                    raise
                if coord is not None:
                    coord.request_stop(error)
            finally:
                running.pop()
                if not running:
                    close(self.close_op, False)

        def close_on_request() -> None:
            coord.wait_for_stop()
            close(self.cancel_op, True)

        threads = [threading.Thread(target=fill, args=(op,), daemon=daemon) for op in running]
        if coord is not None:
            threading.Thread(target=close_on_request, daemon=True).start()
        for thread in threads:
            if coord is not None:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Any = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Starts the runners that a script added. tf.train's producers start on their first read."""
    session = sess or get_default_session()
    if session is None:
        raise ValueError("start_queue_runners: there is no default session; pass sess=")
    session = getattr(session, "raw_session", lambda: session)()
    runners = session.graph.get_collection(collection)
    return [
        thread for each in runners for thread in each.create_threads(session, coord, daemon, start)
    ]
