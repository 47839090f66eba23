"""Element-wise Ops and reductions."""

import functools
import math
from typing import Any

from pytensor.scalar import upcast

import anygpu as ag
from anygpu.theano._lowering.rules import Function, rule, step_for, stored


def _folded(function: Function) -> Function:
    return lambda *x: functools.reduce(function, x)


def _log1mexp(x: ag.Array) -> ag.Array:
    return ag.where(x < -math.log(2), ag.log1p(-ag.exp(x)), ag.log(-ag.expm1(x)))


_SAME_NAME = "Abs Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Log Log10 Log1p Log2 Pow Reciprocal Sign "
_SAME_NAME += "Sin Sinh Sqrt Tan Tanh Trunc ArcCos ArcCosh ArcSin ArcSinh ArcTan ArcTan2 ArcTanh"

# The operands of these take the type of the result.
_ARITHMETIC: dict[str, Function] = {
    **{name: getattr(ag, name.lower()) for name in _SAME_NAME.split()},
    **dict.fromkeys(["Cast", "Identity", "Real", "Conj"], ag.asarray),
    "Add": _folded(ag.add),
    "Mul": _folded(ag.multiply),
    "Maximum": _folded(ag.maximum),
    "Minimum": _folded(ag.minimum),
    "AND": _folded(ag.bitwise_and),
    "OR": _folded(ag.bitwise_or),
    "XOR": _folded(ag.bitwise_xor),
    "Invert": ag.bitwise_invert,
    "Sub": ag.subtract,
    "Neg": ag.negative,
    "TrueDiv": ag.divide,
    "IntDiv": ag.floor_divide,
    "Mod": ag.remainder,
    "Sqr": ag.square,
    "Exp2": lambda x: 2**x,
    "Clip": lambda x, low, high: ag.where(x < low, low, ag.where(x > high, high, x)),
    "Second": lambda x, y: ag.broadcast_arrays(x, y)[1],
    "RoundHalfToEven": ag.round,
    "RoundHalfAwayFromZero": lambda x: ag.trunc(x) + ag.trunc(2 * (x - ag.trunc(x))),
    "Deg2Rad": lambda x: x * (math.pi / 180),
    "Rad2Deg": lambda x: x * (180 / math.pi),
    "Sigmoid": ag.nn.sigmoid,
    "Softplus": ag.nn.softplus,
    "Log1mexp": _log1mexp,
    "XlogX": lambda x: ag.where(x == 0, 0, x * ag.log(x)),
    "XlogY0": lambda x, y: ag.where(x == 0, 0, x * ag.log(y)),
}
_TESTS: dict[str, Function] = {
    "EQ": ag.equal,
    "NEQ": ag.not_equal,
    "LT": ag.less,
    "LE": ag.less_equal,
    "GT": ag.greater,
    "GE": ag.greater_equal,
    "IsNan": ag.isnan,
    "IsInf": ag.isinf,
}
_REDUCTIONS: dict[str, Function] = {
    "Add": ag.sum,
    "Mul": ag.prod,
    "Maximum": ag.max,
    "Minimum": ag.min,
    "AND": ag.all,
    "OR": ag.any,
    "MulWithoutZeros": lambda x, axis: ag.prod(ag.where(x == 0, 1, x), axis) * ag.any(x != 0, axis),
}


@rule("Elemwise", "GpuElemwise", "ScalarOp")
def _elementwise(node: Any, op: Any) -> Any:
    name = type(getattr(op, "scalar_op", op)).__name__
    dtypes = [node.outputs[0].dtype] * len(node.inputs)
    if name == "Switch":
        function, dtypes[0] = ag.where, "bool"
    elif name in _TESTS:
        function, dtypes = _TESTS[name], [upcast(*(x.dtype for x in node.inputs))] * len(dtypes)
    elif name in _ARITHMETIC:
        function = _ARITHMETIC[name]
    else:
        return None
    dtypes = [stored(each) for each in dtypes]
    return step_for(
        node, lambda *x: function(*map(functools.partial(ag.astype, copy=False), x, dtypes))
    )


@rule("CAReduce")
def _reduction(node: Any, op: Any) -> Any:
    """Floats are summed in their own type, where Theano takes float64."""
    function = _REDUCTIONS.get(type(op.scalar_op).__name__)
    dtype = stored(node.outputs[0].dtype)
    if function is None or (function in (ag.all, ag.any) and dtype != "bool"):
        return None
    return step_for(node, lambda x: function(ag.astype(x, dtype, copy=False), op.axis))
