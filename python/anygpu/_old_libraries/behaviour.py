"""Calls that used to work and are errors today."""

import functools
import io
import pickle
import sys
from collections.abc import Callable
from pathlib import PurePath
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from anygpu._error_notes import add_to_uncaught
from anygpu._import_hooks import after_import

Function = Callable[..., Any]

_SCALAR_ADVICE = (
    "NumPy converted arrays of one element until version 2.4. To run this script as it is: "
    "pip install 'numpy<2.4'"
)


def _is_old_code(frame: FrameType) -> bool:
    """Installed libraries are today's and count on today's errors, except for Keras 2's data."""
    module = str(frame.f_globals.get("__name__"))
    is_installed = {"site-packages", "dist-packages"} & set(
        PurePath(frame.f_code.co_filename).parts
    )
    return module.startswith("keras.datasets.") or not (
        is_installed or module.startswith("anygpu.")
    )


class _WithRaggedArrays:
    """Rows of different lengths give an array of objects. As a class, it never becomes a method."""

    def __init__(self, convert: Function) -> None:
        functools.update_wrapper(self, convert)
        self._convert = convert

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        try:
            return self._convert(*arguments, **options)
        except ValueError as error:
            is_untyped = len(arguments) == 1 and options.get("dtype") is None
            if not (
                is_untyped and "inhomogeneous" in str(error) and _is_old_code(sys._getframe(1))
            ):
                raise
        try:
            return self._convert(*arguments, **options | {"dtype": object})
        except ValueError:  # the rows are arrays that agree in their first sizes only
            return np.fromiter(arguments[0], object)

    def __reduce__(self) -> str:
        return self._convert.__name__


def _with_binary_mode(fromstring: Function) -> Function:
    @functools.wraps(fromstring)
    def read(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
        if sep:
            return fromstring(string, dtype, count, sep=sep)
        return np.frombuffer(string, dtype, count).copy()

    return read


def _allow_pickles_in_text_files() -> None:
    """Python 2 needed no "b" in the mode of the file, and 2to3 does not add it."""
    load, dump = pickle.load, pickle.dump

    def binary(file: Any) -> Any:
        if not isinstance(file, io.TextIOWrapper):
            return file
        file.flush()
        return file.buffer

    @functools.wraps(load, assigned=("__name__", "__qualname__", "__doc__"))
    def load_any(file: Any, **options: Any) -> Any:
        return load(binary(file), **options)

    @functools.wraps(dump, assigned=("__name__", "__qualname__", "__doc__"))
    def dump_any(obj: Any, file: Any, *arguments: Any, **options: Any) -> None:
        dump(obj, binary(file), *arguments, **options)

    load_any.__module__ = dump_any.__module__ = "pickle"
    vars(pickle).update(load=load_any, dump=dump_any)


def _rescale_colour_images(transform: ModuleType) -> None:
    rescale = transform.rescale

    @functools.wraps(rescale)
    def scaled(image: Any, scale: Any, *arguments: Any, **options: Any) -> Any:
        if options.pop("multichannel", np.ndim(image) == 3 and np.size(scale) < 3):
            options.setdefault("channel_axis", -1)
        return rescale(image, scale, *arguments, **options)

    vars(transform)["rescale"] = scaled


def _is_about_scalars(error: BaseException) -> bool:
    """`int(array)` is compiled into NumPy, so it cannot be brought back."""
    return any("only 0-dimensional arrays" in str(each) for each in (error, error.__cause__))


def restore() -> None:
    vars(np).update(array=_WithRaggedArrays(np.array), asarray=_WithRaggedArrays(np.asarray))
    vars(np)["fromstring"] = _with_binary_mode(np.fromstring)
    _allow_pickles_in_text_files()
    after_import("skimage.transform", _rescale_colour_images)
    add_to_uncaught(_SCALAR_ADVICE, _is_about_scalars)
