"""Brings back the behaviour of Python, NumPy, h5py and PyYAML that Keras 1 and 2 count on.

The scripts of that time count on it too, so most of it holds for the whole process.
"""

import collections
import collections.abc
import functools
import inspect
from typing import Any, NamedTuple

import h5py
import numpy as np
import yaml

from anygpu._redirects import restore_old_names


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def _getargspec(function: Any) -> ArgSpec:
    found = inspect.getfullargspec(function)
    return ArgSpec(found.args, found.varargs, found.varkw, found.defaults)


def _keep_bytes_in_attributes() -> None:
    """As in h5py 2, bytes are read back as bytes, and a list of them is stored at a fixed width."""
    read, write = h5py.AttributeManager.__getitem__, h5py.AttributeManager.__setitem__

    def as_bytes(text: str) -> bytes:
        return text.encode("utf-8", "surrogateescape")

    def read_bytes(attributes: Any, name: Any) -> Any:
        value = read(attributes, name)
        kind = h5py.check_string_dtype(attributes.get_id(name).dtype)
        if kind is None or kind.length is not None or kind.encoding != "ascii":
            return value
        return value if isinstance(value, h5py.Empty) else np.frompyfunc(as_bytes, 1, 1)(value)

    def write_bytes(attributes: Any, name: Any, value: Any) -> None:
        is_bytes = isinstance(value, list | tuple) and all(isinstance(x, bytes) for x in value)
        write(attributes, name, np.asarray(value) if is_bytes else value)

    h5py.AttributeManager.__getitem__ = read_bytes
    h5py.AttributeManager.__setitem__ = write_bytes


@functools.cache
def install() -> None:
    restore_old_names()
    for name in collections.abc.__all__:
        if name != "ByteString":  # reading it warns
            vars(collections).setdefault(name, getattr(collections.abc, name))
    vars(inspect).setdefault("getargspec", _getargspec)
    yaml.load.__defaults__ = (yaml.FullLoader,)
    _keep_bytes_in_attributes()
    h5py.Dataset.value = property(lambda dataset: dataset[()])
