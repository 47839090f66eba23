"""Convolution, pooling and patches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras.src.backend.common import backend_utils
from keras.src.backend.config import image_data_format

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Function, Like, floats, op

Sizes = int | Sequence[int]


def is_channels_first(data_format: str | None) -> bool:
    chosen = (data_format or image_data_format()).lower()
    t.check_choice("data_format", chosen, ("channels_first", "channels_last"))
    return bool(chosen == "channels_first")


def _on_channels_last(
    function: Function, x: Like, data_format: str | None, *others: Any
) -> ag.Array:
    if not is_channels_first(data_format):
        return ag.asarray(function(t.array(x), *others))
    return ag.moveaxis(function(ag.moveaxis(t.array(x), 1, -1), *others), -1, 1)


def _pool(function: Function) -> Function:
    def pool(
        inputs: Like,
        pool_size: Sizes,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
    ) -> ag.Array:
        return _on_channels_last(function, inputs, data_format, pool_size, strides, padding.lower())

    return op(pool)


def _adaptive_pool(function: Function) -> Function:
    def along_space(x: ag.Array, output_size: Sizes) -> ag.Array:
        sizes = [output_size] * (x.ndim - 2) if isinstance(output_size, int) else output_size
        for axis, size in enumerate(sizes, 1):
            lines, length = ag.moveaxis(x, axis, 0), x.shape[axis]
            bounds = ((i * length // size, math.ceil((i + 1) * length / size)) for i in range(size))
            x = ag.stack([function(lines[start:end], 0) for start, end in bounds], axis)
        return x

    def pool(inputs: Like, output_size: Sizes, data_format: str | None = None) -> ag.Array:
        return _on_channels_last(along_space, inputs, data_format, output_size)

    return op(pool)


max_pool, average_pool = _pool(ag.nn.max_pool), _pool(ag.nn.avg_pool)
adaptive_max_pool, adaptive_average_pool = _adaptive_pool(ag.max), _adaptive_pool(ag.mean)


def _format_of(data_format: str | None) -> str:
    return "channels_first" if is_channels_first(data_format) else "channels_last"


@op
def conv(
    inputs: Like,
    kernel: Like,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> ag.Array:
    images, filters = t.arrays(inputs, kernel, at_least=float)

    def convolve(x: ag.Array) -> ag.Array:
        groups, rest = divmod(x.shape[-1], filters.shape[-2])
        if rest:
            raise ValueError(
                "The number of input channels must be evenly divisible by kernel's "
                f"in_channels, not {x.shape[-1]} by {filters.shape[-2]}"
            )
        return ag.nn.conv(x, filters, strides, padding.lower(), dilation_rate, groups)

    return _on_channels_last(convolve, images, data_format)


def depthwise_conv(
    inputs: Like,
    kernel: Like,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Any:
    images, filters = t.arrays(inputs, kernel, at_least=float)
    backend_utils.check_conv_input_channels(images, filters, _format_of(data_format))
    grouped = filters.reshape(*filters.shape[:-2], 1, -1)
    return conv(images, grouped, strides, padding, data_format, dilation_rate)


def separable_conv(
    inputs: Like,
    depthwise_kernel: Like,
    pointwise_kernel: Like,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Any:
    filtered = depthwise_conv(
        inputs, depthwise_kernel, strides, padding, data_format, dilation_rate
    )
    return conv(filtered, pointwise_kernel, data_format=data_format)


@op
def conv_transpose(
    inputs: Like,
    kernel: Like,
    strides: Sizes = 1,
    padding: str = "valid",
    output_padding: Sizes | None = None,
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> ag.Array:
    images, filters = t.arrays(inputs, kernel, at_least=float)
    backend_utils.check_conv_transpose_input_channels(images, filters, _format_of(data_format))
    # These pad the dilated input. A convolution's own padding is its span - 1 minus those.
    paddings = backend_utils.compute_conv_transpose_padding_args_for_jax(
        images.shape, filters.shape, strides, padding, output_padding, dilation_rate
    )
    rates = [dilation_rate] * len(paddings) if isinstance(dilation_rate, int) else dilation_rate
    widths, zeros = [], []
    for pair, taps, rate in zip(paddings, filters.shape, rates, strict=False):
        before, after = ((taps - 1) * rate - each for each in pair)
        widths.append((before, max(after, 0)))
        zeros.append((0, max(-after, 0)))  # output pixels that no tap reaches

    def convolve(x: ag.Array) -> ag.Array:
        result = ag.nn.conv_transpose(x, filters, strides, widths, dilation_rate)
        return ag.pad(result, [(0, 0), *zeros, (0, 0)])

    return _on_channels_last(convolve, images, data_format)


@op
def unfold(
    input: Like,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> ag.Array:
    images = ag.moveaxis(t.array(input), 1, -1)
    windows = ag.nn.sliding_windows(images, kernel_size, stride, padding, dilation)
    return windows.reshape(len(images), -1, math.prod(windows.shape[3:])).mT


@op
def fold(
    x: Like,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> ag.Array:
    patches = floats(x)
    size, taps, rates, widths, steps = (
        np.broadcast_to(each, 2) for each in (output_size, kernel_size, dilation, padding, stride)
    )
    counts = (size + 2 * widths - (taps - 1) * rates - 1) // steps + 1
    windows = patches.mT.reshape(len(patches), *counts, patches.shape[1] // taps.prod(), *taps)
    images = ag.nn.overlap_add(windows, output_size, stride, padding, dilation)
    return t.array(ag.moveaxis(images, -1, 1), t.array(x).dtype)


def _on_blocks(function: Function) -> Function:
    def moved(x: Like, block_size: int, data_format: str = "channels_last") -> ag.Array:
        return _on_channels_last(
            function, x, data_format, block_size, is_channels_first(data_format)
        )

    return op(moved)


depth_to_space, space_to_depth = _on_blocks(ag.nn.depth_to_space), _on_blocks(ag.nn.space_to_depth)
