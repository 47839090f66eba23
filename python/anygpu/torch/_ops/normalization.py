"""Softmax, and batch, layer and group normalization."""

import math
from typing import Any

import torch

import anygpu as ag
from anygpu.torch._conversion import Format, to_arrays, to_tensors
from anygpu.torch._dispatch import Function, kernel, rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import along, axes_of
from anygpu.torch._ops.backward import masked
from anygpu.torch._storage import read, write

Optional = ag.Array | None
Axes = tuple[int, ...]


def _softmax(name: str, function: Function, derivative: Function) -> None:
    @rule(name, Format.SUGGESTED)
    def forward(x: ag.Array, dim: int, half_to_float: bool) -> ag.Array:
        if x.dtype.kind != "f":
            raise RuntimeError(f"softmax needs floating point numbers, not {x.dtype}")
        x = widened(x) if half_to_float else x
        return x if x.size == 0 else ag.asarray(function(x, axes_of(x, dim)))

    @rule(f"{name}_backward_data", Format.SUGGESTED)
    def backward(g: ag.Array, y: ag.Array, dim: int, dtype: ag.DType) -> ag.Array:
        def total(x: ag.Array) -> ag.Array:
            return ag.sum(x, axes_of(y, dim), keepdims=True)

        return cast(derivative(widened(g), widened(y), total), dtype)


_softmax("_softmax", ag.nn.softmax, lambda g, y, total: y * (g - total(g * y)))
_softmax("_log_softmax", ag.nn.log_softmax, lambda g, y, total: g - ag.exp(y) * total(g))


def _affine(x: ag.Array, weight: Optional, bias: Optional) -> ag.Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _standardizing_gradient(
    g: ag.Array, standard: ag.Array, scale: ag.Array, axes: Axes
) -> ag.Array:
    mean, slope = (ag.mean(each, axes, keepdims=True) for each in (g, g * standard))
    return (g - mean - standard * slope) * scale


def _per_channel(x: ag.Array, *vectors: Optional) -> list[Any]:
    for each in vectors:
        if each is not None and each.size != x.shape[1]:
            raise RuntimeError(
                f"expected {x.shape[1]} elements, one for each channel, not {each.size}"
            )
    return [None if each is None else along(widened(each), 1, x.ndim) for each in vectors]


def _sample_axes(x: ag.Array) -> Axes:
    return (0, *range(2, x.ndim))


@kernel("native_batch_norm _native_batch_norm_legit")
def batch_norm(*arguments: Any) -> Any:
    """It updates the running statistics, although PyTorch's schema does not say so."""
    tensor, _, _, running_mean, running_var, training, momentum, epsilon = arguments
    x, weight, bias, mean, variance = map(to_arrays, arguments[:5])
    wide, (weight, bias, mean, variance) = widened(x), _per_channel(x, weight, bias, mean, variance)
    saved = ag.zeros(0, wide.dtype), ag.zeros(0, wide.dtype)
    if training:
        mean, variance = ag.nn.moments(wide, _sample_axes(x), keepdims=True)
        saved = ag.ravel(mean), ag.ravel(ag.rsqrt(variance + epsilon))
        count = x.size // max(x.shape[1], 1)
        _average_into(running_mean, mean, momentum)
        _average_into(
            running_var, variance * (count / (count - 1) if count > 1 else math.nan), momentum
        )
    elif mean is None or variance is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    y = cast(_affine((wide - mean) * ag.rsqrt(variance + epsilon), weight, bias), x.dtype)
    return to_tensors(y, (tensor,), Format.SUGGESTED), *to_tensors(saved)


def _average_into(running: torch.Tensor | None, value: ag.Array, momentum: float) -> None:
    if running is not None:
        old = widened(read(running))
        write(running, old * (1 - momentum) + ag.reshape(value, old.shape) * momentum)


kernel("_native_batch_norm_legit.no_stats")(
    lambda x, weight, bias, *options: batch_norm(x, weight, bias, None, None, *options)
)


@rule("native_batch_norm_backward", Format.SUGGESTED)
def batch_norm_backward(
    g: ag.Array,
    x: ag.Array,
    weight: Optional,
    running_mean: Optional,
    running_var: Optional,
    saved_mean: Optional,
    saved_scale: Optional,
    training: bool,
    epsilon: float,
    wanted: list[bool],
) -> Any:
    statistics = (saved_mean, saved_scale) if training else (running_mean, running_var)
    mean, spread, factor = _per_channel(x, *statistics, weight)
    scale = spread if training else ag.rsqrt(spread + epsilon)
    g, axes, standard = widened(g), _sample_axes(x), (widened(x) - mean) * scale
    scale = _affine(scale, factor, None)
    # The input's gradient needs the same two sums as the parameters', so one pass serves all.
    slope, total = (ag.sum(each, axes, keepdims=True) for each in (g * standard, g))
    share = x.shape[1] / max(x.size, 1)
    of_input = (g - total * share - standard * (slope * share) if training else g) * scale
    dtype = (x if weight is None else weight).dtype
    of_weight, of_bias = (cast(ag.ravel(each), dtype) for each in (slope, total))
    return masked((cast(of_input, x.dtype), of_weight, of_bias), wanted)


def _last_axes(x: ag.Array, shape: list[int], *parameters: Optional) -> Axes:
    given = [x.shape[-len(shape) :], *(each.shape for each in parameters if each is not None)]
    if not shape or any(each != tuple(shape) for each in given):
        raise RuntimeError(
            f"Given normalized_shape={shape}, expected an input that ends with that shape and "
            f"parameters that have it, but got {given}"
        )
    return tuple(range(x.ndim - len(shape), x.ndim))


@rule("native_layer_norm")
def layer_norm(
    x: ag.Array, shape: list[int], weight: Optional, bias: Optional, epsilon: float
) -> Any:
    mean, variance = ag.nn.moments(x, _last_axes(x, shape, weight, bias), keepdims=True)
    scale = ag.rsqrt(variance + epsilon)
    return cast(_affine((x - mean) * scale, weight, bias), x.dtype), mean, scale


@rule("native_layer_norm_backward")
def layer_norm_backward(
    g: ag.Array,
    x: ag.Array,
    shape: list[int],
    mean: ag.Array,
    scale: ag.Array,
    weight: Optional,
    bias: Optional,
    wanted: list[bool],
) -> Any:
    axes, g, standard = _last_axes(x, shape), widened(g), (widened(x) - mean) * scale
    of_input = _standardizing_gradient(_affine(g, weight, None), standard, scale, axes)
    of_parameters = (
        None if like is None else cast(ag.sum(each, tuple(range(axes[0]))), like.dtype)
        for each, like in ((g * standard, weight), (g, bias))
    )
    return masked((cast(of_input, x.dtype), *of_parameters), wanted)


def _in_groups(x: ag.Array, groups: int) -> ag.Array:
    """[batch, groups, channels, space...]"""
    if x.shape[1] % groups:
        raise RuntimeError(f"Expected {x.shape[1]} channels to be divisible by {groups} groups")
    return ag.reshape(widened(x), (len(x), groups, x.shape[1] // groups, *x.shape[2:]))


@rule("native_group_norm", Format.SUGGESTED)
def group_norm(x: ag.Array, weight: Optional, bias: Optional, *options: Any) -> Any:
    groups, epsilon = options[-2:]  # the others repeat the shape
    grouped = _in_groups(x, groups)
    mean, variance = ag.nn.moments(grouped, tuple(range(2, grouped.ndim)), keepdims=True)
    scale = ag.rsqrt(variance + epsilon)
    y = _affine(ag.reshape((grouped - mean) * scale, x.shape), *_per_channel(x, weight, bias))
    return cast(y, x.dtype), *(ag.reshape(each, (len(x), groups)) for each in (mean, scale))


@rule("native_group_norm_backward", Format.SUGGESTED)
def group_norm_backward(
    g: ag.Array, x: ag.Array, mean: ag.Array, scale: ag.Array, weight: Optional, *options: Any
) -> Any:
    groups, wanted = options[-2:]
    mean, scale = (each[(..., *[None] * (x.ndim - 1))] for each in (mean, scale))
    g, standard = widened(g), (_in_groups(x, groups) - mean) * scale
    scaled = _in_groups(_affine(g, *_per_channel(x, weight, None)), groups)
    of_input = _standardizing_gradient(scaled, standard, scale, tuple(range(2, x.ndim + 1)))
    dtype = (x if weight is None else weight).dtype
    of_weight, of_bias = (
        cast(ag.sum(each, _sample_axes(x)), dtype)
        for each in (g * ag.reshape(standard, x.shape), g)
    )
    return masked((ag.reshape(cast(of_input, x.dtype), x.shape), of_weight, of_bias), wanted)


@rule("_weight_norm_interface_backward")
def weight_norm_backward(
    g: ag.Array, v: ag.Array, length: ag.Array, norms: ag.Array, dim: int
) -> Any:
    others = tuple(axis for axis in range(v.ndim) if axis != dim)
    direction = widened(v) / norms
    of_length = ag.sum(widened(g) * direction, others, keepdims=True)
    of_v = (g - direction * of_length) * (length / norms)
    return cast(of_v, v.dtype), ag.reshape(cast(of_length, length.dtype), length.shape)
