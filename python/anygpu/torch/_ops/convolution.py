"""Convolutions, forward and transposed."""

from typing import Any

import anygpu as ag
from anygpu.torch._conversion import Format, to_arrays, to_tensors
from anygpu.torch._dispatch import kernel, rule
from anygpu.torch._dtypes import cast, same_dtype, widened
from anygpu.torch._evaluation import before_product
from anygpu.torch._ops.axes import along, for_each_axis, to_channels_first, to_channels_last
from anygpu.torch._ops.backward import gradients, masked


def _convolve(
    x: ag.Array,
    weight: ag.Array,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> ag.Array:
    rank = weight.ndim - 2
    channels = weight.shape[0] if transposed else weight.shape[1] * groups
    if x.ndim != weight.ndim or x.shape[1] != channels:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {list(weight.shape)}, expected input"
            f"{list(x.shape)} to have {weight.ndim} dimensions and {channels} channels"
        )
    stride, padding, dilation, extra = (
        for_each_axis(each, rank) for each in (stride, padding, dilation, output_padding)
    )
    images, filters = to_channels_last(x), ag.permute_dims(weight, (*range(2, rank + 2), 1, 0))
    if not transposed:
        return to_channels_first(ag.nn.conv(images, filters, stride, padding, dilation, groups))
    sizes, widths = [], []
    for i in range(rank):
        span = dilation[i] * (weight.shape[2 + i] - 1) + 1
        sizes.append((x.shape[2 + i] - 1) * stride[i] + span - 2 * padding[i] + extra[i])
        widths.append((padding[i], padding[i]))
        # Output padding beyond a stride stands for inputs that are zero.
        if missing := extra[i] // stride[i]:
            images = ag.pad(images, [(0, missing * (axis == i + 1)) for axis in range(x.ndim)])
    spread = ag.nn.conv_transpose(images, filters, stride, widths, dilation, groups, sizes)
    return to_channels_first(spread)


@rule("convolution", Format.IMAGES, is_product=True)
def convolution(x: ag.Array, weight: ag.Array, bias: ag.Array | None, *options: Any) -> ag.Array:
    same_dtype(x, weight, bias)
    y = _convolve(x, weight, *options)
    if bias is None:
        return cast(y, x.dtype)
    if bias.shape != y.shape[1:2]:
        raise RuntimeError(f"expected a bias of {y.shape[1]} elements, not of shape {bias.shape}")
    return cast(widened(y) + along(bias, 1, y.ndim), x.dtype)


rule("_convolution", Format.IMAGES, is_product=True)(
    lambda *arguments: convolution(*arguments[:9])  # the others choose among cuDNN's algorithms
)


@kernel("convolution_backward")
def convolution_backward(g: Any, x: Any, weight: Any, _bias_size: Any, *options: Any) -> Any:
    before_product()
    cotangent, images, filters = to_arrays([g, x, weight])
    parts = gradients(lambda *pair: _convolve(*pair, *options[:-1]), cotangent, images, filters)
    of_bias = ag.sum(cotangent, (0, *range(2, cotangent.ndim)))
    of_input, of_weight, of_bias = masked((*parts, of_bias), options[-1])
    return (
        to_tensors(of_input, (x, weight), Format.IMAGES),
        to_tensors(of_weight, (weight,), Format.SUGGESTED),
        to_tensors(of_bias),
    )
