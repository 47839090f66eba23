"""Clipping by norm. As in TensorFlow, repeated rows of an IndexedSlices are not summed first."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1._graph.building import Name, Takes, alike, apply_several, typed
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import elementwise
from anygpu.tf1._ops.indexed_slices import IndexedSlices, mapped, values_of
from anygpu.tf1._ops.reductions import _over_axes, reduce_sum

_sum = _over_axes(ag.sum)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: Name = None) -> Any:
    def clipped(limit: ag.Array, *arguments: Any) -> list[ag.Array]:
        *parts, along = arguments
        squares = [_sum(x * x, along, True) for x in parts]
        if len(parts) > 1 and (along is None or 0 in np.mod(along, parts[0].ndim)):
            squares = [sum(squares)] * len(parts)
        # The square root has no finite gradient at zero.
        norms = [ag.where(x > 0, ag.sqrt(ag.where(x > 0, x, 1)), x) for x in squares]
        return [x * limit / ag.maximum(norm, limit) for x, norm in zip(parts, norms, strict=True)]

    *parts, limit = alike("clip_by_norm", [*values_of(t), clip_norm])
    for x in parts:
        typed("clip_by_norm", x, Takes.FLOATS)
        if limit.shape and x.shape and len(limit.shape) > len(x.shape):
            raise ValueError(f"clip_by_norm: the limit {limit} has more axes than {x}")
    types = [(x.dtype, x.shape) for x in parts]
    results = apply_several("clip_by_norm", clipped, [limit, *parts], types, axes, name=name)
    return t.with_values(results) if isinstance(t, IndexedSlices) else results[0]


def global_norm(t_list: Iterable[Any], name: Name = None) -> Tensor:
    parts = itertools.chain.from_iterable(values_of(each) for each in t_list if each is not None)
    squares = [reduce_sum(part * part) for part in parts]
    return elementwise.sqrt(elementwise.add_n(squares or [0.0]), name or "global_norm")


def clip_by_global_norm(
    t_list: Iterable[Any], clip_norm: Any, use_norm: Any = None, name: Name = None
) -> tuple[list[Any], Any]:
    tensors = list(t_list)
    total = global_norm(tensors) if use_norm is None else use_norm
    with name_scope(name, "clip_by_global_norm", [total]):
        norm, limit = alike("clip_by_global_norm", [total, clip_norm])
        # An overflowed norm gives NaN. A factor of zero would hide the overflow.
        factor = limit / elementwise.maximum(norm, limit) + (norm - norm)
    return [None if x is None else mapped(lambda y: y * factor, x) for x in tensors], total
