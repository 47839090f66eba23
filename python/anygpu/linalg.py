"""Linear algebra. Matrices are the last two axes, and the axes before them are a batch.

Decompositions, and the functions that use one, run on the host in float64 or complex128. `matmul`,
`matrix_transpose`, `outer`, `tensordot` and `vecdot` are here too, as in `anygpu`.
"""

from __future__ import annotations

from typing import NamedTuple

from anygpu import _signatures
from anygpu._core import Array, functions
from anygpu._core import LinAlgError as LinAlgError
from anygpu._core import linalg as _native
from anygpu._core.functions import matmul as matmul
from anygpu._core.functions import matrix_transpose as matrix_transpose
from anygpu._core.functions import outer as outer
from anygpu._core.functions import vecdot as vecdot
from anygpu._creation import asarray
from anygpu._functions import tensordot as tensordot
from anygpu.typing import ArrayLike, DTypeLike, Integers

_signatures.add_signatures(globals())
LinAlgError.__doc__ = """The Error for an unsuitable matrix, such as a singular one for `inv`."""


class EighResult(NamedTuple):
    """The result of `eigh`."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """The result of `qr`."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """The result of `slogdet`."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """The result of `svd`."""

    U: Array
    S: Array
    Vh: Array


def cholesky(x: ArrayLike, upper: bool = False) -> Array:
    """Returns the lower, or `upper`, Cholesky factor of a positive definite matrix.

    It reads only that triangle of `x`.
    """
    return _native.cholesky(x, upper)


def cross(x1: ArrayLike, x2: ArrayLike, axis: int = -1) -> Array:
    """Returns the cross products of the three-element vectors along `axis`."""
    return _native.cross(x1, x2, axis)


def det(x: ArrayLike) -> Array:
    """Returns the determinant."""
    return _native.det(x)


def diagonal(x: ArrayLike, offset: int = 0) -> Array:
    """Returns diagonal `offset` of each matrix."""
    return _native.diagonal(x, offset)


def eigh(x: ArrayLike, /) -> EighResult:
    """Returns the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    It reads only the lower triangle of `x`. A complex matrix is taken to be Hermitian.
    """
    return EighResult(*_native.eigh(x))


def eigvalsh(x: ArrayLike, /) -> Array:
    """Returns the ascending eigenvalues of a symmetric matrix."""
    return eigh(x).eigenvalues


def inv(x: ArrayLike) -> Array:
    """Returns the inverse."""
    return _native.inv(x)


def matrix_norm(x: ArrayLike, *, ord: float | str = "fro", keepdims: bool = False) -> Array:
    """Returns the norm of each matrix. `ord` is "fro", "nuc", or 1, 2 or inf with either sign."""
    return _native.matrix_norm(x, ord, keepdims)


def matrix_power(x: ArrayLike, n: int) -> Array:
    """Returns a square matrix to the integer power `n`, which may be negative."""
    return _native.matrix_power(x, n)


def matrix_rank(x: ArrayLike, rtol: ArrayLike | None = None) -> Array:
    """Counts the singular values above `rtol` times the largest.

    By default `rtol` is the machine epsilon times the larger dimension.
    """
    return _native.matrix_rank(x, rtol)


def pinv(x: ArrayLike, rtol: ArrayLike | None = None) -> Array:
    """Returns the pseudo-inverse. `rtol` cuts off singular values as in `matrix_rank`."""
    return _native.pinv(x, rtol)


def qr(x: ArrayLike, /, mode: str = "reduced") -> QRResult:
    """Returns the QR decomposition. With `mode="complete"`, Q is square."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f'qr: the mode is "reduced" or "complete", not {mode!r}')
    return QRResult(*_native.qr(x, mode == "complete"))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """Returns the sign of the determinant, and the logarithm of its absolute value."""
    return SlogdetResult(*_native.slogdet(x))


def solve(x1: ArrayLike, x2: ArrayLike) -> Array:
    """Solves `x1 @ result = x2`, where `x2` is a vector or a batch of matrices."""
    return _native.solve(x1, x2)


def svd(x: ArrayLike, /, full_matrices: bool = True) -> SVDResult:
    """Returns the singular value decomposition. With `full_matrices`, U and Vh are square."""
    return SVDResult(*_native.svd(x, full_matrices))


def svdvals(x: ArrayLike) -> Array:
    """Returns the singular values in descending order."""
    return _native.svdvals(x)


def trace(x: ArrayLike, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Returns the sum of diagonal `offset` of each matrix."""
    return _native.trace(x, offset, dtype)


def vector_norm(
    x: ArrayLike, *, axis: Integers | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Returns the norm of order `ord` along `axis`. The order may be 0, inf or -inf."""
    return _native.vector_norm(x, axis, keepdims, ord)


def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
) -> Array:
    """Returns a vector norm or a matrix norm, as numpy.linalg.norm does.

    It is a matrix norm if `ord` is given, and `axis` is a pair or `x` is one matrix without an
    `axis`.
    """
    if axis is None and ord is not None and asarray(x).ndim == 2:
        axis = 0, 1
    if ord is None or not isinstance(axis, tuple):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else float(ord))
    norms = matrix_norm(functions.moveaxis(x, axis, (-2, -1)), ord=ord)
    return functions.expand_dims(norms, axis) if keepdims else norms


_signatures.make_static(globals())
