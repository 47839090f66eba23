"""Common NumPy functions that the array API standard lacks or has renamed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from anygpu._core import Array, functions, linalg, private
from anygpu._creation import asarray, eye
from anygpu._dtypes import finfo
from anygpu._functions import unique_all
from anygpu.typing import ArrayLike, DTypeLike

__all__ = [
    "allclose",
    "angle",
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


def angle(x: ArrayLike) -> Array:
    """Returns the angle of each complex number, from -pi to pi."""
    return functions.atan2(functions.imag(x), functions.real(x))


def ravel(x: ArrayLike) -> Array:
    """Returns the elements as a vector, which is a view if `x` is contiguous."""
    x = asarray(x)
    return private.reshape(x if private.is_contiguous(x) else functions.copy(x), x.size)


def _at_least(x: ArrayLike, ndim: int) -> Array:
    x = asarray(x)
    return private.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def vstack(arrays: Iterable[ArrayLike]) -> Array:
    """Joins arrays along the first axis. A vector counts as one row."""
    return concatenate([_at_least(x, 2) for x in private.operands(arrays)])


def hstack(arrays: Iterable[ArrayLike]) -> Array:
    """Joins arrays along the second axis, or vectors end to end."""
    parts = [_at_least(x, 1) for x in private.operands(arrays)]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


def diagonal(x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Returns diagonal `offset` of the matrices in `axis1` and `axis2`, as a new last axis."""
    return linalg.diagonal(functions.moveaxis(x, (axis1, axis2), (-2, -1)), offset)


def trace(
    x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Array:
    """Returns the sum of diagonal `offset` of the matrices in `axis1` and `axis2`."""
    return functions.sum(diagonal(x, offset, axis1, axis2), -1, dtype=dtype)


def diag(x: ArrayLike, k: int = 0) -> Array:
    """Returns diagonal `k` of a matrix, or for a vector the matrix that has it as diagonal `k`."""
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
    """Returns the sorted distinct values, or a tuple of them and the chosen parts of `unique_all`.

    Each NaN counts as distinct, as in the array API standard.
    """
    wanted = True, return_index, return_inverse, return_counts
    parts = tuple(itertools.compress(unique_all(x), wanted))
    return parts if len(parts) > 1 else parts[0]


def nan_to_num(
    x: ArrayLike, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Replaces NaN by `nan`, and the infinities by `posinf` and `neginf`.

    Those two default to the largest and the lowest finite value.
    """
    x = asarray(x)
    if x.dtype.kind == "c":
        return private.make_complex(*(nan_to_num(y, nan, posinf, neginf) for y in (x.real, x.imag)))
    if x.dtype.kind != "f":
        return functions.copy(x)
    largest = finfo(x).max
    result = functions.where(x > largest, largest if posinf is None else posinf, x)
    result = functions.where(x < -largest, -largest if neginf is None else neginf, result)
    return functions.where(functions.isnan(x), nan, result)


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Waits for the arrays, and returns whether `isclose` holds for all their elements."""
    return bool(functions.all(functions.isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a: ArrayLike, b: ArrayLike) -> bool:
    """Waits for the arrays, and returns whether they have the same shape and elements."""
    a, b = private.operands((a, b))
    return a.shape == b.shape and bool(functions.all(a == b))
