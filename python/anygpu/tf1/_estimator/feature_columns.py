"""tf.feature_column, which turns named features into a model's inputs."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from anygpu.tf1 import _files
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, on_the_host
from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs.examples import FixedLenFeature, VarLenFeature
from anygpu.tf1._models import initializers
from anygpu.tf1._models.scopes import get_variable, variable_scope
from anygpu.tf1._ops import (
    arranging,
    creation,
    elementwise,
    grouping,
    indexing,
    lookup,
    matrices,
    strings,
)
from anygpu.tf1._sparse import arithmetic as sparse_arithmetic
from anygpu.tf1._sparse import arranging as sparse
from anygpu.tf1._sparse.sequences import _as_sparse
from anygpu.tf1._sparse.tensors import SparseTensor, convert_to_tensor_or_sparse_tensor

Features = Mapping[str, Any]
_HASH_KEY, _MULTIPLIER, _MASK = 0xDECAFCAFFE, 0xC6A4A7935BD1E995, (1 << 64) - 1


@dataclasses.dataclass(frozen=True, eq=False)
class _Column:
    """`dense` takes the features and a function that makes a variable. `ids` takes the features."""

    name: str
    parse_example_spec: dict[str, Any]
    width: int  # the number of dense elements, or of categories
    dense: Function | None = None
    ids: Function | None = None
    weights: Function = lambda _: None

    @property
    def key(self) -> str:
        return next(iter(self.parse_example_spec))

    @property
    def num_buckets(self) -> int:
        return self.width


def _feature(features: Features, key: str) -> Any:
    if key not in features:
        raise ValueError(f"Feature {key} is not in features dictionary, which has {list(features)}")
    x = convert_to_tensor_or_sparse_tensor(features[key])
    if x.shape.rank != 1:
        return x
    return sparse.sparse_expand_dims(x) if isinstance(x, SparseTensor) else x[:, None]


def _sparse_feature(features: Features, key: str) -> SparseTensor:
    """In a dense feature, -1, the empty string and 0.0 mean that a value is missing."""
    if isinstance(x := _feature(features, key), SparseTensor):
        return x
    missing = -1 if x.dtype.is_integer else creation.zeros([], x.dtype)
    indices = indexing.where(elementwise.not_equal(x, missing))
    return SparseTensor(
        indices, indexing.gather_nd(x, indices), creation.shape(x, out_type=dtypes.int64)
    )


def _rows(x: Tensor, width: int) -> Tensor:
    return arranging.reshape(x, [creation.shape(x)[0], width])


def numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer_fn: Any = None,
) -> _Column:
    def dense(features: Features, _: object = None) -> Tensor:
        x = _feature(features, key)
        return _rows(
            elementwise.to_float(normalizer_fn(x) if normalizer_fn else x), math.prod(sizes)
        )

    sizes = TensorShape(shape).as_list()
    default = None if default_value is None else np.broadcast_to(default_value, sizes).tolist()
    return _Column(key, {key: FixedLenFeature(sizes, dtype, default)}, math.prod(sizes), dense)


def bucketized_column(source_column: _Column, boundaries: Sequence[float]) -> _Column:
    def buckets(features: Features) -> Tensor:
        return grouping._bucketize(_dense(source_column)(features, None), boundaries)

    def ids(features: Features) -> SparseTensor:
        numbered = buckets(features) + creation.range(source_column.width) * count
        return _sparse_feature({"": elementwise.to_int64(numbered)}, "")

    count, name = len(boundaries) + 1, f"{source_column.name}_bucketized"
    width = count * source_column.width
    return _Column(
        name,
        source_column.parse_example_spec,
        width,
        lambda x, _: _rows(creation.one_hot(buckets(x), count), width),
        ids,
    )


def _categorical(key: str, dtype: Any, count: int, to_ids: Function) -> _Column:
    own = dtypes.int64 if dtypes.as_dtype(dtype).is_integer else dtypes.string
    return _Column(
        key,
        {key: VarLenFeature(own)},
        count,
        None,
        lambda features: _sparse_feature(features, key).mapped(to_ids),
    )


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> _Column:
    def to_ids(x: Tensor) -> Tensor:
        ids = elementwise.to_int64(x)
        if default_value is None:
            return indexing._gather(
                f"the feature {key}", creation.range(num_buckets, dtype=dtypes.int64), ids, 0, None
            )
        return indexing.where_v2((ids < 0) | (ids >= num_buckets), default_value, ids)

    return _categorical(key, dtypes.int64, num_buckets, to_ids)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = dtypes.string
) -> _Column:
    return _categorical(
        key,
        dtype,
        hash_bucket_size,
        lambda x: lookup.IdTableWithHashBuckets(None, hash_bucket_size).lookup(x),
    )


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Any],
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> _Column:
    if len(set(words := list(vocabulary_list))) != len(words) or not words:
        raise ValueError(f"the vocabulary of {key} is empty, or has a word twice")
    own = dtypes.as_dtype(dtype or np.array(words).dtype)
    return _categorical(
        key,
        own,
        len(words) + num_oov_buckets,
        lambda x: lookup.index_table_from_tensor(
            words, num_oov_buckets, default_value, dtype=own
        ).lookup(x),
    )


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: Any,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: Any = dtypes.string,
) -> _Column:
    def to_ids(x: Tensor) -> Any:
        default = -1 if default_value is None else default_value
        return lookup.index_table_from_file(
            vocabulary_file, num_oov_buckets, size, default, key_dtype=dtype
        ).lookup(x)

    with _files.GFile(vocabulary_file, "rb") as file:
        size = vocabulary_size or sum(1 for _ in file)
    return _categorical(key, dtype, size + num_oov_buckets, to_ids)


def weighted_categorical_column(
    categorical_column: _Column, weight_feature_key: str, dtype: Any = dtypes.float32
) -> _Column:
    return dataclasses.replace(
        categorical_column,
        name=f"{categorical_column.name}_weighted_by_{weight_feature_key}",
        parse_example_spec=categorical_column.parse_example_spec
        | {weight_feature_key: VarLenFeature(dtype)},
        weights=lambda features: _sparse_feature(features, weight_feature_key).mapped(
            elementwise.to_float
        ),
    )


def _mixed(x: int) -> int:
    return (x & _MASK) ^ (x & _MASK) >> 47


def _joined_fingerprints(first: int, second: int) -> int:
    """TensorFlow's FingerprintCat64, so that its checkpoints' rows mean the same."""
    return _mixed(
        _mixed((first ^ _MULTIPLIER ^ _mixed(second * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER)
        * _MULTIPLIER
    )


def crossed_column(
    keys: Sequence[Any], hash_bucket_size: int, hash_key: int | None = None
) -> _Column:
    def crossed(*parts: Any) -> list[Any]:
        rows: list[list[list[int]]] = [[[] for _ in keys] for _ in range(parts[2][0])]
        for k in range(len(keys)):
            for index, x in zip(parts[3 * k][:, 0], parts[3 * k + 1].tolist(), strict=True):
                rows[index][k].append(strings.fingerprint(x) if isinstance(x, bytes) else x)
        hashes = (
            (
                functools.reduce(_joined_fingerprints, each, hash_key or _HASH_KEY)
                for each in itertools.product(*row)
            )
            for row in rows
        )
        return _as_sparse([[x % hash_bucket_size for x in row] for row in hashes])

    def ids(features: Features) -> SparseTensor:
        # TensorFlow crosses the sparse inputs first, and keeps the empty strings of dense ones.
        given = [_feature(features, x) if isinstance(x, str) else x.ids(features) for x in keys]
        ordered = [x for x in given if isinstance(x, SparseTensor)] + [
            _all_elements(x) for x in given if isinstance(x, Tensor)
        ]
        types = [(dtypes.int64, shape) for shape in ([None, 2], [None], [2])]
        return SparseTensor(
            *on_the_host(
                "SparseCross", crossed, [x for each in ordered for x in each.fetches()], types, None
            ).outputs
        )

    if len(keys) < 2:
        raise ValueError("a crossed column needs at least two keys")
    specs = [
        {x: VarLenFeature(dtypes.string)} if isinstance(x, str) else x.parse_example_spec
        for x in keys
    ]
    name = "_X_".join(sorted(getattr(x, "name", x) for x in keys))
    return _Column(
        name, {key: x for each in specs for key, x in each.items()}, hash_bucket_size, None, ids
    )


def _all_elements(x: Tensor) -> SparseTensor:
    indices = indexing.where(creation.ones_like(x, bool))
    return SparseTensor(
        indices, arranging.reshape(x, [-1]), creation.shape(x, out_type=dtypes.int64)
    )


def _looked_up(
    column: _Column, features: Features, table: Any, combiner: str, max_norm: Any = None
) -> Any:
    if column.ids is None:
        raise ValueError(f"the column {column.name} is not categorical")
    return sparse_arithmetic.safe_embedding_lookup_sparse(
        table, column.ids(features), column.weights(features), combiner, max_norm=max_norm
    )


def indicator_column(categorical_column: _Column) -> _Column:
    def dense(features: Features, _: object) -> Tensor:
        ids, weights = categorical_column.ids(features), categorical_column.weights(features)  # type: ignore[misc]
        amounts = elementwise.to_float(ids.values >= 0) * (
            1.0 if weights is None else weights.values
        )
        cells = arranging.stack([ids.indices[:, 0], elementwise.maximum(ids.values, 0)], 1)
        return indexing.scatter_nd(cells, amounts, [ids.dense_shape[0], categorical_column.width])

    return _Column(
        f"{categorical_column.name}_indicator",
        categorical_column.parse_example_spec,
        categorical_column.width,
        dense,
    )


def embedding_column(
    categorical_column: _Column,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    *,
    max_norm: Any = None,
    trainable: bool = True,
) -> _Column:
    def dense(features: Features, variable: Function) -> Any:
        first = initializer or initializers.truncated_normal(0.0, dimension**-0.5)
        table = variable(
            "embedding_weights", [categorical_column.width, dimension], first, trainable
        )
        return _looked_up(categorical_column, features, table, combiner, max_norm)

    return _Column(
        f"{categorical_column.name}_embedding",
        categorical_column.parse_example_spec,
        dimension,
        dense,
    )


def make_parse_example_spec(feature_columns: Iterable[_Column]) -> dict[str, Any]:
    return {key: x for column in feature_columns for key, x in column.parse_example_spec.items()}


def _dense(column: _Column) -> Function:
    if column.dense is None:
        raise ValueError(
            f"{column.name} is categorical; wrap it in an embedding_column or an indicator_column"
        )
    return column.dense


def _sorted(feature_columns: Any) -> list[_Column]:
    columns = [feature_columns] if isinstance(feature_columns, _Column) else list(feature_columns)
    if len({each.name for each in columns}) != len(columns) or not columns:
        raise ValueError("a model needs feature columns, with different names")
    return sorted(columns, key=lambda each: each.name)


def _variable_maker(collections: Any, trainable: bool) -> Function:
    keys = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return lambda name, shape, first, is_trained=True: get_variable(
        name, shape, dtypes.float32, first, None, trainable and is_trained, keys
    )


def input_layer(
    features: Features, feature_columns: Any, weight_collections: Any = None, trainable: bool = True
) -> Tensor:
    parts = []
    with variable_scope(None, "input_layer"):
        for column in _sorted(feature_columns):
            with variable_scope(None, column.name):
                parts.append(
                    _rows(
                        _dense(column)(features, _variable_maker(weight_collections, trainable)),
                        column.width,
                    )
                )
        return arranging.concat(parts, 1)


def linear_model(
    features: Features,
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Any = None,
    trainable: bool = True,
) -> Any:
    terms, variable = [], _variable_maker(weight_collections, trainable)
    with variable_scope(None, "linear_model"):
        for column in _sorted(feature_columns):
            with variable_scope(None, column.name):
                weights = variable("weights", [column.width, units], initializers.zeros)
                if column.ids is None:
                    terms.append(
                        matrices.matmul(
                            _rows(_dense(column)(features, variable), column.width), weights
                        )
                    )
                else:
                    terms.append(
                        _rows(_looked_up(column, features, weights, sparse_combiner), units)
                    )
        return elementwise.add_n(terms) + variable("bias_weights", [units], initializers.zeros)
