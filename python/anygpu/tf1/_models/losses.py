"""tf.losses, and contrib's sequence loss."""

from typing import Any

from anygpu._front_ends import followed_by, one_of
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, get_collection, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import weighting
from anygpu.tf1._ops import arranging, creation, cross_entropy, nn
from anygpu.tf1._ops.elementwise import (
    add_n,
    cast,
    div_no_nan,
    log,
    minimum,
    not_equal,
    squared_difference,
    to_float,
)
from anygpu.tf1._ops.reductions import reduce_sum


class Reduction:
    NONE, SUM, MEAN = "none", "weighted_sum", "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


def _is_nonzero(weights: Tensor) -> Tensor:
    return cast(not_equal(weights, 0), weights.dtype)


# What each weight adds to the divisor.
_DIVISORS: dict[str, Function] = {
    Reduction.MEAN: convert_to_tensor,
    Reduction.SUM_OVER_BATCH_SIZE: creation.ones_like,
    Reduction.SUM_BY_NONZERO_WEIGHTS: _is_nonzero,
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
    if reduction not in (Reduction.NONE, Reduction.SUM, *_DIVISORS):
        raise ValueError(f"reduction is one of tf.losses.Reduction, not {reduction!r}")
    x = convert_to_tensor(losses)
    with x.graph.as_default(), name_scope(scope or default_scope):
        factors = weighting.broadcast_weights(weights, x)
        loss = to_float(x) * factors
        loss = loss if reduction == Reduction.NONE else reduce_sum(loss)
        if reduction in _DIVISORS:
            loss = div_no_nan(loss, reduce_sum(_DIVISORS[reduction](factors)))
        loss = arranging.identity(cast(loss, x.dtype), "value")
    add_loss(loss, loss_collection)
    return loss


def _pair(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    pair = to_float(labels), to_float(predictions)
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return pair


@followed_by(_weighted)
def compute_weighted_loss(losses: Any, weights: Any = 1.0) -> _Losses:
    return "weighted_loss", losses, weights


@followed_by(_weighted)
def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> _Losses:
    return "mean_squared_error", squared_difference(*_pair(labels, predictions)), weights


@followed_by(_weighted)
def absolute_difference(labels: Any, predictions: Any, weights: Any = 1.0) -> _Losses:
    y, x = _pair(labels, predictions)
    return "absolute_difference", abs(x - y), weights


@followed_by(_weighted)
def huber_loss(labels: Any, predictions: Any, weights: Any = 1.0, delta: Any = 1.0) -> _Losses:
    y, x = _pair(labels, predictions)
    quadratic = minimum(error := abs(x - y), delta)
    return "huber_loss", quadratic * quadratic / 2 + delta * (error - quadratic), weights


@followed_by(_weighted)
def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0) -> _Losses:
    y, x = _pair(labels, logits)
    return "hinge_loss", nn.relu(1 - (2 * y - 1) * x), weights


@followed_by(_weighted)
def log_loss(labels: Any, predictions: Any, weights: Any = 1.0, epsilon: Any = 1e-7) -> _Losses:
    y, p = _pair(labels, predictions)
    return "log_loss", -y * log(p + epsilon) - (1 - y) * log(1 - p + epsilon), weights


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    *arguments: Any,
    dim: Any = None,
    **options: Any,
) -> Tensor:
    if (along := one_of(axis=axis, dim=dim)) is None:
        raise ValueError("cosine_distance: needs an axis")
    y, x = _pair(labels, predictions)
    return _weighted(
        "cosine_distance_loss", 1 - reduce_sum(x * y, along, True), weights, *arguments, **options
    )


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
) -> Any:
    averages = average_across_batch, average_across_timesteps
    sums = sum_over_batch, sum_over_timesteps
    if any(a and b for a, b in zip(averages, sums, strict=True)):
        raise ValueError("sequence_loss: to sum over an axis, set its average_across_ to False")
    # Where one axis is to be averaged and the other summed, TensorFlow only averages.
    axes = [axis for axis in (0, 1) if (averages if any(averages) else sums)[axis]]

    x, classes = convert_to_tensor(logits), convert_to_tensor(targets)
    factors = convert_to_tensor(weights, x.dtype)
    for each in classes, factors:
        each.shape.assert_is_compatible_with(x.shape.with_rank(3)[:2])
    with name_scope(name, "sequence_loss"):
        losses = (softmax_loss_function or cross_entropy.sparse_softmax_cross_entropy_with_logits)(
            labels=arranging.reshape(classes, [-1]),
            logits=arranging.reshape(x, [-1, x.shape[2].value or creation.shape(x)[2]]),
        )
        losses = arranging.reshape(losses, creation.shape(factors)) * factors
        losses.set_shape(x.shape[:2])
        if not axes:
            return losses
        counts = factors if any(averages) else _is_nonzero(factors)
        return div_no_nan(reduce_sum(losses, axes), reduce_sum(counts, axes))
