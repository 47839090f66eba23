"""Parses records: raw bytes and CSV lines."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from anygpu._front_ends import either
from anygpu._messages import TensorProto
from anygpu.tf1._formats import tensor_protos
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Name,
    apply_on_host,
    as_bytes,
    convert_to_tensor,
    on_the_host,
)
from anygpu.tf1._graph.nodes import Tensor

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_CSV_TYPES = dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string


def _invalid(reason: str) -> errors.InvalidArgumentError:
    return errors.InvalidArgumentError(message=reason)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: Name = None,
    bytes: Any = None,
) -> Tensor:
    records, kind = convert_to_tensor(either(input_bytes, bytes)), dtypes.as_dtype(out_type)

    if kind in (dtypes.string, dtypes.bfloat16):
        raise TypeError(f"decode_raw cannot give {kind.name}")

    def numbers(strings: Any) -> Any:
        items = strings.ravel().tolist()
        if len(set(map(len, items))) > 1:
            raise _invalid("decode_raw: the strings differ in length")
        flat = np.frombuffer(b"".join(items), kind.host.newbyteorder("<" if little_endian else ">"))
        return flat.reshape(*strings.shape, flat.size // max(len(items), 1))

    def fits(strings: Any) -> bool:
        return len(set(map(len, strings.flat))) == 1

    shape = records.shape.concatenate([None])
    return apply_on_host(
        "DecodeRaw",
        numbers,
        [records],
        kind,
        shape,
        name,
        takes_batches=fits,
        attributes={"little_endian": little_endian},
    )


def _fields(record: bytes, delimiter: bytes, has_quotes: bool) -> list[bytes]:
    line = record.rstrip(b"\r\n")
    if not has_quotes or b'"' not in line:
        return line.split(delimiter) if line else []
    if line.startswith(_BYTE_ORDER_MARK + b'"'):
        line = line.removeprefix(_BYTE_ORDER_MARK)
    pattern = re.compile(rb'(?:"((?:[^"]|"")*)"|([^"%b]*))(%b|\Z)' % ((re.escape(delimiter),) * 2))
    fields, start = [], 0
    while match := pattern.match(line, start):
        quoted, plain, end = match.groups()
        fields.append(plain if quoted is None else quoted.replace(b'""', b'"'))
        if not end:
            return fields
        start = match.end()
    raise _invalid(f"decode_csv: a quote is out of place in {record!r}")


def _number(field: bytes, dtype: dtypes.DType) -> Any:
    digits = field.removeprefix(_BYTE_ORDER_MARK)  # spreadsheets start their files with one
    if b"_" not in digits:
        with contextlib.suppress(ValueError):
            if dtype.is_floating:
                return float(digits)
            if int(digits).bit_length() < 8 * dtype.host.itemsize or int(digits) == dtype.min:
                return int(digits)
    raise _invalid(f"decode_csv: the field {field!r} is no {dtype.name}")


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: Name = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    lines = convert_to_tensor(records, dtypes.string)
    defaults = [convert_to_tensor(each) for each in record_defaults]
    delimiter, absent = as_bytes(field_delim), (b"", as_bytes(na_value))

    def chosen_fields(record: bytes) -> list[bytes]:
        fields = _fields(record, delimiter, use_quote_delim)
        if select_cols is not None:
            fields = [fields[i] for i in select_cols if i < len(fields)]
        if len(fields) != len(defaults):
            raise _invalid(
                f"decode_csv: expected {len(defaults)} fields, but {record!r} has {len(fields)}"
            )
        return fields

    def value(row: list[bytes], column: int) -> Any:
        field, default = row[column], defaults[column]
        if field not in absent:
            return field if default.dtype is dtypes.string else _number(field, default.dtype)
        if default.constant.size == 0:
            raise _invalid(f"decode_csv: field {column} is required, but missing in {row}")
        return default.constant.item()

    def columns(strings: Any) -> list[Any]:
        rows = [chosen_fields(record) for record in strings.flat]
        return [
            np.array([value(row, i) for row in rows], x.dtype.host).reshape(strings.shape)
            for i, x in enumerate(defaults)
        ]

    if len(delimiter) != 1:
        raise ValueError(f"decode_csv: field_delim is one character, not {field_delim!r}")
    if select_cols is not None and (
        len(select_cols) != len(defaults)
        or any(a >= b for a, b in itertools.pairwise([-1, *select_cols]))
    ):
        raise ValueError("decode_csv: select_cols needs an increasing index for each default")
    for x in defaults:
        if x.constant is None:
            raise NotImplementedError("decode_csv: the defaults must be constants")
        if x.constant.size > 1 or x.dtype not in _CSV_TYPES:
            raise ValueError(f"decode_csv: a default is at most one number or string, unlike {x}")
    types = [(x.dtype, lines.shape) for x in defaults]
    op = on_the_host("DecodeCSV", columns, [lines], types, name, takes_batches=lambda _: True)
    return list(op.outputs)


def serialize_tensor(tensor: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(tensor)

    def serialized(value: Any) -> Any:
        return np.array(tensor_protos.make_tensor_proto(value, x.dtype).SerializeToString(), object)

    return apply_on_host("SerializeTensor", serialized, [x], dtypes.string, (), name)


def parse_tensor(serialized: Any, out_type: Any, name: Name = None) -> Tensor:
    def parsed(data: Any) -> Any:
        with contextlib.suppress(DecodeError):
            if (tensor := TensorProto.FromString(data.item())).dtype == kind.as_datatype_enum:
                return tensor_protos.make_ndarray(tensor)
        raise _invalid(f"parse_tensor: that is no serialized tensor of {kind.name}")

    kind = dtypes.as_dtype(out_type)
    return apply_on_host("ParseTensor", parsed, [serialized], kind, None, name)
