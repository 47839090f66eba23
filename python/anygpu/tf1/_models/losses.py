"""tf.losses, and the loss of sequences."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, elementwise
from anygpu.tf1._graph.graph import GraphKeys, get_collection
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, nn
from anygpu.tf1._ops.elementwise import add_n, cast, to_float


class Reduction:
    NONE, SUM, MEAN = "none", "weighted_sum", "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


_DIVISORS: dict[str, Function] = {
    Reduction.MEAN: ag.sum,
    Reduction.SUM_OVER_BATCH_SIZE: lambda weights: ag.sum(ag.ones_like(weights)),
    Reduction.SUM_BY_NONZERO_WEIGHTS: lambda weights: ag.sum(weights != 0, dtype=weights.dtype),
}


def _ratio(total: ag.Array, count: ag.Array) -> ag.Array:
    return ag.where(count == 0, 0, total / ag.where(count == 0, 1, count))


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    def reduced(values: ag.Array, factors: ag.Array) -> ag.Array:
        factors = ag.broadcast_to(factors, values.shape)
        if reduction == Reduction.NONE:
            return values * factors
        total = ag.sum(values * factors)
        return total if reduction == Reduction.SUM else _ratio(total, _DIVISORS[reduction](factors))

    x = convert_to_tensor(losses)
    shape = x.shape if reduction == Reduction.NONE else ()
    loss = apply("weighted_loss", reduced, [x, cast(weights, x.dtype)], name=scope, shape=shape)
    loss.graph.add_to_collections(loss_collection, loss)
    return loss


def _of_pairs(kind: str, function: Function, labels: Any, predictions: Any) -> Tensor:
    pair = to_float(labels), to_float(predictions)
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return elementwise(kind, function, pair)


def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0, **options: Any) -> Tensor:
    losses = _of_pairs("SquaredDifference", ag.nn.squared_error, labels, predictions)
    return compute_weighted_loss(losses, weights, **options)


def absolute_difference(
    labels: Any, predictions: Any, weights: Any = 1.0, **options: Any
) -> Tensor:
    losses = _of_pairs("AbsoluteDifference", lambda y, x: abs(x - y), labels, predictions)
    return compute_weighted_loss(losses, weights, **options)


def huber_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, delta: float = 1.0, **options: Any
) -> Tensor:
    losses = _of_pairs("Huber", lambda y, x: ag.nn.huber_loss(x, y, delta), labels, predictions)
    return compute_weighted_loss(losses, weights, **options)


def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0, **options: Any) -> Tensor:
    losses = _of_pairs("Hinge", lambda y, x: ag.nn.relu(1 - (2 * y - 1) * x), labels, logits)
    return compute_weighted_loss(losses, weights, **options)


def log_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, epsilon: float = 1e-7, **options: Any
) -> Tensor:
    def surprise(y: ag.Array, p: ag.Array) -> ag.Array:
        return -y * ag.log(p + epsilon) - (1 - y) * ag.log(1 - p + epsilon)

    return compute_weighted_loss(
        _of_pairs("LogLoss", surprise, labels, predictions), weights, **options
    )


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    **options: Any,
) -> Tensor:
    x = convert_to_tensor(logits)
    labels = cast(multi_class_labels, x.dtype) * (1 - label_smoothing) + label_smoothing / 2
    return compute_weighted_loss(
        nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=x), weights, **options
    )


def softmax_cross_entropy(
    onehot_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: float = 0, **options: Any
) -> Tensor:
    x = convert_to_tensor(logits)
    labels = cast(onehot_labels, x.dtype)
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + label_smoothing / cast(
            creation.shape(x)[-1], x.dtype
        )
    return compute_weighted_loss(
        nn.softmax_cross_entropy_with_logits(labels=labels, logits=x), weights, **options
    )


def sparse_softmax_cross_entropy(
    labels: Any, logits: Any, weights: Any = 1.0, **options: Any
) -> Tensor:
    x, classes = convert_to_tensor(logits), convert_to_tensor(labels)
    if x.shape and classes.shape.rank == x.shape.rank:
        classes = arranging.squeeze(classes, [-1])
    losses = nn.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=x)
    return compute_weighted_loss(losses, weights, **options)


def add_loss(loss: Tensor, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    loss.graph.add_to_collections(loss_collection, loss)


def get_losses(scope: Name = None, loss_collection: str = GraphKeys.LOSSES) -> list[Any]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: Name = None) -> list[Any]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: Name = None, name: str = "total_regularization_loss") -> Tensor:
    return add_n(get_regularization_losses(scope) or [0.0], name)


def get_total_loss(add_regularization_losses: bool = True, name: str = "total_loss") -> Tensor:
    return add_n(
        get_losses() + (get_regularization_losses() if add_regularization_losses else []), name
    )


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    name: Name = None,
) -> Tensor:
    axes = [
        axis
        for axis, is_averaged in enumerate((average_across_batch, average_across_timesteps))
        if is_averaged
    ]

    def averaged(scores: ag.Array, classes: ag.Array, factors: ag.Array) -> ag.Array:
        losses = ag.nn.cross_entropy(scores, classes) * factors
        return _ratio(ag.sum(losses, axes), ag.sum(factors, axes)) if axes else losses

    return apply("sequence_loss", averaged, [logits, targets, weights], name=name)
