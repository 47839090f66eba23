"""Trees in safetensors files. An array is named by its path in the tree, as in "layers.0.bias".

The containers and the plain values are JSON in the file's metadata, which other readers ignore.
"""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy

from anygpu import tree
from anygpu._core import Array, Error, private
from anygpu._creation import asarray
from anygpu._replacing import replacing
from anygpu._tracing import is_array
from anygpu.typing import DeviceLike

try:
    from safetensors import SafetensorError, TensorSpec, deserialize, safe_open, serialize
except ImportError as error:
    raise ImportError(
        'safetensors files need that library: pip install "safetensors>=0.8"', name="safetensors"
    ) from error

LAYOUT_KEY = "anygpu.tree"
DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def _name_of(path: Iterable[Any]) -> str:
    return ".".join(map(str, path))


def _by_name(nested: Any) -> dict[str, Any]:
    leaves, structure = tree.flatten(nested)
    named: dict[str, Any] = {}
    for name, leaf in zip(map(_name_of, tree.paths(structure)), leaves, strict=True):
        if name in named:
            raise ValueError(f"safetensors: two leaves of the tree have the name {name!r}")
        named[name] = leaf
    return named


def _is_plain(leaf: Any) -> bool:
    return leaf is None or (
        isinstance(leaf, int | float | str) and not isinstance(leaf, numpy.number)
    )


def _layout_of(node: Any, path: tuple[Any, ...] = ()) -> list[Any]:
    """Returns a kind and its content. A dataclass or a named tuple becomes a dict."""
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        node = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    elif isinstance(node, tuple) and hasattr(node, "_fields"):
        node = dict(zip(node._fields, node, strict=True))
    if isinstance(node, dict):
        for key in node:
            if not isinstance(key, str | int):
                raise TypeError(f"save_safetensors: keys are strings or ints, not {key!r}")
        return ["dict", [[key, _layout_of(each, (*path, key))] for key, each in node.items()]]
    if isinstance(node, tuple | list):
        kind = "tuple" if isinstance(node, tuple) else "list"
        return [kind, [_layout_of(each, (*path, i)) for i, each in enumerate(node)]]
    if _is_plain(node):
        return ["value", node]
    if is_array(node):
        return ["array", _name_of(path)]
    raise TypeError(
        f"save_safetensors: {_name_of(path)!r} is a {type(node).__name__}, and a file holds only "
        "arrays, numbers, strings and None"
    )


def _tree_of(layout: list[Any], arrays: dict[str, Array]) -> Any:
    match layout:
        case ["dict", items]:
            return {key: _tree_of(each, arrays) for key, each in items}
        case ["list" | "tuple" as kind, items]:
            parts = [_tree_of(each, arrays) for each in items]
            return parts if kind == "list" else tuple(parts)
        case ["array", name]:
            return arrays.pop(name)
        case ["value", value]:
            return value
    raise ValueError(f"unknown part {layout!r}")


def _bytes_of(name: str, x: Array) -> Any:
    if x.dtype.name not in DTYPES.values():
        raise TypeError(f"save_safetensors: {name!r} is {x.dtype}, which the format lacks")
    if name == "__metadata__":
        raise ValueError(f"save_safetensors: the format reserves the name {name!r}")
    data = numpy.empty(x.nbytes, numpy.uint8)
    private.read_into(x, data)
    return data


def save(file: str | os.PathLike[str], nested: Any, metadata: Mapping[str, str] | None) -> None:
    if LAYOUT_KEY in (metadata or ()):
        raise ValueError(f"save_safetensors: the metadata {LAYOUT_KEY!r} is anygpu's own")
    header = {**(metadata or {}), LAYOUT_KEY: json.dumps(_layout_of(nested))}
    # NumPy's arrays need not visit a GPU, which may lack their type.
    arrays = {
        name: leaf if isinstance(leaf, Array) else asarray(leaf, device="cpu")
        for name, leaf in _by_name(nested).items()
        if not _is_plain(leaf)
    }
    private.eval(list(arrays.values()))
    buffers = {name: _bytes_of(name, x) for name, x in arrays.items()}
    specs = {
        name: TensorSpec(
            dtype=x.dtype.name, shape=x.shape, data_ptr=buffers[name].ctypes.data, data_len=x.nbytes
        )
        for name, x in arrays.items()
    }
    # serialize_file would replace the file by one that only its owner can read.
    content = serialize(specs, header)
    with replacing(file) as temporary:
        temporary.write_bytes(content)


def _read(file: str | os.PathLike[str], device: DeviceLike | None) -> Any:
    try:
        tensors = deserialize(Path(file).read_bytes())
        with safe_open(file, "numpy") as opened:
            layout = (opened.metadata() or {}).get(LAYOUT_KEY)
    except SafetensorError as error:
        raise Error(f"{file} is not a whole safetensors file: {error}") from None
    arrays = {}
    for name, tensor in sorted(tensors, key=lambda pair: pair[0]):
        if tensor["dtype"] not in DTYPES:
            raise Error(f"{file}: {name!r} has the type {tensor['dtype']}, which anygpu lacks")
        dtype = DTYPES[tensor["dtype"]]
        arrays[name] = private.from_buffer(tensor.pop("data"), tensor["shape"], dtype, device)
    if layout is None:
        return arrays
    unplaced = dict(arrays)
    try:
        nested = _tree_of(json.loads(layout), unplaced)
    except (KeyError, TypeError, ValueError):
        return arrays  # another program has changed the tensors, and kept the metadata
    return arrays if unplaced else nested


def load(file: str | os.PathLike[str], like: Any, device: DeviceLike | None) -> Any:
    nested = _read(file, device)
    if like is None:
        return nested
    found, wanted = _by_name(nested), _by_name(like)
    if missing := [name for name in wanted if name not in found]:
        raise Error(f"{file} lacks {', '.join(map(repr, missing))}")
    if extra := [name for name in found if name not in wanted]:
        raise Error(f"{file} has {', '.join(map(repr, extra))}, which `like` lacks")
    for name, leaf in wanted.items():
        own, expected = getattr(found[name], "shape", ()), getattr(leaf, "shape", ())
        if own != tuple(expected):
            raise Error(f"{file}: {name!r} has the shape {own}, and in `like` {expected}")
    return tree.flatten(like)[1].unflatten(found[name] for name in wanted)
