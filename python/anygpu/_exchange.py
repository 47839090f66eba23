"""Conversions to and from NumPy, DLPack, pickles, and .npy and safetensors files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import IO, Any

from anygpu import _dtypes
from anygpu._core import Array, Device, Error, private
from anygpu._creation import asarray
from anygpu._replacing import replacing
from anygpu.typing import ArrayLike, DeviceLike

__all__ = ["from_dlpack", "load", "load_safetensors", "save", "save_safetensors"]

File = str | os.PathLike[str] | IO[bytes]


def to_numpy(x: Array) -> Any:
    """Waits for the array, and returns a NumPy copy of it. bfloat16 becomes float32."""
    import numpy

    if x.dtype is _dtypes.bfloat16:
        x = private.astype(x, _dtypes.float32)
    host = numpy.empty(x.shape, x.dtype.name)
    private.read_into(x, host.reshape(-1).view(numpy.uint8))
    return host


def to_numpy_implicitly(x: Array) -> Any:
    """For conversions that another library asks for. It refuses one that would lose a gradient."""
    private.refuse_if_differentiated(x, "passing it to NumPy or another library")
    return to_numpy(x)


def read_only_copy(x: Array) -> Any:
    """The memory behind the buffer protocol. A write to it would not reach the array."""
    host = to_numpy_implicitly(x)
    host.flags.writeable = False
    return host


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """Copies another library's array, which DLPack must be able to export in host memory."""
    import numpy

    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError(
            "from_dlpack: anygpu keeps arrays in its own memory, so this needs a copy"
        )
    return asarray(numpy.from_dlpack(x), device=device)


def unpickled(data: bytes, shape: tuple[int, ...], dtype: str, device_id: str) -> Array:
    """Stored pickles name this function, so its name and parameters must stay."""
    try:
        device = Device(device_id)
    except Error:
        device = None
        warnings.warn(
            f"there is no {device_id} here, so a pickled array goes to the default device",
            stacklevel=2,
        )
    return private.from_buffer(data, shape, dtype, device)


def save(file: File, x: ArrayLike) -> None:
    """Writes `x` to a .npy file, and adds that suffix to a path that lacks it.

    bfloat16 is stored as float32. If writing fails, an existing file stays intact.
    """
    import numpy

    host = to_numpy(asarray(x))
    if not isinstance(file, str | os.PathLike):
        numpy.save(file, host)
        return
    path = file if os.fspath(file).endswith(".npy") else f"{os.fspath(file)}.npy"
    with replacing(path) as temporary, temporary.open("wb") as stream:
        numpy.save(stream, host)


def load(file: File, *, device: DeviceLike | None = None) -> Any:
    """Reads an array from a .npy file, or a dict of arrays from a .npz file."""
    import numpy

    try:
        content = numpy.load(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise Error(f"{file} is not a whole .npy file of numbers") from error
    if isinstance(content, numpy.ndarray):
        return asarray(content, device=device)
    with content:
        return {name: asarray(content[name], device=device) for name in content}


def save_safetensors(
    file: str | os.PathLike[str], tree: Any, *, metadata: Mapping[str, str] | None = None
) -> None:
    """Writes a tree to a safetensors file. It needs the library `safetensors`.

    Each array keeps its dtype, and is named by its path, as in "layers.0.bias". The containers, and
    the numbers, strings and None in them, are stored beside `metadata`. If writing fails, an
    existing file stays intact.
    """
    from anygpu import _safetensors

    _safetensors.save(file, tree, metadata)


def load_safetensors(
    file: str | os.PathLike[str], like: Any = None, *, device: DeviceLike | None = None
) -> Any:
    """Reads the tree in a safetensors file. Another program's file gives a dict of its arrays.

    Dataclasses and named tuples come back as dicts. With `like`, the result has the structure and
    the classes of that tree, whose paths and shapes must be those in the file.
    """
    from anygpu import _safetensors

    return _safetensors.load(file, like, device)
