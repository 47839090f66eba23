"""Gives Keras's TensorBoard callback a stand-in for tf.summary, which writes the same files."""

import contextlib
import os
import socket
import struct
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

BUCKETS = 30


def _crc_step(word: int) -> int:
    for _ in range(8):
        word = word >> 1 ^ (0x82F63B78 if word & 1 else 0)
    return word


_CRC_STEPS = [_crc_step(byte) for byte in range(256)]


def _checked(data: bytes) -> bytes:
    """With its masked CRC-32C."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_STEPS[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, value: int | float | np.float32 | str | bytes) -> bytes:
    """In protobuf's encoding. The numbers are those of TensorBoard's Event and Summary."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, np.float32):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _png(pixels: Any) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


class Writer:
    """Each event is in the file when its call returns."""

    def __init__(self, summary: "Summary", folder: str) -> None:
        self._summary = summary
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._path = Path(
            folder,
            f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{os.getpid()}.{time.time_ns()}",
        )
        self.write(_field(3, "brain.Event:2"))

    def write(self, fields: bytes) -> None:
        event = _field(1, time.time()) + fields
        with self._path.open("ab") as file:
            file.write(_checked(struct.pack("<Q", len(event))) + _checked(event))

    def as_default(self, step: int | None = None) -> contextlib.AbstractContextManager[None]:
        return _pushed(self._summary.writers, self)

    def flush(self) -> None:
        return None

    close = flush


@contextlib.contextmanager
def _pushed(stack: list[Any], item: object) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:
        stack.pop()


class Summary:
    def __init__(self) -> None:
        self.writers: list[Writer] = []
        self._conditions: list[tuple[int, Callable[[], bool]]] = [(0, bool)]

    def create_file_writer(self, folder: str) -> Writer:
        return Writer(self, folder)

    def record_if(self, condition: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return _pushed(self._conditions, (len(self.writers), condition))

    def _write(self, tag: str, step: Any, value: bytes) -> None:
        # A condition holds for the writer that was the default then, so no epoch is left out.
        depth, condition = self._conditions[-1]
        if self.writers and (depth != len(self.writers) or condition()):
            self.writers[-1].write(
                _field(2, int(step)) + _field(5, _field(1, _field(1, tag) + value))
            )

    def scalar(self, name: str, data: Any, step: Any) -> None:
        self._write(name, step, _field(2, np.float32(np.asarray(data).item())))

    def histogram(self, name: str, data: Any, step: Any) -> None:
        values = np.asarray(data).astype(float)
        values = values[np.isfinite(values)]
        counts, edges = np.histogram(values, BUCKETS)
        moments = edges[0], edges[-1], values.size, values.sum(), np.square(values).sum()
        fields: list[Any] = [
            *map(float, moments),
            edges[1:].astype("<f8").tobytes(),
            counts.astype("<f8").tobytes(),
        ]
        self._write(
            name, step, _field(5, b"".join(_field(i, each) for i, each in enumerate(fields, 1)))
        )

    def image(self, name: str, data: Any, step: Any) -> None:
        for number, picture in enumerate(np.asarray(data, float)[:3]):
            pixels = (np.clip(picture, 0, 1) * 255).astype(np.uint8)
            fields = [*pixels.shape, _png(pixels)]
            self._write(
                f"{name}/{number}",
                step,
                _field(4, b"".join(_field(i, each) for i, each in enumerate(fields, 1))),
            )

    def model(self, model: Any) -> None:
        """Its layers, as a string tensor for the Graphs page."""
        metadata = _field(1, _field(1, "graph_keras_model") + _field(2, b"1"))
        self._write(
            "keras", 0, _field(9, metadata) + _field(8, _field(1, 7) + _field(8, model.to_json()))
        )


def _summary_of(callback: Any) -> Summary:
    if callback._summary_module is None:
        callback._summary_module = Summary()
    summary: Summary = callback._summary_module
    return summary


def _write_model(callback: Any) -> None:
    if type(callback.model).__name__ in ("Functional", "Sequential"):
        with (
            callback._train_writer.as_default(),
            contextlib.suppress(NotImplementedError, TypeError),
        ):
            callback.summary.model(callback.model)  # a layer without a config has no picture


def install() -> None:
    module = vars(sys.modules["keras.src.callbacks.tensorboard"])
    module["tensorflow"] = SimpleNamespace(available=True)  # or Keras 3.16 would want tensorboardX
    callback = module["TensorBoard"]
    callback.summary = property(_summary_of)
    callback._write_keras_model_summary = _write_model
