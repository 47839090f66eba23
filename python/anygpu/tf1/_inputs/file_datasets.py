"""The datasets that read the records of files."""

from collections.abc import Callable, Iterator
from typing import Any

from anygpu._front_ends import either, followed_by
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import convert_to_tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import records, streams
from anygpu.tf1._inputs.datasets import Dataset, Values
from anygpu.tf1._inputs.streams import Row

Reader = Callable[[Any, Any], Iterator[bytes]]  # takes a path and a compression type


def _of_files(
    filenames: Any,
    read: Reader,
    /,
    compression_type: Any = None,
    buffer_size: object = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """With parallel reads, the records of the files are interleaved one by one."""

    def rows(values: Values) -> Iterator[Row]:
        paths = (path for row in files.start(values) for path in streams.arrays_of(row)[0].flat)
        parts = (read(path, compression_type) for path in paths)
        return ((record,) for record in streams.interleaved(parts, cycle_length, 1))

    cycle_length = either(num_parallel_reads, 1)
    if not isinstance(cycle_length, int) or cycle_length < 1:
        raise ValueError(f"num_parallel_reads must be a positive integer, not {cycle_length}")
    files = filenames
    if not isinstance(files, Dataset):
        files = Dataset.from_tensors(convert_to_tensor(filenames, dtypes.string))
    return Dataset(rows, dtypes.string, TensorShape([]), files.needs, files.is_stateful)


@followed_by(_of_files)
def TextLineDataset(filenames: Any) -> tuple[Any, Reader]:
    return filenames, records._lines


@followed_by(_of_files)
def TFRecordDataset(filenames: Any) -> tuple[Any, Reader]:
    return filenames, records.tf_record_iterator


def FixedLengthRecordDataset(
    filenames: Any,
    record_bytes: int,
    header_bytes: int | None = None,
    footer_bytes: int | None = None,
    buffer_size: object = None,
    compression_type: Any = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    layout = records._FixedLength(record_bytes, header_bytes, footer_bytes, None, must_fit=True)
    return _of_files(filenames, layout.records, compression_type, buffer_size, num_parallel_reads)
