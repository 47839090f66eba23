"""The records of files, and the readers that take file names from a queue."""

import gzip
import itertools
import os
import struct
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

import google_crc32c
import numpy as np

from anygpu import _events
from anygpu.tf1 import _files
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, as_bytes, convert_to_tensor, on_the_host
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.producers import _taker
from anygpu.tf1._inputs.queues import _Queue
from anygpu.tf1._messages import Event

Records = Callable[[Any], Iterator[bytes]]
_BLOCK_BYTES = 1 << 20


def _opened(path: Any, compression: Any = None, mode: str = "rb") -> Any:
    if compression not in (None, "", "GZIP"):
        raise NotImplementedError(f"the only compression is GZIP, not {compression}")
    with _files._local(path) as local:
        return gzip.open(local, mode) if compression else local.open(mode)


def _fixed_length(path: Any, size: int, header: int = 0, footer: int = 0) -> Iterator[bytes]:
    with _opened(path) as file:
        left = max(file.seek(0, os.SEEK_END) - header - footer, 0) // size
        file.seek(header)
        while count := min(left, _BLOCK_BYTES // size + 1):
            block, left = file.read(count * size), left - count
            yield from [block[start : start + size] for start in range(0, len(block), size)]


def _lines(path: Any, compression: Any = None) -> Iterator[bytes]:
    with _opened(path, compression) as file:
        for number, line in enumerate(file):
            yield (line if number else line.removeprefix(b"\xef\xbb\xbf")).rstrip(b"\r\n")


def _checked(file: IO[bytes], size: int, path: Any) -> bytes:
    data, given = file.read(size), file.read(4)
    if len(data) != size or given != _events.checksum(data, google_crc32c.value):
        raise errors.DataLossError(
            message=f"{os.fsdecode(path)} is cut off, damaged or no TFRecord file"
        )
    return data


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    with _opened(path, options) as file:
        while file.peek(1):
            (size,) = struct.unpack("<Q", _checked(file, 8, path))
            yield _checked(file, size, path)


def summary_iterator(path: Any) -> Iterator[Any]:
    return map(Event.FromString, tf_record_iterator(path))


class TFRecordWriter:
    def __init__(self, path: Any, options: Any = None) -> None:
        self._file = _opened(path, options, "wb")
        self.flush, self.close = self._file.flush, self._file.close

    def write(self, record: Any) -> None:
        self._file.write(_events.record(as_bytes(record), google_crc32c.value))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class _Reader:
    def __init__(self, records: Records, first_number: int | None = 0) -> None:
        self._records, self._first = records, first_number

    def read(self, queue: _Queue, name: Name = None) -> tuple[Tensor, ...]:
        types = [(dtypes.string, ())] * 2
        return streams.source("ReaderRead", self._taker(queue), [], types, name).values()

    def read_up_to(self, queue: _Queue, num_records: Any, name: Name = None) -> tuple[Tensor, ...]:
        take = self._taker(queue)

        def several(count: Any) -> list[Any]:
            if not (rows := take(int(count))):
                raise errors.OutOfRangeError(message=f"{queue.name} has no files left")
            return streams.columns_of(rows)

        inputs, types = [convert_to_tensor(num_records)], [(dtypes.string, [None])] * 2
        return on_the_host("ReaderReadUpTo", several, inputs, types, name, has_effect=True).values()

    def _taker(self, queue: _Queue) -> Callable[[int], list[Any]]:
        def keyed() -> Iterator[streams.Row]:
            empty: set[bytes] = set()
            while files := queue.take(1):
                path, count = files[0][0], 0
                for count, record in enumerate(self._records(path), 1):
                    yield (
                        path if self._first is None else b"%s:%d" % (path, self._first + count - 1),
                        record,
                    )
                if count == 0 and path in empty:
                    raise errors.OutOfRangeError(message=f"{os.fsdecode(path)} holds no record")
                empty = set() if count else empty | {path}

        return _taker(self, keyed)


class FixedLengthRecordReader(_Reader):
    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        name: Name = None,
    ) -> None:
        super().__init__(
            lambda path: _fixed_length(path, record_bytes, header_bytes or 0, footer_bytes or 0)
        )


class TextLineReader(_Reader):
    def __init__(self, skip_header_lines: int | None = None, name: Name = None) -> None:
        super().__init__(
            lambda path: itertools.islice(_lines(path), skip_header_lines, None),
            (skip_header_lines or 0) + 1,
        )


class TFRecordReader(_Reader):
    def __init__(self, name: Name = None, options: Any = None) -> None:
        super().__init__(lambda path: tf_record_iterator(path, options))


def _content(path: Any) -> bytes:
    with _opened(path) as file:
        return bytes(file.read())


class WholeFileReader(_Reader):
    def __init__(self, name: Name = None) -> None:
        super().__init__(lambda path: iter([_content(path)]), None)


def read_file(filename: Any, name: Name = None) -> Tensor:
    def read(path: Any) -> list[Any]:
        return [np.array(_content(path.item()), object)]

    inputs = [convert_to_tensor(filename, dtypes.string)]
    return on_the_host(
        "ReadFile", read, inputs, [(dtypes.string, ())], name, has_effect=True
    ).outputs[0]


def matching_files(pattern: Any, name: Name = None) -> Tensor:
    def find(patterns: Any) -> list[Any]:
        return [
            np.array([os.fsencode(each) for each in _files.glob(list(np.ravel(patterns)))], object)
        ]

    inputs = [convert_to_tensor(pattern, dtypes.string)]
    return on_the_host(
        "MatchingFiles", find, inputs, [(dtypes.string, [None])], name, has_effect=True
    ).outputs[0]


match_filenames_once = matching_files
