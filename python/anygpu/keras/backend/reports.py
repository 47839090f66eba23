"""The trainer's reports to callbacks."""

import time
from typing import Any

from keras.src import callbacks as keras_callbacks
from keras.src.utils.python_utils import is_default

from anygpu.keras.backend import failures

PROGRESS_SECONDS = 0.1


def have_batch_hook(callbacks: Any, phase: str, moment: str) -> bool:
    """Whether a callback other than the progress bar has a hook for a batch's "begin" or "end"."""
    if type(callbacks) is not keras_callbacks.CallbackList:
        return True
    hooks = [f"on_{phase}_batch_{moment}"] + [f"on_batch_{moment}"] * (phase == "train")
    others = [
        each for each in callbacks.callbacks if type(each) is not keras_callbacks.ProgbarLogger
    ]
    return not all(is_default(getattr(each, hook)) for each in others for hook in hooks)


class BatchReports:
    """Calls the batch-end hooks.

    Reading the logs waits for the device, so if only the progress bar listens, most batches are
    skipped.
    """

    def __init__(self, callbacks: Any, phase: str) -> None:
        self._report = getattr(callbacks, f"on_{phase}_batch_end")
        self._needs_all = have_batch_hook(callbacks, phase, "end")
        self._due = 0.0
        self._held: tuple[int, Any] | None = None

    def add(self, step: int, logs: Any) -> None:
        self._held = step, logs
        if self._needs_all or time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._held:
            failures.raise_if_any()  # Keras would swallow the error while it reads the logs
            self._report(*self._held)
        self._held, self._due = None, time.monotonic() + PROGRESS_SECONDS
