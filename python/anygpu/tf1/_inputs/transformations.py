"""The functions of tf.data.experimental and tf.contrib.data. Most return one for Dataset.apply."""

import collections
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anygpu._front_ends import one_of
from anygpu._partitioning.steps import on_host
from anygpu.tf1._control import bodies
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._inputs import examples, streams
from anygpu.tf1._inputs.datasets import Dataset, Values, _positive
from anygpu.tf1._inputs.streams import Row
from anygpu.tf1._ops import elementwise, indexing, reductions


class Options(types.SimpleNamespace):
    """Takes any setting, because they only tune TensorFlow."""

    def __getattr__(self, name: str) -> "Options":
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Options())  # type: ignore[no-any-return]


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    return Dataset.range(dtypes.int64.max).map(lambda i: elementwise.cast(i, dtype) * step + start)


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: object = None,
    drop_remainder: bool = False,
    num_parallel_calls: object = None,
) -> Function:
    return lambda dataset: dataset.map(map_func).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: int | None = None) -> Function:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Function,
    cycle_length: int,
    block_length: int = 1,
    sloppy: bool = False,
    buffer_output_elements: object = None,
    prefetch_input_elements: object = None,
) -> Function:
    """The order is never sloppy."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


def batch_and_drop_remainder(batch_size: Any) -> Function:
    return lambda dataset: dataset.batch(batch_size, True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Function:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def unbatch() -> Function:
    return Dataset.unbatch


def enumerate_dataset(start: Any = 0) -> Function:
    return lambda dataset: dataset.enumerate(start)


def prefetch_to_device(device: object, buffer_size: Any = None) -> Function:
    return lambda dataset: dataset.prefetch(buffer_size)


def parse_example_dataset(features: Any, num_parallel_calls: object = 1) -> Function:
    return lambda dataset: dataset.map(lambda records: examples.parse_example(records, features))


def group_by_window(
    key_func: Function, reduce_func: Function, window_size: Any = None, window_size_func: Any = None
) -> Function:
    if one_of(window_size=window_size, window_size_func=window_size_func) is None:
        raise ValueError("group_by_window needs a window_size or a window_size_func")

    def grouped(dataset: Dataset) -> Dataset:
        def with_key(*parts: Any) -> Any:
            key = elementwise.to_int64(key_func(*parts))
            return (
                key,
                convert_to_tensor(window_size_func(key) if window_size_func else window_size),
                parts if type(dataset.output_types) is tuple else parts[0],
            )

        keyed, start = dataset.map(with_key), bodies.start_body()
        key, window = bodies.parameter(dtypes.int64, ()), bodies.parameter(dtypes.string, ())
        inner = reduce_func(
            key,
            Dataset(
                lambda values: iter(values[window]),
                dataset.output_types,
                dataset.output_shapes,
                [window],
            ),
        )
        needs = [x for x in inner.needs if x is not window]
        compute = streams.ForEach([key], needs, start)

        def rows(values: Values) -> Iterator[Row]:
            def reduced(number: int, members: list[Row]) -> Iterator[Row]:
                if number not in settings:
                    found = compute(
                        [np.array([number])], 1, {x: values[x] for x in compute.placeholders}
                    )
                    settings[number] = {
                        x: on_host(y)[0, ...] for x, y in zip(needs, found, strict=True)
                    }
                return inner.start(settings[number] | {window: members})  # type: ignore[no-any-return]

            windows, settings = collections.defaultdict[int, list[Row]](list), dict[int, Values]()
            for number, size, *row in keyed.start(values):
                windows[number].append(tuple(row))
                if len(windows[number]) == _positive(size, "window_size"):
                    yield from reduced(number, windows.pop(number))
            for number in sorted(windows):
                yield from reduced(number, windows[number])

        is_stateful = keyed.is_stateful or inner.is_stateful or compute.is_stateful
        return Dataset(
            rows,
            inner.output_types,
            inner.output_shapes,
            keyed.needs + compute.placeholders,
            is_stateful,
        )

    return grouped


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    *,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Function:
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("bucket_batch_sizes needs one entry more than bucket_boundaries")

    def bucket(*parts: Any) -> Any:
        length = elementwise.to_int32(element_length_func(*parts))
        return reductions.reduce_sum(elementwise.to_int64(length >= list(bucket_boundaries)))

    def size(key: Any) -> Any:
        return indexing.gather(list(bucket_batch_sizes), key)

    def batched(key: Any, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size(key), drop_remainder)
        return window.padded_batch(
            size(key), padded_shapes or window.output_shapes, padding_values, drop_remainder
        )

    return group_by_window(bucket, batched, window_size_func=size)
