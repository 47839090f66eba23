"""Connectionist temporal classification."""

from typing import Any, NoReturn

import numpy as np

import anygpu as ag
from anygpu import _formulas
from anygpu._beam_search import best_prefixes
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.indices import checked, requiring
from anygpu.keras.backend.tensor import Like, op

IMPOSSIBLE = -1e5  # a log-probability. With -inf the gradients would be NaN


def _scores(x: Like) -> ag.Array:
    return t.arrays(x, at_least="float32")[0]


def _blank(mask_index: int, scores: ag.Array, operation: str) -> int:
    classes = scores.shape[-1]
    if not -classes <= mask_index < classes:
        raise IndexError(f"{operation}: mask_index {mask_index} is out of range for size {classes}")
    return mask_index % classes


def _lengths(given: Like, most: int, role: str) -> ag.Array:
    own = t.array(given).ravel()
    valid = requiring(own, (own >= 0) & (own <= most), f"{role} must be from 0 to {most}")
    return ag.clip(valid.astype(ag.int32), 0, most)


@op
def ctc_loss(
    target: Like, output: Like, target_length: Like, output_length: Like, mask_index: int = 0
) -> ag.Array:
    logs, labels = ag.nn.log_softmax(_scores(output)), t.array(target)
    blank = _blank(mask_index, logs, "ctc_loss")
    lengths = _lengths(target_length, labels.shape[1], "ctc_loss: `target_length`")[:, None]
    frames = _lengths(output_length, logs.shape[1], "ctc_loss: `output_length`")[:, None]
    is_padding = ag.arange(labels.shape[1], dtype=ag.int32, device=logs.device) >= lengths
    labels = checked(ag.where(is_padding, 0, labels), logs.shape[-1], "ctc_loss", "label")
    loss = _formulas.ctc_loss(logs, labels, lengths, frames, blank, IMPOSSIBLE)
    # Keras accepts a blank among the labels, although some paths then count twice. Without one,
    # only rounding can make the loss negative.
    has_blank = ag.any((labels == blank) & ~is_padding, 1)
    message = f"ctc_loss: the loss is negative, because a label is the blank, {blank}"
    return requiring(ag.where(loss < 0, 0, loss), ~(has_blank & (loss < 0)), message)


def _greedy(
    scores: ag.Array, lengths: ag.Array, merge_repeated: bool, blank: int
) -> tuple[ag.Array, ag.Array]:
    counts = ag.arange(scores.shape[1], device=scores.device) < lengths[:, None]
    best = scores.argmax(-1).astype(ag.int32)
    stays = counts & (best != blank)
    if merge_repeated:
        stays[:, 1:] &= best[:, 1:] != best[:, :-1]
    labels = ag.take_along_axis(ag.where(stays, best, -1), ag.argsort(~stays))
    return labels[None], -ag.sum(ag.where(counts, scores.max(-1), 0), 1, keepdims=True)


@ag.custom_gradient
def _without_gradient(scores: ag.Array, totals: ag.Array) -> Any:
    def refuse(gradient: ag.Array) -> NoReturn:
        raise NotImplementedError("ctc_decode: the beam search has no gradient. Use ctc_loss")

    return totals, refuse


@op
def ctc_decode(
    inputs: Like,
    sequence_lengths: Like,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[ag.Array, ag.Array]:
    """The beam search runs on the host."""
    if strategy not in ("greedy", "beam_search"):
        raise ValueError(f"Invalid strategy {strategy}. It is 'greedy' or 'beam_search'")
    scores = _scores(inputs)
    lengths = _lengths(sequence_lengths, scores.shape[1], "ctc_decode: `sequence_lengths`")
    blank = _blank(-1 if mask_index is None else mask_index, scores, "ctc_decode")
    if strategy == "greedy":
        return _greedy(scores, lengths, merge_repeated, blank)
    labels = np.full((top_paths, *scores.shape[:2]), -1)
    totals = np.full((len(scores), top_paths), -np.inf)
    logs = ag.nn.log_softmax(scores).numpy()
    for i, length in enumerate(lengths.tolist()):
        best = best_prefixes(logs[i, :length], beam_width, blank)[:top_paths]
        for rank, (prefix, total) in enumerate(best):
            labels[rank, i, : len(prefix)], totals[i, rank] = prefix, total
    return t.array(labels), _without_gradient(scores, totals=t.array(totals, scores.dtype))
