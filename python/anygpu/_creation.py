"""Arrays from Python's and NumPy's data, and from nothing."""

import operator
from typing import Any

from anygpu import _dtypes
from anygpu._core import Array, Device, functions, private
from anygpu._dtypes import DType
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike, Integers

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

Where = DeviceLike | None


def _holds_arrays(items: Any) -> bool:
    if isinstance(items, list | tuple):
        # Lists of numbers can be long, and this passes over them at the speed of C.
        return not set(map(type, items)) <= {int, float, bool} and any(map(_holds_arrays, items))
    return isinstance(items, Array)


def _stacked(items: Any, dtype: DType | None, device: Where) -> Array:
    parts = [
        each if isinstance(each, int | float) else asarray(each, dtype, device=device)
        for each in items
    ]
    return asarray(functions.stack(parts), dtype)


def _uploaded(data: Any, dtype: DType | None, device: Where) -> Array:
    import numpy

    is_plain = isinstance(data, list | tuple | range | int | float) and not isinstance(
        data, numpy.generic
    )
    if dtype is _dtypes.bfloat16:
        return private.astype(_uploaded(data, _dtypes.float32, device), dtype)
    host = numpy.asarray(data, dtype and dtype.name)
    if dtype is None and is_plain and host.dtype == numpy.float64:
        host = host.astype(numpy.float32)
    if host.dtype.kind in "OUS":
        raise TypeError(f"cannot make an array of numbers from this {type(data).__name__}")
    own = _dtypes.dtype(host.dtype)
    memory = (
        numpy.ascontiguousarray(host, host.dtype.newbyteorder("=")).reshape(-1).view(numpy.uint8)
    )
    return private.from_buffer(memory, host.shape, own, device)


def asarray(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: Where = None, copy: bool | None = None
) -> Array:
    """Python's floats become float32. NumPy's arrays keep their type."""
    wanted = None if dtype is None else _dtypes.dtype(dtype)
    if isinstance(obj, Array):
        is_same = wanted in (None, obj.dtype) and (device is None or Device(device) == obj.device)
        if is_same and not copy and not private.is_number(obj):
            return obj
    if copy is False:
        raise ValueError("asarray: this needs a copy")
    if isinstance(obj, Array):
        return _dtypes.astype(obj, wanted or obj.dtype, device=device)
    if type(obj) in (bool, float) or (type(obj) is int and obj.bit_length() < 64):
        return functions.full((), obj, wanted, device)
    return (_stacked if _holds_arrays(obj) else _uploaded)(obj, wanted, device)


def array(obj: Any, /, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    """asarray(), with a copy."""
    return asarray(obj, dtype, device=device, copy=True)


def as_operand(obj: Any, device: Device | None, is_wide: bool) -> Array:
    """A list's floats keep their digits beside an array that makes the result float64 anyway."""
    if (
        is_wide
        and device
        and device.has_float64
        and isinstance(obj, list | tuple)
        and not _holds_arrays(obj)
    ):
        import numpy

        obj = numpy.asarray(obj)
    return asarray(obj, device=device)


def as_index(key: Any, device: Device) -> Array | int:
    """For a part of an index that is neither an int, a slice nor an Array."""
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
    device: Where = None,
) -> Array:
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
    device: Where = None,
) -> Array:
    columns = n_rows if n_cols is None else n_cols
    return private.eye(n_rows, columns, max(-n_rows, min(k, columns)), dtype, device)


def _like(
    x: ArrayLike, dtype: DTypeLike | None, device: Where
) -> tuple[Integers, DTypeLike, Where]:
    x = asarray(x)
    return x.shape, x.dtype if dtype is None else dtype, device or x.device


def zeros_like(x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    return functions.zeros(*_like(x, dtype, device))


def ones_like(x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    return functions.ones(*_like(x, dtype, device))


empty_like = zeros_like


def full_like(
    x: ArrayLike, /, fill_value: ArrayLike, dtype: DTypeLike | None = None, *, device: Where = None
) -> Array:
    shape, dtype, device = _like(x, dtype, device)
    return functions.full(shape, fill_value, dtype, device)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> list[Array]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing is "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    lines = [
        private.reshape(x, [asarray(x).size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return list(private.broadcast_arrays(lines))
