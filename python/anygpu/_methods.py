"""The methods of Array that are written in Python: every function here that takes `self`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from anygpu import _exchange, _functions
from anygpu._core import Array, Device, functions, private
from anygpu._info import API_VERSION
from anygpu._signatures import NativeFunction
from anygpu.typing import DeviceLike

DLPACK_HOST = (1, 0)

# The package's functions that are also methods, with the array as their first argument.
FUNCTIONS = (
    "all any argmax argmin argsort astype clip conj copy cumprod cumsum dot max mean min prod "
    "ravel repeat round squeeze std sum swapaxes take var"
)


def add_methods(package: dict[str, Any]) -> None:
    """Completes the classes Array and Device. `package` has the globals of anygpu."""
    for name in FUNCTIONS.split():
        _add(Array, name, _forwarding(package[name]))
    for owner, names in (Array, ("item", "add_at")), (Device, ("__init__", "synchronize")):
        for name in names:
            _add(owner, name, _forwarding(NativeFunction(vars(owner)[name])))
    for name, each in globals().items():
        if inspect.isfunction(each) and each.__code__.co_varnames[:1] == ("self",):
            _add(Array, name, each)
    Array.__signature__ = inspect.Signature()  # it has no constructor


def _add(owner: type, name: str, method: Callable[..., Any]) -> None:
    # Pickle and the stub generator go by these names.
    method.__module__, method.__name__ = owner.__module__, name
    method.__qualname__ = f"{owner.__name__}.{name}"
    setattr(owner, name, method)


def _forwarding(function: Callable[..., Any]) -> Callable[..., Any]:
    """Drops keywords that are None, since numpy.sum(x) calls x.sum(axis=None, out=None)."""

    @functools.wraps(function)
    def method(*args: Any, **kwargs: Any) -> Any:
        kept = {k: v for k, v in kwargs.items() if v is not None or k in ("axis", "key")}
        return function(*args, **kept)

    return method


def numpy(self: Array) -> Any:
    """Waits for the array, and returns a NumPy copy of it. bfloat16 becomes float32."""
    return _exchange.to_numpy(self)


def __reduce__(self: Array) -> tuple[Any, ...]:
    private.refuse_if_differentiated(self, "pickling it")
    data = bytearray(self.nbytes)
    private.read_into(self, data)
    return _exchange.unpickled, (bytes(data), self.shape, self.dtype.name, self.device.id)


def __copy__(self: Array) -> Array:
    return functions.copy(self)


def reshape(self: Array, *shape: Any, order: str = "C") -> Array:
    """Returns the elements in a new shape, given as a tuple or as separate integers.

    It is a view where the layout allows it. The only `order` is "C".
    """
    if order != "C":
        raise ValueError('reshape: the only order is "C"')
    return _functions.reshape(self, shape[0] if len(shape) == 1 else shape)


def transpose(self: Array, *axes: Any) -> Array:
    """Returns a view with the axes in the given order, or by default in reverse."""
    return functions.permute_dims(self, axes[0] if len(axes) == 1 else axes or None)


def flatten(self: Array) -> Array:
    """Returns a copy of the elements as a vector."""
    return functions.copy(private.reshape(self, self.size))


def to_device(self: Array, device: DeviceLike, /, *, stream: None = None) -> Array:
    """Returns the array on `device`. There are no streams, so `stream` must be None."""
    if stream is not None:
        raise ValueError("to_device: anygpu has no streams")
    return private.to_device(self, device)


def tolist(self: Array) -> Any:
    """Waits for the array, and returns its elements as nested Python lists."""
    return numpy(self).tolist()


def __deepcopy__(self: Array, memo: object) -> Array:
    return functions.copy(self)


def __iter__(self: Array) -> Iterator[Array]:
    return (self[i] for i in range(len(self)))


def __array_namespace__(self: Array, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, "2021.12", "2022.12", "2023.12", API_VERSION):
        raise ValueError(f"anygpu follows the standard up to {API_VERSION}, not {api_version}")
    return sys.modules["anygpu"]


def __array__(self: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    if copy is False:
        raise ValueError("NumPy can only have a copy of an array on a device")
    host = _exchange.to_numpy_implicitly(self)
    return host if dtype is None else host.astype(dtype, copy=False)


def __dlpack__(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if copy is False:
        raise BufferError("DLPack can only have a copy of an array on a device")
    if dl_device not in (None, DLPACK_HOST):
        raise BufferError("anygpu exports arrays to DLPack on the host only")
    # NumPy before 2.1 has no max_version.
    options = {} if max_version is None else {"max_version": max_version}
    return _exchange.to_numpy_implicitly(self).__dlpack__(stream=stream, **options)


def __dlpack_device__(self: Array) -> tuple[int, int]:
    return DLPACK_HOST


def _format_elements(x: Array, separator: str, prefix: str) -> str:
    """Formats the elements as NumPy does, and reads only those that it shows."""
    import numpy as np

    options = np.get_printoptions()
    edge, is_long = options["edgeitems"], x.size > options["threshold"]
    private.eval([x])
    for axis, size in enumerate(x.shape if is_long else ()):
        if size > 2 * edge + 1:
            x = functions.take(x, private.arange(-edge - 1, edge, 1, None, x.device), axis)
            x = functions.roll(x, edge, axis)
    return np.array2string(
        numpy(x), separator=separator, prefix=prefix, threshold=0 if is_long else x.size
    )


def __repr__(self: Array) -> str:
    try:
        elements = _format_elements(self, ", ", "Array(")
    except TypeError:
        return f"Array(traced, shape={self.shape}, dtype={self.dtype}, device='{self.device}')"
    shape = f"shape={self.shape}, " if "..." in elements or self.size == 0 else ""
    return f"Array({elements}, {shape}dtype={self.dtype}, device='{self.device}')"


def __str__(self: Array) -> str:
    try:
        return _format_elements(self, " ", "") if self.ndim else str(numpy(self))
    except TypeError:
        return __repr__(self)


def __format__(self: Array, specification: str) -> str:
    return format(self.item(), specification) if specification else __str__(self)
