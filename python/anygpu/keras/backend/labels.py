"""Range checks of labels, which spare the padding that a loss or a metric does not count."""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from keras.src.backend.common.masking import get_keras_mask

import anygpu as ag
from anygpu.keras.backend.indices import checked
from anygpu.keras.backend.tensor import Function, Like, Tensor, array


class _Padding(threading.local):
    weights: tuple[Like, ...] = ()  # masks too. A label counts where none of them is zero
    ignored: tuple[int, ...] = ()

    @contextlib.contextmanager
    def marked_by(
        self, weights: Iterable[Like] = (), ignored: Iterable[int] = ()
    ) -> Iterator[None]:
        outer = self.weights, self.ignored
        self.weights += tuple(each for each in weights if each is not None)
        self.ignored += tuple(ignored)
        try:
            yield
        finally:
            self.weights, self.ignored = outer

    def places_in(self, labels: ag.Array) -> list[ag.Array]:
        weights = [each for each in map(array, self.weights) if each.size == labels.size]
        places = [each.reshape(labels.shape) == 0 for each in weights]
        return places + [labels == each for each in self.ignored]


_padding = _Padding()


def checked_labels(labels: Like, classes: int, operation: str) -> ag.Array:
    """As int32. Those that are padding may still be out of range."""
    own = array(labels)
    if not (places := _padding.places_in(own)):
        return checked(own, classes, operation, "label")
    is_padding = functools.reduce(ag.logical_or, places)
    counted = checked(ag.where(is_padding, False, own), classes, operation, "label")
    return ag.where(is_padding, own.astype(ag.int32), counted)


def ignoring_classes_of(losses: Any) -> contextlib.AbstractContextManager[None]:
    classes = [getattr(x, "_fn_kwargs", {}).get("ignore_class") for x in ag.tree.leaves(losses)]
    return _padding.marked_by(ignored=[each for each in classes if each is not None])


def _sparing_padding(method: Function) -> Function:
    @functools.wraps(method)
    def sparing(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        with _padding.marked_by([get_keras_mask(y_pred), sample_weight]):
            return method(self, y_true, y_pred, sample_weight)

    return sparing


def _checking_labels(call: Function) -> Function:
    """For a loss in which Keras lets no bad label reach an operation that would check it."""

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

    Loss.__call__ = _sparing_padding(Loss.__call__)
    MeanMetricWrapper.update_state = _sparing_padding(MeanMetricWrapper.update_state)
    for name in ("CategoricalGeneralizedCrossEntropy", "SparseCategoricalFocalCrossentropy"):
        if kind := getattr(losses, name, None):  # Keras 3.15 has only the first
            kind.call = _checking_labels(kind.call)
