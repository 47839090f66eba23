"""Distances between all pairs of rows."""

import math
from typing import Any

import anygpu as ag
from anygpu.torch._dispatch import rule
from anygpu.torch._ops.reductions import vector_norm


def _norms(differences: ag.Array, p: float) -> ag.Array:
    if differences.shape[-1] == 0:
        return ag.zeros(differences.shape[:-1], differences.dtype)
    return vector_norm(differences, p, -1, False, None)


def _slopes(g: ag.Array, differences: ag.Array, p: float, norms: ag.Array) -> ag.Array:
    """The gradient of the differences. It is 0 where the norm has a kink at 0."""
    shares = abs(differences) / norms[..., None]
    factors = shares == 1 if math.isinf(p) else shares ** (p - 1) * (p != 0)
    return ag.where(differences == 0, 0, ag.sign(differences) * factors * g[..., None])


def _between(a: ag.Array, b: ag.Array) -> ag.Array:
    return a[..., :, None, :] - b[..., None, :, :]


@rule("_cdist_forward")
def cdist(a: ag.Array, b: ag.Array, p: float, _algorithm: Any) -> ag.Array:
    return _norms(_between(a, b), p)


@rule("_cdist_backward")
def cdist_backward(g: ag.Array, a: ag.Array, b: ag.Array, p: float, norms: ag.Array) -> ag.Array:
    return ag.sum(_slopes(g, _between(a, b), p, norms), -2)


def _pairs(x: ag.Array) -> tuple[ag.Array, ...]:
    return ag.nonzero(ag.triu(ag.ones((len(x), len(x)), ag.bool), 1))


@rule("_pdist_forward")
def pdist(x: ag.Array, p: float) -> ag.Array:
    first, second = _pairs(x)
    return _norms(x[first] - x[second], p)


@rule("_pdist_backward")
def pdist_backward(g: ag.Array, x: ag.Array, p: float, norms: ag.Array) -> ag.Array:
    first, second = _pairs(x)
    slopes, result = _slopes(g, x[first] - x[second], p, norms), ag.zeros_like(x)
    result.add_at(first, slopes)
    result.add_at(second, -slopes)
    return result
