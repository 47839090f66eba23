"""LevelDB's sorted table, which holds a checkpoint's keys. Damage raises ValueError."""

import os
import struct
from collections.abc import Iterator, Mapping
from typing import IO

import google_crc32c

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5  # a block's compression and checksum
_PLAIN, _SNAPPY = 0, 1
_MOST_SNAPPY_RATIO = 32
_BLOCK_BYTES = 1 << 18


def masked_crc(data: bytes) -> int:
    """The CRC-32C, rotated and offset as all of TensorFlow's files have it."""
    crc = int(google_crc32c.value(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([each | 0x80 for each in groups[:-1]] + groups[-1:])


def read_varints(data: bytes, start: int, count: int) -> tuple[list[int], int]:
    """Returns the numbers, and the offset after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for i, byte in enumerate(data[start : start + 10]):
            number |= (byte & 0x7F) << 7 * i
            if byte < 0x80:
                break
        else:
            raise ValueError("a number has no end")
        numbers.append(number)
        start += i + 1
    return numbers, start


def read_range(file: IO[bytes], offset: int, size: int) -> bytes:
    if min(offset, size) < 0 or offset + size > file.seek(0, os.SEEK_END):
        raise ValueError("it is truncated")
    file.seek(offset)
    return file.read(size)


def _decompressed(data: bytes) -> bytes:
    import cramjam

    if read_varints(data, 0, 1)[0][0] > _MOST_SNAPPY_RATIO * len(data):
        raise ValueError("a compressed block has a wrong size")
    try:
        return bytes(cramjam.snappy.decompress_raw(data))
    except cramjam.DecompressionError as error:
        raise ValueError(str(error)) from None


def _read_block(file: IO[bytes], handle: list[int]) -> bytes:
    stored = read_range(file, handle[0], handle[1] + _TRAILER_BYTES)
    if masked_crc(stored[:-4]) != int.from_bytes(stored[-4:], "little"):
        raise ValueError("a block's checksum is wrong")
    if (compression := stored[-_TRAILER_BYTES]) not in (_PLAIN, _SNAPPY):
        raise ValueError(f"a block has the unknown compression {compression}")
    return (
        stored[:-_TRAILER_BYTES]
        if compression == _PLAIN
        else _decompressed(stored[:-_TRAILER_BYTES])
    )


def entries_of(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A key shares its first bytes with the one before. The restart offsets end the block."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is too short")
    key, at = b"", 0
    while at < end:
        (shared, own, size), at = read_varints(block, at, 3)
        if shared > len(key) or at + own + size > end:
            raise ValueError("an entry is longer than its block")
        key = key[:shared] + block[at : at + own]
        yield key, block[at + own : at + own + size]
        at += own + size


def read(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yields the keys and their values, in the order of the keys."""
    footer = read_range(file, file.seek(0, os.SEEK_END) - _FOOTER_BYTES, _FOOTER_BYTES)
    if not footer.endswith(_MAGIC):
        raise ValueError("it is truncated, or is no checkpoint")
    end = 0
    for _, value in entries_of(_read_block(file, read_varints(footer, 0, 4)[0][2:])):
        handle = read_varints(value, 0, 2)[0]
        if handle[0] < end:
            raise ValueError("its blocks overlap")
        end = sum(handle) + _TRAILER_BYTES
        yield from entries_of(_read_block(file, handle))


def _write_block(file: IO[bytes], entries: list[tuple[bytes, bytes]]) -> bytes:
    """Returns the block's handle. No key is shortened, so each entry is a restart point."""
    body, restarts = bytearray(), []
    for key, value in entries:
        restarts.append(len(body))
        body += varint(0) + varint(len(key)) + varint(len(value)) + key + value
    restarts = restarts or [0]
    body += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
    handle, stored = varint(file.tell()) + varint(len(body)), bytes(body) + bytes([_PLAIN])
    file.write(stored + struct.pack("<I", masked_crc(stored)))
    return handle


def write(file: IO[bytes], table: Mapping[bytes, bytes]) -> None:
    index, block, size = [], [], 0
    for number, key in enumerate(sorted(table), 1):
        block.append((key, table[key]))
        size += len(key) + len(table[key])
        if size >= _BLOCK_BYTES or number == len(table):
            index.append((key, _write_block(file, block)))
            block, size = [], 0
    handles = _write_block(file, []) + _write_block(file, index)
    file.write(handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)
