"""Operations on strings. They run on the host."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from anygpu._front_ends import either, needing, one_of
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    alike,
    apply_on_host,
    as_bytes,
    convert_to_tensor,
    on_the_host,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation
from anygpu.tf1._sparse.tensors import SparseTensor


def _texts(value: Any) -> Tensor:
    return convert_to_tensor(value, dtypes.string)


def _each(
    kind: str, function: Function, inputs: list[Tensor], dtype: Any, name: Name, **attributes: Any
) -> Tensor:
    def on_each(*values: Any) -> Any:
        if len(shapes := {np.shape(x) for x in values} - {()}) > 1:
            raise ValueError(f"{kind}: the shapes {sorted(shapes)} differ")
        return np.frompyfunc(function, len(inputs), 1)(*values)

    options = {
        "attributes": attributes,
        "takes_batches": (lambda _: True) if len(inputs) == 1 else None,
    }
    return apply_on_host(
        kind, on_each, inputs, dtype, inference.broadcast(kind, inputs), name, **options
    )


def string_join(inputs: Sequence[Any], separator: str = "", name: Name = None) -> Tensor:
    parts = alike("StringJoin", inputs, dtypes.string)
    return _each(
        "StringJoin",
        lambda *x: as_bytes(separator).join(x),
        parts,
        dtypes.string,
        name,
        separator=separator,
    )


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: Name = None,
) -> Tensor:
    x = convert_to_tensor(input)
    if not x.dtype.is_floating and (precision >= 0 or scientific or shortest):
        raise ValueError(f"as_string: precision, scientific and shortest are for floats, not {x}")
    if (scientific and shortest) or fill not in ("", " ", "0", "+", "-", "#"):
        raise ValueError('as_string: choose scientific or shortest, and " " or "0" as the fill')
    pattern = "%" + (f"{fill}{width}" if width >= 0 else "")
    pattern += f".{precision}" if precision >= 0 else ""
    pattern += "g" if shortest else "e" if scientific else "f" if x.dtype.is_floating else "d"

    def written(number: Any) -> bytes:
        return (str(number).lower() if x.dtype.is_bool else pattern % number).encode()

    style = {"precision": precision, "scientific": scientific, "shortest": shortest, "width": width}
    return _each("AsString", written, [x], dtypes.string, name, fill=fill, **style)


def string_to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: Name = None, input: Any = None
) -> Tensor:
    own = dtypes.as_dtype(out_type)

    def parsed(text: bytes) -> float:
        with contextlib.suppress(ValueError):
            number = float(text) if own.is_floating else int(text)
            if b"_" not in text and (own.is_floating or own.min <= number <= own.max):
                return number
        raise ValueError(f"string_to_number: {text!r} is no {own.name}")

    texts = convert_to_tensor(one_of(string_tensor=string_tensor, input=input), dtypes.string)
    return _each("StringToNumber", parsed, [texts], own, name)


def _edit(kind: str, function: Function) -> Function:
    return lambda input, name=None: _each(kind, function, [_texts(input)], dtypes.string, name)


string_strip = _edit("StringStrip", bytes.strip)
lower, upper = _edit("StringLower", bytes.lower), _edit("StringUpper", bytes.upper)


def length(input: Any, name: Name = None, unit: str = "BYTE") -> Tensor:
    measure = {"BYTE": len, "UTF8_CHAR": lambda text: len(text.decode(errors="replace"))}[unit]
    return _each("StringLength", measure, [_texts(input)], dtypes.int32, name, unit=unit)


def substr(input: Any, pos: Any, len: Any, name: Name = None) -> Tensor:
    def part(text: bytes, start: int, count: int) -> bytes:
        if abs(start) > text.__len__():
            raise ValueError(f"substr: the position {start} is out of range for {text!r}")
        return text[start:] if count < 0 else text[start:][:count]

    inputs = [_texts(input), *alike("Substr", [pos, len])]
    shape = inference.broadcast("Substr", inputs)
    return apply_on_host("Substr", np.frompyfunc(part, 3, 1), inputs, dtypes.string, shape, name)


def _pattern(text: bytes) -> re.Pattern[str]:
    """As in RE2, the classes of digits, spaces and word characters are those of ASCII."""
    try:
        return re.compile(text.decode(), re.ASCII)
    except re.error as error:
        raise ValueError(f"Python cannot read the pattern {text!r}: {error}") from None


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: Name = None
) -> Tensor:
    def replaced(text: bytes, old: bytes, new: bytes) -> bytes:
        template, count = new.decode().replace("\\0", "\\g<0>"), int(not replace_global)
        result = _pattern(old).sub(template, text.decode(errors="surrogateescape"), count)
        return result.encode(errors="surrogateescape")

    inputs = [*map(_texts, (input, pattern, rewrite))]
    return _each(
        "RegexReplace", replaced, inputs, dtypes.string, name, replace_global=replace_global
    )


def regex_full_match(input: Any, pattern: Any, name: Name = None) -> Tensor:
    def matches(text: bytes, wanted: bytes) -> bool:
        return bool(_pattern(wanted).fullmatch(text.decode(errors="surrogateescape")))

    return _each("RegexFullMatch", matches, [_texts(input), _texts(pattern)], dtypes.bool, name)


def fingerprint(text: bytes) -> int:
    with needing("tf1"):
        import farmhash
    return int(farmhash.Fingerprint64(text))


def string_to_hash_bucket_fast(input: Any, num_buckets: int, name: Name = None) -> Tensor:
    if num_buckets < 1:
        raise ValueError(f"num_buckets must be positive, not {num_buckets}")
    kind, texts = "StringToHashBucketFast", [_texts(input)]
    return _each(
        kind,
        lambda x: fingerprint(x) % num_buckets,
        texts,
        dtypes.int64,
        name,
        num_buckets=num_buckets,
    )


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: Name = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    texts, keeps = _texts(inputs), bool(one_of(keep_dims=keep_dims, keepdims=keepdims))
    axes = either(
        one_of(axis=axis, reduction_indices=reduction_indices),
        creation.range(creation.rank(texts))[::-1],
    )

    def joined(x: Any, along: Any) -> Any:
        """The first of the axes varies fastest."""
        reduced = np.ravel(along).astype(int).tolist()[::-1]
        rows = np.moveaxis(x, reduced, range(x.ndim - len(reduced), x.ndim))
        result = np.empty(rows.shape[: x.ndim - len(reduced)], object)
        for index in np.ndindex(result.shape):
            result[index] = as_bytes(separator).join(rows[(*index, ...)].flat)
        return np.expand_dims(result, reduced) if keeps else result

    known, shape = inference.known_value(axes), None
    if known is not None and texts.shape:
        gone = {each % len(texts.shape) for each in np.ravel(known)}
        shape = [1 if i in gone else n for i, n in enumerate(texts.shape) if keeps or i not in gone]
    attributes = {"keep_dims": keeps, "separator": separator}
    return apply_on_host(
        "ReduceJoin", joined, [texts, axes], dtypes.string, shape, name, attributes=attributes
    )


def _tokens(
    kind: str, split: Function, source: Any, separator: Any, **attributes: Any
) -> SparseTensor:
    def tokens(texts: Any, marks: Any) -> list[Any]:
        rows = [split(each, marks.item()) for each in texts]
        indices = [(i, j) for i, row in enumerate(rows) for j in range(len(row))]
        return [
            np.array(indices, np.int64).reshape(-1, 2),
            np.array([each for row in rows for each in row], object),
            np.array([len(rows), max(map(len, rows), default=0)], np.int64),
        ]

    inputs = [arranging.ensure_shape(_texts(source), [None]), _texts(separator)]
    types = [(dtypes.int64, [None, 2]), (dtypes.string, [None]), (dtypes.int64, [2])]
    return SparseTensor(*on_the_host(kind, tokens, inputs, types, None, attributes).outputs)


def string_split(
    source: Any, sep: Any = None, skip_empty: bool = True, delimiter: Any = None
) -> SparseTensor:
    """Each byte of the separator splits. An empty one splits into bytes."""

    def split(text: bytes, marks: bytes) -> list[bytes]:
        if not marks or not text:
            return [text[i : i + 1] for i in range(len(text))]
        return [
            each for each in re.split(b"[%b]" % re.escape(marks), text) if each or not skip_empty
        ]

    separator = either(one_of(sep=sep, delimiter=delimiter), " ")
    return _tokens("StringSplit", split, source, separator, skip_empty=skip_empty)


def split(
    input: Any = None, sep: Any = None, maxsplit: int = -1, *, source: Any = None
) -> SparseTensor:
    texts = _texts(one_of(input=input, source=source))
    texts = texts[None] if texts.shape.rank == 0 else texts

    def parts(text: bytes, mark: bytes) -> list[bytes]:
        return text.split(mark or None, maxsplit if maxsplit > 0 else -1)

    return _tokens("StringSplitV2", parts, texts, either(sep, ""), maxsplit=maxsplit)
