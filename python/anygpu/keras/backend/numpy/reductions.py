import math
from typing import Any

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Axes, Function, Like, floats, op


def total_type(x: ag.Array) -> ag.DType:
    if x.dtype.kind == "f" or x.itemsize >= 4:
        return x.dtype
    return ag.uint32 if x.dtype.kind == "u" else ag.int32


def _reduction(function: Function, convert: Function = t.array) -> Function:
    return op(lambda x, axis=None, keepdims=False: function(convert(x), axis, keepdims=keepdims))


def _as_int32(function: Function) -> Function:
    return _reduction(lambda *args, **kwargs: function(*args, **kwargs).astype(ag.int32))


def _without_nan(x: Like, replacement: float) -> ag.Array:
    own = t.array(x)
    return ag.where(ag.isnan(own), replacement, own) if own.dtype.kind == "f" else own


def _extreme(function: Function, join: Function) -> Function:
    def extreme(
        x: Like, axis: Axes = None, keepdims: bool = False, initial: Like = None
    ) -> ag.Array:
        own = t.array(x)
        if initial is None:
            return ag.asarray(function(own, axis, keepdims=keepdims))
        start = t.array(initial, own.dtype)
        if own.size == 0:
            return ag.broadcast_to(start, ag.any(own, axis, keepdims=keepdims).shape)
        return ag.asarray(join(function(own, axis, keepdims=keepdims), start))

    return op(extreme)


def _nan_extreme(function: Function, loser: float, of_nothing: float) -> Function:
    def extreme(x: ag.Array, axis: Axes, keepdims: bool) -> Any:
        found = function(_without_nan(x, loser), axis, keepdims=keepdims)
        if x.dtype.kind != "f":
            return found
        return ag.where(ag.all(ag.isnan(x), axis, keepdims=keepdims), of_nothing, found)

    return extreme


def _nan_mean(x: ag.Array, axis: Axes, keepdims: bool) -> ag.Array:
    wide = ag.result_type(x, ag.float32)
    count = ag.sum(~ag.isnan(x), axis, keepdims=keepdims, dtype=wide)
    return (ag.sum(_without_nan(x, 0), axis, keepdims=keepdims, dtype=wide) / count).astype(x.dtype)


def _nan_var(x: ag.Array, axis: Axes, keepdims: bool) -> ag.Array:
    deviations = x - _nan_mean(x, axis, True)
    deviations = deviations - _nan_mean(deviations, axis, True)  # corrects the first mean
    return _nan_mean(ag.square(deviations), axis, keepdims)


def _dispersion(function: Function) -> Function:
    """Wraps var or std.

    Integers are not cast first, since rounding could erase their differences.
    """

    def dispersion(x: ag.Array, axis: Axes, keepdims: bool) -> Any:
        return function(x, axis, keepdims=keepdims).astype(floats(x).dtype, copy=False)

    return _reduction(dispersion)


def _running(function: Function, nan: float | None = None) -> Function:
    def running(x: Like, axis: int | None = None, dtype: Any = None) -> Any:
        own = t.array(x if nan is None else _without_nan(x, nan), dtype)
        return function(own, axis, ag.int32 if own.dtype is ag.bool else own.dtype)

    return op(running)


all, any = _reduction(ag.all), _reduction(ag.any)
mean, std, var = _reduction(ag.mean, floats), _dispersion(ag.std), _dispersion(ag.var)
argmax, argmin, count_nonzero = map(_as_int32, (ag.argmax, ag.argmin, ag.count_nonzero))
max = amax = _extreme(ag.max, ag.maximum)
min = amin = _extreme(ag.min, ag.minimum)
ptp = _reduction(lambda *args, **kwargs: ag.max(*args, **kwargs) - ag.min(*args, **kwargs))
cumsum, cumprod = _running(ag.cumsum), _running(ag.cumprod)

nancumsum, nancumprod = _running(ag.cumsum, 0), _running(ag.cumprod, 1)
nanmax = _reduction(_nan_extreme(ag.max, -math.inf, math.nan))
nanmin = _reduction(_nan_extreme(ag.min, math.inf, math.nan))
nanargmax = _as_int32(_nan_extreme(ag.argmax, -math.inf, -1))
nanargmin = _as_int32(_nan_extreme(ag.argmin, math.inf, -1))
nanmean, nanvar = _reduction(_nan_mean, floats), _reduction(_nan_var, floats)
nanstd = _reduction(lambda *args, **kwargs: ag.sqrt(_nan_var(*args, **kwargs)), floats)


@op
def sum(x: Like, axis: Axes = None, keepdims: bool = False) -> ag.Array:
    own = t.array(x)
    return ag.sum(own, axis, keepdims=keepdims, dtype=total_type(own))


@op
def prod(x: Like, axis: Axes = None, keepdims: bool = False, dtype: Any = None) -> ag.Array:
    own = t.array(x)
    return ag.prod(own, axis, keepdims=keepdims, dtype=dtype or total_type(own))


def nansum(x: Like, axis: Axes = None, keepdims: bool = False) -> Any:
    return sum(_without_nan(x, 0), axis, keepdims)


def nanprod(x: Like, axis: Axes = None, keepdims: bool = False) -> Any:
    return prod(_without_nan(x, 1), axis, keepdims)


@op
def trace(x: Like, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ag.Array:
    own = t.array(x)
    return ag.trace(own, offset, axis1, axis2, total_type(own))


@op
def average(x: Like, axis: Axes = None, weights: Like = None) -> ag.Array:
    if weights is None:
        return ag.mean(floats(x), axis)
    own, factors = t.arrays(x, weights, at_least=float)
    if factors.shape != own.shape:
        if not isinstance(axis, int) or factors.shape != (own.shape[axis],):
            raise ValueError(
                f"weights of shape {factors.shape} fit neither {own.shape} nor its axis {axis}"
            )
        factors = ag.moveaxis(ag.expand_dims(factors, range(own.ndim - 1)), -1, axis)
    return ag.sum(own * factors, axis) / ag.sum(factors, axis)


@op
def trapezoid(y: Like, x: Like = None, dx: Like = 1.0, axis: int = -1) -> ag.Array:
    heights = ag.moveaxis(floats(y), axis, -1)
    widths = t.array(dx if x is None else x, heights.dtype)
    if x is not None:
        widths = ag.diff(widths if widths.ndim == 1 else ag.moveaxis(widths, axis, -1))
    return ag.sum((heights[..., 1:] + heights[..., :-1]) * widths, -1) / 2
