"""Common functions of NumPy that the standard lacks or has renamed."""

from collections.abc import Iterable
from typing import Any

from anygpu._core import Array, functions, linalg, private
from anygpu._creation import asarray, eye
from anygpu._dtypes import finfo
from anygpu._functions import unique_all
from anygpu.typing import ArrayLike, DTypeLike

__all__ = [
    "allclose",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "array_equal",
    "concatenate",
    "cumprod",
    "cumsum",
    "diag",
    "diagonal",
    "hstack",
    "mod",
    "nan_to_num",
    "power",
    "ravel",
    "trace",
    "transpose",
    "unique",
    "vstack",
]

arccos, arcsin, arctan, arctan2 = functions.acos, functions.asin, functions.atan, functions.atan2
arccosh, arcsinh, arctanh = functions.acosh, functions.asinh, functions.atanh
concatenate = functions.concat
cumprod, cumsum = functions.cumulative_prod, functions.cumulative_sum
mod, power = functions.remainder, functions.pow
transpose = functions.permute_dims


def ravel(x: ArrayLike) -> Array:
    """As in NumPy, it is a view only if the elements lie one after the other."""
    x = asarray(x)
    return private.reshape(x if private.is_contiguous(x) else functions.copy(x), x.size)


def _with_axes(x: ArrayLike, least: int) -> Array:
    x = asarray(x)
    return private.reshape(x, (1,) * (least - x.ndim) + x.shape)


def vstack(arrays: Iterable[ArrayLike]) -> Array:
    return concatenate([_with_axes(x, 2) for x in private.operands(arrays)])


def hstack(arrays: Iterable[ArrayLike]) -> Array:
    parts = [_with_axes(x, 1) for x in private.operands(arrays)]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


def diagonal(x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return linalg.diagonal(functions.moveaxis(x, (axis1, axis2), (-2, -1)), offset)


def trace(
    x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Array:
    return functions.sum(diagonal(x, offset, axis1, axis2), -1, dtype=dtype)


def diag(x: ArrayLike, k: int = 0) -> Array:
    x = asarray(x)
    if x.ndim not in (1, 2):
        raise ValueError(f"diag: takes a vector or a matrix, not the shape {x.shape}")
    if x.ndim == 2:
        return diagonal(x, k)
    row = private.pad(x, [(max(k, 0), max(-k, 0))], "constant", 0)
    return functions.where(eye(row.size, k=k, dtype=bool, device=x.device), row, False)


def unique(
    x: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """Each NaN counts as different, as in the standard."""
    wanted = True, return_index, return_inverse, return_counts
    parts = tuple(part for part, is_wanted in zip(unique_all(x), wanted, strict=True) if is_wanted)
    return parts if len(parts) > 1 else parts[0]


def nan_to_num(
    x: ArrayLike, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    x = asarray(x)
    if x.dtype.kind != "f":
        return functions.copy(x)
    largest = finfo(x).max
    result = functions.where(x > largest, largest if posinf is None else posinf, x)
    result = functions.where(x < -largest, -largest if neginf is None else neginf, result)
    return functions.where(functions.isnan(x), nan, result)


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(functions.all(functions.isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a: ArrayLike, b: ArrayLike) -> bool:
    a, b = private.operands((a, b))
    return a.shape == b.shape and bool(functions.all(a == b))
