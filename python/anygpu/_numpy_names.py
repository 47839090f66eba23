"""Common NumPy functions that the array API standard lacks or has renamed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from anygpu._core import Array, functions, linalg, private
from anygpu._creation import arange, asarray, eye
from anygpu._dtypes import finfo
from anygpu._functions import add_by_segment, checked_ids, unique_all
from anygpu.typing import ArrayLike, DTypeLike, Integers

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
    "bincount",
    "concatenate",
    "cumprod",
    "cumsum",
    "diag",
    "diagonal",
    "hstack",
    "mod",
    "nan_to_num",
    "power",
    "put_along_axis",
    "quantile",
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


def bincount(
    x: ArrayLike,
    /,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
) -> Array:
    """Counts how often each integer from 0 up occurs in a vector, or adds up its `weights`.

    The result has at least `minlength` elements. Its size depends on the data, so `jit` needs
    `length`, which fixes it and makes a larger integer an IndexError. Sums of weights are float64,
    or float32 on a device without that.
    """
    x = asarray(x, "int64" if isinstance(x, list | tuple) and not x else None)
    if x.ndim != 1:
        raise ValueError(f"bincount: takes a vector, not the shape {x.shape}")
    if minlength < 0 or (length is not None and minlength > length):
        raise ValueError(f"bincount: minlength is {minlength}, which is negative or above length")
    if x.dtype.kind == "b":
        x = private.astype(x, "int32")
    if length is None:
        length = minlength
        if x.size and x.dtype.kind in "iu":
            least, most = functions.stack([functions.min(x), functions.max(x)]).tolist()
            if least < 0:
                raise ValueError(f"bincount: takes no negative integers, such as {least}")
            length = max(most + 1, minlength)
    if weights is None:
        terms = functions.ones(x.shape, "int64", x.device)
    else:
        terms = asarray(weights, "float64" if x.device.has_float64 else "float32", device=x.device)
    if terms.shape != x.shape:
        raise ValueError(f"bincount: the weights have the shape {terms.shape}, not {x.shape}")
    return add_by_segment(terms, *checked_ids(x, length, "bincount", "value"))


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Integers | None = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    weights: ArrayLike | None = None,
) -> Array:
    """Returns the quantiles `q`, from 0 to 1, along `axis`. The axes of `q` come first.

    It has all of NumPy's methods, of which "inverted_cdf" takes `weights`. Those that pick an
    element keep its dtype, and those that interpolate give the dtype of `mean`.
    """
    from anygpu import _quantiles

    return _quantiles.quantile(asarray(a), q, axis, method, keepdims, weights)


def put_along_axis(arr: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Assigns `values` to the elements of `arr` that `take_along_axis` would take.

    Of equal indices the last one wins.
    """
    if not isinstance(arr, Array):
        raise TypeError(f"put_along_axis: changes an anygpu array, not a {type(arr).__name__}")
    places = asarray(indices, device=arr.device)
    shape = (arr.size,) if axis is None else arr.shape
    if places.dtype.kind not in "iu":
        raise IndexError(f"put_along_axis: indices are integers, not {places.dtype}")
    if places.ndim != len(shape):
        raise ValueError(f"put_along_axis: the indices need {len(shape)} axes, not {places.ndim}")
    if axis is None:
        flat = functions.copy(ravel(arr))
        put_along_axis(flat, places, values, 0)
        arr[...] = flat.reshape(arr.shape)
        return
    if not -arr.ndim <= axis < arr.ndim:
        raise IndexError(f"axis {axis} is out of bounds for an array of {arr.ndim} dimensions")
    key = [
        arange(size, dtype="int32", device=arr.device).reshape(size, *[1] * (arr.ndim - 1 - i))
        for i, size in enumerate(shape)
    ]
    key[axis] = private.check_indices(places, "put_along_axis", shape[axis], True, "index")
    arr[tuple(key)] = values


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
