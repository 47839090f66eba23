"""Lookup tables. Each is a dict on the host, which the session keeps under the table's handle."""

import codecs
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from anygpu._front_ends import one_of
from anygpu._printable import printable
from anygpu.tf1 import _files
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, add_effect, apply_on_host, as_bytes, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, add_to_collection, get_default_graph, init_scope
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._ops import creation, elementwise, indexing, strings
from anygpu.tf1._sparse.tensors import SparseTensor


class TextFileIndex:
    WHOLE_LINE, LINE_NUMBER = -2, -1


def _new_table(key_dtype: dtypes.DType, value_dtype: dtypes.DType, shared_name: Name) -> Tensor:
    """Returns the handle, which also tells the types of the keys and values."""
    name = shared_name or get_default_graph().unique_name("hash_table")
    handle = f"{key_dtype.name} {value_dtype.name} {name}".encode()
    attributes = {"key_dtype": key_dtype, "value_dtype": value_dtype, "shared_name": name}
    return apply_on_host(
        "HashTableV2", lambda: handle, [], dtypes.string, (), attributes=attributes
    )


def _store(handle: Any, pairs: Iterable[tuple[Any, Any]]) -> None:
    table: dict[Any, Any] = {}
    for key, value in pairs:
        if table.setdefault(key, value) != value:
            raise errors.FailedPreconditionError(
                message=f"a table cannot map {key!r} to both {table[key]!r} and {value!r}"
            )
    current_session().resource(handle.item(), list[Any])[:] = [table]


def _contents(handle: Any) -> dict[Any, Any]:
    if not (found := current_session().resource(handle.item(), list[dict[Any, Any]])):
        raise errors.FailedPreconditionError(
            message="Table not initialized; run tf.tables_initializer()"
        )
    return found[0]


def _fill(table: Tensor, keys: Tensor, values: Tensor) -> Operation:
    def fill(handle: Any, *columns: Any) -> None:
        _store(handle, zip(*(x.tolist() for x in columns), strict=True))

    return add_effect("InitializeTableV2", fill, [table, keys, values], None)


def _fill_from_file(
    table: Tensor,
    filename: Tensor,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
) -> Operation:
    def field(number: int, line: bytes, index: int, kind: str, path: bytes) -> Any:
        if index == TextFileIndex.LINE_NUMBER:
            return number
        fields = (
            [line] if index == TextFileIndex.WHOLE_LINE else line.split(as_bytes(delimiter))[index:]
        )
        if not line or not fields:
            raise ValueError(
                f"line {number + 1} of {printable(path)} is empty, or has too few columns"
            )
        return (
            fields[0]
            if kind == "string"
            else float(fields[0])
            if "float" in kind
            else int(fields[0])
        )

    def fill(handle: Any, name: Any) -> None:
        with _files.GFile(path := name.item(), "rb") as file:
            lines = [
                x.removesuffix(b"\n")
                for x in itertools.islice(file, None if vocab_size < 0 else vocab_size)
            ]
        if len(lines) < vocab_size:
            raise ValueError(
                f"vocab_size is {vocab_size}, but {printable(path)} has {len(lines)} lines"
            )
        lines[:1] = [each.removeprefix(codecs.BOM_UTF8) for each in lines[:1]]
        roles = list(zip((key_index, value_index), handle.item().decode().split()[:2], strict=True))
        _store(
            handle,
            (
                (field(i, line, *roles[0], path), field(i, line, *roles[1], path))
                for i, line in enumerate(lines)
            ),
        )

    settings = {
        "key_index": key_index,
        "value_index": value_index,
        "vocab_size": vocab_size,
        "delimiter": delimiter,
    }
    return add_effect("InitializeTableFromTextFileV2", fill, [table, filename], None, **settings)


def _find(table: Tensor, keys: Tensor, default: Tensor, name: Name = None) -> Tensor:
    def find(handle: Any, wanted: Any, otherwise: Any) -> Any:
        contents, missing = _contents(handle), otherwise.item()
        found = [contents.get(each, missing) for each in wanted.ravel().tolist()]
        return np.array(found, default.dtype.host).reshape(wanted.shape)

    def takes_batches(handle: Any, _: Any, otherwise: Any) -> bool:
        return not np.ndim(handle) and not np.ndim(otherwise)

    inputs = [table, keys, default]
    return apply_on_host(
        "LookupTableFindV2",
        find,
        inputs,
        default.dtype,
        keys.shape,
        name,
        takes_batches=takes_batches,
    )


def _size(table: Tensor, name: Name = None) -> Tensor:
    return apply_on_host(
        "LookupTableSizeV2", lambda x: len(_contents(x)), [table], dtypes.int64, (), name
    )


class KeyValueTensorInitializer:
    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: Name = None,
    ) -> None:
        self._columns = convert_to_tensor(keys, key_dtype), convert_to_tensor(values, value_dtype)
        self.key_dtype, self.value_dtype = (x.dtype for x in self._columns)

    def fill(self, table: Tensor) -> Operation:
        return _fill(table, *self._columns)


class TextFileInitializer:
    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Name = None,
    ) -> None:
        if min(key_index, value_index) < TextFileIndex.WHOLE_LINE or (
            vocab_size is not None and vocab_size < 1
        ):
            raise ValueError("a table's file needs valid columns, and a vocab_size above 0")
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        self._filename, self._settings = (
            filename,
            (key_index, value_index, vocab_size or -1, delimiter),
        )

    def fill(self, table: Tensor) -> Operation:
        filename = convert_to_tensor(self._filename, dtypes.string, "asset_filepath")
        if filename.constant is not None:
            add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
        return _fill_from_file(table, filename, *self._settings)


class StaticHashTable:
    def __init__(
        self, initializer: Any, default_value: Any, shared_name: Name = None, name: Name = None
    ) -> None:
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        with init_scope():
            self.default_value = convert_to_tensor(default_value, self.value_dtype)
            self.resource_handle = _new_table(self.key_dtype, self.value_dtype, shared_name)
            self.initializer = self.init = initializer.fill(self.resource_handle)
        add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)

    def size(self, name: Name = None) -> Tensor:
        return _size(self.resource_handle, name)

    def lookup(self, keys: Any, name: Name = None) -> Any:
        if isinstance(keys, SparseTensor):
            return keys.mapped(self.lookup)
        return _find(
            self.resource_handle, convert_to_tensor(keys, self.key_dtype), self.default_value, name
        )


class IdTableWithHashBuckets:
    """A key that the table lacks is hashed into further ids."""

    def __init__(
        self, table: Any, num_oov_buckets: int, *, name: Name = None, key_dtype: Any = None
    ) -> None:
        self._table, self._count = table, num_oov_buckets
        self.initializer = self.init = table.initializer if table else Operation("NoOp", None)

    def size(self, name: Name = None) -> Tensor:
        return elementwise.add(
            self._table.size() if self._table else creation.zeros([], "int64"), self._count, name
        )

    def lookup(self, keys: Any, name: Name = None) -> Any:
        if isinstance(keys, SparseTensor):
            return keys.mapped(self.lookup)
        x = convert_to_tensor(keys)
        x = x if x.dtype is dtypes.string else elementwise.to_int64(x)
        if not self._count:
            return self._table.lookup(x, name)
        buckets = strings.string_to_hash_bucket_fast(
            x if x.dtype is dtypes.string else strings.as_string(x), self._count
        )
        if not self._table:
            return buckets
        ids = self._table.lookup(x)
        return indexing.where(
            elementwise.not_equal(ids, self._table.default_value),
            ids,
            buckets + self._table.size(),
            name,
        )


def StaticVocabularyTable(
    initializer: Any, num_oov_buckets: int, lookup_key_dtype: Any = None, name: Name = None
) -> IdTableWithHashBuckets:
    return IdTableWithHashBuckets(initializer and StaticHashTable(initializer, -1), num_oov_buckets)


HashTable = StaticHashTable


def _of_ids(initializer: Any, default_value: Any, num_oov_buckets: int) -> IdTableWithHashBuckets:
    if num_oov_buckets < 0:
        raise ValueError(f"num_oov_buckets cannot be {num_oov_buckets}")
    return IdTableWithHashBuckets(StaticHashTable(initializer, default_value), num_oov_buckets)


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    *,
    key_dtype: Any = dtypes.string,
    name: Name = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> IdTableWithHashBuckets:
    kind = dtypes.int64 if dtypes.as_dtype(key_dtype).is_integer else key_dtype
    columns = kind, key_column_index, dtypes.int64, value_column_index
    return _of_ids(
        TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter),
        default_value,
        num_oov_buckets,
    )


def _numbered(words: Any) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(words)
    return elementwise.to_int64(x) if x.dtype.is_integer else x, creation.range(
        creation.size(x), dtype=dtypes.int64
    )


def index_table_from_tensor(
    vocabulary_list: Any = None,
    num_oov_buckets: int = 0,
    default_value: Any = -1,
    *,
    dtype: Any = dtypes.string,
    name: Name = None,
    mapping: Any = None,
) -> IdTableWithHashBuckets:
    keys, ids = _numbered(one_of(vocabulary_list=vocabulary_list, mapping=mapping))
    if keys.dtype.is_integer != dtypes.as_dtype(dtype).is_integer:
        raise ValueError(f"the vocabulary is {keys.dtype.name}; pass that as dtype")
    return _of_ids(KeyValueTensorInitializer(keys, ids), default_value, num_oov_buckets)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: Name = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    columns = dtypes.int64, key_column_index, dtypes.string, value_column_index
    return StaticHashTable(
        TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter), default_value
    )


def index_to_string_table_from_tensor(
    vocabulary_list: Any = None, default_value: Any = "UNK", name: Name = None, mapping: Any = None
) -> StaticHashTable:
    words = one_of(vocabulary_list=vocabulary_list, mapping=mapping)
    return StaticHashTable(KeyValueTensorInitializer(*_numbered(words)[::-1]), default_value)
