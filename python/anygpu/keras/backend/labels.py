"""Range checks of labels, except for the padding that a loss or a metric ignores."""

import contextlib
import functools
from typing import Any

from keras.src.backend.common.masking import get_keras_mask

import anygpu as ag
from anygpu._front_ends import ThreadState
from anygpu.keras.backend.indices import checked
from anygpu.keras.backend.tensor import Function, Like, Tensor, array


class _Padding(ThreadState):
    weights: tuple[Like, ...] = ()  # and masks. A label is padding where any of them is zero
    ignored: tuple[int, ...] = ()

    def masks_of(self, labels: ag.Array) -> list[ag.Array]:
        weights = [each for each in map(array, self.weights) if each.size == labels.size]
        masks = [each.reshape(labels.shape) == 0 for each in weights]
        return masks + [labels == each for each in self.ignored]


_padding = _Padding()


def checked_labels(labels: Like, classes: int, operation: str) -> ag.Array:
    """Returns range-checked int32 labels. Padding is not checked, and may be out of range."""
    own = array(labels)
    if not (masks := _padding.masks_of(own)):
        return checked(own, classes, operation, "label")
    is_padding = functools.reduce(ag.logical_or, masks)
    counted = checked(ag.where(is_padding, False, own), classes, operation, "label")
    return ag.where(is_padding, own.astype(ag.int32), counted)


def ignoring_classes_of(losses: Any) -> contextlib.AbstractContextManager[None]:
    classes = [getattr(x, "_fn_kwargs", {}).get("ignore_class") for x in ag.tree.leaves(losses)]
    return _padding.override(ignored=(*_padding.ignored, *(x for x in classes if x is not None)))


def _ignoring_padding(method: Function) -> Function:
    @functools.wraps(method)
    def ignoring(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        weights = (x for x in (get_keras_mask(y_pred), sample_weight) if x is not None)
        with _padding.override(weights=(*_padding.weights, *weights)):
            return method(self, y_true, y_pred, sample_weight)

    return ignoring


def _checking_labels(call: Function) -> Function:
    """Adds a range check to a loss whose operations would not notice a bad label."""

    @functools.wraps(call)
    def checking(self: Any, y_true: Any, y_pred: Any) -> Any:
        if isinstance(y_true, Tensor):
            classes = y_pred.shape[self._fn_kwargs.get("axis", -1)]
            with ignoring_classes_of(self):
                y_true = Tensor(checked_labels(y_true, classes, self.name))
        return call(self, y_true, y_pred)

    return checking


def install() -> None:
    from keras.src.losses import Loss, losses
    from keras.src.metrics import MeanMetricWrapper

    Loss.__call__ = _ignoring_padding(Loss.__call__)
    MeanMetricWrapper.update_state = _ignoring_padding(MeanMetricWrapper.update_state)
    for name in ("CategoricalGeneralizedCrossEntropy", "SparseCategoricalFocalCrossentropy"):
        if kind := getattr(losses, name, None):  # Keras 3.15 has only the first
            kind.call = _checking_labels(kind.call)
