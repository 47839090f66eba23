"""How losses and metrics match the shapes of labels, predictions and weights."""

from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph.building import apply, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, creation
from anygpu.tf1._ops.elementwise import equal, to_float, to_int32


def _has_excess(x: Tensor, other: Tensor, excess: int) -> Tensor:
    """Is 1 if x has `excess` more axes than `other`, and otherwise 0."""
    return to_int32(equal(creation.rank(x) - creation.rank(other), excess))


def squeezed(x: Tensor, other: Tensor, excess: int = 1) -> Tensor:
    """Drops x's last axis, which must have size 1, if x has `excess` more axes than `other`."""
    if x.shape and other.shape:
        return arranging.squeeze(x, [-1]) if len(x.shape) - len(other.shape) == excess else x
    if x.shape.rank == 0 or not x.shape[-1].is_compatible_with(1):
        return x
    rank = creation.rank(x) - _has_excess(x, other, excess)
    return arranging.reshape(x, creation.shape(x)[:rank])


def expanded(weights: Tensor, values: Tensor) -> Tensor:
    """Adds a last axis to weights that are not a scalar and have one axis fewer than the values."""
    if weights.shape and values.shape:
        return weights[..., None] if 0 < len(weights.shape) == len(values.shape) - 1 else weights
    count = _has_excess(values, weights, 1) * to_int32(creation.rank(weights) > 0)
    sizes = arranging.concat([creation.shape(weights), creation.ones([count], "int32")], 0)
    return arranging.reshape(weights, sizes)


def _check(weights: TensorShape, values: TensorShape) -> None:
    if weights.rank in (0, None) or not values:
        return
    pairs = zip(weights.as_list(), values.as_list(), strict=False)
    if weights.rank != values.rank or any(a not in (1, b, None) and b for a, b in pairs):
        raise ValueError(
            f"weights of shape {weights} do not fit values of shape {values}: they must be a "
            "scalar, or have as many axes, each of the same size or of size 1"
        )


def broadcast_weights(weights: Any, values: Tensor) -> Tensor:
    """Casts the weights to float32, and broadcasts them.

    They are a scalar or of the values' rank.
    """

    def broadcast(factors: ag.Array, x: ag.Array) -> ag.Array:
        _check(TensorShape(factors.shape), TensorShape(x.shape))
        return ag.broadcast_to(factors, x.shape)

    with values.graph.as_default():
        given = to_float(convert_to_tensor(weights))
    _check(given.shape, values.shape)
    needs = [Need.DEVICE, Need.SHAPE]
    return apply("BroadcastWeights", broadcast, [given, values], shape=values.shape, needs=needs)
