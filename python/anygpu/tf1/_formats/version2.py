"""Checkpoints of version 2. PREFIX.index is a table that points into PREFIX.data-N-of-M."""

import functools
import itertools
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from anygpu._messages import BundleEntryProto, BundleHeaderProto
from anygpu._replacing import replacing
from anygpu.tf1 import _files
from anygpu.tf1._formats import stored, tables, tensor_protos
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.shapes import TensorShape

_VERSION = 1


def _data_file(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{count:05}"


def _as_summed(lengths: list[int]) -> bytes:
    """The checksums of strings cover their lengths in this form, not as they are stored."""
    return np.array(lengths, "<u4").tobytes()


def _encoded(array: Any, dtype: dtypes.DType) -> tuple[bytes, int]:
    """Returns a tensor's bytes and their checksum."""
    if dtype is not dtypes.string:
        data = tensor_protos.to_bytes(array, dtype)
        return data, tables.masked_crc(data)
    lengths = [len(each) for each in array.flat]
    rest = struct.pack("<I", tables.masked_crc(_as_summed(lengths))) + b"".join(array.flat)
    return b"".join(map(tables.varint, lengths)) + rest, tables.masked_crc(
        _as_summed(lengths) + rest
    )


def _decoded(data: bytes, entry: Any) -> Any:
    dtype, sizes = dtypes.as_dtype(entry.dtype), tensor_protos.sizes_of(entry.shape)
    lengths, start = tables.read_varints(data, 0, math.prod(sizes) * (dtype is dtypes.string))
    if (
        sum(lengths) > len(data)
        or tables.masked_crc(_as_summed(lengths) + data[start:]) != entry.crc32c
    ):
        raise ValueError("a tensor's checksum is wrong")
    if dtype is not dtypes.string:
        return tensor_protos.from_bytes(data, dtype, sizes)
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=start + 4))
    return np.array([data[first:end] for first, end in bounds], object).reshape(sizes)


def _bounds(part: Any) -> list[tuple[int, int]]:
    return [(each.start, each.length if each.HasField("length") else -1) for each in part.extent]


class _Index:
    def __init__(self, prefix: str) -> None:
        self._prefix, self.path = prefix, Path(f"{prefix}.index")
        with self.path.open("rb") as file:
            table = dict(tables.read(file))
        header = BundleHeaderProto.FromString(table.pop(b"", b""))
        if header.num_shards < 1 or header.endianness or header.version.min_consumer > _VERSION:
            raise ValueError("its header is missing, big-endian or of a later version")
        self._shards = header.num_shards
        self.entries = {key: BundleEntryProto.FromString(value) for key, value in table.items()}

    def tensor(self, name: str) -> Any:
        entry = self.entries[name.encode()]
        if not entry.slices:
            return self._read(entry)
        with stored.parsing(self.path):
            shape, prefix = tensor_protos.sizes_of(entry.shape), stored.slice_prefix(name)
            regions = [stored.region_of(each, shape) for each in sorted(entry.slices, key=_bounds)]
            parts = [self._read(x) for key, x in self.entries.items() if key.startswith(prefix)]
            return stored.assembled(shape, list(zip(regions, parts, strict=True)))

    def _read(self, entry: Any) -> Any:
        name = _data_file(self._prefix, entry.shard_id, self._shards)
        with _files._local(name) as path, path.open("rb") as file, stored.parsing(name, TypeError):
            return _decoded(tables.read_range(file, entry.offset, entry.size), entry)


def read(prefix: str) -> dict[str, stored.StoredTensor]:
    with stored.parsing(f"{prefix}.index"):
        index = _Index(prefix)
        whole = {key.decode(): x for key, x in index.entries.items() if not key.startswith(b"\0")}
        return {
            name: stored.StoredTensor(
                x.dtype, tensor_protos.sizes_of(x.shape), functools.partial(index.tensor, name)
            )
            for name, x in whole.items()
        }


def write(prefix: str, tensors: stored.Tensors) -> list[Path]:
    """Returns the files. Neither replaces an old one until both are complete."""
    header = BundleHeaderProto(num_shards=1, version={"producer": _VERSION})
    table = {b"": header.SerializeToString()}
    paths = [Path(f"{prefix}.index"), Path(_data_file(prefix, 0, 1))]
    with replacing(paths[0]) as index_draft, replacing(paths[1]) as data_draft:
        with data_draft.open("wb") as file:
            for name, (dtype, array) in sorted(tensors.items()):
                data, checksum = _encoded(array, dtype)
                table[name.encode()] = BundleEntryProto(
                    dtype=dtype.as_datatype_enum,
                    shape=TensorShape(array.shape).as_proto(),
                    offset=file.tell(),
                    size=len(data),
                    crc32c=checksum,
                ).SerializeToString()
                file.write(data)
        with index_draft.open("wb") as file:
            tables.write(file, table)
    return paths
