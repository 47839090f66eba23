"""Batches for the trainer, and its reports to callbacks."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from keras.src import callbacks as keras_callbacks
from keras.src.trainers import epoch_iterator
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDatasetAdapter
from keras.src.utils.python_utils import is_default

PROGRESS_SECONDS = 0.1
_END = object()


def _one_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, _END)
        while (batch := coming.result()) is not _END:
            coming = pool.submit(next, batches, _END)
            yield batch


class EpochIterator(epoch_iterator.EpochIterator):
    def _get_iterator(self) -> Any:
        batches = self.data_adapter.get_numpy_iterator()
        return _one_ahead(iter(batches)) if self._may_read_ahead() else batches

    def _may_read_ahead(self) -> bool:
        """Pipelines prefetch by themselves, and a generator would lose the batch that is ahead."""
        if isinstance(self.data_adapter, PyDatasetAdapter):
            # Its on_epoch_end must not meet a batch in the making.
            return not self.steps_per_epoch
        return isinstance(self.data_adapter, ArrayDataAdapter)


class BatchReports:
    """Keras reads a batch's logs, which waits for the device. A progress bar needs only some."""

    def __init__(self, callbacks: Any, phase: str) -> None:
        self._report = getattr(callbacks, f"on_{phase}_batch_end")
        hooks = [f"on_{phase}_batch_end"] + ["on_batch_end"] * (phase == "train")
        others = [
            each for each in callbacks.callbacks if type(each) is not keras_callbacks.ProgbarLogger
        ]
        self._needs_all = type(callbacks) is not keras_callbacks.CallbackList or not all(
            is_default(getattr(each, hook)) for each in others for hook in hooks
        )
        self._due = 0.0
        self._held: tuple[int, Any] | None = None

    def add(self, step: int, logs: Any) -> None:
        self._held = step, logs
        if self._needs_all or time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._report(*self._held)
        self._held, self._due = None, time.monotonic() + PROGRESS_SECONDS
