"""Candidate samplers, which draw the negative classes for sampled losses."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import on_device
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, Takes, apply_several, typed
from anygpu.tf1._ops.random import Generator, RandomKey

_BITS_OF_A_BLOCK = 10  # the leading bits of a class id that float32 resolves
_DRAWS_FOR_EACH_UNIQUE = 4  # so that one round is usually enough


class _Distribution(NamedTuple):
    size: int
    possible: int  # how many classes can be drawn
    draw: Callable[[Generator, int], ag.Array]
    probability: Callable[[ag.Array], ag.Array]


class Candidates(NamedTuple):
    sampled_candidates: Any
    true_expected_count: Any
    sampled_expected_count: Any


class AccidentalHits(NamedTuple):
    indices: Any
    ids: Any
    weights: Any


def _is_first(classes: ag.Array) -> ag.Array:
    """Marks the first occurrence of each class. -1 is padding."""
    order = ag.argsort(classes)
    is_first = ag.zeros(len(classes), bool, classes.device)
    is_first[order] = ag.diff(classes[order], prepend=-1) != 0
    return is_first


def _distinct(distribution: _Distribution, key: ag.Array, count: int) -> tuple[ag.Array, ag.Array]:
    """Draws until there are `count` distinct classes. Returns them and the number of draws."""

    def draw_more(state: tuple[ag.Array, ...]) -> tuple[ag.Array, ...]:
        found, tries, key = state
        generator = Generator.from_key(key)
        drawn = ag.concat([found, distribution.draw(generator, _DRAWS_FOR_EACH_UNIQUE * count)])
        is_first = _is_first(drawn)
        totals = ag.cumsum(ag.astype(is_first, "int32"))
        is_needed = totals - ag.astype(is_first, "int32") < count
        kept = ag.full(count + 1, -1, "int64", key.device)  # the last slot is a discard bin
        kept[ag.where(is_first & is_needed, totals - 1, count)] = drawn
        return kept[:count], tries + ag.sum(is_needed[count:]), generator.key()

    start = ag.full(count, -1, "int64", key.device), ag.zeros((), "int64", key.device), key
    found, tries, _ = ag.while_loop(lambda state: state[0][-1] < 0, draw_more, start)
    return found, tries


def _sample(
    kind: str,
    distribution: _Distribution,
    true_classes: Any,
    num_true: int,
    count: int,
    unique: bool,
    seed: int | None,
    name: Name,
) -> Candidates:
    def sampled(key: ag.Array, labels: ag.Array) -> list[ag.Array]:
        if labels.shape[1:] != (num_true,):
            raise ValueError(f"{kind}: the labels must be [batch, {num_true}], not {labels.shape}")
        generator = Generator.from_key(key)
        if unique:
            classes, tries = _distinct(distribution, generator.key(), count)
        else:
            classes, tries = distribution.draw(generator, count), on_device(count)

        def expected_count(ids: ag.Array) -> ag.Array:
            probability = distribution.probability(ids)
            at_least_once = -ag.expm1(ag.astype(tries, "float32") * ag.log1p(-probability))
            # If no draw was a repeat, TensorFlow uses the count for sampling with replacement.
            return ag.where(tries == count, probability * count, at_least_once)

        labels = check_indices(labels, distribution.size, kind, noun="label")
        return [classes, expected_count(labels), expected_count(classes), generator.key()]

    if count < 1 or distribution.possible < (count if unique else 1):
        raise ValueError(f"{kind}: cannot draw {count} of {distribution.possible} classes")
    labels = typed(kind, true_classes, Takes.INTEGERS)
    rows = labels.shape.merge_with([None, num_true])
    types = [(dtypes.int64, [count]), (dtypes.float32, rows), (dtypes.float32, [count])]
    with labels.graph.as_default():
        key = RandomKey(seed)
    types.append((key.dtype, key.shape))
    outputs = apply_several(kind, sampled, [key, labels], types, name=name, writes={0: 3})
    return Candidates(*outputs[:3])


def _sampler(kind: str, distribution_over: Callable[[int], _Distribution]) -> Function:
    def op(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: Name = None,
    ) -> Candidates:
        distribution = distribution_over(range_max)
        return _sample(kind, distribution, true_classes, num_true, num_sampled, unique, seed, name)

    return op


def _uniform(range_max: int) -> _Distribution:
    return _Distribution(
        range_max,
        range_max,
        lambda generator, count: generator.integers(range_max, size=count),
        lambda ids: ag.full(ids.shape, 1 / range_max, "float32", ids.device),
    )


def _log_uniform(range_max: int) -> _Distribution:
    span = math.log(range_max + 1)

    def draw(generator: Generator, count: int) -> ag.Array:
        """Draws a block of nearly equally likely classes in floats, and one of them in integers."""
        logarithms = generator.random(count) * span
        ranks = ag.clip(ag.astype(ag.exp(logarithms), "int64"), 1, range_max)
        low_bits = ag.maximum(ag.astype(logarithms / math.log(2), "int64") - _BITS_OF_A_BLOCK, 0)
        first = ranks >> low_bits << low_bits
        return generator.integers(first, ag.minimum(first + (1 << low_bits), range_max + 1)) - 1

    def probability(ids: ag.Array) -> ag.Array:
        return ag.log1p(1 / (ag.astype(ids, "float32") + 1)) / span

    return _Distribution(range_max, range_max, draw, probability)


uniform_candidate_sampler = _sampler("uniform_candidate_sampler", _uniform)
log_uniform_candidate_sampler = _sampler("log_uniform_candidate_sampler", _log_uniform)


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: Name = None,
) -> Candidates:
    kind = "fixed_unigram_candidate_sampler"
    if (num_shards, shard) != (1, 0):
        raise NotImplementedError(f"{kind}: there is one process, so there is one shard")
    if bool(vocab_file) == bool(len(unigrams)):
        raise ValueError(f"{kind}: give either vocab_file or unigrams")
    if vocab_file:
        lines = filter(None, Path(vocab_file).read_bytes().splitlines())
        unigrams = [float(line.rpartition(b",")[2]) for line in lines]
    weights = np.pad(np.asarray(unigrams, float) ** distortion, (num_reserved_ids, 0))
    if len(weights) != range_max or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(
            f"{kind}: range_max is {range_max}, so with the reserved ids there must be as many "
            "counts, none negative and not all zero"
        )
    probabilities = weights / weights.sum()
    # Sampling uses integers, because float32 would round a rare class's probability away.
    widths = np.round(probabilities * 2**60).astype(np.int64)
    ends = np.cumsum(widths)

    def draw(generator: Generator, count: int) -> ag.Array:
        drawn = generator.integers(int(ends[-1]), size=count)
        return ag.searchsorted(on_device(ends), drawn, "right")

    def probability(ids: ag.Array) -> ag.Array:
        return on_device(probabilities.astype(np.float32))[ids]

    distribution = _Distribution(range_max, int(np.count_nonzero(widths)), draw, probability)
    return _sample(kind, distribution, true_classes, num_true, num_sampled, unique, seed, name)


def _matches(labels: ag.Array, candidates: ag.Array) -> ag.Array:
    """Returns [batch, true class, candidate] hits. Of equal candidates only the last matches."""
    return ag.equal(labels[:, :, None], candidates) & _is_first(candidates[::-1])[::-1]


def compute_accidental_hits(
    true_classes: Any,
    sampled_candidates: Any,
    num_true: int,
    seed: int | None = None,
    name: Name = None,
) -> AccidentalHits:
    """Nothing is random here, so the seed has no effect."""
    kind = "compute_accidental_hits"

    def hits(labels: ag.Array, candidates: ag.Array) -> list[ag.Array]:
        if labels.shape[1:] != (num_true,):
            raise ValueError(f"{kind}: the labels must be [batch, {num_true}], not {labels.shape}")
        rows, _, columns = ag.nonzero(_matches(labels, candidates))
        return [rows, columns, ag.full(rows.shape, dtypes.float32.min, "float32", rows.device)]

    pair = [typed(kind, each, Takes.INTEGERS) for each in (true_classes, sampled_candidates)]
    types = [(each, [None]) for each in (dtypes.int32, dtypes.int64, dtypes.float32)]
    return AccidentalHits(*apply_several(kind, hits, pair, types, name=name, is_compiled=False))
