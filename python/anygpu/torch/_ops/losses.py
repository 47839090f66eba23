"""Losses."""

import itertools
import math
from typing import Any

import torch

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.torch._composites import composite, differentiable
from anygpu.torch._dispatch import rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.axes import along, at_least_1d
from anygpu.torch._ops.backward import gradient, on_arrays

aten = torch.ops.aten

NONE, MEAN, SUM = range(3)  # PyTorch's reductions
IMPOSSIBLE = -1e30  # a log-probability


def _reduced(losses: ag.Array, reduction: int) -> ag.Array:
    return losses if reduction == NONE else ag.mean(losses) if reduction == MEAN else ag.sum(losses)


def _labels_and_weights(
    x: ag.Array, target: ag.Array, weight: ag.Array | None, ignored: int
) -> tuple[ag.Array, ag.Array, ag.Array]:
    """Both have an axis of size 1 for the classes. The third result is where labels count."""
    axis = min(1, x.ndim - 1)
    samples = x.shape[:axis] + x.shape[axis + 1 :]
    if target.dtype not in (ag.int64, ag.uint8) or target.size != math.prod(samples):
        raise RuntimeError(
            f"expected a target of type Long and shape {list(samples)} for an input of shape "
            f"{list(x.shape)}, but got {target.dtype} and {list(target.shape)}"
        )
    if weight is not None and weight.shape != (x.shape[axis],):
        raise RuntimeError(
            f"weight tensor should be defined for all {x.shape[axis]} classes or none"
        )
    labels = ag.expand_dims(ag.reshape(cast(target, ag.int64), samples), axis)
    counts = labels != ignored
    labels = _checks.check_indices(
        ag.where(counts, labels, 0), x.shape[axis], "nll_loss", noun="target"
    )
    one = ag.ones((), widened(x).dtype)
    return labels, ag.where(counts, one if weight is None else widened(weight)[labels], 0), counts


@rule("nll_loss_forward nll_loss2d_forward")
def nll_loss(x: ag.Array, target: ag.Array, weight: Any, reduction: int, ignored: int) -> Any:
    axis = min(1, x.ndim - 1)
    labels, weights, counts = _labels_and_weights(x, target, weight, ignored)
    losses = ag.where(counts, -widened(ag.take_along_axis(x, labels, axis)) * weights, 0)
    total = ag.sum(weights)
    if reduction == NONE:
        result, total = ag.squeeze(losses, axis), total * (x.ndim == 1)
    else:
        result = ag.sum(losses) / total if reduction == MEAN else ag.sum(losses)
    return cast(result, x.dtype), cast(total, x.dtype)


@rule("nll_loss_backward nll_loss2d_backward")
def nll_loss_backward(
    g: ag.Array, x: ag.Array, target: ag.Array, weight: Any, reduction: int, ignored: int, _: Any
) -> ag.Array:
    """Compares in place of scattering, so that it fuses with the gradient of the softmax."""
    axis = min(1, x.ndim - 1)
    labels, weights, counts = _labels_and_weights(x, target, weight, ignored)
    g = ag.reshape(widened(g), labels.shape if reduction == NONE else ())
    slopes = ag.where(counts, -weights * (g / ag.sum(weights) if reduction == MEAN else g), 0)
    classes = along(ag.arange(x.shape[axis], dtype=ag.int32), axis, x.ndim)
    return cast(ag.where(classes == cast(labels, ag.int32), slopes, 0), x.dtype)


@differentiable
def cross_entropy(
    x: ag.Array, target: ag.Array, weight: ag.Array | None, *, reduction: int, ignored: int
) -> list[ag.Array]:
    axis = min(1, x.ndim - 1)
    labels, weights, counts = (
        ag.squeeze(each, axis) for each in _labels_and_weights(x, target, weight, ignored)
    )
    losses = ag.where(counts, ag.nn.cross_entropy(widened(x), labels, axis) * weights, 0)
    result = ag.sum(losses) / ag.sum(weights) if reduction == MEAN else _reduced(losses, reduction)
    return [cast(result, x.dtype)]


@composite("cross_entropy_loss")
def cross_entropy_loss(x: torch.Tensor, target: torch.Tensor, *options: Any) -> torch.Tensor:
    """The engine's stores no copy of the logits. PyTorch's composition serves the rarer cases."""
    weight, reduction, ignored, smoothing = options
    is_usual = x.ndim > 1 and target.shape == x.shape[:1] + x.shape[2:] and smoothing == 0
    if not is_usual or (weight is not None and weight.requires_grad):
        return aten.cross_entropy_loss.default.decompose(x, target, *options)
    return cross_entropy(x, target, weight, reduction=reduction, ignored=int(ignored))[0]


@rule("mse_loss")
def squared_error(x: ag.Array, target: ag.Array, reduction: int) -> ag.Array:
    result = _reduced(ag.square(widened(x) - target), reduction)
    return cast(result, ag.result_type(x, target) if target.dtype.kind == "f" else x.dtype)


@rule("mse_loss_backward")
def squared_error_backward(g: ag.Array, x: ag.Array, target: ag.Array, reduction: int) -> ag.Array:
    difference = widened(x) - target
    return cast(difference * g * (2 / max(difference.size, 1) if reduction == MEAN else 2), x.dtype)


@rule("multi_margin_loss_backward")
def multi_margin_loss_backward(g: ag.Array, x: ag.Array, *others: Any) -> ag.Array:
    return gradient(lambda x: on_arrays(aten.multi_margin_loss)(x, *others), g, x)


@rule("multilabel_margin_loss_forward")
def multilabel_margin_loss(x: ag.Array, target: ag.Array, reduction: int) -> Any:
    """A sample's labels end at its first -1. Also returns which classes are among them."""
    if x.ndim > 2 or target.shape != x.shape:
        raise RuntimeError(f"inconsistent target size: {target.shape} for input of size {x.shape}")
    scores, labels = at_least_1d(widened(x)), at_least_1d(target)
    classes = scores.shape[-1]
    counts = ag.cumulative_sum(labels < 0, axis=-1) == 0
    labels = _checks.check_indices(ag.where(counts, labels, 0), classes, "multilabel_margin_loss")
    is_label = ag.any(counts[..., None] & (labels[..., None] == ag.arange(classes)), -2)
    margins = ag.nn.relu(
        1 - ag.take_along_axis(scores, labels, -1)[..., None] + scores[..., None, :]
    )
    losses = ag.sum(ag.where(counts[..., None] & ~is_label[..., None, :], margins, 0), (-2, -1))
    return cast(_reduced(losses / classes, reduction), x.dtype), cast(is_label, x.dtype).reshape(
        x.shape
    )


@rule("multilabel_margin_loss_backward")
def multilabel_margin_loss_backward(g: ag.Array, x: ag.Array, *others: Any) -> ag.Array:
    return gradient(lambda x: multilabel_margin_loss(x, *others[:2])[0], g, x)


def _ctc(
    logs: ag.Array, targets: ag.Array, frames: list[int], lengths: list[int], blank: int
) -> ag.Array:
    """`logs` are [time, batch, classes]. The targets are padded rows, or all joined in a vector."""
    steps, batch, classes = logs.shape
    if len(frames) != batch or len(lengths) != batch or not 0 <= blank < classes:
        raise RuntimeError("ctc_loss: needs lengths for each sample, and a blank among the classes")
    longest = max(lengths, default=0)
    fits = sum(lengths) == targets.size if targets.ndim == 1 else longest <= targets.shape[1]
    if not fits or min(frames + lengths, default=0) < 0 or max(frames, default=0) > steps:
        raise RuntimeError("ctc_loss: a length is negative, or does not fit its tensor")
    counts, places = ag.asarray(lengths, ag.int32)[:, None], ag.arange(longest)
    if targets.ndim == 1:
        starts = ag.asarray([0, *itertools.accumulate(lengths)][:-1], ag.int64)[:, None]
        targets = targets[ag.where(places < counts, starts + places, 0)]
    labels = ag.where(places < counts, targets[:, :longest], blank)
    labels = _checks.check_indices(labels, classes, "ctc_loss", noun="label")
    by_sample = ag.maximum(ag.swapaxes(logs, 0, 1), IMPOSSIBLE)
    return _formulas.ctc_loss(
        by_sample, labels, counts, ag.asarray(frames, ag.int32)[:, None], blank, IMPOSSIBLE
    )


@rule("_ctc_loss")
def ctc_loss(
    logs: ag.Array, targets: ag.Array, frames: Any, lengths: Any, blank: int, _: bool
) -> Any:
    """The second result is for PyTorch's own backward operator. Ours needs none."""
    losses = _ctc(logs, targets, frames, lengths, blank)
    return ag.where(losses > -IMPOSSIBLE / 2, math.inf, losses), ag.zeros(0, logs.dtype)


@rule("_ctc_loss_backward")
def ctc_loss_backward(
    g: ag.Array,
    logs: ag.Array,
    targets: ag.Array,
    frames: list[int],
    lengths: list[int],
    losses: ag.Array,
    _: ag.Array,
    blank: int,
    zero_infinity: bool,
) -> ag.Array:
    """Like PyTorch's, it includes the gradient of the log_softmax that must have made `logs`."""
    own = gradient(lambda logs: _ctc(logs, targets, frames, lengths, blank), g, logs)
    result = own + ag.exp(logs) * g[:, None]
    result = ag.where(ag.isinf(losses)[:, None], 0 if zero_infinity else math.nan, result)
    return ag.where((ag.arange(len(logs))[:, None] < ag.asarray(frames))[..., None], result, 0)
