"""Sorting, searching and counting."""

import builtins
import itertools
import math
from typing import Any

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.indices import checked, requiring
from anygpu.keras.backend.tensor import Axes, Like, floats, op


@op
def sort(x: Like, axis: int | None = -1) -> ag.Array:
    return ag.sort(t.array(x), axis)


@op
def argsort(x: Like, axis: int | None = -1) -> ag.Array:
    own = t.array(x)
    return ag.argsort(own, axis if own.ndim else None).astype(ag.int32)


def argpartition(x: Like, kth: int, axis: int | None = -1) -> Any:
    return argsort(x, axis)


@op
def searchsorted(sorted_sequence: Like, values: Like, side: str = "left") -> ag.Array:
    ordered, wanted = t.arrays(sorted_sequence, values)
    if ordered.ndim != 1:
        raise ValueError(f"`searchsorted` only supports 1-D sorted sequences, not {ordered.shape}")
    return ag.searchsorted(ordered, wanted, side).astype(ag.int32)


@op
def digitize(x: Like, bins: Like) -> ag.Array:
    """The bins may also decrease."""
    edges = t.array(bins)
    rises = ag.all(edges[-1:] >= edges[:1])
    below = t.array(searchsorted(ag.where(rises, edges, edges[::-1]), x, "right"))
    return ag.where(rises, below, len(edges) - below)


@op
def isin(x1: Like, x2: Like, assume_unique: bool = False, invert: bool = False) -> ag.Array:
    return ag.isin(*t.arrays(x1, x2)) ^ invert


@op
def nonzero(x: Like) -> tuple[ag.Array, ...]:
    return tuple(each.astype(ag.int32) for each in ag.nonzero(t.array(x)))


@op
def bincount(x: Like, weights: Like = None, minlength: int = 0, sparse: bool = False) -> ag.Array:
    """Within a compiled step, `minlength` is the length."""
    if sparse:
        raise ValueError("Unsupported value `sparse=True` with the anygpu backend")
    indices = t.array(x)
    terms = t.array(1, "int32") if weights is None else t.arrays(weights, indices)[0]
    largest = t.known(indices.max()) if indices.size else -1
    if largest is None and not minlength:
        raise ValueError("bincount needs `minlength` within a compiled step")
    length = builtins.max(minlength, 0 if largest is None else largest + 1)
    counts = ag.zeros((*indices.shape[:-1], length), terms.dtype, indices.device)
    rows = (ag.arange(len(indices), device=indices.device)[:, None],) if indices.ndim == 2 else ()
    counts.add_at((*rows, checked(indices, counts.shape[-1], "bincount", "value")), terms)
    return counts


@op
def histogram(
    x: Like, bins: Like = 10, range: tuple[float, float] | None = None
) -> tuple[ag.Array, ag.Array]:
    values = floats(x).ravel()
    if isinstance(bins, int):
        low, high = (t.array(each, values.dtype) for each in range or (values.min(), values.max()))
        low, high = ag.where(low == high, low - 0.5, low), ag.where(low == high, high + 0.5, high)
        fractions = ag.linspace(0, 1, bins + 1, dtype=values.dtype, device=values.device)
        edges = ag.where(fractions == 1, high, low + (high - low) * fractions)
    else:
        edges = t.array(bins, values.dtype)
    indices = ag.searchsorted(edges, values, "right") - (values == edges[-1])
    counts = ag.zeros(len(edges) + 1, ag.int32, values.device)
    counts.add_at(indices, 1)
    return counts[1:-1], edges


def _quantiles(
    x: Like, q: Like, axis: Axes, method: str, keepdims: bool, skips_nan: bool
) -> ag.Array:
    t.check_choice("method", method, ("linear", "lower", "higher", "midpoint", "nearest"))
    own = floats(x)
    axes = t.axes_of(axis, own.ndim)
    kept = ag.any(own, axes, keepdims=keepdims).shape
    wide = ag.result_type(own, ag.float32)
    rows = ag.moveaxis(own, axes, builtins.range(-len(axes), 0)).reshape(math.prod(kept), -1)
    rows = ag.sort(rows.astype(wide))
    fractions = t.array(q, wide)
    fractions = requiring(
        fractions, (fractions >= 0) & (fractions <= 1), "quantile: `q` is out of range"
    )
    rank = (ag.sum(~ag.isnan(rows), -1, keepdims=True, dtype=wide) - 1) * fractions.ravel()
    low, high, nearest = (
        ag.take_along_axis(rows, each(rank).astype(ag.int32))
        for each in (ag.floor, ag.ceil, lambda x: ag.ceil(x - 0.5))
    )
    between = low + (high - low) * (0.5 if method == "midpoint" else rank - ag.floor(rank))
    result = {"lower": low, "higher": high, "nearest": nearest}.get(
        method, ag.where(low == high, low, between)
    )
    if not skips_nan:
        result = ag.where(ag.isnan(rows[:, -1:]), math.nan, result)
    return result.T.reshape(fractions.shape + kept).astype(own.dtype)


def _quantile(whole: float, skips_nan: bool) -> t.Function:
    def quantile(
        x: Like, q: Like, axis: Axes = None, method: str = "linear", keepdims: bool = False
    ) -> ag.Array:
        return _quantiles(x, floats(q) / whole, axis, method, keepdims, skips_nan)

    return op(quantile)


quantile, nanquantile = _quantile(1, False), _quantile(1, True)
percentile, nanpercentile = _quantile(100, False), _quantile(100, True)
median = op(lambda x, axis=None, keepdims=False: ag.median(floats(x), axis, keepdims=keepdims))
nanmedian = op(lambda x, axis=None, keepdims=False: nanquantile(x, 0.5, axis, keepdims=keepdims))


@op
def unique(
    x: Like,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    size: int | None = None,
    fill_value: Like = None,
) -> Any:
    own = t.array(x)
    items = own.ravel() if axis is None else ag.moveaxis(own, axis, 0)
    ranks = ag.zeros(len(items), ag.int64, own.device)
    for column in items.reshape(len(items), math.prod(items.shape[1:])).T:
        ranks = ag.unique_inverse(
            ranks * len(items) + ag.unique_inverse(column).inverse_indices
        ).inverse_indices
    _, firsts, inverse, counts = (each.astype(ag.int32) for each in ag.unique_all(ranks))
    values = items[firsts]
    if size is not None:
        missing = builtins.max(size - len(values), 0)
        filler = t.array(0 if fill_value is None else fill_value, own.dtype)
        values = ag.concat([values[:size], ag.broadcast_to(filler, (missing, *values.shape[1:]))])
        firsts = ag.concat([firsts[:size], ag.repeat(firsts[:1], missing)])
        counts = ag.pad(counts[:size], (0, missing))
    if axis is None:
        inverse = inverse.reshape(own.shape)
    else:
        values = ag.moveaxis(values, 0, axis)
    wanted = return_index, return_inverse, return_counts
    extras = list(itertools.compress((firsts, inverse, counts), wanted))
    return (values, *extras) if extras else values
