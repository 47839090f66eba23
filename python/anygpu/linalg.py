"""Linear algebra. Matrices are the last two axes. Decompositions run on the host."""

from typing import NamedTuple

from anygpu._core import Array, private
from anygpu._core import LinAlgError as LinAlgError
from anygpu._core import linalg as _native
from anygpu._core.functions import expand_dims as _expand_dims
from anygpu._core.functions import matmul as matmul
from anygpu._core.functions import matrix_transpose as matrix_transpose
from anygpu._core.functions import moveaxis as _moveaxis
from anygpu._core.functions import outer as outer
from anygpu._core.functions import vecdot as vecdot
from anygpu._core.linalg import *
from anygpu._creation import asarray
from anygpu._functions import tensordot as tensordot
from anygpu.typing import ArrayLike


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def eigh(x: ArrayLike, /) -> EighResult:
    return EighResult(*private.eigh(x))


def eigvalsh(x: ArrayLike, /) -> Array:
    return eigh(x).eigenvalues


def qr(x: ArrayLike, /, mode: str = "reduced") -> QRResult:
    if mode not in ("reduced", "complete"):
        raise ValueError(f'qr: the mode is "reduced" or "complete", not {mode!r}')
    return QRResult(*private.qr(x, mode == "complete"))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    return SlogdetResult(*private.slogdet(x))


def svd(x: ArrayLike, /, full_matrices: bool = True) -> SVDResult:
    return SVDResult(*private.svd(x, full_matrices))


def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
) -> Array:
    """NumPy's: of matrices along two axes, and else of vectors."""
    if axis is None and ord is not None and asarray(x).ndim == 2:
        axis = 0, 1
    if ord is None or not isinstance(axis, tuple):
        return _native.vector_norm(
            x, axis=axis, keepdims=keepdims, ord=2 if ord is None else float(ord)
        )
    norms = _native.matrix_norm(_moveaxis(x, axis, (-2, -1)), ord=ord)
    return _expand_dims(norms, axis) if keepdims else norms
