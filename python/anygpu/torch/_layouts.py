"""Arithmetic on sizes and strides. It turns a strided view into reshapes, slices and transposes."""

import functools
import itertools
import math
from typing import NamedTuple

Shape = tuple[int, ...]
Order = tuple[int, ...]  # axes from major to minor

_cached = functools.lru_cache(maxsize=1 << 14)


class Layout(NamedTuple):
    """Where a tensor's elements lie in its storage, in units of one element."""

    shape: Shape
    strides: Shape
    offset: int = 0


@_cached
def inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


@_cached
def dense(shape: Shape, order: Order | None = None) -> Layout:
    """The layout without gaps whose axes lie in `order`, by default the row-major one."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return Layout(tuple(shape), tuple(strides))


@_cached
def order_of(layout: Layout) -> Order | None:
    """The order of the axes by descending stride, or None if that is the row-major one."""
    shape, strides, _ = layout
    long = [axis for axis, size in enumerate(shape) if size > 1]
    if all(strides[a] >= strides[b] for a, b in itertools.pairwise(long)):
        return None
    return tuple(sorted(range(len(shape)), key=lambda axis: (-strides[axis], -shape[axis])))


@_cached
def is_dense(layout: Layout) -> bool:
    """Whether it shows each of the storage's first elements exactly once."""
    wanted = dense(layout.shape, order_of(layout)).strides
    axes = zip(layout.shape, layout.strides, wanted, strict=True)
    return layout.offset == 0 and all(size == 1 or own == other for size, own, other in axes)


def extent(layout: Layout) -> int:
    """How many elements a storage needs for it."""
    shape, strides, offset = layout
    if 0 in shape:
        return 0
    return offset + 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))


@_cached
def elementwise(shape: Shape, operands: tuple[Layout, ...]) -> Layout:
    """PyTorch's layout for an element-wise result. Earlier operands decide the axes' order."""
    rank = len(shape)
    ranked = [
        (0,) * (rank - len(each.shape))
        + tuple(step if size > 1 else 0 for size, step in zip(*each[:2], strict=True))
        for each in operands
    ]

    def compare(a: int, b: int) -> int:
        return next((s[b] - s[a] for s in ranked if s[a] and s[b] and s[a] != s[b]), 0)

    order = list(range(rank))
    for last in range(1, rank):  # an insertion sort, because the comparison is not transitive
        moving = last
        for place in reversed(range(last)):
            verdict = compare(order[place], order[moving])
            if verdict < 0:
                break
            if verdict > 0:
                order[place], order[moving] = order[moving], order[place]
                moving = place
    return dense(shape, tuple(order))


class Slicing(NamedTuple):
    """A view as a slice of the storage, after that has been reshaped to `frame`."""

    frame: Shape
    key: tuple[slice | int, ...] | None  # None if it takes the whole frame
    axes: Order  # the view's axis for each one that the key leaves


@_cached
def slicing(size: int, layout: Layout) -> Slicing | None:
    """For a storage of `size` elements. None if no frame fits, as with overlapping windows."""
    shape, strides, offset = layout
    moving = [axis for axis in range(len(shape)) if shape[axis] > 1 and strides[axis] > 0]
    axes = tuple(sorted(moving, key=lambda axis: -strides[axis]))
    frame: list[int] = []
    index: list[slice | int] = []
    outer = size
    for axis in axes:
        unit = math.gcd(strides[axis], outer)
        start, step = offset % outer // unit, strides[axis] // unit
        stop = start + (shape[axis] - 1) * step + 1
        if stop > outer // unit:
            return None
        frame.append(outer // unit)
        index.append(slice(start, stop, step))
        outer = unit
    if outer > 1:
        frame.append(outer)
        index.append(offset % outer)
    is_whole = math.prod(shape[axis] for axis in axes) == size
    return Slicing(tuple(frame), None if is_whole else tuple(index), axes)
