"""Diagonals and bands. The functions of tf.linalg take a batch of matrices; tf.diag does not."""

import math
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import Name, alike, apply
from anygpu.tf1._graph.nodes import Tensor


def _diagonal_matrices(x: ag.Array) -> ag.Array:
    if not x.ndim:
        raise ValueError("a diagonal needs at least one axis")
    is_diagonal = ag.eye(x.shape[-1], dtype=bool, device=x.device)
    return ag.where(is_diagonal, x[..., None], ag.zeros((), x.dtype, x.device))


def matrix_diag(diagonal: Any, name: Name = None) -> Tensor:
    return apply("MatrixDiag", _diagonal_matrices, [diagonal], name=name)


def matrix_diag_part(input: Any, name: Name = None) -> Tensor:
    result = apply("MatrixDiagPart", ag.linalg.diagonal, [input], name=name)
    is_known = result.op.inputs[0].shape[-2:].is_fully_defined()
    return result if is_known else inference.forget(result, [-1])


def matrix_set_diag(input: Any, diagonal: Any, name: Name = None) -> Tensor:
    def replaced(x: ag.Array, values: ag.Array) -> ag.Array:
        rows, columns = x.shape[-2:]
        if values.shape != (*x.shape[:-2], min(rows, columns)):
            raise ValueError(f"matrix_set_diag: {x.shape} has no diagonal of shape {values.shape}")
        spread = values[..., None] if rows <= columns else values[..., None, :]
        return ag.where(ag.eye(rows, columns, dtype=bool, device=x.device), spread, x)

    pair = alike("MatrixSetDiag", [input, diagonal])
    return apply("MatrixSetDiag", replaced, pair, name=name, shape=pair[0].shape)


def diag(diagonal: Any, name: Name = None) -> Tensor:
    def doubled(x: ag.Array) -> ag.Array:
        return _diagonal_matrices(x.reshape(x.size) if x.ndim else x).reshape(x.shape * 2)

    return apply("Diag", doubled, [diagonal], name=name)


def diag_part(input: Any, name: Name = None) -> Tensor:
    def halved(x: ag.Array) -> ag.Array:
        half = x.shape[: x.ndim // 2]
        if not half or x.shape != half * 2:
            raise ValueError(
                f"diag_part: the two halves of the shape {x.shape} must be equal; for a batch of "
                "matrices use tf.matrix_diag_part"
            )
        return ag.linalg.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)

    return apply("DiagPart", halved, [input], name=name)


def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: Name = None) -> Tensor:
    def band(x: ag.Array, below: int, above: int) -> ag.Array:
        if x.ndim < 2:
            raise ValueError(f"matrix_band_part: needs matrices, not the shape {x.shape}")
        x = x if below < 0 else ag.triu(x, -below)
        return x if above < 0 else ag.tril(x, above)

    return apply("MatrixBandPart", band, [input], num_lower, num_upper, name=name)
