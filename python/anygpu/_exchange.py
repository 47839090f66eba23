"""To and from NumPy, DLPack, pickles and files."""

import os
import warnings
from typing import IO, Any

from anygpu import _dtypes
from anygpu._core import Array, Device, Error, private
from anygpu._creation import asarray
from anygpu._replacing import replacing
from anygpu.typing import ArrayLike, DeviceLike

__all__ = ["from_dlpack", "load", "save"]

File = str | os.PathLike[str] | IO[bytes]


def to_numpy(x: Array) -> Any:
    """A copy. NumPy has no bfloat16, so that becomes float32."""
    import numpy

    if x.dtype is _dtypes.bfloat16:
        x = private.astype(x, _dtypes.float32)
    host = numpy.empty(x.shape, x.dtype.name)
    private.read_into(x, host.reshape(-1).view(numpy.uint8))
    return host


def to_numpy_implicitly(x: Array) -> Any:
    """For another library that asks for the elements, where the user may not mean to read them."""
    private.refuse_if_differentiated(x, "passing it to NumPy or another library")
    return to_numpy(x)


def frozen_copy(x: Array) -> Any:
    host = to_numpy_implicitly(x)
    host.flags.writeable = False
    return host


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """Copies an array whose library can show it to the host."""
    import numpy

    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError(
            "from_dlpack: anygpu keeps arrays in its own memory, so this needs a copy"
        )
    return asarray(numpy.from_dlpack(x), device=device)


def pickled(x: Array) -> tuple[Any, ...]:
    data = bytearray(x.nbytes)
    private.read_into(x, data)
    return unpickled, (bytes(data), x.shape, x.dtype.name, x.device.id)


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
    """Writes a .npy file, with bfloat16 as float32. An older file stays whole if that fails."""
    import numpy

    host = to_numpy(asarray(x))
    if not isinstance(file, str | os.PathLike):
        numpy.save(file, host)
        return
    path = file if os.fspath(file).endswith(".npy") else f"{os.fspath(file)}.npy"
    with replacing(path) as draft, draft.open("wb") as stream:
        numpy.save(stream, host)


def load(file: File, *, device: DeviceLike | None = None) -> Any:
    """An array from a .npy file, or a dict of them from a .npz file."""
    import numpy

    try:
        content = numpy.load(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise Error(f"{file} is not a whole .npy file of numbers") from error
    if isinstance(content, numpy.ndarray):
        return asarray(content, device=device)
    with content:
        return {name: asarray(content[name], device=device) for name in content}
