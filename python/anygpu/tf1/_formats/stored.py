"""What the readers of all checkpoint formats share."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from anygpu._printable import printable
from anygpu.tf1._graph import errors
from anygpu.tf1._graph.dtypes import DType

Region = tuple[slice, ...]
Tensors = dict[str, tuple[DType, Any]]  # what a writer takes: each name's type and array


class StoredTensor(NamedTuple):
    dtype: int  # its number, because a checkpoint may also hold types that anygpu lacks
    shape: list[int]
    read: Callable[[], Any]


@contextlib.contextmanager
def parsing(path: Any, *others: type[Exception]) -> Iterator[None]:
    """Turns a parser's errors into one that names the file."""
    try:
        yield
    except (ValueError, DecodeError, *others) as error:
        raise errors.DataLossError(
            message=printable(f"{path} is damaged ({error}); copy or download it again")
        ) from None


def region_of(part: Any, shape: Sequence[int]) -> Region:
    """Returns where a TensorSliceProto lies within a tensor."""
    region = tuple(
        slice(each.start, each.start + each.length) if each.HasField("length") else slice(0, size)
        for each, size in zip(part.extent, shape, strict=True)
    )
    if not all(0 <= x.start <= x.stop <= size for x, size in zip(region, shape, strict=True)):
        raise ValueError("a slice lies outside its tensor")
    return region


def sizes_in(region: Region) -> list[int]:
    return [each.stop - each.start for each in region]


def assembled(shape: Sequence[int], parts: Sequence[tuple[Region, Any]]) -> Any:
    """Joins the slices of a partitioned variable."""
    if not parts or sum(x.size for _, x in parts) != math.prod(shape):
        raise ValueError("a tensor's slices do not add up to it")
    if len(parts) == 1:
        return parts[0][1].reshape(shape)
    whole, is_set = np.empty(shape, parts[0][1].dtype), np.zeros(shape, bool)
    for region, x in parts:
        whole[region], is_set[region] = x.reshape(sizes_in(region)), True
    if not is_set.all():
        raise ValueError("a tensor's slices overlap")
    return whole


def slice_prefix(name: str) -> bytes:
    """How the keys of a tensor's slices begin. Their order is that of the slices' bounds."""
    escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
    return b"\0" + b"".join(escapes.get(x, bytes([x])) for x in name.encode()) + b"\x00\x01"
