"""tf.losses, and contrib's sequence loss."""

from typing import Any

import anygpu as ag
from anygpu._formulas import divide_or_zero
from anygpu._front_ends import followed_by
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, elementwise
from anygpu.tf1._graph.graph import GraphKeys, get_collection, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import weighting
from anygpu.tf1._ops import arranging, creation, cross_entropy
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


# What the functions of tf.losses pass on: the default scope, each element's loss, and the weights.
_Losses = tuple[str, Any, Any]


def _weighted(
    default_scope: str,
    losses: Any,
    weights: Any,
    /,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    def reduced(values: ag.Array, factors: ag.Array) -> ag.Array:
        if reduction == Reduction.NONE:
            return values * factors
        total = ag.sum(values * factors)
        if reduction == Reduction.SUM:
            return total
        return divide_or_zero(total, _DIVISORS[reduction](factors))

    if reduction not in (Reduction.NONE, Reduction.SUM, *_DIVISORS):
        raise ValueError(f"reduction is one of tf.losses.Reduction, not {reduction!r}")
    x = convert_to_tensor(losses)
    shape = x.shape if reduction == Reduction.NONE else ()
    with x.graph.as_default(), name_scope(scope or default_scope):
        operands = [to_float(x), weighting.broadcast_weights(weights, x)]
        loss = apply("WeightedLoss", reduced, operands, name="value", dtype=x.dtype, shape=shape)
    add_loss(loss, loss_collection)
    return loss


def _of_pairs(kind: str, function: Function, labels: Any, predictions: Any, *more: Any) -> Tensor:
    pair = to_float(labels), to_float(predictions)
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return elementwise(kind, function, [*pair, *more])


@followed_by(_weighted)
def compute_weighted_loss(losses: Any, weights: Any = 1.0) -> _Losses:
    return "weighted_loss", losses, weights


@followed_by(_weighted)
def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> _Losses:
    losses = _of_pairs("SquaredDifference", ag.nn.squared_error, labels, predictions)
    return "mean_squared_error", losses, weights


@followed_by(_weighted)
def absolute_difference(labels: Any, predictions: Any, weights: Any = 1.0) -> _Losses:
    losses = _of_pairs("AbsoluteDifference", lambda y, x: abs(x - y), labels, predictions)
    return "absolute_difference", losses, weights


@followed_by(_weighted)
def huber_loss(labels: Any, predictions: Any, weights: Any = 1.0, delta: Any = 1.0) -> _Losses:
    losses = _of_pairs(
        "Huber", lambda y, x, d: ag.nn.huber_loss(x, y, d), labels, predictions, delta
    )
    return "huber_loss", losses, weights


@followed_by(_weighted)
def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0) -> _Losses:
    losses = _of_pairs("Hinge", lambda y, x: ag.nn.relu(1 - (2 * y - 1) * x), labels, logits)
    return "hinge_loss", losses, weights


@followed_by(_weighted)
def log_loss(labels: Any, predictions: Any, weights: Any = 1.0, epsilon: Any = 1e-7) -> _Losses:
    def negative_log_likelihood(y: ag.Array, p: ag.Array, least: ag.Array) -> ag.Array:
        return -y * ag.log(p + least) - (1 - y) * ag.log(1 - p + least)

    losses = _of_pairs("LogLoss", negative_log_likelihood, labels, predictions, epsilon)
    return "log_loss", losses, weights


@followed_by(_weighted)
def sigmoid_cross_entropy(
    multi_class_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: float = 0
) -> _Losses:
    x = convert_to_tensor(logits)
    labels = cast(multi_class_labels, x.dtype)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + label_smoothing / 2
    losses = cross_entropy.sigmoid_cross_entropy_with_logits(labels=labels, logits=x)
    return "sigmoid_cross_entropy_loss", losses, weights


@followed_by(_weighted)
def softmax_cross_entropy(
    onehot_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: float = 0
) -> _Losses:
    x = convert_to_tensor(logits)
    labels = cast(onehot_labels, x.dtype)
    x.shape.assert_is_compatible_with(labels.shape)
    if label_smoothing > 0:
        classes = cast(creation.shape(labels)[-1], x.dtype)
        labels = labels * (1 - label_smoothing) + label_smoothing / classes
    losses = cross_entropy.softmax_cross_entropy_with_logits(labels=labels, logits=x)
    return "softmax_cross_entropy_loss", losses, weights


@followed_by(_weighted)
def sparse_softmax_cross_entropy(labels: Any, logits: Any, weights: Any = 1.0) -> _Losses:
    x, classes = convert_to_tensor(logits), convert_to_tensor(labels)
    x, classes = weighting.squeezed(x, classes, 2), weighting.squeezed(classes, x, 0)
    weights = weighting.squeezed(convert_to_tensor(weights), classes)
    losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=x)
    return "sparse_softmax_cross_entropy_loss", losses, weights


def add_loss(loss: Tensor, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    if loss_collection:
        loss.graph.add_to_collection(loss_collection, loss)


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
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Function | None = None,
    name: Name = None,
) -> Tensor:
    averages = average_across_batch, average_across_timesteps
    sums = sum_over_batch, sum_over_timesteps
    if any(a and b for a, b in zip(averages, sums, strict=True)):
        raise ValueError("sequence_loss: to sum over an axis, set its average_across_ to False")
    # Where one axis is to be averaged and the other summed, TensorFlow only averages.
    axes = [axis for axis in (0, 1) if (averages if any(averages) else sums)[axis]]

    def reduced(losses: ag.Array, factors: ag.Array) -> ag.Array:
        losses = losses.reshape(factors.shape) * factors
        counts = factors if any(averages) else ag.astype(factors != 0, factors.dtype)
        return divide_or_zero(ag.sum(losses, axes), ag.sum(counts, axes)) if axes else losses

    x, classes = convert_to_tensor(logits), convert_to_tensor(targets)
    factors = convert_to_tensor(weights, x.dtype)
    for each in classes, factors:
        each.shape.assert_is_compatible_with(x.shape.with_rank(3)[:2])
    with name_scope(name, "sequence_loss"):
        losses = (softmax_loss_function or cross_entropy.sparse_softmax_cross_entropy_with_logits)(
            labels=arranging.reshape(classes, [-1]),
            logits=arranging.reshape(x, [-1, x.shape[2].value or creation.shape(x)[2]]),
        )
        shape = [x.shape[axis] for axis in (0, 1) if axis not in axes]
        return apply("SequenceLoss", reduced, [losses, factors], shape=shape)
