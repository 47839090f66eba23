"""keras.random."""

from collections.abc import Sequence
from typing import Any

# Keras imports two of these names from this module.
from keras.src.random.seed_generator import SeedGenerator as SeedGenerator
from keras.src.random.seed_generator import draw_seed
from keras.src.random.seed_generator import make_default_seed as make_default_seed

import anygpu as ag
from anygpu import _distributions
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.exchanges import replica
from anygpu.keras.backend.tensor import Like, integers, op
from anygpu.random import Generator

REPLICA_STRIDE = 0x61C88647  # per replica; users' seeds are rarely so far apart


def seed_dtype() -> str:
    return "uint32"


def generator_for(seed: Any) -> Generator:
    key = t.array(seed if isinstance(seed, t.Tensor) else draw_seed(seed), "uint32")
    index = replica.index
    return Generator.from_key(key if index is None else key + index * REPLICA_STRIDE)


def _parameters(dtype: Any, *given: Like) -> list[Any]:
    wide = ag.result_type(t.standardize_dtype(dtype), ag.float32)
    return [each if t.is_number(each) else t.array(each, wide) for each in given]


@op
def normal(
    shape: Sequence[int], mean: Like = 0.0, stddev: Like = 1.0, dtype: Any = None, seed: Any = None
) -> ag.Array:
    centre, deviation = _parameters(dtype, mean, stddev)
    return generator_for(seed).normal(
        centre, deviation, integers(shape), t.standardize_dtype(dtype)
    )


@op
def truncated_normal(
    shape: Sequence[int], mean: Like = 0.0, stddev: Like = 1.0, dtype: Any = None, seed: Any = None
) -> ag.Array:
    centre, deviation = _parameters(dtype, mean, stddev)
    name = t.standardize_dtype(dtype)
    return t.array(
        generator_for(seed).truncated_normal(integers(shape), name) * deviation + centre, name
    )


@op
def uniform(
    shape: Sequence[int],
    minval: Like = 0.0,
    maxval: Like = 1.0,
    dtype: Any = None,
    seed: Any = None,
) -> ag.Array:
    low, high = _parameters(dtype, minval, maxval)
    return generator_for(seed).uniform(low, high, integers(shape), t.standardize_dtype(dtype))


@op
def randint(
    shape: Sequence[int], minval: Like, maxval: Like, dtype: Any = "int32", seed: Any = None
) -> ag.Array:
    low, high = (t.array(each, "int64") for each in (minval, maxval))
    return t.array(
        generator_for(seed).integers(low, ag.maximum(high, low + 1), integers(shape)), dtype
    )


@op
def categorical(logits: Like, num_samples: int, dtype: Any = "int32", seed: Any = None) -> ag.Array:
    return t.array(
        generator_for(seed).categorical(ag.repeat(t.array(logits)[:, None], num_samples, 1)), dtype
    )


@op
def dropout(
    inputs: Like, rate: Like, noise_shape: Sequence[int | None] | None = None, seed: Any = None
) -> ag.Array:
    x = t.array(inputs)
    if t.is_number(rate) and rate in (0, 1):
        return x if rate == 0 else ag.zeros_like(x)
    sizes = x.shape if noise_shape is None else integers(noise_shape)
    shape = [x.shape[i] if each is None else each for i, each in enumerate(sizes)]
    if ag.broadcast_arrays(x, ag.zeros(shape, bool, x.device))[0].shape != x.shape:
        raise ValueError(f"dropout: the noise's shape {shape} does not fit inputs of {x.shape}")
    stays = 1 - t.array(rate, "float32")
    own = t.floats(x)
    return ag.where(
        generator_for(seed).bernoulli(stays, shape), own * t.array(1 / stays, own.dtype), 0
    )


@op
def shuffle(x: Like, axis: int = 0, seed: Any = None) -> ag.Array:
    return generator_for(seed).permutation(t.array(x), axis)


def _in_float32(shape: Sequence[int], *given: Like) -> list[ag.Array]:
    return [ag.broadcast_to(t.array(each, "float32"), integers(shape)) for each in given]


@op
def gamma(shape: Sequence[int], alpha: Like, dtype: Any = None, seed: Any = None) -> ag.Array:
    logs = _distributions.log_gamma_variates(generator_for(seed), *_in_float32(shape, alpha))
    return ag.exp(logs).astype(t.standardize_dtype(dtype))


@op
def beta(
    shape: Sequence[int], alpha: Like, beta: Like, dtype: Any = None, seed: Any = None
) -> ag.Array:
    drawn = _distributions.beta(generator_for(seed), *_in_float32(shape, alpha, beta))
    return drawn.astype(t.standardize_dtype(dtype))


@op
def binomial(
    shape: Sequence[int], counts: Like, probabilities: Like, dtype: Any = None, seed: Any = None
) -> ag.Array:
    hits = _distributions.binomial(generator_for(seed), *_in_float32(shape, counts, probabilities))
    return t.array(hits, t.standardize_dtype(dtype))
