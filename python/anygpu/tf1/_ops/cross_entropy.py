"""The cross entropies of tf.nn."""

import math
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._front_ends import either, one_of
from anygpu.tf1._graph.building import (
    Name,
    Takes,
    alike,
    apply,
    convert_to_tensor,
    elementwise,
    typed,
)
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, indexing, nn
from anygpu.tf1._ops import elementwise as arithmetic


def _named_only(kind: str, sentinel: object, labels: Any, logits: Any) -> None:
    if sentinel is not None or labels is None or logits is None:
        raise ValueError(f"call {kind} with named arguments: labels=..., logits=...")


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: int | None = None, name: Name = None, dim: int | None = None
) -> Tensor:
    kind, along = "SoftmaxCrossEntropyWithLogits", either(one_of(axis=axis, dim=dim), -1)

    @ag.custom_gradient
    def losses(scores: ag.Array, targets: ag.Array) -> Any:
        def rule(gradient: ag.Array) -> tuple[ag.Array, ag.Array]:
            # This is TensorFlow's formula. The true gradient differs if labels do not sum to 1.
            weight, errors = gradient[:, None], ag.nn.softmax(scores) - targets
            return weight * errors, -weight * ag.nn.log_softmax(scores)

        return ag.nn.cross_entropy(scores, targets), rule

    def by_rows(*pair: ag.Array) -> ag.Array:
        """Flattens both operands to matrices and pairs their rows, as TensorFlow does."""
        scores, targets = (ag.moveaxis(each, along, -1) for each in pair)
        rows = (
            each.reshape(math.prod(each.shape[:-1]), each.shape[-1]) for each in (scores, targets)
        )
        result: ag.Array = losses(*ag.broadcast_arrays(*rows))
        return result.reshape(scores.shape[:-1])

    x = typed(kind, logits, Takes.FLOATS)
    truth = arithmetic.cast(convert_to_tensor(labels), x.dtype)
    shape = x.shape[:along].concatenate(x.shape[along:][1:])
    return apply(kind, by_rows, [x, truth], name=name, shape=shape, attributes={"axis": along})


def softmax_cross_entropy_with_logits(
    _sentinel: object = None,
    labels: Any = None,
    logits: Any = None,
    dim: int | None = None,
    name: Name = None,
    axis: int | None = None,
) -> Tensor:
    _named_only("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    fixed = arranging.stop_gradient(labels)
    return softmax_cross_entropy_with_logits_v2(fixed, logits, axis, name, dim)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: object = None, labels: Any = None, logits: Any = None, name: Name = None
) -> Tensor:
    title = "sparse_softmax_cross_entropy_with_logits"

    def losses(scores: ag.Array, ids: ag.Array) -> ag.Array:
        return ag.nn.cross_entropy(
            scores, check_indices(ids, scores.shape[-1], title, noun="label")
        )

    _named_only(title, _sentinel, labels, logits)
    x, classes = typed(title, logits, Takes.FLOATS), convert_to_tensor(labels)
    if not classes.dtype.is_integer or not classes.shape.is_compatible_with(x.shape[:-1]):
        raise ValueError(f"{title}: {x} needs an integer for each row as its labels, not {classes}")
    return apply("SparseSoftmaxCrossEntropy", losses, [x, classes], name=name, shape=x.shape[:-1])


def sigmoid_cross_entropy_with_logits(
    _sentinel: object = None, labels: Any = None, logits: Any = None, name: Name = None
) -> Tensor:
    _named_only("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    pair = alike("logistic_loss", [logits, labels])
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return elementwise("logistic_loss", ag.nn.binary_cross_entropy, pair, name, takes=Takes.FLOATS)


def weighted_cross_entropy_with_logits(
    labels: Any = None,
    logits: Any = None,
    pos_weight: Any = None,
    name: Name = None,
    targets: Any = None,
) -> Tensor:
    given = [logits, one_of(labels=labels, targets=targets), pos_weight]
    with name_scope(name, "logistic_loss", given) as scope:
        x, truth, weight = alike("logistic_loss", given)
        x.shape.assert_is_compatible_with(truth.shape)
        # TensorFlow's exact formula, so that the gradient at zero is the same.
        softplus_of_minus_x = arithmetic.log1p(arithmetic.exp(-abs(x))) + nn.relu(-x)
        return arithmetic.add(
            (1 - truth) * x, (1 + (weight - 1) * truth) * softplus_of_minus_x, scope
        )


def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: Name = None
) -> Any:
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        logs, counts = alike("log_poisson_loss", [log_input, targets])
        logs.shape.assert_is_compatible_with(counts.shape)
        losses = arithmetic.exp(logs) - logs * counts
        if not compute_full_loss:
            return losses
        stirling = (
            counts * arithmetic.log(counts) - counts + arithmetic.log(2 * math.pi * counts) / 2
        )
        return losses + indexing.where_v2((counts >= 0) & (counts <= 1), 0.0, stirling)
