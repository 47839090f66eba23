"""Interpolation: resizing images, and sampling them on a grid."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import anygpu as ag
from anygpu import _formulas
from anygpu.torch._conversion import Format
from anygpu.torch._dispatch import rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import along, to_channels_first, to_channels_last
from anygpu.torch._ops.backward import gradient, gradients, masked

Scale = float | None

# Takes the images, an axis, its new size, the user's scale factor, and align_corners.
Method = Callable[[ag.Array, int, int, Scale, bool], ag.Array]


def _ratio(old: int, new: int, scale: Scale, aligned: bool) -> float:
    if aligned:
        return (old - 1) / (new - 1) if new > 1 else 0
    return 1 / scale if scale else old / new


def _coordinates(x: ag.Array, axis: int, size: int, scale: Scale, aligned: bool) -> ag.Array:
    steps, ratio = ag.arange(size, dtype=x.dtype), _ratio(x.shape[axis], size, scale, aligned)
    return steps * ratio if aligned else (steps + 0.5) * ratio - 0.5


def _nearest(offset: float) -> Method:
    def resize(x: ag.Array, axis: int, size: int, scale: Scale, _: bool) -> ag.Array:
        old = x.shape[axis]
        if size == old or (size == 2 * old and (offset == 0 or scale in (None, 2))):
            return ag.repeat(x, size // old, axis)  # whose gradient is a plain sum
        places = (ag.arange(size, dtype=ag.float32) + offset) * _ratio(old, size, scale, False)
        return ag.take(x, ag.minimum(cast(places, ag.int32), old - 1), axis)

    return resize


def _linear(x: ag.Array, axis: int, size: int, scale: Scale, aligned: bool) -> ag.Array:
    old = x.shape[axis]
    if size == old or (size > 1 and (aligned or not scale or old * scale == size)):
        sizes = [size if i == axis else x.shape[i] for i in range(2, x.ndim)]
        mode = "align_corners" if aligned else "half_pixel"
        return to_channels_first(ag.nn.resize(to_channels_last(x), sizes, "linear", mode))
    return ag.nn.resample(x, ag.clip(_coordinates(x, axis, size, scale, aligned), 0, old - 1), axis)


def _cubic_taps(coordinates: ag.Array) -> list[tuple[ag.Array, ag.Array]]:
    """The four neighbours of each coordinate, and their weights by Keys's kernel with a = -0.75."""
    low = ag.stop_gradient(ag.floor(coordinates))
    t = coordinates - low
    inner = [(1.25 * d - 2.25) * d * d + 1 for d in (t, 1 - t)]
    outer = [((-0.75 * d + 3.75) * d - 6) * d + 3 for d in (t + 1, 2 - t)]
    return list(zip((low - 1, low, low + 1, low + 2), (outer[0], *inner, outer[1]), strict=True))


def _cubic(x: ag.Array, axis: int, size: int, scale: Scale, aligned: bool) -> ag.Array:
    total = ag.zeros((), x.dtype)
    for places, weights in _cubic_taps(_coordinates(x, axis, size, scale, aligned)):
        pixels = ag.take(x, ag.clip(cast(places, ag.int32), 0, x.shape[axis] - 1), axis)
        total = total + pixels * along(weights, axis, x.ndim)
    return total


def _antialiased(filter: str) -> Method:
    def resize(x: ag.Array, axis: int, size: int, scale: Scale, aligned: bool) -> ag.Array:
        if size == x.shape[axis]:
            return x
        ratio = _ratio(x.shape[axis], size, scale, aligned)
        centres = (ag.arange(size, dtype=x.dtype) + 0.5) * ratio - 0.5
        if not aligned:
            return ag.nn.resample(x, centres, axis, filter, max(ratio, 1))
        # The last centres lie beyond the image, where resample() gives 0 unless that is padded.
        widths = [(0, math.ceil(ratio) if i == axis else 0) for i in range(x.ndim)]
        ones = along(ag.ones(x.shape[axis], x.dtype), axis, x.ndim)
        sums, weights = (
            ag.nn.resample(ag.pad(each, widths), centres, axis, filter, max(ratio, 1))
            for each in (x, ones)
        )
        return _formulas.divide_or_zero(sums, weights)

    return resize


def _resizing(names: str, method: Method, interpolates: bool = True) -> None:
    def forward(x: ag.Array, sizes: Sequence[int], *options: Any) -> ag.Array:
        aligned, scales = (options[0], options[1:]) if interpolates else (False, options)
        if x.ndim != len(sizes) + 2 or min(*sizes, *x.shape[2:]) < 1:
            raise RuntimeError(f"cannot resize images of shape {x.shape} to {sizes}")
        if interpolates and x.dtype.kind != "f":
            raise NotImplementedError(f"anygpu interpolates floats, not {x.dtype}. Use .float()")
        y = widened(x)
        for axis, (size, scale) in enumerate(zip(sizes, scales, strict=True), 2):
            y = method(y, axis, size, scale, aligned)
        return cast(y, x.dtype)

    def backward(
        g: ag.Array, sizes: Sequence[int], shape: Sequence[int], *options: Any
    ) -> ag.Array:
        return gradient(lambda x: forward(x, sizes, *options), g, ag.zeros(shape, g.dtype))

    rule(names, Format.SUGGESTED)(forward)
    rule(" ".join(f"{name}_backward" for name in names.split()), Format.SUGGESTED)(backward)


_resizing("upsample_nearest1d upsample_nearest2d upsample_nearest3d", _nearest(0), False)
_resizing(" ".join(f"_upsample_nearest_exact{n}d" for n in (1, 2, 3)), _nearest(0.5), False)
_resizing("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", _linear)
_resizing("upsample_bicubic2d", _cubic)
_resizing("_upsample_bilinear2d_aa", _antialiased("linear"))
_resizing("_upsample_bicubic2d_aa", _antialiased("cubic"))
_resizing("_upsample_lanczos2d_aa", _antialiased("lanczos3"))

_BILINEAR, _NEAREST, _BICUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _brought_inside(places: ag.Array, size: int, padding: int, aligned: bool) -> ag.Array:
    if padding == _REFLECTION:
        low, span = (0, size - 1) if aligned else (-0.5, size)
        phase = ag.fmod(abs(places - low), 2 * span) if span else places * 0
        places = ag.where(phase < span, phase, 2 * span - phase) + low
    if padding == _ZEROS:
        return places
    return ag.where(places <= 0, 0, ag.where(places >= size - 1, size - 1, places))


def _grid_taps(grid: ag.Array, size: int, mode: int, padding: int, aligned: bool) -> list[Any]:
    """Along one axis: the pixels that a point reads, and their weights."""
    places = (grid + 1) / 2 * (size - 1) if aligned else ((grid + 1) * size - 1) / 2
    if mode == _BICUBIC:
        return [(_brought_inside(at, size, padding, aligned), w) for at, w in _cubic_taps(places)]
    places = _brought_inside(places, size, padding, aligned)
    if mode == _NEAREST:
        return [(ag.round(places), 1)]
    low = ag.stop_gradient(ag.floor(places))
    return [(low, low + 1 - places), (low + 1, places - low)]


@rule("grid_sampler_2d grid_sampler_3d")
def sample_grid(x: ag.Array, grid: ag.Array, *options: Any) -> ag.Array:
    space = x.shape[2:]
    if grid.ndim != x.ndim or grid.shape[-1] != len(space) or len(grid) != len(x):
        raise RuntimeError(f"grid_sampler: a grid {grid.shape} does not fit the input {x.shape}")
    points = ag.reshape(widened(grid), (len(x), 1, math.prod(grid.shape[1:-1]), len(space)))
    planes = ag.reshape(widened(x), (*x.shape[:2], math.prod(space)))
    taps = [_grid_taps(points[..., -1 - i], size, *options) for i, size in enumerate(space)]
    total = ag.zeros((), planes.dtype)
    for corner in itertools.product(*taps):
        index, is_inside = ag.zeros((), ag.int32), ag.ones((), ag.bool)
        for (places, _), size in zip(corner, space, strict=True):
            is_inside = is_inside & (places >= 0) & (places < size)
            index = index * size + cast(ag.where(is_inside, places, 0), ag.int32)
        weighted = ag.take_along_axis(planes, index, -1) * math.prod(w for _, w in corner)
        total = total + ag.where(is_inside, weighted, 0)
    return ag.reshape(cast(total, x.dtype), x.shape[:2] + grid.shape[1:-1])


@rule("grid_sampler_2d_backward grid_sampler_3d_backward")
def sample_grid_backward(g: ag.Array, x: ag.Array, grid: ag.Array, *options: Any) -> Any:
    both = gradients(lambda *pair: sample_grid(*pair, *options[:-1]), g, x, grid)
    return masked(both, (options[-1][0], True))
