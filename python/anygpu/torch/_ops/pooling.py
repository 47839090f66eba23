"""Maximum and average pooling, with fixed, adaptive and fractional windows."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import anygpu as ag
from anygpu.torch._conversion import Format
from anygpu.torch._dispatch import Function, rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import for_each_axis, to_channels_first, to_channels_last
from anygpu.torch._ops.backward import gradient

Pair = tuple[ag.Array, ag.Array]


def _images(x: ag.Array, rank: int) -> ag.Array:
    """As the engine wants them: with a batch axis, and the channels last."""
    if x.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(f"expected {rank + 1} or {rank + 2} dimensions, but got {x.shape}")
    return to_channels_last(x if x.ndim == rank + 2 else x[None])


def _like(images: ag.Array, x: ag.Array) -> ag.Array:
    return to_channels_first(images) if images.ndim == x.ndim else to_channels_first(images)[0]


@dataclasses.dataclass
class _Windows:
    size: list[int]
    stride: list[int]
    padding: list[tuple[int, int]]
    dilation: list[int]

    @classmethod
    def over(
        cls, space: Sequence[int], size: Any, stride: Any, padding: Any, dilation: Any, ceil: bool
    ) -> Self:
        """With `ceil`, a last window that starts within the input may reach past the padding."""
        size, stride, padding, dilation = (
            for_each_axis(each, len(space)) for each in (size, stride or size, padding, dilation)
        )
        widths: list[tuple[int, int]] = []
        for length, taps, step, width, gap in zip(
            space, size, stride, padding, dilation, strict=True
        ):
            span = gap * (taps - 1) + 1
            if min(taps, step, gap) < 1 or not 0 <= 2 * width <= span:
                raise RuntimeError(
                    "a window's size, stride and dilation must be positive, and its padding at "
                    f"most half of it: got {size}, {stride}, {dilation} and {padding}"
                )
            last = -(-(length + 2 * width - span) // step) * step
            reach = last + span - length - width if ceil and last < length + width else 0
            widths.append((width, max(width, reach)))
        return cls(size, stride, widths, dilation)

    def taps(self, images: ag.Array) -> ag.Array:
        return ag.nn.sliding_windows(images, self.size, self.stride, self.padding, self.dilation)

    def places(self, space: Sequence[int]) -> ag.Array:
        """The index of each tap's pixel, and -1 for padding."""
        numbers = ag.arange(1, math.prod(space) + 1, dtype=ag.int32)
        return self.taps(ag.reshape(numbers, (1, *space, 1))) - 1

    def for_each_tap(self, pooled: ag.Array) -> ag.Array:
        return pooled[(..., *[None] * len(self.size))]


def _max_pooling(rank: int) -> None:
    name = f"max_pool{rank}d_with_indices"

    @rule(name, Format.IMAGES)
    def forward(x: ag.Array, *options: Any) -> Pair:
        images, space = _images(x, rank), x.shape[-rank:]
        w = _Windows.over(space, *options)
        maxima = ag.nn.max_pool(images, w.size, w.stride, w.padding, w.dilation)
        taps, places = w.taps(images), w.places(space)
        wins = ((taps == w.for_each_tap(maxima)) | (taps != taps)) & (places >= 0)
        first = ag.min(ag.where(wins, places, math.prod(space)), tuple(range(-rank, 0)))
        return _like(maxima, x), _like(cast(first, ag.int64), x)

    @rule(f"{name}_backward", Format.IMAGES)
    def backward(g: ag.Array, x: ag.Array, *options: Any) -> ag.Array:
        """Each pixel looks at the windows that hold it. A scatter would have to sort."""
        space = x.shape[-rank:]
        w = _Windows.over(space, *options[:-1])
        winners = cast(_images(options[-1], rank), ag.int32)
        routed = ag.where(
            w.places(space) == w.for_each_tap(winners), w.for_each_tap(_images(g, rank)), 0
        )
        return _like(ag.nn.overlap_add(routed, space, w.stride, w.padding, w.dilation), x)


def _average_pooling(rank: int) -> None:
    @rule(f"avg_pool{rank}d", Format.IMAGES)
    def forward(
        x: ag.Array,
        size: Any,
        stride: Any,
        padding: Any,
        ceil: bool,
        counts_padding: bool,
        divisor: Any,
    ) -> ag.Array:
        if divisor == 0:
            raise RuntimeError("divisor must be not zero")
        images, space = widened(_images(x, rank)), x.shape[-rank:]
        w = _Windows.over(space, size, stride, padding, 1, ceil)
        if divisor is None:
            counted = [width * counts_padding for width in for_each_axis(padding, rank)]
            ones = ag.ones(
                (1, *(n + 2 * k for n, k in zip(space, counted, strict=True)), 1), images.dtype
            )
            rest = [(a - k, b - k) for (a, b), k in zip(w.padding, counted, strict=True)]
            divisor = ag.nn.sum_pool(ones, w.size, w.stride, rest)
        return _like(
            cast(ag.nn.sum_pool(images, w.size, w.stride, w.padding) / divisor, x.dtype), x
        )

    rule(f"avg_pool{rank}d_backward", Format.IMAGES)(
        lambda g, x, *options: gradient(lambda x: forward(x, *options), g, x)
    )


def _adaptive_windows(length: int, count: int) -> Pair:
    """Each window's indices, padded by repeating its last one, and which of them are its own."""
    windows = ag.arange(count)[:, None]
    first, end = windows * length // count, -(-(windows + 1) * length // count)
    indices = first + ag.arange(min(length, -(-length // max(count, 1)) + 1))
    return ag.minimum(indices, end - 1), indices < end


def _adaptive_average(x: ag.Array, sizes: list[int]) -> ag.Array:
    y = widened(x)
    for axis, count in enumerate(sizes, x.ndim - len(sizes)):
        length, before, after = y.shape[axis], y.shape[:axis], y.shape[axis + 1 :]
        if count and length % count == 0:
            y = ag.mean(ag.reshape(y, (*before, count, length // count, *after)), axis + 1)
            continue
        indices, is_own = _adaptive_windows(length, count)
        is_own = is_own[(..., *[None] * len(after))]
        total = ag.sum(ag.where(is_own, ag.take(y, indices, axis), 0), axis + 1)
        y = total / cast(ag.sum(is_own, 1), y.dtype)
    return cast(y, x.dtype)


def _maxima_at(x: ag.Array, windows: Sequence[ag.Array]) -> Pair:
    """For each spatial axis, `windows` has indices that broadcast to [..., positions, taps]."""
    rank = len(windows)
    batch, places = x.shape[:-rank], ag.zeros((), ag.int64)
    for i, (length, indices) in enumerate(zip(x.shape[-rank:], windows, strict=True)):
        shape = [1] * (2 * rank)
        shape[i], shape[rank + i] = indices.shape[-2:]
        places = places * length + ag.reshape(indices, (*indices.shape[:-2], *shape))
    positions, taps = places.shape[-2 * rank : -rank], math.prod(places.shape[-rank:])
    places = ag.broadcast_to(places, batch + places.shape[-2 * rank :])
    planes = ag.reshape(x, (*batch, math.prod(x.shape[-rank:])))
    values = ag.take_along_axis(
        planes, ag.reshape(places, (*batch, math.prod(positions) * taps)), -1
    )
    values, places = (ag.reshape(each, (*batch, *positions, taps)) for each in (values, places))
    best = ag.take_along_axis(places, ag.argmax(values, -1, keepdims=True), -1)
    return ag.max(values, -1), best[..., 0]


def _scattering(rank: int) -> Function:
    def backward(g: ag.Array, x: ag.Array, *others: Any) -> ag.Array:
        planes, count = math.prod(x.shape[:-rank]), math.prod(g.shape[-rank:])
        totals = ag.zeros((planes, math.prod(x.shape[-rank:])), g.dtype)
        key = ag.arange(planes)[:, None], ag.reshape(others[-1], (planes, count))
        totals.add_at(key, ag.reshape(g, (planes, count)))
        return ag.reshape(totals, x.shape)

    return backward


def _adaptive_maximum(x: ag.Array, sizes: list[int]) -> Pair:
    axes = zip(x.shape[-len(sizes) :], sizes, strict=True)
    return _maxima_at(x, [_adaptive_windows(length, count)[0] for length, count in axes])


def _fractional_maximum(x: ag.Array, taps: list[int], sizes: list[int], samples: ag.Array) -> Pair:
    """Graham's pseudorandom windows. In two dimensions, the first sample belongs to the width."""
    rank, windows = len(sizes), []
    samples = samples if x.ndim == rank + 2 else samples[0]
    for i, (length, size, count) in enumerate(zip(x.shape[-rank:], taps, sizes, strict=True)):
        if count + size - 1 > length:
            raise RuntimeError(f"fractional_max_pool: {count} windows of {size} exceed {length}")
        sample = widened(samples[..., rank - 1 - i if rank == 2 else i, None])
        alpha, steps = (length - size) / max(count - 1, 1), ag.arange(count, dtype=sample.dtype)
        starts = cast((steps + sample) * alpha, ag.int64) - cast(sample * alpha, ag.int64)
        windows.append(
            ag.where(steps == count - 1, length - size, starts)[..., None] + ag.arange(size)
        )
    return _maxima_at(x, windows)


for _rank in (2, 3):
    _max_pooling(_rank)
    _average_pooling(_rank)
    rule(f"_adaptive_avg_pool{_rank}d", Format.SUGGESTED)(_adaptive_average)
    rule(f"_adaptive_avg_pool{_rank}d_backward", Format.SUGGESTED)(
        lambda g, x, rank=_rank: gradient(lambda x: _adaptive_average(x, g.shape[-rank:]), g, x)
    )
    rule(f"adaptive_max_pool{_rank}d", Format.SUGGESTED)(_adaptive_maximum)
    rule(f"fractional_max_pool{_rank}d")(_fractional_maximum)
    rule(f"adaptive_max_pool{_rank}d_backward fractional_max_pool{_rank}d_backward")(
        _scattering(_rank)
    )
