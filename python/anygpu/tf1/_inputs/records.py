"""Reads records from files. The readers take their file names from a queue."""

import collections
import contextlib
import gzip
import itertools
import os
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from anygpu._messages import Event
from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1 import _files
from anygpu.tf1._formats.tables import masked_crc
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Function,
    Name,
    add_effect,
    apply_on_host,
    as_bytes,
    convert_to_tensor,
    on_the_host,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.queues import QueueBase

_BLOCK_BYTES = 1 << 20
_FRAME_BYTES = 16  # a TFRecord's length and its two checksums
_MOST_EMPTY_ROUNDS = 100  # or a reader would loop forever on an endless queue of empty files


class TFRecordCompressionType:
    NONE, ZLIB, GZIP = range(3)


class TFRecordOptions(NamedTuple):
    compression_type: Any = None


def _opened(path: Any, compression: Any = None, mode: str = "rb") -> Any:
    compression = getattr(compression, "compression_type", compression)
    compression = {0: "", 1: "ZLIB", 2: "GZIP"}.get(compression, compression)
    if compression not in (None, "", "GZIP"):
        raise NotImplementedError(f"the only compression is GZIP, not {compression}")
    with _files._local(path) as local:
        return gzip.open(local, mode) if compression else local.open(mode)


@contextlib.contextmanager
def _reading(path: Any, compression: Any = None) -> Iterator[Any]:
    try:
        with _opened(path, compression) as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise errors.DataLossError(message=f"{printable(path)} is damaged: {error}") from None


class _FixedLength:
    """Records of one size between a header and a footer. They start `hop` bytes apart."""

    def __init__(
        self, size: int, header: int | None, footer: int | None, hop: int | None, must_fit: bool
    ) -> None:
        self._size, self._hop, self._must_fit = size, hop or size, must_fit
        self._header, self._footer = header or 0, footer or 0
        if min(size, self._hop) < 1 or min(self._header, self._footer) < 0:
            raise ValueError("record_bytes must be positive, and the other sizes not negative")

    def records(self, path: Any, compression: Any) -> Iterator[bytes]:
        size, hop = self._size, self._hop
        with _reading(path, compression) as file:
            body = file.seek(0, os.SEEK_END) - self._header - self._footer
            if self._must_fit and (body < 0 or body % size):
                raise errors.InvalidArgumentError(
                    message=f"{printable(path)} has {body} bytes between its header and its "
                    f"footer, which is not a multiple of record_bytes, {size}"
                )
            starts = range(self._header, self._header + body - size + 1, hop)
            for chunk in streams.chunks(iter(starts), _BLOCK_BYTES // hop + 1):
                first = file.seek(chunk[0])
                block = file.read(chunk[-1] + size - first)
                yield from [block[start - first : start - first + size] for start in chunk]


def _lines(path: Any, compression: Any = None) -> Iterator[bytes]:
    with _reading(path, compression) as file:
        for line in file:
            if kept := line.replace(b"\r", b""):
                yield kept.removesuffix(b"\n")


def _checksum(data: bytes) -> bytes:
    return struct.pack("<I", masked_crc(data))


def _read_checked(file: IO[bytes], size: int, path: Any) -> bytes:
    data, given = file.read(size), file.read(4)
    if len(data) != size or given != _checksum(data):
        raise errors.DataLossError(
            message=f"{printable(path)} is truncated, damaged or not a TFRecord file"
        )
    return data


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    with _reading(path, options) as file:
        while file.peek(1):
            (size,) = struct.unpack("<Q", _read_checked(file, 8, path))
            yield _read_checked(file, size, path)


def summary_iterator(path: Any) -> Iterator[Any]:
    return map(Event.FromString, tf_record_iterator(path))


class TFRecordWriter(contextlib.AbstractContextManager["TFRecordWriter"]):
    def __init__(self, path: Any, options: Any = None) -> None:
        self._file = _opened(path, options, "wb")
        self.flush, self.close = self._file.flush, self._file.close

    def write(self, record: Any) -> None:
        data = as_bytes(record)
        length = struct.pack("<Q", len(data))
        self._file.write(length + _checksum(length) + data + _checksum(data))

    def __exit__(self, *error: object) -> None:
        self.close()


class _OpenFile:
    """The records that a reader has yet to read from its current file, in one session."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.rows = streams.SharedIterator(iter(()))


class ReaderBase:
    """`keyed` yields a file's keys and records. Each file is read to its end."""

    def __init__(self, keyed: Callable[[bytes], Iterator[streams.Row]]) -> None:
        self._keyed = keyed

    def read(self, queue: QueueBase, name: Name = None) -> tuple[Tensor, ...]:
        def take(count: int) -> list[streams.Row]:
            rows: list[streams.Row] = []
            while len(rows) < count and (more := self._take_from_file(queue, count - len(rows))):
                rows += more
            return rows

        return streams.source("ReaderRead", take, [], [(dtypes.string, ())] * 2, name).values()

    def read_up_to(
        self, queue: QueueBase, num_records: Any, name: Name = None
    ) -> tuple[Tensor, ...]:
        def several(count: Any) -> list[Any]:
            if not (rows := self._take_from_file(queue, int(count))):
                raise errors.OutOfRangeError(message=f"{queue.name} has no files left")
            return streams.columns_of(rows)

        types = [(dtypes.string, [None])] * 2
        op = on_the_host("ReaderReadUpTo", several, [num_records], types, name, has_effect=True)
        return op.values()

    def _take_from_file(self, queue: QueueBase, count: int) -> list[streams.Row]:
        current = current_session().resource(self, _OpenFile)
        empty_files: collections.Counter[bytes] = collections.Counter()
        with current.lock:
            while not (rows := current.rows.take(count)) and (files := queue.take(1)):
                path = files[0][0]
                empty_files[path] += 1
                if empty_files[path] > _MOST_EMPTY_ROUNDS:
                    raise errors.InvalidArgumentError(message=f"{printable(path)} holds no record")
                current.rows = streams.SharedIterator(self._keyed(path))
            return rows


def _numbered(path: bytes, records: Iterator[bytes], first: int) -> Iterator[streams.Row]:
    return ((b"%s:%d" % (path, number), record) for number, record in enumerate(records, first))


class FixedLengthRecordReader(ReaderBase):
    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: Name = None,
        encoding: str | None = None,
    ) -> None:
        layout = _FixedLength(record_bytes, header_bytes, footer_bytes, hop_bytes, must_fit=False)
        super().__init__(lambda path: _numbered(path, layout.records(path, encoding), 0))


class TextLineReader(ReaderBase):
    def __init__(self, skip_header_lines: int | None = None, name: Name = None) -> None:
        super().__init__(
            lambda path: itertools.islice(_numbered(path, _lines(path), 1), skip_header_lines, None)
        )


class TFRecordReader(ReaderBase):
    def __init__(self, name: Name = None, options: Any = None) -> None:
        def keyed(path: bytes) -> Iterator[streams.Row]:
            offset = 0
            for record in tf_record_iterator(path, options):
                yield b"%s:%d" % (path, offset), record
                offset += len(record) + _FRAME_BYTES

        super().__init__(keyed)


def _content(path: Any) -> bytes:
    with _opened(path) as file:
        return bytes(file.read())


class WholeFileReader(ReaderBase):
    def __init__(self, name: Name = None) -> None:
        super().__init__(lambda path: iter([(path, _content(path))]))


def _from_disk(kind: str, read: Function, paths: Any, shape: Any, name: Name) -> Tensor:
    inputs = [convert_to_tensor(paths, dtypes.string)]
    return apply_on_host(kind, read, inputs, dtypes.string, shape, name, has_effect=True)


def read_file(filename: Any, name: Name = None) -> Tensor:
    return _from_disk("ReadFile", lambda path: _content(path.item()), filename, (), name)


def write_file(filename: Any, contents: Any, name: Name = None) -> Any:
    def write(path: Any, data: Any) -> None:
        with _files._local(path.item()) as local:
            local.parent.mkdir(parents=True, exist_ok=True)
            with replacing(local) as draft:
                draft.write_bytes(data.item())

    return add_effect(
        "WriteFile",
        write,
        [convert_to_tensor(x, dtypes.string) for x in (filename, contents)],
        name,
    )


def _matches(patterns: Any) -> Any:
    return np.array(sorted(map(os.fsencode, _files.glob(list(np.ravel(patterns))))), object)


def matching_files(pattern: Any, name: Name = None) -> Tensor:
    return _from_disk("MatchingFiles", _matches, pattern, [None], name)


def match_filenames_once(pattern: Any, name: Name = None) -> Tensor:
    def find_once(patterns: Any) -> Any:
        return current_session().resource(find_once, lambda: _matches(patterns))

    return _from_disk("MatchingFiles", find_once, pattern, [None], name)
