"""Converts between Python values and the attributes of nodes."""

from typing import Any

import numpy as np

from anygpu._messages import AttrValue
from anygpu.tf1._formats import tensor_protos
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.shapes import TensorShape


class TypeNumber(int):
    """A DataType that is no DType, such as that of a resource."""

    @property
    def as_datatype_enum(self) -> int:
        return int(self)


RESOURCE = TypeNumber(20)


def _field_and_value(value: Any) -> tuple[str, Any]:
    if isinstance(value, dtypes.DType | TypeNumber):
        return "type", value.as_datatype_enum
    if isinstance(value, TensorShape):
        return "shape", value.as_proto()
    if isinstance(value, str | bytes):
        return "s", value.encode(errors="surrogateescape") if isinstance(value, str) else value
    if hasattr(value, "tensor_shape"):
        return "tensor", value
    number = np.asarray(value)
    return {"b": "b", "f": "f"}.get(number.dtype.kind, "i"), number.item()


def encoded(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return AttrValue(**dict([_field_and_value(value)]))
    items = [_field_and_value(each) for each in value]
    return AttrValue(list={items[0][0]: [each for _, each in items]} if items else {})


def _python_value(field: str, value: Any) -> Any:
    if field == "type":
        try:
            return dtypes.as_dtype(value)
        except TypeError:
            return TypeNumber(value)
    if field == "s":
        return value.decode(errors="surrogateescape")
    return TensorShape(value) if field == "shape" else value


def decoded(attribute: Any) -> Any:
    if (field := attribute.WhichOneof("value")) != "list":
        return field and _python_value(field, getattr(attribute, field))
    lists = attribute.list.ListFields()
    return [_python_value(kind.name, each) for kind, values in lists for each in values]


def of_constant(array: Any, dtype: dtypes.DType) -> dict[str, Any]:
    return {"dtype": dtype, "value": tensor_protos.make_tensor_proto(array, dtype)}


def split_name(reference: str) -> tuple[str, int | None]:
    """Returns the node that an input names, and the output's index, or None for a control input."""
    if reference.startswith("^"):
        return reference[1:], None
    node, _, index = reference.rpartition(":")
    return (node, int(index)) if node and index.isdecimal() else (reference, 0)
