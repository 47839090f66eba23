"""Data types, and the functions that inspect and convert them."""

from __future__ import annotations

import builtins
import functools
from typing import Any, NamedTuple

from anygpu._core import Array, functions, private
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike

__all__ = [
    "DType",
    "astype",
    "bfloat16",
    "bool",
    "can_cast",
    "complex64",
    "complex128",
    "dtype",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class DType:
    """An element type, such as `float32`. It compares equal to its name and to NumPy's dtype.

    It has a `name`, an `itemsize` in bytes, and a `kind`: b, i, u, f or c, as in NumPy. Use `dtype`
    to look one up.
    """

    def __init__(self, name: str, kind: str, itemsize: int) -> None:
        self.name = name
        self.kind = kind
        self.itemsize = itemsize

    @property
    def dtype(self) -> Any:
        """NumPy's dtype of the same name. NumPy accepts a DType through this attribute."""
        import numpy

        return numpy.dtype(self.name)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        if isinstance(other, type):
            return self is BY_PYTHON_TYPE.get(other) or self.name == other.__name__
        return self.name == (other if isinstance(other, str) else getattr(other, "name", None))

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"anygpu.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype, (self.name,)


bool = DType("bool", "b", 1)
int8, int16, int32, int64 = (DType(f"int{8 * size}", "i", size) for size in (1, 2, 4, 8))
uint8, uint16, uint32, uint64 = (DType(f"uint{8 * size}", "u", size) for size in (1, 2, 4, 8))
float16, float32, float64 = (DType(f"float{8 * size}", "f", size) for size in (2, 4, 8))
bfloat16 = DType("bfloat16", "f", 2)
complex64, complex128 = (DType(f"complex{8 * size}", "c", size) for size in (8, 16))

# In the order of the engine's enum.
INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
ALL = (bool, *INTEGERS, float16, bfloat16, float32, float64, complex64, complex128)
REAL_TYPES = {complex64: float32, complex128: float64}
BY_NAME = {each.name: each for each in ALL}
BY_PYTHON_TYPE: dict[type, DType] = {
    builtins.bool: bool,
    int: int64,
    float: float32,
    complex: complex64,
}
KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def dtype(given: DTypeLike) -> DType:
    """Returns the DType for a name, a NumPy type, or Python's bool, int, float or complex.

    Python's int means int64, its float float32, and its complex complex64.
    """
    if isinstance(given, DType):
        return given
    if isinstance(given, str) and given in BY_NAME:
        return BY_NAME[given]
    if isinstance(given, type) and given in BY_PYTHON_TYPE:
        return BY_PYTHON_TYPE[given]
    import numpy

    return _from_numpy(numpy.dtype(given))


@functools.cache  # numpy.dtype.name takes microseconds
def _from_numpy(given: Any) -> DType:
    name = given.name
    if name not in BY_NAME:
        raise TypeError(f"anygpu has no type {name}, only {', '.join(BY_NAME)}")
    return BY_NAME[name]


def _dtype_of(given: Any) -> DType:
    return given.dtype if isinstance(given, Array) else dtype(given)


class FloatInfo(NamedTuple):
    """The limits of a floating-point type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DTypeLike, /) -> FloatInfo:
    """Returns the `bits`, `eps`, `max`, `min` and `smallest_normal` of a floating-point type."""
    own = _dtype_of(type)
    own = REAL_TYPES.get(own, own)
    if own.kind != "f":
        raise ValueError(f"finfo: {own} is not a float")
    digits, exponent = {
        float16: (10, 15),
        bfloat16: (7, 127),
        float32: (23, 127),
        float64: (52, 1023),
    }[own]
    largest = (2 - 2.0**-digits) * 2.0**exponent
    return FloatInfo(8 * own.itemsize, 2.0**-digits, largest, -largest, 2.0 ** (1 - exponent), own)


def iinfo(type: DTypeLike, /) -> IntegerInfo:
    """Returns the `bits`, `max` and `min` of an integer type."""
    own = _dtype_of(type)
    if own.kind not in "iu":
        raise ValueError(f"iinfo: {own} is not an integer")
    bits = 8 * own.itemsize
    lowest = -(1 << bits - 1) if own.kind == "i" else 0
    return IntegerInfo(bits, lowest + (1 << bits) - 1, lowest, own)


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Tests whether `dtype` is of a kind, which is a name, a dtype or a tuple of those.

    The names are "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" and "numeric".
    """
    own = _dtype_of(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(own, each) for each in kind)
    if not isinstance(kind, str):
        return own is _dtype_of(kind)
    if kind not in KINDS:
        raise ValueError(f"isdtype: the kinds are {', '.join(KINDS)}, not {kind!r}")
    return own.kind in KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Returns the type that the arguments are promoted to, by NumPy's rules.

    A Python number counts only if it is of a higher kind, such as a float among integers.
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type: needs an array or a type")
    return private.result_type(
        each
        if isinstance(each, int | float | complex | Array)
        else functions.zeros((), _dtype_of(each), "cpu")
        for each in arrays_and_dtypes
    )


def can_cast(from_: DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Tests whether type promotion allows a cast from `from_` to `to`."""
    return private.promote_types(_dtype_of(from_), to) is dtype(to)


def astype(
    x: ArrayLike,
    dtype: DTypeLike,
    /,
    *,
    copy: builtins.bool = True,
    device: DeviceLike | None = None,
) -> Array:
    """Converts `x` to `dtype`, and moves it to `device` if one is given.

    With `copy=False` an array that needs no change is returned as it is.
    """
    if not copy and isinstance(x, Array) and x.dtype == dtype:
        return x if device is None else private.to_device(x, device)
    if device is None:
        return private.astype(x, dtype)
    # One of the two devices may lack float64, so convert on the side that needs it.
    if _dtype_of(dtype) in (float64, complex128):
        return private.astype(private.to_device(x, device), dtype)
    return private.to_device(private.astype(x, dtype), device)
