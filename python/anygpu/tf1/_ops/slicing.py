"""Subscripts and slices."""

import builtins
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Name, Takes, apply, convert_to_tensor, require_rank, typed
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops.indexing import boolean_mask


def _axes_of(items: Sequence[Any], rank: int) -> list[int]:
    """Returns the input axis at which each item of a subscript starts."""
    takes = [each is not None and each is not ... for each in items]
    widths = [rank - sum(takes) if x is ... else n for x, n in zip(items, takes, strict=True)]
    return [sum(widths[:position]) for position in range(len(items))]


def _forget_clipped_sizes(result: Tensor, x: Tensor, items: Sequence[Any]) -> None:
    """A slice of an unknown axis, or with an unknown bound, is unknown.

    x[:5] has five rows under both guesses, but may have fewer.
    """
    if not result.shape or not x.shape:
        return
    shift = 0
    for item, axis in zip(items, _axes_of(items, len(x.shape)), strict=True):
        if not isinstance(item, builtins.slice):
            shift += 1 if item is None else 0 if item is ... else -1
        elif x.shape[axis].value is None or not inference.is_known(_bounds(item)):
            inference.forget(result, [axis + shift])


def _bounds(item: builtins.slice) -> list[Any]:
    return [item.start, item.stop, item.step]


def _subscript(x: Tensor, key: Any, name: Name = "strided_slice") -> Tensor:
    """x[key]. A tensor index may change without recompiling, but a slice's bound may not."""
    items = list(key) if isinstance(key, tuple | list) else [key]
    if len(items) == 1 and getattr(items[0], "dtype", None) == dtypes.bool:
        return boolean_mask(x, items[0])
    for position, each in enumerate(items):
        if isinstance(each, Tensor):
            require_rank(
                typed("A subscript", each, Takes.INTEGERS), "without tf.gather, an index", 0
            )
        elif not (each is None or each is ... or isinstance(each, builtins.slice)):
            if np.ndim(each):
                raise TypeError(
                    f"a subscript takes one index for an axis, not {each}; use tf.gather"
                )
            items[position] = operator.index(each)
    indices = [each for each in items if isinstance(each, Tensor)]
    slices = [each for each in items if isinstance(each, builtins.slice)]
    bounds = [bound for each in slices for bound in _bounds(each)]

    def part(array: ag.Array, *given: Any) -> ag.Array:
        rest, ends = iter(given[: len(indices)]), iter(given[len(indices) :])
        own: list[Any] = []
        for each, axis in zip(items, _axes_of(items, array.ndim), strict=True):
            if isinstance(each, builtins.slice):
                own.append(builtins.slice(next(ends), next(ends), next(ends)))
            elif not isinstance(each, Tensor):
                own.append(each)
            elif isinstance(index := next(rest), ag.Array):
                index = check_indices(index, array.shape[axis], "strided_slice", negative=True)
                array = ag.take(array, index.reshape(1), axis)
                own.append(0)
            else:
                own.append(operator.index(index))
        return array[tuple(own)]

    needs = [Need.DEVICE, *[Need.EITHER] * len(indices)]
    result = apply("StridedSlice", part, [x, *indices], *bounds, name=name, needs=needs, moves=1)
    result.op.attributes["items"] = items
    _forget_clipped_sizes(result, x, items)
    return result


def slice(input_: Any, begin: Any, size: Any, name: Name = None) -> Tensor:
    def part(x: ag.Array, starts: Any, counts: Any) -> ag.Array:
        if not starts.shape == np.shape(counts) == (x.ndim,):
            raise ValueError(f"slice: begin and size need an entry for each axis of {x.shape}")
        for axis, count in enumerate(counts):
            if isinstance(starts, ag.Array) and count <= x.shape[axis]:
                first = check_indices(
                    starts[axis], x.shape[axis] - count + 1, "slice", noun="begin"
                )
                x = ag.take(x, first + ag.arange(count, dtype=first.dtype, device=x.device), axis)
                continue
            start = 0 if isinstance(starts, ag.Array) else int(starts[axis])
            stop = x.shape[axis] if count == -1 else start + count
            if not 0 <= start <= stop <= x.shape[axis]:
                raise ValueError(f"slice: {start} to {stop} is not within axis {axis} of {x.shape}")
            x = x[(*[builtins.slice(None)] * axis, builtins.slice(start, stop))]
        return x

    starts, sizes = (typed("Slice", each, Takes.INTEGERS) for each in (begin, size))
    may_move = sizes.examples is not None and (sizes.examples[0] >= 0).all()
    needs = [Need.DEVICE, Need.EITHER if may_move else Need.HOST]
    x = convert_to_tensor(input_)
    result = apply("Slice", part, [x, starts], sizes, name=name, needs=needs, moves=1)
    if (known := inference.known_elements(sizes)) is not None:  # known even if inference failed
        rests = [axis for axis, size in enumerate(known) if size == -1]
        inference.forget(result, () if inference.is_exact(starts) else rests)
        result.set_shape([None if each == -1 else each for each in known])
    return result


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
    var: Any = None,
    name: Name = None,
) -> Tensor:
    def item(i: int, start: int, stop: int, step: int) -> Any:
        for mask, meaning in (ellipsis_mask, ...), (new_axis_mask, None), (shrink_axis_mask, start):
            if mask >> i & 1:
                return meaning
        return builtins.slice(
            None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step
        )

    if var is not None:
        raise NotImplementedError(
            "strided_slice: a slice cannot be assigned to; use scatter_update"
        )
    starts, stops = _elements(begin), _elements(end)
    bounds = zip(
        starts, stops, [1] * len(starts) if strides is None else _elements(strides), strict=True
    )
    items = tuple(item(i, *each) for i, each in enumerate(bounds))
    return _subscript(convert_to_tensor(input_), items, name or "StridedSlice")


def _elements(vector: Any) -> list[Any]:
    """Returns each element as a number if it is known, and otherwise as a tensor."""
    if not isinstance(vector, Tensor):
        return list(vector)
    if (known := inference.known_elements(vector)) is None:
        raise ValueError(f"strided_slice: the length of {vector} must be known; use set_shape")
    is_packed = vector.op.kind == "Pack"
    return [
        n if n is not None else vector.op.inputs[i] if is_packed else vector[i]
        for i, n in enumerate(known)
    ]
