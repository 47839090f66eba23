"""Reductions, norms and sorting."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu import _formulas
from anygpu._front_ends import either, one_of
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    INFER,
    Function,
    Name,
    Takes,
    apply,
    apply_several,
    axis_among,
    convert_to_tensor,
    snapshot,
    typed,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import elementwise

Op = Callable[..., Tensor]


def _over_axes(function: Function) -> Function:
    """Wraps a reduction. In TensorFlow axes may repeat, and an empty list reduces nothing."""

    def reduced(x: ag.Array, along: Any, keepdims: bool) -> Any:
        if along is None:
            return function(x, tuple(range(x.ndim)) or None, keepdims=keepdims)
        axes = {axis_among(each, x.ndim) for each in np.array(along, object, ndmin=1)}
        return function(x, tuple(axes), keepdims=keepdims) if axes else function(x[None], (0,))

    return reduced


def _reduction(kind: str, function: Function, takes: Takes = Takes.NUMBERS) -> Op:
    def op(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: Name = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axes = one_of(axis=axis, reduction_indices=reduction_indices)
        keeps = bool(one_of(keepdims=keepdims, keep_dims=keep_dims))
        x, shape = typed(kind, input_tensor, takes), () if axes is None and not keeps else INFER
        return apply(kind, _over_axes(function), [x], axes, keeps, name=name, shape=shape)

    return op


def _mean(x: ag.Array, axis: Any, keepdims: bool = False) -> ag.Array:
    """Integers are summed in their own type, and the quotient is rounded toward zero."""
    if x.dtype.kind == "f":
        return ag.mean(x, axis, keepdims=keepdims)
    total = ag.astype(ag.sum(x, axis, keepdims=keepdims, dtype=x.dtype), "int64")
    return ag.sign(total) * (abs(total) // max(x.size // max(total.size, 1), 1))


def _variance(x: ag.Array, axis: Any, keepdims: bool = False) -> ag.Array:
    if x.dtype.kind == "f":
        return ag.var(x, axis, keepdims=keepdims)
    return _mean(ag.square(x - ag.astype(_mean(x, axis, True), x.dtype)), axis, keepdims)


def _extreme(function: Function, identity: float) -> Function:
    """Wraps max or min, so that the result for no elements is the reduction's identity."""

    def extreme(x: ag.Array, axis: Any, keepdims: bool = False) -> Any:
        if x.size:
            return function(x, axis, keepdims=keepdims)
        shape = ag.sum(x, axis, keepdims=keepdims).shape
        return ag.full(shape, _formulas.within_range(identity, x.dtype), x.dtype, x.device)

    return extreme


reduce_sum, reduce_prod = _reduction("Sum", ag.sum), _reduction("Prod", ag.prod)
reduce_mean = _reduction("Mean", _mean)
reduce_logsumexp = _reduction("LogSumExp", ag.logsumexp, Takes.FLOATS)
reduce_max = _reduction("Max", _extreme(ag.max, -ag.inf))
reduce_min = _reduction("Min", _extreme(ag.min, ag.inf))
reduce_all = _reduction("All", ag.all, Takes.BOOLS)
reduce_any = _reduction("Any", ag.any, Takes.BOOLS)
reduce_variance = _reduction("Variance", _variance)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Name = None
) -> Tensor:
    return elementwise.sqrt(reduce_variance(input_tensor, axis, keepdims), name)


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: Name = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    x = convert_to_tensor(one_of(input_tensor=input_tensor, input=input))
    hits = elementwise.not_equal(x, "" if x.dtype is dtypes.string else 0)
    counts = reduce_sum(
        elementwise.to_int64(hits), axis, keepdims, name, reduction_indices, keep_dims
    )
    return elementwise.cast(counts, dtype)


def _search(kind: str, function: Function, loser: float) -> tuple[Op, Op]:
    def found(x: ag.Array, along: int) -> Any:
        """Ignores NaN."""
        x = ag.where(ag.isnan(x), loser, x) if x.dtype.kind == "f" else x
        return function(x, operator.index(along))

    def plain(
        input: Any, dimension: Any, output_type: Any = dtypes.int64, name: Name = None
    ) -> Tensor:
        if output_type not in (dtypes.int32, dtypes.int64):
            raise TypeError(f"{kind}: output_type is int32 or int64, not {output_type}")
        x = typed(kind, input, Takes.NUMBERS)
        return apply(kind, found, [x], dimension, name=name, dtype=output_type)

    def op(
        input: Any,
        axis: Any = None,
        name: Name = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        return plain(input, either(one_of(axis=axis, dimension=dimension), 0), output_type, name)

    return op, plain


argmax, arg_max = _search("ArgMax", ag.argmax, -ag.inf)
argmin, arg_min = _search("ArgMin", ag.argmin, ag.inf)


def _cumulative(kind: str, function: Function) -> Op:
    def op(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Name = None
    ) -> Tensor:
        def running(array: ag.Array, along: int) -> ag.Array:
            rows = ag.moveaxis(array, along, 0)[:: -1 if reverse else 1]
            rows = function(rows, 0, include_initial=exclusive)[: len(rows)]
            return ag.moveaxis(rows[:: -1 if reverse else 1], 0, along)

        numbers, attributes = (
            typed(kind, x, Takes.NUMBERS),
            {"exclusive": exclusive, "reverse": reverse},
        )
        return apply(kind, running, [numbers], axis, name=name, attributes=attributes)

    return op


cumsum, cumprod = _cumulative("Cumsum", ag.cumsum), _cumulative("Cumprod", ag.cumprod)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: Name = None,
    keep_dims: bool | None = None,
) -> Tensor:
    keeps = bool(one_of(keepdims=keepdims, keep_dims=keep_dims))
    axis = snapshot(axis)
    is_of_matrices = isinstance(axis, list) and len(axis) == 2
    if is_of_matrices and ord not in ("euclidean", "fro", 1, 2, ag.inf):
        raise ValueError(f'norm: for matrices ord is "fro", 1, 2 or inf, not {ord!r}')
    if not is_of_matrices and ord != "euclidean" and (isinstance(ord, str) or not ord > 0):
        raise ValueError(f'norm: for vectors ord is "euclidean" or above 0, not {ord!r}')

    def measured(x: ag.Array) -> ag.Array:
        if isinstance(ord, str) or not is_of_matrices:
            order = 2 if isinstance(ord, str) else ord
            return ag.linalg.vector_norm(x, axis=axis, keepdims=keeps, ord=order)
        norms = ag.linalg.matrix_norm(ag.moveaxis(x, axis, (-2, -1)), ord=ord, keepdims=keeps)
        return ag.moveaxis(norms, (-2, -1), axis) if keeps else norms

    x = typed("norm", tensor, Takes.NUMBERS if ord in (1, ag.inf) else Takes.FLOATS)
    if x.dtype.is_integer and not is_of_matrices:
        return (reduce_sum if ord == 1 else reduce_max)(abs(x), axis, keeps, name)
    attributes = {"order": ord, "axis": axis, "keeps": keeps}
    return apply(
        "norm", measured, [typed("norm", x, Takes.FLOATS)], name=name, attributes=attributes
    )


class TopK(NamedTuple):
    values: Any
    indices: Any


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: Name = None) -> TopK:
    """The results are always sorted, which sorted=False also allows."""
    x = typed("TopKV2", input, Takes.NUMBERS)
    types = [(x.dtype, INFER), (dtypes.int32, INFER)]
    return TopK(*apply_several("TopKV2", ag.top_k, [x], types, k, name=name))


def _sorted(function: Function, values: Any, axis: Any, direction: str, **options: Any) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f'sort: the direction is "ASCENDING" or "DESCENDING", not {direction!r}')

    def ordered(x: ag.Array, along: int) -> Any:
        return function(x, operator.index(along), descending=direction == "DESCENDING")

    x, attributes = typed("sort", values, Takes.NUMBERS), {"direction": direction}
    return apply(function.__name__, ordered, [x], axis, attributes=attributes, **options)


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: Name = None) -> Tensor:
    return _sorted(ag.sort, values, axis, direction, name=name)


def argsort(
    values: Any,
    axis: Any = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: Name = None,
) -> Tensor:
    """The sort is always stable."""
    return _sorted(ag.argsort, values, axis, direction, name=name, dtype="int32")
