"""Convolution and pooling."""

import operator
import re
from typing import Any, NamedTuple

import anygpu as ag
from anygpu._front_ends import one_of
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import (
    INFER,
    Function,
    Name,
    Takes,
    alike,
    apply,
    convert_to_tensor,
    require_rank,
    snapshot,
    typed,
)
from anygpu.tf1._graph.nodes import Tensor


def _channel_axis(data_format: str | None) -> int:
    if data_format is not None and not re.fullmatch(r"NC[DHW]*|N[DHW]*C", data_format):
        raise ValueError(f'data_format is "NHWC", "NCHW" or their like, not {data_format!r}')
    return 1 if (data_format or "").startswith("NC") else -1


class _Layout:
    def __init__(self, data_format: str | None) -> None:
        self.axis = _channel_axis(data_format)

    def spatial_part(self, values: Any) -> list[Any]:
        return list(values[2:] if self.axis == 1 else values[1:-1])

    def space(self, role: str, values: Any, x: Any) -> list[int]:
        """Returns a number for each spatial axis. `values` has 1, ndim - 2 or ndim numbers."""
        items = values if hasattr(values, "__len__") else [1 if values is None else values]
        numbers = [operator.index(each) for each in items]
        if len(numbers) not in (1, x.ndim - 2, x.ndim) or min(numbers) < 1:
            raise ValueError(f"{role} needs 1, {x.ndim - 2} or {x.ndim} positive numbers: {values}")
        if len(numbers) < x.ndim:
            return numbers * (x.ndim - 2) if len(numbers) == 1 else numbers
        if numbers[0] != 1 or numbers[self.axis] != 1:
            raise ValueError(f"{role} must be 1 for the batch and the channels, but is {values}")
        return self.spatial_part(numbers)

    def sliding(
        self, strides: Any, padding: Any, dilations: Any, x: ag.Array
    ) -> tuple[Any, Any, Any]:
        """Returns the stride, padding and dilation as ag.nn takes them."""
        if isinstance(padding, str) and padding.upper() in ("SAME", "VALID"):
            widths: Any = padding.lower()
        elif isinstance(padding, list | tuple) and len(padding) == x.ndim:
            if any(padding[0]) or any(padding[self.axis]):
                raise ValueError(f"the padding {padding} must be 0 for the batch and the channels")
            widths = [tuple(pair) for pair in self.spatial_part(padding)]
        else:
            raise ValueError(f'padding is "SAME", "VALID" or a pair for each axis, not {padding!r}')
        return self.space("strides", strides, x), widths, self.space("dilations", dilations, x)

    def as_vague_as(self, result: Tensor, x: Tensor) -> Tensor:
        """A large stride leaves one size under both guesses, but not under all."""
        space = set(self.spatial_part(range(x.shape.rank or 0)))
        return inference.forget(result, space.intersection(inference.unknown_axes(x)))

    def around(self, function: Function, rank: int | None = None) -> Function:
        """Wraps a function of channels-last images, so that it takes and returns this layout."""

        def on_images(x: ag.Array, *others: Any) -> ag.Array:
            require_rank(x, "the input", *((3, 4, 5) if rank is None else (rank,)))
            return ag.moveaxis(function(ag.moveaxis(x, self.axis, -1), *others), -1, self.axis)

        return on_images


def _convolve(
    input: Any,
    filters: Any,
    sliding: tuple[Any, Any, Any],
    data_format: str | None,
    name: Name,
    rank: int | None = None,
    is_depthwise: bool = False,
) -> Tensor:
    layout, (strides, padding, dilations) = _Layout(data_format), snapshot(sliding)

    def convolve(x: ag.Array, kernel: ag.Array) -> ag.Array:
        if kernel.shape[-2] != x.shape[-1]:
            raise ValueError(
                f"{x.shape[-1]} channels need filters for as many, not {kernel.shape[-2]}"
            )
        if is_depthwise:
            kernel = kernel.reshape(*kernel.shape[:-2], 1, -1)
        groups = x.shape[-1] if is_depthwise else 1
        return ag.nn.conv(x, kernel, *layout.sliding(strides, padding, dilations, x), groups=groups)

    pair = [typed("A convolution", x, Takes.FLOATS) for x in alike("Conv", [input, filters])]
    kind = "DepthwiseConv2dNative" if is_depthwise else f"Conv{(pair[1].shape.rank or 4) - 2}D"
    attributes = {"layout": layout, "sliding": (strides, padding, dilations)}
    function = layout.around(convolve, rank)
    result = apply(kind, function, pair, name=name, is_strict=True, attributes=attributes)
    return layout.as_vague_as(result, pair[0])


def convolution(
    input: Any,
    filter: Any = None,
    padding: Any = None,
    strides: Any = None,
    dilation_rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    sliding = strides, padding, one_of(dilation_rate=dilation_rate, dilations=dilations)
    return _convolve(input, one_of(filter=filter, filters=filters), sliding, data_format, name)


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: object = None,
    data_format: str | None = None,
    name: Name = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    x = one_of(value=value, input=input)
    return _convolve(x, filters, (stride, padding, dilations), data_format, name, 3)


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
    kernel = one_of(filter=filter, filters=filters)
    return _convolve(input, kernel, (strides, padding, dilations), data_format, name, 4)


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: Name = None,
    filters: Any = None,
) -> Tensor:
    kernel = one_of(filter=filter, filters=filters)
    return _convolve(input, kernel, (strides, padding, dilations), data_format, name, 5)


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: Name = None) -> Tensor:
    return _convolve(value, filters, (1, padding, rate), None, name, 4)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    sliding = strides, padding, one_of(rate=rate, dilations=dilations)
    return _convolve(input, filter, sliding, data_format, name, is_depthwise=True)


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: Name = None,
) -> Tensor:
    return depthwise_conv2d(input, filter, strides, padding, None, name, data_format, dilations)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    planes = depthwise_conv2d(
        input, depthwise_filter, strides, padding, rate, None, data_format, dilations
    )
    mixing = convert_to_tensor(pointwise_filter, planes.dtype)
    if mixing.shape and not set(mixing.shape.as_list()[:-2]) <= {1, None}:
        raise ValueError(f"separable_conv2d: the pointwise filter {mixing} must be 1x1")
    return _convolve(planes, mixing, (1, "VALID", 1), data_format, name)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = None,
    name: Name = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    layout = _Layout(data_format)
    strides, padding, dilations = snapshot([strides, padding, dilations])

    def transposed(x: ag.Array, kernel: ag.Array, sizes: Any) -> ag.Array:
        fits_batch = len(sizes) == x.ndim and sizes[0] in (len(x), -1)
        if not fits_batch or sizes[layout.axis] != kernel.shape[-2]:
            raise ValueError(
                f"the output_shape {sizes} must have {x.ndim} sizes, with the input's batch of "
                f"{len(x)} and the filter's {kernel.shape[-2]} channels"
            )
        sliding = layout.sliding(strides, padding, dilations, x)
        return ag.nn.conv_transpose(x, kernel, *sliding, output_size=layout.spatial_part(sizes))

    operands = [one_of(value=value, input=input), one_of(filter=filter, filters=filters)]
    pair = alike("conv2d_transpose", operands)
    typed("conv2d_transpose", pair[0], Takes.FLOATS)
    known, shape = inference.known_elements(convert_to_tensor(output_shape)), INFER
    if known is not None and len(known) == pair[1].shape.rank:
        shape = [None if each == -1 else each for each in known]
        shape[layout.axis] = pair[1].shape[-2]
    options = {
        "shape": shape,
        "attributes": {"layout": layout, "sliding": (strides, padding, dilations)},
    }
    return apply(
        "Conv2DBackpropInput", layout.around(transposed), pair, output_shape, name=name, **options
    )


conv1d_transpose = conv3d_transpose = conv2d_transpose


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: Any, padding: str, name: Name = None
) -> Tensor:
    return conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: Name = None,
) -> Tensor:
    sliding = strides, padding, data_format
    return conv2d_transpose(out_backprop, filter, input_sizes, *sliding, name, dilations=dilations)


def _pool(
    kind: str,
    input: Any,
    window: Any,
    sliding: tuple[Any, Any, Any],
    data_format: str | None,
    name: Name,
    rank: int | None,
) -> Tensor:
    layout, (strides, padding, dilations) = _Layout(data_format), snapshot(sliding)
    function = ag.nn.max_pool if kind == "MaxPool" else ag.nn.avg_pool

    def pooled(x: ag.Array, sizes: Any, steps: Any) -> Any:
        sliding = layout.sliding(steps, padding, dilations, x)
        return function(x, layout.space("ksize", sizes, x), *sliding)

    if not isinstance(padding, str):
        raise ValueError(f'{kind}: the padding is "SAME" or "VALID", not {padding!r}')
    x = typed(kind, input, Takes.NUMBERS if kind == "MaxPool" else Takes.FLOATS)
    options = {
        "is_strict": True,
        "attributes": {"layout": layout, "sliding": (strides, padding, dilations)},
    }
    result = apply(kind, layout.around(pooled, rank), [x], window, strides, name=name, **options)
    return layout.as_vague_as(result, x)


def _pooling(kind: str) -> Function:
    """Makes a pooling function for one to three spatial axes."""

    def op(
        value: Any = None,
        ksize: Any = None,
        strides: Any = None,
        padding: Any = None,
        data_format: str | None = None,
        name: Name = None,
        input: Any = None,
    ) -> Tensor:
        if ksize is None or strides is None:
            raise TypeError(f"{kind}: needs ksize and strides")
        x = one_of(value=value, input=input)
        return _pool(kind, x, ksize, (strides, padding, 1), data_format, name, None)

    return op


max_pool = max_pool1d = max_pool2d = max_pool3d = _pooling("MaxPool")
avg_pool = avg_pool1d = avg_pool2d = avg_pool3d = _pooling("AvgPool")


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: Name = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f'pool: pooling_type is "MAX" or "AVG", not {pooling_type!r}')
    rates = one_of(dilation_rate=dilation_rate, dilations=dilations)
    if padding == "SAME" and rates is not None and max(rates) > 1:
        raise ValueError('pool: a dilation_rate above 1 needs the padding "VALID"')
    kind, sliding = f"{pooling_type.title()}Pool", (strides, padding, rates)
    return _pool(kind, input, window_shape, sliding, data_format, name, len(window_shape) + 2)


class MaxPoolWithArgmax(NamedTuple):
    output: Any
    argmax: Any


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    Targmax: Any = None,
    name: Name = None,
    include_batch_in_index: bool = False,
) -> MaxPoolWithArgmax:
    layout, own = _Layout("NHWC"), Targmax or "int64"

    def indices(x: ag.Array, largest: ag.Array) -> ag.Array:
        def windows_of(y: ag.Array) -> ag.Array:
            sliding = layout.sliding(strides, padding, 1, y)
            return ag.nn.sliding_windows(y, layout.space("ksize", ksize, y), *sliding)

        # They count from 1 here, so that the padding is 0.
        numbers = ag.arange(1, x.size + 1, dtype="int32", device=x.device).reshape(x.shape)
        numbers = windows_of(numbers if include_batch_in_index else numbers[:1])
        is_best = (windows_of(x) == largest[..., None, None]) & (numbers > 0)
        return ag.min(ag.where(is_best, numbers, x.size), (4, 5)) - 1

    x = convert_to_tensor(input)
    output = max_pool(x, ksize, strides, padding, name=name)
    argmax = apply("ArgMaxPool", indices, [x, output], dtype=own, shape=output.shape)
    return MaxPoolWithArgmax(output, argmax)
