"""Array functions whose arguments or results need some Python around the extension."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from anygpu._core import Array, functions, private
from anygpu._creation import asarray
from anygpu.typing import ArrayLike, Integers

__all__ = [
    "argsort",
    "broadcast_arrays",
    "clip",
    "diff",
    "einsum",
    "pad",
    "reshape",
    "searchsorted",
    "segment_sum",
    "sort",
    "split",
    "std",
    "tensordot",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "update_slice",
    "var",
]


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """Limits each element to the range from `min` to `max`. Either bound may be None."""
    x, *bounds = private.operands(each for each in (x, min, max) if each is not None)
    return private.clip(x, None if min is None else bounds[0], None if max is None else bounds[-1])


def update_slice(x: ArrayLike, values: ArrayLike, /, starts: Iterable[ArrayLike]) -> Array:
    """Returns `x` with `values` from the index `starts` on, which has an integer for each axis.

    The starts may be traced. A block that does not lie within `x` is an IndexError. Where nothing
    else needs `x`, the result takes its memory, and costs only what is written.
    """
    x = asarray(x)
    return private.update_slice(x, asarray(values, x.dtype, device=x.device), list(starts))


def reshape(x: ArrayLike, /, shape: Integers, *, copy: bool | None = None) -> Array:
    """Returns the elements in a new shape, of which one dimension may be -1.

    The result is a view where the layout allows it. `copy=True` always copies, and `copy=False`
    raises a ValueError if a copy is needed.
    """
    result = private.reshape(x, shape)
    if copy is False and not private.shares_memory(result, x):
        raise ValueError("reshape: this needs a copy")
    return functions.copy(result) if copy else result


def broadcast_arrays(*arrays: ArrayLike) -> list[Array]:
    """Returns views of the arrays, broadcast to their common shape."""
    return list(private.broadcast_arrays(arrays))


def split(x: ArrayLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """Splits `x` along `axis` into views: that many of equal size, or at the given indices."""
    if not isinstance(indices_or_sections, int):
        return list(private.split(x, indices_or_sections, axis))
    size, count = len(functions.moveaxis(x, axis, 0)), indices_or_sections
    if count < 1 or size % count:
        raise ValueError(f"split: an axis of {size} has no {count} equal parts")
    return list(private.split(x, [i * size // count for i in range(1, count)], axis))


def pad(
    x: ArrayLike, pad_width: Any, mode: str = "constant", constant_values: ArrayLike = 0
) -> Array:
    """Pads each axis by `pad_width`: one width, a (before, after) pair, or a pair for each axis.

    The modes are constant, edge, reflect, symmetric and wrap, as in NumPy.
    """
    import numpy

    x = asarray(x)
    return private.pad(
        x, numpy.broadcast_to(pad_width, (x.ndim, 2)).tolist(), mode, constant_values
    )


def var(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    """Returns the variance along `axis`.

    The sum of squares is divided by the count minus `correction`, which NumPy calls `ddof`.
    """
    return private.var(x, axis, keepdims, correction or ddof)


def std(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    """Returns the standard deviation along `axis`, which is the square root of `var`."""
    return private.std(x, axis, keepdims, correction or ddof)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Returns the differences between neighbours along `axis`, taken `n` times.

    `prepend` and `append` are joined to `x` first.
    """
    x = asarray(x)

    def as_slice(end: ArrayLike) -> ArrayLike:
        if asarray(end).ndim > 0:
            return end
        shape = list(x.shape)
        shape[axis] = 1
        return functions.full(shape, end, private.result_type([x, end]), x.device)

    parts = [as_slice(part) for part in (prepend, x, append) if part is not None]
    return private.diff(functions.concat(parts, axis) if n else x, n, axis)


def _flatten_without_axis(x: ArrayLike, axis: int | None) -> tuple[ArrayLike, int]:
    return (private.reshape(x, asarray(x).size), 0) if axis is None else (x, axis)


def sort(
    x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """Returns the elements sorted along `axis`.

    The sort is always stable, and NaN counts as larger than any number.
    """
    return private.sort(*_flatten_without_axis(x, axis), descending)


def argsort(
    x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """Returns the indices that sort `x` along `axis`, in the order that `sort` gives."""
    return private.argsort(*_flatten_without_axis(x, axis), descending)


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """Returns the index at which each element of `x2` belongs in the sorted vector `x1`.

    That is before equal elements, or after them with `side="right"`. If `x1` is not sorted,
    `sorter` gives the indices that sort it.
    """
    if side not in ("left", "right"):
        raise ValueError(f'searchsorted: the side is "left" or "right", not {side!r}')
    return private.searchsorted(
        x1 if sorter is None else functions.take(x1, sorter), x2, side == "right"
    )


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """Returns the sorted distinct `values`, with `indices`, `inverse_indices` and `counts`.

    `indices` are the first occurrences in the flattened array, and `values[inverse_indices]` is
    `x`. Each NaN counts as distinct. The size of the result depends on the data, so `jit` cannot
    trace this or the other `unique` functions.
    """
    return UniqueAllResult(*private.unique_all(x))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """Returns the `values` and `counts` of `unique_all`."""
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """Returns the `values` and `inverse_indices` of `unique_all`."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: ArrayLike, /) -> Array:
    """Returns the sorted distinct values."""
    return unique_all(x).values


def add_by_segment(rows: Array, segments: Array, count: int) -> Array:
    """Adds each row to the one of `count` sums that `segments` names for it."""
    totals = functions.zeros((count, *rows.shape[segments.ndim :]), rows.dtype, rows.device)
    totals.add_at(segments, rows)
    return totals


def checked_ids(ids: Array, count: int | None, function: str, noun: str) -> tuple[Array, int]:
    """Returns ids that are checked to lie in [0, count), and the count, by default the least."""
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{function}: each {noun} must be an integer, not {ids.dtype}")
    if count is None:
        count = max(int(functions.max(ids)) + 1, 0) if ids.size else 0
    if count < 0:
        raise ValueError(f"{function}: the result cannot have the length {count}")
    return private.check_indices(ids, function, count, False, noun), count


def segment_sum(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """Returns `num_segments` sums, of the rows of `data` that have each id.

    `segment_ids` has the shape of the first axes of `data`, and need not be sorted. An id that is
    negative or too large is an IndexError. By default the largest id decides the number of
    segments, which `jit` cannot trace.
    """
    rows = asarray(data)
    ids = asarray(segment_ids, device=rows.device)
    if ids.shape != rows.shape[: ids.ndim]:
        raise ValueError(f"segment_sum: ids of shape {ids.shape} do not fit data of {rows.shape}")
    if rows.dtype.kind == "b":
        rows = private.astype(rows, "int64")
    return add_by_segment(rows, *checked_ids(ids, num_segments, "segment_sum", "segment id"))


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    """Sums products over the last `axes` axes of `x1` and the first `axes` axes of `x2`.

    `axes` may also be a pair that lists the axes of each operand.
    """
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    first, second = ([side] if isinstance(side, int) else list(side) for side in axes)
    return private.tensordot(x1, x2, first, second)


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = True) -> Array:
    """Evaluates an Einstein summation, such as `"bij,bjk->bik"`.

    It always optimizes the order of the products, whatever `optimize` says.
    """
    return private.einsum(subscripts, private.operands(operands))
