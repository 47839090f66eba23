"""Losses, normalisation and attention."""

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


def _clipped(chances: ag.Array) -> ag.Array:
    return ag.clip(chances, config.epsilon(), 1 - config.epsilon())


@op
def categorical_crossentropy(
    target: Like, output: Like, from_logits: bool = False, axis: int = -1
) -> ag.Array:
    scores = floats(output)
    shares = t.array(target, scores.dtype)
    _check_same_shape(shares, scores)
    if scores.ndim < 1:
        raise ValueError("Arguments `target` and `output` must be at least rank 1")
    if from_logits:
        return ag.nn.cross_entropy(scores, shares, axis)
    return -ag.sum(shares * ag.log(_clipped(scores / scores.sum(axis, keepdims=True))), axis)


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
    shares = t.array(target, scores.dtype)
    _check_same_shape(shares, scores)
    if from_logits:
        return ag.nn.binary_cross_entropy(scores, shares)
    return -(shares * ag.log(_clipped(scores)) + (1 - shares) * ag.log(1 - _clipped(scores)))


@op
def psnr(x1: Like, x2: Like, max_val: Like) -> ag.Array:
    a, b = t.arrays(x1, x2, at_least=float)
    if a.shape != b.shape:
        raise ValueError(f"Input shapes {a.shape} and {b.shape} must match for PSNR calculation")
    return 20 * ag.log10(t.array(max_val, a.dtype)) - 10 * ag.log10(ag.mean((a - b) ** 2))


def _accurate_mean(x: ag.Array, axes: Sequence[int], keepdims: bool) -> ag.Array:
    """Measured from zero, its rounding could exceed the spread that a normalization divides by."""
    if x.size == 0:
        return x.mean(axes, keepdims=keepdims)
    corner = tuple(slice(size) for size in x.mean(axes, keepdims=True).shape)
    origin = ag.stop_gradient(ag.where(ag.isfinite(x[corner]), x[corner], 0))
    distance = (x - origin).mean(axes, keepdims=keepdims)
    return origin.reshape(distance.shape) + distance


@op
def moments(
    x: Like, axes: Sequence[int], keepdims: bool = False, synchronized: bool = False
) -> tuple[ag.Array, ...]:
    if synchronized:
        raise NotImplementedError("synchronized=True is not supported with the anygpu backend")
    own = floats(x)
    wide = own.astype(ag.result_type(own, ag.float32))
    parts = _accurate_mean(wide, axes, keepdims), wide.var(axes, keepdims=keepdims)
    limit = ag.finfo(own).max
    return (
        parts
        if own.dtype is wide.dtype
        else tuple(ag.clip(each, -limit, limit).astype(own.dtype) for each in parts)
    )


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
    own, *statistics = t.arrays(
        x, mean, variance, 0 if offset is None else offset, 1 if scale is None else scale
    )
    shape = [1] * own.ndim
    shape[axis] = -1
    centre, spread, bias, gain = (each.reshape(shape) for each in statistics)
    return (own - centre) * (gain * ag.rsqrt(spread + epsilon)) + bias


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
    q, k, v = (
        ag.swapaxes(ag.repeat(each, parts[0].shape[2] // each.shape[2], 2), 1, 2) for each in parts
    )
    scores = (q @ k.mT).astype(ag.result_type(q, ag.float32))
    scores = scores * t.array(q.shape[-1] ** -0.5 if scale is None else scale, scores.dtype)
    if attn_logits_soft_cap is not None:
        scores = attn_logits_soft_cap * ag.tanh(scores / attn_logits_soft_cap)
    if bias is not None:
        scores = scores + t.array(bias, scores.dtype)
    hidden = ag.finfo(scores).min * 0.7  # finite, so that a query which sees no key gives no NaN
    if mask is not None:
        scores = ag.where(t.array(mask, "bool"), scores, hidden)
    if is_causal:
        scores = ag.where(ag.tril(ag.ones(scores.shape[-2:], bool, q.device)), scores, hidden)
    return ag.swapaxes(ag.nn.softmax(scores).astype(v.dtype) @ v, 1, 2)
