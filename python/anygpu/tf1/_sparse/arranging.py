"""Makes sparse tensors dense, and rearranges them."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check
from anygpu._front_ends import one_of
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Name, Takes, apply, axis_among, convert_to_tensor, typed
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, reductions
from anygpu.tf1._ops.elementwise import to_int64
from anygpu.tf1._sparse.tensors import SparseTensor

_sparse = SparseTensor.from_value


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: Name = None,
) -> Tensor:
    def dense(values: ag.Array, default: ag.Array, ids: ag.Array, sizes: Any) -> ag.Array:
        ids = ids if ids.ndim == 2 else ids.reshape(ids.size, 1)
        result = ag.copy(ag.broadcast_to(default, sizes))
        if not len(ids):
            return result
        if validate_indices and len(ids) > 1:
            steps = ag.diff(ids, axis=0)
            first_step = ag.take_along_axis(steps, ag.argmax(steps != 0, 1)[:, None])
            problem = (
                "sparse_to_dense: the indices repeat or are out of order; use tf.sparse_reorder"
            )
            ids = check(ids, ag.all(first_step > 0), problem)
        result[tuple(indexing._key(ids, sizes, "sparse_to_dense"))] = values
        return result

    x = convert_to_tensor(sparse_values)
    is_default = isinstance(default_value, int) and default_value == 0
    default = (
        creation.zeros([], x.dtype) if is_default else convert_to_tensor(default_value, x.dtype)
    )
    ids = typed("sparse_to_dense", sparse_indices, Takes.INTEGERS)
    sizes = convert_to_tensor(output_shape, preferred_dtype=ids.dtype)
    options = {
        "shape": inference.known_elements(sizes),
        "attributes": {"validate_indices": validate_indices},
    }
    return apply("SparseToDense", dense, [x, default, ids], sizes, name=name, moves=2, **options)


def sparse_tensor_to_dense(
    sp_input: Any, default_value: Any = 0, validate_indices: bool = True, name: Name = None
) -> Tensor:
    x = _sparse(sp_input)
    return sparse_to_dense(
        x.indices, x.dense_shape, x.values, default_value, validate_indices, name
    )


def _with_last_index(x: SparseTensor, values: Any, size: Any) -> SparseTensor:
    """Moves each element to where its value says, along the last axis."""
    indices = arranging.concat([x.indices[:, :-1], to_int64(x.values)[:, None]], 1)
    return SparseTensor(indices, values, arranging.concat([x.dense_shape[:-1], [size]], 0))


def sparse_to_indicator(sp_input: Any, vocab_size: Any, name: Name = None) -> Tensor:
    x = _sparse(sp_input)
    marks = _with_last_index(x, creation.ones_like(x.values, bool), to_int64(vocab_size))
    return sparse_tensor_to_dense(marks, False, False, name)


def sparse_merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: Name = None, already_sorted: bool = False
) -> SparseTensor:
    merged = _with_last_index(_sparse(sp_ids), _sparse(sp_values).values, to_int64(vocab_size))
    return merged if already_sorted else sparse_reorder(merged, name)


def _strides(sizes: Tensor) -> Tensor:
    return reductions.cumprod(sizes, exclusive=True, reverse=True)


def _flat_indices(x: SparseTensor) -> Tensor:
    return reductions.reduce_sum(x.indices * _strides(x.dense_shape), 1)


def _from_flat_indices(flat: Tensor, values: Any, sizes: Tensor) -> SparseTensor:
    divisors = elementwise.maximum(sizes, 1)
    return SparseTensor(flat[:, None] // _strides(divisors) % divisors, values, sizes)


def _taken(x: SparseTensor, positions: Tensor) -> SparseTensor:
    indices, values = (indexing.gather(each, positions) for each in (x.indices, x.values))
    return SparseTensor(indices, values, x.dense_shape)


def sparse_reorder(sp_input: Any, name: Name = None) -> SparseTensor:
    with name_scope(name, "SparseReorder"):
        return _taken(x := _sparse(sp_input), reductions.argsort(_flat_indices(x)))


def sparse_retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    x, keeps = _sparse(sp_input), convert_to_tensor(to_retain)
    x.values.shape.assert_is_compatible_with(keeps.shape)
    return _taken(x, indexing.where(arranging.reshape(keeps, [-1]))[:, 0])


def sparse_reshape(sp_input: Any, shape: Any, name: Name = None) -> SparseTensor:
    with name_scope(name, "SparseReshape"):
        x, given = _sparse(sp_input), to_int64(shape)
        count = reductions.reduce_prod(x.dense_shape)
        rest = count // elementwise.maximum(reductions.reduce_prod(abs(given)), 1)
        sizes = indexing.where_v2(given < 0, rest, given)
        fits = elementwise.equal(reductions.reduce_prod(sizes), count)
        problem = "sparse_reshape: the new shape has another number of elements"
        flat = apply(
            "CheckSize", lambda y, holds: check(y, holds, problem), [_flat_indices(x), fits]
        )
        return _from_flat_indices(flat, x.values, sizes)


def sparse_transpose(sp_input: Any, perm: Any = None, name: Name = None) -> SparseTensor:
    x = _sparse(sp_input)
    order = creation.range(creation.size(x.dense_shape))[::-1] if perm is None else perm
    indices, sizes = (indexing.gather(each, order, axis=-1) for each in (x.indices, x.dense_shape))
    return sparse_reorder(SparseTensor(indices, x.values, sizes), name)


def _rank(x: SparseTensor) -> int:
    if (rank := x.dense_shape.shape.merge_with(x.indices.shape[1:])[0].value) is None:
        raise ValueError(f"the rank of {x} must be known; give its placeholder a shape")
    return int(rank)


def sparse_expand_dims(sp_input: Any, axis: int | None = None, name: Name = None) -> SparseTensor:
    x = _sparse(sp_input)
    at = axis_among(-1 if axis is None else axis, _rank(x) + 1)
    zeros = creation.zeros([creation.size(x.values), 1], dtypes.int64)
    indices = arranging.concat([x.indices[:, :at], zeros, x.indices[:, at:]], 1)
    return SparseTensor(
        indices, x.values, arranging.concat([x.dense_shape[:at], [1], x.dense_shape[at:]], 0)
    )


def sparse_concat(
    axis: Any,
    sp_inputs: Sequence[Any],
    name: Name = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
) -> SparseTensor:
    parts = [_sparse(each) for each in sp_inputs]
    rank = creation.size(parts[0].dense_shape)
    along = creation.one_hot(
        one_of(axis=axis, concat_dim=concat_dim) % rank, rank, dtype=dtypes.int64
    )
    shapes = arranging.stack([x.dense_shape for x in parts])
    offsets, others = reductions.cumsum(shapes * along, exclusive=True), shapes * (1 - along)
    sizes = reductions.reduce_sum(shapes * along, 0) + reductions.reduce_max(others, 0)
    indices = arranging.concat([x.indices + offsets[i] for i, x in enumerate(parts)], 0)
    if not expand_nonconcat_dim:
        agree = reductions.reduce_all(elementwise.equal(others, others[0]))
        problem = "sparse_concat: the shapes differ in another axis; pass expand_nonconcat_dim=True"
        indices = apply("CheckSize", lambda y, holds: check(y, holds, problem), [indices, agree])
    return sparse_reorder(
        SparseTensor(indices, arranging.concat([x.values for x in parts], 0), sizes), name
    )


def sparse_slice(sp_input: Any, start: Any, size: Any, name: Name = None) -> SparseTensor:
    x, first = _sparse(sp_input), to_int64(start)
    sizes = elementwise.clip_by_value(x.dense_shape - first, 0, to_int64(size))
    moved = SparseTensor(x.indices - first, x.values, sizes)
    return sparse_retain(
        moved, reductions.reduce_all((moved.indices >= 0) & (moved.indices < sizes), 1)
    )


def sparse_split(
    *, sp_input: Any, num_split: int, axis: Any, name: Name = None
) -> list[SparseTensor]:
    x = _sparse(sp_input)
    along = creation.one_hot(axis, creation.size(x.dense_shape), dtype=dtypes.int64)
    least, rest = x.dense_shape[axis] // num_split, x.dense_shape[axis] % num_split
    starts = [along * (least * i + elementwise.minimum(rest, i)) for i in range(num_split + 1)]
    others = x.dense_shape * (1 - along)
    return [
        sparse_slice(x, starts[i], starts[i + 1] - starts[i] + others) for i in range(num_split)
    ]


def sparse_reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    x = _sparse(sp_input)
    tightest = elementwise.maximum(reductions.reduce_max(x.indices, 0), -1) + 1
    return SparseTensor(x.indices, x.values, tightest if new_shape is None else to_int64(new_shape))


def sparse_fill_empty_rows(
    sp_input: Any, default_value: Any, name: Name = None
) -> tuple[SparseTensor, Tensor]:
    with name_scope(name, "SparseFillEmptyRows"):
        x = _sparse(sp_input)
        is_empty = sparse_to_dense(x.indices[:, 0], x.dense_shape[:1], False, True, False)
        rows = indexing.where(is_empty)
        indices = arranging.concat([x.indices, arranging.pad(rows, [[0, 0], [0, _rank(x) - 1]])], 0)
        defaults = creation.fill(
            creation.shape(rows)[:1], convert_to_tensor(default_value, x.dtype)
        )
        filled = SparseTensor(indices, arranging.concat([x.values, defaults], 0), x.dense_shape)
        return _taken(filled, reductions.argsort(indices[:, 0])), is_empty


def sparse_eye(
    num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: Name = None
) -> SparseTensor:
    sizes = to_int64([num_rows, num_rows if num_columns is None else num_columns])
    diagonal = creation.range(reductions.reduce_min(sizes))
    return SparseTensor(
        arranging.stack([diagonal] * 2, 1), creation.ones_like(diagonal, dtype), sizes
    )
