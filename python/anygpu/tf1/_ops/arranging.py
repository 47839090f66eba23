"""Functions that move elements about. They take strings too."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import (
    Name,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    either,
)
from anygpu.tf1._graph.nodes import Tensor


def identity(input: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(input)
    return apply("Identity", ag.asarray, [x], name=name, shape=x.shape, moves=1)


def stop_gradient(input: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(input)
    return apply(
        "StopGradient", ag.stop_gradient, [x], name=name, shape=x.shape, has_gradient=False
    )


def ensure_shape(x: Any, shape: Any, name: Name = None) -> Tensor:
    def checked(array: ag.Array) -> ag.Array:
        known.assert_is_compatible_with(array.shape)
        return array

    known = convert_to_tensor(x).shape.merge_with(shape)
    return apply("EnsureShape", checked, [x], name=name, shape=known, moves=1)


def reshape(tensor: Any, shape: Any, name: Name = None) -> Tensor:
    result = apply("Reshape", ag.reshape, [tensor], shape, name=name, moves=1)
    extents = inference.known_elements(convert_to_tensor(shape, preferred_dtype="int32"))
    if extents is not None:
        result.set_shape([None if each == -1 else each for each in extents])
    return result


def flatten(inputs: Any, name: Name = None, data_format: str = "channels_last") -> Tensor:
    def as_rows(x: ag.Array) -> ag.Array:
        x = ag.moveaxis(x, 1, -1) if data_format == "channels_first" else x
        return x.reshape(len(x), math.prod(x.shape[1:]))

    return apply("Reshape", as_rows, [inputs], name=name or "flatten")


def transpose(
    a: Any, perm: Any = None, name: Name = "transpose", conjugate: bool = False
) -> Tensor:
    return apply("Transpose", ag.permute_dims, [a], perm, name=name, moves=1)


def matrix_transpose(a: Any, name: Name = None) -> Tensor:
    return apply("Transpose", ag.matrix_transpose, [a], name=name, moves=1)


def expand_dims(input: Any, axis: Any = None, name: Name = None, dim: Any = None) -> Tensor:
    return apply("ExpandDims", ag.expand_dims, [input], either(axis, dim), name=name, moves=1)


def squeeze(input: Any, axis: Any = None, name: Name = None, squeeze_dims: Any = None) -> Tensor:
    x, axes = convert_to_tensor(input), either(axis, squeeze_dims)
    if axes is None or axes == []:
        return apply("Squeeze", ag.squeeze, [x], name=name, moves=1)
    dropped = [axes] if isinstance(axes, int) else axes
    shape = None
    if x.shape:
        gone = {each % len(x.shape) for each in dropped}
        shape = [each for i, each in enumerate(x.shape.as_list()) if i not in gone]
    return apply("Squeeze", ag.squeeze, [x], dropped, name=name, shape=shape, moves=1)


def _parts(kind: str, values: Any) -> list[Tensor]:
    return unstack(values) if isinstance(values, Tensor) else alike(kind, list(values))


def concat(values: Any, axis: Any, name: Name = "concat") -> Tensor:
    if isinstance(values, int):
        raise TypeError("concat: since TensorFlow 1.0 the values come first, and then the axis")
    parts = [values] if isinstance(values, Tensor) else alike("Concat", list(values))
    return apply(
        "ConcatV2", lambda *x: ag.concat(x[:-1], x[-1]), parts, axis, name=name, moves=len(parts)
    )


def stack(values: Any, axis: int = 0, name: Name = "stack") -> Tensor:
    parts = _parts("Pack", values)
    return apply("Pack", lambda *x: ag.stack(x, axis), parts, name=name, moves=len(parts))


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: Name = "unstack"
) -> list[Tensor]:
    x = convert_to_tensor(value)
    count = either(num, x.shape[axis].value)
    if count is None:
        raise ValueError(f"unstack: the extent of axis {axis} of {x} is unknown; pass num")
    shape = x.shape.as_list() if x.shape else None
    if shape:
        del shape[axis]
    return apply_several(
        "Unpack",
        lambda x: ag.unstack(x, axis),
        [x],
        name=name,
        dtypes_given=[x.dtype] * int(count),
        shapes=[shape] * int(count),
        moves=1,
    )


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: Name = "split"
) -> list[Tensor]:
    def cut(x: ag.Array, sizes: Any, along: int) -> list[ag.Array]:
        if isinstance(sizes, int):
            return ag.split(x, sizes, along)
        rest = x.shape[along] - sum(each for each in sizes if each != -1)
        if rest < 0 or (rest and -1 not in sizes):
            raise ValueError(f"split: the sizes {sizes} do not add up to {x.shape[along]}")
        return ag.split(x, list(accumulate(rest if n == -1 else n for n in sizes))[:-1], along)

    x, sizes = convert_to_tensor(value), num_or_size_splits
    if isinstance(sizes, Tensor):
        count = either(num, sizes.shape[0].value)
    else:
        count = len(sizes) if hasattr(sizes, "__len__") else int(sizes)
    parts = apply_several(
        "Split", cut, [x], sizes, axis, name=name, dtypes_given=[x.dtype] * count, moves=1
    )
    if x.shape and isinstance(axis, int):
        others = x.shape.as_list()
        others[axis] = None
        for part in parts:
            part.set_shape(others)
    return parts


def tile(input: Any, multiples: Any, name: Name = None) -> Tensor:
    return apply("Tile", ag.tile, [input], multiples, name=name, moves=1)


def broadcast_to(input: Any, shape: Any, name: Name = None) -> Tensor:
    return apply("BroadcastTo", ag.broadcast_to, [input], shape, name=name, moves=1)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: Name = None, constant_values: Any = 0
) -> Tensor:
    def padded(x: ag.Array, widths: Any, value: Any) -> ag.Array:
        return ag.pad(x, widths, mode.lower(), value)

    return apply("Pad", padded, [tensor], paddings, constant_values, name=name, moves=1)


def reverse(tensor: Any, axis: Any, name: Name = None) -> Tensor:
    return apply("ReverseV2", ag.flip, [tensor], axis, name=name, moves=1)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: Name = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    axes = either(batch_axis, batch_dim) or 0, either(seq_axis, seq_dim)

    def turned(x: ag.Array, lengths: ag.Array) -> ag.Array:
        rows = ag.moveaxis(x, axes, (0, 1))
        steps = ag.arange(rows.shape[1], dtype=lengths.dtype, device=x.device)
        sources = ag.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
        sources = sources.reshape(*sources.shape, *[1] * (x.ndim - 2))
        return ag.moveaxis(ag.take_along_axis(rows, sources, 1), (0, 1), axes)

    x = convert_to_tensor(input)
    return apply("ReverseSequence", turned, [x, seq_lengths], name=name, shape=x.shape, moves=1)


def roll(input: Any, shift: Any, axis: Any, name: Name = None) -> Tensor:
    return apply("Roll", ag.roll, [input], shift, axis, name=name, moves=1)


def meshgrid(*args: Any, indexing: str = "xy", name: Name = "meshgrid") -> list[Tensor]:
    lines = alike("meshgrid", args)
    return apply_several(
        "meshgrid",
        lambda *x: ag.meshgrid(*x, indexing=indexing),
        lines,
        name=name,
        dtypes_given=[line.dtype for line in lines],
    )


def _regrouped(x: ag.Array, parts: Sequence[int], result: Sequence[int]) -> ag.Array:
    return ag.swapaxes(x.reshape(len(x), *parts), 2, 3).reshape(len(x), *result)


def depth_to_space(input: Any, block_size: int, name: Name = None) -> Tensor:
    def spread(x: ag.Array) -> ag.Array:
        _, height, width, depth = x.shape
        n, channels = block_size, depth // block_size**2
        return _regrouped(x, (height, width, n, n * channels), (height * n, width * n, channels))

    return apply("DepthToSpace", spread, [input], name=name)


def space_to_depth(input: Any, block_size: int, name: Name = None) -> Tensor:
    def gathered(x: ag.Array) -> ag.Array:
        n = block_size
        height, width, channels = x.shape[1] // n, x.shape[2] // n, x.shape[3]
        return _regrouped(x, (height, n, width, n * channels), (height, width, n * n * channels))

    return apply("SpaceToDepth", gathered, [input], name=name)
