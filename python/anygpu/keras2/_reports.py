"""Lets `fit` prepare the next batch while the device works, unless a callback watches each one.

Reading a loss waits for the device. So the losses stay there, and Keras's own loggers get them
ten times a second.
"""

import functools
import importlib
import time
from collections.abc import Callable
from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import deferring_scalars

PROGRESS_SECONDS = 0.1


def _watches_batches(callback: Any, base: Any) -> bool:
    hooks = "on_batch_begin", "on_batch_end"
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(base, hook)
        for hook in hooks
    )


def _deferring(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
    # Over TensorFlow, Keras looks for new variables before each step. Only the first needs that.
    backend = importlib.import_module("keras.backend")
    settings = backend.get_session.__globals__ if backend.backend() == "tensorflow" else {}
    has_run = False

    def deferred(batch: Any) -> Any:
        nonlocal has_run
        is_manual = settings.get("_MANUAL_VAR_INIT")
        settings["_MANUAL_VAR_INIT"], has_run = is_manual or has_run, True
        try:
            with deferring_scalars():
                return step(batch)
        finally:
            settings["_MANUAL_VAR_INIT"] = is_manual

    return deferred


def _hold_back_logs(kind: Any) -> None:
    end_batch, end_epoch = kind.on_batch_end, kind.on_epoch_end

    def flush(self: Any) -> None:
        for batch, logs in vars(self).pop("_held", ()):
            read = {k: x.numpy()[()] if isinstance(x, ag.Array) else x for k, x in logs.items()}
            self.on_batch_begin(batch, read)  # the progress bar starts each batch afresh
            end_batch(self, batch, read)
        self._due = time.monotonic() + PROGRESS_SECONDS

    def on_batch_end(self: Any, batch: int, logs: Any = None) -> None:
        if not any(isinstance(each, ag.Array) for each in (logs or {}).values()):
            end_batch(self, batch, logs)
            return
        vars(self).setdefault("_held", []).append((batch, logs))
        if time.monotonic() >= vars(self).get("_due", 0):
            flush(self)

    def on_epoch_end(self: Any, epoch: int, logs: Any = None) -> None:
        flush(self)
        end_epoch(self, epoch, logs)

    kind.on_batch_end, kind.on_epoch_end = on_batch_end, on_epoch_end


def install() -> None:
    loops: Any = importlib.import_module("keras.engine.training_arrays")
    callbacks = importlib.import_module("keras.callbacks")
    fit_loop = loops.fit_loop

    @functools.wraps(fit_loop)
    def fit_ahead(model: Any, step: Any, *arguments: Any, **options: Any) -> Any:
        listed = options.get("callbacks") or ()
        if not any(_watches_batches(each, callbacks.Callback) for each in listed):
            step = _deferring(step)
        return fit_loop(model, step, *arguments, **options)

    loops.fit_loop = fit_ahead
    _hold_back_logs(callbacks.CallbackList)
