"""TensorFlow's names for the types of elements."""

import builtins
from typing import Any

import numpy as np

import anygpu as ag


class DType:
    def __init__(self, name: str, as_datatype_enum: int) -> None:
        self.name = name
        self.as_datatype_enum = as_datatype_enum
        # NumPy has no bfloat16, so the host holds it as float32.
        self.host = np.dtype({"string": "object", "bfloat16": "float32"}.get(name, name))
        self.as_numpy_dtype = self.host.type
        self.base_dtype = self.real_dtype = self
        self.is_bool = name == "bool"
        self.is_floating = self.host.kind == "f"
        self.is_integer = self.host.kind in "iu"
        self.is_unsigned = self.host.kind == "u"
        self.is_complex = self.is_quantized = self._is_ref_dtype = False
        self.is_numpy_compatible = True

    @property
    def size(self) -> int:
        return ag.dtype(self.name).itemsize

    @property
    def min(self) -> float:
        return ag.finfo(self.name).min if self.is_floating else ag.iinfo(self.name).min

    @property
    def max(self) -> float:
        return ag.finfo(self.name).max if self.is_floating else ag.iinfo(self.name).max

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


float32, float64 = DType("float32", 1), DType("float64", 2)
float16, bfloat16 = DType("float16", 19), DType("bfloat16", 14)
int8, int16 = DType("int8", 6), DType("int16", 5)
int32, int64 = DType("int32", 3), DType("int64", 9)
uint8, uint16 = DType("uint8", 4), DType("uint16", 17)
uint32, uint64 = DType("uint32", 22), DType("uint64", 23)
bool, string = DType("bool", 10), DType("string", 7)
half, double = float16, float64

_BY_NAME = {name: each for name, each in dict(globals()).items() if isinstance(each, DType)}
_BY_NAME["float"] = float32
_BY_NUMBER = {each.as_datatype_enum: each for each in _BY_NAME.values()}
_REFERENCE = 100  # is added to the number of a variable's type


def as_dtype(type_value: Any) -> DType:
    if isinstance(type_value, DType):
        return type_value
    if type_value is float:
        return float32
    if isinstance(type_value, str) and type_value in _BY_NAME:
        return _BY_NAME[type_value]
    if isinstance(type_value, str) and type_value.endswith("_ref"):
        return as_dtype(type_value.removesuffix("_ref"))
    if type(type_value) is int:
        if type_value % _REFERENCE in _BY_NUMBER:
            return _BY_NUMBER[type_value % _REFERENCE]
    elif type_value is not None:
        host = np.dtype(type_value)
        if host.kind in "OSU":
            return string
        if host.name in _BY_NAME:
            return _BY_NAME[host.name]
    raise TypeError(f"anygpu has no type {type_value!r}, only {', '.join(_BY_NAME)}")
