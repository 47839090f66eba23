"""Constants, placeholders, and what is known of a tensor's shape."""

import math
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._programs import Need, current_device
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Name,
    alike,
    apply,
    constant_of,
    convert_to_tensor,
    host_array,
)
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: Name = "Const",
    verify_shape: bool = False,
) -> Tensor:
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    host = host_array(value, wanted)
    extents = host.shape if shape is None else tuple(TensorShape(shape).as_list())
    missing = math.prod(extents) - host.size
    if missing < 0 or (verify_shape and host.shape != extents):
        raise ValueError(f"constant: a value of shape {host.shape} does not fit {extents}")
    if missing and host.size == 1 and host.dtype != object:
        return fill(extents, convert_to_tensor(host.reshape(()), wanted), name)
    host = np.pad(host.ravel(), (0, missing), "edge") if missing else host
    if wanted is dtypes.bfloat16:
        return convert_to_tensor(host.reshape(extents), wanted)
    return constant_of(host.reshape(extents), name)


def placeholder(dtype: Any, shape: Any = None, name: Name = None) -> Tensor:
    return Tensor(Operation("Placeholder", name), dtypes.as_dtype(dtype), shape)


def placeholder_with_default(input: Any, shape: Any, name: Name = None) -> Tensor:
    result = apply("PlaceholderWithDefault", ag.asarray, [input], name=name, shape=shape, moves=1)
    result.examples = None
    return result


def fill(dims: Any, value: Any, name: Name = None) -> Tensor:
    def repeated(x: ag.Array, extents: Any) -> ag.Array:
        return ag.broadcast_to(x, np.ravel(extents).astype(int).tolist())

    return apply("Fill", repeated, [value], dims, name=name, moves=1)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: Name = None) -> Tensor:
    return fill(
        shape, convert_to_tensor("" if dtype == dtypes.string else 0, dtype), name or "zeros"
    )


def ones(shape: Any, dtype: Any = dtypes.float32, name: Name = None) -> Tensor:
    return fill(shape, convert_to_tensor(1, dtype), name or "ones")


def _full_like(value: int, tensor: Any, dtype: Any, name: Name) -> Tensor:
    model = convert_to_tensor(tensor)
    own = dtypes.as_dtype(dtype or model.dtype)
    return apply(
        "Fill",
        lambda x: ag.full(x.shape, value, own.name, current_device()),
        [model],
        name=name,
        dtype=own,
        shape=model.shape,
        needs=[Need.SHAPE],
    )


def zeros_like(tensor: Any, dtype: Any = None, name: Name = None, optimize: bool = True) -> Tensor:
    return _full_like(0, tensor, dtype, name or "zeros_like")


def ones_like(tensor: Any, dtype: Any = None, name: Name = None, optimize: bool = True) -> Tensor:
    return _full_like(1, tensor, dtype, name or "ones_like")


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Name = "range"
) -> Tensor:
    bounds = [0, start, delta] if limit is None else [start, limit, delta]
    if dtype is None:
        kinds = [convert_to_tensor(each).dtype for each in bounds]
        dtype = max(kinds, key=lambda each: (each.is_floating, each.size))
    own = dtypes.as_dtype(dtype)
    return apply(
        "Range",
        lambda first, end, step: ag.arange(
            first, end, step, dtype=own.name, device=current_device()
        ),
        [],
        *bounds,
        name=name,
        dtype=own,
    )


def linspace(start: Any, stop: Any, num: Any, name: Name = None) -> Tensor:
    def spread(first: ag.Array, last: ag.Array, count: int) -> ag.Array:
        shares = ag.linspace(0, 1, count, dtype=first.dtype, device=first.device)
        return first * (1 - shares) + last * shares

    return apply("LinSpace", spread, alike("LinSpace", [start, stop]), num, name=name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: Name = None,
) -> Tensor:
    def identities(rows: int, columns: int | None, batch: Any) -> ag.Array:
        one = ag.eye(rows, columns, device=current_device())
        return ag.broadcast_to(one, (*(batch or ()), *one.shape))

    return apply("eye", identities, [], num_rows, num_columns, batch_shape, name=name, dtype=dtype)


def _measure(kind: str, function: Any, x: Tensor, shape: Any, name: Name, dtype: Any) -> Tensor:
    return apply(kind, function, [x], name=name, dtype=dtype, shape=shape, needs=[Need.SHAPE])


def shape(input: Any, name: Name = None, out_type: Any = dtypes.int32) -> Tensor:
    x = convert_to_tensor(input)
    return _measure("Shape", lambda x: x.shape, x, [x.shape.rank], name, out_type)


def size(input: Any, name: Name = None, out_type: Any = dtypes.int32) -> Tensor:
    return _measure("Size", lambda x: x.size, convert_to_tensor(input), (), name, out_type)


def rank(input: Any, name: Name = None) -> Tensor:
    return _measure("Rank", lambda x: x.ndim, convert_to_tensor(input), (), name, dtypes.int32)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: Name = None,
) -> Tensor:
    def marked(on: ag.Array, off: ag.Array, labels: ag.Array, classes: int) -> ag.Array:
        hits = ag.nn.one_hot(labels, classes, bool)
        return ag.where(ag.moveaxis(hits, -1, -1 if axis is None else axis), on, off)

    given = [convert_to_tensor(each, dtype) for each in (on_value, off_value) if each is not None]
    own = dtypes.as_dtype(dtype or (given[0].dtype if given else dtypes.float32))
    values = [1 if on_value is None else on_value, 0 if off_value is None else off_value]
    operands = [*alike("OneHot", values, own), indices]
    return apply("OneHot", marked, operands, depth, name=name or "one_hot")


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: Name = None
) -> Tensor:
    def within(ends: ag.Array, count: int) -> ag.Array:
        return ag.arange(count, dtype="int32", device=ends.device) < ends[..., None]

    if maxlen is None:
        maxlen = apply("Max", ag.max, [lengths], shape=())
    return apply("SequenceMask", within, [lengths], maxlen, name=name, dtype=dtype)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)
