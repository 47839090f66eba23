"""The methods of Array, which the extension looks up here by name."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from anygpu import _exchange, _functions
from anygpu._core import Array, functions, private
from anygpu._info import API_VERSION
from anygpu.typing import DeviceLike

DLPACK_HOST = (1, 0)

numpy = _exchange.to_numpy
__reduce__ = _exchange.pickled
__copy__ = functions.copy


def __getattr__(name: str) -> Any:
    """Most are the package's functions. NumPy's functions call them with its own defaults."""
    function = getattr(sys.modules["anygpu"], name)

    def method(*args: Any, **kwargs: Any) -> Any:
        return function(
            *args,
            **{key: value for key, value in kwargs.items() if value is not None or key == "axis"},
        )

    return method


def reshape(x: Array, *shape: Any, order: str = "C") -> Array:
    if order != "C":
        raise ValueError('reshape: the only order is "C"')
    return _functions.reshape(x, shape[0] if len(shape) == 1 else shape)


def transpose(x: Array, *axes: Any) -> Array:
    return functions.permute_dims(x, axes[0] if len(axes) == 1 else axes or None)


def flatten(x: Array) -> Array:
    return functions.copy(private.reshape(x, x.size))


def to_device(x: Array, device: DeviceLike, /, *, stream: None = None) -> Array:
    if stream is not None:
        raise ValueError("to_device: anygpu has no streams")
    return private.to_device(x, device)


def tolist(x: Array) -> Any:
    return numpy(x).tolist()


def __deepcopy__(x: Array, memo: object) -> Array:
    return functions.copy(x)


def __iter__(x: Array) -> Iterator[Array]:
    return (x[i] for i in range(len(x)))


def __array_namespace__(x: Array, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, "2021.12", "2022.12", "2023.12", API_VERSION):
        raise ValueError(f"anygpu follows the standard up to {API_VERSION}, not {api_version}")
    return sys.modules["anygpu"]


def __array__(x: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    if copy is False:
        raise ValueError("NumPy can only have a copy of an array on a device")
    host = _exchange.to_numpy_implicitly(x)
    return host if dtype is None else host.astype(dtype, copy=False)


def __dlpack__(x: Array, *, copy: bool | None = None, **options: Any) -> Any:
    if copy is False:
        raise BufferError("DLPack can only have a copy of an array on a device")
    if options.pop("dl_device", None) not in (None, DLPACK_HOST):
        raise BufferError("anygpu gives DLPack its arrays on the host only")
    return _exchange.to_numpy_implicitly(x).__dlpack__(**options)


def __dlpack_device__(x: Array) -> tuple[int, int]:
    return DLPACK_HOST


def _text(x: Array, separator: str, prefix: str) -> str:
    """Reads only the elements that NumPy would show."""
    import numpy as np

    options = np.get_printoptions()
    edge, is_long = options["edgeitems"], x.size > options["threshold"]
    private.eval([x])
    for axis, extent in enumerate(x.shape if is_long else ()):
        if extent > 2 * edge + 1:
            x = functions.take(x, private.arange(-edge - 1, edge, 1, None, x.device), axis)
            x = functions.roll(x, edge, axis)
    return np.array2string(
        numpy(x), separator=separator, prefix=prefix, threshold=0 if is_long else x.size
    )


def __repr__(x: Array) -> str:
    try:
        elements = _text(x, ", ", "Array(")
    except TypeError:
        return f"Array(traced, shape={x.shape}, dtype={x.dtype}, device='{x.device}')"
    shape = f"shape={x.shape}, " if "..." in elements or x.size == 0 else ""
    return f"Array({elements}, {shape}dtype={x.dtype}, device='{x.device}')"


def __str__(x: Array) -> str:
    try:
        return _text(x, " ", "") if x.ndim else str(numpy(x))
    except TypeError:
        return __repr__(x)


def __format__(x: Array, specification: str) -> str:
    return format(x.item(), specification) if specification else __str__(x)
