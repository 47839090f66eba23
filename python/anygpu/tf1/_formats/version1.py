"""Checkpoints of version 1. Each file is a table whose values are slices of tensors."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anygpu._messages import SavedTensorSlices
from anygpu._replacing import replacing
from anygpu.tf1._formats import stored, tables, tensor_protos
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.shapes import TensorShape

_WHOLE_AXIS = b"\x80\x7f"  # in a key, the start 0 and the length -1


def _tensor(path: Path, description: Any, slices: list[Any]) -> Any:
    with stored.parsing(path):
        dtype, shape = dtypes.as_dtype(description.type), tensor_protos.sizes_of(description.shape)
        parts = [
            (stored.region_of(each.slice, shape), tensor_protos.elements_of(each.data, dtype))
            for each in slices
        ]
        return stored.assembled(shape, parts)


def read(shards: Sequence[Path]) -> dict[str, stored.StoredTensor]:
    found, slices = {}, defaultdict[str, list[Any]](list)
    for path in shards:
        with path.open("rb") as file, stored.parsing(path):
            for _, value in tables.read(file):
                entry = SavedTensorSlices.FromString(value)
                slices[entry.data.name] += [entry.data] if entry.HasField("data") else []
                for each in entry.meta.tensor:
                    tensor = functools.partial(_tensor, path, each, slices[each.name])
                    shape = tensor_protos.sizes_of(each.shape)
                    found[each.name] = stored.StoredTensor(each.type, shape, tensor)
            if not found:
                raise ValueError("it describes no tensor")
    return found


def write(prefix: str, tensors: stored.Tensors) -> list[Path]:
    table, first = {}, SavedTensorSlices()
    for name, (dtype, array) in sorted(tensors.items()):
        whole: dict[str, Any] = {"extent": [{}] * array.ndim}
        shape = TensorShape(array.shape).as_proto()
        first.meta.tensor.add(name=name, shape=shape, type=dtype.as_datatype_enum, slice=[whole])
        data = {"name": name, "slice": whole, "data": tensor_protos.listed(array, dtype)}
        rank = bytes([1, array.ndim] if array.ndim else [0])
        key = stored.slice_prefix(name) + rank + _WHOLE_AXIS * array.ndim
        table[key] = SavedTensorSlices(data=data).SerializeToString()
    with replacing(prefix) as draft, draft.open("wb") as file:
        tables.write(file, {b"": first.SerializeToString(), **table})
    return [Path(prefix)]
