"""Slices, gathers, scatters and searches."""

import builtins
import operator
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._programs import Need, on_device
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Name,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    either,
)
from anygpu.tf1._graph.nodes import Tensor


def _subscript(x: Tensor, key: Any, name: Name = "strided_slice") -> Tensor:
    """A position that is a tensor may change without compiling again. A slice's bound may not."""
    items = list(key) if isinstance(key, tuple | list) else [key]
    if len(items) == 1 and getattr(items[0], "dtype", None) == dtypes.bool:
        return boolean_mask(x, items[0])
    positions = [each for each in items if isinstance(each, Tensor)]
    slices = [each for each in items if isinstance(each, builtins.slice)]
    bounds = [bound for each in slices for bound in (each.start, each.stop, each.step)]

    def part(array: ag.Array, *given: Any) -> ag.Array:
        rest, ends = iter(given[: len(positions)]), iter(given[len(positions) :])
        own = [
            builtins.slice(next(ends), next(ends), next(ends))
            if isinstance(each, builtins.slice)
            else next(rest)
            if isinstance(each, Tensor)
            else each
            for each in items
        ]
        # One at a time, since NumPy's rule would move the axes of several to the front.
        for place, each in reversed(list(enumerate(own))):
            if isinstance(each, ag.Array) and not any(x is Ellipsis for x in own[:place]):
                axis = builtins.sum(x is not None for x in own[:place])
                array, own[place] = ag.take(array, each.reshape(1), axis), 0
        return array[tuple(operator.index(k) if isinstance(k, np.ndarray) else k for k in own)]

    needs = [Need.DEVICE, *[Need.EITHER] * len(positions)]
    result = apply("StridedSlice", part, [x, *positions], *bounds, name=name, needs=needs, moves=1)
    _forget_clipped_extents(result, x, items)
    return result


def _forget_clipped_extents(result: Tensor, x: Tensor, items: list[Any]) -> None:
    """x[:5] has five rows under each guess, but x may have fewer."""
    if not result.shape or any(each is None or each is Ellipsis for each in items):
        return
    extents = result.shape.as_list()
    kept = [axis for axis, each in enumerate(items) if isinstance(each, builtins.slice)]
    for place, axis in enumerate(kept):
        extents[place] = None if x.shape[axis].value is None else extents[place]
    result.shape = type(result.shape)(extents)


def slice(input_: Any, begin: Any, size: Any, name: Name = None) -> Tensor:
    def part(x: ag.Array, starts: Any, counts: Any) -> ag.Array:
        for axis, count in enumerate(counts):
            if isinstance(starts, ag.Array):
                steps = ag.arange(count, dtype=starts.dtype, device=x.device)
                x = x if count == x.shape[axis] else ag.take(x, starts[axis] + steps, axis)
                continue
            start = int(starts[axis])
            stop = x.shape[axis] if count == -1 else start + count
            if not 0 <= start <= stop <= x.shape[axis]:
                raise ValueError(f"slice: {start} to {stop} is not within axis {axis} of {x.shape}")
            x = x[(*[builtins.slice(None)] * axis, builtins.slice(start, stop))]
        return x

    sizes = convert_to_tensor(size)
    may_move = sizes.examples is not None and (sizes.examples[0] >= 0).all()
    needs = [Need.DEVICE, Need.EITHER if may_move else Need.HOST]
    return apply("Slice", part, [input_, begin], sizes, name=name, needs=needs, moves=1)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: Name = None,
) -> Tensor:
    def item(i: int, start: int, stop: int, step: int) -> Any:
        for mask, meaning in (ellipsis_mask, ...), (new_axis_mask, None), (shrink_axis_mask, start):
            if mask >> i & 1:
                return meaning
        return builtins.slice(
            None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step
        )

    def part(x: ag.Array, starts: Any, stops: Any, steps: Any) -> ag.Array:
        bounds = zip(starts, stops, steps or [1] * len(starts), strict=True)
        return x[tuple(item(i, *each) for i, each in enumerate(bounds))]

    return apply("StridedSlice", part, [input_], begin, end, strides, name=name, moves=1)


def gather(
    params: Any, indices: Any, validate_indices: object = None, name: Name = None, axis: Any = None
) -> Tensor:
    return apply("GatherV2", ag.take, [params, indices], either(axis, 0), name=name, moves=1)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: Name = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    def limited(rows: ag.Array) -> ag.Array:
        squares = ag.sum(rows * rows, -1, keepdims=True)
        return ag.multiply(rows, max_norm) * ag.rsqrt(ag.maximum(squares, max_norm**2))

    if isinstance(params, list | tuple) and all(isinstance(each, Tensor) for each in params):
        if len(params) != 1:
            raise NotImplementedError("embedding_lookup: join the parts of the table first")
        params = params[0]
    rows = gather(params, ids, name=name or "embedding_lookup")
    return rows if max_norm is None else apply("ClipByNorm", limited, [rows])


def gather_nd(params: Any, indices: Any, name: Name = None) -> Tensor:
    def picked(x: ag.Array, places: ag.Array) -> ag.Array:
        return x[tuple(ag.unstack(places, -1))]

    return apply("GatherNd", picked, [params, indices], name=name, moves=1)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: Name = None) -> Tensor:
    def spread(values: ag.Array, places: ag.Array, extents: Any) -> ag.Array:
        total = ag.zeros(extents, values.dtype, values.device)
        total.add_at(tuple(ag.unstack(places, -1)), values)
        return total

    return apply("ScatterNd", spread, [updates, indices], shape, name=name)


def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: Name = None
) -> Tensor:
    def sums(x: ag.Array, ids: ag.Array, count: int) -> ag.Array:
        total = ag.zeros((count + 1, *x.shape[ids.ndim :]), x.dtype, x.device)
        total.add_at(ag.where(ids < 0, count, ids), x)
        return total[:count]

    return apply("UnsortedSegmentSum", sums, [data, segment_ids], num_segments, name=name)


def confusion_matrix(
    labels: Any, predictions: Any, num_classes: Any = None, dtype: Any = "int32", name: Name = None
) -> Tensor:
    def counts(truth: ag.Array, guess: ag.Array, classes: int) -> ag.Array:
        total = ag.zeros((classes, classes), "int32", truth.device)
        total.add_at((truth.reshape(-1), guess.reshape(-1)), 1)
        return total

    pair = [labels, predictions]
    if num_classes is None:
        num_classes = apply("Max", lambda a, b: ag.maximum(a.max(), b.max()) + 1, pair, shape=())
    return apply("confusion_matrix", counts, pair, num_classes, name=name, dtype=dtype)


def where(condition: Any, x: Any = None, y: Any = None, name: Name = None) -> Tensor:
    def chosen(a: ag.Array, b: ag.Array, mask: ag.Array) -> ag.Array:
        is_for_rows = mask.ndim == 1 and a.ndim > 1
        return ag.where(mask.reshape(-1, *[1] * (a.ndim - 1)) if is_for_rows else mask, a, b)

    def places(mask: ag.Array) -> ag.Array:
        return ag.stack(ag.nonzero(mask), 1)

    truth = convert_to_tensor(condition)
    if x is None and y is None:
        shape = [None, truth.shape.rank]
        return apply(
            "Where", places, [truth], name=name, dtype="int64", shape=shape, is_compiled=False
        )
    return apply("Select", chosen, [*alike("Select", [x, y]), truth], name=name, moves=2)


def boolean_mask(
    tensor: Any, mask: Any, name: Name = "boolean_mask", axis: int | None = None
) -> Tensor:
    x, truth, first = convert_to_tensor(tensor), convert_to_tensor(mask, "bool"), axis or 0
    shape = None
    if x.shape and truth.shape:
        shape = [*x.shape[:first], None, *x.shape[first + len(truth.shape) :]]
    return apply(
        "boolean_mask",
        lambda x, kept: x[(*[builtins.slice(None)] * first, kept)],
        [x, truth],
        name=name,
        shape=shape,
        moves=1,
        is_compiled=False,
    )


def unique(x: Any, out_idx: Any = dtypes.int32, name: Name = None) -> tuple[Tensor, ...]:
    def in_order_of_appearance(values: ag.Array) -> list[ag.Array]:
        found = ag.unique_all(values)
        order = ag.argsort(found.indices)
        return [found.values[order], ag.argsort(order)[found.inverse_indices]]

    values = convert_to_tensor(x)
    results = apply_several(
        "Unique",
        in_order_of_appearance,
        [values],
        name=name,
        dtypes_given=[values.dtype, dtypes.as_dtype(out_idx)],
        shapes=[[None], values.shape],
        is_compiled=False,
    )
    return tuple(results)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: Name = None) -> Tensor:
    def band(x: ag.Array, below: int, above: int) -> ag.Array:
        x = x if below < 0 else ag.triu(x, -below)
        return x if above < 0 else ag.tril(x, above)

    return apply("MatrixBandPart", band, [input], num_lower, num_upper, name=name)


def diag(diagonal: Any, name: Name = None) -> Tensor:
    def square(x: ag.Array) -> ag.Array:
        is_diagonal = on_device(np.eye(x.shape[-1], dtype=bool))
        return ag.where(is_diagonal, x[..., None], 0)

    return apply("MatrixDiag", square, [diagonal], name=name)


def diag_part(input: Any, name: Name = None) -> Tensor:
    return apply("MatrixDiagPart", ag.linalg.diagonal, [input], name=name)
