"""Converts between arrays, their bytes in files, and TensorProto messages."""

import math
from typing import Any

import numpy as np

from anygpu._messages import TensorProto
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph.dtypes import DType, as_dtype
from anygpu.tf1._graph.shapes import TensorShape

_MOST_ELEMENTS = 1 << 31  # kernels index with 32 bits
_FIELDS = {
    dtypes.float32: "float_val",
    dtypes.float64: "double_val",
    dtypes.float16: "half_val",
    dtypes.bfloat16: "half_val",
    dtypes.int64: "int64_val",
    dtypes.uint32: "uint32_val",
    dtypes.uint64: "uint64_val",
    dtypes.bool: "bool_val",
    dtypes.string: "string_val",
}


def sizes_of(shape: Any) -> list[int]:
    """Returns the sizes of a stored tensor, given its TensorShapeProto."""
    sizes = [each.size for each in shape.dim]
    if min(sizes, default=0) < 0 or math.prod(max(n, 1) for n in sizes) > _MOST_ELEMENTS:
        raise ValueError(f"a tensor cannot have the shape {sizes}; the limit is 2^31 elements")
    return sizes


def to_bytes(array: Any, dtype: DType) -> bytes:
    if dtype is dtypes.bfloat16:  # the upper half of a float32
        return bytes((array.astype("float32").view("uint32") >> 16).astype("<u2").tobytes())
    return bytes(array.astype(dtype.host.newbyteorder("<"), copy=False).tobytes())


def from_bytes(data: bytes, dtype: DType, sizes: list[int]) -> Any:
    if dtype is dtypes.string or len(data) != math.prod(sizes) * dtype.size:
        raise ValueError(f"{len(data)} bytes are no {dtype.name} tensor of the shape {sizes}")
    if dtype is dtypes.bfloat16:
        return (np.frombuffer(data, "<u2").astype("uint32") << 16).view("float32").reshape(sizes)
    stored = "uint8" if dtype.is_bool else dtype.host.newbyteorder("<")
    return np.frombuffer(data, stored).astype(dtype.host).reshape(sizes)


def listed(array: Any, dtype: DType) -> dict[str, Any]:
    """Returns the field of a TensorProto that lists the elements one by one."""
    field = _FIELDS.get(dtype, "int_val")
    elements = np.frombuffer(to_bytes(array, dtype), "<u2") if field == "half_val" else array
    return {field: elements.ravel().tolist()}


def elements_of(tensor: Any, dtype: DType) -> Any:
    """The inverse of listed(), which gives a vector."""
    field = _FIELDS.get(dtype, "int_val")
    given = getattr(tensor, field)
    if field == "half_val":
        return from_bytes(np.array(given).astype("<u2").tobytes(), dtype, [len(given)])
    return (
        np.array(list(given), object)
        if field == "string_val"
        else np.array(given).astype(dtype.host)
    )


def make_tensor_proto(values: Any, dtype: Any = None, shape: Any = None) -> Any:
    array = host_array(values, None if dtype is None else as_dtype(dtype))
    own = as_dtype(dtype or array.dtype)
    sizes = TensorShape(array.shape if shape is None else shape)
    if array.size > math.prod(sizes.as_list()):
        raise ValueError(f"make_tensor_proto: {array.size} elements do not fit the shape {sizes}")
    is_dense = own is not dtypes.string and array.size == sizes.num_elements() and array.size > 1
    content = {"tensor_content": to_bytes(array, own)} if is_dense else listed(array, own)
    return TensorProto(dtype=own.as_datatype_enum, tensor_shape=sizes.as_proto(), **content)


def make_ndarray(tensor: Any) -> Any:
    """If too few elements are listed, the last one repeats."""
    dtype, sizes = as_dtype(tensor.dtype), sizes_of(tensor.tensor_shape)
    if content := getattr(tensor, "tensor_content", b""):
        return from_bytes(content, dtype, sizes)
    elements, count = elements_of(tensor, dtype), math.prod(sizes)
    if len(elements) > count:
        raise ValueError(f"a tensor of the shape {sizes} cannot have {len(elements)} elements")
    if not len(elements):
        elements = np.array([b"" if dtype is dtypes.string else 0], dtype.host)
    if len(elements) == 1 and count != 1:  # a view, so that a small message takes little memory
        return np.broadcast_to(elements.reshape(()), sizes)
    return np.pad(elements, (0, count - len(elements)), "edge").reshape(sizes)
