"""theano.tensor.signal.pool."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt

import anygpu as ag
from anygpu._front_ends import either, one_of
from anygpu._partitioning.steps import Need
from anygpu.theano._native import Native, tensor_type

_MODES = "max", "sum", "average_inc_pad", "average_exc_pad"


def _overhang(length: int, size: int, stride: int) -> int:
    """Returns how far the last window reaches past the end, if the border is not ignored."""
    reach = length - 1 if stride >= size else max(length - 1 - size + stride, 0)
    return max(reach // stride * stride + size - length, 0)


def _max_pool(images: ag.Array, sizes: Any, strides: Any, widths: Any) -> ag.Array:
    """In Theano all of a window's equal maxima get its gradient. In the engine the first does."""
    per_tap = (..., *[None] * len(sizes))

    def with_rule(x: ag.Array) -> tuple[ag.Array, Any]:
        def rule(gradient: ag.Array) -> ag.Array:
            wins = ag.nn.sliding_windows(x, sizes, strides, widths) == maxima[per_tap]
            routed = ag.where(wins, gradient[per_tap], 0)
            return ag.nn.overlap_add(routed, x.shape[1:-1], strides, widths)

        maxima = ag.nn.max_pool(x, sizes, strides, widths)
        return maxima, rule

    return ag.custom_gradient(with_rule)(images)  # type: ignore[no-any-return]


def _pooled(
    sizes: Any, strides: Any, pads: Any, ignores_border: bool, mode: str, x: ag.Array
) -> list[ag.Array]:
    space = x.shape[-len(sizes) :]
    outer = x.shape[: x.ndim - len(sizes)]
    images = ag.moveaxis(x.reshape(math.prod(outer[:-1]), math.prod(outer[-1:]), *space), 1, -1)
    widths = [
        (pad, pad if ignores_border else _overhang(*each))
        for pad, *each in zip(pads, space, sizes, strides, strict=True)
    ]
    counts = [
        max((length + sum(width) - size) // stride + 1, 0)
        for length, width, size, stride in zip(space, widths, sizes, strides, strict=True)
    ]
    if 0 in counts:
        return [ag.zeros([*outer, *counts], x.dtype, x.device)]
    if mode == "max":
        result = _max_pool(images, sizes, strides, widths)
    elif mode == "sum":
        result = ag.nn.sum_pool(images, sizes, strides, widths)
    else:
        count_padding = mode == "average_inc_pad" and ignores_border
        result = ag.nn.avg_pool(images, sizes, strides, widths, count_padding=count_padding)
    return [ag.moveaxis(result, -1, 1).reshape(*outer, *counts)]


def _checked_and_pooled(
    rank: int, ignores_border: bool, mode: str, x: ag.Array, *window: Any
) -> list[ag.Array]:
    sizes, strides, pads = (each.tolist() for each in window)
    if {len(sizes), len(strides), len(pads)} != {rank}:
        raise ValueError(f"pool_{rank}d takes {rank} numbers each in ws, stride and pad")
    if any(pads) and not ignores_border:
        raise ValueError("pooling with padding needs ignore_border=True")
    if any(pad >= size for pad, size in zip(pads, sizes, strict=True)):
        raise ValueError(f"the padding {pads} must be less than the window {sizes}")
    return _pooled(sizes, strides, pads, ignores_border, mode, x)


def _pool(
    rank: int,
    input: Any,
    ws: Any = None,
    ignore_border: bool | None = None,
    stride: Any = None,
    pad: Any = None,
    mode: str = "max",
    ds: Any = None,
    st: Any = None,
    padding: Any = None,
) -> Any:
    x, mode = pt.as_tensor_variable(input), "max" if mode == "max_deterministic" else mode
    if mode not in _MODES:
        raise ValueError(f"the modes of pooling are {', '.join(_MODES)}, not {mode}")
    if x.ndim < rank:
        raise TypeError(f"pool_{rank}d takes a tensor of at least {rank} axes, not {x.ndim}")
    if mode.startswith("average") and not x.dtype.startswith("float"):
        raise TypeError(f"pooling averages floats, so cast the {x.dtype} images first")
    if (sizes := one_of(ws=ws, ds=ds)) is None:
        raise ValueError("pooling needs ws, the size of its window")
    strides = either(one_of(stride=stride, st=st), sizes)
    pads = either(one_of(pad=None if pad == (0,) * rank else pad, padding=padding), (0,) * rank)
    kind = tensor_type(x.dtype, [*x.broadcastable[:-rank], *[False] * rank])
    settings, needs = (rank, bool(ignore_border), mode), [Need.DEVICE, *[Need.HOST] * 3]
    return Native(_checked_and_pooled, settings, needs, [kind])(x, sizes, strides, pads)


pool_2d, pool_3d = functools.partial(_pool, 2), functools.partial(_pool, 3)


def max_pool_2d(
    input: Any,
    ds: Any,
    ignore_border: bool = False,
    st: Any = None,
    padding: Sequence[int] = (0, 0),
    mode: str = "max",
) -> Any:
    return pool_2d(input, ds, ignore_border, st, padding, mode)
