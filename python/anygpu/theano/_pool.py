"""theano.tensor.signal.pool."""

import math
from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt

import anygpu as ag
from anygpu._programs import Need
from anygpu.theano._native import Native, like

_MODES = "max", "sum", "average_inc_pad", "average_exc_pad"


def _overhang(extent: int, size: int, stride: int) -> int:
    """Of the last window, where the border is not ignored."""
    reach = extent - 1 if stride >= size else max(extent - 1 - size + stride, 0)
    return max(reach // stride * stride + size - extent, 0)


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
    if mode == "sum" or (mode == "average_inc_pad" and ignores_border):
        result = ag.nn.avg_pool(ag.pad(images, [(0, 0), *widths, (0, 0)]), sizes, strides)
        result = result * math.prod(sizes) if mode == "sum" else result
    else:
        result = (ag.nn.max_pool if mode == "max" else ag.nn.avg_pool)(
            images, sizes, strides, widths
        )
    return [ag.moveaxis(result, -1, 1).reshape(*outer, *result.shape[1:-1])]


def pool_2d(
    input: Any,
    ws: Any = None,
    ignore_border: bool | None = None,
    stride: Any = None,
    pad: Sequence[int] = (0, 0),
    mode: str = "max",
    ds: Any = None,
    st: Any = None,
    padding: Any = None,
) -> Any:
    x, sizes = pt.as_tensor_variable(input), tuple(ds if ws is None else ws)
    pads = tuple(padding or pad) if any(padding or pad) else (0,) * len(sizes)
    if mode not in _MODES:
        raise ValueError(f"the modes of pooling are {', '.join(_MODES)}, not {mode}")
    if any(pads) and not ignore_border:
        raise ValueError("pooling with padding needs ignore_border=True")
    settings = sizes, tuple(stride or st or sizes), pads, bool(ignore_border), mode
    return Native(_pooled, settings, [Need.DEVICE], [like(x)])(x)


pool_3d = pool_2d


def max_pool_2d(
    input: Any,
    ds: Any,
    ignore_border: bool = False,
    st: Any = None,
    padding: Sequence[int] = (0, 0),
    mode: str = "max",
) -> Any:
    return pool_2d(input, ds, ignore_border, st, padding, mode)
