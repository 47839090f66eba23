from typing import Any

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.numpy import elementwise
from anygpu.keras.backend.tensor import Function, Like, floats, op


def _activation(function: Function, convert: Function = floats) -> Function:
    """Wraps an activation. Its parameters may be tensors, which then get gradients."""

    def activation(x: Like, *args: Any, **kwargs: Any) -> Any:
        own = convert(x)
        positional, named = ag.tree.map(
            lambda each: each if t.is_number(each) else t.array(each, floats(own).dtype),
            (args, kwargs),
        )
        return function(own, *positional, **named)

    return op(activation)


def _hard_sigmoid(x: ag.Array) -> ag.Array:
    return ag.nn.relu6(x + 3) / 6


def _elu(x: ag.Array, alpha: Like = 1.0) -> ag.Array:
    return ag.where(x > 0, x, t.array(alpha, x.dtype) * ag.expm1(ag.where(x > 0, 0, x)))


relu = op(lambda x: ag.nn.relu(t.array(x)))
sigmoid, tanh = _activation(ag.nn.sigmoid), _activation(ag.tanh)
softplus, silu, elu = _activation(ag.nn.softplus), _activation(ag.nn.silu), _activation(_elu)
relu6, softsign = _activation(ag.nn.relu6), _activation(ag.nn.softsign)
sparse_sigmoid = _activation(lambda x: t.array(elementwise.clip(x + 1, 0, 2)) / 2)
tanh_shrink = _activation(lambda x: x - ag.tanh(x))
soft_shrink = _activation(
    lambda x, threshold=0.5: ag.where(abs(x) <= threshold, 0, x - ag.sign(x) * threshold)
)
hard_shrink = _activation(lambda x, threshold=0.5: ag.where(abs(x) <= threshold, 0, x))
sparse_plus = _activation(lambda x: ag.where(x >= 1, x, ag.nn.relu(x + 1) ** 2 / 4))
squareplus = _activation(lambda x, b=4: (x + ag.sqrt(x * x + b)) / 2)
log_sigmoid = _activation(ag.nn.log_sigmoid)
leaky_relu = _activation(
    lambda x, negative_slope=0.2: ag.where(x >= 0, x, x * t.array(negative_slope, x.dtype))
)
hard_sigmoid = _activation(_hard_sigmoid)
hard_silu = _activation(lambda x: x * _hard_sigmoid(x))
hard_tanh = _activation(lambda x: ag.where(x > 1, 1, ag.where(x < -1, -1, x)), t.array)
selu = _activation(lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772))
celu = _activation(lambda x, alpha=1.0: alpha * _elu(x / alpha))
gelu = _activation(lambda x, approximate=True: ag.nn.gelu(x, bool(approximate)))
softmax = op(lambda x, axis=-1: ag.nn.softmax(floats(x), axis))
log_softmax = op(lambda x, axis=-1: ag.nn.log_softmax(floats(x), axis))


@op
def threshold(x: Like, threshold: Like, default_value: Like) -> ag.Array:
    return ag.where(ag.less_equal(*t.promoted(x, threshold)), *t.arrays(default_value, x))


@op
def glu(x: Like, axis: int = -1) -> ag.Array:
    own = floats(x)
    if own.shape[axis] % 2:
        raise ValueError(f"axis size must be divisible by 2, but axis {axis} of {own.shape} is not")
    values, gates = ag.split(own, 2, axis)
    return values * ag.nn.sigmoid(gates)


@op
def sparsemax(x: Like, axis: int = -1) -> ag.Array:
    """The threshold is the maximum over k of (the sum of the k largest elements - 1) / k."""
    own = floats(x)
    ordered = ag.sort(own, axis, descending=True)
    means = (ag.cumsum(ordered, axis) - 1) / ag.cumsum(ag.ones_like(own), axis)
    return ag.nn.relu(own - means.max(axis, keepdims=True))
