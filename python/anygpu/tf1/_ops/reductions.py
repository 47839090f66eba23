"""Sums and their like, norms, sorting and products of matrices."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    INFER,
    Function,
    Name,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    either,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import elementwise

Op = Callable[..., Tensor]


def _reduction(kind: str, function: Function, dtype: Any = None) -> Op:
    def op(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: Name = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axes, keeps = either(axis, reduction_indices), bool(either(keepdims, keep_dims))
        return apply(
            kind,
            lambda x, along: function(x, along, keepdims=keeps),
            [input_tensor],
            list(axes) if isinstance(axes, range) else axes,
            name=name,
            dtype=dtype,
            shape=() if axes is None and not keeps else INFER,
        )

    return op


def _mean(x: ag.Array, axis: Any, keepdims: bool) -> ag.Array:
    if x.dtype.kind == "f":
        return ag.mean(x, axis, keepdims=keepdims)
    total = ag.sum(x, axis, keepdims=keepdims)
    return ag.sign(total) * (abs(total) // max(x.size // max(total.size, 1), 1))


reduce_sum, reduce_prod = _reduction("Sum", ag.sum), _reduction("Prod", ag.prod)
reduce_mean, reduce_logsumexp = _reduction("Mean", _mean), _reduction("LogSumExp", ag.logsumexp)
reduce_max, reduce_min = _reduction("Max", ag.max), _reduction("Min", ag.min)
reduce_all, reduce_any = _reduction("All", ag.all), _reduction("Any", ag.any)
reduce_variance, reduce_std = _reduction("Variance", ag.var), _reduction("Std", ag.std)
_count_nonzero = _reduction("count_nonzero", ag.count_nonzero, "int64")


def count_nonzero(*arguments: Any, dtype: Any = dtypes.int64, **options: Any) -> Tensor:
    return elementwise.cast(_count_nonzero(*arguments, **options), dtype)


def _search(kind: str, function: Function) -> Op:
    def op(
        input: Any,
        axis: Any = None,
        name: Name = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        along = either(either(axis, dimension), 0)
        return apply(kind, function, [input], along, name=name, dtype=output_type)

    return op


argmax = arg_max = _search("ArgMax", ag.argmax)
argmin = arg_min = _search("ArgMin", ag.argmin)


def _cumulative(kind: str, function: Function) -> Op:
    def op(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Name = None
    ) -> Tensor:
        def running(array: ag.Array, along: int) -> ag.Array:
            rows = ag.moveaxis(array, along, 0)[:: -1 if reverse else 1]
            rows = function(rows, 0, include_initial=exclusive)[: len(rows)]
            return ag.moveaxis(rows[:: -1 if reverse else 1], 0, along)

        return apply(kind, running, [x], axis, name=name)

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
    if isinstance(axis, tuple | list) and len(axis) == 2 and ord not in ("euclidean", "fro"):
        raise NotImplementedError("norm: of the norms of matrices there is only Frobenius's")
    order, keeps = 2 if isinstance(ord, str) else ord, bool(either(keepdims, keep_dims))
    return apply(
        "norm",
        lambda x: ag.linalg.vector_norm(x, axis=axis, keepdims=keeps, ord=order),
        [tensor],
        name=name,
    )


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: Name = None) -> Tensor:
    def clipped(x: ag.Array, limit: ag.Array) -> ag.Array:
        squares = ag.sum(x * x, axes, keepdims=True)
        return x * limit * ag.rsqrt(ag.maximum(squares, limit * limit))

    pair = alike("clip_by_norm", [t, clip_norm])
    return apply("clip_by_norm", clipped, pair, name=name, shape=pair[0].shape)


def global_norm(t_list: Iterable[Any], name: Name = None) -> Tensor:
    squares = [reduce_sum(elementwise.square(each)) for each in t_list if each is not None]
    return elementwise.sqrt(elementwise.add_n(squares), name or "global_norm")


def clip_by_global_norm(
    t_list: Iterable[Any], clip_norm: Any, use_norm: Any = None, name: Name = None
) -> tuple[list[Tensor | None], Tensor]:
    tensors = list(t_list)
    total = global_norm(tensors) if use_norm is None else use_norm
    factor = clip_norm / elementwise.maximum(total, clip_norm)
    return [None if each is None else each * factor for each in tensors], total


class TopK(NamedTuple):
    values: Any
    indices: Any


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: Name = None) -> TopK:
    x = convert_to_tensor(input)
    types = [x.dtype, dtypes.int32]
    return TopK(*apply_several("TopKV2", ag.top_k, [x], k, name=name, dtypes_given=types))


def _sorter(function: Function, dtype: Any) -> Op:
    def op(values: Any, axis: int = -1, direction: str = "ASCENDING", name: Name = None) -> Tensor:
        descending = direction == "DESCENDING"
        return apply(
            "sort",
            lambda x: function(x, axis, descending=descending),
            [values],
            name=name,
            dtype=dtype,
        )

    return op


sort, argsort = _sorter(ag.sort, None), _sorter(ag.argsort, "int32")


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: Name = None,
) -> Tensor:
    def product(x: ag.Array, y: ag.Array) -> ag.Array:
        if min(x.ndim, y.ndim) < 2:
            raise ValueError("both must be matrices")
        return (x.mT if transpose_a or adjoint_a else x) @ (y.mT if transpose_b or adjoint_b else y)

    pair = alike("MatMul", [a, b])
    for unknown, known in (pair, pair[::-1]):
        if not unknown.shape and known.shape.rank == 2:
            unknown.set_shape([None, None])
    return apply("MatMul", product, pair, name=name, is_strict=True)


def tensordot(a: Any, b: Any, axes: Any, name: Name = None) -> Tensor:
    return apply("Tensordot", ag.tensordot, alike("Tensordot", [a, b]), axes, name=name)


def einsum(equation: str, *inputs: Any, name: Name = None) -> Tensor:
    return apply("einsum", lambda *x: ag.einsum(equation, *x), alike("einsum", inputs), name=name)


def trace(x: Any, name: Name = None) -> Tensor:
    return apply("Trace", ag.linalg.trace, [x], name=name)


def inv(input: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    return apply(
        "MatrixInverse", lambda x: ag.linalg.inv(x.mT if adjoint else x), [input], name=name
    )


def det(input: Any, name: Name = None) -> Tensor:
    return apply("MatrixDeterminant", ag.linalg.det, [input], name=name)


def cholesky(input: Any, name: Name = None) -> Tensor:
    return apply("Cholesky", ag.linalg.cholesky, [input], name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    def solution(a: ag.Array, b: ag.Array) -> ag.Array:
        return ag.linalg.solve(a.mT if adjoint else a, b)

    return apply("MatrixSolve", solution, alike("MatrixSolve", [matrix, rhs]), name=name)
