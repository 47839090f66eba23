"""tf.metrics.

Each returns the value so far, and a tensor that adds a batch and gives the new value.
"""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import weighting
from anygpu.tf1._models.scopes import variable_scope
from anygpu.tf1._models.variables import Variable, _update
from anygpu.tf1._ops import elementwise

Pair = tuple[Tensor, Tensor]
_COLLECTIONS = GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES


def _total(name: str) -> Variable:
    return Variable(0.0, False, _COLLECTIONS, name=name)


def _added(totals: Sequence[Variable], terms: Sequence[Tensor]) -> list[Tensor]:
    def add(*arrays: ag.Array) -> list[ag.Array]:
        return [x + ag.sum(y) for x, y in zip(arrays, arrays[len(totals) :], strict=False)]

    return _update("AssignAdd", add, totals, terms).outputs


def _factors(weights: Any, values: Tensor) -> Tensor:
    """Broadcasts the weights, which may have one trailing axis more or fewer than the values."""
    given = convert_to_tensor(either(weights, 1.0))
    if given.shape.rank != 0:
        given = weighting.expanded(weighting.squeezed(given, values), values)
    return weighting.broadcast_weights(given, values)


def _matched(labels: Any, predictions: Any) -> Pair:
    """Converts both to tensors, and squeezes an extra trailing axis off either."""
    truth, guess = convert_to_tensor(labels), convert_to_tensor(predictions)
    truth, guess = weighting.squeezed(truth, guess), weighting.squeezed(guess, truth)
    truth.shape.assert_is_compatible_with(guess.shape)
    return truth, guess


def _collected(pair: Pair, *collections: Any) -> Pair:
    for tensor, keys in zip(pair, collections, strict=True):
        if keys:
            tensor.graph.add_to_collections(keys, tensor)
    return pair


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: Name = None,
) -> Pair:
    def ratio(total: Tensor, count: Tensor, label: str) -> Tensor:
        return elementwise.div_no_nan(total, elementwise.maximum(count, 0.0), label)

    x = elementwise.to_float(values)
    with variable_scope(name, "mean", [x]):
        totals, factors = [_total("total"), _total("count")], _factors(weights, x)
        after = _added(totals, [x * factors, factors])
        pair = ratio(totals[0], totals[1], "value"), ratio(after[0], after[1], "update_op")
    return _collected(pair, metrics_collections, updates_collections)


def _metric(default: str, compute: Function) -> Function:
    """Makes a metric. `compute` takes labels, predictions, weights, a name and the default name."""

    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: Name = None,
    ) -> Pair:
        pair = compute(*_matched(labels, predictions), weights, name, default)
        return _collected(pair, metrics_collections, updates_collections)

    return metric


def _mean_of(compare: Function, finish: Function = convert_to_tensor) -> Function:
    def compute(truth: Tensor, guess: Tensor, weights: Any, name: Name, default: str) -> Pair:
        value, update = mean(compare(truth, guess), weights, name=name or default)
        return finish(value), finish(update)

    return compute


def _precision_or_recall(mistakes: str) -> Function:
    def compute(truth: Tensor, guess: Tensor, weights: Any, name: Name, default: str) -> Pair:
        def fraction(hits: Tensor, misses: Tensor, label: str) -> Tensor:
            return elementwise.div_no_nan(hits, elementwise.maximum(hits + misses, 0.0), label)

        with variable_scope(name, default, [truth]):
            truth, guess = elementwise.cast(truth, bool), elementwise.cast(guess, bool)
            wrong = guess & ~truth if mistakes == "false_positives" else truth & ~guess
            terms = [elementwise.to_float(x) * _factors(weights, x) for x in (truth & guess, wrong)]
            totals = [_total("true_positives/count"), _total(f"{mistakes}/count")]
            after = _added(totals, terms)
            value = fraction(totals[0], totals[1], "value")
            return value, fraction(after[0], after[1], "update_op")

    return compute


accuracy = _metric(
    "accuracy", _mean_of(lambda y, x: elementwise.equal(y, elementwise.cast(x, y.dtype)))
)
mean_absolute_error = _metric("mean_absolute_error", _mean_of(lambda y, x: abs(x - y)))
mean_squared_error = _metric("mean_squared_error", _mean_of(elementwise.squared_difference))
root_mean_squared_error = _metric(
    "root_mean_squared_error", _mean_of(elementwise.squared_difference, elementwise.sqrt)
)
precision = _metric("precision", _precision_or_recall("false_positives"))
recall = _metric("recall", _precision_or_recall("false_negatives"))
