"""Short compositions of array functions that several front ends need."""

import anygpu as ag


def divide_or_zero(x: ag.Array, y: ag.Array) -> ag.Array:
    """x / y. Where y is 0, the result and its gradients are 0."""
    return ag.where(y == 0, 0, x / ag.where(y == 0, 1, y))


def within_range(number: float, dtype: ag.DType) -> float:
    """Replaces an infinity by the nearest value of an integer type."""
    if abs(number) != ag.inf or dtype.kind == "f":
        return number
    return ag.iinfo(dtype).max if number > 0 else ag.iinfo(dtype).min


def solve(a: ag.Array, b: ag.Array) -> ag.Array:
    """Like linalg.solve, but `b` is a batch of vectors if it has one axis fewer than `a`."""
    if b.ndim == a.ndim - 1:
        return ag.linalg.solve(a, b[..., None])[..., 0]
    return ag.linalg.solve(a, b)


def rot90(x: ag.Array, turns: int, first: int, second: int) -> ag.Array:
    """Rotates by quarter turns, from the first axis towards the second."""
    for _ in range(turns % 4):
        x = ag.swapaxes(ag.flip(x, second), first, second)
    return x


def in_top_k(scores: ag.Array, labels: ag.Array, k: ag.Array | int) -> ag.Array:
    """Whether fewer than k scores beat the label's. NaN or a label out of range is a miss."""
    inside = ag.clip(labels, -scores.shape[-1], scores.shape[-1] - 1)
    own = ag.take_along_axis(scores, inside[..., None])
    is_valid = ~ag.isnan(own[..., 0]) & ag.equal(labels, inside)
    return (ag.count_nonzero(scores > own, -1) < k) & is_valid
