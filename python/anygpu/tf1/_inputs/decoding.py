"""From records to numbers."""

import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from anygpu import _events
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, convert_to_tensor, host_array, on_the_host
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._messages import Example


def _refused(reason: str) -> errors.InvalidArgumentError:
    return errors.InvalidArgumentError(message=reason)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: Name = None,
    bytes: Any = None,
) -> Tensor:
    records, kind = (
        convert_to_tensor(bytes if input_bytes is None else input_bytes),
        dtypes.as_dtype(out_type),
    )

    def numbers(strings: Any) -> list[Any]:
        items = strings.ravel().tolist()
        if len(set(map(len, items))) > 1:
            raise _refused("decode_raw: the strings differ in length")
        flat = np.frombuffer(b"".join(items), kind.host.newbyteorder("<" if little_endian else ">"))
        return [
            flat.astype(kind.host, copy=False).reshape(
                *strings.shape, flat.size // max(len(items), 1)
            )
        ]

    def fits(strings: Any) -> bool:
        return len(set(map(len, strings.flat))) == 1

    types = [(kind, records.shape.concatenate([None]))]
    return on_the_host("DecodeRaw", numbers, [records], types, name, takes_batches=fits).outputs[0]


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: Name = None,
    na_value: str = "",
) -> list[Tensor]:
    lines, defaults = (
        convert_to_tensor(records),
        [convert_to_tensor(each) for each in record_defaults],
    )
    quoting: Any = csv.QUOTE_MINIMAL if use_quote_delim else csv.QUOTE_NONE

    def value(field: str, default: Any, line: Any) -> Any:
        if field in ("", na_value):
            if default.size == 0:
                raise _refused(f"decode_csv: a required field is missing in {line}")
            return default.item()
        return {"O": lambda x: x.encode("latin-1"), "f": float}.get(default.dtype.kind, int)(field)

    def columns(strings: Any) -> list[Any]:
        texts = (each.decode("latin-1") for each in strings.flat)
        rows = [row or [""] for row in csv.reader(texts, delimiter=field_delim, quoting=quoting)]
        for row in rows:
            if len(row) != len(defaults):
                raise _refused(
                    f"decode_csv: expected {len(defaults)} fields, but {row} has {len(row)}"
                )
        return [
            np.array([value(row[i], x.constant, row) for row in rows], x.dtype.host).reshape(
                strings.shape
            )
            for i, x in enumerate(defaults)
        ]

    if any(x.constant is None for x in defaults):
        raise NotImplementedError("decode_csv: the defaults must be constants")
    types = [(x.dtype, lines.shape) for x in defaults]
    return on_the_host(
        "DecodeCSV", columns, [lines], types, name, takes_batches=lambda _: True
    ).outputs


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


_LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}


def _feature(example: Any, name: str, spec: FixedLenFeature) -> Any:
    kind, shape = dtypes.as_dtype(spec.dtype), TensorShape(spec.shape)
    values = getattr(example.features.feature[name], _LISTS[kind]).value[:]
    if not values and spec.default_value is not None:
        return host_array(spec.default_value, kind).reshape(shape.as_list())
    if len(values) != shape.num_elements():
        raise _refused(
            f'the feature "{name}" should be {kind.name} of shape {shape}, '
            f"but has {len(values)} such values"
        )
    return np.array(values, kind.host).reshape(shape.as_list())


def parse_example(
    serialized: Any, features: dict[str, FixedLenFeature], name: Name = None
) -> dict[str, Tensor]:
    def columns(strings: Any) -> list[Any]:
        try:
            examples = [Example.FromString(each) for each in strings.flat]
        except DecodeError as error:
            raise _refused(f"a record is no tf.train.Example: {error}") from None
        stacks = (np.stack([_feature(x, *each) for x in examples]) for each in features.items())
        return [stack.reshape(strings.shape + stack.shape[1:]) for stack in stacks]

    records = convert_to_tensor(serialized)
    types = [
        (dtypes.as_dtype(x.dtype), records.shape.concatenate(x.shape)) for x in features.values()
    ]
    op = on_the_host("ParseExample", columns, [records], types, name, takes_batches=lambda _: True)
    return dict(zip(features, op.outputs, strict=True))


parse_single_example = parse_example


def decode_image(
    contents: Any, channels: int | None = None, name: Name = None, **tuning: Any
) -> Tensor:
    """JPEG, PNG, BMP and others, by Pillow."""
    from PIL import Image

    def pixels(data: Any) -> list[Any]:
        try:
            picture = Image.open(io.BytesIO(data.item()))
            own = {"L": 1, "1": 1, "LA": 2, "RGBA": 4}.get(picture.mode, 3)
            mode = ("L", "LA", "RGB", "RGBA")[(channels or own) - 1]
            return [np.atleast_3d(np.asarray(picture.convert(mode)))]
        except OSError as error:
            raise _refused(f"cannot decode a picture: {error}") from None

    types = [(dtypes.uint8, [None, None, channels or None])]
    return on_the_host("DecodeImage", pixels, [convert_to_tensor(contents)], types, name).outputs[0]


decode_jpeg = decode_png = decode_bmp = decode_image


def encode_png(image: Any, name: Name = None) -> Tensor:
    def encoded(pixels: Any) -> list[Any]:
        return [np.array(_events.png(pixels), object)]

    inputs = [convert_to_tensor(image, dtypes.uint8)]
    return on_the_host("EncodePng", encoded, inputs, [(dtypes.string, ())], name).outputs[0]
