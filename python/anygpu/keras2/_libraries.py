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

from anygpu import _old_libraries


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def _getargspec(function: Any) -> ArgSpec:
    found = inspect.getfullargspec(function)
    return ArgSpec(found.args, found.varargs, found.varkw, found.defaults)


def _construct(maker: Any, loader: Any, node: Any) -> Any:
    fields = loader.construct_mapping(node, deep=True) if node.id == "mapping" else {}
    value = maker(*(fields["args"] if fields else loader.construct_sequence(node, deep=True)))
    if "state" in fields:
        value.__setstate__(fields["state"])
    return value


def _yaml_loader() -> Any:
    """PyYAML's old default called any function. This calls only those that make NumPy's values."""
    loader: Any = type("Loader", (yaml.FullLoader,), {})
    makers: list[Any] = [np.dtype, np.float64().__reduce__()[0], np.zeros(0).__reduce__()[0]]
    for maker in makers:
        tag = f"tag:yaml.org,2002:python/object/apply:{maker.__module__}.{maker.__name__}"
        for spelling in tag, tag.replace("._core.", ".core."):
            loader.add_constructor(spelling, functools.partial(_construct, maker))
    return loader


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
    _old_libraries.restore()
    for name in collections.abc.__all__:
        if name != "ByteString":  # reading it warns
            vars(collections).setdefault(name, getattr(collections.abc, name))
    vars(inspect).setdefault("getargspec", _getargspec)
    yaml.load.__defaults__ = (_yaml_loader(),)
    _keep_bytes_in_attributes()
    h5py.Dataset.value = property(lambda dataset: dataset[()])
