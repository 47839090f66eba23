"""Products of matrices, and linear algebra."""

import contextlib
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import (
    INFER,
    Function,
    Name,
    Takes,
    alike,
    apply,
    apply_several,
    require_rank,
    typed,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape, broadcast_static_shape
from anygpu.tf1._ops import arranging, diagonals, elementwise, reductions


def _shape_of_product(a: TensorShape, b: TensorShape, transpose_a: bool, transpose_b: bool) -> Any:
    if not a or not b:
        return None
    if min(len(a), len(b)) >= 2 and a[-1 - transpose_a].is_compatible_with(b[-2 + transpose_b]):
        with contextlib.suppress(ValueError):
            return [
                *broadcast_static_shape(a[:-2], b[:-2]),
                a[-2 + transpose_a],
                b[-1 - transpose_b],
            ]
    raise ValueError(
        f"MatMul cannot take the shapes {a}, {b}: they must be matrices whose inner sizes and "
        "batches agree"
    )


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
    attributes = {
        "transpose_a": bool(transpose_a or adjoint_a),
        "transpose_b": bool(transpose_b or adjoint_b),
    }
    shape = _shape_of_product(pair[0].shape, pair[1].shape, **attributes)
    return apply("MatMul", product, pair, name=name, shape=shape, attributes=attributes)


def tensordot(a: Any, b: Any, axes: Any, name: Name = None) -> Tensor:
    if isinstance(axes, int) and axes < 0:
        raise ValueError(f"tensordot: axes must be at least 0, not {axes}")
    return apply("Tensordot", ag.tensordot, alike("Tensordot", [a, b]), axes, name=name)


def einsum(equation: str, *inputs: Any, name: Name = None) -> Tensor:
    return apply(
        "einsum", lambda *x: ag.einsum(x[-1], *x[:-1]), alike("einsum", inputs), equation, name=name
    )


def trace(x: Any, name: Name = None) -> Tensor:
    return reductions.reduce_sum(diagonals.matrix_diag_part(x), -1, name=name or "Trace")


def _adjoint(x: Tensor, is_wanted: bool) -> Tensor:
    return arranging.matrix_transpose(x) if is_wanted else x


def inv(input: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    x = typed("MatrixInverse", input, Takes.FLOATS)
    return apply("MatrixInverse", ag.linalg.inv, [_adjoint(x, adjoint)], name=name)


def det(input: Any, name: Name = None) -> Tensor:
    x = typed("MatrixDeterminant", input, Takes.FLOATS)
    return apply("MatrixDeterminant", ag.linalg.det, [x], name=name)


def cholesky(input: Any, name: Name = None) -> Tensor:
    x = typed("Cholesky", input, Takes.FLOATS)
    return apply("Cholesky", ag.linalg.cholesky, [x], name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: Name = None) -> Tensor:
    def solution(a: ag.Array, b: ag.Array) -> ag.Array:
        require_rank(b, "matrix_solve: rhs", a.ndim)
        return ag.linalg.solve(a, b)

    pair = [typed("MatrixSolve", x, Takes.FLOATS) for x in alike("MatrixSolve", [matrix, rhs])]
    return apply("MatrixSolve", solution, [_adjoint(pair[0], adjoint), pair[1]], name=name)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: Name = None
) -> Tensor:
    return solve(
        diagonals.matrix_band_part(matrix, *((-1, 0) if lower else (0, -1))), rhs, adjoint, name
    )


def cholesky_solve(chol: Any, rhs: Any, name: Name = None) -> Tensor:
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def logdet(matrix: Any, name: Name = None) -> Any:
    logs = elementwise.log(diagonals.matrix_diag_part(cholesky(matrix)))
    return reductions.reduce_sum(2 * logs, -1, name=name)


def _factors(
    kind: str, function: Function, x: Any, count: int, name: Name, **attributes: Any
) -> Any:
    matrices = typed(kind, x, Takes.FLOATS)
    types = [(matrices.dtype, INFER)] * count
    factors = apply_several(kind, function, [matrices], types, name=name, attributes=attributes)
    if not matrices.shape[-2:].is_fully_defined():  # a factor's size is the smaller of the two
        for each in factors:
            inference.forget(
                each, range(max((matrices.shape.rank or 0) - 2, 0), each.shape.rank or 0)
            )
    return tuple(factors)


def qr(input: Any, full_matrices: bool = False, name: Name = None) -> Any:
    mode = "complete" if full_matrices else "reduced"
    return _factors(
        "Qr", lambda x: ag.linalg.qr(x, mode), input, 2, name, full_matrices=full_matrices
    )


def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: Name = None
) -> Any:
    def factors(x: ag.Array) -> list[ag.Array]:
        u, s, vh = ag.linalg.svd(x, full_matrices)
        return [s, u, vh.mT]

    found = _factors("Svd", factors, tensor, 3, name, full_matrices=full_matrices)
    return found if compute_uv else found[0]


def eigh(tensor: Any, name: Name = None) -> Any:
    return _factors("SelfAdjointEigV2", ag.linalg.eigh, tensor, 2, name)


def eigvalsh(tensor: Any, name: Name = None) -> Any:
    return eigh(tensor, name)[0]
