"""Reads batches for the trainer. It copies those it prefetches, as a source may reuse a buffer."""

import inspect
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from keras.src.trainers import epoch_iterator
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from keras.src.trainers.data_adapters.data_adapter_utils import NUM_BATCHES_FOR_TENSOR_SPEC
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDatasetAdapter

import anygpu as ag
from anygpu.keras.backend.tensor import Tensor

_END = object()


def _may_change(part: Any) -> bool:
    return hasattr(part, "__array__") and not isinstance(part, Tensor)


def _copied(batch: Any) -> Any:
    return ag.tree.map(lambda part: np.asarray(part).copy() if _may_change(part) else part, batch)


def _are_equal(first: Any, second: Any) -> bool:
    pairs = zip(ag.tree.leaves(first), ag.tree.leaves(second), strict=False)
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def _with_first_copied(batches: Iterator[Any]) -> Iterator[Any]:
    """Copies a generator's first batches, because Keras peeks at them and keeps them for later."""
    yield from map(_copied, itertools.islice(batches, NUM_BATCHES_FOR_TENSOR_SPEC))
    for batch in batches:  # noqa: UP028, since `yield from` would close the user's generator
        yield batch


def _one_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    pool, reader = ThreadPoolExecutor(1), threading.get_ident()
    coming = pool.submit(next, batches, _END)
    try:
        while (batch := coming.result()) is not _END:
            coming = pool.submit(next, batches, _END)
            yield batch
    finally:
        # The garbage collector may end this on any thread, where joining the worker can deadlock.
        pool.shutdown(wait=False)
        if threading.get_ident() == reader:
            coming.exception()


class _SharedByThreads:
    """Serializes a PyDataset's worker threads, until it is seen not to reuse its buffers."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._turn = threading.Lock()
        self._has_own_buffers = False
        self._last: tuple[Any, Any] | None = None  # a batch, and its copy

    @property
    def num_batches(self) -> Any:
        return self._dataset.num_batches

    def __getitem__(self, index: int) -> Any:
        with self._turn:
            if not self._has_own_buffers:
                batch = self._dataset[index]
                copy = _copied(batch)
                if self._last and not _are_equal(copy, self._last[1]):
                    self._has_own_buffers = _are_equal(*self._last)
                self._last = batch, copy
                return copy
        return _copied(self._dataset[index])


class EpochIterator(epoch_iterator.EpochIterator):
    def __init__(self, x: Any, **options: Any) -> None:
        if getattr(x, "orders_its_batches", False):
            options["shuffle"] = False
        super().__init__(_with_first_copied(x) if inspect.isgenerator(x) else x, **options)
        self._workers = getattr(self.data_adapter, "enqueuer", None)
        if self._workers and not x.use_multiprocessing:  # processes send copies
            self._workers.py_dataset = _SharedByThreads(x)

    def peek(self) -> Iterator[Any]:
        """Yields the batch that a model is built from, without prefetching."""
        self.data_adapter.on_epoch_begin()
        for batch in self.data_adapter.get_numpy_iterator():
            yield 0, 0, [batch]

    def reset(self) -> None:
        super().reset()
        if self._workers and self.data_adapter.num_batches:
            # Drop what the workers read after a peek, or it would replace the epoch's last batches.
            self._workers.ready_queue.queue.clear()

    def _get_iterator(self) -> Any:
        batches = iter(self.data_adapter.get_numpy_iterator())
        if isinstance(self.data_adapter, ArrayDataAdapter):
            return _one_ahead(batches)
        # Prefetch only for a PyDataset: pipelines do it themselves, and a generator would lose a
        # batch. With steps_per_epoch, its on_epoch_end could run while a batch is being read.
        reads_ahead = isinstance(self.data_adapter, PyDatasetAdapter) and not self.steps_per_epoch
        if (reads_ahead or self.steps_per_execution > 1) and not self._workers:
            batches = map(_copied, batches)
        return _one_ahead(batches) if reads_ahead else batches
