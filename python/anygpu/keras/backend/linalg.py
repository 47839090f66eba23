"""keras.ops.linalg."""

from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _formulas
from anygpu._core import private
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.control_flow import to_arrays, to_tensors
from anygpu.keras.backend.tensor import Function, Like, floats, op

det, inv = op(lambda a: ag.linalg.det(floats(a))), op(lambda a: ag.linalg.inv(floats(a)))
eigh = op(lambda x: ag.linalg.eigh(_symmetric(floats(x))))
cholesky = op(lambda a, upper=False: ag.linalg.cholesky(_symmetric(floats(a)), upper))
solve = op(lambda a, b: _formulas.solve(*t.arrays(a, b, at_least=float)))
matrix_power = op(lambda a, n: ag.linalg.matrix_power(t.array(a), n))


def _symmetric(a: ag.Array) -> ag.Array:
    return (a + a.mT) / 2


@op
def eig(x: Like) -> tuple[ag.Array, ag.Array]:
    """Runs in NumPy, in double precision like the other decompositions."""
    own = floats(x)
    private.refuse_if_differentiated(own, "eig")
    host = own.numpy().astype("complex128" if own.dtype.kind == "c" else "float64")
    values, vectors = np.linalg.eig(host)
    dtype = "complex128" if own.dtype in (ag.float64, ag.complex128) else "complex64"
    return (
        ag.asarray(values.astype(dtype), device=own.device),
        ag.asarray(vectors.astype(dtype), device=own.device),
    )


@op
def solve_triangular(a: Like, b: Like, lower: bool = False) -> ag.Array:
    matrix, right = t.arrays(a, b, at_least=float)
    return _formulas.solve(ag.tril(matrix) if lower else ag.triu(matrix), right)


@op
def cholesky_inverse(a: Like, upper: bool = False) -> ag.Array:
    undo = ag.linalg.inv(ag.tril(floats(a).mT if upper else floats(a)))
    return undo.mT @ undo


@op
def lu_factor(x: Like) -> tuple[ag.Array, ag.Array]:
    """Gaussian elimination with partial pivoting. Each step of the scan eliminates one column."""
    own = floats(x)
    rows, columns = (ag.arange(size, device=own.device) for size in own.shape[-2:])
    rows = rows[:, None]

    def step(a: ag.Array, k: ag.Array) -> tuple[ag.Array, ag.Array]:
        pivot = ag.where(rows >= k, abs(ag.take(a, k[None], -1)), -1).argmax(-2, keepdims=True)
        a = ag.take_along_axis(a, ag.where(rows == k, pivot, ag.where(rows == pivot, k, rows)), -2)
        row = ag.take(a, k[None], -2)
        corner = ag.take(row, k[None], -1)
        factors = ag.take(a, k[None], -1) / ag.where(corner == 0, 1, corner)
        eliminated = ag.where(columns == k, factors, a - factors * row)
        return ag.where((rows > k) & (columns >= k), eliminated, a), pivot[..., 0, 0]

    factors, pivots = ag.scan(step, own, columns[: len(rows)])
    return factors, ag.moveaxis(pivots, 0, -1).astype(ag.int32)


@op
def norm(x: Like, ord: Any = None, axis: Any = None, keepdims: bool = False) -> ag.Array:
    own = floats(x)
    axes = t.axes_of(axis, own.ndim)
    if not all(-own.ndim <= each < own.ndim for each in axes):
        raise ValueError(f"Invalid `axis` argument {axis!r} for {own.ndim} dimensions")
    if ord is None:
        return ag.linalg.norm(own, None, axes, keepdims)  # type: ignore[arg-type]
    if len(axes) not in (1, 2) or (len(axes) == 1 and isinstance(ord, str)) or len(axes) > own.ndim:
        raise ValueError(f"Invalid `ord` argument {ord!r} for {len(axes)} axes")
    return ag.linalg.norm(own, ord, axes[0] if len(axes) == 1 else (axes[0], axes[1]), keepdims)


@op
def qr(x: Like, mode: str = "reduced") -> tuple[ag.Array, ag.Array]:
    if mode not in ("reduced", "complete"):
        raise ValueError(
            "`mode` argument value not supported. Expected one of "
            f"{{'reduced', 'complete'}}, not {mode!r}"
        )
    return ag.linalg.qr(floats(x), mode)


@op
def svd(x: Like, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return ag.linalg.svd(floats(x), full_matrices) if compute_uv else ag.linalg.svdvals(floats(x))


def _rounding_error(a: ag.Array) -> float:
    return max(a.shape[-2:]) * float(ag.finfo(a).eps)


@op
def pinv(x: Like, rcond: float | None = None) -> ag.Array:
    own = floats(x)
    return ag.linalg.pinv(own, 10 * _rounding_error(own) if rcond is None else rcond)


@op
def lstsq(a: Like, b: Like, rcond: float | None = None) -> ag.Array:
    matrix, right = t.arrays(a, b, at_least=float)
    cutoff = _rounding_error(matrix) if rcond is None else rcond
    return ag.linalg.pinv(matrix, cutoff if cutoff >= 0 else ag.finfo(matrix).eps) @ right


@op
def matrix_rank(x: Like, tol: float | None = None) -> ag.Array:
    own = floats(x)
    if tol is None:
        return ag.linalg.matrix_rank(own).astype(ag.int32)
    return ag.count_nonzero(ag.linalg.svdvals(own) > tol, -1).astype(ag.int32)


def jvp(fun: Function, primals: Any, tangents: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Forward mode, as the vjp of the pullback, which is linear in its cotangents."""
    extras: list[Any] = []

    def on_arrays(*arguments: Any) -> Any:
        result = fun(*to_tensors(arguments))
        extras.extend(result[1:] if has_aux else ())
        return to_arrays(result[0] if has_aux else result)

    results, pullback = ag.vjp(on_arrays, *to_arrays(primals))
    (derivatives,) = ag.vjp(pullback, ag.tree.map(ag.zeros_like, results))[1](
        tuple(to_arrays(tangents))
    )
    return to_tensors(results), to_tensors(derivatives), *extras
