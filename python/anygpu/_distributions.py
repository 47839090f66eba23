"""Random distributions that several front ends need, beyond those of anygpu.random."""

from typing import Any

import anygpu as ag
from anygpu.random import Generator

GAMMA_TRIES = 10  # each is accepted with a probability above 0.95


def log_gamma_variates(generator: Generator, alpha: ag.Array) -> ag.Array:
    """Draws Gamma(alpha + 1) by Marsaglia and Tsang's method, and scales it to Gamma(alpha)."""
    d = alpha + 2 / 3
    x = generator.normal(size=(GAMMA_TRIES, *alpha.shape), dtype=alpha.dtype)
    v = ag.nn.relu(1 + x * ag.rsqrt(9 * d)) ** 3
    is_accepted = ag.log(generator.random(x.shape)) < x * x / 2 + d * (1 - v + ag.log(v))
    first = ag.take_along_axis(v, is_accepted.argmax(0, keepdims=True), 0)[0]
    return ag.log(d * first) - generator.exponential(size=alpha.shape) / alpha


def beta(generator: Generator, a: ag.Array, b: ag.Array) -> ag.Array:
    return ag.nn.sigmoid(log_gamma_variates(generator, a) - log_gamma_variates(generator, b))


def binomial(generator: Generator, counts: ag.Array, chances: ag.Array) -> ag.Array:
    """Halves the trials in each round: the median of their uniform draws is a beta variate."""

    def halve(state: Any) -> Any:
        key, hits, n, p = state
        own = Generator.from_key(key)
        rank = ag.floor((n + 1) / 2)
        median = beta(own, ag.maximum(rank, 1), n + 1 - rank)
        is_hit = median < p
        rest = ag.where(is_hit, n - rank, ag.nn.relu(rank - 1))
        p = ag.where(is_hit, (p - median) / (1 - median), p / median)
        return own.key(), hits + rank * is_hit, rest, p

    start = generator.key(), counts * 0, ag.floor(counts), chances
    return ag.asarray(ag.while_loop(lambda state: ag.any(state[2] >= 1), halve, start)[1])


def poisson(generator: Generator, rates: ag.Array) -> ag.Array:
    """Counts the arrivals of a Poisson process, as in Knuth's Seminumerical Algorithms, 3.4.1.

    Each round draws the time of a later arrival. Once that is too late, the earlier ones are
    uniform up to it, so the rest is binomial.
    """

    def advance(state: Any) -> Any:
        key, count, left, trials, chance = state
        own = Generator.from_key(key)
        rank = ag.ceil(left) + 1
        time = ag.exp(log_gamma_variates(own, rank))
        is_early, ends = time < left, (time >= left) & (left > 0)
        trials, chance = ag.where(ends, rank - 1, trials), ag.where(ends, left / time, chance)
        return own.key(), count + rank * is_early, ag.nn.relu(left - time), trials, chance

    zeros = rates * 0
    start = generator.key(), zeros, ag.where(ag.isfinite(rates), rates, 0), zeros, zeros
    _, count, _, trials, chance = ag.while_loop(lambda state: ag.any(state[2] > 0), advance, start)
    return ag.asarray(count + binomial(generator, ag.nan_to_num(trials), chance))
