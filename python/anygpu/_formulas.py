"""Short compositions of array functions that several front ends need."""

import anygpu as ag
from anygpu._core import private
from anygpu._functions import add_by_segment
from anygpu.typing import ArrayLike

# Unlike ag.segment_sum, it takes negative ids from the end.
segment_sum = add_by_segment


def divide_or_zero(x: ag.Array, y: ag.Array) -> ag.Array:
    """x / y. Where y is 0, the result and its gradients are 0."""
    return ag.where(y == 0, 0, x / ag.where(y == 0, 1, y))


def floor_divide(a: ArrayLike, b: ArrayLike) -> ag.Array:
    """Python's and NumPy's `//`, where `inf // 1` is NaN and `1 // -inf` is -1."""
    quotient = ag.floor_divide(a, b)
    if quotient.dtype.kind != "f":
        return quotient
    x, y = private.operands((a, b))
    quotient = ag.where(ag.isinf(ag.remainder(x, y)), -1, quotient)
    return ag.where(ag.isinf(x) & (y != 0), ag.nan, quotient)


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


def gcd(a: ag.Array, b: ag.Array) -> ag.Array:
    def step(pair: tuple[ag.Array, ag.Array]) -> tuple[ag.Array, ag.Array]:
        return ag.where(pair[1] == 0, *pair), pair[0] % pair[1]

    start = tuple(ag.broadcast_arrays(ag.abs(a), ag.abs(b)))
    return ag.asarray(ag.while_loop(lambda pair: ag.any(pair[1]), step, start)[0])


def lcm(a: ag.Array, b: ag.Array) -> ag.Array:
    return ag.abs(a // gcd(a, b) * b)


def scatter_reduce(
    base: ag.Array, key: tuple[ag.Array, ...], values: ag.Array, reduction: str
) -> ag.Array:
    """Scatters with max, min or mul, by sorting the indices and running a segmented scan."""
    join = {"max": ag.maximum, "min": ag.minimum, "mul": ag.multiply}[reduction]
    rows = ag.copy(base).reshape(-1, *base.shape[len(key) :])
    indices = ag.arange(len(rows), device=base.device).reshape(base.shape[: len(key)])[key]
    row = rows.shape[1:]
    values = ag.broadcast_to(values, indices.shape + row).reshape(indices.size, *row)
    order = ag.argsort(indices.ravel())
    indices, values = indices.ravel()[order], values[order]
    distance = 1
    while distance < len(indices):
        is_same = (indices[distance:] == indices[:-distance]).reshape(-1, *[1] * (rows.ndim - 1))
        later = values[distance:]
        values[distance:] = ag.where(is_same, join(later, values[:-distance]), later)
        distance *= 2
    rows[indices] = join(rows[indices], values)
    return rows.reshape(base.shape)


def ctc_loss(
    logs: ag.Array,
    labels: ag.Array,
    lengths: ag.Array,
    frames: ag.Array,
    blank: int,
    impossible: float,
) -> ag.Array:
    """Graves's forward algorithm, over the labels with a blank before and after each.

    `logs` are [batch, time, classes]. The counts of labels and of frames are columns. The finite
    log-probability `impossible` stands in for -inf, whose gradients would be NaN.
    """
    states = ag.full((len(labels), 2 * labels.shape[1] + 1), blank, ag.int32, logs.device)
    states[:, 1::2] = labels

    def earlier(x: ag.Array, distance: int, padding: float) -> ag.Array:
        return ag.pad(x, [(0, 0), (distance, 0)], constant_values=padding)[:, : x.shape[1]]

    may_skip = states != earlier(states, 2, -1)

    def step(paths: ag.Array, frame: tuple[ag.Array, ag.Array]) -> tuple[ag.Array, None]:
        time, emitted = frame
        skipping = ag.where(may_skip, earlier(paths, 2, impossible), impossible)
        arriving = ag.logaddexp(ag.logaddexp(paths, earlier(paths, 1, impossible)), skipping)
        return ag.where(time < frames, arriving + emitted, paths), None

    start = ag.full(states.shape, impossible, logs.dtype, logs.device)
    start[:, 0] = 0
    emissions = ag.take_along_axis(logs, states[:, None] + 0).swapaxes(0, 1)
    paths, _ = ag.scan(step, start, (ag.arange(len(emissions), device=logs.device), emissions))
    ends = ag.logaddexp(paths, earlier(paths, 1, impossible))
    return -ag.take_along_axis(ends, 2 * lengths)[:, 0]
