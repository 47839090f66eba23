"""The producers and batchers of tf.train. Each starts when it is first read."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu._front_ends import followed_by
from anygpu._partitioning.steps import on_host
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, convert_to_tensor, on_the_host
from anygpu.tf1._graph.graph import control_dependencies, get_default_graph
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.queues import QueueBase
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._inputs.threads import Prefetcher
from anygpu.tf1._ops import arranging, creation, indexing
from anygpu.tf1._ops.random import seeds_for
from anygpu.tf1._sparse import packing

BATCHES_AHEAD = 4


class _Producer(QueueBase):
    """Yields the slices of some tensors, epoch after epoch."""

    def __init__(
        self,
        tensors: Sequence[Tensor],
        /,
        num_epochs: int | None = None,
        shuffle: bool = True,
        seed: int | None = None,
        capacity: int = 32,
        shared_name: Name = None,
        name: Name = None,
    ) -> None:
        shapes = [x.shape.with_rank_at_least(1)[1:] for x in tensors]
        super().__init__([x.dtype for x in tensors], shapes, name or "input_producer")
        if num_epochs is not None and num_epochs < 1:
            raise ValueError(f"num_epochs must be positive or None, not {num_epochs}")
        streams.claim_shared_name(shared_name)
        seeds = seeds_for(get_default_graph(), seed)

        def rows() -> Iterator[Row]:
            generator = np.random.default_rng(seeds)
            all_rows: list[Row] = []
            for _ in itertools.count() if num_epochs is None else range(num_epochs):
                if not all_rows or any(x.varies for x in tensors):
                    all_rows = list(streams.rows_of(current_session().run(list(tensors))))
                if not all_rows:
                    raise errors.InvalidArgumentError(message=f"{self.name} has nothing to produce")
                order = generator.permutation(len(all_rows)) if shuffle else range(len(all_rows))
                yield from (all_rows[i] for i in order)

        self._start = lambda: streams.SharedIterator(rows())

    def take(self, count: int, needs_all: bool = False) -> list[Row]:
        # Each session has an iterator of its own, which its threads share.
        return current_session().resource(self, self._start).take(count)


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: Name = None,
    *,
    name: Name = None,
) -> QueueBase:
    x = convert_to_tensor(input_tensor)
    producer = _Producer([x], num_epochs, shuffle, seed, capacity, shared_name, name)
    producer.shapes = [producer.shapes[0].merge_with(element_shape)]
    return producer


@followed_by(_Producer)
def string_input_producer(string_tensor: Any) -> tuple[list[Tensor]]:
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError("string_input_producer: the list is empty; were no files found?")
    strings = convert_to_tensor(string_tensor, dtypes.string)
    strings.shape.assert_has_rank(1)
    return ([strings],)


@followed_by(_Producer)
def range_input_producer(limit: Any) -> tuple[list[Tensor]]:
    return ([creation.range(limit)],)


def slice_input_producer(
    tensor_list: Sequence[Any],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: Name = None,
    name: Name = None,
) -> list[Tensor]:
    tensors = [convert_to_tensor(each) for each in tensor_list]
    if not tensors:
        raise ValueError("slice_input_producer needs at least one tensor")
    settings = num_epochs, shuffle, seed, capacity, shared_name, name
    operations = ancestors(tensors, lambda _: False)
    inputs = [x for op in operations if op.kernel is None for x in op.outputs]
    if all(x.constant is not None for x in inputs):
        return ag.tree.leaves(_Producer(tensors, *settings).dequeue())
    # Variables, feeds and random tensors change, so each slice is taken from their current value.
    count = tensors[0].shape[0].value or creation.shape(tensors[0])[0]
    index = _Producer([creation.range(count)], *settings).dequeue()
    return [indexing.gather(x, index) for x in tensors]


class _Batching(NamedTuple):
    size: int
    enqueue_many: bool
    allows_fewer: bool
    pads: bool = False
    shuffle_buffer: int = 0
    seed: int | None = None


class _Pipeline:
    """Reads records, shuffles them, and computes the tensors for a whole batch of them at once."""

    def __init__(self, tensors: list[Tensor], batching: _Batching) -> None:
        self._sources = [
            op for op in ancestors(tensors, lambda _: False) if op.kernel and op.kernel.take
        ]
        self._compute = streams.ForEach([x for op in self._sources for x in op.outputs], tensors)
        for x in self._compute.placeholders:
            raise ValueError(f"a batch is made by a thread, which cannot be fed {x}")
        self._batching, self._seeds = batching, seeds_for(get_default_graph(), batching.seed)

    def batches(self) -> Iterator[list[Any]]:
        if self._batching.enqueue_many or self._compute.has_effects:
            batches = map(streams.columns_of, self._shuffled_chunks(self._rows()))
        else:  # the results depend only on the records, which are cheaper to shuffle
            batches = map(self._computed, self._shuffled_chunks(self._records()))
        pads = self._batching.pads
        for columns in batches:
            yield streams.require_stacked(
                [streams.padded(x) if pads and isinstance(x, list) else x for x in columns]
            )

    def _rows(self) -> Iterator[Row]:
        # If an operation ends the input, all rows that were computed in the same call are lost.
        count = (
            1 if self._batching.enqueue_many or self._batching.allows_fewer else self._batching.size
        )
        with contextlib.suppress(errors.OutOfRangeError):
            for records in streams.chunks(self._records(), count):
                columns = self._computed(records)
                if self._batching.enqueue_many:
                    columns = [on_host(x)[0] for x in columns]
                yield from streams.rows_of(columns)

    def _records(self) -> Iterator[Row]:
        # Operations that read from the same queue must get consecutive records.
        count = 1 if self._batching.enqueue_many or len(self._sources) > 1 else self._batching.size
        while True:
            parts = [op.kernel.take(count) for op in self._sources if op.kernel and op.kernel.take]
            joined = (sum(each, ()) for each in zip(*parts, strict=False))
            rows = parts[0] if len(parts) == 1 else list(joined)
            yield from rows if parts else [()] * count
            if parts and len(rows) < count:
                return

    def _shuffled_chunks(self, rows: Iterator[Row]) -> Iterator[list[Row]]:
        if buffer := self._batching.shuffle_buffer:
            rows = streams.shuffled(rows, buffer, np.random.default_rng(self._seeds))
        return streams.chunks(rows, self._batching.size)

    def _computed(self, records: list[Row]) -> list[Any]:
        return self._compute(streams.columns_of(records), len(records), {})


def _batch(tensors: Any, batching: _Batching, shapes: Any, shared_name: Name, name: str) -> Any:
    size, enqueue_many, allows_fewer = batching.size, batching.enqueue_many, batching.allows_fewer
    streams.claim_shared_name(shared_name)
    if isinstance(size, Tensor):
        raise NotImplementedError(f"{name}: batch_size must be an integer, not a tensor")
    if size < 1:
        raise ValueError(f"{name}: batch_size must be positive, not {size}")
    keys = sorted(tensors, key=str) if isinstance(tensors, dict) else None
    leaves = [
        packing.packed(x, enqueue_many) for x in (map(tensors.get, keys) if keys else tensors)
    ]
    pipeline = _Pipeline(leaves, batching)

    def next_batch() -> list[Any]:
        ready = current_session().resource(
            pipeline, lambda: Prefetcher(pipeline.batches(), BATCHES_AHEAD)
        )
        columns: list[Any] | None = next(ready, None)
        if columns is None or (len(columns[0]) < size and not allows_fewer):
            raise errors.OutOfRangeError(message=f"{op.name} is closed, and has too few elements")
        for column, x in zip(columns, op.outputs, strict=True):
            x.shape.assert_is_compatible_with(column.shape)
        return columns

    first = TensorShape([None if allows_fewer else size])
    known = shapes or [x.shape[1:] if enqueue_many else x.shape for x in leaves]
    types = [(x.dtype, first.concatenate(shape)) for x, shape in zip(leaves, known, strict=True)]
    op = on_the_host("QueueDequeueMany", next_batch, [], types, name, has_effect=True)
    given = map(packing.type_and_shape, leaves)
    outputs = [
        packing.unpacked(x, kind, first.concatenate(shape[int(enqueue_many) :]))
        for x, (kind, shape) in zip(op.outputs, given, strict=True)
    ]
    if keys:
        return dict(zip(keys, outputs, strict=True))
    return outputs[0] if len(leaves) == 1 else outputs


def batch(
    tensors: Any,
    batch_size: int,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: Name = None,
    name: Name = None,
) -> Any:
    batching = _Batching(batch_size, enqueue_many, allow_smaller_final_batch, dynamic_pad)
    return _batch(tensors, batching, shapes, shared_name, name or "batch")


def shuffle_batch(
    tensors: Any,
    batch_size: int,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: Name = None,
    name: Name = None,
) -> Any:
    buffer = max(capacity, min_after_dequeue + 1)
    batching = _Batching(batch_size, enqueue_many, allow_smaller_final_batch, False, buffer, seed)
    return _batch(tensors, batching, shapes, shared_name, name or "shuffle_batch")


def _in_turn(tensors_list: Sequence[Any]) -> Any:
    """Returns the tensors of one of the lists, and of the next one each time."""
    leaves = [
        ag.tree.flatten(dict(each) if isinstance(each, dict) else list(each))
        for each in tensors_list
    ]
    if len(leaves) == 1:
        return tensors_list[0]
    rows = [
        _Pipeline([*map(convert_to_tensor, each)], _Batching(1, False, False)) for each, _ in leaves
    ]
    models = [convert_to_tensor(x) for x in leaves[0][0]]

    def start() -> streams.SharedIterator:
        return streams.SharedIterator(
            streams.interleaved((each._rows() for each in rows), len(rows), 1)
        )

    def take(count: int) -> list[Row]:
        return current_session().resource(start, start).take(count)

    outputs = streams.source("Join", take, [], [(x.dtype, x.shape) for x in models], None).outputs
    return leaves[0][1].unflatten(outputs)


def batch_join(
    tensors_list: Sequence[Any], batch_size: int, *arguments: Any, **options: Any
) -> Any:
    return batch(_in_turn(tensors_list), batch_size, 1, *arguments, **options)


def shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: int,
    capacity: int,
    min_after_dequeue: int,
    *arguments: Any,
    **options: Any,
) -> Any:
    return shuffle_batch(
        _in_turn(tensors_list), batch_size, capacity, min_after_dequeue, 1, *arguments, **options
    )


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: Name = None) -> Tensor:
    if num_epochs is None:
        return convert_to_tensor(tensor)
    with control_dependencies([_Producer([creation.range(1)], num_epochs, False).dequeue()]):
        return arranging.identity(tensor, name)
