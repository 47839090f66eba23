"""A storage's content, as one array.

Arrays are treated as values here: a write gives the Memory a new array, and the engine reuses the
old one's buffer where it can.
"""

import math
from typing import NamedTuple

import torch

import anygpu as ag
from anygpu._core import private
from anygpu._core.torch import Memory as Memory
from anygpu.torch import _evaluation, _layouts
from anygpu.torch._dtypes import OURS
from anygpu.torch._layouts import Layout, Shape


class Arrangement(NamedTuple):
    """How the content lies in the array: as a tensor that covers the whole storage."""

    layout: Layout
    dtype: torch.dtype
    is_channels_last: bool = False  # as convolutions want their images, despite row-major strides

    def order(self) -> _layouts.Order | None:
        if self.is_channels_last:
            return _layouts.channels_last(len(self.layout.shape))
        return _layouts.order_of(self.layout)

    def size(self) -> int:
        return math.prod(self.layout.shape)


def covering(layout: Layout, count: int, dtype: torch.dtype) -> Arrangement:
    """For a storage of `count` elements, in the given layout if that covers it."""
    covers = _layouts.is_dense(layout) and math.prod(layout.shape) == count
    return Arrangement(layout if covers else _layouts.dense((count,)), dtype)


def hold(memory: Memory, array: ag.Array, channels_last: bool) -> None:
    layout, dtype, _ = memory.arrangement
    is_row_major = _layouts.order_of(layout) is None
    memory.arrangement = Arrangement(
        layout, dtype, channels_last and is_row_major and array.ndim > 2
    )
    order = memory.arrangement.order()
    # The copy is lazy. It decides the order in memory, and lets go of a view's larger base.
    memory.stored = ag.copy(array if order is None else ag.permute_dims(array, order))
    memory.mark_written()


def value(memory: Memory) -> ag.Array:
    arrangement, stored = memory.arrangement, memory.stored
    if stored is None:
        return ag.zeros(arrangement.layout.shape, OURS[arrangement.dtype])
    order = arrangement.order()
    return stored if order is None else ag.permute_dims(stored, _layouts.inverse(order))


def value_as_stored(memory: Memory, arrangement: Arrangement) -> ag.Array:
    """In the order of axes that another arrangement of the same layout has."""
    if memory.stored is not None and memory.arrangement == arrangement:
        return memory.stored
    order = arrangement.order()
    return value(memory) if order is None else ag.permute_dims(value(memory), order)


def in_frame(memory: Memory, frame: Shape) -> ag.Array:
    """The elements in the order of their addresses."""
    x = value_as_stored(memory, memory.arrangement._replace(is_channels_last=False))
    return x if x.shape == frame else private.reshape(x, frame)


def hold_frame(memory: Memory, frame: ag.Array) -> None:
    layout, _, is_channels_last = memory.arrangement
    order = _layouts.order_of(layout) or tuple(range(len(layout.shape)))
    x = private.reshape(frame, [layout.shape[axis] for axis in order])
    hold(memory, ag.permute_dims(x, _layouts.inverse(order)), is_channels_last)


def _shows_parts(memory: Memory, dtype: torch.dtype) -> bool:
    own = memory.arrangement.dtype
    return own.to_real() is dtype.to_real() and (
        own.is_complex or memory.arrangement.size() % 2 == 0
    )


def _as_other_type(memory: Memory, dtype: torch.dtype) -> ag.Array:
    """The same bytes. Only between complex numbers and their parts does that stay lazy."""
    flat = in_frame(memory, (memory.arrangement.size(),))
    if not _shows_parts(memory, dtype):
        _evaluation.flush()
        return private.reinterpreted(flat, OURS[dtype])
    if dtype.is_complex:
        pairs = private.reshape(flat, (-1, 2))
        return private.make_complex(pairs[:, 0], pairs[:, 1])
    return ag.stack([ag.real(flat), ag.imag(flat)], -1)


def with_dtype(memory: Memory, dtype: torch.dtype, wanted: Layout) -> Memory:
    """The content as elements of another type, if possible in the wanted layout.

    It is the same Memory, changed, or a copy that `write_back` takes.
    """
    old = memory.arrangement
    if old.dtype is dtype:
        return memory
    flat = None if memory.stored is None else _as_other_type(memory, dtype)
    result = Memory(old) if _shows_parts(memory, dtype) else memory
    count = -(-old.size() * old.dtype.itemsize // dtype.itemsize)
    result.arrangement = covering(wanted, count, dtype)
    if flat is not None:
        hold_frame(result, flat)
    return result


def write_back(typed: Memory, memory: Memory) -> None:
    if typed is not memory:
        hold_frame(memory, _as_other_type(typed, memory.arrangement.dtype))
