"""Losses, normalisation and attention."""

import weakref
from collections.abc import Sequence
from typing import Any

from keras.src.backend import config

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.indices import integer_array
from anygpu.keras.backend.labels import checked_labels
from anygpu.keras.backend.tensor import Like, floats, op


@op
def one_hot(
    x: Like, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> ag.Array:
    if sparse:
        raise ValueError("Unsupported value `sparse=True` with the anygpu backend")
    hits = ag.nn.one_hot(integer_array(x), int(num_classes), t.standardize_dtype(dtype))
    return ag.moveaxis(hits, -1, axis)


@op
def multi_hot(
    x: Like, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> ag.Array:
    return t.array(one_hot(x, num_classes, axis, dtype, sparse)).max(int(t.array(x).ndim > 1))


def _check_same_shape(target: ag.Array, output: ag.Array) -> None:
    if target.shape != output.shape:
        raise ValueError(
            "Arguments `target` and `output` must have the same shape, not "
            f"{target.shape} and {output.shape}"
        )


def _clipped(probabilities: ag.Array) -> ag.Array:
    return ag.clip(probabilities, config.epsilon(), 1 - config.epsilon())


@op
def categorical_crossentropy(
    target: Like, output: Like, from_logits: bool = False, axis: int = -1
) -> ag.Array:
    scores = floats(output)
    targets = t.array(target, scores.dtype)
    _check_same_shape(targets, scores)
    if scores.ndim < 1:
        raise ValueError("Arguments `target` and `output` must be at least rank 1")
    if from_logits:
        return ag.nn.cross_entropy(scores, targets, axis)
    return -ag.sum(targets * ag.log(_clipped(scores / scores.sum(axis, keepdims=True))), axis)


def sparse_categorical_crossentropy(
    target: Like, output: Like, from_logits: bool = False, axis: int = -1
) -> Any:
    labels, scores = t.array(target), floats(output)
    if scores.ndim < 1:
        raise ValueError("Argument `output` must be at least rank 1")
    if labels.ndim == scores.ndim and labels.shape[axis] == 1:
        labels = labels.squeeze(axis)
    if labels.shape != ag.moveaxis(scores, axis, -1).shape[:-1]:
        raise ValueError(
            "Arguments `target` and `output` must have the same shape up until the last "
            f"dimension, not {labels.shape} and {scores.shape}"
        )
    labels = checked_labels(labels, scores.shape[axis], "sparse_categorical_crossentropy")
    return categorical_crossentropy(
        one_hot(labels, scores.shape[axis], axis, scores.dtype), scores, from_logits, axis
    )


@op
def binary_crossentropy(target: Like, output: Like, from_logits: bool = False) -> ag.Array:
    scores = floats(output)
    targets = t.array(target, scores.dtype)
    _check_same_shape(targets, scores)
    if from_logits:
        return ag.nn.binary_cross_entropy(scores, targets)
    return -(targets * ag.log(_clipped(scores)) + (1 - targets) * ag.log(1 - _clipped(scores)))


@op
def psnr(x1: Like, x2: Like, max_val: Like) -> ag.Array:
    a, b = t.arrays(x1, x2, at_least=float)
    if a.shape != b.shape:
        raise ValueError(f"Input shapes {a.shape} and {b.shape} must match for PSNR calculation")
    return 20 * ag.log10(t.array(max_val, a.dtype)) - 10 * ag.log10(ag.mean((a - b) ** 2))


class _Moment(t.Tensor):
    """A mean or a variance that remembers its source, so that batch norm can recognise it."""

    def __init__(self, array: ag.Array, source: t.Tensor, axes: Sequence[int]) -> None:
        super().__init__(array)
        self.source, self.axes = weakref.ref(source), {each % source.ndim for each in axes}


class _Mean(_Moment): ...


class _Variance(_Moment): ...


@op
def moments(
    x: Like, axes: Sequence[int], keepdims: bool = False, synchronized: bool = False
) -> tuple[Any, ...]:
    if synchronized:
        raise NotImplementedError("synchronized=True is not supported with the anygpu backend")
    own = floats(x)
    mean, variance = ag.nn.moments(own, axes, keepdims)
    if own.dtype is not mean.dtype:
        limit = ag.finfo(own).max
        return tuple(ag.clip(each, -limit, limit).astype(own.dtype) for each in (mean, variance))
    if isinstance(x, t.Tensor) and isinstance(axes, list | tuple):
        return _Mean(mean, x, axes), _Variance(variance, x, axes)
    return mean, variance


def _are_batch_moments(x: Like, mean: Like, variance: Like, axis: int) -> bool:
    """Whether these are what moments() returned for x, over all axes but the given one."""
    if not (isinstance(mean, _Mean) and isinstance(variance, _Variance) and mean.axes):
        return False
    others = set(range(x.ndim)) - {axis % x.ndim}
    return all(each.source() is x and each.axes == others for each in (mean, variance))


@op
def batch_normalization(
    x: Like,
    mean: Like,
    variance: Like,
    axis: int,
    offset: Like = None,
    scale: Like = None,
    epsilon: float = 1e-3,
) -> ag.Array:
    """Uses the engine's batch norm if the moments are x's own, as in Keras's layer in training.

    Its gradient takes fewer passes over the data, and the compiler computes the moments only once.
    """
    own, *statistics = t.arrays(
        x, mean, variance, 0 if offset is None else offset, 1 if scale is None else scale
    )
    shape = [1] * own.ndim
    shape[axis] = -1
    means, variances, bias, gain = (each.reshape(shape) for each in statistics)
    if _are_batch_moments(x, mean, variance, axis) and t.is_number(epsilon):
        return ag.nn.batch_norm(own, epsilon, axis)[0] * gain + bias
    return (own - means) * (gain * ag.rsqrt(variances + epsilon)) + bias


@op
def dot_product_attention(
    query: Like,
    key: Like,
    value: Like,
    bias: Like = None,
    mask: Like = None,
    scale: Like = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> ag.Array:
    """`is_causal` aligns the first query with the first key. `flash_attention` is only a hint."""
    parts = t.arrays(query, key, value)
    if any(each.ndim != 4 for each in parts):
        raise ValueError(
            f"`dot_product_attention` only supports 4D inputs, not {[each.shape for each in parts]}"
        )
    q, k, v = (ag.swapaxes(each, 1, 2) for each in parts)
    if scale is not None and not t.is_number(scale):  # a tensor, which may need its gradient
        q, scale = q * t.array(scale, q.dtype), 1
    wide = ag.result_type(q, ag.float32)
    result = ag.nn.attention(
        q,
        k,
        v,
        None if mask is None else t.array(mask, "bool"),
        is_causal,
        diagonal=0 if is_causal else None,
        scale=scale,
        bias=None if bias is None else t.array(bias, wide),
        soft_cap=attn_logits_soft_cap,
        mask_value=0.7 * ag.finfo(wide).min,  # as in JAX, a query that sees no key averages all
    )
    return ag.swapaxes(result, 1, 2)
