"""Arithmetic, comparisons and casts."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _formulas, _special
from anygpu._checks import check
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    alike,
    apply,
    apply_on_host,
    convert_to_tensor,
    elementwise,
    require_rank,
    typed,
)
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Shortcut, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops.indexed_slices import IndexedSlices, mapped
from anygpu.tf1._sparse.tensors import SparseTensor

Op = Callable[..., Tensor]
_FLOATS, _NUMBERS, _BOOLS = Takes.FLOATS, Takes.NUMBERS, Takes.BOOLS
_KEEPING_SPARSE = "Abs", "Neg", "Sign", "Square", "Sqrt", "Tanh", "Erf"


def _unary(kind: str, function: Function, takes: Takes = _FLOATS, **options: Any) -> Op:
    def op(x: Any, name: Name = None) -> Tensor:
        if isinstance(x, SparseTensor) and kind in _KEEPING_SPARSE:
            return x.mapped(op)  # type: ignore[return-value]
        return elementwise(kind, function, [x], name, takes=takes, **options)

    return op


def _binary(
    kind: str, function: Function, takes: Takes = _NUMBERS, on_strings: Any = None, **options: Any
) -> Op:
    def op(x: Any, y: Any, name: Name = None) -> Tensor:
        pair = alike(kind, [x, y])
        if pair[0].dtype is not dtypes.string or on_strings is None:
            return elementwise(kind, function, pair, name, takes=takes, **options)
        own = dtypes.as_dtype(options.get("dtype", dtypes.string))
        return apply_on_host(kind, on_strings, pair, own, inference.broadcast(kind, pair), name)

    return op


def _division(kind: str, on_integers: Function, on_floats: Function, **options: Any) -> Op:
    def unchecked(x: ag.Array, y: ag.Array) -> Any:
        return (on_floats if x.dtype.kind == "f" else on_integers)(x, y)

    def checked(x: ag.Array, y: ag.Array) -> Any:
        return on_integers(x, check(y, y != 0, f"{kind}: integer division by zero"))

    def op(x: Any, y: Any, name: Name = None) -> Tensor:
        pair = alike(kind, [x, y])
        divisor = pair[1].constant
        may_fail = pair[0].dtype.is_integer and (divisor is None or not divisor.all())
        function = checked if may_fail else unchecked
        return elementwise(kind, function, pair, name, takes=_NUMBERS, **options)

    return op


def _keeping_zeros(function: Function, derivative: Function) -> Function:
    """Keeps a zero gradient zero even where the derivative is not finite, as TensorFlow does.

    Scripts rely on that when they mask the result of sqrt. `derivative` takes the result.
    """

    @ag.custom_gradient
    def with_rule(x: ag.Array) -> Any:
        y = function(x)

        def rule(gradient: ag.Array) -> Any:
            is_masked = (gradient == 0) & ~ag.isfinite(derivative(y))
            return gradient * derivative(ag.where(is_masked, 1, y))

        return y, rule

    return with_rule


def _extreme(keeps_first: Function) -> Function:
    """Makes maximum or minimum. The gradient goes to x at a tie, and to y at a NaN."""

    def chosen(x: ag.Array, y: ag.Array) -> ag.Array:
        if x.dtype.kind == "f":
            y = ag.where(ag.isnan(x), y + ag.nan, y)
        return ag.where(keeps_first(x, y), x, y)

    return chosen


abs, negative = _unary("Abs", ag.abs, _NUMBERS), _unary("Neg", ag.negative, _NUMBERS)
sign = _unary("Sign", lambda x: ag.where(ag.isnan(x), 0, ag.sign(x)), _NUMBERS)
square = _unary("Square", ag.square, _NUMBERS)
reciprocal = _unary("Reciprocal", _keeping_zeros(ag.reciprocal, lambda y: -y * y))
sqrt = _unary("Sqrt", _keeping_zeros(ag.sqrt, lambda y: 0.5 / y))
rsqrt = _unary("Rsqrt", _keeping_zeros(ag.rsqrt, lambda y: -0.5 * y * y * y))
exp, expm1, log1p = _unary("Exp", ag.exp), _unary("Expm1", ag.expm1), _unary("Log1p", ag.log1p)
sin, cos, tan = _unary("Sin", ag.sin), _unary("Cos", ag.cos), _unary("Tan", ag.tan)
asin, acos, atan = _unary("Asin", ag.asin), _unary("Acos", ag.acos), _unary("Atan", ag.atan)
sinh, cosh, tanh = _unary("Sinh", ag.sinh), _unary("Cosh", ag.cosh), _unary("Tanh", ag.tanh)
asinh, acosh = _unary("Asinh", ag.asinh), _unary("Acosh", ag.acosh)
atanh, erf, erfc = _unary("Atanh", ag.atanh), _unary("Erf", ag.erf), _unary("Erfc", ag.erfc)
sigmoid = _unary("Sigmoid", ag.nn.sigmoid)
log_sigmoid = _unary("LogSigmoid", ag.nn.log_sigmoid)
floor = _unary("Floor", ag.floor, has_gradient=False)
ceil = _unary("Ceil", ag.ceil, has_gradient=False)
round = _unary("Round", ag.round, _NUMBERS, has_gradient=False)
rint = _unary("Rint", ag.round, has_gradient=False)
is_nan, is_inf = _unary("IsNan", ag.isnan, dtype=bool), _unary("IsInf", ag.isinf, dtype=bool)
is_finite = _unary("IsFinite", ag.isfinite, dtype=bool)
lgamma, digamma = _unary("Lgamma", _special.log_gamma), _unary("Digamma", _special.digamma)
logical_not = _unary("LogicalNot", ag.logical_not, _BOOLS)

add, subtract = _binary("Add", ag.add, on_strings=np.add), _binary("Sub", ag.subtract)
multiply = _binary("Mul", ag.multiply)
div, realdiv = _division("Div", ag.floor_divide, ag.divide), _binary("RealDiv", ag.divide, _FLOATS)
div_no_nan = _binary("DivNoNan", _formulas.divide_or_zero, _FLOATS)
# TensorFlow floors the rounded quotient, so 1.0 // 0.1 is 10, where NumPy has 9.
floordiv = floor_div = _division(
    "FloorDiv", ag.floor_divide, lambda x, y: ag.floor(x / y), has_gradient=False
)
mod = floormod = _division("FloorMod", ag.remainder, ag.remainder)
truncatediv = _division("TruncateDiv", lambda x, y: (x - ag.fmod(x, y)) // y, ag.divide)
truncatemod = _division("TruncateMod", ag.fmod, ag.fmod)
xlogy = _binary("Xlogy", lambda x, y: x * ag.log(ag.where(x == 0, 1, y)), _FLOATS)
xdivy = _binary("Xdivy", lambda x, y: x / ag.where(x == 0, 1, y), _FLOATS)
maximum = _binary("Maximum", _extreme(ag.greater_equal))
minimum = _binary("Minimum", _extreme(ag.less_equal))
squared_difference = _binary("SquaredDifference", lambda x, y: ag.square(x - y))
equal = _binary("Equal", ag.equal, Takes.ANYTHING, np.equal, dtype=bool)
not_equal = _binary("NotEqual", ag.not_equal, Takes.ANYTHING, np.not_equal, dtype=bool)
less, greater = _binary("Less", ag.less, dtype=bool), _binary("Greater", ag.greater, dtype=bool)
less_equal = _binary("LessEqual", ag.less_equal, dtype=bool)
greater_equal = _binary("GreaterEqual", ag.greater_equal, dtype=bool)
logical_and = _binary("LogicalAnd", ag.logical_and, _BOOLS)
logical_or = _binary("LogicalOr", ag.logical_or, _BOOLS)
logical_xor = _binary("LogicalXor", ag.logical_xor, _BOOLS)


def atan2(y: Any, x: Any, name: Name = None) -> Tensor:
    return elementwise("Atan2", ag.atan2, [y, x], name, takes=_FLOATS)


def _power(x: ag.Array, y: ag.Array) -> ag.Array:
    if x.dtype.kind != "f":
        return x ** check(y, y >= 0, "pow: integers have no negative powers; cast them to floats")
    # The exponent's gradient needs log(x). Where x is not positive it is zero, and not NaN.
    return x ** ag.where(x > 0, y, ag.stop_gradient(y))


def pow(x: Any, y: Any, name: Name = None) -> Tensor:
    pair = alike("Pow", [x, y])
    exponent = pair[1].constant
    is_plain = exponent is not None and not isinstance(y, Tensor) and (exponent >= 0).all()
    return elementwise("Pow", ag.pow if is_plain else _power, pair, name, takes=_NUMBERS)


def _log_softmax_behind(x: Tensor) -> Shortcut | None:
    """TensorFlow's optimizer rewrites log(softmax(z)), which underflows, as log_softmax(z)."""
    skipped = [x]
    while (op := skipped[-1].op).kind in ("Identity", "StopGradient"):
        skipped.append(op.inputs[0])
    if op.kind != "Softmax" or op.attributes.get("axis") is None:
        return None
    with control_dependencies([each for y in skipped for each in y.op.control_inputs]):
        result = apply(
            "LogSoftmax",
            ag.nn.log_softmax,
            op.inputs[:1],
            op.attributes["axis"],
            name="StableLog",
            shape=x.shape,
            has_gradient=all(y.op.kind != "StopGradient" for y in skipped),
        )
    return Shortcut(result, skipped)


def log(x: Any, name: Name = None) -> Tensor:
    tensor = convert_to_tensor(x)
    shortcut = _log_softmax_behind(tensor)
    result = elementwise("Log", ag.log, [tensor], name, takes=_FLOATS)
    result.op.shortcut = shortcut
    return result


def cast(x: Any, dtype: Any, name: Name = None) -> Tensor:
    if isinstance(x, IndexedSlices | SparseTensor):
        return x.mapped(lambda values: cast(values, dtype, name))  # type: ignore[return-value]
    tensor, own = convert_to_tensor(x), dtypes.as_dtype(dtype)
    if tensor.dtype is own:
        return tensor
    shortcut = None
    if tensor.constant is not None and tensor.dtype is dtypes.float64 and own is dtypes.float32:
        # Not every device has float64, so convert a constant on the host. The shortcut is not taken
        # if the constant is fed or differentiated.
        if tensor is not x:
            return convert_to_tensor(tensor.constant, own, name)
        with tensor.graph.as_default():
            shortcut = Shortcut(convert_to_tensor(tensor.constant, own), [tensor])
    if own is dtypes.string:
        raise TypeError(f"cast cannot make strings of {tensor}; use tf.as_string")
    # A float that is too large for a short integer wraps around, as on TensorFlow's CPU.
    wraps = tensor.dtype.is_floating and own.is_integer and own.size < 4
    function = (lambda y: ag.astype(y, "int32")) if wraps else ag.asarray
    result = apply("Cast", function, [tensor], name=name, dtype=own, shape=tensor.shape)
    result.op.shortcut = shortcut
    return result


def _caster(dtype: dtypes.DType, default_name: str) -> Op:
    return lambda x, name=default_name: cast(x, dtype, name)


to_float, to_double = _caster(dtypes.float32, "ToFloat"), _caster(dtypes.float64, "ToDouble")
to_int32, to_int64 = _caster(dtypes.int32, "ToInt32"), _caster(dtypes.int64, "ToInt64")


def saturate_cast(value: Any, dtype: Any, name: Name = None) -> Tensor:
    x, own = convert_to_tensor(value), dtypes.as_dtype(dtype)
    if x.dtype.min < own.min:
        x = maximum(x, own.min)
    if x.dtype.max > own.max:
        x = minimum(x, own.max)
    return cast(x, own, name)


def truediv(x: Any, y: Any, name: Name = None) -> Tensor:
    pair = alike("RealDiv", [x, y])
    if pair[0].dtype.is_integer:
        pair = [cast(each, "float32" if each.dtype.size < 4 else "float64") for each in pair]
    return elementwise("RealDiv", ag.divide, pair, name or "truediv", takes=_FLOATS)


divide = truediv


def scalar_mul(scalar: Any, x: Any, name: Name = None) -> Any:
    require_rank(convert_to_tensor(scalar), "scalar_mul: the factor", 0)
    return mapped(lambda values: multiply(scalar, values, name), x)


def add_n(inputs: Sequence[Any], name: Name = None) -> Tensor:
    def total(*terms: ag.Array) -> ag.Array:
        if len(shapes := {x.shape for x in terms}) > 1:
            raise ValueError(f"add_n: the shapes {sorted(shapes)} differ; + would broadcast them")
        return functools.reduce(ag.add, terms)

    if not inputs:
        raise ValueError("add_n: needs at least one tensor")
    terms = [typed("AddN", x, _NUMBERS) for x in alike("AddN", list(inputs))]
    shape = functools.reduce(TensorShape.merge_with, (x.shape for x in terms))
    return apply("AddN", total, terms, name=name, shape=shape)


def accumulate_n(
    inputs: Sequence[Any], shape: Any = None, tensor_dtype: Any = None, name: Name = None
) -> Tensor:
    total = convert_to_tensor(add_n(inputs, name), tensor_dtype)
    total.set_shape(shape)
    return total


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: Name = None) -> Any:
    def clipped(x: Tensor) -> Tensor:
        result = maximum(minimum(x, clip_value_max), clip_value_min, name or "clip_by_value")
        x.shape.assert_is_compatible_with(result.shape)
        return result

    return mapped(clipped, t)
