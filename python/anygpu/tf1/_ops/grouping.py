"""Finds distinct values, counts them, and sorts them into bins and partitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu._checks import check, check_indices
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Name,
    Takes,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    on_the_host,
    require_rank,
    typed,
)
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, reductions, segments


class Unique(NamedTuple):
    y: Any
    idx: Any


def unique(x: Any, out_idx: Any = dtypes.int32, name: Name = None) -> Unique:
    """Returns the values in the order of their first appearance."""

    def of_numbers(values: ag.Array) -> list[ag.Array]:
        require_rank(values, "unique: x", 1)
        found = ag.unique_all(values)
        order = ag.argsort(found.indices)
        return [values[found.indices[order]], ag.argsort(order)[found.inverse_indices]]

    def of_strings(values: Any) -> list[Any]:
        numbers: dict[bytes, int] = {}
        indices = [numbers.setdefault(each, len(numbers)) for each in values]
        return [np.array(list(numbers), object), np.array(indices, index_type.host)]

    values = convert_to_tensor(x)
    require_rank(values, "unique: x", 1)
    index_type = dtypes.as_dtype(out_idx)
    types = [(values.dtype, [None]), (index_type, values.shape)]
    if values.dtype is dtypes.string:
        return Unique(*on_the_host("Unique", of_strings, [values], types, name).outputs)
    return Unique(
        *apply_several("Unique", of_numbers, [values], types, name=name, is_compiled=False)
    )


class UniqueWithCounts(NamedTuple):
    y: Any
    idx: Any
    count: Any


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: Name = None) -> UniqueWithCounts:
    y, idx = unique(x, out_idx, name)
    counts = segments.unsorted_segment_sum(creation.ones_like(idx), idx, creation.size(y))
    return UniqueWithCounts(y, idx, counts)


class ListDiff(NamedTuple):
    out: Any
    idx: Any


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: Name = None) -> ListDiff:
    def remaining(first: Any, second: Any) -> list[Any]:
        indices = np.flatnonzero(~np.isin(first, second))
        return [first[indices], indices.astype(types[1][0].host)]

    pair = alike("ListDiff", [x, y])
    for each in pair:
        require_rank(each, "setdiff1d: each operand", 1)
    types = [(pair[0].dtype, [None]), (dtypes.as_dtype(index_dtype), [None])]
    return ListDiff(*on_the_host("ListDiff", remaining, pair, types, name).outputs)


def invert_permutation(x: Any, name: Name = None) -> Tensor:
    def inverse(order: ag.Array) -> ag.Array:
        require_rank(order, "invert_permutation: x", 1)
        is_complete = ag.sort(order) == ag.arange(len(order), device=order.device)
        return check(ag.argsort(order), is_complete, "invert_permutation: x is no permutation")

    return apply("InvertPermutation", inverse, [typed("x", x, Takes.INTEGERS)], name=name)


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: Name = None
) -> list[Tensor]:
    def parts(x: ag.Array, ids: ag.Array) -> list[ag.Array]:
        ids = check_indices(ids, num_partitions, "dynamic_partition", noun="partition")
        return [x[ids == i] for i in range(num_partitions)]

    x, ids = convert_to_tensor(data), typed("dynamic_partition", partitions, Takes.INTEGERS)
    shape = [None, *x.shape[len(ids.shape) :]] if x.shape and ids.shape else None
    options: dict[str, Any] = {"moves": 1, "attributes": {"num_partitions": num_partitions}}
    types = [(x.dtype, shape)] * num_partitions
    return apply_several(
        "DynamicPartition", parts, [x, ids], types, name=name, is_compiled=False, **options
    )


def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: Name = None) -> Tensor:
    def stitched(*arguments: Any) -> ag.Array:
        *arrays, size = arguments
        row = arrays[0].shape[arrays[count].ndim :]
        result = ag.zeros((size, *row), arrays[0].dtype, arrays[0].device)
        for values, rows in zip(arrays[:count], arrays[count:], strict=True):
            result[check_indices(rows, size, "dynamic_stitch")] = values
        return result

    parts, count = alike("DynamicStitch", data), len(data)
    ids = [typed("dynamic_stitch", each, Takes.INTEGERS) for each in indices]
    every = arranging.concat([[-1], *(arranging.reshape(each, [-1]) for each in ids)], 0)
    size = reductions.reduce_max(every) + 1
    return apply("DynamicStitch", stitched, [*parts, *ids], size, name=name, moves=count)


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
) -> Tensor:
    def checked(x: ag.Array) -> ag.Array:
        return check(x, x >= 0, "bincount: a value is negative")

    ids = apply("CheckNotNegative", checked, [convert_to_tensor(arr, dtypes.int32)])
    size = elementwise.maximum(reductions.reduce_max(ids), -1) + 1
    size = size if minlength is None else elementwise.maximum(size, minlength)
    size = size if maxlength is None else elementwise.minimum(size, maxlength)
    terms = creation.ones_like(ids, dtype) if weights is None else weights
    kept = indexing.where_v2(ids < size, ids, -1)
    return convert_to_tensor(segments.unsorted_segment_sum(terms, kept, size))


def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: Name = None,
) -> Tensor:
    if side not in ("left", "right"):
        raise ValueError(f'searchsorted: side is "left" or "right", not {side!r}')
    edges, x = alike("searchsorted", [sorted_sequence, values])
    is_before = elementwise.less if side == "left" else elementwise.less_equal
    passed = elementwise.cast(is_before(edges[..., None, :], x[..., None]), out_type)
    return reductions.reduce_sum(passed, -1, name=name)


def _bucketize(input: Any, boundaries: Sequence[float], name: Name = None) -> Tensor:
    if list(boundaries) != sorted(boundaries):
        raise ValueError(f"the boundaries {boundaries} must increase")
    x = elementwise.to_float(input)
    passed = elementwise.to_int32(x[..., None] >= np.array(boundaries, np.float32))
    return reductions.reduce_sum(passed, -1, name=name)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: Name = None
) -> Tensor:
    with name_scope(name, "histogram_fixed_width_bins", [values]):
        x, ends = (elementwise.to_float(each) for each in alike("histogram", [values, value_range]))
        count = elementwise.to_float(nbins)
        bins = elementwise.floor(count * (x - ends[0]) / (ends[1] - ends[0]))
        return elementwise.cast(elementwise.clip_by_value(bins, 0.0, count - 1), dtype)


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: Name = None
) -> Tensor:
    bins = histogram_fixed_width_bins(values, value_range, nbins)
    ones = creation.ones_like(bins, dtype)
    return convert_to_tensor(segments.unsorted_segment_sum(ones, bins, nbins, name))
