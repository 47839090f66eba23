"""Queues that a script fills itself."""

import collections
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, on_the_host
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._ops.random import seeds_for


class _Contents:
    def __init__(self, capacity: int, least: int, generator: np.random.Generator | None) -> None:
        self.rows: collections.deque[Row] = collections.deque()
        self._capacity, self._least, self._generator = capacity, least, generator
        self._changed, self._is_closed = threading.Condition(), False

    def put(self, rows: Sequence[Row]) -> None:
        with self._changed:
            for row in rows:
                self._changed.wait_for(lambda: self._is_closed or len(self.rows) != self._capacity)
                if self._is_closed:
                    raise errors.CancelledError(message="the queue is closed")
                self.rows.append(row)
                self._changed.notify_all()

    def take(self, count: int) -> list[Row]:
        taken: list[Row] = []
        with self._changed:
            while len(taken) < count:
                self._changed.wait_for(lambda: self._is_closed or len(self.rows) > self._least)
                if not self.rows:
                    break
                if self._generator is not None:
                    place = int(self._generator.integers(len(self.rows)))
                    self.rows[0], self.rows[place] = self.rows[place], self.rows[0]
                taken.append(self.rows.popleft())
                self._changed.notify_all()
        return taken

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()


class _Queue:
    """What can be read of a queue or a producer."""

    def __init__(self, kinds: Any, shapes: Any, name: str) -> None:
        self.name = get_default_graph().unique_name(name)
        self.dtypes = [
            dtypes.as_dtype(x) for x in (kinds if isinstance(kinds, list | tuple) else [kinds])
        ]
        if shapes is not None and not any(
            isinstance(x, list | tuple | TensorShape) for x in shapes
        ):
            shapes = [shapes]
        self.shapes = [TensorShape(each) for each in shapes or [None] * len(self.dtypes)]

    def take(self, count: int) -> list[Row]:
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
            rows = self.take(int(count))
            if not rows or (len(rows) < count and not allows_fewer):
                raise errors.OutOfRangeError(
                    message=f"{self.name} is closed, and has too few elements"
                )
            return self._stacked(rows)

        first = TensorShape([None if allows_fewer or isinstance(n, Tensor) else n])
        types = [
            (kind, first.concatenate(shape))
            for kind, shape in zip(self.dtypes, self.shapes, strict=True)
        ]
        return self._packed(
            on_the_host(
                "QueueDequeueMany", batch, [convert_to_tensor(n)], types, name, has_effect=True
            ).outputs
        )

    def _stacked(self, rows: list[Row]) -> list[Any]:
        return streams.whole(streams.columns_of(rows))

    @staticmethod
    def _packed(tensors: list[Tensor]) -> Any:
        return tensors[0] if len(tensors) == 1 else list(tensors)


class FIFOQueue(_Queue):
    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        shared_name: Name = None,
        name: str = "fifo_queue",
    ) -> None:
        super().__init__(dtypes, shapes, name)
        self._make = lambda: _Contents(capacity, 0, None)

    def contents(self, session: Any = None) -> _Contents:
        found: _Contents = (session or current_session()).resource(self, self._make)
        return found

    def take(self, count: int) -> list[Row]:
        return self.contents().take(count)

    def enqueue(self, vals: Any, name: Name = None) -> Operation:
        return self._enqueue(vals, lambda *values: [tuple(np.array(x)[()] for x in values)], name)

    def enqueue_many(self, vals: Any, name: Name = None) -> Operation:
        return self._enqueue(
            vals, lambda *values: list(streams.rows_of([np.array(x) for x in values])), name
        )

    def close(self, cancel_pending_enqueues: bool = False, name: Name = None) -> Operation:
        def close() -> list[Any]:
            self.contents().close()
            return []

        return on_the_host("QueueClose", close, [], [], name, has_effect=True)

    def size(self, name: Name = None) -> Tensor:
        def count() -> list[Any]:
            return [np.array(len(self.contents().rows), np.int32)]

        return on_the_host(
            "QueueSize", count, [], [(dtypes.int32, ())], name, has_effect=True
        ).outputs[0]

    def _enqueue(self, values: Any, rows_of: Function, name: Name) -> Operation:
        def put(*arrays: Any) -> list[Any]:
            self.contents().put(rows_of(*arrays))
            return []

        given = values if isinstance(values, list | tuple) else [values]
        inputs = [convert_to_tensor(x, kind) for x, kind in zip(given, self.dtypes, strict=True)]
        return on_the_host("QueueEnqueue", put, inputs, [], name, has_effect=True)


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
        seed: int | None = None,
        shared_name: Name = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        super().__init__(capacity, dtypes, shapes, name=name)
        seeds = seeds_for(get_default_graph(), seed)
        self._make = lambda: _Contents(capacity, min_after_dequeue, np.random.default_rng(seeds))
