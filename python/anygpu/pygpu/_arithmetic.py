"""pygpu's operators, which promote types as NumPy 1 does, and divide as C does."""

import operator
from typing import Any

import numpy

import anygpu as ag

_RANK_OF_KIND = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def scalar(value: Any, dtype: Any, device: ag.Device) -> ag.Array:
    """Converts a kernel's scalar argument to its declared type."""
    return ag.asarray(numpy.asarray(value, dtype), device=device)


def _dtype(x: Any) -> Any:
    return numpy.dtype(x.dtype.name) if isinstance(x, ag.Array) else numpy.asarray(x).dtype


def _common_type(array: ag.Array, other: Any) -> Any:
    """Value-based promotion: a scalar of no higher kind widens the type only as its value needs."""
    own, theirs = _dtype(array), _dtype(other)
    is_scalar = not isinstance(other, ag.Array) and numpy.ndim(other) == 0
    if is_scalar and _RANK_OF_KIND[theirs.kind] <= _RANK_OF_KIND[own.kind]:
        fits_signed = own.kind == "i" and other >= 0
        theirs = numpy.min_scalar_type(-1 - int(other) if fits_signed else other)
    return numpy.result_type(own, theirs)


def _converted(dtype: Any, device: ag.Device, *operands: Any) -> list[ag.Array]:
    return [
        ag.astype(x, dtype)
        if isinstance(x, ag.Array)
        else ag.asarray(numpy.asarray(x).astype(dtype), device=device)
        for x in operands
    ]


def combined(name: str, a: Any, b: Any) -> ag.Array:
    array, other = (a, b) if isinstance(a, ag.Array) else (b, a)
    dtype = _common_type(array, other)
    if name == "truediv" and dtype.kind not in "fc":
        dtype = numpy.dtype("float64")
    a, b = _converted(dtype, array.device, a, b)
    if name == "mod":
        return ag.fmod(a, b)
    if name == "floordiv":  # integers round towards zero
        return ag.floor(a / b) if dtype.kind == "f" else ag.floor_divide(a - ag.fmod(a, b), b)
    return getattr(operator, f"__{name}__")(a, b)  # type: ignore[no-any-return]


def compared(name: str, array: ag.Array, other: Any) -> ag.Array:
    """Compares in float64 if the other operand has that type and the device supports it."""
    is_double = _dtype(other) == "float64" and array.device.has_float64
    dtype = "float64" if is_double else _common_type(array, other)
    return getattr(operator, name)(*_converted(dtype, array.device, array, other))  # type: ignore[no-any-return]
