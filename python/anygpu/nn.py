"""Functions for neural networks. Images are [batch, space..., channels]."""

from collections.abc import Sequence

from anygpu._core import Array, private
from anygpu._core.nn import *
from anygpu.random import Generator, shared_generator
from anygpu.typing import ArrayLike, Integers

# "valid", "same", one width, or for each axis a width or a (before, after) pair.
Padding = str | int | Sequence[int | tuple[int, int]]


def _sliding(stride: Integers | None, padding: Padding, dilation: Integers) -> private.Sliding:
    stride = () if stride is None else stride
    if isinstance(padding, str):
        return private.Sliding(stride, padding, dilation)
    widths = [padding] if isinstance(padding, int) else padding
    return private.Sliding(
        stride, [(each, each) if isinstance(each, int) else each for each in widths], dilation
    )


def conv(
    x: ArrayLike,
    filters: ArrayLike,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
    groups: int = 1,
) -> Array:
    """Filters are [taps..., input channels per group, output channels]."""
    return private.conv(x, filters, _sliding(stride, padding, dilation), groups)


def conv_transpose(
    x: ArrayLike,
    filters: ArrayLike,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
    groups: int = 1,
) -> Array:
    """The adjoint of conv() with the same filters: from their output to their input channels."""
    return private.conv_transpose(x, filters, _sliding(stride, padding, dilation), groups)


def max_pool(
    x: ArrayLike, window: Integers, stride: Integers | None = None, padding: Padding = "valid"
) -> Array:
    """By default the stride is the window."""
    return private.max_pool(x, window, _sliding(stride, padding, 1))


def avg_pool(
    x: ArrayLike, window: Integers, stride: Integers | None = None, padding: Padding = "valid"
) -> Array:
    """Padding does not count towards the mean."""
    return private.avg_pool(x, window, _sliding(stride, padding, 1))


def dropout(x: ArrayLike, rate: float, generator: Generator | None = None) -> Array:
    return private.dropout(x, rate, (generator or shared_generator())._stream)
