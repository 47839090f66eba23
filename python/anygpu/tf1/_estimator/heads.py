"""Turns a ready-made model's logits into predictions, a loss and metrics."""

from collections.abc import Sequence
from typing import Any

from anygpu.tf1._estimator.exporting import ClassificationOutput, PredictOutput, RegressionOutput
from anygpu.tf1._estimator.settings import EstimatorSpec, ModeKeys
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import confusion_metrics, losses, metrics
from anygpu.tf1._ops import (
    arranging,
    assertions,
    creation,
    cross_entropy,
    elementwise,
    indexing,
    lookup,
    nn,
    reductions,
)


class Head:
    def __init__(self, units: int, weight_column: Any, reduction: str) -> None:
        self.units, self._weight_key, self._reduction = (
            units,
            getattr(weight_column, "key", weight_column),
            reduction,
        )

    def predictions(self, logits: Tensor) -> tuple[dict[str, Any], dict[str, Any]]:
        """Also returns the outputs to export."""
        raise NotImplementedError

    def losses(self, labels: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns the labels as numbers."""
        raise NotImplementedError

    def metrics(self, labels: Tensor, predictions: dict[str, Any], weights: Any) -> dict[str, Any]:
        raise NotImplementedError

    def spec(
        self, features: Any, labels: Any, mode: str, logits: Tensor, minimize: Function
    ) -> EstimatorSpec:
        predictions, outputs = self.predictions(logits)
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(
                mode, predictions, export_outputs=outputs | {"predict": PredictOutput(predictions)}
            )
        if labels is None:
            raise ValueError("the input_fn must give labels")
        each, numbers = self.losses(
            arranging.reshape(labels, [creation.shape(logits)[0], -1]), logits
        )
        weights = (
            1.0
            if self._weight_key is None
            else arranging.reshape(
                elementwise.to_float(features[self._weight_key]), [creation.shape(logits)[0], -1]
            )
        )
        loss = losses.compute_weighted_loss(each, weights, reduction=self._reduction)
        if mode == ModeKeys.TRAIN:
            return EstimatorSpec(mode, predictions, loss, minimize(loss))
        found = self.metrics(numbers, predictions, weights) | {
            "average_loss": metrics.mean(each, weights)
        }
        return EstimatorSpec(mode, predictions, loss, eval_metric_ops=found)


def _means(labels: Tensor, predicted: Tensor, weights: Any) -> dict[str, Any]:
    return {
        "label/mean": metrics.mean(labels, weights),
        "prediction/mean": metrics.mean(predicted, weights),
    }


class Regression(Head):
    def predictions(self, logits: Tensor) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"predictions": logits}, dict.fromkeys(
            ["serving_default", "regression"], RegressionOutput(logits)
        )

    def losses(self, labels: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        numbers = arranging.ensure_shape(elementwise.to_float(labels), logits.shape)
        return elementwise.squared_difference(numbers, logits), numbers

    def metrics(self, labels: Tensor, predictions: dict[str, Any], weights: Any) -> dict[str, Any]:
        return _means(labels, predictions["predictions"], weights)


class Classification(Head):
    """Two classes have one logit."""

    def __init__(
        self, classes: int, weight_column: Any, vocabulary: Sequence[str] | None, reduction: str
    ) -> None:
        if classes < 2:
            raise ValueError(f"n_classes must be at least 2, not {classes}")
        super().__init__(1 if classes == 2 else classes, weight_column, reduction)
        self._classes, self._vocabulary = classes, vocabulary

    def predictions(self, logits: Tensor) -> tuple[dict[str, Any], dict[str, Any]]:
        scores = arranging.pad(logits, [[0, 0], [self._classes - self.units, 0]])
        ids, names = (
            reductions.argmax(scores, 1)[:, None],
            list(self._vocabulary or map(str, range(self._classes))),
        )
        every = arranging.broadcast_to(creation.range(self._classes), creation.shape(scores))
        found = {
            "logits": logits,
            "probabilities": nn.softmax(scores),
            "class_ids": ids,
            "all_class_ids": every,
        }
        found |= {
            "classes": indexing.gather(names, ids),
            "all_classes": indexing.gather(names, every),
        }
        outputs: dict[str, Any] = dict.fromkeys(
            ["serving_default", "classification"],
            ClassificationOutput(found["probabilities"], found["all_classes"]),
        )
        if self.units == 1:
            found["logistic"] = elementwise.sigmoid(logits)
            outputs["regression"] = RegressionOutput(found["logistic"])
        return found, outputs

    def losses(self, labels: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        labels = arranging.ensure_shape(labels, [None, 1])
        ids = (
            labels
            if self._vocabulary is None
            else lookup.index_table_from_tensor(list(self._vocabulary)).lookup(labels)
        )
        if self.units > 1:
            return cross_entropy.sparse_softmax_cross_entropy_with_logits(
                labels=ids[:, 0], logits=logits
            )[:, None], ids
        numbers = elementwise.to_float(ids)
        with control_dependencies(
            [
                assertions.Assert(
                    (numbers >= 0) & (numbers <= 1), ["with two classes, labels must be in [0, 1]"]
                )
            ]
        ):
            return cross_entropy.sigmoid_cross_entropy_with_logits(
                labels=numbers, logits=logits
            ), numbers

    def metrics(self, labels: Tensor, predictions: dict[str, Any], weights: Any) -> dict[str, Any]:
        chosen = labels, predictions["class_ids"], weights
        found = {"accuracy": metrics.accuracy(*chosen)}
        if self.units > 1:
            return found
        found |= _means(labels, predictions["logistic"], weights)
        value, update = metrics.mean(labels, weights)
        return found | {
            "accuracy_baseline": (elementwise.maximum(value, 1 - value), update),
            "precision": confusion_metrics.precision(*chosen),
            "recall": confusion_metrics.recall(*chosen),
            "auc": confusion_metrics.auc(labels, predictions["logistic"], weights),
            "auc_precision_recall": confusion_metrics.auc(
                labels, predictions["logistic"], weights, curve="PR"
            ),
        }
