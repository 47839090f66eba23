import math
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu import _formulas, _special
from anygpu._core import private
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Function, Like, floats, op, promoted


def _plain(function: Function) -> Function:
    return op(lambda x: function(t.array(x)))


def _of_floats(function: Function) -> Function:
    return op(lambda x: function(floats(x)))


def _widened(function: Function) -> Function:
    """Computes a formula in float32, where 16 bits would lose precision."""

    def rounded_once(x: ag.Array) -> ag.Array:
        return ag.astype(function(t.array(x, "float32") if x.itemsize < 4 else x), x.dtype)

    return _of_floats(rounded_once)


def _binary(function: Function, at_least: Any = bool) -> Function:
    return op(lambda x1, x2: function(*promoted(x1, x2, at_least=at_least)))


def _sinc(x: ag.Array) -> ag.Array:
    angle = ag.where(x == 0, 1, x * math.pi)
    return ag.where(x == 0, 1, ag.sin(angle) / angle)


def _sharing_ties(extreme: Function) -> Function:
    """Equal operands get half of the gradient each."""

    def sharing(a: Any, b: Any) -> Any:
        result = extreme(a, b)
        if result.dtype.kind != "f" or not private.is_tracing():
            return result
        return ag.where(a == b, a * 0.5 + b * 0.5, result)

    return sharing


_maximum, _minimum = _sharing_ties(ag.maximum), _sharing_ties(ag.minimum)


def _ignoring_nan(function: Function) -> Function:
    return _binary(lambda a, b: function(ag.where(ag.isnan(a), b, a), ag.where(ag.isnan(b), a, b)))


arccos, arcsin, arctan = _of_floats(ag.acos), _of_floats(ag.asin), _of_floats(ag.atan)
arccosh, arcsinh, arctanh = _of_floats(ag.acosh), _of_floats(ag.asinh), _of_floats(ag.atanh)
cos, sin, tan = _of_floats(ag.cos), _of_floats(ag.sin), _of_floats(ag.tan)
cosh, sinh, tanh = _of_floats(ag.cosh), _of_floats(ag.sinh), _of_floats(ag.tanh)
exp, expm1, exp2 = _of_floats(ag.exp), _of_floats(ag.expm1), _of_floats(lambda x: 2.0**x)
log, log1p = _of_floats(ag.log), _of_floats(ag.log1p)
log2, log10 = _of_floats(ag.log2), _of_floats(ag.log10)
ceil, floor, fabs = _of_floats(ag.ceil), _of_floats(ag.floor), _of_floats(ag.abs)
sqrt, reciprocal = _of_floats(ag.sqrt), _of_floats(ag.reciprocal)
cbrt = _widened(lambda x: ag.sign(x) * ag.abs(x) ** (1 / 3))
deg2rad = _widened(lambda x: x * (math.pi / 180))
rad2deg = _widened(lambda x: x * (180 / math.pi))
i0, sinc = _widened(lambda x: _special.bessel_i(0, x)), _widened(_sinc)
angle = _of_floats(ag.angle)

abs = absolute = _plain(ag.abs)
copy, real = _plain(ag.copy), _plain(ag.real)
conj = conjugate = _plain(ag.conj)
imag, trunc = _plain(ag.imag), _plain(ag.trunc)
negative, sign, signbit = _plain(ag.negative), _plain(ag.sign), _plain(ag.signbit)
isfinite, isinf, isnan = _plain(ag.isfinite), _plain(ag.isinf), _plain(ag.isnan)
isneginf, isposinf = _of_floats(lambda x: x == -math.inf), _of_floats(lambda x: x == math.inf)
isreal = _plain(lambda x: x.imag == 0)
logical_not = _plain(ag.logical_not)
bitwise_invert = bitwise_not = _plain(ag.bitwise_invert)
square = op(lambda x: ag.square(promoted(x, at_least=int)[0]))

add, subtract, multiply = _binary(ag.add), _binary(ag.subtract), _binary(ag.multiply)
divide = true_divide = _binary(ag.divide, float)
floor_divide, power = _binary(_formulas.floor_divide, int), _binary(ag.pow, int)
mod, fmod = _binary(ag.remainder, int), _binary(ag.fmod, int)
maximum, minimum = _binary(_maximum), _binary(_minimum)
fmax, fmin = _ignoring_nan(ag.maximum), _ignoring_nan(ag.minimum)
equal, not_equal = _binary(ag.equal), _binary(ag.not_equal)
less, less_equal = _binary(ag.less), _binary(ag.less_equal)
greater, greater_equal = _binary(ag.greater), _binary(ag.greater_equal)
logical_and, logical_or = _binary(ag.logical_and), _binary(ag.logical_or)
logical_xor, bitwise_xor = _binary(ag.logical_xor), _binary(ag.bitwise_xor)
bitwise_and, bitwise_or = _binary(ag.bitwise_and), _binary(ag.bitwise_or)
bitwise_left_shift = left_shift = _binary(ag.bitwise_left_shift)
bitwise_right_shift = right_shift = _binary(ag.bitwise_right_shift)
arctan2, hypot = _binary(ag.atan2, float), _binary(ag.hypot, float)
copysign, nextafter = _binary(ag.copysign, float), _binary(ag.nextafter, float)
logaddexp, float_power = _binary(ag.logaddexp, float), _binary(ag.pow, float)
logaddexp2 = _binary(
    lambda a, b: ag.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2), float
)
gcd = op(lambda x1, x2: _formulas.gcd(*t.arrays(x1, x2)))
lcm = op(lambda x1, x2: _formulas.lcm(*t.arrays(x1, x2)))


@op
def divide_no_nan(x1: Like, x2: Like) -> ag.Array:
    return _formulas.divide_or_zero(*t.arrays(x1, x2, at_least=float))


@op
def heaviside(x1: Like, x2: Like) -> ag.Array:
    a, b = t.arrays(x1, x2, at_least=float)
    return ag.where(a == 0, b, ag.clip(ag.sign(a), 0))


@op
def ldexp(x1: Like, x2: Like) -> ag.Array:
    if t.array(x2).dtype.kind == "f":
        raise TypeError(f"ldexp exponent must be an integer type, not {t.array(x2).dtype}")
    a, b = t.arrays(x1, x2, at_least=float)
    half = ag.floor(b / 2)  # 2**b alone may overflow
    return ag.where((a == 0) | ag.isinf(a), a, a * 2.0**half * 2.0 ** (b - half))


@op
def round(x: Like, decimals: int = 0) -> ag.Array:
    return ag.round(t.array(x), decimals)


@op
def clip(x: Like, x_min: Like, x_max: Like) -> ag.Array:
    bounds = [each for each in (x_min, x_max) if each is not None]
    own, *rest = promoted(t.array(x), *bounds, at_least=int)
    low, high = None if x_min is None else rest[0], None if x_max is None else rest[-1]
    if own.dtype.kind != "f":
        return ag.clip(own, low, high)
    raised = own if low is None else _maximum(own, low)
    return ag.asarray(raised if high is None else _minimum(raised, high))


@op
def where(condition: Like, x1: Like = None, x2: Like = None) -> ag.Array:
    if x1 is None and x2 is None:
        return ag.stack(ag.nonzero(t.array(condition))).astype(ag.int32)
    if x1 is None or x2 is None:
        raise ValueError("`x1` and `x2` either both should be `None`, or neither")
    return ag.where(t.array(condition), *t.arrays(x1, x2))


def select(condlist: Sequence[Like], choicelist: Sequence[Like], default: Like = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = where(condition, choice, default)
    return default


@op
def isclose(
    x1: Like, x2: Like, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ag.Array:
    a, b = promoted(x1, x2)
    return ag.isclose(a, b, rtol, atol, equal_nan)


@op
def allclose(
    x1: Like, x2: Like, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ag.Array:
    return ag.all(t.array(isclose(x1, x2, rtol, atol, equal_nan)))


@op
def nan_to_num(
    x: Like, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> ag.Array:
    return ag.nan_to_num(t.array(x), nan, posinf, neginf)
