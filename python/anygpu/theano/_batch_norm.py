"""theano.tensor.nnet.bn."""

import math
from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import zero_grad

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.theano._native import Native, tensor_type


def _reduced_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    named = {"per-activation": [0], "spatial": [0, *range(2, ndim)]}
    chosen = named.get(axes, ()) if isinstance(axes, str) else sorted(map(int, axes))
    if not chosen or not 0 <= chosen[0] <= chosen[-1] < ndim:
        raise ValueError(
            f'batch normalization: axes is "per-activation", "spatial" or some of {ndim} axes, '
            f"not {axes}"
        )
    return tuple(chosen)


def _aligned(parameters: Sequence[Any], axes: Sequence[int], ndim: int) -> list[Any]:
    """Makes parameters broadcast. They have all the axes, or else those that are not reduced."""
    tensors = [pt.as_tensor_variable(x) for x in parameters]
    if {x.ndim for x in tensors} not in ({ndim}, {ndim - len(axes)}):
        raise ValueError(
            f"batch normalization: all parameters must have {ndim} axes, or all {ndim - len(axes)}"
        )
    widen = pt.expand_dims if tensors[0].ndim < ndim else _declared_broadcastable
    return [widen(x, axes) for x in tensors]


def _declared_broadcastable(x: Any, axes: Sequence[int]) -> Any:
    return pt.specify_broadcastable(x, *axes)


# Pickled graphs hold its name and arguments.
def _normalized(axes: tuple[int, ...], epsilon: float, x: ag.Array) -> list[ag.Array]:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    moved = ag.permute_dims(x, [*axes, *kept])
    channels = math.prod(x.shape[axis] for axis in kept)
    flat = moved.reshape(*moved.shape[: len(axes)], channels)
    result, mean, variance = ag.nn.batch_norm(flat, epsilon)
    shape = [size if axis in kept else 1 for axis, size in enumerate(x.shape)]
    result = ag.moveaxis(result.reshape(moved.shape), list(range(x.ndim)), [*axes, *kept])
    return [result, mean.reshape(shape), variance.reshape(shape)]


def batch_normalization_train(
    inputs: Any,
    gamma: Any,
    beta: Any,
    axes: Any = "per-activation",
    epsilon: float = 1e-4,
    running_average_factor: Any = 0.1,
    running_mean: Any = None,
    running_var: Any = None,
) -> tuple[Any, ...]:
    """Returns the result, the mean, the inverse deviation, and the new running averages if any."""
    if (running_mean is None) != (running_var is None):
        raise ValueError("batch normalization: give both running_mean and running_var, or neither")
    x, given_axes = pt.as_tensor_variable(inputs), pt.as_tensor_variable(gamma).ndim
    axes = _reduced_axes(axes, x.ndim)
    running = [] if running_mean is None else [running_mean, running_var]
    gamma, beta, *running = _aligned([gamma, beta, *running], axes, x.ndim)
    moment = tensor_type(x.dtype, [i in axes or one for i, one in enumerate(x.broadcastable)])
    op = Native(_normalized, (axes, float(epsilon)), [Need.DEVICE], [x.type, moment, moment])
    normalized, *moments = op(x)
    mean, variance = map(zero_grad, moments)  # as in Theano, only the result passes gradients on
    statistics = [mean, 1 / pt.sqrt(variance + pt.constant(epsilon, dtype=x.dtype))]
    if running:
        count = pt.prod([x.shape[axis] for axis in axes]).astype(x.dtype)
        share = pt.cast(running_average_factor, x.dtype)
        news = mean, variance * count / (count - 1)
        statistics += [old + share * (new - old) for old, new in zip(running, news, strict=True)]
    if given_axes < x.ndim:
        statistics = [pt.squeeze(each, axes) for each in statistics]
    return normalized * gamma + beta, *statistics


def batch_normalization_test(
    inputs: Any,
    gamma: Any,
    beta: Any,
    mean: Any,
    var: Any,
    axes: Any = "per-activation",
    epsilon: float = 1e-4,
) -> Any:
    x = pt.as_tensor_variable(inputs)
    gamma, beta, mean, var = _aligned([gamma, beta, mean, var], _reduced_axes(axes, x.ndim), x.ndim)
    return (x - mean) * (gamma / pt.sqrt(var + pt.constant(epsilon, dtype=var.dtype))) + beta
