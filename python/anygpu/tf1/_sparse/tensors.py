"""tf.SparseTensor, which is three dense tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Name, convert_to_tensor, host_array
from anygpu.tf1._graph.nodes import Operation, Tensor, TensorLike, _function
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import creation


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor(TensorLike):
    """The element at indices[i] is values[i]. The others are zero."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert_to_tensor(indices, dtypes.int64)
        self.values = convert_to_tensor(values)
        self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64)
        self.graph, self.dtype = self.values.graph, self.values.dtype
        count, rank = self.values.shape.with_rank(1), self.dense_shape.shape.with_rank(1)
        self.indices.shape.assert_is_compatible_with(count.concatenate(rank))

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> "SparseTensor":
        given = sparse_tensor_value
        if not isinstance(given, SparseTensor | SparseTensorValue):
            raise TypeError(f"expected a SparseTensor, not {given}")
        return given if isinstance(given, SparseTensor) else cls(*given)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(inference.known_elements(self.dense_shape))

    def get_shape(self) -> TensorShape:
        return self.shape

    @property
    def op(self) -> Operation:
        return self.values.op

    def consumers(self) -> list[Operation]:
        return self.values.consumers()

    def mapped(self, function: Callable[[Tensor], Any]) -> "SparseTensor":
        return SparseTensor(self.indices, function(self.values), self.dense_shape)

    def to_tensor(self) -> NoReturn:
        raise TypeError(f"this takes a dense tensor, not {self}; use tf.sparse_tensor_to_dense")

    def fetches(self) -> Any:
        return SparseTensorValue(self.indices, self.values, self.dense_shape)

    def feeds(self, value: Any) -> dict[Tensor, Any]:
        indices, values, shape = value
        values, shape = host_array(values, self.dtype), np.asarray(shape, np.int64)
        indices = np.asarray(indices, np.int64)
        if indices.shape != (wanted := (*values.shape, *shape.shape)) and (
            indices.size or values.size
        ):
            raise ValueError(
                f"a fed SparseTensor's indices need the shape {wanted}, not {indices.shape}"
            )
        return {self.indices: indices.reshape(wanted), self.values: values, self.dense_shape: shape}

    def __mul__(self, other: Any) -> Any:
        return self.mapped(lambda values: values * _function("_elements_at")(self, other))

    def __truediv__(self, other: Any) -> Any:
        return self.mapped(lambda values: values / _function("_elements_at")(self, other))

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices}, values={self.values}, "
            f"dense_shape={self.dense_shape})"
        )


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: Name = None) -> Any:
    if isinstance(value, SparseTensor | SparseTensorValue):
        return SparseTensor.from_value(value).mapped(lambda x: convert_to_tensor(x, dtype))
    return convert_to_tensor(value, dtype, name)


def sparse_placeholder(dtype: Any, shape: Any = None, name: Name = None) -> SparseTensor:
    def part(kind: Any, sizes: Any, role: str) -> Tensor:
        return creation.placeholder(kind, sizes, name and f"{name}/{role}")

    is_known = isinstance(shape, Tensor) or TensorShape(shape).is_fully_defined()
    rank = shape.shape[0] if isinstance(shape, Tensor) else TensorShape(shape).rank
    sizes = shape if is_known else part(dtypes.int64, [rank], "shape")
    return SparseTensor(
        part(dtypes.int64, [None, rank], "indices"), part(dtype, [None], "values"), sizes
    )
