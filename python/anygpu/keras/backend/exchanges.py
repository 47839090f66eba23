"""Collective operations between replicas, for a step that DataParallel is tracing."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._core import private
from anygpu._front_ends import ThreadState
from anygpu.keras.backend.tensor import at_least_float32


class _Replica(ThreadState):
    """While there are several, gradients are averaged over them, and each has its own seed."""

    index: ag.Array | None = None
    count = 1


replica = _Replica()


def _float_sums(arrays: Sequence[ag.Array]) -> list[ag.Array]:
    return list(private.sum_over_replicas([at_least_float32(ag.stop_gradient(x)) for x in arrays]))


def means(arrays: Sequence[ag.Array]) -> list[ag.Array]:
    """Averages float arrays over the replicas in one all-reduce. The results have no gradient."""
    pairs = zip(_float_sums(arrays), arrays, strict=True) if arrays else ()
    return [(total / replica.count).astype(own.dtype, copy=False) for total, own in pairs]


@ag.custom_gradient
def _float_sum(x: ag.Array) -> Any:
    return _float_sums([x])[0], lambda gradient: _float_sums([gradient])[0]


def total(x: ag.Array) -> ag.Array:
    """Sums over the replicas. The all-reduce adds float32, so integers go in 16-bit pieces."""
    if x.dtype.kind == "f":
        return ag.astype(_float_sum(x), x.dtype)
    shifts = range(0, 8 * x.itemsize, 16)
    wide = x.astype(ag.int64)
    pieces = _float_sums([(wide >> shift & 0xFFFF).astype(ag.float32) for shift in shifts])
    parts = [piece.astype(ag.int64) << shift for piece, shift in zip(pieces, shifts, strict=True)]
    return ag.sum(ag.stack(parts), 0).astype(x.dtype)


def mean(x: ag.Array) -> ag.Array:
    return ag.astype(_float_sum(x) / replica.count, x.dtype)


def moments(own: tuple[ag.Array, ag.Array]) -> tuple[ag.Array, ag.Array]:
    """Combines the replicas' means and variances.

    It gathers all of them, because an all-reduce of sums of squares would lose precision.
    """
    pair = ag.stack(own)
    rows = ag.arange(replica.count, dtype=ag.uint32, device=pair.device) == replica.index
    all_means, variances = ag.unstack(
        _float_sum(ag.where(rows.reshape(-1, *[1] * pair.ndim), pair, 0)), 1
    )
    variance = variances.mean(0) + all_means.var(0)
    return all_means.mean(0).astype(pair.dtype), variance.astype(pair.dtype)
