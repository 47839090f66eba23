"""GpuArray, and the functions that make one. Types are NumPy's, so the default is float64."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._context import GpuContext, device_of
from anygpu.typing import Integers

__all__ = [
    "GpuArray",
    "array",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "concatenate",
    "empty",
    "ndgpuarray",
    "zeros",
]

Context = GpuContext | None


class GpuArray:
    """`array` is the anygpu array behind it. Kernels see it row by row, in any `order`."""

    __array_priority__ = 101
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, array: ag.Array) -> None:
        self.array = array

    shape = property(lambda self: self.array.shape)
    ndim = property(lambda self: self.array.ndim)
    size = property(lambda self: self.array.size)
    itemsize = property(lambda self: self.array.itemsize)
    dtype = property(lambda self: numpy.dtype(self.array.dtype.name))
    context = property(lambda self: GpuContext(self.array.device))
    T = property(lambda self: GpuArray(self.array.T))
    offset = 0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.array.__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"gpuarray.{self.array.numpy()!r}"

    def sync(self) -> None:
        ag.eval(self.array)
        self.array.device.synchronize()

    def read(self, dst: Any) -> None:
        dst[...] = self.array.numpy().reshape(dst.shape)

    def write(self, src: Any) -> None:
        self.array[...] = numpy.reshape(src, self.shape)

    def fill(self, value: float) -> None:
        self.array[...] = value

    def copy(self, order: str = "C") -> "GpuArray":
        return GpuArray(self.array.copy())

    def astype(self, dtype: Any, order: str = "A", copy: bool = True) -> "GpuArray":
        return GpuArray(ag.astype(self.array, numpy.dtype(dtype), copy=copy))

    def take1(self, indices: "GpuArray") -> "GpuArray":
        return GpuArray(ag.take(self.array, indices.array, 0))

    def transfer(self, new_ctx: GpuContext) -> "GpuArray":
        return GpuArray(ag.array(self.array, device=new_ctx.device))


ndgpuarray = GpuArray


def unwrapped(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(unwrapped, value))
    return value.array if isinstance(value, GpuArray) else value


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: GpuArray, *args: Any, **kwargs: Any) -> Any:
        result = getattr(self.array, name)(*unwrapped(args), **kwargs)
        if result is self.array:
            return self
        return GpuArray(result) if isinstance(result, ag.Array) else result

    return method


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
_SPECIAL = [form + name for name in _ARITHMETIC for form in ("", "r", "i")]
_SPECIAL += ["eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"]
_SPECIAL += ["getitem", "setitem", "len", "bool", "float", "int", "str"]
_PLAIN = ["reshape", "transpose", "sum", "prod", "max", "min", "all", "any"]
for _name in [f"__{name}__" for name in _SPECIAL] + _PLAIN:
    setattr(GpuArray, _name, _forwarded(_name))


def zeros(
    shape: Integers,
    dtype: Any = "float64",
    order: str = "C",
    context: Context = None,
    cls: object = None,
) -> GpuArray:
    return GpuArray(ag.zeros(shape, numpy.dtype(dtype), device_of(context)))


empty = zeros


def array(
    proto: Any,
    dtype: Any = None,
    copy: bool = True,
    order: str | None = None,
    ndmin: int = 0,
    context: Context = None,
    cls: object = None,
) -> GpuArray:
    source = proto.array if isinstance(proto, GpuArray) else numpy.asarray(proto, dtype)
    device = source.device if isinstance(source, ag.Array) and not context else device_of(context)
    made = ag.asarray(source, dtype and numpy.dtype(dtype), device=device, copy=copy or None)
    return GpuArray(made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made)


def asarray(a: Any, dtype: Any = None, order: str = "A", context: Context = None) -> GpuArray:
    return array(a, dtype, copy=False, context=context)


def ascontiguousarray(a: Any, dtype: Any = None, context: Context = None) -> GpuArray:
    return array(a, dtype, copy=False, ndmin=1, context=context)


asfortranarray = ascontiguousarray


def concatenate(arys: Iterable[Any], axis: int = 0, context: Context = None) -> GpuArray:
    return GpuArray(ag.concat([asarray(each, context=context).array for each in arys], axis))
