"""Adapts single places in Keras to today's libraries, which stay as they are for other code."""

import collections
import functools
import importlib
import statistics
from types import ModuleType
from typing import Any

import numpy as np


def _numpy_with(**changes: Any) -> ModuleType:
    """Returns a variant of NumPy for one of Keras's modules. `import *` passes it on to scripts."""
    variant = ModuleType("numpy")
    vars(variant).update(changes, __getattr__=functools.partial(getattr, np))
    return variant


def _module(name: str) -> Any:
    return importlib.import_module(f"keras.{name}")


def _allow_pickled_texts() -> None:
    """Lets the text data sets, and no other code, unpickle arrays."""
    numpy = _numpy_with(load=functools.partial(np.load, allow_pickle=True))
    _module("datasets.imdb").np = _module("datasets.reuters").np = numpy


def _allow_empty_names(mapping: Any) -> None:
    """A layer without weights has an empty array of names, which NumPy no longer takes as false."""
    read = mapping.__getitem__

    def read_names(self: Any, key: Any) -> Any:
        value = read(self, key)
        return [] if key in ("layer_names", "weight_names") and not len(value) else value

    mapping.__getitem__ = read_names


class _IndexedByLists(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[tuple(key) if isinstance(key, list) else key]


def _allow_lists_of_slices(module: Any) -> None:
    """convert_kernel, which flips the other backend's kernels, has a list as its index."""
    convert, module.np = module.convert_kernel, _numpy_with(asarray=np.asanyarray)

    @functools.wraps(convert)
    def convert_kernel(kernel: Any, *arguments: Any, **options: Any) -> Any:
        return convert(np.asarray(kernel).view(_IndexedByLists), *arguments, **options)

    module.convert_kernel = _module("utils.layer_utils").convert_kernel = convert_kernel


def _widened(value: Any) -> Any:
    return np.float64(value) if getattr(value, "dtype", None) == "float32" else value


def _report_float64(owner: Any, test_loop: str) -> None:
    """NumPy 1 made the means over batches float64, which scripts then write as JSON."""
    logger, evaluate = _module("callbacks").BaseLogger, getattr(owner, test_loop)
    add = logger.on_batch_end

    def add_widened(self: Any, batch: int, logs: dict[str, Any] | None = None) -> None:
        add(self, batch, {name: _widened(value) for name, value in (logs or {}).items()})

    @functools.wraps(evaluate)
    def evaluate_widened(*arguments: Any, **options: Any) -> Any:
        means = evaluate(*arguments, **options)
        return list(map(_widened, means)) if isinstance(means, list) else _widened(means)

    logger.on_batch_end = add_widened
    setattr(owner, test_loop, evaluate_widened)


def _median(values: Any, *arguments: Any, **options: Any) -> Any:
    """Keras takes the median of its callbacks' last ten times twice a step, while the GPU waits."""
    if isinstance(values, collections.deque) and values and isinstance(values[0], float):
        return np.float64(statistics.median(values))
    return np.median(values, *arguments, **options)


def _keep_images_from_tf_keras() -> None:
    """Their iterators import tf.keras only to be a Sequence, which they are already."""
    images = importlib.import_module("keras_preprocessing.image")
    for kind in images.DataFrameIterator, images.DirectoryIterator, images.NumpyArrayIterator:
        kind.__new__ = lambda cls, *_, **__: object.__new__(cls)


def install(version: tuple[int, ...]) -> None:
    callbacks = _module("callbacks").CallbackList.__module__
    vars(importlib.import_module(callbacks))["np"] = _numpy_with(median=_median)
    _allow_pickled_texts()
    _allow_lists_of_slices(_module("utils.np_utils" if version < (2,) else "utils.conv_utils"))
    if mapping := getattr(_module("utils.io_utils"), "H5Dict", None):
        _allow_empty_names(mapping)
    if version < (2, 2):
        _report_float64(_module("models").Model, "_test_loop")
    elif version < (2, 3):
        _report_float64(_module("engine.training_arrays"), "test_loop")
    if version >= (2, 2):
        _keep_images_from_tf_keras()
