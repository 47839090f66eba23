"""Connectionist temporal classification."""

from collections import defaultdict
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Like, op

IMPOSSIBLE = -1e5  # as a logarithm. Infinity would make gradients NaN.


def _scores(x: Like) -> ag.Array:
    return t.arrays(x, at_least="float32")[0]


@op
def ctc_loss(
    target: Like, output: Like, target_length: Like, output_length: Like, mask_index: int = 0
) -> ag.Array:
    """Graves's forward pass, over the labels with a blank around each."""
    logs, labels = ag.nn.log_softmax(_scores(output)), t.array(target, "int32")
    states = ag.full(
        (len(labels), 2 * labels.shape[1] + 1), mask_index % logs.shape[-1], ag.int32, logs.device
    )
    states[:, 1::2] = labels

    def earlier(x: ag.Array, distance: int, padding: float) -> ag.Array:
        return ag.pad(x, [(0, 0), (distance, 0)], constant_values=padding)[:, : x.shape[1]]

    may_skip = states != earlier(states, 2, -1)
    frames = t.array(output_length, "int32").reshape(-1, 1)

    def step(paths: ag.Array, frame: tuple[ag.Array, ag.Array]) -> tuple[ag.Array, None]:
        time, emitted = frame
        skipping = ag.where(may_skip, earlier(paths, 2, IMPOSSIBLE), IMPOSSIBLE)
        arriving = ag.logaddexp(ag.logaddexp(paths, earlier(paths, 1, IMPOSSIBLE)), skipping)
        return ag.where(time < frames, arriving + emitted, paths), None

    start = ag.full(states.shape, IMPOSSIBLE, logs.dtype, logs.device)
    start[:, 0] = 0
    emissions = ag.take_along_axis(logs, states[:, None] + 0).swapaxes(0, 1)
    paths, _ = ag.scan(step, start, (ag.arange(len(emissions), device=logs.device), emissions))
    ends = ag.logaddexp(paths, earlier(paths, 1, IMPOSSIBLE))
    return -ag.take_along_axis(ends, 2 * t.array(target_length, "int32").reshape(-1, 1))[:, 0]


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


def _best_prefixes(logs: Any, width: int, blank: int) -> list[tuple[tuple[int, ...], float]]:
    """A prefix has two scores: for the paths that end in a blank, and for the others."""
    beam: dict[tuple[int, ...], Any] = {(): np.array([0, -np.inf])}
    for frame in logs:
        grown: dict[tuple[int, ...], Any] = defaultdict(lambda: np.full(2, -np.inf))
        for prefix, (after_blank, after_label) in beam.items():
            total = np.logaddexp(after_blank, after_label)
            for label, score in enumerate(frame):
                is_repeat = prefix[-1:] == (label,)
                ways = (
                    [(prefix, 0, total)]
                    if label == blank
                    else [((*prefix, label), 1, after_blank if is_repeat else total)]
                )
                for longer, end, so_far in ways + [(prefix, 1, after_label)] * is_repeat:
                    grown[longer][end] = np.logaddexp(grown[longer][end], so_far + score)
        beam = dict(sorted(grown.items(), key=lambda item: -np.logaddexp(*item[1]))[:width])
    return [(prefix, np.logaddexp(*scores)) for prefix, scores in beam.items()]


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
    scores, lengths = _scores(inputs), t.array(sequence_lengths, "int32")
    blank = (-1 if mask_index is None else mask_index) % scores.shape[-1]
    if strategy == "greedy":
        return _greedy(scores, lengths, merge_repeated, blank)
    labels = np.full((top_paths, *scores.shape[:2]), -1)
    totals = np.full((len(scores), top_paths), -np.inf)
    for i, (logs, length) in enumerate(
        zip(ag.nn.log_softmax(scores).numpy(), lengths.tolist(), strict=True)
    ):
        for rank, (prefix, total) in enumerate(
            _best_prefixes(logs[:length], beam_width, blank)[:top_paths]
        ):
            labels[rank, i, : len(prefix)], totals[i, rank] = prefix, total
    return t.array(labels), t.array(totals, scores.dtype)
