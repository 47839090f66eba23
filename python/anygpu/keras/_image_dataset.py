"""Makes image_dataset_from_directory work in its default format without TensorFlow.

Keras still finds, labels and splits the files. This replaces only the tf.data pipeline.
"""

import copy
import functools
import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDataset

import anygpu as ag
from anygpu._front_ends import needing


class Batch(np.ndarray[Any, Any]):
    def numpy(self) -> Any:
        """Scripts call this on what they take for a TensorFlow tensor."""
        return np.asarray(self)[()]


class Dataset(PyDataset):
    """Has the methods of tf.data.Dataset that scripts commonly call on it.

    The arguments that it ignores are only names and performance hints.
    """

    orders_its_batches = True  # fit ignores `shuffle` for it, as for a tf.data.Dataset

    def __init__(self, load: Callable[[int], Any], count: int, seed: int | None = None) -> None:
        super().__init__()
        self._load = load
        self._random = None if seed is None else np.random.default_rng(seed)
        self._order = np.arange(count)
        self._batch_size: int | None = None
        self._range = slice(None)
        self._maps: tuple[Callable[..., Any], ...] = ()

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.__dict__.update(changes)
        return changed

    def _batches(self) -> range:
        return range(math.ceil(len(self._order) / (self._batch_size or 1)))[self._range]

    def __len__(self) -> int:
        return len(self._batches())

    def __getitem__(self, index: int) -> Any:
        size = self._batch_size or 1
        chosen = self._order[self._batches()[index] * size :][:size]
        if self._batch_size:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                elements = list(pool.map(self._load, chosen))
            batch = ag.tree.map(lambda *parts: np.stack(parts).view(Batch), *elements)
        else:
            batch = ag.tree.map(lambda part: np.array(part).view(Batch), self._load(chosen[0]))
        for function in self._maps:
            batch = function(*batch) if isinstance(batch, tuple) else function(batch)
        return batch

    def __iter__(self) -> Any:
        yield from map(self.__getitem__, range(len(self)))
        self.on_epoch_end()

    def on_epoch_end(self) -> None:
        # Shuffle only within the range, so that the results of take() and skip() never overlap.
        if self._random:
            size, batches = self._batch_size or 1, self._batches()
            self._order = self._order.copy()
            self._random.shuffle(self._order[batches.start * size : batches.stop * size])

    def batch(self, batch_size: int, drop_remainder: bool = False) -> Self:
        if self._batch_size or self._maps or self._range != slice(None):
            raise ValueError(
                "give batch_size to image_dataset_from_directory, or call batch() first"
            )
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        batched = self._with(_batch_size=batch_size)
        return batched.take(len(self) // batch_size) if drop_remainder else batched

    def take(self, count: int) -> Self:
        part = self._batches()[: int(count) if count >= 0 else None]
        return self._with(_range=slice(part.start, part.stop))

    def skip(self, count: int) -> Self:
        part = self._batches()[int(count) if count >= 0 else len(self) :]
        return self._with(_range=slice(part.start, part.stop))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Self:
        return self._with(_maps=(*self._maps, map_func))

    def shuffle(
        self,
        buffer_size: int = 0,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Self:
        if buffer_size == 1:
            return self
        shuffled = self._with(_random=np.random.default_rng(seed))
        shuffled.on_epoch_end()
        if reshuffle_each_iteration is False:
            shuffled._random = self._random
        return shuffled

    def prefetch(self, buffer_size: object = None, name: str | None = None) -> Self:
        """Does nothing, because the trainer already loads batches ahead."""
        return self

    def cache(self, filename: str = "", name: str | None = None) -> "Dataset":
        """Later passes repeat the batches of the first, in the same order."""
        if filename:
            raise ValueError("without TensorFlow the cache is in memory: call cache() with no file")
        cached = Dataset(functools.cache(self._with().__getitem__), len(self))
        return cached._with(**{key: each for key, each in vars(self).items() if key[0] != "_"})

    def cardinality(self) -> int:
        return len(self)

    as_numpy_iterator = __iter__


def _encoded_labels(labels: Any, label_mode: str, num_classes: int) -> Any:
    given = np.asarray(labels)
    if label_mode == "binary":
        return given[:, None].astype(np.float32)
    if label_mode == "int":  # the labels may be any numbers, and get TensorFlow's 32-bit types
        narrow = given.astype({"i": np.int32, "f": np.float32}.get(given.dtype.kind, given.dtype))
        return narrow if given.dtype.kind == "f" or np.array_equal(narrow, given) else given
    if given.dtype.kind not in "iu":
        raise TypeError(f'label_mode="categorical" needs integer labels, not {given.dtype}')
    if (outside := given[(given < 0) | (given >= num_classes)]).size:
        raise IndexError(
            f"image_dataset_from_directory: label {outside[0]} is out of range for "
            f"{num_classes} classes"
        )
    return (given[:, None] == np.arange(num_classes)).astype(np.float32)


def _dataset_of(
    image_paths: Sequence[str],
    image_size: Sequence[int],
    num_channels: int,
    labels: Any,
    label_mode: str | None,
    num_classes: int,
    interpolation: str,
    data_format: str,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    shuffle: bool = False,
    shuffle_buffer_size: int | None = None,
    seed: int | None = None,
) -> Dataset:
    with needing("keras"):  # imported here, because Keras itself works without Pillow
        from anygpu.keras._image_loading import Loader
    load = Loader(
        image_size,
        num_channels,
        interpolation,
        data_format,
        crop_to_aspect_ratio,
        pad_to_aspect_ratio,
    )
    targets = _encoded_labels(labels, label_mode, num_classes) if label_mode else None

    def element(index: int) -> Any:
        image = load(image_paths[index])
        return image if targets is None else (image, targets[index])

    return Dataset(element, len(image_paths), seed if shuffle else None)


def install() -> None:
    module = vars(sys.modules["keras.src.utils.image_dataset_utils"])
    if not module["tf"].available:
        module["_paths_and_labels_to_dataset_tf"] = _dataset_of
        module["tf"] = SimpleNamespace(available=False, data=SimpleNamespace(AUTOTUNE=-1))
