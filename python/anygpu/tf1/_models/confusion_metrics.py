"""The metrics of tf.metrics that count true and false positives and negatives."""

from collections.abc import Sequence
from typing import Any

from anygpu._front_ends import followed_by
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.metrics import (
    Pair,
    _accumulated,
    _Computation,
    _factors,
    _matched,
    _metric,
    _ratio,
    metric_variable,
)
from anygpu.tf1._ops import arranging, elementwise, indexing, reductions
from anygpu.tf1._ops.assignments import assign_add
from anygpu.tf1._ops.elementwise import to_float
from anygpu.tf1._ops.reductions import reduce_sum
from anygpu.tf1._sparse.arranging import sparse_tensor_to_dense
from anygpu.tf1._sparse.tensors import SparseTensor

# For each count, its name, and the label and the prediction that it counts.
_OUTCOMES = {
    "tp": ("true_positives", True, True),
    "fn": ("false_negatives", True, False),
    "tn": ("true_negatives", False, False),
    "fp": ("false_positives", False, True),
}
_EPSILON = 1e-7


def _terms(
    labels: Any, predictions: Any, weights: Any, thresholds: Any, keys: Sequence[str]
) -> dict[str, Tensor]:
    """Returns the batch's counts. Without thresholds, predictions are bools and counts scalars."""
    truth, guess = _matched(elementwise.cast(labels, bool), to_float(predictions))
    factors = _factors(weights, guess)
    if thresholds is None:
        is_positive, axis = elementwise.cast(guess, bool), None
    else:
        truth, guess, factors = (arranging.reshape(x, [-1, 1]) for x in (truth, guess, factors))
        is_positive, axis = guess > convert_to_tensor(thresholds, "float32"), 0
    return {
        name + "/count" * (thresholds is None): reduce_sum(
            factors
            * to_float((truth if label else ~truth) & (is_positive if said else ~is_positive)),
            axis,
        )
        for name, label, said in map(_OUTCOMES.__getitem__, keys)
    }


def _confusion_matrix_at_thresholds(
    labels: Any, predictions: Any, thresholds: Any, weights: Any = None, includes: Any = None
) -> Any:
    keys = [each for each in _OUTCOMES if includes is None or each in includes]
    terms = _terms(labels, predictions, weights, thresholds, keys)
    totals = {
        key: metric_variable(x.shape, x.dtype, name=name)
        for key, (name, x) in zip(keys, terms.items(), strict=True)
    }
    return totals, {
        key: assign_add(totals[key], x) for key, x in zip(keys, terms.values(), strict=True)
    }


def _counting(
    default_name: str, keys: Sequence[str], value_of: Function, smoothed: Function
) -> tuple[Function, Function]:
    """Returns the metric for bools, and that for scores and thresholds."""

    @followed_by(_metric)
    def plain(labels: Any, predictions: Any, weights: Any = None) -> _Computation:
        def compute() -> Pair:
            terms = _terms(labels, predictions, weights, None, keys)
            return _accumulated(
                {"count": terms.popitem()[1]} if len(keys) == 1 else terms, value_of
            )

        return default_name, compute

    @followed_by(_metric)
    def at_thresholds(
        labels: Any, predictions: Any, thresholds: Any, weights: Any = None
    ) -> _Computation:
        name = default_name + "_at_thresholds" * (len(keys) > 1)
        return name, lambda: _accumulated(
            _terms(labels, predictions, weights, thresholds, keys), smoothed
        )

    return plain, at_thresholds


def _count(key: str) -> tuple[Function, Function]:
    return _counting(_OUTCOMES[key][0], [key], convert_to_tensor, convert_to_tensor)


def _share(hits: Tensor, misses: Tensor) -> Tensor:
    return _ratio(hits, hits + misses)


def _smoothed_share(hits: Tensor, misses: Tensor) -> Any:
    return hits / (hits + misses + _EPSILON)


true_positives, true_positives_at_thresholds = _count("tp")
false_negatives, false_negatives_at_thresholds = _count("fn")
true_negatives, true_negatives_at_thresholds = _count("tn")
false_positives, false_positives_at_thresholds = _count("fp")
precision, precision_at_thresholds = _counting("precision", ["tp", "fp"], _share, _smoothed_share)
recall, recall_at_thresholds = _counting("recall", ["tp", "fn"], _share, _smoothed_share)


def _even_thresholds(count: int) -> list[float]:
    return [-_EPSILON, *(i / (count - 1) for i in range(1, count - 1)), 1 + _EPSILON]


def _interpolated_pr_area(tp: Tensor, fp: Tensor, fn: Tensor) -> Tensor:
    """Davis and Goadrich's interpolation, in which tp is linear in the number of positives."""
    positives, gain = tp + fp, tp[:-1] - tp[1:]
    slope = _ratio(gain, positives[:-1] - positives[1:])
    growth = indexing.where_v2(
        (positives[:-1] > 0) & (positives[1:] > 0), _ratio(positives[:-1], positives[1:]), 1.0
    )
    return reduce_sum(
        _ratio(
            slope * (gain + (tp[1:] - slope * positives[1:]) * elementwise.log(growth)),
            tp[1:] + fn[1:],
        )
    )


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: Name = None,
    summation_method: str = "trapezoidal",
    thresholds: Any = None,
) -> Pair:
    heights: dict[str, Function] = {
        **dict.fromkeys(["trapezoidal", "careful_interpolation"], lambda a, b: (a + b) / 2),
        "minoring": elementwise.minimum,
        "majoring": elementwise.maximum,
    }
    if curve not in ("ROC", "PR") or summation_method not in heights:
        raise ValueError(
            f'auc: the curve is "ROC" or "PR", and the method one of {", ".join(heights)}'
        )

    def area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_pr_area(tp, fp, fn)
        small = 1e-6
        recalls = (tp + small) / (tp + fn + small)
        x, y = (
            (fp / (fp + tn + small), recalls)
            if curve == "ROC"
            else (recalls, (tp + small) / (tp + fp + small))
        )
        return reduce_sum((x[:-1] - x[1:]) * heights[summation_method](y[:-1], y[1:]))

    levels = (
        _even_thresholds(num_thresholds)
        if thresholds is None
        else [-_EPSILON, *sorted(thresholds), 1 + _EPSILON]
    )
    return _metric(
        "auc",
        lambda: _accumulated(_terms(labels, predictions, weights, levels, list(_OUTCOMES)), area),
        metrics_collections,
        updates_collections,
        name,
    )


@followed_by(_metric)
def sensitivity_at_specificity(
    labels: Any,
    predictions: Any,
    specificity: float,
    weights: Any = None,
    num_thresholds: int = 200,
) -> _Computation:
    def value(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Any:
        return _smoothed_share(tp, fn)[
            reductions.argmin(abs(_smoothed_share(tn, fp) - specificity))
        ]

    levels = _even_thresholds(num_thresholds)
    return "sensitivity_at_specificity", lambda: _accumulated(
        _terms(labels, predictions, weights, levels, list(_OUTCOMES)), value
    )


def _among_top(default_name: str, is_recall: bool) -> tuple[Function, Function]:
    """Returns the metric for the indices of the top classes, and that for scores and k."""

    def computation(labels: Any, chosen: Any, class_id: int | None, weights: Any) -> Function:
        top = elementwise.to_int64(chosen)
        truth = (
            sparse_tensor_to_dense(labels, -1)
            if isinstance(labels, SparseTensor)
            else convert_to_tensor(labels)
        )
        truth = elementwise.to_int64(
            truth[..., None] if len(truth.shape) < len(top.shape) else truth
        )
        is_hit = reductions.reduce_any(elementwise.equal(top[..., None], truth[..., None, :]), -1)
        counted, wanted = (
            (x >= 0 if class_id is None else elementwise.equal(x, class_id)) for x in (top, truth)
        )
        hits, said, right = (
            reduce_sum(to_float(x), -1) for x in (is_hit & counted, counted, wanted)
        )
        factors = _factors(weights, hits)
        terms = {
            "true_positive": hits,
            "false_negative" if is_recall else "false_positive": (right if is_recall else said)
            - hits,
        }
        sums = {name: elementwise.to_double(reduce_sum(x * factors)) for name, x in terms.items()}
        return lambda: _accumulated(sums, lambda hit, missed: hit / (hit + missed))

    @followed_by(_metric)
    def at_top_k(
        labels: Any,
        predictions_idx: Any,
        k: object = None,
        class_id: int | None = None,
        weights: Any = None,
    ) -> _Computation:
        return default_name, computation(labels, predictions_idx, class_id, weights)

    @followed_by(_metric)
    def at_k(
        labels: Any, predictions: Any, k: int, class_id: int | None = None, weights: Any = None
    ) -> _Computation:
        return f"{default_name}_at_{k}", computation(
            labels, reductions.top_k(predictions, k).indices, class_id, weights
        )

    return at_top_k, at_k


precision_at_top_k, precision_at_k = _among_top("precision", False)
recall_at_top_k, recall_at_k = _among_top("recall", True)
sparse_precision_at_k = precision_at_k
