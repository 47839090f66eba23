"""Fourier transforms of any length. A complex array is a (real, imaginary) pair."""

from anygpu._core import Array, private
from anygpu.typing import ArrayLike, Integers

Pair = tuple[ArrayLike, ArrayLike]


def _parts(x: Pair) -> Pair:
    if not isinstance(x, tuple) or len(x) != 2:
        raise TypeError("a complex array is a tuple (real, imaginary); rfft takes a real one")
    return x


def fft(x: Pair, /, axis: Integers = -1) -> tuple[Array, Array]:
    """Along one axis, or several."""
    return private.fft(*_parts(x), axis)


def ifft(x: Pair, /, axis: Integers = -1) -> tuple[Array, Array]:
    return private.ifft(*_parts(x), axis)


def rfft(x: ArrayLike, /, axis: int = -1) -> tuple[Array, Array]:
    """The first n // 2 + 1 frequencies of a real signal."""
    return private.rfft(x, axis)


def irfft(x: Pair, /, n: int | None = None, axis: int = -1) -> Array:
    return private.irfft(*_parts(x), n, axis)
