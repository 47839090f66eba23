"""Sorting, order statistics, searching and counting."""

import functools
import math
from typing import Any

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.torch._dispatch import Function, rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import at_least_1d, axis_of

Pair = tuple[ag.Array, ag.Array]


def _picked(x: ag.Array, dim: int, keepdim: bool, pick: Function) -> Pair:
    """`pick` gives indices along the last axis. Returns the values there, and the indices."""
    axis = axis_of(x, dim)
    rows = ag.moveaxis(at_least_1d(x), axis, -1)
    indices = cast(pick(rows), ag.int64)

    def shaped(y: ag.Array) -> ag.Array:
        return ag.moveaxis(y, -1, axis) if keepdim and x.ndim else y[..., 0]

    return shaped(ag.take_along_axis(rows, indices, -1)), shaped(indices)


@rule("sort.stable")
def sort(x: ag.Array, _stable: bool | None, dim: int, descending: bool) -> Pair:
    """It is always stable."""
    return _picked(x, dim, True, lambda rows: ag.argsort(rows, descending=descending))


rule("sort")(lambda x, dim, descending: sort(x, True, dim, descending))


@rule("topk")
def top_k(x: ag.Array, k: int, dim: int, largest: bool, _sorted: bool) -> Pair:
    def pick(rows: ag.Array) -> ag.Array:
        if not 0 <= k <= rows.shape[-1]:
            raise RuntimeError("selected index k out of range")
        return ag.top_k(rows, k)[1] if largest and k else ag.argsort(rows)[..., :k]

    return _picked(x, dim, True, pick)


def _require_elements(rows: ag.Array) -> None:
    if rows.shape[-1] == 0:
        raise IndexError("Expected reduction dim to have non-zero size.")


@rule("kthvalue")
def kth_value(x: ag.Array, k: int, dim: int, keepdim: bool) -> Pair:
    def pick(rows: ag.Array) -> ag.Array:
        if not 1 <= k <= rows.shape[-1]:
            raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
        return ag.argsort(rows)[..., k - 1 : k]

    return _picked(x, dim, keepdim, pick)


def _median(rows: ag.Array, skips_nan: bool) -> ag.Array:
    """The lower of the two middle elements. NaNs sort last, and a row that has one gives it."""
    _require_elements(rows)
    count = ag.count_nonzero(rows == rows, -1, keepdims=True)
    middle = ag.maximum(count - 1, 0) // 2
    place = middle if skips_nan else ag.where(count < rows.shape[-1], count, middle)
    return ag.take_along_axis(ag.argsort(rows), place, -1)


def _medians(name: str, skips_nan: bool) -> None:
    pick = functools.partial(_median, skips_nan=skips_nan)
    rule(f"{name}.dim")(functools.partial(_picked, pick=pick))

    @rule(name)
    def of_all(x: ag.Array) -> ag.Array:
        if x.size == 0:
            return ag.full((), math.nan if x.dtype.kind == "f" else 0, x.dtype)
        return _picked(ag.ravel(x), 0, False, pick)[0]


_medians("median", False)
_medians("nanmedian", True)


def _insertion_points(rows: ag.Array, values: ag.Array, after_equals: bool) -> ag.Array:
    """A binary search along the last axis, for a batch of sorted rows."""
    size = rows.shape[-1]
    found = ag.zeros(values.shape, ag.int64)
    for bit in reversed(range(size.bit_length())):
        candidate = found + (1 << bit)
        last = ag.take_along_axis(rows, ag.minimum(candidate, size) - 1, -1)
        stops = last > values if after_equals else last >= values
        found = ag.where((candidate <= size) & ~stops, candidate, found)
    return found


def _mode(rows: ag.Array) -> ag.Array:
    """The last occurrence of the smallest among the most frequent values."""
    _require_elements(rows)
    order = ag.argsort(rows)
    ordered = ag.take_along_axis(rows, order, -1)
    run = ag.arange(rows.shape[-1]) - _insertion_points(ordered, ordered, False)
    return ag.take_along_axis(order, ag.argmax(run, -1, keepdims=True), -1)


rule("mode")(functools.partial(_picked, pick=_mode))


@rule("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(
    rows: ag.Array, values: Any, as_int32: bool, right: bool, side: str | None, sorter: Any
) -> ag.Array:
    if side not in (None, "left", "right") or (side == "left" and right):
        raise RuntimeError(f"searchsorted: side {side!r} is unknown, or contradicts right={right}")
    values = ag.asarray(values)
    if rows.ndim != 1 and rows.shape[:-1] != values.shape[:-1]:
        raise RuntimeError(f"searchsorted: boundaries {rows.shape} do not fit input {values.shape}")
    rows = rows if sorter is None else ag.take_along_axis(rows, sorter, -1)
    wanted = ag.ravel(values) if rows.ndim == 1 else values
    found = _insertion_points(rows, wanted, right or side == "right")
    return ag.reshape(cast(found, ag.int32 if as_int32 else ag.int64), values.shape)


rule("bucketize.Tensor bucketize.Scalar")(
    lambda x, edges, as_int32, right: search_sorted(edges, x, as_int32, right, None, None)
)


def _as_rows(x: ag.Array, dim: int | None) -> ag.Array:
    if dim is None:
        return ag.reshape(x, (x.size, 1))
    moved = ag.moveaxis(at_least_1d(x), axis_of(x, dim), 0)
    return ag.reshape(moved, (len(moved), math.prod(moved.shape[1:])))


def _unique(x: ag.Array, dim: int | None, sorts: bool, inverse: bool, counts: bool) -> Any:
    """Merges runs of equal rows, after sorting the rows lexicographically if asked to."""
    rows = _as_rows(x, dim)
    order = ag.arange(len(rows))
    for column in reversed(range(rows.shape[1] if sorts else 0)):
        order = order[ag.argsort(rows[order, column])]
    ordered = rows[order]
    is_first = ag.ones(len(rows), ag.bool)
    is_first[1:] = ag.any(ordered[1:] != ordered[:-1], 1)
    [starts] = ag.nonzero(is_first)
    groups = ag.zeros(len(rows), ag.int64)
    groups[order] = ag.cumulative_sum(is_first) - 1
    values = ag.take(ag.ravel(x) if dim is None else at_least_1d(x), order[starts], dim or 0)
    nothing = ag.zeros(0, ag.int64)
    return (
        values,
        ag.reshape(groups, x.shape if dim is None else len(rows)) if inverse else nothing,
        ag.diff(ag.concat([starts, ag.full(1, len(rows))])) if counts else nothing,
    )


rule("_unique")(lambda x, _sorted, inverse: _unique(x, None, True, inverse, False)[:2])
rule("_unique2")(lambda x, _sorted, inverse, counts: _unique(x, None, True, inverse, counts))
rule("unique_dim")(lambda x, dim, _sorted, *wanted: _unique(x, dim, True, *wanted))
rule("unique_consecutive")(lambda x, inverse, counts, dim: _unique(x, dim, False, inverse, counts))
rule("unique_dim_consecutive")(lambda x, dim, *wanted: _unique(x, dim, False, *wanted))


@rule("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor")
def is_in(x: Any, candidates: Any, _assume_unique: bool, invert: bool) -> ag.Array:
    found = ag.isin(x, candidates)
    return ~found if invert else found


@rule("bincount")
def bincount(x: ag.Array, weights: ag.Array | None, minimum_length: int) -> ag.Array:
    if x.ndim != 1 or x.dtype.kind not in "iu" or minimum_length < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    size = max(minimum_length, int(ag.max(x)) + 1 if x.size else 0)
    bins = _checks.check_indices(x, size, "bincount")
    if weights is None or x.size == 0:
        return _formulas.segment_sum(ag.ones(bins.shape, ag.int64), bins, size)
    dtype = ag.float32 if weights.dtype is ag.float32 else ag.float64
    return _formulas.segment_sum(cast(weights, dtype), bins, size)


@rule("histc")
def histogram(x: ag.Array, bins: int, low: float, high: float) -> ag.Array:
    if bins <= 0 or low > high:
        raise RuntimeError("histc: needs a positive number of bins, and max must not be below min")
    if low == high and x.size > 0:
        low, high = float(ag.min(x)), float(ag.max(x))
    if low == high:
        low, high = low - 1, high + 1
    if not math.isfinite(high - low):
        raise RuntimeError(f"histc: range of [{low}, {high}] is not finite")
    values = ag.ravel(widened(x))
    is_inside = (values >= low) & (values <= high)
    places = cast(ag.where(is_inside, (values - low) * bins / (high - low), 0), ag.int64)
    counts = _formulas.segment_sum(cast(is_inside, ag.int64), ag.minimum(places, bins - 1), bins)
    return cast(counts, x.dtype)
