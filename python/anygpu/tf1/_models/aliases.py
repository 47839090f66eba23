"""The string names that layers and cells accept in place of functions."""

from typing import Any

from anygpu.tf1._graph.building import Function
from anygpu.tf1._models import initializers
from anygpu.tf1._ops import arranging, elementwise, nn, reductions

_ACTIVATIONS = {
    "linear": arranging.identity,
    "exponential": elementwise.exp,
    "sigmoid": elementwise.sigmoid,
    "tanh": elementwise.tanh,
    "hard_sigmoid": lambda x: elementwise.clip_by_value(0.2 * x + 0.5, 0.0, 1.0),
    "elu": nn.elu,
    "relu": nn.relu,
    "selu": nn.selu,
    "softmax": nn.softmax,
    "softplus": nn.softplus,
    "softsign": nn.softsign,
}
_INITIALIZERS = {
    "zeros": initializers.zeros,
    "ones": initializers.ones,
    "identity": initializers.identity,
    "orthogonal": initializers.orthogonal,
    "glorot_normal": initializers.glorot_normal,
    "glorot_uniform": initializers.glorot_uniform,
    "he_normal": initializers.he_normal,
    "he_uniform": initializers.he_uniform,
    "lecun_normal": initializers.lecun_normal,
    "lecun_uniform": initializers.lecun_uniform,
    "random_normal": initializers.random_normal(0.0, 0.05),
    "random_uniform": initializers.random_uniform(-0.05, 0.05),
    "truncated_normal": initializers.truncated_normal(0.0, 0.05),
}
_REGULARIZERS = {
    "l1": lambda x: 0.01 * reductions.reduce_sum(abs(x)),
    "l2": lambda x: 0.01 * reductions.reduce_sum(x * x),
}


def _resolver(role: str, table: dict[str, Any]) -> Function:
    def resolve(given: Any) -> Any:
        if given is None or callable(given):
            return given
        if isinstance(given, str) and given in table:
            return table[given]
        names = f" or one of {', '.join(table)}" if table else ""
        raise ValueError(f"a layer's {role} is a function{names}, not {given!r}")

    return resolve


activation = _resolver("activation", _ACTIVATIONS)
initializer = _resolver("initializer", _INITIALIZERS)
regularizer = _resolver("regularizer", _REGULARIZERS)
constraint = _resolver("constraint", {})
