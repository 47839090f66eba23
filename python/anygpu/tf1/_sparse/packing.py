"""Lets sparse tensors pass through datasets and batches, each as one string."""

import io
from typing import Any

import numpy as np

from anygpu.tf1 import _stored
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import apply_on_host, convert_to_tensor, on_the_host
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._sparse.tensors import SparseTensor, SparseTensorValue


class SparseType(dtypes.DType):
    """What a dataset's output_types has for a sparse tensor. It equals the type of its values."""

    def __init__(self, values: dtypes.DType) -> None:
        super().__init__(values.name, values.as_datatype_enum)
        self.values = values

    def __eq__(self, other: object) -> bool:
        return self.values == getattr(other, "values", other)

    def __hash__(self) -> int:
        return hash(self.values)


def _as_string(*parts: Any) -> bytes:
    with io.BytesIO() as file:
        for part in parts:
            _stored.write_array(file, np.asarray(part))
        return file.getvalue()


def _row_by_row(indices: Any, values: Any, shape: Any) -> Any:
    order = np.argsort(indices[:, 0], kind="stable")
    groups = np.split(order, np.searchsorted(indices[order, 0], np.arange(1, shape[0])))
    return [_as_string(indices[each, 1:], values[each], shape[1:]) for each in groups[: shape[0]]]


def packed(value: Any, by_rows: bool = False) -> Tensor:
    """Converts to a tensor. A sparse one becomes a string, or `by_rows` one for each row."""
    if not isinstance(value, SparseTensor | SparseTensorValue):
        return convert_to_tensor(value)
    x = SparseTensor.from_value(value)
    function, shape = (_row_by_row, x.shape[:1]) if by_rows else (_as_string, ())
    attributes = {"type": SparseType(x.dtype), "shape": x.shape}
    return apply_on_host(
        "PackSparse", function, x.fetches(), dtypes.string, shape, attributes=attributes
    )


def type_and_shape(x: Tensor) -> tuple[dtypes.DType, TensorShape]:
    """Returns those of the value that `packed` was given."""
    if x.op.kind == "PackSparse":
        return x.op.attributes["type"], x.op.attributes["shape"]
    return x.dtype, x.shape


def class_of(dtype: dtypes.DType) -> type:
    return SparseTensor if isinstance(dtype, SparseType) else Tensor


def carrier(dtype: dtypes.DType, shape: Any) -> tuple[dtypes.DType, Any]:
    """The inverse of type_and_shape()."""
    return (dtypes.string, None) if isinstance(dtype, SparseType) else (dtype, shape)


def unpacked(x: Tensor, dtype: dtypes.DType, shape: TensorShape) -> Any:
    """The inverse of packed(). The axes of the strings become the first axes."""
    if not isinstance(dtype, SparseType):
        return x

    def joined(strings: Any) -> list[Any]:
        files = map(io.BytesIO, strings.flat)
        parts = [[_stored.read_array(file) for _ in range(3)] for file in files]
        indices = [
            np.hstack([np.tile(np.array(place, np.int64), (len(own), 1)), own])
            for place, (own, _, _) in zip(np.ndindex(strings.shape), parts, strict=True)
        ]
        sizes = np.array([*strings.shape, *np.max([each[2] for each in parts], 0)], np.int64)
        return [np.concatenate(indices), np.concatenate([each[1] for each in parts]), sizes]

    types = [
        (dtypes.int64, [None, shape.rank]),
        (dtype.values, [None]),
        (dtypes.int64, [shape.rank]),
    ]
    return SparseTensor(*on_the_host("UnpackSparse", joined, [x], types, None).outputs)
