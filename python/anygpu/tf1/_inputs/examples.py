"""Parses tf.train.Example and SequenceExample messages."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from anygpu._front_ends import followed_by
from anygpu._messages import Example, SequenceExample
from anygpu._printable import printable
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, host_array, on_the_host
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.decoding import _invalid
from anygpu.tf1._sparse.tensors import SparseTensor

_LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    dtype: Any


def _message(kind: Any, record: bytes) -> Any:
    try:
        return kind.FromString(record)
    except DecodeError as error:
        raise _invalid(f"a record is not a tf.train.{kind.DESCRIPTOR.name}: {error}") from None


def _listed(feature: Any, name: str, kind: dtypes.DType) -> list[Any]:
    if any(feature.HasField(each) for each in _LISTS.values() if each != _LISTS[kind]):
        raise _invalid(
            f'the feature "{printable(name)}" should be {kind.name}, but has another type'
        )
    return list(getattr(feature, _LISTS[kind]).value)


def _dense(feature: Any, name: str, spec: Any, is_repeated: bool) -> Any:
    kind, shape = dtypes.as_dtype(spec.dtype), TensorShape(spec.shape).as_list()
    if (
        not is_repeated
        and not any(map(feature.HasField, _LISTS.values()))
        and spec.default_value is not None
    ):
        return host_array(spec.default_value, kind).reshape(shape)
    values, size = _listed(feature, name, kind), math.prod(shape)
    if len(values) % max(size, 1) if is_repeated else len(values) != size:
        raise _invalid(
            f'the feature "{printable(name)}" should be {kind.name} of shape '
            f"{TensorShape(shape)}, but has {len(values)} such values"
        )
    return np.array(values, kind.host).reshape([len(values) // max(size, 1)] * is_repeated + shape)


def _sparse(features: Sequence[Any], name: str, kind: dtypes.DType, rank: int) -> list[Any]:
    """Returns the indices, values and shape. With the rank 0 there is one feature, and no row."""
    rows = [_listed(each, name, kind) for each in features]
    indices = np.array(
        [(i, j) for i, row in enumerate(rows) for j in range(len(row))], np.int64
    ).reshape(-1, 2)
    shape = np.array([len(rows), max(map(len, rows), default=0)], np.int64)
    return [
        indices[:, 1 - rank :],
        np.array([x for row in rows for x in row], kind.host),
        shape[1 - rank :],
    ]


def _parsed(
    kind: str,
    records: Tensor,
    features: Mapping[str, Any],
    outer: TensorShape,
    column: Function,
    name: Name,
) -> dict[str, Any]:
    """`column` takes the records, and returns a function from a key to its Feature messages."""
    for key, spec in features.items():
        if dtypes.as_dtype(spec.dtype) not in _LISTS:
            raise TypeError(f"the feature {key!r} must be float32, int64 or string")
        if not isinstance(spec, VarLenFeature) and not TensorShape(spec.shape).is_fully_defined():
            raise ValueError(f"the feature {key!r} needs a shape that is known, not {spec.shape}")
    sparse = {key: x for key, x in sorted(features.items()) if isinstance(x, VarLenFeature)}
    dense, rank = {key: features[key] for key in sorted(features) if key not in sparse}, len(outer)
    repeated = {
        key
        for key, x in dense.items()
        if isinstance(x, FixedLenSequenceFeature) and kind == "ParseExample"
    }

    def stacked(key: str, found: Sequence[Any], leading: tuple[int, ...]) -> Any:
        spec, own = dense[key], dtypes.as_dtype(dense[key].dtype)
        rows = [_dense(each, key, spec, key in repeated) for each in found]
        if key in repeated and rows:
            padding = (
                None if spec.default_value is None else host_array(spec.default_value, own).item()
            )
            return (whole := streams.padded(rows, None, padding)).reshape(leading + whole.shape[1:])
        shape = [*leading, *[0] * (key in repeated), *TensorShape(spec.shape).as_list()]
        return np.array([x[()] for x in rows], own.host).reshape(shape)

    def columns(strings: Any) -> list[Any]:
        of = column(strings)
        parts = [_sparse(of(key), key, dtypes.as_dtype(x.dtype), rank) for key, x in sparse.items()]
        arrays = [
            stacked(
                key, found := of(key), strings.shape if kind == "ParseExample" else (len(found),)
            )
            for key in dense
        ]
        return [*(each[i] for i in range(3) for each in parts), *arrays]

    types: list[tuple[dtypes.DType, Any]] = [(dtypes.int64, [None, rank + 1])] * len(sparse)
    types += [(dtypes.as_dtype(x.dtype), [None]) for x in sparse.values()] + [
        (dtypes.int64, [rank + 1])
    ] * len(sparse)
    types += [
        (
            dtypes.as_dtype(x.dtype),
            outer.concatenate([None] * (key in repeated)).concatenate(x.shape),
        )
        for key, x in dense.items()
    ]
    is_uniform, count = kind == "ParseExample" and not sparse and not repeated, len(sparse)
    attributes = {"sparse": sparse, "dense": dense, "rank": rank}
    outputs = on_the_host(
        kind, columns, [records], types, name, attributes, takes_batches=lambda _: is_uniform
    ).outputs
    found: dict[str, Any] = {
        key: SparseTensor(*outputs[i : 3 * count : count]) for i, key in enumerate(sparse)
    }
    found |= dict(zip(dense, outputs[3 * count :], strict=True))
    return {key: found[key] for key in features}


def _of_examples(
    serialized: Any,
    rank: int,
    /,
    features: Mapping[str, Any],
    name: Name = None,
    example_names: object = None,
) -> dict[str, Any]:
    def column(strings: Any) -> Function:
        examples = [_message(Example, each).features.feature for each in strings.flat]
        return lambda key: [each[key] for each in examples]

    if any(not getattr(x, "allow_missing", True) for x in features.values()):
        raise ValueError("in an Example, a FixedLenSequenceFeature needs allow_missing=True")
    records = convert_to_tensor(serialized, dtypes.string)
    return _parsed("ParseExample", records, features, records.shape.with_rank(rank), column, name)


@followed_by(_of_examples)
def parse_example(serialized: Any) -> tuple[Any, int]:
    return serialized, 1


@followed_by(_of_examples)
def parse_single_example(serialized: Any) -> tuple[Any, int]:
    record = convert_to_tensor(serialized, dtypes.string)
    return record[0] if record.shape.sizes == (1,) else record, 0


def parse_single_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_name: object = None,
    name: Name = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    def column(record: Any) -> Function:
        lists = _message(SequenceExample, record.item()).feature_lists.feature_list

        def steps(key: str) -> Any:
            if key not in lists and not getattr(sequence_features[key], "allow_missing", True):
                raise _invalid(
                    f'the feature list "{printable(key)}" is missing; pass allow_missing=True'
                )
            return lists[key].feature

        return steps

    record = convert_to_tensor(serialized, dtypes.string)
    # A SequenceExample's context has the same field number as an Example's features.
    context = parse_single_example(record, context_features) if context_features else {}
    return context, _parsed(
        "ParseSequences", record, sequence_features, TensorShape([None]), column, name
    ) if sequence_features else {}
