"""The standard's functions whose arguments or results take a Python form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from anygpu._core import Array, functions, private
from anygpu._creation import asarray
from anygpu.typing import ArrayLike, Integers

__all__ = [
    "argsort",
    "broadcast_arrays",
    "clip",
    "conj",
    "diff",
    "einsum",
    "imag",
    "pad",
    "real",
    "reshape",
    "searchsorted",
    "sort",
    "split",
    "std",
    "tensordot",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "var",
]


def real(x: ArrayLike, /) -> Array:
    return asarray(x)


conj = functions.copy


def imag(x: ArrayLike, /) -> Array:
    x = asarray(x)
    return functions.zeros(x.shape, x.dtype, x.device)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    x, *bounds = private.operands(each for each in (x, min, max) if each is not None)
    return private.clip(x, None if min is None else bounds[0], None if max is None else bounds[-1])


def reshape(x: ArrayLike, /, shape: Integers, *, copy: bool | None = None) -> Array:
    result = private.reshape(x, shape)
    if copy is False and not private.shares_memory(result, x):
        raise ValueError("reshape: this needs a copy")
    return functions.copy(result) if copy else result


def broadcast_arrays(*arrays: ArrayLike) -> list[Array]:
    return list(private.broadcast_arrays(arrays))


def split(x: ArrayLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """Into that many equal views, or at those positions."""
    if not isinstance(indices_or_sections, int):
        return list(private.split(x, indices_or_sections, axis))
    extent, count = len(functions.moveaxis(x, axis, 0)), indices_or_sections
    if count < 1 or extent % count:
        raise ValueError(f"split: an axis of {extent} has no {count} equal parts")
    return list(private.split(x, [i * extent // count for i in range(1, count)], axis))


def pad(
    x: ArrayLike, pad_width: Any, mode: str = "constant", constant_values: ArrayLike = 0
) -> Array:
    """The modes are constant, edge, reflect, symmetric and wrap."""
    import numpy

    x = asarray(x)
    return private.pad(
        x, numpy.broadcast_to(pad_width, (x.ndim, 2)).tolist(), mode, constant_values
    )


def var(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    return private.var(x, axis, keepdims, correction or ddof)


def std(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    return private.std(x, axis, keepdims, correction or ddof)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    x = asarray(x)

    def beside(end: ArrayLike) -> ArrayLike:
        if asarray(end).ndim > 0:
            return end
        shape = list(x.shape)
        shape[axis] = 1
        return functions.full(shape, end, private.result_type([x, end]), x.device)

    parts = [beside(part) for part in (prepend, x, append) if part is not None]
    return private.diff(functions.concat(parts, axis) if n else x, n, axis)


def _along(x: ArrayLike, axis: int | None) -> tuple[ArrayLike, int]:
    return (private.reshape(x, asarray(x).size), 0) if axis is None else (x, axis)


def sort(
    x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """Always stable. NaN counts as larger than any number."""
    return private.sort(*_along(x, axis), descending)


def argsort(
    x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    return private.argsort(*_along(x, axis), descending)


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    if side not in ("left", "right"):
        raise ValueError(f'searchsorted: the side is "left" or "right", not {side!r}')
    return private.searchsorted(
        x1 if sorter is None else functions.take(x1, sorter), x2, side == "right"
    )


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    return UniqueAllResult(*private.unique_all(x))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: ArrayLike, /) -> Array:
    return unique_all(x).values


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    first, second = ([side] if isinstance(side, int) else list(side) for side in axes)
    return private.tensordot(x1, x2, first, second)


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = True) -> Array:
    """It always chooses an order of products, whatever `optimize` says."""
    return private.einsum(subscripts, private.operands(operands))
