"""Each gives a metric's value so far, and a tensor that counts a batch and gives the new value."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Name, apply, convert_to_tensor, either
from anygpu.tf1._graph.graph import GraphKeys, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.variables import Variable, _update
from anygpu.tf1._ops import elementwise

Pair = tuple[Tensor, Tensor]
_COLLECTIONS = GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES


def mean(values: Any, weights: Any = None, name: Name = None) -> Pair:
    def counted(total: ag.Array, count: ag.Array, x: ag.Array, factors: ag.Array) -> list[ag.Array]:
        factors = ag.broadcast_to(factors, x.shape)
        return [total + ag.sum(x * factors), count + ag.sum(factors)]

    with name_scope(name, "mean"):
        sums = [Variable(0.0, False, _COLLECTIONS, name=each) for each in ("total", "count")]
        operands = [elementwise.to_float(each) for each in (values, either(weights, 1.0))]
        after = _update("AssignAdd", counted, sums, operands).outputs
        return elementwise.div_no_nan(*sums, "value"), elementwise.div_no_nan(*after, "update_op")


def _compared(function: Any, labels: Any, predictions: Any) -> Tensor:
    """One of them may have a last axis of one more."""
    truth = convert_to_tensor(labels)
    pair = [truth, elementwise.cast(predictions, truth.dtype)]
    return apply("Compare", lambda y, x: function(y, x.reshape(y.shape)), pair, dtype="float32")


def accuracy(labels: Any, predictions: Any, weights: Any = None, name: Name = None) -> Pair:
    return mean(_compared(ag.equal, labels, predictions), weights, name or "accuracy")


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = None, name: Name = None
) -> Pair:
    errors = _compared(ag.nn.squared_error, elementwise.to_float(labels), predictions)
    return mean(errors, weights, name or "mean_squared_error")


def mean_absolute_error(
    labels: Any, predictions: Any, weights: Any = None, name: Name = None
) -> Pair:
    errors = _compared(lambda y, x: abs(x - y), elementwise.to_float(labels), predictions)
    return mean(errors, weights, name or "mean_absolute_error")


def root_mean_squared_error(
    labels: Any, predictions: Any, weights: Any = None, name: Name = None
) -> Pair:
    value, update = mean_squared_error(labels, predictions, weights, name)
    return elementwise.sqrt(value), elementwise.sqrt(update)


def _share(hits: Any, among: Any, weights: Any, name: str) -> Pair:
    truths = [elementwise.cast(each, bool) for each in (among, hits)]
    chosen = elementwise.to_float(truths[0]) * elementwise.to_float(either(weights, 1.0))
    return mean(_compared(ag.equal, *truths), chosen, name)


def precision(labels: Any, predictions: Any, weights: Any = None, name: Name = None) -> Pair:
    return _share(labels, predictions, weights, name or "precision")


def recall(labels: Any, predictions: Any, weights: Any = None, name: Name = None) -> Pair:
    return _share(predictions, labels, weights, name or "recall")
