"""Mends the places in Keras that need an old NumPy, where that cannot hold for the whole process."""

import functools
import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np


def _numpy_with(**changes: Any) -> SimpleNamespace:
    """Returns a stand-in for NumPy, to give to one of Keras's modules."""
    return SimpleNamespace(**vars(np) | {"random": np.random} | changes)


def _module(name: str) -> Any:
    return importlib.import_module(f"keras.{name}")


def _ragged_array(rows: Any) -> Any:
    try:
        return np.array(rows)
    except ValueError:  # their lengths differ
        return np.fromiter(rows, object, len(rows))


def _allow_ragged_texts() -> None:
    """Lets the text data sets, and no other code, unpickle arrays and make ragged ones."""
    numpy = _numpy_with(load=functools.partial(np.load, allow_pickle=True), array=_ragged_array)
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


def install(version: tuple[int, ...]) -> None:
    _allow_ragged_texts()
    _allow_lists_of_slices(_module("utils.np_utils" if version < (2,) else "utils.conv_utils"))
    if mapping := getattr(_module("utils.io_utils"), "H5Dict", None):
        _allow_empty_names(mapping)
