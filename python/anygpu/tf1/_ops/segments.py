"""Reductions over the rows that share a segment id."""

from typing import Any

import anygpu as ag
from anygpu import _formulas
from anygpu._checks import check, check_indices
from anygpu.tf1._graph.building import Function, Name, Takes, apply, convert_to_tensor, typed
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, reductions
from anygpu.tf1._ops.indexed_slices import along_rows


def _extreme(x: ag.Array, rows: ag.Array, start: ag.Array, reduction: str) -> ag.Array:
    """Rows that tie share the gradient equally."""
    best = _formulas.scatter_reduce(start, (rows,), ag.stop_gradient(x), reduction)
    if x.dtype.kind != "f":
        return best
    is_best = (x == best[rows]) & ag.isfinite(x)
    ties = _formulas.segment_sum(ag.astype(is_best, x.dtype), rows, len(start))
    zeros = _formulas.segment_sum(ag.where(is_best, x - ag.stop_gradient(x), 0), rows, len(start))
    return best + zeros / ag.maximum(ties, 1)


def _unsorted(reduction: str) -> Function:
    """Data with a negative segment id is dropped."""
    title = f"unsorted_segment_{reduction}"

    def op(data: Any, segment_ids: Any, num_segments: Any, name: Name = None) -> Tensor:
        numbers = typed(title, data, Takes.NUMBERS)
        own = numbers.dtype
        identity = {"sum": 0, "prod": 1, "max": own.min, "min": own.max}[reduction]

        def reduced(x: ag.Array, ids: ag.Array, count: int) -> ag.Array:
            if x.shape[: ids.ndim] != ids.shape:
                raise ValueError(
                    f"{title}: the data {x.shape} must begin with the ids' {ids.shape}"
                )
            start = ag.full((count, *x.shape[ids.ndim :]), identity, x.dtype, x.device)
            if not count or not x.size:
                return start
            x, ids = x.reshape(ids.size, *start.shape[1:]), ids.reshape(-1)
            rows = check_indices(ag.maximum(ids, 0), count, title, noun="segment id")
            x = ag.where(along_rows(ids >= 0, x), x, identity)
            if reduction == "sum":
                return _formulas.segment_sum(x, rows, count)
            if reduction == "prod":
                return _formulas.scatter_reduce(start, (rows,), x, "mul")
            return _extreme(x, rows, start, reduction)

        operands = [numbers, typed(title, segment_ids, Takes.INTEGERS)]
        kind = f"UnsortedSegment{reduction.title()}"
        return apply(kind, reduced, operands, num_segments, name=name)

    return op


unsorted_segment_sum, unsorted_segment_prod = _unsorted("sum"), _unsorted("prod")
unsorted_segment_max, unsorted_segment_min = _unsorted("max"), _unsorted("min")


def _counts(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return unsorted_segment_sum(creation.ones_like(data), segment_ids, num_segments)  # type: ignore[no-any-return]


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: Name = None) -> Any:
    counts = elementwise.maximum(_counts(data, segment_ids, num_segments), 1)
    return elementwise.div(unsorted_segment_sum(data, segment_ids, num_segments), counts, name)


def unsorted_segment_sqrt_n(
    data: Any, segment_ids: Any, num_segments: Any, name: Name = None
) -> Any:
    roots = elementwise.sqrt(elementwise.maximum(_counts(data, segment_ids, num_segments), 1))
    return elementwise.div(unsorted_segment_sum(data, segment_ids, num_segments), roots, name)


def _sorted_ids(segment_ids: Any) -> tuple[Tensor, Tensor]:
    """Returns the ids, and the number of segments."""

    def checked(ids: ag.Array) -> ag.Array:
        is_sorted = ids >= ag.pad(ids, [(1, 0)])[:-1]
        return check(ids, is_sorted, "segment ids must increase from 0 or more; sort them")

    given = typed("A segment's id", segment_ids, Takes.INTEGERS)
    ids = apply("CheckSorted", checked, [given], shape=given.shape.with_rank(1))
    return ids, reductions.reduce_max(arranging.pad(ids + 1, [[1, 0]]))


def _sorted(unsorted: Function, clears_empty: bool = False) -> Function:
    def op(data: Any, segment_ids: Any, name: Name = None) -> Any:
        x, (ids, count) = convert_to_tensor(data), _sorted_ids(segment_ids)
        result = unsorted(x, ids, count, name)
        if not clears_empty:
            return result
        return indexing.where(_counts(ids, ids, count) > 0, result, creation.zeros_like(result))

    return op


segment_sum, segment_mean = _sorted(unsorted_segment_sum), _sorted(unsorted_segment_mean)
segment_prod = _sorted(unsorted_segment_prod)
segment_max, segment_min = _sorted(unsorted_segment_max, True), _sorted(unsorted_segment_min, True)


def _of_gathered(unsorted: Function) -> Function:
    def op(
        data: Any, indices: Any, segment_ids: Any, name: Name = None, num_segments: Any = None
    ) -> Any:
        ids, count = _sorted_ids(segment_ids)
        rows = indexing.gather(data, indices)
        return unsorted(rows, ids, count if num_segments is None else num_segments, name)

    return op


sparse_segment_sum = _of_gathered(unsorted_segment_sum)
sparse_segment_mean = _of_gathered(unsorted_segment_mean)
sparse_segment_sqrt_n = _of_gathered(unsorted_segment_sqrt_n)
