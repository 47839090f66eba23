"""Reads and writes the weights in a .caffemodel file, which takes only a few protobuf fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# Field numbers, as in src/caffe/schema.
NET_LAYER = 100
LAYER_NAME, LAYER_BLOBS = 1, 7
BLOB_DATA, BLOB_SHAPE = 5, 7
SHAPE_DIM = 1

# Wire types.
VARINT, DELIMITED = 0, 2
FIXED_BYTES = {1: 8, 5: 4}


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    float32_bytes: bytes


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(field: int, content: bytes) -> bytes:
    return varint(field << 3 | DELIMITED) + varint(len(content)) + content


def write_weights(path: Path, layers: Mapping[str, Sequence[Array]]) -> None:
    with path.open("wb") as file:
        for name, arrays in layers.items():
            layer = delimited(LAYER_NAME, name.encode())
            for array in arrays:
                shape = delimited(SHAPE_DIM, b"".join(map(varint, array.shape)))
                blob = delimited(BLOB_SHAPE, shape) + delimited(BLOB_DATA, array.float32_bytes)
                layer += delimited(LAYER_BLOBS, blob)
            file.write(delimited(NET_LAYER, layer))


def take_varint(message: memoryview) -> tuple[int, memoryview]:
    if message[0] < 128:
        return message[0], message[1:]
    high_bits, rest = take_varint(message[1:])
    return high_bits << 7 | message[0] & 127, rest


def contents_of(field: int, message: memoryview) -> Iterator[memoryview]:
    """Each occurrence of a field that holds a message, a string or packed numbers."""
    while message:
        tag, message = take_varint(message)
        wire_type = tag & 7
        if wire_type == VARINT:
            _, message = take_varint(message)
        elif wire_type == DELIMITED:
            length, message = take_varint(message)
            if tag >> 3 == field:
                yield message[:length]
            message = message[length:]
        else:
            message = message[FIXED_BYTES[wire_type] :]


def read_weights(path: Path) -> dict[str, list[bytes]]:
    """The float32 bytes of each layer's blobs."""
    return {
        b"".join(contents_of(LAYER_NAME, layer)).decode(): [
            b"".join(contents_of(BLOB_DATA, blob)) for blob in contents_of(LAYER_BLOBS, layer)
        ]
        for layer in contents_of(NET_LAYER, memoryview(path.read_bytes()))
    }
