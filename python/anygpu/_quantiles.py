"""NumPy's quantile, with Hyndman and Fan's nine methods and its own four."""

import math
from types import ModuleType
from typing import Any

import numpy

import anygpu as ag
from anygpu import _checks
from anygpu.typing import ArrayLike, Integers

# Hyndman and Fan's alpha and beta.
CONTINUOUS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *CONTINUOUS, *PICKING)
OUT_OF_RANGE = "quantile: q must lie between 0 and 1"


def _place(xp: ModuleType, q: Any, n: int, method: str) -> Any:
    """Returns the index among `n` sorted elements, which may lie between two."""
    if method in CONTINUOUS:
        alpha, beta = CONTINUOUS[method]
        return n * q + (alpha + q * (1 - alpha - beta)) - 1
    if method in ("inverted_cdf", "averaged_inverted_cdf"):
        above = xp.ceil(n * q - 1)
        return above if method == "inverted_cdf" else (above + xp.floor(n * q)) / 2
    if method == "closest_observation":
        return xp.round(n * q) - 1
    place = (n - 1) * q
    if method == "midpoint":
        return (xp.floor(place) + xp.ceil(place)) / 2
    rounding = {"lower": xp.floor, "higher": xp.ceil, "nearest": xp.round}.get(method)
    return rounding(place) if rounding else place


def _widest_float(device: ag.Device) -> ag.DType:
    return ag.float64 if device.has_float64 else ag.float32


def _checked_levels(q: ArrayLike, device: ag.Device) -> Any:
    """Numbers that the host knows stay there, in float64, so that indices are exact."""
    if any(isinstance(leaf, ag.Array) for leaf in ag.tree.leaves(q)):
        levels = ag.asarray(q, _widest_float(device), device=device)
        return _checks.check(levels, (levels >= 0) & (levels <= 1), OUT_OF_RANGE)
    host = numpy.asarray(q, numpy.float64)
    if not ((host >= 0) & (host <= 1)).all():
        raise ValueError(OUT_OF_RANGE)
    return host


def _unweighted(ordered: ag.Array, q: Any, method: str) -> ag.Array:
    xp = ag if isinstance(q, ag.Array) else numpy
    n, device = len(ordered), ordered.device
    place = xp.clip(_place(xp, q, n, method), 0, n - 1)
    whole = ag.asarray(xp.astype(xp.floor(place), xp.int32), device=device)
    below = ag.take(ordered, ag.minimum(whole, n - 1), 0)
    if method in PICKING:
        return below
    dtype = ag.mean(ag.zeros((), ordered.dtype, device)).dtype
    wide = ag.result_type(dtype, ag.float32)
    below = ag.astype(below, wide)
    above = ag.astype(ag.take(ordered, ag.minimum(whole + 1, n - 1), 0), wide)
    share = ag.asarray(place - xp.floor(place), wide, device=device)[:, None]
    gap = above - below
    # From the nearer end, so that the result is monotonic.
    return ag.astype(ag.where(share < 0.5, below + gap * share, above - gap * (1 - share)), dtype)


def _weighted(ordered: ag.Array, weights: ag.Array, q: Any) -> ag.Array:
    sums = ag.cumulative_sum(weights, 0)
    total = sums[-1]
    is_valid = ag.all(weights >= 0) & ag.all((total > 0) & ag.isfinite(total))
    sums = _checks.check(
        sums, is_valid, "quantile: the weights must be finite, not negative and not all 0"
    )
    levels = ag.asarray(q, sums.dtype, device=sums.device)[:, None, None]
    before = ag.count_nonzero((sums / total < levels) | (sums == 0), 1)
    return ag.take_along_axis(ordered, ag.minimum(before, len(ordered) - 1), 0)


def _weights_like(x: ag.Array, weights: ArrayLike, axes: tuple[int, ...]) -> ag.Array:
    """`x` has the reduced `axes` in front, and the weights are brought into that order too."""
    given = ag.asarray(weights, _widest_float(x.device), device=x.device)
    if given.ndim == x.ndim > len(axes):
        given = ag.moveaxis(given, axes, tuple(range(len(axes))))
    elif given.ndim == x.ndim and ag.permute_dims(given, axes).shape == x.shape:
        given = ag.permute_dims(given, axes)
    if given.shape not in (x.shape, x.shape[: len(axes)]):
        raise ValueError("quantile: the weights need the shape of the array, or of its `axis`")
    return ag.broadcast_to(given.reshape(given.shape + (1,) * (x.ndim - given.ndim)), x.shape)


def quantile(
    x: ag.Array,
    q: ArrayLike,
    axis: Integers | None,
    method: str,
    keepdims: bool,
    weights: ArrayLike | None,
) -> ag.Array:
    if method not in METHODS:
        raise ValueError(f"quantile: the methods are {', '.join(METHODS)}, not {method!r}")
    if weights is not None and method != "inverted_cdf":
        raise ValueError('quantile: weights need method="inverted_cdf"')
    if x.dtype.kind == "c":
        raise TypeError("quantile: complex numbers have no order")
    axes = tuple(range(x.ndim)) if axis is None else tuple(numpy.array(axis).ravel().tolist())
    moved = ag.moveaxis(x, axes, tuple(range(len(axes))))
    n, others = math.prod(moved.shape[: len(axes)]), moved.shape[len(axes) :]
    if n == 0:
        raise ValueError("quantile: an empty axis has none")
    levels = _checked_levels(q, x.device)
    columns = moved.reshape(n, math.prod(others))
    if weights is None:
        ordered = ag.sort(columns, 0)
        found = _unweighted(ordered, levels.reshape(levels.size), method)
    else:
        order = ag.argsort(columns, 0)
        ordered = ag.take_along_axis(columns, order, 0)
        shares = _weights_like(moved, weights, axes).reshape(columns.shape)
        found = _weighted(
            ordered, ag.take_along_axis(shares, order, 0), levels.reshape(levels.size)
        )
    if x.dtype.kind == "f":
        found = ag.where(ag.isnan(ordered[-1]), ag.nan, found)
    if keepdims:
        reduced = {each % x.ndim for each in axes}
        others = tuple(1 if i in reduced else size for i, size in enumerate(x.shape))
    return found.reshape(levels.shape + others)
