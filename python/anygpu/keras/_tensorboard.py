"""Makes Keras's TensorBoard callback work without TensorFlow."""

import contextlib
import sys
from types import SimpleNamespace
from typing import Any

from anygpu._front_ends import needing


def _summary_module(callback: Any) -> Any:
    if callback._summary_module is None:
        with needing("keras"):  # imported here, so that only this callback loads protobuf
            from anygpu.keras._tf_summary import SummaryModule
        callback._summary_module = SummaryModule()
    return callback._summary_module


def _write_model(callback: Any) -> None:
    if type(callback.model).__name__ in ("Functional", "Sequential"):
        with (
            callback._train_writer.as_default(),
            contextlib.suppress(NotImplementedError, TypeError),  # from a layer without a config
        ):
            callback.summary.model(callback.model)


def install() -> None:
    module = vars(sys.modules["keras.src.callbacks.tensorboard"])
    module["tensorflow"] = SimpleNamespace(available=True)  # or Keras 3.16 would want tensorboardX
    callback = module["TensorBoard"]
    callback.summary = property(_summary_module)
    callback._write_keras_model_summary = _write_model
