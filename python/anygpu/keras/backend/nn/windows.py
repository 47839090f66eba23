"""Convolution, pooling and patches."""

import math
from collections.abc import Sequence
from typing import Any

from keras.src.backend.common import backend_utils
from keras.src.backend.config import image_data_format

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Function, Like, floats, op

Extents = int | Sequence[int]


def is_channels_first(data_format: str | None) -> bool:
    chosen = (data_format or image_data_format()).lower()
    t.check_choice("data_format", chosen, ("channels_first", "channels_last"))
    return bool(chosen == "channels_first")


def _on_channels_last(function: Function, inputs: ag.Array, data_format: str | None) -> ag.Array:
    if not is_channels_first(data_format):
        return ag.asarray(function(inputs))
    return ag.moveaxis(function(ag.moveaxis(inputs, 1, -1)), -1, 1)


def _pool(function: Function) -> Function:
    def pool(
        inputs: Like,
        pool_size: Extents,
        strides: Extents | None = None,
        padding: str = "valid",
        data_format: str | None = None,
    ) -> ag.Array:
        return _on_channels_last(
            lambda x: function(x, pool_size, strides, padding.lower()), t.array(inputs), data_format
        )

    return op(pool)


def _adaptive_pool(function: Function) -> Function:
    def along_space(x: ag.Array, output_size: Extents) -> ag.Array:
        sizes = [output_size] * (x.ndim - 2) if isinstance(output_size, int) else output_size
        for axis, size in enumerate(sizes, 1):
            lines, extent = ag.moveaxis(x, axis, 0), x.shape[axis]
            x = ag.stack(
                [
                    function(lines[i * extent // size : math.ceil((i + 1) * extent / size)], 0)
                    for i in range(size)
                ],
                axis,
            )
        return x

    def pool(inputs: Like, output_size: Extents, data_format: str | None = None) -> ag.Array:
        return _on_channels_last(
            lambda x: along_space(x, output_size), t.array(inputs), data_format
        )

    return op(pool)


max_pool, average_pool = _pool(ag.nn.max_pool), _pool(ag.nn.avg_pool)
adaptive_max_pool, adaptive_average_pool = _adaptive_pool(ag.max), _adaptive_pool(ag.mean)


def _operands(inputs: Like, kernel: Like) -> tuple[ag.Array, ag.Array]:
    images, filters = t.arrays(inputs, kernel, at_least=float)
    return images, filters


def _format_of(data_format: str | None) -> str:
    return "channels_first" if is_channels_first(data_format) else "channels_last"


@op
def conv(
    inputs: Like,
    kernel: Like,
    strides: Extents = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Extents = 1,
) -> ag.Array:
    images, filters = _operands(inputs, kernel)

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
    strides: Extents = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Extents = 1,
) -> Any:
    images, filters = _operands(inputs, kernel)
    backend_utils.check_conv_input_channels(images, filters, _format_of(data_format))
    return conv(
        images,
        filters.reshape(*filters.shape[:-2], 1, -1),
        strides,
        padding,
        data_format,
        dilation_rate,
    )


def separable_conv(
    inputs: Like,
    depthwise_kernel: Like,
    pointwise_kernel: Like,
    strides: Extents = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Extents = 1,
) -> Any:
    filtered = depthwise_conv(
        inputs, depthwise_kernel, strides, padding, data_format, dilation_rate
    )
    return conv(filtered, pointwise_kernel, data_format=data_format)


@op
def conv_transpose(
    inputs: Like,
    kernel: Like,
    strides: Extents = 1,
    padding: str = "valid",
    output_padding: Extents | None = None,
    data_format: str | None = None,
    dilation_rate: Extents = 1,
) -> ag.Array:
    images, filters = _operands(inputs, kernel)
    backend_utils.check_conv_transpose_input_channels(images, filters, _format_of(data_format))
    # Keras says how much to pad the spread input. The whole result has span - 1 at each end.
    paddings = backend_utils.compute_conv_transpose_padding_args_for_jax(
        images.shape, filters.shape, strides, padding, output_padding, dilation_rate
    )
    rates = [dilation_rate] * len(paddings) if isinstance(dilation_rate, int) else dilation_rate

    def convolve(x: ag.Array) -> ag.Array:
        result = ag.nn.conv_transpose(x, filters, strides, "valid", dilation_rate)
        key, widths = [slice(None)], [(0, 0)]
        for pair, taps, rate, extent in zip(
            paddings, filters.shape, rates, result.shape[1:], strict=False
        ):
            before, after = (each - (taps - 1) * rate for each in pair)
            key.append(slice(max(-before, 0), extent + min(after, 0)))
            widths.append((max(before, 0), max(after, 0)))
        return ag.pad(result[tuple(key)], [*widths, (0, 0)])

    return _on_channels_last(convolve, images, data_format)


def _pair(given: Extents) -> Sequence[int]:
    return (given, given) if isinstance(given, int) else given


def _patches(
    x: ag.Array, kernel_size: Extents, dilation: Extents, padding: Extents, stride: Extents
) -> ag.Array:
    (rows, columns), gaps, steps = _pair(kernel_size), _pair(dilation), _pair(stride)
    x = ag.pad(x, [(0, 0), (0, 0), *[(each, each) for each in _pair(padding)]])

    def taps(axis: int, tap: int, count: int) -> slice:
        return slice(
            tap * gaps[axis], x.shape[2 + axis] - (count - 1 - tap) * gaps[axis], steps[axis]
        )

    parts = [
        x[:, :, taps(0, i, rows), taps(1, j, columns)] for i in range(rows) for j in range(columns)
    ]
    return ag.stack(parts, 2).reshape(len(x), x.shape[1] * rows * columns, -1)


@op
def unfold(
    input: Like,
    kernel_size: Extents,
    dilation: Extents = 1,
    padding: Extents = 0,
    stride: Extents = 1,
) -> ag.Array:
    return _patches(t.array(input), kernel_size, dilation, padding, stride)


@op
def fold(
    x: Like,
    output_size: Extents,
    kernel_size: Extents,
    dilation: Extents = 1,
    padding: Extents = 0,
    stride: Extents = 1,
) -> ag.Array:
    """The adjoint of unfold."""
    patches = floats(x)
    shape = (len(patches), patches.shape[1] // math.prod(_pair(kernel_size)), *_pair(output_size))
    _, adjoint = ag.vjp(
        lambda images: _patches(images, kernel_size, dilation, padding, stride),
        ag.zeros(shape, patches.dtype, patches.device),
    )
    return t.array(adjoint(patches)[0], t.array(x).dtype)


@op
def depth_to_space(x: Like, block_size: int, data_format: str = "channels_last") -> ag.Array:
    own, b = t.array(x), block_size
    if is_channels_first(data_format):
        n, _, h, w = own.shape
        return (
            own.reshape(n, -1, b, b, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(n, -1, h * b, w * b)
        )
    n, h, w, _ = own.shape
    return own.reshape(n, h, w, b, b, -1).swapaxes(2, 3).reshape(n, h * b, w * b, -1)


@op
def space_to_depth(x: Like, block_size: int, data_format: str = "channels_last") -> ag.Array:
    own, b = t.array(x), block_size
    if is_channels_first(data_format):
        n, c, h, w = own.shape
        return (
            own.reshape(n, c, h // b, b, w // b, b)
            .transpose(0, 1, 3, 5, 2, 4)
            .reshape(n, -1, h // b, w // b)
        )
    n, h, w, c = own.shape
    return own.reshape(n, h // b, b, w // b, b, c).swapaxes(2, 3).reshape(n, h // b, w // b, -1)
