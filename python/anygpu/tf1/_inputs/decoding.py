"""Parses records: raw bytes, CSV lines and tf.train.Example messages."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from anygpu._front_ends import either, followed_by
from anygpu._messages import Example
from anygpu._printable import printable
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Name,
    apply_on_host,
    as_bytes,
    convert_to_tensor,
    host_array,
    on_the_host,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape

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
    return apply_on_host("DecodeRaw", numbers, [records], kind, shape, name, takes_batches=fits)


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


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


_LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}


def _feature(example: Any, name: str, spec: FixedLenFeature) -> Any:
    kind, shape = dtypes.as_dtype(spec.dtype), TensorShape(spec.shape)
    feature = example.features.feature[name]
    if not any(map(feature.HasField, _LISTS.values())) and spec.default_value is not None:
        return host_array(spec.default_value, kind).reshape(shape.as_list())
    values = getattr(feature, _LISTS[kind]).value[:]
    if len(values) != shape.num_elements():
        raise _invalid(
            f'the feature "{printable(name)}" should be {kind.name} of shape {shape}, '
            f"but has {len(values)} such values"
        )
    return np.array(values, kind.host).reshape(shape.as_list())


def _parsed(
    serialized: Any,
    rank: int,
    /,
    features: dict[str, FixedLenFeature],
    name: Name = None,
    example_names: object = None,
) -> dict[str, Tensor]:
    def columns(strings: Any) -> list[Any]:
        try:
            examples = [Example.FromString(each) for each in strings.flat]
        except DecodeError as error:
            raise _invalid(f"a record is not a tf.train.Example: {error}") from None
        return [
            np.array([_feature(x, *each)[()] for x in examples], kind.host).reshape(
                strings.shape + tuple(shape[rank:].as_list())
            )
            for each, (kind, shape) in zip(features.items(), types, strict=True)
        ]

    for key, spec in features.items():
        if dtypes.as_dtype(spec.dtype) not in _LISTS:
            raise TypeError(f"the feature {key!r} must be float32, int64 or string")
        if not TensorShape(spec.shape).is_fully_defined():
            raise ValueError(f"the feature {key!r} needs a shape that is known, not {spec.shape}")
    records = convert_to_tensor(serialized, dtypes.string)
    outer = records.shape.with_rank(rank)
    types = [(dtypes.as_dtype(x.dtype), outer.concatenate(x.shape)) for x in features.values()]
    op = on_the_host("ParseExample", columns, [records], types, name, takes_batches=lambda _: True)
    return dict(zip(features, op.outputs, strict=True))


@followed_by(_parsed)
def parse_example(serialized: Any) -> tuple[Any, int]:
    return serialized, 1


@followed_by(_parsed)
def parse_single_example(serialized: Any) -> tuple[Any, int]:
    record = convert_to_tensor(serialized, dtypes.string)
    return record[0] if record.shape.sizes == (1,) else record, 0
