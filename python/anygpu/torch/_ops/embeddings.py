"""Embeddings, and bags of them."""

import math
from typing import Any

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.torch._dispatch import rule
from anygpu.torch._dtypes import cast, widened
from anygpu.torch._ops.reductions import vector_norm

SUM, MEAN, MAX = range(3)


def _rows(weight: ag.Array, indices: ag.Array) -> ag.Array:
    if weight.ndim != 2 or indices.dtype not in (ag.int32, ag.int64):
        raise RuntimeError(
            f"embedding: expected a matrix and Long or Int indices, not {weight.shape} and "
            f"{indices.dtype}"
        )
    return ag.take(weight, _checks.check_indices(indices, len(weight), "embedding"), 0)


@rule("embedding")
def embedding(weight: ag.Array, indices: ag.Array, *_options_of_gradient: Any) -> ag.Array:
    return _rows(weight, indices)


@rule("embedding_dense_backward")
def embedding_backward(
    g: ag.Array, indices: ag.Array, count: int, padding: int, by_frequency: bool
) -> ag.Array:
    flat, rows = ag.ravel(indices), ag.reshape(widened(g), (indices.size, g.shape[-1]))
    if by_frequency:
        rows = (
            rows / _formulas.segment_sum(ag.ones(flat.shape, rows.dtype), flat, count)[flat, None]
        )
    if padding >= 0:
        rows = ag.where((flat == padding)[:, None], 0, rows)
    return cast(_formulas.segment_sum(rows, flat, count), g.dtype)


@rule("embedding_renorm")
def renormalize(weight: ag.Array, indices: ag.Array, limit: float, order: float) -> ag.Array:
    rows, result = weight[ag.ravel(indices)], ag.copy(weight)
    norms = vector_norm(rows, order, 1, True, None)
    result[ag.ravel(indices)] = ag.where(norms > limit, rows * (limit / (norms + 1e-7)), rows)
    return result


@rule("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    weight: ag.Array,
    indices: ag.Array,
    offsets: ag.Array,
    _by_frequency: bool,
    mode: int,
    _sparse: bool,
    factors: ag.Array | None,
    has_last_offset: bool,
    padding: int,
) -> Any:
    """Also returns each index's bag, each bag's size, and the rows that hold the maxima."""
    count = len(offsets) - has_last_offset
    places = ag.arange(len(indices), dtype=offsets.dtype)
    bags = ag.searchsorted(offsets, places, side="right") - 1
    counts = (indices != padding) & (bags >= 0) & (bags < count)
    bags = ag.where(counts, bags, count)  # a spare bag takes those that do not count
    rows = widened(_rows(weight, indices))
    sizes = _formulas.segment_sum(cast(counts, indices.dtype), bags, count + 1)
    winners = sizes[:count]
    if mode == MAX:
        lowest = ag.full((count + 1, rows.shape[1]), -math.inf, rows.dtype)
        result = _formulas.scatter_reduce(lowest, (bags,), rows, "max")
        candidates = ag.where(rows == result[bags], places[:, None], len(indices))
        none = ag.full(result.shape, len(indices), places.dtype)
        first = _formulas.scatter_reduce(none, (bags,), candidates, "min")
        winners = ag.pad(indices, [(0, 1)])[first][:count]
        result = ag.where(sizes[:, None] > 0, result, 0)
    else:
        result = _formulas.segment_sum(
            rows if factors is None else rows * factors[:, None], bags, count + 1
        )
        if mode == MEAN:
            result = result / cast(ag.maximum(sizes, 1), result.dtype)[:, None]
    return cast(result[:count], weight.dtype), cast(bags, indices.dtype), sizes[:count], winners


def _of_bags(x: ag.Array, bags: ag.Array) -> ag.Array:
    return ag.pad(widened(x), [(0, 1), (0, 0)])[bags]


@rule("_embedding_bag_backward")
def embedding_bag_backward(
    g: ag.Array,
    indices: ag.Array,
    _offsets: ag.Array,
    bags: ag.Array,
    sizes: ag.Array,
    winners: ag.Array,
    count: int,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    factors: ag.Array | None,
    padding: int,
) -> ag.Array:
    if sparse:
        raise NotImplementedError("anygpu has no sparse gradients. Pass sparse=False")
    if mode == MAX:
        totals = ag.zeros((count, g.shape[1]), g.dtype)
        totals.add_at((winners, ag.arange(g.shape[1])), ag.where(sizes[:, None] > 0, g, 0))
        return totals
    shares = widened(g)
    if mode == MEAN:
        shares = shares / cast(ag.maximum(sizes, 1), shares.dtype)[:, None]
    rows = _of_bags(shares, bags) if factors is None else _of_bags(shares, bags) * factors[:, None]
    return cast(embedding_backward(rows, indices, count, padding, by_frequency), g.dtype)


@rule("_embedding_bag_per_sample_weights_backward")
def factors_backward(
    g: ag.Array, weight: ag.Array, indices: ag.Array, _offsets: ag.Array, bags: ag.Array, *_: int
) -> ag.Array:
    """Padding is in the spare bag, whose gradient is 0."""
    return cast(ag.sum(_of_bags(g, bags) * weight[indices], 1), g.dtype)
