"""How to export the operations that differ from TensorFlow's.

A rule takes the operation and copies of its arguments, and builds its outputs from other
operations or from node(). It raises NotImplementedError for a case that it cannot express.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._graph_defs import export_layers
from anygpu.tf1._graph_defs.raw_nodes import known, like, node, rank_of, untyped
from anygpu.tf1._ops import (
    arranging,
    assignments,
    creation,
    grouping,
    indexing,
    random,
    reductions,
    segments,
)
from anygpu.tf1._ops import elementwise as arithmetic
from anygpu.tf1._ops.indexed_slices import Rows
from anygpu.tf1._training import update_rules


def _all_axes(x: Tensor) -> Any:
    return list(range(len(x.shape))) if x.shape else creation.range(creation.rank(x))


def _reduction(op: Operation, x: Tensor, axes: Any, keeps: bool) -> Any:
    return like(op, op.kind, x, _all_axes(x) if axes is None else axes, keep_dims=keeps)


def _variance(op: Operation, x: Tensor, axes: Any, keeps: bool) -> Any:
    mean = reductions.reduce_mean(x, axes, True)
    return reductions.reduce_mean(arithmetic.squared_difference(x, mean), axes, keeps)


def _log_sum_exp(op: Operation, x: Tensor, axes: Any, keeps: bool) -> Any:
    peak = reductions.reduce_max(x, axes, True)
    peak = arranging.stop_gradient(
        indexing.where(arithmetic.is_finite(peak), peak, creation.zeros_like(peak))
    )
    logs = arithmetic.log(reductions.reduce_sum(arithmetic.exp(x - peak), axes, keeps))
    return logs + arranging.reshape(peak, creation.shape(logs))


def _norm(op: Operation, x: Tensor) -> Any:
    order, axis, keeps = (op.attributes[key] for key in ("order", "axis", "keeps"))
    if np.size(axis) == 2 and not isinstance(order, str):
        raise NotImplementedError
    if order == math.inf:
        return reductions.reduce_max(abs(x), axis, keeps)
    power = 2.0 if isinstance(order, str) else float(order)
    return reductions.reduce_sum(abs(x) ** power, axis, keeps) ** (1 / power)


def _sort(op: Operation, x: Tensor, axis: Any) -> Any:
    rows = x if known(axis) == -1 else arranging._swap_axes(x, known(axis), -1)
    sign = -1 if op.attributes["direction"] == "ASCENDING" else 1
    values, indices = reductions.top_k(rows * sign, creation.shape(rows)[-1])
    result = indices if op.kind == "argsort" else values * sign
    return result if known(axis) == -1 else arranging._swap_axes(result, known(axis), -1)


def _split(op: Operation, x: Tensor, sizes: Any, axis: Any) -> Any:
    if isinstance(sizes, int):
        return like(op, "Split", axis, x, num_split=sizes)
    return like(op, "SplitV", x, sizes, axis, num_split=len(op.outputs))


def _pad(op: Operation, x: Tensor, value: Tensor, paddings: Any) -> Any:
    if (mode := op.attributes["mode"]) != "constant":
        return like(op, "MirrorPad", x, paddings, mode=mode.upper())
    is_zero = value.constant is not None and not value.constant
    return like(op, "Pad", x, paddings) if is_zero else like(op, "PadV2", x, paddings, value)


def _strided_slice(op: Operation, x: Tensor, *arguments: Any) -> Any:
    items, masks = (
        op.attributes["items"],
        dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0),
    )
    count = sum(isinstance(each, Tensor) for each in items)
    indices, bounds = iter(arguments[:count]), iter(arguments[count:])
    rows: list[list[Any]] = []
    for i, item in enumerate(items):
        if isinstance(item, slice):
            start, stop, step = next(bounds), next(bounds), next(bounds)
            masks["begin"] |= (start is None) << i
            masks["end"] |= (stop is None) << i
            rows.append(
                [
                    0 if start is None else start,
                    0 if stop is None else stop,
                    1 if step is None else step,
                ]
            )
        elif item is None or item is ...:
            masks["new_axis" if item is None else "ellipsis"] |= 1 << i
            rows.append([0, 0, 1])
        else:
            masks["shrink_axis"] |= 1 << i
            index = next(indices) if isinstance(item, Tensor) else item
            rows.append([index, index + 1, 1])
    columns = [
        [arithmetic.to_int32(row[k]) if isinstance(row[k], Tensor) else row[k] for row in rows]
        for k in range(3)
    ]
    vectors = [convert_to_tensor(each, dtypes.int32) for each in columns]
    return like(
        op, "StridedSlice", x, *vectors, **{f"{key}_mask": mask for key, mask in masks.items()}
    )


def _boolean_mask(op: Operation, x: Tensor, mask: Tensor) -> Any:
    axis, sizes = op.attributes["axis"], creation.shape(x)
    flat = arranging.concat([sizes[:axis], [creation.size(mask)], sizes[axis + rank_of(mask) :]], 0)
    kept = indexing.where(arranging.reshape(mask, [-1]))[:, 0]
    return indexing.gather(arranging.reshape(x, flat), kept, axis=axis)


def _batch_gather(op: Operation, x: Tensor, ids: Tensor, axis: Any) -> Any:
    count = rank_of(ids) - 1
    if axis is not None or rank_of(op.outputs[0]) != rank_of(x):
        raise NotImplementedError
    grids = arranging.meshgrid(
        *(creation.range(creation.shape(ids)[i]) for i in range(count + 1)), indexing="ij"
    )
    return indexing.gather_nd(x, arranging.stack([*grids[:-1], arithmetic.to_int32(ids)], -1))


def _full_like(op: Operation, x: Tensor) -> Any:
    if x.dtype is op.outputs[0].dtype:
        return like(op, op.kind, x)
    return creation.fill(
        creation.shape(x), convert_to_tensor(int(op.kind == "OnesLike"), op.outputs[0].dtype)
    )


def _fill(op: Operation, value: Tensor, sizes: Any) -> Any:
    if not isinstance(sizes, Tensor):
        return like(op, op.kind, np.ravel(sizes).astype(int).tolist(), value)
    return like(
        op, op.kind, sizes if sizes.shape.rank == 1 else arranging.reshape(sizes, [-1]), value
    )


def _confusion_matrix(
    op: Operation, truth: Tensor, guess: Tensor, weights: Tensor, classes: Any
) -> Any:
    rows, columns = (arranging.reshape(arithmetic.to_int32(x), [-1]) for x in (truth, guess))
    terms = arranging.reshape(arithmetic.cast(weights, op.outputs[0].dtype), [-1])
    terms = arranging.broadcast_to(terms, creation.shape(rows))
    return indexing.scatter_nd(
        arranging.stack([rows, columns], 1), terms, [arithmetic.to_int32(classes)] * 2
    )


def _eye(op: Operation, rows: Any, columns: Any, batch: Any) -> Any:
    columns = rows if columns is None else columns
    one = creation.one_hot(creation.range(rows), columns, dtype=op.outputs[0].dtype)
    return (
        one
        if batch is None
        else arranging.broadcast_to(one, arranging.concat([batch, [rows, columns]], 0))
    )


def _sequence_mask(op: Operation, lengths: Tensor, longest: Any) -> Any:
    if lengths.dtype.is_floating:
        raise NotImplementedError
    steps = arithmetic.cast(creation.range(arithmetic.to_int32(longest)), lengths.dtype)
    return arithmetic.cast(steps < lengths[..., None], op.outputs[0].dtype)


def _draw(op: Operation, key: Any, *arguments: Any) -> Any:
    first, second = (int(each) % (2**31 - 1) + 1 for each in key.seeds[:2]) if key.seeds else (0, 0)
    inputs = [arguments[-1], *arguments[:-1]] if op.kind == "RandomUniformInt" else arguments
    return node(op.kind, inputs, op.outputs[:1], seed=first, seed2=second)


def _seed_of(key: Any) -> int | None:
    return None if key.seeds is None else hash(tuple(key.seeds)) % 2**31


def _dropout(op: Operation, key: Any, x: Tensor, kept: Tensor, noise: Any) -> Any:
    sizes = creation.shape(x)
    if noise is not None:
        given = convert_to_tensor(noise)
        sizes = indexing.where(given > 0, given, sizes[creation.rank(x) - creation.size(given) :])
    stays = random.uniform(sizes, dtype=x.dtype, seed=_seed_of(key)) < kept
    return x * (1 / kept) * arithmetic.cast(stays, x.dtype)


def _random_crop(op: Operation, key: Any, x: Tensor, size: Any) -> Any:
    room = creation.shape(x) - size + 1
    start = random.uniform(creation.shape(room), 0, 2**31 - 1, dtypes.int32, _seed_of(key)) % room
    return like(op, "Slice", x, start, size)


def _random_order(op: Operation, key: Any, x: Tensor) -> Any:
    return reductions.argsort(random.uniform(creation.shape(x)[:1], seed=_seed_of(key)))


def _joined(parts: Sequence[Rows]) -> tuple[Tensor, Tensor]:
    """Returns the values and indices of an IndexedSlices."""
    pairs = []
    for values, indices, counts in parts:
        rows = (
            creation.range(creation.shape(values)[0])
            if indices is None
            else arithmetic.to_int32(indices)
        )
        if counts is not None:
            kept = indexing.where(counts | creation.zeros_like(rows, bool))[:, 0]
            values, rows = indexing.gather(values, kept), indexing.gather(rows, kept)
        pairs.append((values, rows))
    values, indices = (arranging.concat(each, 0) for each in zip(*pairs, strict=True))
    return values, indices


def _join_slices(op: Operation, *leaves: Tensor) -> Any:
    values, indices = _joined(op.attributes["parts"].unflatten(leaves))
    return values, arithmetic.cast(indices, op.outputs[1].dtype)


def _sum_slices(op: Operation, *leaves: Tensor) -> Any:
    return segments.unsorted_segment_sum(
        *_joined(op.attributes["parts"].unflatten(leaves[:-1])), leaves[-1][0]
    )


def _update(op: Operation, *leaves: Tensor) -> Any:
    inputs, at = op.attributes["inputs"].unflatten(leaves), update_rules.gradient_index(op.kind)
    parts, kind, settings = inputs[at], op.kind, dict(op.attributes["options"])
    if len(ag.tree.leaves(parts)) == 1:
        inputs[at] = parts[0].values
    elif op.attributes["is_dense"]:
        inputs[at] = segments.unsorted_segment_sum(*_joined(parts), creation.shape(inputs[0])[0])
    elif kind == "ApplyAdam":
        raise NotImplementedError
    else:
        values, indices = _joined(parts)
        rows, positions = grouping.unique(indices)
        inputs[at : at + 1] = (
            segments.unsorted_segment_sum(values, positions, creation.size(rows)),
            rows,
        )
        kind, settings["Tindices"] = f"Sparse{kind}", dtypes.int32
    result = node(kind, inputs, op.outputs[:1], **settings)
    result[0].op.attributes["written"] = len(op.outputs)
    return result


def _moving_average(op: Operation, *arguments: Any) -> Any:
    average, *others, new, rate = arguments
    if not others:
        return assignments.assign_sub(average, (average - new) * rate)
    biased = assignments.assign_sub(others[0], (others[0] - new) * rate)
    return assignments.assign(
        average, biased / (1 - (1 - rate) ** assignments.assign_add(others[1], 1))
    )


def _broadcast_weights(op: Operation, weights: Tensor, x: Tensor) -> Any:
    return weights * creation.ones_like(x, weights.dtype)


def _clip_by_norm(op: Operation, limit: Tensor, *arguments: Any) -> Any:
    *parts, axes = arguments
    if len(parts) > 1 and axes is not None:
        raise NotImplementedError
    squares = [reductions.reduce_sum(x * x, axes, axes is not None) for x in parts]
    norm = arithmetic.sqrt(arithmetic.add_n(squares))
    return [x * limit / arithmetic.maximum(norm, limit) for x in parts]


def _print(op: Operation, *data: Tensor) -> Any:
    settings = {key: op.attributes[key] for key in ("message", "first_n", "summarize")}
    zero = convert_to_tensor(0)
    return node("Print", [zero, *data], [zero], **settings)[0].op


def _summary(op: Operation, x: Tensor) -> Any:
    return like(op, op.kind, op.attributes["tag"], x, max_images=op.attributes.get("max_images"))


def _parse_example(op: Operation, records: Tensor) -> Any:
    sparse, dense = op.attributes["sparse"], op.attributes["dense"]
    if op.attributes["rank"] != 1:
        raise NotImplementedError
    defaults = [
        convert_to_tensor([] if x.default_value is None else x.default_value, x.dtype)
        for x in dense.values()
    ]
    shapes = [TensorShape(x.shape) for x in dense.values()]
    if any(hasattr(x, "allow_missing") for x in dense.values()):
        raise NotImplementedError
    defaults = [
        x if x.shape.num_elements() == 0 else arranging.reshape(x, shape)
        for x, shape in zip(defaults, shapes, strict=True)
    ]
    inputs = [
        records,
        convert_to_tensor([], dtypes.string),
        *map(convert_to_tensor, [*sparse, *dense]),
        *defaults,
    ]
    types = {
        "sparse_types": [dtypes.as_dtype(x.dtype) for x in sparse.values()],
        "Tdense": [x.dtype for x in defaults],
    }
    return untyped(
        node(
            "ParseExample",
            inputs,
            op.outputs,
            Nsparse=len(sparse),
            Ndense=len(dense),
            dense_shapes=shapes,
            **types,
        )
    )


def _stitch(op: Operation, *arguments: Any) -> Any:
    count = len(arguments) // 2
    inputs = [*map(arithmetic.to_int32, arguments[count:-1]), *arguments[:count]]
    return untyped(node("DynamicStitch", inputs, op.outputs, N=count, T=op.outputs[0].dtype))


def _reordered(*order: int, **settings: Function) -> Function:
    """For an operation whose inputs come in another order. Each setting is a function of it."""
    return lambda op, *x: like(
        op, op.kind, *(x[i] for i in order), **{key: f(op) for key, f in settings.items()}
    )


def _attribute(key: str) -> Function:
    return lambda op: op.attributes[key]


RULES: dict[str, Function] = {
    **export_layers.RULES,
    **dict.fromkeys(["Sum", "Prod", "Mean", "Max", "Min", "All", "Any"], _reduction),
    **dict.fromkeys(["ZerosLike", "OnesLike"], _full_like),
    **dict.fromkeys(["sort", "argsort"], _sort),
    **dict.fromkeys(
        [
            "RandomStandardNormal",
            "TruncatedNormal",
            "RandomUniform",
            "RandomUniformInt",
            "Multinomial",
        ],
        _draw,
    ),
    **dict.fromkeys(update_rules.RULES, _update),
    **dict.fromkeys(["ScalarSummary", "HistogramSummary", "ImageSummary"], _summary),
    **dict.fromkeys(["Select", "SelectV2"], _reordered(2, 0, 1)),
    **dict.fromkeys(
        [f"TensorScatter{each}" for each in ("Update", "Add", "Sub")], _reordered(0, 2, 1)
    ),
    # TensorFlow's operations make these checks themselves, or not at all.
    **dict.fromkeys(
        ["CheckCases", "CheckSorted", "CheckSize", "CheckNotNegative", "Pixels"],
        lambda op, x, *_: x,
    ),
    "Div": lambda op, x, y: like(op, "FloorDiv" if x.dtype.is_integer else "RealDiv", x, y),
    "LogicalXor": lambda op, x, y: arithmetic.not_equal(x, y),
    "Variance": _variance,
    "LogSumExp": _log_sum_exp,
    "norm": _norm,
    "EnsureShape": lambda op, x: like(op, op.kind, x, shape=op.outputs[0].shape),
    "PlaceholderWithDefault": lambda op, x: untyped(
        like(op, op.kind, x, dtype=x.dtype, shape=op.outputs[0].shape)
    ),
    "Transpose": lambda op, x, order: like(
        op, op.kind, x, _all_axes(x)[::-1] if order is None else order
    ),
    "Squeeze": lambda op, x, axes: like(op, op.kind, x, squeeze_dims=axes or []),
    "Pack": lambda op, *x: like(op, op.kind, *x[:-1], axis=x[-1], N=len(x) - 1),
    "Split": _split,
    "Pad": _pad,
    "ReverseV2": lambda op, x, axes: like(
        op, op.kind, x, arranging.reshape(arithmetic.to_int32(axes), [-1])
    ),
    "StridedSlice": _strided_slice,
    "boolean_mask": _boolean_mask,
    "BatchGather": _batch_gather,
    "ScatterNd": _reordered(1, 0, 2),
    "DynamicStitch": _stitch,
    "Fill": _fill,
    "Range": lambda op, *x: like(op, op.kind, *x, Tidx=op.outputs[0].dtype),
    "eye": _eye,
    "confusion_matrix": _confusion_matrix,
    "CountClasses": lambda op, *x: (
        reductions.reduce_max([arithmetic.to_int64(reductions.reduce_max(each)) for each in x]) + 1
    ),
    "OneHot": _reordered(2, 3, 0, 1, axis=_attribute("axis")),
    "Longest": lambda op, x: arithmetic.maximum(reductions.reduce_max(x), 0),
    "SequenceMask": _sequence_mask,
    "dropout": _dropout,
    "random_crop": _random_crop,
    "RandomOrder": _random_order,
    "RandomShuffle": lambda op, x, order: indexing.gather(x, order),
    "JoinSlices": _join_slices,
    "SumSlices": _sum_slices,
    "ZeroedRows": lambda op, x, counts: indexing.where(counts, x, creation.zeros_like(x)),
    "AssignMovingAvg": _moving_average,
    "BroadcastWeights": _broadcast_weights,
    "clip_by_norm": _clip_by_norm,
    "SparseToDense": _reordered(2, 3, 0, 1, validate_indices=_attribute("validate_indices")),
    "SparseTensorDenseMatMul": _reordered(
        0, 1, 3, 2, adjoint_a=_attribute("adjoint_a"), adjoint_b=_attribute("adjoint_b")
    ),
    "Print": _print,
    "ParseExample": _parse_example,
}
