"""Products of matrices, and linear algebra."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Name, Takes, alike, apply, require_rank, typed
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging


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

    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul: an operand can be transposed or adjoint, but not both")
    pair = [typed("MatMul", x, Takes.NUMBERS) for x in alike("MatMul", [a, b])]
    if {x.shape.rank for x in pair} == {None, 2}:
        # Before 1.14, TensorFlow inferred rank 2 here, and scripts rely on that.
        pair = [x if x.shape else arranging.ensure_shape(x, [None, None]) for x in pair]
    return apply("MatMul", product, pair, name=name, is_strict=True)


def tensordot(a: Any, b: Any, axes: Any, name: Name = None) -> Tensor:
    if isinstance(axes, int) and axes < 0:
        raise ValueError(f"tensordot: axes must be at least 0, not {axes}")
    return apply("Tensordot", ag.tensordot, alike("Tensordot", [a, b]), axes, name=name)


def einsum(equation: str, *inputs: Any, name: Name = None) -> Tensor:
    return apply("einsum", lambda *x: ag.einsum(equation, *x), alike("einsum", inputs), name=name)


def trace(x: Any, name: Name = None) -> Tensor:
    return apply("Trace", ag.linalg.trace, [x], name=name)


def inv(input: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    x = typed("MatrixInverse", input, Takes.FLOATS)
    return apply("MatrixInverse", lambda x: ag.linalg.inv(x.mT if adjoint else x), [x], name=name)


def det(input: Any, name: Name = None) -> Tensor:
    x = typed("MatrixDeterminant", input, Takes.FLOATS)
    return apply("MatrixDeterminant", ag.linalg.det, [x], name=name)


def cholesky(input: Any, name: Name = None) -> Tensor:
    x = typed("Cholesky", input, Takes.FLOATS)
    return apply("Cholesky", ag.linalg.cholesky, [x], name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    def solution(a: ag.Array, b: ag.Array) -> ag.Array:
        require_rank(b, "matrix_solve: rhs", a.ndim)
        return ag.linalg.solve(a.mT if adjoint else a, b)

    pair = [typed("MatrixSolve", x, Takes.FLOATS) for x in alike("MatrixSolve", [matrix, rhs])]
    return apply("MatrixSolve", solution, pair, name=name)
