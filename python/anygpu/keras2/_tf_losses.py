"""tf.keras's classes of losses, around the functions of Keras 2.2."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

_PLAIN = {
    "MeanSquaredError": "mean_squared_error",
    "MeanAbsoluteError": "mean_absolute_error",
    "MeanAbsolutePercentageError": "mean_absolute_percentage_error",
    "MeanSquaredLogarithmicError": "mean_squared_logarithmic_error",
    "KLDivergence": "kullback_leibler_divergence",
    "LogCosh": "logcosh",
    "Poisson": "poisson",
    "CategoricalHinge": "categorical_hinge",
}
_CROSS_ENTROPIES = {
    "BinaryCrossentropy": "binary_crossentropy",
    "CategoricalCrossentropy": "categorical_crossentropy",
    "SparseCategoricalCrossentropy": "sparse_categorical_crossentropy",
}


def _backend() -> Any:
    return importlib.import_module("keras.backend")


class _Loss:
    """Calling it gives the mean over the batch. A model uses the function of its name instead."""

    function: Callable[..., Any]

    def __init__(self, *, name: str | None = None) -> None:
        self.name = name or self.function.__name__
        self._options: dict[str, Any] = {}

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        backend = _backend()
        y_pred = backend.identity(y_pred)
        losses = self.function(backend.cast(y_true, y_pred.dtype), y_pred, **self._options)
        if sample_weight is not None:
            weights = backend.cast(sample_weight, y_pred.dtype)
            while backend.ndim(weights) > backend.ndim(losses):
                weights = backend.squeeze(weights, -1)
            while backend.ndim(weights) < backend.ndim(losses):
                weights = backend.expand_dims(weights)
            losses = losses * weights
        return backend.mean(losses)

    @property
    def __name__(self) -> str:
        """A saved model names its loss, and load_model looks that name up."""
        return self.function.__name__ + ("_from_logits" if self._options.get("from_logits") else "")


class _CrossEntropy(_Loss):
    def __init__(self, from_logits: bool = False, *, name: str | None = None) -> None:
        super().__init__(name=name)
        self._options["from_logits"] = bool(from_logits)


def _taking_logits(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def loss(y_true: Any, y_pred: Any, from_logits: bool = False) -> Any:
        losses = getattr(_backend(), function.__name__)(y_true, y_pred, from_logits=from_logits)
        return _backend().mean(losses, -1) if function.__name__.startswith("binary") else losses

    return loss


class _FromLogits:
    """Compares equal to the function that takes probabilities, since it takes the same labels."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__name__ = function, f"{function.__name__}_from_logits"

    def __call__(self, y_true: Any, y_pred: Any) -> Any:
        return self._function(y_true, y_pred, from_logits=True)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)


def install(keras: Any) -> None:
    names, get = vars(keras.losses), keras.losses.get
    for name in _CROSS_ENTROPIES.values():
        names[name] = _taking_logits(names[name])
    for base, table in (_Loss, _PLAIN), (_CrossEntropy, _CROSS_ENTROPIES):
        for kind, name in table.items():
            names[kind] = type(kind, (base,), {"function": staticmethod(names[name])})
    variants = [_FromLogits(names[name]) for name in _CROSS_ENTROPIES.values()]
    by_name = {each.__name__: each for each in variants}

    def get_function(loss: Any) -> Any:
        """Keras recognizes its own functions, to choose an accuracy and the shape of the labels."""
        name = loss.__name__ if isinstance(loss, _Loss) else loss
        return by_name[name] if isinstance(name, str) and name in by_name else get(name)

    names["get"] = get_function
