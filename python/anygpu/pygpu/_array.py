"""GpuArray, and the functions that create one. As in NumPy, the default type is float64."""

from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any, Self

import numpy

import anygpu as ag
from anygpu import _checks
from anygpu.pygpu import _arithmetic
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
    """Wraps the anygpu array `array`.

    That is a view of `memory`, which is what a GpuKernel sees.
    """

    __array_priority__ = 101
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, array: ag.Array, order: str = "C") -> None:
        self.memory = ag.copy(_in_order(array, order))
        self.array = _in_order(self.memory, order)
        # A dummy with one byte for each element lets NumPy compute the strides and offsets of
        # views.
        self._layout = self._base_layout = numpy.empty(array.shape, "uint8", order)  # type: ignore[call-overload]

    shape = property(lambda self: self.array.shape)
    ndim = property(lambda self: self.array.ndim)
    size = property(lambda self: self.array.size)
    itemsize = property(lambda self: self.array.itemsize)
    dtype = property(lambda self: numpy.dtype(self.array.dtype.name))
    context = property(lambda self: GpuContext(self.array.device))
    strides = property(lambda self: tuple(each * self.itemsize for each in self._layout.strides))
    T = property(lambda self: self.transpose())

    @property
    def offset(self) -> int:
        return int((self._layout.ctypes.data - self._base_layout.ctypes.data) * self.itemsize)

    def _view(self, array: ag.Array, layout: Any, cls: type[Self] | None = None) -> Self:
        view = object.__new__(cls or type(self))
        vars(view).update(vars(self), array=array, _layout=layout)
        return view

    def _like(self, array: ag.Array, order: str | None = "C") -> Self:
        """Wraps a copy of `array` in this object's class."""
        return _new(array, self._order(order), type(self))  # type: ignore[no-any-return]

    def _order(self, order: str | None) -> str:
        """Resolves the order "A" to this array's own memory order."""
        is_by_columns = self._layout.flags.f_contiguous and not self._layout.flags.c_contiguous
        return _order_named(order, "F" if is_by_columns else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a GpuArray reaches NumPy only as a copy")
        return numpy.asarray(self.array.numpy(), dtype, self._order("A"))  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"gpuarray.{self.array.numpy()!r}"

    def __getitem__(self, key: Any) -> Self:
        entries = _entries(key)
        if all(isinstance(x, int | numpy.integer | slice | None) or x is ... for x in entries):
            whole = entries if ... in entries else (*entries, ...)
            return self._view(self.array[entries], self._layout[whole])
        return self._like(self.array[entries])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[_entries(key)] = asarray(value, self.dtype, context=self.context).array

    def __copy__(self, memo: object = None) -> Self:
        return self.copy()

    __deepcopy__ = __copy__

    def sync(self) -> None:
        ag.eval(self.array)
        self.array.device.synchronize()

    def read(self, dst: Any) -> None:
        dst[...] = self.array.numpy().reshape(dst.shape, order=self._order("A"))

    def write(self, src: Any) -> None:
        self[...] = numpy.reshape(src, self.shape, order=self._order("A"))  # type: ignore[call-overload]

    def fill(self, value: float) -> None:
        self[...] = value

    def copy(self, order: str = "C") -> Self:
        return self._like(self.array, _order_named(order))

    def astype(self, dtype: Any, order: str = "A", copy: bool = True) -> Self:
        if not copy and self.dtype == dtype and order in ("C", "F") and self._layout.flags[order]:
            return self
        return self._like(ag.astype(self.array, numpy.dtype(dtype)), order)

    def transpose(self, *params: Any) -> Self:
        layout = self._layout.transpose(*params)
        axes = params[0] if params and isinstance(params[0], tuple | list | None) else params
        return self._view(ag.permute_dims(self.array, axes or range(self.ndim)[::-1]), layout)

    def reshape(self, shape: Any, *more: Any, order: str = "C") -> Self:
        """The shape may also be separate sizes, and the order may follow it positionally."""
        if more and isinstance(more[-1], str):
            more, order = more[:-1], more[-1]
        sizes = [*(shape if numpy.iterable(shape) else [shape]), *more]
        if self._order(order) == "F":
            return self.transpose().reshape(sizes[::-1]).transpose()
        reshaped, layout = self.array.reshape(sizes), self._layout.reshape(sizes)
        is_view = numpy.may_share_memory(layout, self._layout)
        return self._view(reshaped, layout) if is_view else self._like(reshaped)

    def take1(self, idx: "GpuArray") -> Self:
        rows = _checks.check_indices(idx.array, len(self.array), "take1", negative=True)
        taken = ag.take(self.array, rows, 0)
        _checks.verify([taken])
        return self._like(taken)

    def transfer(self, new_ctx: GpuContext) -> Self:
        return self._like(self.array.to_device(new_ctx.device), "A")

    def _reduced(self, function: Callable[..., Any], axis: Any = None, out: Any = None) -> Any:
        result = function(self.array, axis)
        return self._like(result) if out is None else filled(out, result)

    def _total(
        self, function: Callable[..., Any], axis: Any = None, dtype: Any = None, out: Any = None
    ) -> Any:
        def in_dtype(x: ag.Array, along: Any) -> ag.Array:
            return ag.astype(function(ag.astype(x, numpy.dtype(dtype)), along), numpy.dtype(dtype))

        return self._reduced(function if dtype is None else in_dtype, axis, out)

    sum, prod = partialmethod(_total, ag.sum), partialmethod(_total, ag.prod)
    all, any = partialmethod(_reduced, ag.all), partialmethod(_reduced, ag.any)
    max, min = partialmethod(_reduced, ag.max), partialmethod(_reduced, ag.min)


ndgpuarray = GpuArray


def _in_order(array: ag.Array, order: str) -> ag.Array:
    return ag.permute_dims(array, range(array.ndim)[::-1]) if order == "F" else array


def _order_named(order: str | None, any_order: str = "C") -> str:
    letter = "A" if order is None else order.upper()
    if letter not in ("A", "C", "F"):
        raise ValueError(f'the order is "A", "C" or "F", not {order!r}')
    return any_order if letter == "A" else letter


def _new(array: ag.Array, order: str, cls: type[GpuArray] | None) -> Any:
    """As in pygpu, a subclass's own __init__ is not called."""
    made = object.__new__(cls or GpuArray)
    GpuArray.__init__(made, array, order)
    return made


def _entries(key: Any) -> tuple[Any, ...]:
    if isinstance(key, numpy.ndarray) and key.ndim:
        raise NotImplementedError("a GpuArray takes no NumPy array as its index; use take1")
    return tuple(map(unwrapped, key if isinstance(key, tuple) else [key]))


def unwrapped(value: Any) -> Any:
    return value.array if isinstance(value, GpuArray) else value


def filled(out: GpuArray, result: ag.Array) -> GpuArray:
    if (out.shape, out.array.dtype) != (result.shape, result.dtype):
        raise TypeError(
            f"out must be {result.dtype.name} of shape {result.shape}, "
            f"not {out.dtype} of shape {out.shape}"
        )
    out.array[...] = result
    return out


def _add_operator(name: str) -> None:
    def forward(self: GpuArray, other: Any) -> GpuArray:
        return self._like(_arithmetic.combined(name, self.array, unwrapped(other)))

    def reflected(self: GpuArray, other: Any) -> GpuArray:
        return self._like(_arithmetic.combined(name, unwrapped(other), self.array))

    def in_place(self: GpuArray, other: Any) -> GpuArray:
        result = _arithmetic.combined(name, self.array, unwrapped(other))
        self.array[...] = ag.astype(result, self.array.dtype)
        return self

    for form, method in ("", forward), ("r", reflected), ("i", in_place):
        setattr(GpuArray, f"__{form}{name}__", method)


def _add_comparison(name: str) -> None:
    def method(self: GpuArray, other: Any) -> GpuArray:
        return self._like(_arithmetic.compared(name, self.array, unwrapped(other)))

    setattr(GpuArray, f"__{name}__", method)


def _add_unary(name: str) -> None:
    def method(self: GpuArray) -> Any:
        result = getattr(self.array, f"__{name}__")()
        return self._like(result) if isinstance(result, ag.Array) else result

    setattr(GpuArray, f"__{name}__", method)


for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor":
    _add_operator(_name)
for _name in "eq", "ne", "lt", "le", "gt", "ge":
    _add_comparison(_name)
for _name in "neg", "pos", "abs", "invert", "len", "bool", "float", "int", "str":
    _add_unary(_name)


def zeros(
    shape: Integers,
    dtype: Any = "float64",
    order: str = "C",
    context: Context = None,
    cls: type[GpuArray] | None = None,
) -> Any:
    return _new(ag.zeros(shape, numpy.dtype(dtype), device_of(context)), _order_named(order), cls)


empty = zeros


def array(
    proto: Any,
    dtype: Any = None,
    copy: bool = True,
    order: str | None = None,
    ndmin: int = 0,
    context: Context = None,
    cls: type[GpuArray] | None = None,
) -> Any:
    if not isinstance(proto, GpuArray):
        host = numpy.array(proto, dtype, ndmin=ndmin)
        return _new(ag.asarray(host, device=device_of(context)), _order_named(order), cls)
    source = proto[(None,) * (ndmin - proto.ndim)] if ndmin > proto.ndim else proto
    dtype, context = source.dtype if dtype is None else numpy.dtype(dtype), context or proto.context
    lies_as_asked = order in (None, "A") or source._layout.flags[source._order(order)]
    if copy or not lies_as_asked or (dtype, context) != (source.dtype, source.context):
        converted = ag.astype(source.array.to_device(context.device), dtype)
        return _new(converted, source._order(order), cls or type(proto))
    return (
        source if cls in (None, type(source)) else source._view(source.array, source._layout, cls)
    )


def asarray(a: Any, dtype: Any = None, order: str = "A", context: Context = None) -> Any:
    return array(a, dtype, False, order, context=context, cls=GpuArray)


def ascontiguousarray(a: Any, dtype: Any = None, context: Context = None) -> Any:
    return array(a, dtype, False, "C", 1, context)


def asfortranarray(a: Any, dtype: Any = None, context: Context = None) -> Any:
    return array(a, dtype, False, "F", 1, context)


def concatenate(arys: Iterable[Any], axis: int = 0, context: Context = None) -> GpuArray:
    parts = [asarray(each, context=context) for each in arys]
    dtype = numpy.result_type(*(each.dtype for each in parts))
    return GpuArray(ag.concat([ag.astype(each.array, dtype) for each in parts], axis))
