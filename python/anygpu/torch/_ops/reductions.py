"""Sums, extremes, moments and norms, and their running forms."""

import math
from collections.abc import Callable
from typing import Any

import anygpu as ag
from anygpu import _checks
from anygpu._dtypes import REAL_TYPES
from anygpu.torch import _evaluation
from anygpu.torch._dispatch import Function, rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import Dims, along, at_least_1d, axes_of, axis_of, part

Pair = tuple[ag.Array, ag.Array]


def _summed_type(x: ag.Array, dtype: ag.DType | None) -> ag.DType:
    return dtype or (x.dtype if x.dtype.kind in "fc" else ag.int64)


def _require_floats(dtype: ag.DType) -> None:
    if dtype.kind not in "fc":
        raise RuntimeError(f"this reduction needs floating point numbers, not {dtype}")


def _accumulating(names: str, whole: str, function: Function) -> None:
    @rule(names)
    def over_axes(x: ag.Array, dims: Dims, keepdim: bool, dtype: ag.DType | None) -> ag.Array:
        if function is ag.mean:
            _require_floats(dtype or x.dtype)
        dtype = _summed_type(x, dtype)
        return cast(function(widened(cast(x, dtype)), axes_of(x, dims), keepdims=keepdim), dtype)

    rule(whole)(lambda x, dtype: over_axes(x, None, False, dtype))


_accumulating("sum.dim_IntList", "sum", ag.sum)
_accumulating("prod.dim_int", "prod", ag.prod)
_accumulating("mean.dim", "mean", ag.mean)


def _extreme(name: str, value: Function, place: Function) -> None:
    rule(name)(value)
    rule(f"a{name}")(lambda x, dims, keepdim: value(x, axes_of(x, dims), keepdims=keepdim))

    @rule(f"arg{name}")
    def index(x: ag.Array, dim: int | None, keepdim: bool) -> ag.Array:
        return cast(place(x, axes_of(x, dim), keepdims=keepdim), ag.int64)

    @rule(f"{name}.dim")
    def both(x: ag.Array, dim: int, keepdim: bool) -> Pair:
        return value(x, axes_of(x, dim), keepdims=keepdim), index(x, dim, keepdim)


_extreme("max", ag.max, ag.argmax)
_extreme("min", ag.min, ag.argmin)


def _logical(name: str, function: Function) -> None:
    @rule(f"{name} {name}.dim {name}.dims")
    def reduce(x: ag.Array, dims: Dims = None, keepdim: bool = False) -> ag.Array:
        axes = () if dims == [] else axes_of(x, dims)
        return cast(
            function(x, axes, keepdims=keepdim), x.dtype if x.dtype is ag.uint8 else ag.bool
        )


_logical("all", ag.all)
_logical("any", ag.any)


@rule("equal")
def equal(a: ag.Array, b: ag.Array) -> bool:
    _evaluation.flush()
    return a.shape == b.shape and bool(ag.all(a == b))


@rule("_assert_async _assert_async.msg")
def assert_now(holds: ag.Array, message: str = "an assertion on the device has failed") -> None:
    """No result depends on the assertion, so it could not be raised later."""
    _checks.verify([_checks.check(holds, holds != 0, message)])


def _variance(x: ag.Array, dims: Dims, correction: float | None, keepdim: bool) -> ag.Array:
    _require_floats(x.dtype)
    correction = 1 if correction is None else correction
    return ag.var(widened(x), axes_of(x, dims), correction=correction, keepdims=keepdim)


def _spread(name: str, finish: Function) -> None:
    @rule(f"{name}.correction")
    def spread(x: ag.Array, *options: Any) -> ag.Array:
        return cast(finish(_variance(x, *options)), x.real.dtype)

    @rule(f"{name}_mean.correction")
    def with_mean(x: ag.Array, dims: Dims, correction: float | None, keepdim: bool) -> Pair:
        mean = ag.mean(x, axes_of(x, dims), keepdims=keepdim)
        return spread(x, dims, correction, keepdim), mean


_spread("var", lambda variance: variance)
_spread("std", ag.sqrt)


@rule("linalg_vector_norm")
def vector_norm(x: ag.Array, order: float, dims: Dims, keepdim: bool, dtype: Any) -> ag.Array:
    _require_floats(x.dtype)
    dtype = dtype or x.dtype
    size, axes = abs(widened(cast(x, dtype))), axes_of(x, dims)
    if math.isinf(order):
        norm = (ag.max if order > 0 else ag.min)(size, axes, keepdims=keepdim)
    elif order == 2:
        norm = ag.sqrt(ag.sum(size * size, axes, keepdims=keepdim))
    elif order in (0, 1):
        norm = ag.sum(size if order else size != 0, axes, keepdims=keepdim)
    else:
        norm = ag.sum(size**order, axes, keepdims=keepdim) ** (1 / order)
    return cast(norm, REAL_TYPES.get(dtype, dtype))


@rule("norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype")
def norm(
    x: ag.Array, order: float | None, dims: Dims, keepdim: bool, dtype: Any = None
) -> ag.Array:
    return vector_norm(x, 2 if order is None else order, dims, keepdim, dtype)


def _cumulative(name: str, function: Function) -> None:
    @rule(name)
    def running(x: ag.Array, dim: int, dtype: ag.DType | None) -> ag.Array:
        dtype = _summed_type(x, dtype)
        totals = function(at_least_1d(widened(cast(x, dtype))), axis=axis_of(x, dim))
        return ag.reshape(cast(totals, dtype), x.shape)


_cumulative("cumsum", ag.cumulative_sum)
_cumulative("cumprod", ag.cumulative_prod)


def _prefixes(
    join: Callable[[list[ag.Array], list[ag.Array]], list[ag.Array]], xs: list[ag.Array], axis: int
) -> list[ag.Array]:
    """Hillis and Steele's scan, for an associative `join` of earlier and later elements."""
    distance = 1
    while distance < xs[0].shape[axis]:
        earlier = [part(x, axis, slice(-distance)) for x in xs]
        joined = join(earlier, [part(x, axis, slice(distance, None)) for x in xs])
        heads = [part(x, axis, slice(distance)) for x in xs]
        xs = [ag.concat(pair, axis) for pair in zip(heads, joined, strict=True)]
        distance *= 2
    return xs


@rule("logcumsumexp _logcumsumexp")
def logcumsumexp(x: ag.Array, dim: int) -> ag.Array:
    _require_floats(x.dtype)
    [logs] = _prefixes(
        lambda a, b: [ag.logaddexp(a[0], b[0])], [at_least_1d(widened(x))], axis_of(x, dim)
    )
    return ag.reshape(cast(logs, x.dtype), x.shape)


def _running_extreme(name: str, beats: Function) -> None:
    def join(earlier: list[ag.Array], later: list[ag.Array]) -> list[ag.Array]:
        wins = beats(later[0], earlier[0]) | (later[0] != later[0])
        return [ag.where(wins, new, old) for old, new in zip(earlier, later, strict=True)]

    @rule(name)
    def running(x: ag.Array, dim: int) -> list[ag.Array]:
        axis, own = axis_of(x, dim), at_least_1d(x)
        places = ag.broadcast_to(along(ag.arange(own.shape[axis]), axis, own.ndim), own.shape)
        return [ag.reshape(each, x.shape) for each in _prefixes(join, [own, places], axis)]


_running_extreme("cummax", ag.greater_equal)
_running_extreme("cummin", ag.less_equal)
