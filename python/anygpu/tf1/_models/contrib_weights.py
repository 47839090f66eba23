"""The initializers and regularizers of tf.contrib.layers."""

import numbers
from typing import Any

from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, add_to_collection, get_collection, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers
from anygpu.tf1._ops import elementwise, nn, reductions


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: Any = None,
    dtype: Any = dtypes.float32,
) -> initializers.Initializer:
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f'mode is "FAN_IN", "FAN_OUT" or "FAN_AVG", not {mode!r}')
    if uniform:
        return initializers.variance_scaling(factor, mode.lower(), "uniform", seed, dtype)
    scale = 1.3 * factor * initializers._TRUNCATED_DEVIATION**2
    return initializers.variance_scaling(scale, mode.lower(), "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: Any = None, dtype: Any = dtypes.float32
) -> initializers.Initializer:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer


def _regularizer(kind: str, size: Function) -> Function:
    def make(scale: Any, scope: Name = None) -> Function:
        is_number = isinstance(scale, numbers.Real)
        if isinstance(scale, numbers.Integral) or (is_number and scale < 0):
            raise ValueError(f"{kind}: the scale is a float that is not negative, not {scale!r}")

        def penalty(weights: Any) -> Tensor | None:
            if is_number and scale == 0:
                return None
            with name_scope(scope, kind) as name:
                return elementwise.multiply(size(convert_to_tensor(weights)), scale, name)

        return penalty

    return make


l1_regularizer = _regularizer("l1_regularizer", lambda x: reductions.reduce_sum(abs(x)))
l2_regularizer = _regularizer("l2_regularizer", nn.l2_loss)


def apply_regularization(regularizer: Function, weights_list: Any = None) -> Tensor:
    weights = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights:
        raise ValueError("apply_regularization: there are no weights; pass weights_list")
    with name_scope("get_regularization_penalty") as name:
        penalties = [convert_to_tensor(0.0 if x is None else x) for x in map(regularizer, weights)]
        for penalty in penalties:
            if penalty.shape.rank != 0:
                raise ValueError(f"a regularizer must give a scalar, not {penalty}")
        total = elementwise.add_n(penalties, name)
    add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
