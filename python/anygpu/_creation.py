"""Functions that create arrays."""

from __future__ import annotations

import operator
from typing import Any

from anygpu import _dtypes
from anygpu._core import Array, Device, functions, private
from anygpu._dtypes import DType
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike

__all__ = [
    "arange",
    "array",
    "asarray",
    "empty_like",
    "eye",
    "full_like",
    "meshgrid",
    "ones_like",
    "zeros_like",
]

NARROWER = {"float64": "float32", "complex128": "complex64"}  # for Python's numbers


def _holds_arrays(items: Any) -> bool:
    if isinstance(items, list | tuple):
        # The set of types rules out a long list of numbers without a Python loop.
        return not set(map(type, items)) <= {int, float, bool, complex} and any(
            map(_holds_arrays, items)
        )
    return isinstance(items, Array)


def _stack(items: Any, dtype: DType | None, device: DeviceLike | None) -> Array:
    parts = [
        each if isinstance(each, int | float | complex) else asarray(each, dtype, device=device)
        for each in items
    ]
    return asarray(functions.stack(parts), dtype)


def _is_complex(data: Any) -> bool:
    return getattr(getattr(data, "dtype", None), "kind", None) == "c"


def upload(data: Any, dtype: DType | None, device: DeviceLike | None) -> Array:
    import numpy

    is_python_data = isinstance(
        data, list | tuple | range | int | float | complex
    ) and not isinstance(data, numpy.generic)
    if dtype is _dtypes.bfloat16:
        return private.astype(upload(data, _dtypes.float32, device), dtype)
    if dtype is not None and dtype.kind in "iuf" and _is_complex(data):
        raise TypeError(f"complex numbers would lose their imaginary parts as {dtype}")
    host = numpy.asarray(data, dtype and dtype.name)
    if dtype is None and is_python_data and host.dtype.name in NARROWER:
        host = host.astype(NARROWER[host.dtype.name])
    if host.dtype.kind in "OUS":
        raise TypeError(f"cannot make an array of numbers from this {type(data).__name__}")
    host_dtype = _dtypes.dtype(host.dtype)
    memory = (
        numpy.ascontiguousarray(host, host.dtype.newbyteorder("=")).reshape(-1).view(numpy.uint8)
    )
    return private.from_buffer(memory, host.shape, host_dtype, device)


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """Converts a number, a nested list, a NumPy array or an Array to an Array.

    Without a `dtype`, Python's floats become float32 and its ints int64, and arrays keep their
    type. An Array that already has the right type and device is returned as it is. `copy=True`
    always copies, and `copy=False` raises a ValueError if a copy is needed.
    """
    wanted = None if dtype is None else _dtypes.dtype(dtype)
    if isinstance(obj, Array):
        is_same = wanted in (None, obj.dtype) and (device is None or Device(device) == obj.device)
        if is_same and not copy and not private.is_number(obj):
            return obj
    if copy is False:
        raise ValueError("asarray: this needs a copy")
    if isinstance(obj, Array):
        return _dtypes.astype(obj, wanted or obj.dtype, device=device)
    if type(obj) in (bool, float, complex) or (type(obj) is int and obj.bit_length() < 64):
        return functions.full((), obj, wanted, device)
    return (_stack if _holds_arrays(obj) else upload)(obj, wanted, device)


def array(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Converts `obj` as `asarray` does, but always copies it."""
    return asarray(obj, dtype, device=device, copy=True)


def as_operand(obj: Any, device: Device | None, is_float64_result: bool) -> Array:
    """Converts an operand for the extension. A list's floats stay float64 if the result will be."""
    keeps_float64 = is_float64_result and device and device.has_float64
    if keeps_float64 and isinstance(obj, list | tuple) and not _holds_arrays(obj):
        import numpy

        obj = numpy.asarray(obj)
    return asarray(obj, device=device)


def as_index(key: Any, device: Device) -> Array | int:
    """Converts a part of an index that is not an int, a slice or an Array, for the extension."""
    import numpy

    if _holds_arrays(key):
        return asarray(key, device=device)
    if hasattr(key, "__index__") and not isinstance(key, bool | numpy.bool_ | numpy.ndarray):
        return int(operator.index(key))
    host = numpy.asarray(key)
    if host.size == 0 and not isinstance(key, numpy.ndarray):
        host = host.astype(numpy.int64)
    if host.dtype.kind not in "biu":
        raise IndexError("indices are integers, slices, ..., None, and arrays of integers or bools")
    return asarray(host, device=device)


def arange(
    start: ArrayLike,
    /,
    stop: ArrayLike | None = None,
    step: ArrayLike = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Returns the values from `start` up to but not including `stop`, in steps of `step`.

    With one argument, they go from 0 up to that.
    """
    if stop is None:
        start, stop = 0, start
    return private.arange(start, stop, step, dtype, device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Returns a matrix, by default square, with ones on diagonal `k` and zeros elsewhere."""
    columns = n_rows if n_cols is None else n_cols
    return private.eye(n_rows, columns, max(-n_rows, min(k, columns)), dtype, device)


def _like(x: ArrayLike, dtype: DTypeLike | None, device: DeviceLike | None) -> tuple[Any, Any, Any]:
    x = asarray(x)
    return x.shape, x.dtype if dtype is None else dtype, device or x.device


def zeros_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Returns zeros with the shape of `x`, and by default its dtype and device."""
    return functions.zeros(*_like(x, dtype, device))


def ones_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Returns ones with the shape of `x`, and by default its dtype and device."""
    return functions.ones(*_like(x, dtype, device))


empty_like = zeros_like


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Returns `fill_value` with the shape of `x`, and by default its dtype and device."""
    shape, dtype, device = _like(x, dtype, device)
    return functions.full(shape, fill_value, dtype, device)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> list[Array]:
    """Returns a grid of coordinates for each of the vectors.

    With `indexing="ij"` vector i varies along axis i. With `"xy"` the first two axes are swapped.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing is "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    vectors = [
        private.reshape(x, [asarray(x).size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return list(private.broadcast_arrays(vectors))
