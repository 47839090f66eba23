"""Queues that a script fills itself."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Name,
    add_effect,
    apply_on_host,
    convert_to_tensor,
    on_the_host,
)
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.session import current_session, seconds_left
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._ops.random import seeds_for


class _Contents:
    def __init__(
        self, capacity: int, min_after_dequeue: int, generator: np.random.Generator | None
    ) -> None:
        self.rows: collections.deque[Row] = collections.deque()
        self._capacity, self._generator = capacity, generator
        self._min_after_dequeue = min_after_dequeue
        self._changed = threading.Condition()
        self._is_closed = self._is_cancelled = False
        # The calls in progress, oldest first. Each waits for its turn, so its rows stay together.
        self._writers: list[object] = []
        self._readers: list[object] = []

    def put(self, rows: Sequence[Row]) -> None:
        with self._changed:
            if self._is_closed:
                raise errors.CancelledError(message="the queue is closed")
            with self._turn(self._writers):
                for row in rows:
                    self._wait(
                        lambda: self._is_cancelled or not 0 <= self._capacity <= len(self.rows)
                    )
                    if self._is_cancelled:
                        raise errors.CancelledError(message="the queue is closed")
                    self.rows.append(row)
                    self._changed.notify_all()

    def take(self, count: int, needs_all: bool = False) -> list[Row]:
        """Puts the rows back on an error, or if `needs_all` and the queue ends too early."""

        def is_ready() -> bool:
            if self._is_closed:
                return bool(self.rows) or not self._writers
            return len(self.rows) > self._min_after_dequeue

        taken: list[Row] = []
        with self._changed, self._turn(self._readers):
            try:
                while len(taken) < count:
                    self._wait(is_ready)
                    if not self.rows:
                        break
                    taken.append(self._pop())
                if len(taken) == count or not needs_all:
                    given, taken = taken, []
                    return given
                return []
            finally:
                self.rows.extendleft(reversed(taken))

    def close(self, cancels_writers: bool = True) -> None:
        with self._changed:
            self._is_closed = True
            self._is_cancelled |= cancels_writers
            self._changed.notify_all()

    def _pop(self) -> Row:
        if self._generator is not None:
            index = int(self._generator.integers(len(self.rows)))
            self.rows[0], self.rows[index] = self.rows[index], self.rows[0]
        self._changed.notify_all()
        return self.rows.popleft()

    def _wait(self, condition: Callable[[], bool]) -> None:
        if not self._changed.wait_for(condition, seconds_left()):
            raise errors.DeadlineExceededError(message="timed out waiting for the queue")

    @contextlib.contextmanager
    def _turn(self, waiting: list[object]) -> Iterator[None]:
        waiting.append(call := object())
        try:
            self._wait(lambda: waiting[0] is call)
            yield
        finally:
            waiting.remove(call)
            self._changed.notify_all()


class QueueBase:
    """The dequeue operations, which queues and producers share."""

    def __init__(self, kinds: Any, shapes: Any, name: str, names: Any = None) -> None:
        self.name = get_default_graph().unique_name(name)
        self.names = [names] if isinstance(names, str) else names
        self.dtypes = [
            dtypes.as_dtype(x) for x in (kinds if isinstance(kinds, list | tuple) else [kinds])
        ]
        if shapes is not None and not any(
            isinstance(x, list | tuple | TensorShape) for x in shapes
        ):
            shapes = [shapes]
        self.shapes = [TensorShape(each) for each in shapes or [None] * len(self.dtypes)]
        if any(len(each) != len(self.dtypes) for each in (self.shapes, self.names or self.dtypes)):
            raise ValueError("a queue needs as many shapes and names as it has dtypes")

    def take(self, count: int, needs_all: bool = False) -> list[Row]:
        raise NotImplementedError

    def dequeue(self, name: Name = None) -> Any:
        types = list(zip(self.dtypes, self.shapes, strict=True))
        return self._packed(streams.source("QueueDequeue", self.take, [], types, name).outputs)

    def dequeue_many(self, n: Any, name: Name = None) -> Any:
        return self._dequeue_batch(n, False, name)

    def dequeue_up_to(self, n: Any, name: Name = None) -> Any:
        return self._dequeue_batch(n, True, name)

    def _dequeue_batch(self, n: Any, allows_fewer: bool, name: Name) -> Any:
        def batch(count: Any) -> list[Any]:
            if count < 0:
                raise errors.InvalidArgumentError(message=f"cannot dequeue {count} elements")
            if count == 0:
                return [np.empty((0, *x.shape[1:].as_list()), x.dtype.host) for x in op.outputs]
            rows = self.take(int(count), not allows_fewer)
            if not rows or (len(rows) < count and not allows_fewer):
                raise errors.OutOfRangeError(
                    message=f"{self.name} is closed, and has too few elements"
                )
            return self._stacked(rows)

        first = TensorShape([None if allows_fewer or isinstance(n, Tensor) else n])
        types = list(zip(self.dtypes, map(first.concatenate, self.shapes), strict=True))
        op = on_the_host("QueueDequeueMany", batch, [n], types, name, has_effect=True)
        return self._packed(op.outputs)

    def _stacked(self, rows: list[Row]) -> list[Any]:
        return streams.require_stacked(streams.columns_of(rows))

    def _packed(self, tensors: list[Tensor]) -> Any:
        if self.names:
            return dict(zip(self.names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else list(tensors)


class FIFOQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: Name = None,
        name: str = "fifo_queue",
    ) -> None:
        super().__init__(dtypes, shapes, name, names)
        streams.claim_shared_name(shared_name)
        self._make = lambda: _Contents(capacity, 0, None)

    def contents(self, session: Any = None) -> _Contents:
        found: _Contents = (session or current_session()).resource(self, self._make)
        return found

    def take(self, count: int, needs_all: bool = False) -> list[Row]:
        return self.contents().take(count, needs_all)

    def enqueue(self, vals: Any, name: Name = None) -> Operation:
        return self._enqueue(vals, False, name)

    def enqueue_many(self, vals: Any, name: Name = None) -> Operation:
        return self._enqueue(vals, True, name)

    def close(self, cancel_pending_enqueues: bool = False, name: Name = None) -> Operation:
        def close() -> None:
            self.contents().close(cancel_pending_enqueues)

        return add_effect("QueueClose", close, [], name)

    def size(self, name: Name = None) -> Tensor:
        def count() -> int:
            return len(self.contents().rows)

        return apply_on_host("QueueSize", count, [], dtypes.int32, (), name, has_effect=True)

    def _enqueue(self, values: Any, is_batch: bool, name: Name) -> Operation:
        def check_shapes(parts: Sequence[Any]) -> None:
            for part, shape in zip(parts, self.shapes, strict=True):
                shape.assert_is_compatible_with(part.shape[1:] if is_batch else part.shape)

        def put(*arrays: Any) -> None:
            check_shapes(arrays)
            # Copy what was fed, because the script may change it later.
            columns = [np.array(x) if is_batch else np.array(x)[None] for x in arrays]
            self.contents().put(list(streams.rows_of(columns)))

        if set(values if isinstance(values, dict) else ()) != set(self.names or ()):
            raise ValueError(
                f"a queue takes a dict if it has names, here {self.names}, as its keys"
            )
        if self.names:
            values = [values[key] for key in self.names]
        given = values if isinstance(values, list | tuple) else [values]
        if len(given) != len(self.dtypes):
            raise ValueError(f"{self.name} takes {len(self.dtypes)} tensors, not {len(given)}")
        inputs = list(map(convert_to_tensor, given, self.dtypes))
        check_shapes(inputs)
        return add_effect("QueueEnqueue", put, inputs, name)


class PaddingFIFOQueue(FIFOQueue):
    def _stacked(self, rows: list[Row]) -> list[Any]:
        return [streams.padded(values) for values in zip(*rows, strict=True)]


class RandomShuffleQueue(FIFOQueue):
    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: Name = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        super().__init__(capacity, dtypes, shapes, names, shared_name, name)
        if not 0 <= min_after_dequeue < (capacity if capacity >= 0 else np.inf):
            raise ValueError(f"min_after_dequeue must lie below the capacity of {capacity}")
        seeds = seeds_for(get_default_graph(), seed)
        self._make = lambda: _Contents(capacity, min_after_dequeue, np.random.default_rng(seeds))
