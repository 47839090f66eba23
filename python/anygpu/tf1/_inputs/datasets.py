"""tf.data. A dataset holds a function that starts an iterator over its rows, on the host."""

import contextlib
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import anygpu as ag
from anygpu._partitioning.steps import on_host
from anygpu._printable import printable
from anygpu._tensorflow.advice import FOR_VERSION_2
from anygpu.tf1 import _files
from anygpu.tf1._control import bodies
from anygpu.tf1._graph import dtypes, errors, inference
from anygpu.tf1._graph.building import (
    Function,
    constant_value,
    convert_to_tensor,
    host_array,
    snapshot,
)
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import iterators, streams
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._inputs.threads import Prefetcher
from anygpu.tf1._ops import creation
from anygpu.tf1._ops.random import seeds_for
from anygpu.tf1._sparse import packing
from anygpu.tf1._sparse.tensors import SparseTensorValue

AUTOTUNE = -1
# The state of an initialized iterator: the values of the dataset's tensors, its caches and seeds.
Values = dict[Any, Any]
Start = Callable[[Values], Iterator[Row]]
_MAPPED_ROWS, _MAPPED_BYTES = 256, 4 << 20
_FAILURES = errors.OpError, ValueError, IndexError, ArithmeticError


def _flat(nested: Any, convert: Function = packing.packed) -> tuple[list[Any], Any]:
    """Flattens tuples and dicts. As in TensorFlow, a list counts as one tensor."""

    def converted(x: Any) -> Any:
        if isinstance(x, dict):
            return {key: converted(each) for key, each in x.items()}
        if isinstance(x, tuple) and not isinstance(x, SparseTensorValue):
            return getattr(type(x), "_make", tuple)(map(converted, x))
        return convert(x)

    return ag.tree.flatten(converted(nested))


def _types_and_shapes(leaves: list[Tensor], structure: ag.tree.Structure) -> tuple[Any, Any]:
    pairs = [packing.type_and_shape(x) for x in leaves]
    return structure.unflatten(x for x, _ in pairs), structure.unflatten(x for _, x in pairs)


def _computed(rows: list[Row], compute: streams.ForEach, values: Values) -> list[Row]:
    columns = compute(streams.columns_of(rows), len(rows), values)
    unwrapped = [[each[()] for each in x] if isinstance(x, list) else x for x in columns]
    return list(streams.rows_of(unwrapped))


def _mapped_singly(rows: Iterable[Row], compute: streams.ForEach, values: Values) -> Iterator[Row]:
    with contextlib.suppress(errors.OutOfRangeError):  # a py_func raises it to end the dataset
        for row in rows:
            yield from _computed([row], compute, values)


def _mapped(rows: Iterator[Row], compute: streams.ForEach, values: Values) -> Iterator[Row]:
    """Maps many rows at once. An error is raised only after the rows before it were yielded."""
    for first in rows:
        size = sum(len(x) if isinstance(x, bytes) else x.nbytes for x in first) + 1
        # A power of two, so that few plans are compiled.
        count = 1 << int(math.log2(min(max(_MAPPED_BYTES // size, 1), _MAPPED_ROWS)))
        chunk, failure = [first], None
        try:
            chunk.extend(itertools.islice(rows, count - 1))
        except _FAILURES as error:
            failure = error
        try:
            results: Iterable[Row] = _computed(chunk, compute, values)
        except _FAILURES:
            results = _mapped_singly(chunk, compute, values)
        yield from results
        if failure is not None:
            raise failure


def _positive(number: int, role: str) -> int:
    if number < 1:
        raise errors.InvalidArgumentError(message=f"{role} must be positive, not {number}")
    return number


def _copied(value: Any, dtype: dtypes.DType, shape: TensorShape) -> Any:
    """Copies the value, because a generator may reuse the array that it has yielded."""
    array = host_array(value, dtype) if dtype is dtypes.string else np.array(value, dtype.host)
    if not shape.is_compatible_with(array.shape):
        raise errors.InvalidArgumentError(
            message=f"the generator gave the shape {array.shape}, but output_shapes has {shape}"
        )
    return array[()]


class Dataset:
    """A stateful dataset runs Python or reads variables, so only prefetch() may read it ahead."""

    def __init__(
        self, start: Start, types: Any, shapes: Any, needs: list[Tensor], is_stateful: bool = False
    ) -> None:
        self.start, self.output_types, self.output_shapes = start, types, shapes
        self.needs, self.is_stateful = list(dict.fromkeys(needs)), is_stateful

    @property
    def output_classes(self) -> Any:
        return ag.tree.map(packing.class_of, self.output_types)

    def with_options(self, options: object) -> "Dataset":
        """The options only tune TensorFlow."""
        return self

    def enumerate(self, start: Any = 0) -> "Dataset":
        return Dataset.zip((Dataset.range(start, dtypes.int64.max), self))

    def _branch(self) -> Start:
        """Like `start`, but with separate seeds and caches, in case the dataset is used twice."""
        owner = object()
        return lambda values: self.start(
            values.setdefault(owner, {x: values[x] for x in self.needs})
        )

    @staticmethod
    def from_tensors(tensors: Any) -> "Dataset":
        return Dataset._of_one_row(*_flat(tensors))

    @staticmethod
    def _of_one_row(leaves: list[Tensor], structure: ag.tree.Structure) -> "Dataset":
        def rows(values: Values) -> Iterator[Row]:
            yield tuple(values[x][()] for x in leaves)

        return Dataset(rows, *_types_and_shapes(leaves, structure), leaves)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> "Dataset":
        whole = Dataset._of_one_row(*_flat(tensors, lambda x: packing.packed(x, by_rows=True)))
        if len({x.shape.with_rank_at_least(1)[0].value for x in whole.needs} - {None}) > 1:
            raise ValueError(
                f"from_tensor_slices: the shapes {whole.output_shapes} differ in length"
            )
        return whole.unbatch()

    @staticmethod
    def from_generator(
        generator: Function, output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> "Dataset":
        kinds, structure = _flat(output_types, dtypes.as_dtype)
        inputs = [convert_to_tensor(each) for each in args or ()]
        shapes = iterators.shapes_for(output_shapes, structure)

        def rows(values: Values) -> Iterator[Row]:
            for element in generator(*(np.array(values[x])[()] for x in inputs)):
                parts = iterators.flatten_up_to(element, structure)
                yield tuple(map(_copied, parts, kinds, ag.tree.leaves(shapes)))

        if not callable(generator):
            raise TypeError(
                "from_generator takes a function that gives a generator; do not call it"
            )
        return Dataset(rows, structure.unflatten(kinds), shapes, inputs, is_stateful=True)

    @staticmethod
    def range(*args: Any) -> "Dataset":
        bounds = [convert_to_tensor(each, preferred_dtype="int64") for each in args]

        def rows(values: Values) -> Iterator[Row]:
            return ((np.int64(i),) for i in range(*(int(values[x]) for x in bounds)))

        return Dataset(rows, dtypes.int64, TensorShape([]), bounds)

    @staticmethod
    def zip(datasets: Any) -> "Dataset":
        parts, structure = ag.tree.flatten(datasets)
        starts = [each._branch() for each in parts]
        return Dataset(
            lambda values: (
                sum(rows, ()) for rows in zip(*(start(values) for start in starts), strict=False)
            ),
            structure.unflatten([each.output_types for each in parts]),
            structure.unflatten([each.output_shapes for each in parts]),
            [x for each in parts for x in each.needs],
            any(each.is_stateful for each in parts),
        )

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None
    ) -> "Dataset":
        if isinstance(file_pattern, Tensor):
            file_pattern = np.ravel(constant_value(file_pattern)).tolist()
        if not (names := _files.glob(file_pattern)):
            raise errors.NotFoundError(message=f"no file matches {printable(file_pattern)}")
        files = Dataset.from_tensor_slices([os.fsencode(name) for name in names])
        return files if shuffle is False else files.shuffle(len(names), seed)

    def _with(self, start: Start, *needs: Tensor, shapes: Any = None) -> "Dataset":
        """A dataset like this one, whose rows come from `start`."""
        shapes = self.output_shapes if shapes is None else shapes
        return Dataset(start, self.output_types, shapes, [*self.needs, *needs], self.is_stateful)

    def _derived(self, change: Function, *settings: Any, shapes: Any = None) -> "Dataset":
        """`change` takes a function that starts this dataset's rows, and the settings' values."""
        tensors = [convert_to_tensor(each) for each in settings]

        def rows(values: Values) -> Iterator[Row]:
            arguments = (values[x].tolist() for x in tensors)
            changed: Iterable[Row] = change(lambda: self.start(values), *arguments)
            return iter(changed)

        return self._with(rows, *tensors, shapes=shapes)

    def take(self, count: Any) -> "Dataset":
        return self._derived(
            lambda start, n: itertools.islice(start(), None if n < 0 else n), count
        )

    def skip(self, count: Any) -> "Dataset":
        return self._derived(
            lambda start, n: itertools.islice(start(), n, None) if n >= 0 else (), count
        )

    def shard(self, num_shards: Any, index: Any) -> "Dataset":
        def shard_rows(start: Function, count: int, index: int) -> Iterator[Row]:
            if not 0 <= index < count:
                raise errors.InvalidArgumentError(
                    message=f"shard: index {index} is out of range for {count} shards"
                )
            return itertools.islice(start(), index, None, count)

        return self._derived(shard_rows, num_shards, index)

    def repeat(self, count: Any = None) -> "Dataset":
        def repeated(start: Function, times: int) -> Iterator[Row]:
            for _ in itertools.count() if times < 0 else range(times):
                rows = start()
                if (first := next(rows, None)) is None:
                    return
                yield first
                yield from rows

        return self._derived(repeated, -1 if count is None else count)

    def shuffle(
        self,
        buffer_size: Any,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> "Dataset":
        seeds, owner = seeds_for(get_default_graph(), seed), object()
        size = convert_to_tensor(buffer_size, preferred_dtype="int64")

        def rows(values: Values) -> Iterator[Row]:
            entropy = values.setdefault(owner, np.random.SeedSequence(seeds))
            epoch = entropy if reshuffle_each_iteration is False else entropy.spawn(1)[0]
            count = _positive(int(values[size]), "shuffle: buffer_size")
            return streams.shuffled(self.start(values), count, np.random.default_rng(epoch))

        return self._with(rows, size)

    def prefetch(self, buffer_size: Any) -> "Dataset":
        def ahead(start: Function, size: int) -> Iterator[Row]:
            rows = Prefetcher(start(), 2 if size == AUTOTUNE else _positive(size, "buffer_size"))
            try:
                yield from rows
            finally:
                rows.close()

        size = AUTOTUNE if buffer_size is None else buffer_size
        return self._derived(lambda start, n: ahead(start, n) if n else start(), size)

    def cache(self, filename: str = "") -> "Dataset":
        if filename:
            with _files._local(filename):
                path, width = Path(f"{filename}.rows"), len(ag.tree.leaves(self.output_types))
            return self._derived(lambda start: streams.cached_in(path, start, width))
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

        return self._with(rows)

    def concatenate(self, dataset: "Dataset") -> "Dataset":
        def rows(values: Values) -> Iterator[Row]:
            yield from starts[0](values)
            yield from starts[1](values)

        if self.output_types != dataset.output_types:
            raise TypeError(f"cannot concatenate {self.output_types} and {dataset.output_types}")
        starts = self._branch(), dataset._branch()
        shapes = ag.tree.map(
            lambda a, b: TensorShape(inference.common([a.sizes, b.sizes])),
            self.output_shapes,
            dataset.output_shapes,
        )
        is_stateful = self.is_stateful or dataset.is_stateful
        return Dataset(rows, self.output_types, shapes, self.needs + dataset.needs, is_stateful)

    def _batched(
        self, stack: Function, size: Any, drops: bool, shapes: Any, *others: Any
    ) -> "Dataset":
        def batches(start: Function, count: int, *values: Any) -> Iterator[Row]:
            return (
                tuple(stack(x, *values))
                for x in streams.chunks(start(), _positive(count, "batch_size"))
                if len(x) == count or not drops
            )

        first = TensorShape([size if drops and not isinstance(size, Tensor) else None])
        return self._derived(batches, size, *others, shapes=ag.tree.map(first.concatenate, shapes))

    def batch(self, batch_size: Any, drop_remainder: bool = False) -> "Dataset":
        def stack(rows: list[Row]) -> list[Any]:
            return streams.require_stacked(streams.columns_of(rows))

        return self._batched(stack, batch_size, drop_remainder, self.output_shapes)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        kinds, structure = ag.tree.flatten(self.output_types)
        if any(isinstance(each, packing.SparseType) for each in kinds):
            raise TypeError("padded_batch does not pad sparse tensors; use batch")
        sizes = [
            [
                None if n == -1 else n
                for n in (x.as_list() if isinstance(x, TensorShape) else snapshot(x))
            ]
            for x in iterators.flatten_up_to(padded_shapes, structure)
        ]
        for shape, padded in zip(ag.tree.leaves(self.output_shapes), sizes, strict=True):
            if shape.rank not in (None, len(padded)):
                raise ValueError(f"padded_batch cannot pad the shape {shape} to {padded}")
        given = [None] * len(kinds)
        if padding_values is not None:
            given = iterators.flatten_up_to(padding_values, structure)
        paddings = [
            creation.zeros([], kind) if x is None else convert_to_tensor(x, kind)
            for x, kind in zip(given, kinds, strict=True)
        ]

        def stack(rows: list[Row], *values: Any) -> Iterator[Any]:
            return map(streams.padded, zip(*rows, strict=True), sizes, values)

        shapes = structure.unflatten(map(TensorShape, sizes))
        return self._batched(stack, batch_size, drop_remainder, shapes, *paddings)

    def unbatch(self) -> "Dataset":
        shapes = ag.tree.map(lambda shape: shape[1:], self.output_shapes)
        return self._derived(
            lambda start: itertools.chain.from_iterable(map(streams.rows_of, start())),
            shapes=shapes,
        )

    def _traced(self, function: Function) -> tuple[list[Tensor], Any, int]:
        """Returns the arguments, the result and the number of the first operation of the trace."""
        start = bodies.start_body()
        types, shapes = self.output_types, self.output_shapes
        given = ag.tree.map(lambda *x: bodies.parameter(*packing.carrier(*x)), types, shapes)
        element = ag.tree.map(packing.unpacked, given, types, shapes)
        result = function(*element) if type(element) is tuple else function(element)
        return ag.tree.leaves(given), result, start

    def map(self, map_func: Function, num_parallel_calls: object = None) -> "Dataset":
        arguments, result, start = self._traced(map_func)
        leaves, structure = _flat(tuple(result) if isinstance(result, list) else result)
        compute = streams.ForEach(arguments, leaves, start)
        is_stateful = self.is_stateful or compute.is_stateful

        def rows(values: Values) -> Iterator[Row]:
            feeds = {x: values[x] for x in compute.placeholders}
            return (_mapped_singly if is_stateful else _mapped)(self.start(values), compute, feeds)

        needs = self.needs + compute.placeholders
        return Dataset(rows, *_types_and_shapes(leaves, structure), needs, is_stateful)

    def filter(self, predicate: Function) -> "Dataset":
        def with_predicate(*parts: Any) -> Any:
            keep = convert_to_tensor(predicate(*parts))
            if keep.dtype is not dtypes.bool or not keep.shape.is_compatible_with([]):
                raise ValueError(f"filter: the predicate must give one bool, not {keep}")
            return keep, parts if type(self.output_types) is tuple else parts[0]

        marked = self.map(with_predicate)

        def rows(values: Values) -> Iterator[Row]:
            return (row[1:] for row in marked.start(values) if row[0])

        return Dataset(
            rows, self.output_types, self.output_shapes, marked.needs, marked.is_stateful
        )

    def interleave(
        self,
        map_func: Function,
        cycle_length: int,
        block_length: int = 1,
        num_parallel_calls: object = None,
    ) -> "Dataset":
        arguments, inner, start = self._traced(map_func)
        if not isinstance(inner, Dataset):
            raise TypeError(f"the function must give a Dataset, not {inner}")
        compute = streams.ForEach(arguments, inner.needs, start)
        lengths = _positive(cycle_length, "cycle_length"), _positive(block_length, "block_length")

        def rows(values: Values) -> Iterator[Row]:
            feeds = {x: values[x] for x in compute.placeholders}
            settings = (compute(streams.columns_of([row]), 1, feeds) for row in self.start(values))
            parts = (
                inner.start({x: on_host(y)[0, ...] for x, y in zip(inner.needs, each, strict=True)})
                for each in settings
            )
            return streams.interleaved(parts, *lengths)

        is_stateful = self.is_stateful or inner.is_stateful or compute.is_stateful
        needs = self.needs + compute.placeholders
        return Dataset(rows, inner.output_types, inner.output_shapes, needs, is_stateful)

    def flat_map(self, map_func: Function) -> "Dataset":
        return self.interleave(map_func, 1)

    def apply(self, transformation_func: Function) -> Any:
        return transformation_func(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        iterator = iterators.Iterator.from_structure(
            self.output_types, self.output_shapes, shared_name
        )
        iterator.initializer = iterator.make_initializer(self)
        return iterator

    def __iter__(self) -> NoReturn:
        raise RuntimeError(
            "TensorFlow 1 reads a Dataset with make_one_shot_iterator and a session. "
            + FOR_VERSION_2
        )

    def make_one_shot_iterator(self) -> iterators.Iterator:
        iterator = self.make_initializable_iterator()
        iterator.is_one_shot = True
        return iterator


def make_one_shot_iterator(dataset: Dataset) -> iterators.Iterator:
    return dataset.make_one_shot_iterator()


def make_initializable_iterator(
    dataset: Dataset, shared_name: str | None = None
) -> iterators.Iterator:
    return dataset.make_initializable_iterator(shared_name)


def get_output_types(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.output_classes
