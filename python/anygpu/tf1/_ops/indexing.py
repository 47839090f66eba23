"""Gathers, scatters, masks and searches. As on TensorFlow's CPU, no index may be negative."""

import operator
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._front_ends import either
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    alike,
    apply,
    axis_among,
    convert_to_tensor,
    typed,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops.indexed_slices import along_rows


def _batch_indices(x: ag.Array, indices: ag.Array, count: int, rank: int) -> list[ag.Array]:
    """Returns an arange for each of the first `count` axes, shaped to broadcast in that rank."""
    if x.shape[:count] != indices.shape[:count]:
        raise ValueError(f"the first {count} axes of {x.shape} and {indices.shape} must be equal")
    return [
        ag.arange(size, dtype="int32", device=x.device).reshape(size, *[1] * (rank - axis - 1))
        for axis, size in enumerate(x.shape[:count])
    ]


def _gather(operation: str, params: Any, indices: Any, axis: Any, name: Name) -> Tensor:
    """gather(), with errors that name the `operation` which the script called."""

    def taken(x: ag.Array, ids: ag.Array, along: int) -> ag.Array:
        along = axis_among(along, x.ndim)
        return ag.take(x, check_indices(ids, x.shape[along], operation), along)

    operands = [params, typed(operation, indices, Takes.INTEGERS)]
    result = apply("GatherV2", taken, operands, axis, name=name, moves=1)
    if inference.known_value(axis) == 0:
        result.op.attributes["lookup"] = operation
    return result


def gather(
    params: Any,
    indices: Any,
    validate_indices: object = None,
    name: Name = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The indices are always validated."""

    def for_each_example(x: ag.Array, ids: ag.Array, given: int | None) -> ag.Array:
        count = axis_among(batch_dims, ids.ndim)
        along = count if given is None else axis_among(given, x.ndim)
        if along < count:
            raise ValueError(f"gather: the axis {along} is one of the {count} batch_dims")
        ids = check_indices(ids, x.shape[along], "gather")
        rows = ag.moveaxis(x, along, count)[(*_batch_indices(x, ids, count, ids.ndim), ids)]
        between = range(along - count)
        return ag.moveaxis(rows, [ids.ndim + i for i in between], [count + i for i in between])

    if batch_dims == 0:
        return _gather("gather", params, indices, either(axis, 0), name)
    operands = [params, typed("gather", indices, Takes.INTEGERS)]
    return apply("BatchGather", for_each_example, operands, axis, name=name, moves=1)


def batch_gather(params: Any, indices: Any, name: Name = None) -> Tensor:
    ids = convert_to_tensor(indices)
    return gather(params, ids, name=name, batch_dims=len(ids.shape) - 1)


def _key(indices: ag.Array, sizes: Sequence[int], operation: str) -> list[ag.Array]:
    """Splits indices along their last axis into one range-checked array for each leading axis."""
    if not indices.ndim or indices.shape[-1] > len(sizes):
        raise ValueError(
            f"{operation}: indices {indices.shape} do not fit the shape {tuple(sizes)}"
        )
    pairs = zip(ag.unstack(indices, -1), sizes, strict=False)
    return [check_indices(ids, size, operation) for ids, size in pairs]


def gather_nd(params: Any, indices: Any, name: Name = None, batch_dims: int = 0) -> Tensor:
    def picked(x: ag.Array, ids: ag.Array) -> ag.Array:
        key = _batch_indices(x, ids, batch_dims, ids.ndim - 1)
        key += _key(ids, x.shape[batch_dims:], "gather_nd")
        return x[tuple(key)] if key else ag.broadcast_to(x, (*ids.shape[:-1], *x.shape))

    ids = typed("gather_nd", indices, Takes.INTEGERS)
    if operator.index(batch_dims) < 0:
        raise ValueError(f"gather_nd: batch_dims cannot be {batch_dims}")
    kind = "BatchGatherNd" if batch_dims else "GatherNd"
    result = apply(kind, picked, [params, ids], name=name, moves=1)
    if batch_dims == 0 and ids.shape.rank == 2 and ids.shape[1].value == 1:
        result.op.attributes["lookup"] = "gather_nd"
    return result


def scatter_nd(indices: Any, updates: Any, shape: Any, name: Name = None) -> Tensor:
    def scattered(values: ag.Array, ids: ag.Array, sizes: Any) -> ag.Array:
        return _scattered_into(ag.zeros(sizes, values.dtype, values.device), ids, values, 1)

    operands = [updates, typed("scatter_nd", indices, Takes.INTEGERS)]
    return apply("ScatterNd", scattered, operands, shape, name=name)


def _scattered_into(x: ag.Array, ids: ag.Array, values: ag.Array, sign: int | None) -> ag.Array:
    """Adds the values times the sign at those indices. Without a sign, it writes them."""
    key, result = tuple(_key(ids, x.shape, "scatter_nd")), ag.copy(x)
    if values.shape != (wanted := (*ids.shape[:-1], *x.shape[len(key) :])):
        raise ValueError(f"scatter_nd: the updates need the shape {wanted}, not {values.shape}")
    if sign is None:
        result[key] = values
    else:
        result.add_at(key, values if sign > 0 else -values)
    return result


def _tensor_scatter(kind: str, sign: int | None) -> Function:
    def op(tensor: Any, indices: Any, updates: Any, name: Name = None) -> Tensor:
        x, values = alike(kind, [tensor, updates])
        operands = [x, values, typed(kind, indices, Takes.INTEGERS)]

        def scattered(base: ag.Array, new: ag.Array, ids: ag.Array) -> ag.Array:
            return _scattered_into(base, ids, new, sign)

        return apply(kind, scattered, operands, name=name, shape=x.shape, moves=2 * (sign is None))

    return op


tensor_scatter_update = tensor_scatter_nd_update = _tensor_scatter("TensorScatterUpdate", None)
tensor_scatter_add = tensor_scatter_nd_add = _tensor_scatter("TensorScatterAdd", 1)
tensor_scatter_sub = tensor_scatter_nd_sub = _tensor_scatter("TensorScatterSub", -1)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: Name = None,
    weights: Any = None,
) -> Tensor:
    own = dtypes.as_dtype(dtype)

    def largest(*both: ag.Array) -> ag.Array:
        return ag.max(ag.concat([ag.astype(x, "int64").reshape(-1) for x in both])) + 1

    def counts(truth: ag.Array, guess: ag.Array, increments: ag.Array, classes: int) -> ag.Array:
        if truth.size != guess.size:
            raise ValueError(f"confusion_matrix: {truth.size} labels need as many predictions")
        key = tuple(
            check_indices(ag.astype(x, "int64").reshape(-1), classes, "confusion_matrix", noun=noun)
            for x, noun in ((truth, "label"), (guess, "prediction"))
        )
        total = ag.zeros((classes, classes), own.name, truth.device)
        total.add_at(key, ag.astype(increments, own.name).reshape(-1))
        return total

    pair = [convert_to_tensor(each) for each in (labels, predictions)]
    if num_classes is None:
        num_classes = apply("CountClasses", largest, pair, dtype="int64", shape=())
    operands = [*pair, either(weights, 1)]
    return apply("confusion_matrix", counts, operands, num_classes, name=name, dtype=own)


def where(condition: Any, x: Any = None, y: Any = None, name: Name = None) -> Tensor:
    def chosen(a: ag.Array, b: ag.Array, mask: ag.Array) -> ag.Array:
        if a.shape != b.shape or mask.shape not in (a.shape, a.shape[:1], ()):
            raise ValueError(
                f"where does not broadcast: x {a.shape} and y {b.shape} need one shape, and the "
                f"condition {mask.shape} that shape or an entry for each row"
            )
        return ag.where(along_rows(mask, a), a, b)

    def indices(mask: ag.Array) -> ag.Array:
        return ag.stack(ag.nonzero(mask), 1)

    if x is None and y is None:
        truth = convert_to_tensor(condition)
        shape = [None, truth.shape.rank]
        return apply(
            "Where", indices, [truth], name=name, dtype="int64", shape=shape, is_compiled=False
        )
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    first, second = alike("Select", [x, y])
    operands = [first, second, typed("where", condition, Takes.BOOLS)]
    sizes = first.shape.merge_with(second.shape)
    if (operands[2].shape.rank or 0) > 1:
        sizes = sizes.merge_with(operands[2].shape)
    return apply("Select", chosen, operands, name=name, shape=sizes, moves=2)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: Name = None) -> Tensor:
    if x is None or y is None:
        return where(condition, x, y, name)
    operands = [*alike("SelectV2", [x, y]), typed("where", condition, Takes.BOOLS)]
    shape = inference.broadcast("where_v2", operands)
    return apply(
        "SelectV2", lambda a, b, c: ag.where(c, a, b), operands, name=name, shape=shape, moves=2
    )


def boolean_mask(
    tensor: Any, mask: Any, name: Name = "boolean_mask", axis: int | None = None
) -> Tensor:
    x, truth, first = convert_to_tensor(tensor), convert_to_tensor(mask), axis or 0
    if truth.shape.rank == 0 or first < 0:
        raise ValueError("boolean_mask: the mask cannot be a scalar, nor the axis negative")
    shape = None
    if x.shape and truth.shape:
        shape = [*x.shape[:first], None, *x.shape[first + len(truth.shape) :]]

    def kept(array: ag.Array, flags: ag.Array) -> ag.Array:
        return array[(*[slice(None)] * first, ag.astype(flags, bool))]

    options = {"moves": 1, "is_compiled": False, "attributes": {"axis": first}}
    return apply("boolean_mask", kept, [x, truth], name=name, shape=shape, **options)
