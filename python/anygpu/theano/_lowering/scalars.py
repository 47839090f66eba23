"""Element-wise Ops and reductions."""

import functools
import math
from typing import Any

from pytensor.graph.basic import Constant
from pytensor.scalar import upcast

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.theano._lowering.rules import (
    Function,
    check_broadcast,
    is_missing,
    kind_of,
    rule,
    step_for,
)


def _folded(function: Function) -> Function:
    return lambda *x: functools.reduce(function, x)


def _log1mexp(x: ag.Array) -> ag.Array:
    return ag.where(x < -math.log(2), ag.log1p(-ag.exp(x)), ag.log(-ag.expm1(x)))


_SAME_NAME = "Abs Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Log Log10 Log1p Log2 Pow Reciprocal Sign "
_SAME_NAME += "Sin Sinh Sqrt Tan Tanh Trunc ArcCos ArcCosh ArcSin ArcSinh ArcTan ArcTan2 ArcTanh"

# The operands of these are cast to the result's type.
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
    "IntDiv": _formulas.floor_divide,
    "Mod": ag.remainder,
    "Sqr": ag.square,
    "Exp2": lambda x: 2**x,
    "Clip": lambda x, low, high: ag.where(x < low, low, ag.where(x > high, high, x)),
    "Second": lambda x, y: ag.broadcast_arrays(x, y)[1],
    "RoundHalfToEven": ag.round,
    "RoundHalfAwayFromZero": lambda x: ag.where(
        abs(x - ag.trunc(x)) >= 0.5, ag.trunc(x) + ag.sign(x), ag.trunc(x)
    ),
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
    name = next(kind_of(getattr(op, "scalar_op", op)), "")
    dtypes = [node.outputs[0].dtype] * len(node.inputs)
    if name == "Switch":
        function, dtypes[0] = ag.where, "bool"
    elif name in _TESTS:
        function, dtypes = _TESTS[name], [upcast(*(x.dtype for x in node.inputs))] * len(dtypes)
    elif name in _ARITHMETIC:
        function = _ARITHMETIC[name]
    else:
        return None

    divisor = node.inputs[-1]
    may_divide_by_zero = (
        name in ("IntDiv", "Mod")
        and "int" in dtypes[0]
        and not (isinstance(divisor, Constant) and divisor.data.all())
    )

    def applied(*values: ag.Array) -> Any:
        check_broadcast(node, values, values[0].ndim)
        result = function(*map(functools.partial(ag.astype, copy=False), values, dtypes))
        if may_divide_by_zero:
            return _checks.check(result, values[1] != 0, "integer division by zero")
        return result

    return step_for(node, applied, works_in=dtypes[-1])


@rule("CAReduce")
def _reduction(node: Any, op: Any) -> Any:
    function = _REDUCTIONS.get(next(kind_of(op.scalar_op), ""))
    dtype = getattr(op, "acc_dtype", None) or node.outputs[0].dtype
    if is_missing(dtype):  # Theano sums float32 in float64, which only affects rounding
        dtype = upcast(node.inputs[0].dtype, node.outputs[0].dtype)
    if function is None or (function in (ag.all, ag.any) and dtype != "bool"):
        return None
    return step_for(
        node, lambda x: function(ag.astype(x, dtype, copy=False), op.axis), works_in=dtype
    )
