"""Constants, placeholders, ranges and shape queries."""

import math
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._partitioning.steps import Need, current_device
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Name,
    Takes,
    alike,
    apply,
    constant_of,
    convert_to_tensor,
    host_array,
    require_rank,
    typed,
)
from anygpu.tf1._graph.nodes import Operation, Tensor, TensorLike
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
    sizes = host.shape if shape is None else tuple(TensorShape(shape).as_list())
    missing = math.prod(sizes) - host.size
    if missing < 0 or (verify_shape and host.shape != sizes):
        raise ValueError(f"constant: a value of shape {host.shape} does not fit {sizes}")
    if missing and not host.size:
        return zeros(sizes, wanted or host.dtype, name)
    if missing and host.size == 1 and host.dtype != object:
        return fill(sizes, convert_to_tensor(host.reshape(()), wanted), name)
    host = np.pad(host.ravel(), (0, missing), "edge") if missing else host
    if wanted is dtypes.bfloat16:
        return convert_to_tensor(host.reshape(sizes), wanted, name)
    return constant_of(host.reshape(sizes), name)


def placeholder(dtype: Any, shape: Any = None, name: Name = None) -> Tensor:
    return Tensor(Operation("Placeholder", name), dtypes.as_dtype(dtype), shape)


def placeholder_with_default(input: Any, shape: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(input)
    x.shape.assert_is_compatible_with(shape)
    result = apply("PlaceholderWithDefault", ag.asarray, [x], name=name, shape=shape, moves=1)
    result.examples = None
    return result


def fill(dims: Any, value: Any, name: Name = None) -> Tensor:
    def repeated(x: ag.Array, sizes: Any) -> ag.Array:
        require_rank(x, "fill: the value", 0)
        return ag.broadcast_to(x, np.ravel(sizes).astype(int).tolist())

    if isinstance(dims, Tensor):
        typed("Fill", dims, Takes.INTEGERS)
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
    if own is dtypes.string and value == 0:
        return zeros(shape(model), own, name)

    def full(x: Any) -> ag.Array:
        return ag.full(x.shape, value, own.name, current_device())

    return _measure("OnesLike" if value else "ZerosLike", full, model, model.shape, name, own)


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
    for each in bounds if own.is_integer else ():
        typed("Range", convert_to_tensor(each, preferred_dtype=own), Takes.INTEGERS)

    def steps(*given: Any) -> Any:
        first, end, step = (np.array(each, own.host).item() for each in given)
        if step == 0 or (first > end if step > 0 else first < end):
            raise ValueError(f"range: cannot go from {first} to {end} by steps of {step}")
        if own.is_integer:
            return ag.arange(first, end, step, dtype=own.name, device=current_device())
        # As in TensorFlow, rounding in the result's type decides whether the last step is included.
        count = math.ceil(own.host.type(end - first) / own.host.type(step))
        return first + step * ag.arange(count, dtype=own.name, device=current_device())

    for each in bounds:
        if isinstance(each, Tensor):
            require_rank(each, "range: each bound", 0)
    result = apply("Range", steps, [], *bounds, name=name, dtype=own)
    result.set_shape([None])
    return result if inference.is_known(bounds) else inference.forget(result, [0])


def linspace(start: Any, stop: Any, num: Any, name: Name = None) -> Tensor:
    def spaced(first: ag.Array, last: ag.Array, count: int) -> ag.Array:
        if first.ndim or last.ndim or count < 1:
            raise ValueError("linspace: start and stop must be scalars, and num at least 1")
        fractions = ag.linspace(0, 1, count, dtype=first.dtype, device=first.device)
        return first * (1 - fractions) + last * fractions

    ends = [typed("LinSpace", x, Takes.FLOATS) for x in alike("LinSpace", [start, stop])]
    return apply("LinSpace", spaced, ends, num, name=name, has_gradient=False)


lin_space = linspace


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
    if hasattr(input, "dense_shape") and hasattr(input, "shape"):  # a SparseTensor
        return apply("Cast", ag.asarray, [input.dense_shape], name=name, dtype=out_type)
    x = convert_to_tensor(input)
    return _measure("Shape", lambda x: x.shape, x, [x.shape.rank], name, out_type)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: Name = None) -> list[Tensor]:
    return [shape(each, name, out_type) for each in input]


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    pair = alike("BroadcastArgs", [shape_x, shape_y])
    return apply("BroadcastArgs", np.broadcast_shapes, [], *pair, dtype=pair[0].dtype)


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
        require_rank(on, "one_hot: on_value", 0)
        require_rank(off, "one_hot: off_value", 0)
        hits = ag.nn.one_hot(labels, classes, bool)
        return ag.where(ag.moveaxis(hits, -1, -1 if axis is None else axis), on, off)

    given = [convert_to_tensor(each, dtype) for each in (on_value, off_value) if each is not None]
    own = dtypes.as_dtype(dtype or (given[0].dtype if given else dtypes.float32))
    values = [1 if on_value is None else on_value, 0 if off_value is None else off_value]
    if len({each.dtype for each in given}) > 1:
        raise TypeError(f"one_hot: on_value and off_value differ in type: {given}")
    operands = [*alike("OneHot", values, own), typed("OneHot", indices, Takes.INTEGERS)]
    options = {"moves": 2, "has_gradient": False, "attributes": {"axis": axis}}
    return apply("OneHot", marked, operands, depth, name=name or "one_hot", **options)


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: Name = None
) -> Tensor:
    def within(ends: ag.Array, longest: float) -> ag.Array:
        if isinstance(longest, int) and ends.dtype.kind == "f":
            ends = ag.trunc(ends)
        if longest < 0:
            raise ValueError(f"sequence_mask: maxlen cannot be {longest}")
        own = ends.dtype if ends.dtype.itemsize >= 4 else "int32"
        return ag.arange(math.ceil(longest), dtype=own, device=ends.device) < ends[..., None]

    x = typed("SequenceMask", lengths, Takes.NUMBERS)
    if maxlen is None:
        maxlen = apply(
            "Longest", lambda ends: ag.max(ag.pad(ends.reshape(-1), (0, 1))), [x], shape=()
        )
    require_rank(convert_to_tensor(maxlen), "sequence_mask: maxlen", 0)
    own = dtype or dtypes.bool
    return apply("SequenceMask", within, [x], maxlen, name=name, dtype=own, has_gradient=False)


def is_tensor(x: Any) -> bool:
    return isinstance(x, TensorLike)
