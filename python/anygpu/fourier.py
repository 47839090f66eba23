"""The transforms of `anygpu.fft`, for complex numbers that are `(real, imaginary)` tuples.

The parts keep their type, which may have 16 bits.
"""

from __future__ import annotations

from anygpu._core import Array, private
from anygpu.typing import ArrayLike, Integers

Pair = tuple[ArrayLike, ArrayLike]


def _parts(x: Pair) -> Pair:
    if not isinstance(x, tuple) or len(x) != 2:
        raise TypeError("a complex array is a tuple (real, imaginary); rfft takes a real one")
    return x


def fft(x: Pair, /, axis: Integers = -1) -> tuple[Array, Array]:
    """Returns the Fourier transform along one axis or several."""
    return private.fft(_parts(x), axis)


def ifft(x: Pair, /, axis: Integers = -1) -> tuple[Array, Array]:
    """Returns the inverse of `fft`."""
    return private.ifft(_parts(x), axis)


def rfft(x: ArrayLike, /, axis: int = -1) -> tuple[Array, Array]:
    """Returns the first `n // 2 + 1` frequencies of a real signal of length `n`."""
    return private.rfft(x, axis)


def irfft(x: Pair, /, n: int | None = None, axis: int = -1) -> Array:
    """Returns the real signal of length `n` whose `rfft` is `x`.

    For m frequencies, `n` defaults to `2 * (m - 1)`.
    """
    return private.irfft(_parts(x), n, axis)
