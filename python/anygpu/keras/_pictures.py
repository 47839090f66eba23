"""Lets image_dataset_from_directory give its default format where TensorFlow is not installed.

Keras still finds, labels and splits the files. Only the pipeline that it builds of them is ours.
"""

import copy
import functools
import importlib.util
import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDataset

MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Pictures(PyDataset):
    """Has the methods of tf.data.Dataset that scripts commonly call on it."""

    def __init__(
        self, load: Callable[[str], Any], paths: Sequence[str], labels: Any, seed: int | None
    ) -> None:
        super().__init__()
        self._load, self._paths, self._labels = load, paths, labels
        self._random = None if seed is None else np.random.default_rng(seed)
        self._order = np.arange(len(paths))
        self._batch_size: int | None = None
        self._range = slice(None)
        self._maps: tuple[Callable[..., Any], ...] = ()

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.__dict__.update(changes)
        return changed

    def _batches(self) -> range:
        return range(math.ceil(len(self._paths) / (self._batch_size or 1)))[self._range]

    def __len__(self) -> int:
        return len(self._batches())

    def __getitem__(self, index: int) -> Any:
        size = self._batch_size or 1
        chosen = self._order[self._batches()[index] * size :][:size]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            parts = [np.stack(list(pool.map(self._load, (self._paths[i] for i in chosen))))]
        parts += [] if self._labels is None else [self._labels[chosen]]
        parts = parts if self._batch_size else [each[0] for each in parts]
        batch: Any = tuple(
            each.view(Batch) if np.ndim(each) else np.asarray(each).view(Batch) for each in parts
        )
        batch = batch if len(batch) > 1 else batch[0]
        for function in self._maps:
            batch = function(*batch) if isinstance(batch, tuple) else function(batch)
        return batch

    def __iter__(self) -> Any:
        yield from map(self.__getitem__, range(len(self)))
        self.on_epoch_end()

    def on_epoch_end(self) -> None:
        # A part keeps its pictures, so that take() and skip() split a data set for good.
        if self._random:
            size, batches = self._batch_size or 1, self._batches()
            self._order = self._order.copy()
            self._random.shuffle(self._order[batches.start * size : batches.stop * size])

    def batch(self, batch_size: int) -> Self:
        if self._batch_size or self._maps or self._range != slice(None):
            raise ValueError(
                "give batch_size to image_dataset_from_directory, or call batch() first"
            )
        return self._with(_batch_size=batch_size)

    def take(self, count: int) -> Self:
        part = self._batches()[: int(count) if count >= 0 else None]
        return self._with(_range=slice(part.start, part.stop))

    def skip(self, count: int) -> Self:
        part = self._batches()[int(count) :]
        return self._with(_range=slice(part.start, part.stop))

    def map(self, map_func: Callable[..., Any], **parallelism: Any) -> Self:
        return self._with(_maps=(*self._maps, map_func))

    def shuffle(self, buffer_size: int = 0, seed: int | None = None, **options: Any) -> Self:
        shuffled = self._with(_random=np.random.default_rng(seed))
        shuffled.on_epoch_end()
        return shuffled

    def prefetch(self, buffer_size: object = None) -> Self:
        """The trainer does that."""
        return self

    def cache(self, filename: str = "") -> Self:
        return self._with(_load=functools.cache(self._load))

    def cardinality(self) -> int:
        return len(self)

    as_numpy_iterator = __iter__


class Batch(np.ndarray[Any, Any]):
    def numpy(self) -> Any:
        """As TensorFlow's tensors have it."""
        return np.asarray(self)[()]


def _sampled(pixels: Any, size: Sequence[int], interpolation: str) -> Any:
    """As TensorFlow does it, without antialiasing."""
    for axis, extent in enumerate(size):
        old = pixels.shape[axis]
        centres = (np.arange(extent) + 0.5) * old / extent
        if interpolation == "nearest":
            pixels = pixels.take(centres.astype(int), axis)
            continue
        low, share = np.divmod(np.clip(centres - 0.5, 0, old - 1), 1)
        first, second = (
            pixels.take(low.astype(int) + step, axis, mode="clip").astype(np.float32)
            for step in (0, 1)
        )
        pixels = first + (second - first) * share.astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return pixels


def _load(
    path: str, size: Sequence[int], channels: int, interpolation: str, options: dict[str, Any]
) -> Any:
    from PIL import Image

    try:
        with Image.open(path) as picture:
            pixels = np.atleast_3d(np.asarray(picture.convert(MODES[channels])))
    except OSError as error:
        raise ValueError(f"cannot read the picture {path}: {error}") from error
    height, width = pixels.shape[:2]
    fitted = size
    if options.get("crop_to_aspect_ratio"):
        rows, columns = (
            max(min(height, width * size[0] // size[1]), 1),
            max(min(width, height * size[1] // size[0]), 1),
        )
        pixels = pixels[(height - rows) // 2 :, (width - columns) // 2 :][:rows, :columns]
    elif options.get("pad_to_aspect_ratio"):
        ratio = max(height / size[0], width / size[1])
        fitted = max(int(height / ratio), 1), max(int(width / ratio), 1)
    margins = [
        ((full - own) // 2, (full - own + 1) // 2) for full, own in zip(size, fitted, strict=True)
    ]
    pixels = np.pad(_sampled(pixels, fitted, interpolation), [*margins, (0, 0)])
    return pixels.transpose(2, 0, 1) if options["data_format"] == "channels_first" else pixels


def _pictures(
    image_paths: Sequence[str],
    image_size: Sequence[int],
    num_channels: int,
    labels: Any,
    label_mode: str | None,
    num_classes: int,
    interpolation: str,
    **options: Any,
) -> Pictures:
    if importlib.util.find_spec("PIL") is None:
        raise ImportError("reading pictures needs Pillow: pip install pillow")
    if interpolation not in ("bilinear", "nearest"):
        raise ValueError(
            f"without TensorFlow the interpolation is bilinear or nearest, not {interpolation}"
        )
    if label_mode is not None:
        labels = np.asarray(labels, np.int32)
        if label_mode != "int":
            labels = (
                labels[:, None] if label_mode == "binary" else np.eye(num_classes)[labels]
            ).astype(np.float32)
    load = functools.partial(
        _load, size=image_size, channels=num_channels, interpolation=interpolation, options=options
    )
    return Pictures(
        load,
        image_paths,
        labels if label_mode else None,
        options["seed"] if options["shuffle"] else None,
    )


def install() -> None:
    module = vars(sys.modules["keras.src.utils.image_dataset_utils"])
    if not module["tf"].available:
        module["_paths_and_labels_to_dataset_tf"] = _pictures
        module["tf"] = SimpleNamespace(available=False, data=SimpleNamespace(AUTOTUNE=-1))
