"""Builds TensorBoard's summaries, and passes them to the writer in src/summary."""

import errno
import os
from pathlib import Path
from typing import Any

import numpy as np

from anygpu import _summary
from anygpu._images import encode_png
from anygpu._messages import Event, HistogramProto, Summary
from anygpu._printable import printable


def summary(tag: str, fields: dict[str, Any]) -> bytes:
    """Serializes a Summary of one value. Concatenating such results merges them."""
    return bytes(Summary(value=[{"tag": printable(tag), **fields}]).SerializeToString())


def scalar(value: Any) -> dict[str, Any]:
    return {"simple_value": float(np.asarray(value).item())}


def histogram(values: Any, buckets: int) -> dict[str, Any]:
    """Counts the finite values in buckets of equal width."""
    serialized = _summary.histogram(np.ascontiguousarray(values, np.float32), buckets)
    return {"histo": HistogramProto.FromString(serialized)}


def image(pixels: Any) -> dict[str, Any]:
    sizes = dict(zip(("height", "width", "colorspace"), pixels.shape, strict=True))
    return {"image": Summary.Image(**sizes, encoded_image_string=encode_png(pixels))}


def text(plugin: str, content: Any, settings: bytes = b"") -> dict[str, Any]:
    """A string, or an array of strings, for a TensorBoard plugin. Plugins read only UTF-8."""
    strings = np.asarray(content, object)
    encoded = (
        (x if isinstance(x, str) else x.decode(errors="backslashreplace")) for x in strings.flat
    )
    return {
        "metadata": {"plugin_data": {"plugin_name": plugin, "content": settings}},
        "tensor": {
            "dtype": "DT_STRING",
            "tensor_shape": {"dim": [{"size": size} for size in strings.shape]},
            "string_val": [x.encode(errors="backslashreplace") for x in encoded],
        },
    }


class EventFile:
    """Every write is flushed. A write after close() starts a new file in the same folder."""

    def __init__(self, folder: str | os.PathLike[str], suffix: str = "") -> None:
        self._folder, self._suffix = Path(folder).absolute(), printable(suffix)
        self._writer: _summary.EventWriter | None = self._open()

    def write(self, event: Any) -> None:
        self._writer = self._writer or self._open()
        self._writer.write(event.SerializeToString())

    def write_summary(self, serialized: bytes, step: Any) -> None:
        self.write(Event(step=int(step), summary=Summary.FromString(serialized)))

    def flush(self) -> None:
        return None

    def close(self) -> None:
        self._writer = None

    def _open(self) -> _summary.EventWriter:
        # Callers expect an OSError for a bad folder, and the engine would raise anygpu.Error.
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(self._folder))
        return _summary.EventWriter(self._folder, None, self._suffix)
