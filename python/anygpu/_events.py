"""TensorBoard's event files. The fields' numbers are those of its Event and Summary messages."""

import os
import socket
import struct
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._printable import printable

BUCKETS = 30


def _crc_step(word: int) -> int:
    for _ in range(8):
        word = word >> 1 ^ (0x82F63B78 if word & 1 else 0)
    return word


_CRC_STEPS = [_crc_step(byte) for byte in range(256)]


def _crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_STEPS[(crc ^ byte) & 255] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def checksum(data: bytes, crc32c: Callable[[bytes], int] = _crc32c) -> bytes:
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record(data: bytes, crc32c: Callable[[bytes], int] = _crc32c) -> bytes:
    """As it stands in an event file or a TFRecord file."""
    length = struct.pack("<Q", len(data))
    return length + checksum(length, crc32c) + data + checksum(data, crc32c)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number: int, value: int | float | np.float32 | str | bytes) -> bytes:
    """In protobuf's encoding."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % (1 << 64))
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, np.float32):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _message(*values: Any) -> bytes:
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def summary(tag: str, content: bytes) -> bytes:
    """Summaries are merged by joining them."""
    return field(1, field(1, printable(tag)) + content)


def scalar(value: Any) -> bytes:
    return field(2, np.float32(np.asarray(value).item()))


def tally(x: ag.Array) -> list[ag.Array]:
    """What histogram() needs to know of the finite elements, counted on their device."""
    x = ag.astype(x, "float32").reshape(-1)
    is_finite = ag.isfinite(x)
    ends = ag.full((1,), ag.inf, x.dtype, x.device)
    least = ag.min(ag.concat([ag.where(is_finite, x, ag.inf), ends]))
    most = ag.max(ag.concat([ag.where(is_finite, x, -ag.inf), -ends]))
    shares = ag.linspace(1 / BUCKETS, 1, BUCKETS, device=x.device)
    limits = ag.where(shares < 1, least * (1 - shares) + most * shares, most)
    below = ag.sum(is_finite & (x <= limits[:, None]), 1, dtype="int32")
    finite = ag.where(is_finite, x, 0)
    return [least, ag.sum(finite), ag.sum(finite * finite), limits, below]


def histogram(least: Any, total: Any, squares: Any, limits: Any, below: Any) -> bytes:
    limits, below = np.asarray(limits, "<f8"), np.asarray(below, "<f8")
    if below[-1] == 0:
        return field(5, b"")
    moments = map(float, (least, limits[-1], below[-1], total, squares))
    return field(5, _message(*moments, limits.tobytes(), np.diff(below, prepend=0).tobytes()))


def png(pixels: Any, compression: int = -1) -> bytes:
    """Of uint8 or uint16, as [height, width, channels]."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, channels = pixels.shape
    if not 1 <= channels <= 4:
        raise ValueError(f"a PNG has 1 to 4 channels, not {channels}")
    colour_type = (0, 4, 2, 6)[channels - 1]
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour_type, 0, 0, 0)
    samples = np.asarray(pixels, f">u{pixels.itemsize}")
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples), compression)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def image(pixels: Any) -> bytes:
    return field(4, _message(*pixels.shape, png(pixels)))


def text(plugin: str, content: Any, settings: bytes = b"") -> bytes:
    """A string, or an array of them, for one of TensorBoard's pages. Those read only UTF-8."""
    strings = np.asarray(content, object)
    tensor = field(1, 7) + field(2, b"".join(field(2, field(1, size)) for size in strings.shape))
    for each in strings.flat:
        data = each.encode(errors="backslashreplace") if isinstance(each, str) else each
        tensor += field(8, data.decode(errors="backslashreplace"))
    return field(9, field(1, _message(plugin, settings))) + field(8, tensor)


class EventFile:
    """Each event is in the file when its call returns."""

    def __init__(self, folder: str | os.PathLike[str], suffix: str = "") -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        writer = f"{socket.gethostname()}.{os.getpid()}.{time.time_ns()}"
        name = printable(f"events.out.tfevents.{int(time.time())}.{writer}{suffix}")
        # A backslash parts folders on Windows, and the script may change its working folder.
        self._path = Path(folder, name.replace("\\", "_")).absolute()
        self.write(field(3, "brain.Event:2"))

    def write(self, fields: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(record(field(1, time.time()) + fields))

    def write_summary(self, summaries: bytes, step: Any) -> None:
        self.write(field(2, int(step)) + field(5, summaries))
