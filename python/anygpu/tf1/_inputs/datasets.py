"""tf.data. A dataset is a recipe for an iterator over rows, on the host."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1 import _files
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Function, convert_to_tensor, host_array
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import iterators, records, streams
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._inputs.threads import Prefetcher
from anygpu.tf1._ops import bodies
from anygpu.tf1._ops.random import seeds_for

AUTOTUNE = -1
Values = dict[Any, Any]  # of the tensors that it needs, from when its iterator was initialized
Start = Callable[[Values], Iterator[Row]]
_MAPPED_ROWS, _MAPPED_BYTES = 256, 4 << 20


def _flat(nested: Any, convert: Function = convert_to_tensor) -> tuple[list[Any], Any]:
    """Tuples and dicts nest. A list is one tensor."""

    def converted(x: Any) -> Any:
        if isinstance(x, dict):
            return {key: converted(each) for key, each in x.items()}
        return (
            getattr(type(x), "_make", tuple)(map(converted, x))
            if isinstance(x, tuple)
            else convert(x)
        )

    return ag.tree.flatten(converted(nested))


def _mapped(rows: Iterator[Row], compute: streams.ForEach, values: Values) -> Iterator[Row]:
    for first in rows:
        size = sum(len(x) if isinstance(x, bytes) else x.nbytes for x in first) + 1
        # A power of two, so that few plans are compiled.
        count = 1 << int(math.log2(min(max(_MAPPED_BYTES // size, 1), _MAPPED_ROWS)))
        chunk = [first, *itertools.islice(rows, count - 1)]
        columns = compute(streams.columns_of(chunk), len(chunk), values)
        yield from streams.rows_of(
            [[each[()] for each in x] if isinstance(x, list) else x for x in columns]
        )


class Dataset:
    def __init__(self, start: Start, types: Any, shapes: Any, needs: Sequence[Tensor]) -> None:
        self.start, self.output_types, self.output_shapes = start, types, shapes
        self.needs = list(dict.fromkeys(needs))

    @staticmethod
    def from_tensors(tensors: Any) -> "Dataset":
        leaves, structure = _flat(tensors)
        types, shapes = (
            structure.filled([getattr(x, key) for x in leaves]) for key in ("dtype", "shape")
        )
        return Dataset(
            lambda values: iter([tuple(values[x][()] for x in leaves)]), types, shapes, leaves
        )

    @staticmethod
    def from_tensor_slices(tensors: Any) -> "Dataset":
        whole = Dataset.from_tensors(tensors)
        if len({x.shape[0].value for x in whole.needs} - {None}) > 1:
            raise ValueError(
                f"from_tensor_slices: the shapes {whole.output_shapes} differ in length"
            )
        return whole.unbatch()

    @staticmethod
    def from_generator(
        generator: Function, output_types: Any, output_shapes: Any = None, args: Sequence[Any] = ()
    ) -> "Dataset":
        kinds, structure = _flat(output_types, dtypes.as_dtype)
        inputs = [convert_to_tensor(each) for each in args]

        def rows(values: Values) -> Iterator[Row]:
            for element in generator(*(values[x][()] for x in inputs)):
                parts = iterators.parts_of(element, structure)
                yield tuple(host_array(x, kind)[()] for x, kind in zip(parts, kinds, strict=True))

        return Dataset(
            rows, structure.filled(kinds), iterators.shapes_for(output_shapes, structure), inputs
        )

    @staticmethod
    def range(*args: Any) -> "Dataset":
        bounds = [convert_to_tensor(each, preferred_dtype="int64") for each in args]

        def rows(values: Values) -> Iterator[Row]:
            return ((np.int64(i),) for i in range(*(int(values[x]) for x in bounds)))

        return Dataset(rows, dtypes.int64, TensorShape([]), bounds)

    @staticmethod
    def zip(datasets: Any) -> "Dataset":
        parts, structure = ag.tree.flatten(datasets)
        return Dataset(
            lambda values: (
                sum(rows, ()) for rows in zip(*(x.start(values) for x in parts), strict=False)
            ),
            structure.filled([each.output_types for each in parts]),
            structure.filled([each.output_shapes for each in parts]),
            [x for each in parts for x in each.needs],
        )

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None
    ) -> "Dataset":
        if not (names := _files.glob(file_pattern)):
            raise errors.NotFoundError(message=f"no file matches {file_pattern}")
        files = Dataset.from_tensor_slices(names)
        return files if shuffle is False else files.shuffle(len(names), seed)

    def _then(self, change: Function, *settings: Any, shapes: Any = None) -> "Dataset":
        """`change` takes a function that starts this dataset's rows, and the settings' values."""
        tensors = [convert_to_tensor(each) for each in settings]

        def rows(values: Values) -> Iterator[Row]:
            settled = (values[x].tolist() for x in tensors)
            changed: Iterable[Row] = change(lambda: self.start(values), *settled)
            return iter(changed)

        return Dataset(
            rows,
            self.output_types,
            self.output_shapes if shapes is None else shapes,
            self.needs + tensors,
        )

    def take(self, count: Any) -> "Dataset":
        return self._then(lambda start, n: itertools.islice(start(), None if n < 0 else n), count)

    def skip(self, count: Any) -> "Dataset":
        return self._then(
            lambda start, n: itertools.islice(start(), n, None) if n >= 0 else (), count
        )

    def shard(self, num_shards: Any, index: Any) -> "Dataset":
        return self._then(
            lambda start, n, i: itertools.islice(start(), i, None, n), num_shards, index
        )

    def repeat(self, count: Any = None) -> "Dataset":
        def repeated(start: Function, times: int) -> Iterator[Row]:
            for _ in itertools.count() if times < 0 else range(times):
                rows = start()
                if (first := next(rows, None)) is None:
                    return
                yield first
                yield from rows

        return self._then(repeated, -1 if count is None else count)

    def shuffle(
        self,
        buffer_size: Any,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> "Dataset":
        entropy, owner = np.random.SeedSequence(seeds_for(get_default_graph(), seed)), object()

        def mixed(start: Function, size: int) -> Iterator[Row]:
            fresh = np.random.default_rng(entropy)
            generator = (
                fresh
                if reshuffle_each_iteration is False
                else current_session().resource(owner, lambda: fresh)
            )
            return streams.shuffled(start(), size, generator)

        return self._then(mixed, buffer_size)

    def prefetch(self, buffer_size: Any) -> "Dataset":
        def ahead(start: Function, size: int) -> Iterator[Row]:
            rows = Prefetcher(start(), max(size, 2))
            try:
                yield from rows
            finally:
                rows.close()

        return self._then(ahead, AUTOTUNE if buffer_size is None else buffer_size)

    def cache(self, filename: str = "") -> "Dataset":
        """In memory, whatever the filename."""
        owner = object()

        def rows(values: Values) -> Iterator[Row]:
            if owner in values:
                yield from values[owner]
                return
            seen = []
            for row in self.start(values):
                seen.append(row)
                yield row
            values[owner] = seen

        return Dataset(rows, self.output_types, self.output_shapes, self.needs)

    def concatenate(self, dataset: "Dataset") -> "Dataset":
        def rows(values: Values) -> Iterator[Row]:
            yield from self.start(values)
            yield from dataset.start(values)

        shapes = ag.tree.map(
            lambda a, b: a if a == b else TensorShape(None),
            self.output_shapes,
            dataset.output_shapes,
        )
        return Dataset(rows, self.output_types, shapes, self.needs + dataset.needs)

    def _batched(self, stack: Function, size: Any, drops: bool, shapes: Any) -> "Dataset":
        def batches(start: Function, count: int) -> Iterator[Row]:
            return (
                tuple(stack(x))
                for x in streams.chunks(start(), count)
                if len(x) == count or not drops
            )

        first = TensorShape([size if drops and not isinstance(size, Tensor) else None])
        return self._then(batches, size, shapes=ag.tree.map(first.concatenate, shapes))

    def batch(self, batch_size: Any, drop_remainder: bool = False) -> "Dataset":
        return self._batched(
            lambda rows: streams.whole(streams.columns_of(rows)),
            batch_size,
            drop_remainder,
            self.output_shapes,
        )

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        kinds, structure = ag.tree.flatten(self.output_types)
        extents = [
            [None if n == -1 else n for n in (x.as_list() if isinstance(x, TensorShape) else x)]
            for x in iterators.parts_of(padded_shapes, structure)
        ]
        given = (
            [None] * len(kinds)
            if padding_values is None
            else iterators.parts_of(padding_values, structure)
        )
        fillers = [
            x if x is None else convert_to_tensor(x, kind).constant.item()
            for x, kind in zip(given, kinds, strict=True)
        ]

        def stack(rows: list[Row]) -> Iterator[Any]:
            return map(streams.padded, zip(*rows, strict=True), extents, fillers)

        return self._batched(
            stack, batch_size, drop_remainder, structure.filled(map(TensorShape, extents))
        )

    def unbatch(self) -> "Dataset":
        shapes = ag.tree.map(lambda shape: shape[1:], self.output_shapes)
        return self._then(
            lambda start: itertools.chain.from_iterable(map(streams.rows_of, start())),
            shapes=shapes,
        )

    def _traced(self, function: Function) -> tuple[list[Tensor], Any]:
        element = ag.tree.map(bodies.parameter, self.output_types, self.output_shapes)
        return ag.tree.leaves(element), function(*element) if type(element) is tuple else function(
            element
        )

    def map(self, map_func: Function, num_parallel_calls: object = None) -> "Dataset":
        arguments, result = self._traced(map_func)
        leaves, structure = _flat(tuple(result) if isinstance(result, list) else result)
        compute = streams.ForEach(arguments, leaves)
        return Dataset(
            lambda values: _mapped(
                self.start(values), compute, {x: values[x] for x in compute.placeholders}
            ),
            structure.filled([x.dtype for x in leaves]),
            structure.filled([x.shape for x in leaves]),
            self.needs + compute.placeholders,
        )

    def filter(self, predicate: Function) -> "Dataset":
        def judged(*parts: Any) -> Any:
            return predicate(*parts), parts if type(self.output_types) is tuple else parts[0]

        marked = self.map(judged)
        return Dataset(
            lambda values: (row[1:] for row in marked.start(values) if row[0]),
            self.output_types,
            self.output_shapes,
            marked.needs,
        )

    def interleave(
        self,
        map_func: Function,
        cycle_length: int,
        block_length: int = 1,
        num_parallel_calls: object = None,
    ) -> "Dataset":
        arguments, inner = self._traced(map_func)
        compute = streams.ForEach(arguments, inner.needs)

        def rows(values: Values) -> Iterator[Row]:
            feeds = {x: values[x] for x in compute.placeholders}
            settings = (next(_mapped(iter([row]), compute, feeds)) for row in self.start(values))
            waiting = (
                inner.start(dict(zip(inner.needs, streams.arrays_of(x), strict=True)))
                for x in settings
            )
            cycle = list(itertools.islice(waiting, cycle_length))
            while cycle:
                block = list(itertools.islice(cycle[0], block_length))
                yield from block
                cycle = cycle[1:] + (
                    cycle[:1] if len(block) == block_length else list(itertools.islice(waiting, 1))
                )

        return Dataset(
            rows, inner.output_types, inner.output_shapes, self.needs + compute.placeholders
        )

    def flat_map(self, map_func: Function) -> "Dataset":
        return self.interleave(map_func, 1)

    def apply(self, transformation_func: Function) -> Any:
        return transformation_func(self)

    def make_initializable_iterator(self, shared_name: object = None) -> iterators.Iterator:
        iterator = iterators.Iterator.from_structure(self.output_types, self.output_shapes)
        iterator.initializer = iterator.make_initializer(self)
        return iterator

    def make_one_shot_iterator(self) -> iterators.Iterator:
        iterator = self.make_initializable_iterator()
        iterator.starts_itself = True
        return iterator


def _of_files(filenames: Any, read: records.Records) -> Dataset:
    files = (
        filenames
        if isinstance(filenames, Dataset)
        else Dataset.from_tensors(convert_to_tensor(filenames, dtypes.string))
    )

    def rows(values: Values) -> Iterator[Row]:
        paths = (path for row in files.start(values) for path in streams.arrays_of(row)[0].flat)
        return ((record,) for path in paths for record in read(path))

    return Dataset(rows, dtypes.string, TensorShape([]), files.needs)


def TextLineDataset(
    filenames: Any, compression_type: Any = None, buffer_size: object = None
) -> Dataset:
    return _of_files(filenames, lambda path: records._lines(path, compression_type))


def TFRecordDataset(
    filenames: Any,
    compression_type: Any = None,
    buffer_size: object = None,
    num_parallel_reads: object = None,
) -> Dataset:
    return _of_files(filenames, lambda path: records.tf_record_iterator(path, compression_type))


def FixedLengthRecordDataset(
    filenames: Any,
    record_bytes: int,
    header_bytes: int | None = None,
    footer_bytes: int | None = None,
    buffer_size: object = None,
) -> Dataset:
    return _of_files(
        filenames,
        lambda path: records._fixed_length(
            path, record_bytes, header_bytes or 0, footer_bytes or 0
        ),
    )


make_one_shot_iterator = Dataset.make_one_shot_iterator
make_initializable_iterator = Dataset.make_initializable_iterator
