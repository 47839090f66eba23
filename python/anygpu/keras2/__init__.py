"""Runs the real Keras 1 and 2 over anygpu's Theano or TensorFlow 1. See docs/keras2.md."""

import importlib
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from anygpu import _front_ends
from anygpu._redirects import redirect

_TENSORFLOW_BACKEND = "keras.backend.tensorflow_backend"


def import_keras(run: Callable[[Any], None], keras: Any, version: tuple[int, ...]) -> None:
    """Calls `run` to execute Keras's package, among libraries that behave as they did then."""
    with _front_ends.needing("keras2"):
        from anygpu.keras2 import _lambdas, _libraries, _patches, _reports

    redirect("tensorflow", "theano")
    _libraries.install()
    if version >= (2, 3):  # this backend is a wrapper around TensorFlow's own copy of Keras
        sys.modules[_TENSORFLOW_BACKEND] = None  # type: ignore[assignment]
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            warnings.filterwarnings("ignore", "The distutils package", DeprecationWarning)
            run(keras)
    except ModuleNotFoundError as error:
        if error.name != _TENSORFLOW_BACKEND:
            raise
        raise ImportError(
            "anygpu runs Keras 2.3 only over Theano. Set KERAS_BACKEND=theano, or get Keras 2.2.4, "
            "which also runs over TensorFlow: pip install 'anygpu[keras2]'"
        ) from None
    except ValueError as error:
        if "backend" in str(error):
            error.add_note('Set KERAS_BACKEND, or "backend" in keras.json, to theano or tensorflow')
        raise
    _patches.install(version)
    _lambdas.install(keras)
    if version == (2, 2):
        _reports.install()


def import_for_tensorflow() -> ModuleType:
    """Returns tf.keras. That is the installed Keras, and Keras 2 then runs over TensorFlow."""
    if "keras" not in sys.modules:
        switch = importlib.import_module("anygpu.keras._switch")
        with _front_ends.needing("keras2"), switch.backend_named("tensorflow"):
            importlib.import_module("keras")
    keras = sys.modules["keras"]
    if "keras.src" not in sys.modules:
        if keras.backend.backend() != "tensorflow":
            raise ImportError(
                f"tf.keras is the module keras, which runs over {keras.backend.backend()} already. "
                "Set KERAS_BACKEND=tensorflow"
            )
        importlib.import_module("anygpu.keras2._tf_keras").install(keras)
    return keras
