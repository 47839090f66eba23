"""Sampled losses, which compare the true classes with a few random candidates."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Name, Takes, apply, require_rank, typed
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, candidates, cross_entropy, elementwise, reductions
from anygpu.tf1._ops.embeddings import embedding_lookup


def _logits_and_labels(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_accidental_hits: bool,
    partition_strategy: str,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each row of the results holds the true classes, and then the candidates."""
    x, true = typed("A sampled loss", inputs, Takes.FLOATS), elementwise.to_int64(labels)
    require_rank(true, "a sampled loss: the labels", 2)
    if sampled_values is None:
        sampled_values = candidates.log_uniform_candidate_sampler(
            true, num_true, num_sampled, True, num_classes, seed
        )
    drawn, *counts = map(arranging.stop_gradient, sampled_values)
    drawn = elementwise.to_int64(drawn)
    ids = arranging.concat([arranging.reshape(true, [-1]), drawn], 0)
    rows = [embedding_lookup(each, ids, partition_strategy) for each in (weights, biases)]

    def scores(
        x: Any, w: Any, b: Any, true_counts: Any, drawn_counts: Any, true: Any, drawn: Any
    ) -> Any:
        if true.shape != (len(x), num_true):
            raise ValueError(f"the labels must be {(len(x), num_true)}, not {true.shape}")
        cut = true.size
        own = ag.sum(x[:, None] * w[:cut].reshape(*true.shape, x.shape[1]), 2)
        own = own + b[:cut].reshape(true.shape) - ag.log(true_counts)
        others = x @ w[cut:].T + b[cut:] - ag.log(drawn_counts)
        if remove_accidental_hits:
            are_hits = ag.any(candidates._matches(true, drawn), 1)
            others = ag.where(are_hits, ag.finfo(x.dtype).min, others)
        return ag.concat([own, others], 1)

    def targets(logits: ag.Array) -> ag.Array:
        is_true = ag.arange(logits.shape[1], device=logits.device) < num_true
        return ag.broadcast_to(ag.astype(is_true, logits.dtype) / num_true, logits.shape)

    floats = [elementwise.cast(each, x.dtype) for each in (*rows, *counts)]
    logits = apply("SampledLogits", scores, [x, *floats, true, drawn], shape=[x.shape[0], None])
    return logits, apply("SampledLabels", targets, [logits], shape=logits.shape, has_gradient=False)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: Name = "nce_loss",
) -> Tensor:
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    with name_scope(name, "nce_loss", [inputs]) as scope:
        logits, targets = _logits_and_labels(
            weights, biases, labels, inputs, *sampling, partition_strategy
        )
        losses = cross_entropy.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits)
        return reductions.reduce_sum(losses, 1, name=scope)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: Name = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    with name_scope(name, "sampled_softmax_loss", [inputs]) as scope:
        logits, targets = _logits_and_labels(
            weights, biases, labels, inputs, *sampling, partition_strategy, seed
        )
        return cross_entropy.softmax_cross_entropy_with_logits_v2(targets, logits, name=scope)
