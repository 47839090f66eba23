"""Arithmetic, comparisons and casts."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    alike,
    apply,
    convert_to_tensor,
    elementwise,
    on_the_host,
)
from anygpu.tf1._graph.nodes import Tensor

Op = Callable[..., Tensor]


def _unary(kind: str, function: Function, dtype: Any = None) -> Op:
    def op(x: Any, name: Name = None) -> Tensor:
        return elementwise(kind, function, [x], name, dtype)

    return op


def _binary(kind: str, function: Function, dtype: Any = None, on_strings: Any = None) -> Op:
    def op(x: Any, y: Any, name: Name = None) -> Tensor:
        pair = alike(kind, [x, y])
        if pair[0].dtype is not dtypes.string or on_strings is None:
            return elementwise(kind, function, pair, name, dtype)
        own = dtypes.as_dtype(dtype or dtypes.string)
        types = [(own, inference.broadcast(kind, pair))]
        return on_the_host(
            kind, lambda a, b: [np.asarray(on_strings(a, b), own.host)], pair, types, name
        ).outputs[0]

    return op


def _on_floats(function: Function) -> Function:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _quotient(x: ag.Array, y: ag.Array) -> ag.Array:
    return x / y if x.dtype.kind == "f" else x // y


def _quotient_or_zero(x: ag.Array, y: ag.Array) -> ag.Array:
    return ag.where(y == 0, 0, x / ag.where(y == 0, 1, y))


def _extreme(keeps_first: Function) -> Function:
    """At a tie the whole gradient goes to the first."""
    return lambda x, y: ag.where(keeps_first(x, y) | ag.isnan(x), x, y)


abs, negative, sign = _unary("Abs", ag.abs), _unary("Neg", ag.negative), _unary("Sign", ag.sign)
square, reciprocal = _unary("Square", ag.square), _unary("Reciprocal", ag.reciprocal)
sqrt, rsqrt = _unary("Sqrt", ag.sqrt), _unary("Rsqrt", ag.rsqrt)
exp, expm1 = _unary("Exp", ag.exp), _unary("Expm1", ag.expm1)
log, log1p = _unary("Log", ag.log), _unary("Log1p", ag.log1p)
sin, cos, tan = _unary("Sin", ag.sin), _unary("Cos", ag.cos), _unary("Tan", ag.tan)
asin, acos, atan = _unary("Asin", ag.asin), _unary("Acos", ag.acos), _unary("Atan", ag.atan)
sinh, cosh, tanh = _unary("Sinh", ag.sinh), _unary("Cosh", ag.cosh), _unary("Tanh", ag.tanh)
asinh, acosh = _unary("Asinh", ag.asinh), _unary("Acosh", ag.acosh)
atanh, erf, erfc = _unary("Atanh", ag.atanh), _unary("Erf", ag.erf), _unary("Erfc", ag.erfc)
sigmoid = _unary("Sigmoid", ag.nn.sigmoid)
log_sigmoid = _unary("LogSigmoid", lambda x: -ag.nn.softplus(-x))
floor, ceil = _unary("Floor", ag.floor), _unary("Ceil", ag.ceil)
round = rint = _unary("Round", _on_floats(ag.round))
is_nan, is_inf = _unary("IsNan", ag.isnan, bool), _unary("IsInf", ag.isinf, bool)
is_finite, logical_not = _unary("IsFinite", ag.isfinite, bool), _unary("LogicalNot", ag.logical_not)

add, subtract = _binary("Add", ag.add, on_strings=np.add), _binary("Sub", ag.subtract)
multiply, pow = _binary("Mul", ag.multiply), _binary("Pow", ag.pow)
div = realdiv = _binary("Div", _quotient)
div_no_nan = _binary("DivNoNan", _quotient_or_zero)
floordiv = floor_div = _binary("FloorDiv", ag.floor_divide)
mod = floormod = _binary("FloorMod", ag.remainder)
maximum = _binary("Maximum", _extreme(ag.greater_equal))
minimum = _binary("Minimum", _extreme(ag.less_equal))
atan2 = _binary("Atan2", ag.atan2)
squared_difference = _binary("SquaredDifference", lambda x, y: ag.square(x - y))
equal = _binary("Equal", ag.equal, bool, np.equal)
not_equal = _binary("NotEqual", ag.not_equal, bool, np.not_equal)
less, less_equal = _binary("Less", ag.less, bool), _binary("LessEqual", ag.less_equal, bool)
greater = _binary("Greater", ag.greater, bool)
greater_equal = _binary("GreaterEqual", ag.greater_equal, bool)
logical_and, logical_or = _binary("LogicalAnd", ag.logical_and), _binary("LogicalOr", ag.logical_or)
logical_xor = _binary("LogicalXor", ag.logical_xor)


def cast(x: Any, dtype: Any, name: Name = None) -> Tensor:
    tensor = convert_to_tensor(x)
    if tensor.dtype == dtype:
        return tensor
    if tensor.constant is not None and tensor.dtype is dtypes.float64 and dtype == dtypes.float32:
        return convert_to_tensor(tensor.constant, dtype, name)  # not every device has float64
    return apply("Cast", ag.asarray, [tensor], name=name, dtype=dtype, shape=tensor.shape)


def _caster(dtype: dtypes.DType) -> Op:
    return lambda x, name=None: cast(x, dtype, name)


to_float, to_double = _caster(dtypes.float32), _caster(dtypes.float64)
to_int32, to_int64 = _caster(dtypes.int32), _caster(dtypes.int64)


def saturate_cast(value: Any, dtype: Any, name: Name = None) -> Tensor:
    x, own = convert_to_tensor(value), dtypes.as_dtype(dtype)
    ends = max(x.dtype.min, own.min), min(x.dtype.max, own.max)
    return cast(clip_by_value(x, *ends), own, name)


def truediv(x: Any, y: Any, name: Name = None) -> Tensor:
    pair = alike("RealDiv", [x, y])
    if pair[0].dtype.is_integer:
        pair = [cast(each, "float32" if each.dtype.size < 4 else "float64") for each in pair]
    return elementwise("RealDiv", ag.divide, pair, name or "truediv")


divide = truediv


def scalar_mul(scalar: Any, x: Any, name: Name = None) -> Tensor:
    return multiply(scalar, x, name)


def add_n(inputs: Sequence[Any], name: Name = None) -> Tensor:
    if not inputs:
        raise ValueError("add_n: needs at least one tensor")
    return elementwise("AddN", lambda *x: functools.reduce(ag.add, x), list(inputs), name)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: Name = None) -> Tensor:
    return maximum(minimum(t, clip_value_max), clip_value_min, name or "clip_by_value")
