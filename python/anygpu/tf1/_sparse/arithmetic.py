"""Products, sums and embeddings of sparse tensors."""

from typing import Any

import anygpu as ag
from anygpu import _formulas
from anygpu._checks import check_indices
from anygpu._front_ends import one_of
from anygpu.tf1._graph.building import Function, Name, alike, apply, convert_to_tensor, require_rank
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import (
    arranging,
    creation,
    elementwise,
    embeddings,
    grouping,
    indexing,
    reductions,
    segments,
)
from anygpu.tf1._sparse import arranging as sparse
from anygpu.tf1._sparse.tensors import SparseTensor, SparseTensorValue

_sparse = SparseTensor.from_value


def sparse_tensor_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: Name = None
) -> Tensor:
    title, order = "sparse_tensor_dense_matmul", -1 if adjoint_a else 1

    def product(ids: ag.Array, values: ag.Array, dense: ag.Array, sizes: Any) -> ag.Array:
        require_rank(dense, f"{title}: b", 2)
        dense = dense.T if adjoint_b else dense
        if len(sizes) != 2 or sizes[::order][1] != len(dense):
            raise ValueError(f"{title}: cannot multiply {sizes[::order]} by {dense.shape}")
        rows, columns = (check_indices(ids[:, i], sizes[i], title) for i in (0, 1)[::order])
        return _formulas.segment_sum(values[:, None] * dense[columns], rows, sizes[::order][0])

    x = _sparse(sp_a)
    values, dense = alike(title, [x.values, b])
    shape = [x.shape.with_rank(2)[int(adjoint_a)], dense.shape.with_rank(2)[int(not adjoint_b)]]
    options = {
        "dtype": x.dtype,
        "shape": shape,
        "attributes": {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b},
    }
    return apply(
        "SparseTensorDenseMatMul",
        product,
        [x.indices, values, dense],
        x.dense_shape,
        name=name,
        **options,
    )


def _elements_at(x: SparseTensor, dense: Any) -> Tensor:
    """Returns the elements of a dense tensor, which is broadcast, at x's indices."""
    other = convert_to_tensor(dense, x.dtype)
    if other.shape.rank == 0:
        return other
    sizes = creation.shape(other, out_type="int64")
    indices = x.indices[:, creation.size(x.dense_shape) - creation.rank(other) :]
    return indexing.gather_nd(other, indices * elementwise.to_int64(sizes > 1))


def _union(a: SparseTensor, b: SparseTensor, combine: Function) -> SparseTensor:
    a.shape.assert_is_compatible_with(b.shape)
    keys, positions = grouping.unique(arranging.concat([*map(sparse._flat_indices, (a, b))], 0))
    count, first = creation.size(keys), creation.size(a.values)
    values = combine(
        segments.unsorted_segment_sum(a.values, positions[:first], count),
        segments.unsorted_segment_sum(b.values, positions[first:], count),
    )
    return sparse.sparse_reorder(sparse._from_flat_indices(keys, values, a.dense_shape))


def sparse_add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    a, b = sorted([a, b], key=lambda x: not isinstance(x, SparseTensor | SparseTensorValue))
    x = _sparse(a)
    if not isinstance(b, SparseTensor | SparseTensorValue):
        return indexing.tensor_scatter_add(b, x.indices, x.values)
    total, least = (
        _union(x, _sparse(b), elementwise.add),
        one_of(threshold=threshold, thresh=thresh),
    )
    return total if least is None else sparse.sparse_retain(total, abs(total.values) >= least)


def sparse_maximum(sp_a: Any, sp_b: Any, name: Name = None) -> SparseTensor:
    return _union(_sparse(sp_a), _sparse(sp_b), elementwise.maximum)


def sparse_minimum(sp_a: Any, sp_b: Any, name: Name = None) -> SparseTensor:
    return _union(_sparse(sp_a), _sparse(sp_b), elementwise.minimum)


def _reduction(unsorted: Function) -> Function:
    """Only the stored elements take part. A result of none is zero."""

    def op(
        sp_input: Any,
        axis: Any = None,
        keepdims: Any = None,
        reduction_axes: Any = None,
        keep_dims: Any = None,
    ) -> Any:
        x, axes = _sparse(sp_input), one_of(axis=axis, reduction_axes=reduction_axes)
        rank = creation.size(x.dense_shape)
        axes = creation.range(rank) if axes is None else arranging.reshape(axes, [-1]) % rank
        is_kept = sparse.sparse_to_dense(axes, [rank], False, True, False)
        sizes = indexing.where_v2(is_kept, x.dense_shape, 1)
        ids = sparse._flat_indices(
            SparseTensor(x.indices * elementwise.to_int64(is_kept), x.values, sizes)
        )
        count = reductions.reduce_prod(sizes)
        is_hit = segments.unsorted_segment_sum(creation.ones_like(ids), ids, count) > 0
        result = arranging.reshape(
            indexing.where_v2(is_hit, unsorted(x.values, ids, count), 0), sizes
        )
        if one_of(keepdims=keepdims, keep_dims=keep_dims):
            return result
        return reductions.reduce_sum(result, one_of(axis=axis, reduction_axes=reduction_axes))

    return op


sparse_reduce_sum = _reduction(segments.unsorted_segment_sum)
sparse_reduce_max = _reduction(segments.unsorted_segment_max)


def sparse_softmax(sp_input: Any, name: Name = None) -> SparseTensor:
    with name_scope(name, "SparseSoftmax"):
        x = _sparse(sp_input)
        rows, count = (
            sparse._flat_indices(x) // x.dense_shape[-1],
            reductions.reduce_prod(x.dense_shape[:-1]),
        )
        peaks = segments.unsorted_segment_max(arranging.stop_gradient(x.values), rows, count)
        powers = elementwise.exp(x.values - indexing.gather(peaks, rows))
        sums = segments.unsorted_segment_sum(powers, rows, count)
        return SparseTensor(x.indices, powers / indexing.gather(sums, rows), x.dense_shape)


def _combined(rows: Tensor, weights: Any, ids: Tensor, count: Any, combiner: str | None) -> Any:
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f'combiner is "sum", "mean" or "sqrtn", not {combiner!r}')
    factors = (
        creation.ones_like(ids, rows.dtype)
        if weights is None
        else elementwise.cast(weights.values, rows.dtype)
    )
    factors = factors[(..., *[None] * (len(rows.shape) - 1))]
    total = segments.unsorted_segment_sum(rows * factors, ids, count)
    if combiner == "sum":
        return total
    sums = segments.unsorted_segment_sum(
        factors * factors if combiner == "sqrtn" else factors, ids, count
    )
    return elementwise.div_no_nan(total, elementwise.sqrt(sums) if combiner == "sqrtn" else sums)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: Name = None,
    combiner: str | None = None,
    max_norm: Any = None,
) -> Any:
    with name_scope(name, "embedding_lookup_sparse"):
        ids = _sparse(sp_ids)
        rows = embeddings.embedding_lookup(
            params, ids.values, partition_strategy, max_norm=max_norm
        )
        return _combined(rows, sp_weights, *segments._sorted_ids(ids.indices[:, 0]), combiner)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    name: Name = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> Any:
    """Drops negative ids and weights of zero or less. An empty row gets the default or zeros."""
    with name_scope(name, "embedding_lookup"):
        ids = _sparse(sparse_ids)
        weights = (
            ids.mapped(lambda x: creation.ones_like(x, "float32"))
            if sparse_weights is None
            else _sparse(sparse_weights)
        )
        is_valid = (ids.values >= 0) & ((weights.values > 0) | (combiner == "sum"))
        ids, weights = (sparse.sparse_retain(each, is_valid) for each in (ids, weights))

        def rows_of(wanted: Any) -> Any:
            return embeddings.embedding_lookup(
                embedding_weights, wanted, partition_strategy, max_norm=max_norm
            )

        groups = sparse._flat_indices(
            SparseTensor(ids.indices[:, :-1], ids.values, ids.dense_shape[:-1])
        )
        count = reductions.reduce_prod(ids.dense_shape[:-1])
        result = _combined(rows_of(ids.values), weights, groups, count, combiner)
        if default_id is not None:
            is_empty = sparse.sparse_to_dense(groups, [count], False, True, False)
            result = indexing.where(
                is_empty, creation.zeros_like(result) + rows_of(default_id), result
            )
        sizes = [ids.dense_shape[:-1], creation.shape(result, out_type="int64")[1:]]
        return arranging.reshape(result, arranging.concat(sizes, 0))
