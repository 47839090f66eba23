"""tf.metrics.

Each returns the value so far, and a tensor that adds a batch and gives the new value.
"""

from typing import Any

from anygpu._front_ends import either, followed_by
from anygpu.tf1._control import control_flow
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import weighting
from anygpu.tf1._models.scopes import variable_scope
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops import arranging, creation, diagonals, elementwise, indexing, segments
from anygpu.tf1._ops.assignments import assign_add
from anygpu.tf1._ops.reductions import reduce_sum

Pair = tuple[Any, Any]
_COLLECTIONS = GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES


def metric_variable(
    shape: Any, dtype: Any, validate_shape: bool = True, name: Name = None
) -> Variable:
    return Variable(
        lambda: creation.zeros(shape, dtype), False, _COLLECTIONS, validate_shape, name=name
    )


def _accumulated(terms: dict[str, Tensor], value_of: Function) -> Pair:
    """Keeps a sum of each term, in a variable of that name. `value_of` takes those sums."""
    totals = [metric_variable(x.shape, x.dtype, name=name) for name, x in terms.items()]
    after = control_flow.tuple(
        [assign_add(total, x) for total, x in zip(totals, terms.values(), strict=True)]
    )
    return arranging.identity(value_of(*totals), "value"), arranging.identity(
        value_of(*after), "update_op"
    )


def _ratio(total: Tensor, count: Tensor, name: Name = None) -> Tensor:
    return elementwise.div_no_nan(total, elementwise.maximum(count, 0.0), name)


def _aligned(weights: Any, values: Tensor) -> Tensor:
    """The weights may have one trailing axis more or fewer than the values."""
    given = convert_to_tensor(weights)
    return (
        given
        if given.shape.rank == 0
        else weighting.expanded(weighting.squeezed(given, values), values)
    )


def _factors(weights: Any, values: Tensor) -> Tensor:
    return weighting.broadcast_weights(_aligned(either(weights, 1.0), values), values)


def _matched(labels: Any, predictions: Any) -> Pair:
    """Converts both to tensors, and squeezes an extra trailing axis off either."""
    truth, guess = convert_to_tensor(labels), convert_to_tensor(predictions)
    truth, guess = weighting.squeezed(truth, guess), weighting.squeezed(guess, truth)
    truth.shape.assert_is_compatible_with(guess.shape)
    return truth, guess


def _metric(
    default_name: str,
    compute: Function,
    /,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: Name = None,
) -> Pair:
    with variable_scope(name, default_name):
        pair: Pair = compute()
    for tensor, keys in zip(pair, (metrics_collections, updates_collections), strict=True):
        tensor.graph.add_to_collections(keys, tensor)
    return pair


_Computation = tuple[str, Function]


def _mean(values: Any, weights: Any, finish: Function = convert_to_tensor) -> Function:
    def compute() -> Pair:
        factors = _factors(weights, x := elementwise.to_float(values))
        terms = {"total": reduce_sum(x * factors), "count": reduce_sum(factors)}
        return _accumulated(terms, lambda *sums: finish(_ratio(*sums)))

    return compute


@followed_by(_metric)
def mean(values: Any, weights: Any = None) -> _Computation:
    return "mean", _mean(values, weights)


@followed_by(_metric)
def mean_tensor(values: Any, weights: Any = None) -> _Computation:
    factors = _factors(weights, x := elementwise.to_float(values))
    return "mean", lambda: _accumulated(
        {"total_tensor": x * factors, "count_tensor": factors}, _ratio
    )


@followed_by(_metric)
def percentage_below(values: Any, threshold: Any, weights: Any = None) -> _Computation:
    return "percentage_below_threshold", _mean(elementwise.less(values, threshold), weights)


def _mean_of(
    default_name: str, compare: Function, finish: Function = convert_to_tensor
) -> Function:
    @followed_by(_metric)
    def metric(labels: Any, predictions: Any, weights: Any = None) -> _Computation:
        return default_name, _mean(compare(*_matched(labels, predictions)), weights, finish)

    return metric


accuracy = _mean_of("accuracy", lambda y, x: elementwise.equal(y, elementwise.cast(x, y.dtype)))
mean_absolute_error = _mean_of("mean_absolute_error", lambda y, x: abs(x - y))
mean_squared_error = _mean_of("mean_squared_error", elementwise.squared_difference)
root_mean_squared_error = _mean_of(
    "root_mean_squared_error", elementwise.squared_difference, elementwise.sqrt
)


@followed_by(_metric)
def mean_relative_error(
    labels: Any, predictions: Any, normalizer: Any, weights: Any = None
) -> _Computation:
    truth, guess = _matched(labels, predictions)
    return "mean_relative_error", _mean(
        elementwise.div_no_nan(abs(truth - guess), _matched(normalizer, guess)[0]), weights
    )


@followed_by(_metric)
def mean_cosine_distance(
    labels: Any, predictions: Any, dim: int, weights: Any = None
) -> _Computation:
    truth, guess = _matched(labels, predictions)
    return "mean_cosine_distance", _mean(
        reduce_sum(truth * guess, [dim], True), weights, lambda x: 1 - x
    )


def _by_class(labels: Any, predictions: Any, weights: Any) -> tuple[Tensor, ...]:
    truth, guess = (arranging.reshape(elementwise.to_int64(x), [-1]) for x in (labels, predictions))
    return (
        truth,
        guess,
        _factors(None if weights is None else arranging.reshape(weights, [-1]), truth),
    )


@followed_by(_metric)
def mean_iou(labels: Any, predictions: Any, num_classes: int, weights: Any = None) -> _Computation:
    """As in TensorFlow, the update gives the confusion matrix."""

    def compute() -> Pair:
        truth, guess, factors = _by_class(labels, predictions, weights)
        total = metric_variable([num_classes] * 2, dtypes.float64, name="total_confusion_matrix")
        counts, cells = elementwise.to_float(total), arranging.stack([truth, guess], 1)
        hits = diagonals.diag_part(counts)
        unions = reduce_sum(counts, 0) + reduce_sum(counts, 1) - hits
        value = _ratio(
            reduce_sum(_ratio(hits, unions)),
            reduce_sum(elementwise.to_float(unions > 0)),
            "mean_iou",
        )
        return value, assign_add(
            total, elementwise.to_double(indexing.scatter_nd(cells, factors, [num_classes] * 2))
        )

    return "mean_iou", compute


@followed_by(_metric)
def mean_per_class_accuracy(
    labels: Any, predictions: Any, num_classes: int, weights: Any = None
) -> _Computation:
    """As in TensorFlow, the update gives each class's accuracy."""

    def compute() -> Pair:
        truth, guess, factors = _by_class(labels, predictions, weights)
        hits = factors * elementwise.to_float(elementwise.equal(truth, guess))
        terms = {
            name: segments.unsorted_segment_sum(x, truth, num_classes)
            for name, x in (("total", factors), ("count", hits))
        }
        value, update = _accumulated(terms, lambda total, count: _ratio(count, total))
        return reduce_sum(value) / num_classes, update

    return "mean_accuracy", compute


def _remove_squeezable_dimensions(predictions: Any, labels: Any, weights: Any) -> tuple[Any, ...]:
    truth, guess = (
        (None, convert_to_tensor(predictions)) if labels is None else _matched(labels, predictions)
    )
    return guess, truth, None if weights is None else _aligned(weights, guess)


def _aggregate_variable(v: Tensor, collections: Any) -> Tensor:
    v.graph.add_to_collections(collections, value := arranging.identity(v))
    return value
