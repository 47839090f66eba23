"""What datasets, queues and readers share.

A row holds the tensors of one example. A column holds one of those tensors for many examples.
"""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anygpu._partitioning.steps import on_host
from anygpu._replacing import replacing
from anygpu.tf1 import _stored
from anygpu.tf1._graph import errors
from anygpu.tf1._graph.building import Name, Types, on_the_host
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.lowering import Lowering
from anygpu.tf1._graph.nodes import Operation, State, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._ops.random import RandomKey

Row = tuple[Any, ...]  # strings are bytes, and other scalars are NumPy scalars


def column_of(values: Sequence[Any]) -> Any:
    """Stacks the values, or returns a list if their shapes differ."""
    if isinstance(values[0], bytes):
        return np.array(values, object)
    return np.array(values) if len({each.shape for each in values}) == 1 else list(values)


def columns_of(rows: Sequence[Row]) -> list[Any]:
    return [column_of(values) for values in zip(*rows, strict=True)]


def rows_of(columns: Sequence[Any]) -> Iterator[Row]:
    return zip(*map(on_host, columns), strict=True)


def arrays_of(row: Row) -> list[Any]:
    return [np.array(x, object) if isinstance(x, bytes) else np.asarray(x) for x in row]


def require_stacked(columns: list[Any]) -> list[Any]:
    for column in columns:
        if isinstance(column, list):
            shapes = " and ".join(map(str, list({each.shape for each in column})[:2]))
            raise errors.InvalidArgumentError(
                message=f"a batch cannot hold both the shapes {shapes}"
            )
    return columns


def padded(values: Sequence[Any], shape: Any = None, padding: Any = None) -> Any:
    """Pads each dimension to its size in `shape`, or to the largest value where that is unknown."""
    arrays = arrays_of(tuple(values))
    sizes = np.max([x.shape for x in arrays], 0).astype(int).tolist()
    sizes = [
        own if fixed in (None, -1) else fixed
        for own, fixed in zip(sizes, sizes if shape is None else shape, strict=True)
    ]
    for x in arrays:
        if any(own > most for own, most in zip(x.shape, sizes, strict=True)):
            raise errors.DataLossError(message=f"the shape {x.shape} cannot be padded to {shape}")
    padding = (b"" if arrays[0].dtype == object else 0) if padding is None else padding
    batch = np.full((len(arrays), *sizes), padding, arrays[0].dtype)
    for i, x in enumerate(arrays):
        region: list[Any] = [i, *map(slice, x.shape)]
        batch[tuple(region)] = x if x.ndim else x.item()
    return batch


def chunks(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    return iter(lambda: list(itertools.islice(items, size)), [])


def shuffled(items: Iterator[Any], size: int, generator: np.random.Generator) -> Iterator[Any]:
    """Draws each item at random from a buffer of the next `size` items."""
    buffer = list(itertools.islice(items, size))
    indices = itertools.chain.from_iterable(
        generator.integers(size, size=1024).tolist() for _ in itertools.count()
    )
    for item, index in zip(items, indices, strict=False):
        yield buffer[index]
        buffer[index] = item
    yield from (buffer[index] for index in generator.permutation(len(buffer)))


def interleaved(
    parts: Iterator[Iterator[Any]], cycle_length: int, block_length: int
) -> Iterator[Any]:
    """Cycles through `cycle_length` parts. A part that ends is replaced by the next one."""
    active: list[Iterator[Any] | None] = [None] * cycle_length
    has_more = True
    while has_more or any(part is not None for part in active):
        for i, part in enumerate(active):
            if part is None and has_more:
                active[i] = next(parts, None)
                has_more = active[i] is not None
            count = 0
            for count, item in enumerate(itertools.islice(active[i] or (), block_length), 1):  # noqa: B007
                yield item
            if count < block_length:
                active[i] = None


def cached_in(path: Path, start: Callable[[], Iterator[Row]], width: int) -> Iterator[Row]:
    """Writes the file during the first complete pass over the rows. Later passes read it."""
    if path.exists():
        with path.open("rb") as stored:
            while stored.peek(1):
                yield tuple(_stored.read_array(stored)[()] for _ in range(width))
        return
    with replacing(path) as draft, draft.open("wb") as file:
        for row in start():
            for array in arrays_of(row):
                _stored.write_array(file, array)
            yield row


class SharedIterator:
    """An iterator over rows that a session's threads share."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows, self._lock = rows, threading.RLock()
        self._failure: BaseException | None = None

    def take(self, count: int) -> list[Row]:
        with self._lock:
            # A generator that has raised is exhausted, but that is not the end of the data.
            if self._failure is not None:
                raise errors.FailedPreconditionError(
                    message=f"the input cannot go on after this error: {self._failure!r}"
                ) from self._failure
            try:
                return list(itertools.islice(self._rows, count))
            except BaseException as error:
                self._failure = error
                raise


def claim_shared_name(shared_name: Name) -> None:
    """Sharing by name is not supported, so a second use of one name is an error."""
    if shared_name:
        claimed = get_default_graph().get_collection_ref("_shared_names")
        if shared_name in claimed:
            raise NotImplementedError(f"shared_name {shared_name!r} is taken; share the object")
        claimed.append(shared_name)


def source(
    kind: str, take: Callable[..., list[Row]], inputs: Sequence[Tensor], types: Types, name: Name
) -> Operation:
    """An operation that returns the next record. `take` gets a count and the inputs' values."""

    def next_record(*values: Any) -> list[Any]:
        if not (rows := take(1, *values)):
            raise errors.OutOfRangeError(message=f"End of sequence: {op.name} has nothing left")
        return arrays_of(rows[0])

    op = on_the_host(
        kind, next_record, inputs, types, name, has_effect=True, take=None if inputs else take
    )
    return op


class ForEach:
    """Computes `results` for many values of `arguments` at once.

    Tensors made before operation number `start` become inputs, like placeholders, if they vary.
    """

    def __init__(
        self, arguments: Sequence[Tensor], results: Sequence[Tensor], start: int = 0
    ) -> None:
        def is_given(x: Any) -> bool:
            is_outside = isinstance(x, Tensor) and not isinstance(x, State) and x.op.number < start
            return x in given or (is_outside and x.varies)

        self._arguments, given = arguments, set(arguments)
        lowering = Lowering(results, is_given)
        for x in lowering.written:
            if not isinstance(x, RandomKey):
                raise NotImplementedError(f"an input pipeline cannot assign to {x.name}")
        self._partitioner = lowering.partitioned(results, given.__contains__)
        # Whether computing the results early could be noticed. File reads and asserts do not count.
        kinds = {op.kind for op in lowering.operations if op.kernel and op.kernel.has_effect}
        self.has_effects = bool(kinds - {"ReadFile", "Assert"})
        self._count = len(results)
        self._keys = [x for x in lowering.inputs if isinstance(x, RandomKey)]
        self.state = [x for x in lowering.inputs if isinstance(x, State) and x not in self._keys]
        self.is_stateful = self.has_effects or bool(self.state)
        self.placeholders = [
            x for x in lowering.inputs if not isinstance(x, State) and x not in given
        ]

    def __call__(self, columns: Sequence[Any], count: int, feeds: dict[Any, Any]) -> list[Any]:
        session = current_session()
        batches: dict[Any, Any] = dict(zip(self._arguments, columns, strict=True))
        for key in self._keys:
            generator = session.resource(key, lambda key=key: np.random.default_rng(key.seeds))  # type: ignore[misc]
            batches[key] = generator.integers(1 << 32, size=(count, 2), dtype=np.uint32)
        others = session.values_of(self.state) | feeds
        return self._partitioner.run_each(batches, others, session.device, count)[: self._count]
