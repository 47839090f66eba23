"""The tensor class of this backend, and conversions between tensors and arrays."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
from keras.src import tree
from keras.src.backend.common import dtypes
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.variables import Variable
from keras.src.backend.common.variables import standardize_dtype as standardize_dtype
from keras.src.backend.config import floatx

import anygpu as ag
from anygpu._front_ends import ThreadState
from anygpu.keras.backend import failures

Like = Any  # a tensor, a variable, an array of ours or NumPy's, a list or a number
Axes = int | tuple[int, ...] | list[int] | None
Function = Callable[..., Any]

_NUMBER_TYPES = {bool: "bool", int: "int32", complex: "complex64"}
_PARTS = {complex: float, "complex64": "float32", "complex128": "float64"}


class _Placement(ThreadState):
    device: ag.Device | None = None


placement = _Placement()


class _Interception(ThreadState):
    """The current interceptor. It is called with each operation and its arguments, and runs it."""

    interceptor: Function | None = None


interception = _Interception()


def wrapped(result: Any) -> Any:
    if isinstance(result, ag.Array):
        return Tensor(result)
    if isinstance(result, tuple | list):
        return (list if isinstance(result, list) else tuple)(map(wrapped, result))
    return result


def op(function: Function) -> Function:
    """Makes a backend operation: it can be intercepted, and its arrays are returned as tensors."""

    @functools.wraps(function)
    def giving_tensors(*args: Any, **kwargs: Any) -> Any:
        if (interceptor := interception.interceptor) is None:
            return wrapped(function(*args, **kwargs))
        with interception.override(interceptor=None):
            return wrapped(interceptor(function, args, kwargs))

    return giving_tensors


def _operator(name: str, is_reflected: bool = False) -> Function:
    def method(self: "Tensor", *other: Any) -> Any:
        if other and (other[0] is None or isinstance(other[0], KerasTensor | str)):
            return NotImplemented
        function = getattr(sys.modules["anygpu.keras.backend.numpy"], name)
        return function(*other, self) if is_reflected else function(self, *other)

    return method


def _binary(name: str) -> tuple[Function, Function]:
    return _operator(name), _operator(name, is_reflected=True)


def _of_array(name: str) -> Function:
    return lambda self, *arguments: getattr(self.array, name)(*arguments)


class Tensor:
    """An immutable array whose operators promote types as Keras does."""

    __array_priority__ = 200
    __hash__ = object.__hash__

    def __init__(self, array: ag.Array) -> None:
        self.array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    ndim = property(lambda self: self.array.ndim)
    size = property(lambda self: self.array.size)
    device = property(lambda self: self.array.device)
    T = property(lambda self: Tensor(self.array.T))

    def numpy(self) -> Any:
        failures.raise_if_any()
        host = self.array.numpy()
        return host.astype(ml_dtypes.bfloat16) if self.array.dtype is ag.bfloat16 else host

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Unlike numpy(), this refuses a tensor whose gradient NumPy would lose."""
        failures.raise_if_any()
        own = ml_dtypes.bfloat16 if self.dtype is ag.bfloat16 else self.dtype.name
        return self.array.__array__().astype(own if dtype is None else dtype, copy=False)

    @op
    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        return self.array[tuple(array(each) if holds_tensors(each) else each for each in parts)]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self.array)))

    def __repr__(self) -> str:
        return repr(self.array)

    def astype(self, dtype: Any) -> "Tensor":
        return tensor(self, dtype)

    def reshape(self, *shape: Any) -> "Tensor":
        return Tensor(self.array.reshape(*shape))

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide")
    __mod__, __rmod__ = _binary("mod")
    __pow__, __rpow__ = _binary("power")
    __matmul__, __rmatmul__ = _binary("matmul")
    __and__, __rand__ = _binary("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__ = _binary("left_shift")
    __rshift__, __rrshift__ = _binary("right_shift")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("copy"), _operator("abs")
    __invert__ = _operator("bitwise_invert")
    __bool__, __float__, __int__ = map(_of_array, ("__bool__", "__float__", "__int__"))
    __index__, __len__, __format__ = map(_of_array, ("__index__", "__len__", "__format__"))
    __complex__ = _of_array("__complex__")
    item, tolist = _of_array("item"), _of_array("tolist")


class Float8Tensor(Tensor):
    """Emulates float8: the array holds the rounded values in float32."""

    def __init__(self, wide: ag.Array, name: str) -> None:
        self._dtype = np.dtype(getattr(ml_dtypes, name))
        info = ml_dtypes.finfo(self._dtype)
        fixed = ag.stop_gradient(wide)
        size = ag.abs(fixed)
        exponent = ag.floor(ag.log2(ag.clip(size, float(info.smallest_normal), float(info.max))))
        spacing = 2.0 ** (exponent - info.nmant)
        # As for any cast between floats, the gradient passes through.
        rounded = ag.round(fixed / spacing) * spacing + ag.where(size < ag.inf, wide - fixed, 0)
        beyond = wide * ag.inf if name == "float8_e5m2" else ag.nan
        super().__init__(ag.where(ag.abs(rounded) > float(info.max), beyond, rounded))

    @property
    def dtype(self) -> Any:
        return self._dtype

    def numpy(self) -> Any:
        return self.array.numpy().astype(self._dtype)


def dtype_name(x: Like) -> str:
    return getattr(getattr(x, "dtype", None), "name", "")


def is_number(x: Like) -> bool:
    return type(x) in (bool, int, float, complex)


def is_text(x: Like) -> bool:
    """Strings stay on the host, for the layers that look them up."""
    return isinstance(x, str | bytes) or (isinstance(x, np.ndarray) and x.dtype.kind in "OUS")


def holds_tensors(x: Like) -> bool:
    items = tree.flatten(x) if isinstance(x, list | tuple) else (x,)
    return any(isinstance(each, Tensor | Variable | ag.Array) for each in items)


def narrowed(host: Any) -> Any:
    """Converts 64-bit data to 32 bits, unless its integers do not fit or floatx is float64."""
    if host.dtype.itemsize < 8 or (host.dtype.kind in "fc" and floatx() == "float64"):
        return host
    if host.dtype.kind == "c":
        return host.astype("complex64", copy=False)
    narrow = host.astype(f"{host.dtype.kind}4")
    return narrow if host.dtype.kind == "f" or (narrow == host).all() else host


@functools.cache  # dtype.name takes microseconds, and is needed for each batch
def _name_of(dtype: np.dtype[Any]) -> str:
    return str(standardize_dtype(dtype))


def _from_host(x: Like, dtype: str | None) -> ag.Array:
    if holds_tensors(x):
        parts = [array(each, dtype) for each in x]
        return ag.stack(promoted(*parts))
    host = np.asarray(x)
    if host.dtype.kind in "OUS":
        raise TypeError(f"cannot make a tensor of numbers from {x!r}")
    if dtype is None:
        is_plain = not hasattr(x, "dtype") and host.dtype == np.float64
        host = narrowed(host)
        dtype = floatx() if is_plain else _name_of(host.dtype)
    host = host.astype("float32" if dtype == "bfloat16" else dtype, copy=False)
    return ag.astype(ag.asarray(host, device=placement.device), dtype, copy=False)


def array(x: Like, dtype: Any = None) -> ag.Array:
    if isinstance(x, Variable):
        x = x.value
    if isinstance(x, Tensor):
        x = x.array
    name = None if dtype is None else standardize_dtype(dtype)
    if isinstance(x, ag.Array):
        return x if name is None or name == x.dtype.name else ag.astype(x, name)
    if type(x) in (bool, float, complex) or (type(x) is int and 0 <= x < 128):
        return ag.full((), x, name or _NUMBER_TYPES.get(type(x)) or floatx(), placement.device)
    return _from_host(x, name)


def _saturated(x: ag.Array, dtype: str) -> ag.Array:
    limits = ag.iinfo(dtype)
    wide = at_least_float32(x)
    inside = ag.maximum(wide, float(limits.min)).astype(dtype)
    return ag.where(wide >= float(limits.max), limits.max, inside)


def tensor(x: Like, dtype: Any = None) -> Tensor:
    if isinstance(x, Variable):
        x = x.value
    name = dtype_name(x) if dtype is None else standardize_dtype(dtype)
    if isinstance(x, Tensor) and name == x.dtype.name:
        return x
    if isinstance(x, ag.Array):
        x = x.copy()  # its owner may assign to it
    if name in dtypes.FLOAT8_TYPES:
        return Float8Tensor(array(x, "float32"), name)
    if isinstance(x, Tensor) and x.array.dtype.kind == "f" and "int" in name:
        return Tensor(_saturated(x.array, name))
    if isinstance(x, Tensor) and x.array.dtype.kind == "c" and name not in ("bool", *_PARTS):
        return tensor(x.array.real, name)  # as on Keras's other backends
    return Tensor(array(x, dtype))


@op
def convert(x: Like, dtype: Any = None) -> Tensor:
    """tensor(), as an operation that can be intercepted."""
    return tensor(x, dtype)


def common_type(*kinds: Any) -> str:
    """Keras's type promotion, except that a 64-bit operand keeps the result in 64 bits."""
    if any(each in _PARTS for each in kinds):
        real = common_type(*(_PARTS.get(each, each) for each in kinds))
        return "complex128" if real == "float64" else "complex64"
    name: str = dtypes.result_type(*kinds)
    wide = name.replace("32", "64")
    return wide if wide in kinds else name


def promoted(*operands: Like, at_least: Any = bool) -> list[Any]:
    """Converts the operands to arrays of one type. Python numbers beside an array stay numbers."""
    if any(isinstance(each, Float8Tensor) for each in operands):
        raise TypeError("anygpu does not compute in float8. Cast to another type first")
    has_array = not all(map(is_number, operands))
    items = [each if has_array and is_number(each) else array(each) for each in operands]
    kinds = [each.dtype.name if isinstance(each, ag.Array) else type(each) for each in items]
    dtype = common_type(*kinds) if at_least is bool else common_type(*kinds, at_least)
    return [array(each, dtype) if isinstance(each, ag.Array) else each for each in items]


def arrays(*operands: Like, at_least: Any = bool) -> list[ag.Array]:
    items = promoted(*operands, at_least=at_least)
    model = next(each for each in items if isinstance(each, ag.Array))
    return [ag.asarray(each, model.dtype, device=model.device) for each in items]


def at_least_float32(x: ag.Array) -> ag.Array:
    return x.astype(ag.result_type(x, ag.float32), copy=False)


def floats(x: Like) -> ag.Array:
    own = array(x)
    return own if own.dtype.kind in "fc" else array(own, common_type(own.dtype.name, float))


def integers(given: Any) -> Any:
    """Converts a shape or axes from any container or tensor to Python ints."""
    if isinstance(given, list | tuple):
        return tuple(None if each is None else int(each) for each in given)
    if isinstance(given, Tensor | Variable | ag.Array):
        given = given.numpy()
    return None if given is None else np.asarray(given).astype(int).tolist()


def axes_of(axis: Axes, rank: int) -> tuple[int, ...]:
    """Returns the axes as a tuple. None means all of them."""
    if axis is None:
        return tuple(range(rank))
    return (axis,) if isinstance(axis, int) else tuple(axis)


def known(x: Like) -> Any:
    """Returns the value of a scalar, or None if it is being traced."""
    try:
        return x if is_number(x) else array(x).item()
    except TypeError:
        return None


def check_choice(name: str, given: object, choices: Any) -> None:
    if given not in choices:
        raise ValueError(
            f"Invalid value for argument `{name}`. Expected one of {tuple(choices)}, not {given!r}"
        )
