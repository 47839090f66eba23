"""Arithmetic, comparisons, and activations with their gradients."""

import math
from typing import Any

import torch

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.torch._conversion import Format, to_tensors
from anygpu.torch._dispatch import Function, Result, elementwise, kernel, rule
from anygpu.torch._dtypes import OURS, as_element, as_number, cast, promoted, widened
from anygpu.torch._ops.backward import gradient
from anygpu.torch._storage import read

Operand = Any  # an array or a Python number


def _by_name(names: str, result: Result) -> None:
    for name in names.split():
        elementwise(name, getattr(ag, name), result)


_by_name("acos acosh asin asinh atan atan2 atanh cos cosh sin sinh tan tanh hypot", Result.FLOAT)
_by_name("exp expm1 log log10 log1p log2 logaddexp erf erfc reciprocal rsqrt sqrt", Result.FLOAT)
_by_name("copysign", Result.FLOAT)
_by_name("abs ceil floor trunc maximum minimum nextafter", Result.PROMOTED)
_by_name(
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", Result.PROMOTED
)
_by_name("isinf isnan signbit logical_and logical_not logical_or logical_xor", Result.BOOL)
elementwise("eq", ag.equal, Result.BOOL)
elementwise("ne", ag.not_equal, Result.BOOL)
elementwise("lt", ag.less, Result.BOOL)
elementwise("le", ag.less_equal, Result.BOOL)
elementwise("gt", ag.greater, Result.BOOL)
elementwise("ge", ag.greater_equal, Result.BOOL)
elementwise("neg", ag.negative)
elementwise("bitwise_not", ag.bitwise_invert)
elementwise("__lshift__", ag.bitwise_left_shift)
elementwise("__rshift__", ag.bitwise_right_shift)
elementwise("mul", ag.multiply)
elementwise("gcd", _formulas.gcd)
elementwise("lcm", lambda a, b: ag.where((a == 0) | (b == 0), 0, _formulas.lcm(a, b)))
elementwise("round", ag.round)
elementwise("exp2", lambda x: 2.0**x, Result.FLOAT)
elementwise("fmax", lambda a, b: ag.where(a != a, b, ag.where(b != b, a, ag.maximum(a, b))))
elementwise("fmin", lambda a, b: ag.where(a != a, b, ag.where(b != b, a, ag.minimum(a, b))))


def _angle(x: ag.Array) -> ag.Array:
    return ag.angle(x) if x.dtype.kind == "c" else ag.where(ag.isnan(x), x, (x < 0) * math.pi)


def _sign(x: ag.Array) -> ag.Array:
    if x.dtype.kind == "c":
        return ag.sign(x)
    return x if x.dtype is ag.bool else ag.where(x != x, 0, ag.sign(x))


elementwise("angle", _angle, Result.FLOAT)
elementwise("sign sgn", _sign)


def _dividing(function: Function) -> Function:
    def checked(a: Operand, b: Operand) -> ag.Array:
        result: ag.Array = function(a, b)
        if result.dtype.kind == "f" or (isinstance(b, int) and b != 0):
            return result
        return _checks.check(
            result, ag.not_equal(b, 0), "ZeroDivisionError: an integer is divided by 0"
        )

    return checked


elementwise("floor_divide", _dividing(_formulas.floor_divide))
for _name in ("fmod", "remainder"):
    elementwise(_name, _dividing(getattr(ag, _name)))


def _times(x: Operand, factor: float) -> Operand:
    if isinstance(factor, float) and ag.result_type(x).kind not in "fc":
        raise RuntimeError(
            "For integral input tensors, the factor must not be a floating point number."
        )
    return x if factor == 1 else x * factor


def _add(a: Operand, b: Operand, alpha: float = 1) -> Operand:
    if getattr(a, "dtype", None) is ag.bool:
        return ag.logical_or(a, ag.logical_and(b, bool(alpha)))
    return a + _times(b, alpha)


elementwise("add", _add)
elementwise("sub", lambda a, b, alpha=1: a - _times(b, alpha))
elementwise("rsub", lambda a, b, alpha=1: b - _times(a, alpha))
elementwise("addcmul", lambda x, a, b, value: x + _times(a, value) * b)
elementwise("addcdiv", lambda x, a, b, value: x + _times(a, value) / b, Result.FLOAT)


def lerp(start: Operand, end: Operand, weight: Operand) -> Operand:
    """Starts from the nearer end, so that a weight of 1 gives `end` exactly."""
    early, late = start + weight * (end - start), end - (end - start) * (1 - weight)
    return ag.where(abs(weight) < 0.5, early, late)


elementwise("lerp", lerp)


def _truncated_quotient(a: Operand, b: Operand) -> Operand:
    is_float = ag.result_type(a, b).kind == "f"
    return ag.trunc(a / b) if is_float else (a - ag.fmod(a, b)) // b


@kernel("div.Tensor_mode div.Scalar_mode")
def divide_and_round(a: torch.Tensor, b: Any, mode: str | None) -> torch.Tensor:
    if mode is None:
        return a / b
    if mode not in ("floor", "trunc"):
        raise RuntimeError(f"div expected rounding_mode to be None, 'trunc' or 'floor', not {mode}")
    if mode == "floor":
        return torch.floor_divide(a, b)
    return to_tensors(_dividing(_truncated_quotient)(*_operands(a, b)), (a, b), Format.PRESERVED)


elementwise("div.Tensor div.Scalar", ag.divide, Result.FLOAT)

_POWERS: dict[float, Function] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: ag.sqrt,
    -0.5: ag.rsqrt,
    -1: ag.reciprocal,
    -2: lambda x: 1 / (x * x),
}


def _power(base: Operand, exponent: Operand) -> Operand:
    if isinstance(exponent, int) and exponent < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")
    if isinstance(exponent, float) and exponent in _POWERS:
        return _POWERS[exponent](base)
    return ag.pow(base, exponent)


elementwise("pow", _power)


def _clamp(x: Operand, least: Operand, most: Operand) -> Operand:
    if least is None and most is None:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    x = x if least is None else ag.maximum(x, least)
    return x if most is None else ag.minimum(x, most)


elementwise("clamp", _clamp)
elementwise("clamp_min", ag.maximum)
elementwise("clamp_max", ag.minimum)


def _operands(*given: Any) -> list[Operand]:
    dtype = OURS[promoted(given)]
    return [
        cast(read(each), dtype) if isinstance(each, torch.Tensor) else as_number(each, dtype)
        for each in given
    ]


@kernel("where.self")
def where(condition: torch.Tensor, yes: torch.Tensor, no: torch.Tensor) -> torch.Tensor:
    if condition.dtype not in (torch.bool, torch.uint8):
        raise RuntimeError(
            f"where expected condition to be a boolean tensor, not {condition.dtype}"
        )
    chosen = ag.where(read(condition), *_operands(yes, no))
    return to_tensors(chosen, (condition, yes, no), Format.PRESERVED)


@rule("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(x: ag.Array, mask: ag.Array, value: Operand) -> ag.Array:
    if mask.dtype is not ag.bool:
        raise RuntimeError(f"masked_fill only supports boolean masks, not {mask.dtype}")
    if isinstance(value, ag.Array) and value.ndim > 0:
        raise RuntimeError("masked_fill only supports a 0-dimensional value tensor")
    is_array = isinstance(value, ag.Array)
    return ag.where(mask, cast(value, x.dtype) if is_array else as_element(value, x.dtype), x)


@rule("frexp.Tensor", Format.PRESERVED)
def frexp(x: ag.Array) -> tuple[ag.Array, ag.Array]:
    def divided(exponent: ag.Array) -> ag.Array:
        half = ag.floor(exponent / 2)  # the whole power could overflow
        return widened(x) / 2.0**half / 2.0 ** (exponent - half)

    has_exponent = ag.isfinite(x) & (x != 0)
    guess = ag.where(has_exponent, ag.floor(ag.log2(abs(widened(x)))) + 1, 0)
    size = abs(divided(guess))  # the logarithm may have been rounded across an integer
    exponent = ag.where(has_exponent, guess + (size >= 1) - (size < 0.5), 0)
    return cast(divided(exponent), x.dtype), cast(exponent, ag.int32)


def _activation(name: str, function: Function) -> None:
    """Its backward operator takes the gradient, the input, and the same options."""
    elementwise(name, function, Result.FLOAT)
    elementwise(
        f"{name}_backward",
        lambda g, x, *options: gradient(lambda x: function(x, *options), g, x),
    )


def _gelu(x: ag.Array, approximate: str) -> ag.Array:
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    return ag.nn.gelu(x, approximate == "tanh")


def _leaky_relu_backward(g: ag.Array, x: ag.Array, slope: float, is_result: bool) -> ag.Array:
    if is_result and slope < 0:
        raise RuntimeError("an in-place leaky_relu with a negative slope has no gradient")
    return ag.where(x > 0, g, g * slope)


elementwise("leaky_relu_backward", _leaky_relu_backward)
_activation("gelu", _gelu)
_activation("silu", ag.nn.silu)
elementwise("relu", ag.nn.relu)
elementwise("sigmoid", ag.nn.sigmoid, Result.FLOAT)
elementwise("threshold", lambda x, limit, value: ag.where(x <= limit, value, x))
elementwise("hardtanh", _clamp)
elementwise("leaky_relu", lambda x, slope: ag.where(x > 0, x, x * slope), Result.FLOAT)
elementwise("hardsigmoid", lambda x: _clamp(x + 3, 0, 6) / 6, Result.FLOAT)
elementwise("hardswish", lambda x: x * _clamp(x + 3, 0, 6) / 6, Result.FLOAT)

elementwise("threshold_backward", lambda g, x, limit: ag.where(x <= limit, 0, g))
elementwise("sigmoid_backward", lambda g, y: g * ag.conj((1 - y) * y))
elementwise("tanh_backward", lambda g, y: g * ag.conj(1 - y * y))
elementwise("hardtanh_backward", lambda g, x, low, high: ag.where((x <= low) | (x >= high), 0, g))
elementwise("hardsigmoid_backward", lambda g, x: ag.where(abs(x) < 3, g / 6, 0))
elementwise(
    "hardshrink_backward softshrink_backward", lambda g, x, limit: ag.where(abs(x) <= limit, 0, g)
)
elementwise(
    "hardswish_backward", lambda g, x: ag.where(x <= -3, 0, ag.where(x < 3, g * (x / 3 + 0.5), g))
)
