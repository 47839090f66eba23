"""Operations that rearrange elements. They also accept strings."""

import operator
from itertools import accumulate
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._front_ends import either, one_of
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    INFER,
    Name,
    Takes,
    add_operation,
    alike,
    apply,
    apply_several,
    axis_among,
    convert_to_tensor,
    packed,
    require_rank,
    typed,
)
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Kernel, Tensor
from anygpu.tf1._ops import creation


def identity(input: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(input)
    return apply("Identity", ag.asarray, [x], name=name, shape=x.shape, moves=1)


def identity_n(input: Any, name: Name = None) -> list[Tensor]:
    tensors = [convert_to_tensor(each) for each in input]
    has_strings = any(x.dtype is dtypes.string for x in tensors)
    needs = [Need.HOST if x.dtype is dtypes.string else Need.DEVICE for x in tensors]
    kernel, types = (
        Kernel(lambda *x: x, needs, not has_strings),
        [(x.dtype, x.shape) for x in tensors],
    )
    return add_operation("IdentityN", kernel, tensors, types, name, moves=len(tensors)).outputs


def stop_gradient(input: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(input)
    return apply(
        "StopGradient", ag.stop_gradient, [x], name=name, shape=x.shape, moves=1, has_gradient=False
    )


def ensure_shape(x: Any, shape: Any, name: Name = None) -> Tensor:
    def checked(array: ag.Array) -> ag.Array:
        known.assert_is_compatible_with(array.shape)
        return array

    tensor = convert_to_tensor(x)
    known = tensor.shape.merge_with(shape)
    return apply("EnsureShape", checked, [tensor], name=name, shape=known, moves=1)


def reshape(tensor: Any, shape: Any, name: Name = None) -> Tensor:
    result = apply("Reshape", ag.reshape, [tensor], shape, name=name, moves=1)
    sizes = inference.known_elements(convert_to_tensor(shape, preferred_dtype="int32"))
    if sizes is not None:
        # Where the rest is unknown, both guesses may leave the same quotient by chance.
        is_vague = None in sizes and not result.op.inputs[0].shape.is_fully_defined()
        rest = [axis for axis, size in enumerate(sizes) if size == -1 and is_vague]
        inference.forget(result, rest).set_shape([None if n == -1 else n for n in sizes])
    return result


def transpose(
    a: Any, perm: Any = None, name: Name = "transpose", conjugate: bool = False
) -> Tensor:
    return apply("Transpose", ag.permute_dims, [a], perm, name=name, moves=1)


def matrix_transpose(a: Any, name: Name = "matrix_transpose", conjugate: bool = False) -> Tensor:
    return _swap_axes(convert_to_tensor(a), -2, -1, name)


def _swap_axes(x: Tensor, first: int, second: int, name: Name = None) -> Tensor:
    if not x.shape:
        return apply("SwapAxes", ag.swapaxes, [x], first, second, name=name, moves=1)
    order, (i, j) = (
        list(range(len(x.shape))),
        (axis_among(n, len(x.shape)) for n in (first, second)),
    )
    order[i], order[j] = j, i
    return transpose(x, order, name)


def _given(kind: str, axis: Any) -> Any:
    """Refuses an axis of None, which the engine would take to mean all axes."""
    if axis is None:
        raise ValueError(f"{kind}: needs an axis")
    return axis


def expand_dims(input: Any, axis: Any = None, name: Name = None, dim: Any = None) -> Tensor:
    def expanded(x: ag.Array, new_axis: Any) -> ag.Array:
        return ag.expand_dims(x, np.array(new_axis).item())

    new_axis = _given("expand_dims", one_of(axis=axis, dim=dim))
    return apply("ExpandDims", expanded, [input], new_axis, name=name, moves=1)


def squeeze(input: Any, axis: Any = None, name: Name = None, squeeze_dims: Any = None) -> Tensor:
    x = convert_to_tensor(input)
    axes = np.ravel(either(one_of(axis=axis, squeeze_dims=squeeze_dims), [])).tolist()
    shape = None
    if x.shape and axes:
        sizes = x.shape.as_list()
        if not all(-len(sizes) <= i < len(sizes) and sizes[i] in (1, None) for i in axes):
            raise ValueError(f"squeeze: the axes {axes} of {x} must exist and have size 1")
        axes = sorted({each % len(sizes) for each in axes})
        shape = [each for i, each in enumerate(sizes) if i not in axes]
    elif x.shape.is_fully_defined():
        shape = [each for each in x.shape.as_list() if each != 1]
    return apply("Squeeze", ag.squeeze, [x], axes or None, name=name, shape=shape, moves=1)


def concat(values: Any, axis: Any, name: Name = "concat") -> Tensor:
    if isinstance(values, int):
        raise TypeError("concat: since TensorFlow 1.0 the values come first, and then the axis")
    parts = alike("Concat", list(values) if isinstance(values, list | tuple) else [values])
    if len(parts) == 1:
        return identity(parts[0], name)
    along, count = _given("concat", axis), len(parts)
    result = apply(
        "ConcatV2", lambda *x: ag.concat(x[:-1], x[-1]), parts, along, name=name, moves=count
    )
    result.op.attributes["axis"] = inference.known_value(axis)
    return result


def stack(values: Any, axis: int = 0, name: Name = "stack") -> Tensor:
    if axis == 0 and (not isinstance(values, list | tuple) or not values):
        return convert_to_tensor(values, name=name)
    parts = unstack(values) if isinstance(values, Tensor) else alike("Pack", list(values))
    return packed(parts, axis, name)


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: Name = "unstack"
) -> list[Tensor]:
    x = convert_to_tensor(value)
    count = either(num, x.shape[axis].value)
    if count is None:
        raise ValueError(f"unstack: the size of axis {axis} of {x} is unknown; pass num")
    shape = x.shape.as_list() if x.shape else None
    if shape:
        del shape[axis]

    def parts(array: ag.Array) -> Any:
        if array.shape[axis] != count:
            raise ValueError(f"unstack: axis {axis} of {array.shape} does not have {count} parts")
        return ag.unstack(array, axis)

    types, attributes = [(x.dtype, shape)] * int(count), {"axis": axis, "num": int(count)}
    return apply_several("Unpack", parts, [x], types, name=name, moves=1, attributes=attributes)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: Name = "split"
) -> list[Tensor]:
    def cut(x: ag.Array, sizes: Any, along: int) -> list[ag.Array]:
        if isinstance(sizes, int):
            return ag.split(x, sizes, along)
        rest = x.shape[along] - sum(each for each in sizes if each != -1)
        if rest < 0 or min(sizes) < -1 or sizes.count(-1) > 1 or (rest and -1 not in sizes):
            raise ValueError(f"split: the sizes {sizes} do not add up to {x.shape[along]}")
        return ag.split(x, list(accumulate(rest if n == -1 else n for n in sizes))[:-1], along)

    x, sizes = convert_to_tensor(value), num_or_size_splits
    if isinstance(sizes, Tensor):
        require_rank(sizes, "split: a tensor of sizes", 1)
        if (count := either(num, sizes.shape[0].value)) is None:
            raise ValueError(f"split: the length of {sizes} is unknown; pass num")
    else:
        count = len(sizes) if hasattr(sizes, "__len__") else operator.index(sizes)
    types = [(x.dtype, INFER)] * count
    parts = apply_several("Split", cut, [x], types, sizes, axis, name=name, moves=1)
    if x.shape and isinstance(axis, int):
        others = x.shape.as_list()
        others[axis] = None
        for part in parts:
            part.set_shape(others)
    return parts


def tile(input: Any, multiples: Any, name: Name = None) -> Tensor:
    def tiled(x: ag.Array, counts: Any) -> ag.Array:
        if np.shape(counts) != (x.ndim,):
            raise ValueError(f"tile: {x.shape} needs one multiple for each axis, not {counts}")
        return ag.tile(x, counts)

    return apply("Tile", tiled, [input], multiples, name=name, moves=1)


def broadcast_to(input: Any, shape: Any, name: Name = None) -> Tensor:
    return apply("BroadcastTo", ag.broadcast_to, [input], shape, name=name, moves=1)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: Name = None, constant_values: Any = 0
) -> Tensor:
    def padded(x: ag.Array, value: ag.Array, widths: Any) -> ag.Array:
        if np.shape(widths) != (x.ndim, 2):
            raise ValueError(f"pad: {x.shape} needs a pair of widths for each axis, not {widths}")
        if own == "constant":
            return ag.pad(x, widths, own, value)
        if any(max(pair) > n - (own == "reflect") for pair, n in zip(widths, x.shape, strict=True)):
            raise ValueError(f"pad: {x.shape} is too small to be mirrored into {widths}")
        return ag.pad(x, widths, own)

    if (own := mode.lower()) not in ("constant", "reflect", "symmetric"):
        raise ValueError(f'pad: the mode is "CONSTANT", "REFLECT" or "SYMMETRIC", not {mode!r}')
    x = convert_to_tensor(tensor)
    is_default = x.dtype is dtypes.string and isinstance(constant_values, int)
    value = convert_to_tensor("" if is_default else constant_values, x.dtype)
    require_rank(value, "pad: constant_values", 0)
    if isinstance(constant_values, Tensor):
        value = stop_gradient(value)
    return apply("Pad", padded, [x, value], paddings, name=name, moves=2, attributes={"mode": own})


def reverse(tensor: Any, axis: Any, name: Name = None) -> Tensor:
    def flipped(x: ag.Array, axes: Any) -> ag.Array:
        # Before TensorFlow 1.0 the axes were a mask of bools. Since then, bools count as 0 and 1.
        return ag.flip(x, [int(each) for each in np.ravel(axes)]) if np.size(axes) else x

    return apply("ReverseV2", flipped, [tensor], _given("reverse", axis), name=name, moves=1)


reverse_v2 = reverse


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: Name = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    along = _given("reverse_sequence", one_of(seq_axis=seq_axis, seq_dim=seq_dim))
    axes = one_of(batch_axis=batch_axis, batch_dim=batch_dim) or 0, along

    def turned(x: ag.Array, lengths: ag.Array) -> ag.Array:
        rows = ag.moveaxis(x, axes, (0, 1))
        if lengths.shape != rows.shape[:1]:
            raise ValueError(
                f"reverse_sequence: {len(rows)} sequences need as many lengths, not {lengths.shape}"
            )
        lengths = check_indices(lengths, rows.shape[1] + 1, "reverse_sequence", noun="length")
        steps = ag.arange(rows.shape[1], dtype=lengths.dtype, device=x.device)
        sources = ag.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
        sources = sources.reshape(*sources.shape, *[1] * (x.ndim - 2))
        return ag.moveaxis(ag.take_along_axis(rows, sources, 1), (0, 1), axes)

    x = convert_to_tensor(input)
    ends = typed("ReverseSequence", seq_lengths, Takes.INTEGERS)
    options = {"shape": x.shape, "moves": 1, "attributes": {"batch_dim": axes[0], "seq_dim": along}}
    return apply("ReverseSequence", turned, [x, ends], name=name, **options)


def roll(input: Any, shift: Any, axis: Any, name: Name = None) -> Tensor:
    def rolled(x: ag.Array, shifts: Any, axes: Any) -> ag.Array:
        if np.shape(shifts) != np.shape(axes):
            raise ValueError(f"roll: the axes {axes} need as many shifts, not {shifts}")
        return ag.roll(x, shifts, axes)

    return apply("Roll", rolled, [input], shift, _given("roll", axis), name=name, moves=1)


def meshgrid(*args: Any, indexing: str = "xy", name: Name = "meshgrid") -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing is "xy" or "ij", not {indexing!r}')
    axes = list(range(len(args)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    with name_scope(name, "meshgrid", args):
        lines = [
            reshape(x, [-1 if i == axis else 1 for i in range(len(args))])
            for x, axis in zip(args, axes, strict=True)
        ]
        sizes = [creation.size(lines[i]) for i in axes]
        return [broadcast_to(x, sizes) for x in lines]
