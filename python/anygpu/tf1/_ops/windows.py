"""Convolution and pooling."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, alike, apply, either
from anygpu.tf1._graph.nodes import Tensor


class _Layout:
    def __init__(self, data_format: str | None) -> None:
        self.axis = 1 if (data_format or "").startswith("NC") else -1

    def space(self, values: Any, x: ag.Array) -> Any:
        """Of a list that may have an entry for the batch and one for the channels."""
        if values is None or isinstance(values, int):
            return values or 1
        if len(values) != x.ndim:
            return list(values)
        return list(values[2:] if self.axis == 1 else values[1:-1])

    def padding(self, padding: Any, x: ag.Array) -> Any:
        if isinstance(padding, str):
            return padding.lower()
        return [tuple(pair) for pair in self.space(padding, x)]

    def around(self, function: Function) -> Function:
        """The engine's images have their channels last."""
        return lambda x, *others: ag.moveaxis(
            function(ag.moveaxis(x, self.axis, -1), *others), -1, self.axis
        )


def convolution(
    input: Any,
    filter: Any = None,
    padding: Any = "VALID",
    strides: Any = None,
    dilation_rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
    filters: Any = None,
    is_depthwise: bool = False,
) -> Tensor:
    layout = _Layout(data_format)

    def convolve(x: ag.Array, kernel: ag.Array) -> ag.Array:
        if kernel.shape[-2] != x.shape[-1]:
            raise ValueError(
                f"{x.shape[-1]} channels need filters for as many, not {kernel.shape[-2]}"
            )
        if is_depthwise:
            kernel = kernel.reshape(*kernel.shape[:-2], 1, -1)
        sliding = (
            layout.space(strides, x),
            layout.padding(padding, x),
            layout.space(dilation_rate, x),
        )
        return ag.nn.conv(x, kernel, *sliding, x.shape[-1] if is_depthwise else 1)

    pair = alike("Conv", [input, either(filter, filters)])
    kind = "DepthwiseConv2dNative" if is_depthwise else f"Conv{(pair[1].shape.rank or 4) - 2}D"
    return apply(kind, layout.around(convolve), pair, name=name, is_strict=True)


def conv1d(
    value: Any,
    filters: Any,
    stride: Any,
    padding: str,
    use_cudnn_on_gpu: object = None,
    data_format: str | None = None,
    name: Name = None,
) -> Tensor:
    return convolution(value, filters, padding, stride, None, name, data_format)


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: Name = None,
    filters: Any = None,
) -> Tensor:
    return convolution(input, filter, padding, strides, dilations, name, data_format, filters)


def conv3d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: Name = None,
) -> Tensor:
    return convolution(input, filter, padding, strides, dilations, name, data_format)


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: Name = None) -> Tensor:
    return convolution(value, filters, padding, None, rate, name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
) -> Tensor:
    return convolution(input, filter, padding, strides, rate, name, data_format, is_depthwise=True)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
) -> Tensor:
    planes = depthwise_conv2d(input, depthwise_filter, strides, padding, rate, None, data_format)
    return convolution(planes, pointwise_filter, name=name, data_format=data_format)


def conv2d_transpose(
    value: Any,
    filter: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NHWC",
    name: Name = None,
) -> Tensor:
    layout = _Layout(data_format)

    def spread(x: ag.Array, kernel: ag.Array, extents: Any) -> ag.Array:
        def convolve(images: ag.Array) -> ag.Array:
            return ag.nn.conv(images, kernel, layout.space(strides, x), layout.padding(padding, x))

        shape = len(x), *layout.space(extents, x), kernel.shape[-2]
        result, adjoint = ag.vjp(convolve, ag.zeros(shape, x.dtype, x.device))
        if result.shape != x.shape:
            raise ValueError(f"an output_shape of {extents} needs an input of {result.shape}")
        images: ag.Array = adjoint(x)[0]
        return images

    pair = alike("conv2d_transpose", [value, filter])
    return apply("Conv2DBackpropInput", layout.around(spread), pair, output_shape, name=name)


conv3d_transpose = conv2d_transpose


def _pooling(kind: str, function: Function) -> Function:
    def op(
        value: Any = None,
        ksize: Any = None,
        strides: Any = None,
        padding: str = "VALID",
        data_format: str | None = None,
        name: Name = None,
        input: Any = None,
    ) -> Tensor:
        layout = _Layout(data_format)

        def pooled(x: ag.Array, window: Any, steps: Any) -> Any:
            for each in (window, steps):
                if (
                    isinstance(each, list)
                    and len(each) == x.ndim
                    and each[0] * each[layout.axis] > 1
                ):
                    raise ValueError("pooling cannot span the batch or the channels")
            return function(x, layout.space(window, x), layout.space(steps, x), padding.lower())

        settings = (list(each) if isinstance(each, tuple) else each for each in (ksize, strides))
        return apply(
            kind,
            layout.around(pooled),
            [either(value, input)],
            *settings,
            name=name,
            is_strict=True,
        )

    return op


max_pool = max_pool2d = max_pool3d = _pooling("MaxPool", ag.nn.max_pool)
avg_pool = avg_pool2d = avg_pool3d = _pooling("AvgPool", ag.nn.avg_pool)


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    strides: Any = None,
    name: Name = None,
    data_format: str | None = None,
) -> Any:
    function = {"MAX": max_pool, "AVG": avg_pool}[pooling_type]
    return function(input, window_shape, strides, padding, data_format, name)
