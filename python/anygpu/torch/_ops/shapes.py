"""Joining, repeating, flipping and padding."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

import anygpu as ag
from anygpu.torch._conversion import Format, to_tensors
from anygpu.torch._dispatch import kernel, rule
from anygpu.torch._dtypes import OURS, as_element, cast
from anygpu.torch._evaluation import before_appending
from anygpu.torch._ops.axes import axes_of, axis_of
from anygpu.torch._ops.backward import gradient
from anygpu.torch._storage import read


def _appends(parts: list[ag.Array], axis: int) -> bool:
    """Whether it looks like one step of decoding: one row joins a longer cache."""
    lengths = [x.shape[axis] for x in parts if x.ndim > axis]
    return len(lengths) == 2 and lengths[0] > 1 and lengths[1] == 1


@kernel("cat")
def concatenate(tensors: list[torch.Tensor], dim: int) -> torch.Tensor:
    dtype = OURS[functools.reduce(torch.promote_types, (each.dtype for each in tensors))]
    # For historical reasons, an empty vector joins anything.
    parts = [each for each in tensors if each.shape != (0,)] or tensors[:1]
    if parts[0].ndim == 0:
        raise RuntimeError("zero-dimensional tensor (at position 0) cannot be concatenated")
    arrays = [cast(read(each), dtype) for each in parts]
    axis = 0 if arrays[0].shape == (0,) else axis_of(arrays[0], dim)
    if _appends(arrays, axis):
        before_appending()
    is_uniform = not any(each.is_contiguous() for each in parts)
    format = (
        Format.SUGGESTED
        if is_uniform or all(x.is_contiguous() for x in parts)
        else Format.CONTIGUOUS
    )
    return to_tensors(ag.concat(arrays, axis), parts, format)


rule("flip", Format.PRESERVED)(lambda x, dims: ag.flip(x, axes_of(x, dims) if dims else ()))
rule("tril")(ag.tril)
rule("triu")(ag.triu)


@rule("roll")
def roll(x: ag.Array, shifts: list[int], dims: list[int]) -> ag.Array:
    if len(shifts) != max(len(dims), 1):
        raise RuntimeError(f"shifts and dimensions must align: {shifts} and {dims}")
    if not dims or x.ndim == 0:
        return ag.roll(x, shifts[0])
    for shift, dim in zip(shifts, dims, strict=True):
        x = ag.roll(x, shift, axis_of(x, dim))
    return x


@rule("repeat")
def repeat(x: ag.Array, repeats: list[int]) -> ag.Array:
    if len(repeats) < x.ndim:
        raise RuntimeError(f"repeat: {repeats} has fewer dimensions than the tensor {x.shape}")
    return ag.tile(x, repeats)


@rule("repeat_interleave.Tensor")
def repeat_interleave(repeats: ag.Array, size: int | None) -> ag.Array:
    indices = ag.repeat(ag.arange(len(repeats), dtype=repeats.dtype), repeats)
    if size not in (None, len(indices)):
        raise RuntimeError(f"repeat_interleave: output_size is {size}, not {len(indices)}")
    return indices


def _padded(x: ag.Array, padding: Sequence[int], mode: str, value: Any = 0) -> ag.Array:
    """`padding` has two widths for each axis, from the last one backwards. Negative ones crop."""
    if len(padding) % 2 or len(padding) > 2 * x.ndim:
        raise RuntimeError(f"the padding {padding} does not fit a tensor of shape {x.shape}")
    pairs = list(zip(padding[::2], padding[1::2], strict=True))[::-1]
    widths = [(0, 0)] * (x.ndim - len(pairs)) + pairs
    for size, (before, after) in zip(x.shape, widths, strict=True):
        if size + before + after < 0 or (mode == "reflect" and max(before, after) >= max(size, 1)):
            raise RuntimeError(f"the padding {padding} is too large for the shape {x.shape}")
    x = ag.pad(x, [(max(a, 0), max(b, 0)) for a, b in widths], mode, value) if x.ndim else x
    return x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]


@rule("constant_pad_nd", Format.SUGGESTED)
def pad_with_constant(x: ag.Array, padding: list[int], value: float) -> ag.Array:
    return _padded(x, padding, "constant", as_element(value, x.dtype))


def _edge_padding(name: str, mode: str) -> None:
    names = [f"{name}_pad{rank}d" for rank in (1, 2, 3)]
    rule(" ".join(names), Format.SUGGESTED)(lambda x, padding: _padded(x, padding, mode))
    rule(" ".join(f"{each}_backward" for each in names), Format.SUGGESTED)(
        lambda g, x, padding: gradient(lambda x: _padded(x, padding, mode), g, x)
    )


_edge_padding("reflection", "reflect")
_edge_padding("replication", "edge")
