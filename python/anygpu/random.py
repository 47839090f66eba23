"""Random numbers. A seed gives the same random bits on every device.

`size` is the shape of the result, and by default the shape that the parameters broadcast to. The
module's functions draw from one shared Generator.
"""

from __future__ import annotations

import operator
import os
from typing import Self

from anygpu import _checks
from anygpu._core import Array, functions, private
from anygpu._creation import arange, asarray
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike, Integers

Size = Integers | None


def _shape(size: Size, *parameters: ArrayLike) -> Integers:
    if size is not None:
        return size
    arrays = [each for each in parameters if not isinstance(each, int | float)]
    return private.broadcast_arrays(arrays)[0].shape if arrays else ()


def _checked(x: Array, is_valid: Array, argument: ArrayLike, message: str) -> Array:
    """Checks an argument: at once if it is on the host, and otherwise when the result is read."""
    if not isinstance(argument, Array) and not private.is_tracing():
        _checks.verify([_checks.check(is_valid, is_valid, message)])
        return x
    return _checks.check(x, is_valid, message)


def _weights(p: ArrayLike, rows: Array, min_nonzero: int) -> Array:
    weights = asarray(p, float, device=rows.device)
    if weights.shape != rows.shape[:1]:
        raise ValueError(f"choice: {len(rows)} rows need as many probabilities")
    is_valid = functions.isfinite(weights) & (weights >= 0)
    weights = _checked(weights, is_valid, p, "choice: a probability is negative, infinite or NaN")
    are_enough = functions.count_nonzero(weights) >= min_nonzero
    return _checked(weights, are_enough, p, f"choice: needs {min_nonzero} nonzero probabilities")


class Generator:
    """A stream of random numbers, with the methods of NumPy's Generator but other numbers.

    `seed` is from 0 to 2**64 - 1. Without one, the operating system supplies it.
    """

    def __init__(self, seed: int | None = None, *, device: DeviceLike | None = None) -> None:
        seed = int.from_bytes(os.urandom(8)) if seed is None else operator.index(seed)
        if not 0 <= seed < 1 << 64:
            raise ValueError(f"a seed is from 0 to 2**64 - 1, not {seed}")
        self._stream = private.Generator(seed, device)
        self._device = device

    @classmethod
    def from_key(cls, key: Array) -> Self:
        """Returns a generator that starts from the result of `key`.

        To draw within `jit` or `scan`, pass a key as an argument and call this there.
        """
        generator = cls(0, device=key.device)
        generator._stream = private.Generator.from_key(key)
        return generator

    def key(self) -> Array:
        """Draws two uint32 words, from which `Generator.from_key` starts another generator."""
        return self._stream.key()

    def random(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        """Draws floats uniformly from [0, 1)."""
        return self.uniform(size=size, dtype=dtype)

    def uniform(
        self, low: ArrayLike = 0, high: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
        """Draws floats uniformly between `low` and `high`."""
        return self._stream.uniform(low, high, _shape(size, low, high), dtype)

    def normal(
        self, loc: ArrayLike = 0, scale: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
        """Draws from a normal distribution with mean `loc` and standard deviation `scale`."""
        return self._stream.normal(loc, scale, _shape(size, loc, scale), dtype)

    def standard_normal(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        """Draws from a normal distribution with mean 0 and standard deviation 1."""
        return self.normal(size=size, dtype=dtype)

    def truncated_normal(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        """Draws from a standard normal distribution that is truncated to [-2, 2]."""
        return self._stream.truncated_normal(_shape(size), dtype)

    def exponential(
        self, scale: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
        """Draws from an exponential distribution with mean `scale`."""
        drawn = -functions.log1p(-self.random(_shape(size, scale), dtype)) * scale
        if isinstance(scale, int | float) and not scale < 0:
            return drawn
        is_valid = ~(asarray(scale, device=drawn.device) < 0)
        return _checked(drawn, is_valid, scale, "exponential: a scale is negative")

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> Array:
        """Draws integers uniformly from [low, high), or without `high` from [0, low)."""
        if high is None:
            low, high = 0, low
        return self._stream.integers(low, high, _shape(size, low, high), dtype)

    def bernoulli(self, p: ArrayLike = 0.5, size: Size = None) -> Array:
        """Draws bools that are true with probability `p`."""
        return self._stream.bernoulli(p, _shape(size, p))

    def categorical(self, logits: ArrayLike) -> Array:
        """Draws an index along the last axis, with the probabilities `softmax(logits)`."""
        return self._stream.categorical(logits)

    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        """Returns `x` shuffled along `axis`. An int stands for `arange(x)`."""
        return self._stream.permutation(self._population(x), axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Shuffles `x` in place along `axis`."""
        x[...] = self.permutation(x, axis)

    def choice(
        self, a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike | None = None
    ) -> Array:
        """Draws rows of `a`, with or without replacement. An int stands for `arange(a)`.

        `p` gives each row's probability, and need not add up to 1. By default all are equal.
        """
        rows = self._population(a)
        if not replace:
            sample = functions.zeros(_shape(size), bool, rows.device)
            if sample.size > len(rows):
                raise ValueError(f"choice: cannot draw {sample.size} distinct rows of {len(rows)}")
            if p is None:
                order = self.permutation(arange(len(rows), device=rows.device))
            else:
                # The Gumbel top-k trick.
                noise = functions.log(self.exponential(size=len(rows)))
                order = private.argsort(
                    noise - functions.log(_weights(p, rows, sample.size)), 0, False
                )
            return rows[private.reshape(order[: sample.size], sample.shape)]
        if p is None:
            return rows[self.integers(len(rows), size=size)]
        # Sums of integers are exact, so a row of probability 0 is never drawn.
        weights = _weights(p, rows, 1)
        widths = private.astype(weights / functions.max(weights) * (2.0**62 / len(rows)), int)
        ends = functions.cumulative_sum(widths)
        return rows[private.searchsorted(ends, self.integers(ends[-1], size=_shape(size)), True)]

    def _population(self, x: ArrayLike) -> Array:
        return (arange if isinstance(x, int) else asarray)(x, device=self._device)


default_rng = Generator
_shared = Generator()


def shared_generator() -> Generator:
    """Returns the Generator that this module's functions draw from."""
    return _shared


def seed(seed: int | None = None) -> None:
    """Restarts the shared generator from `seed`."""
    _shared._stream = Generator(seed)._stream


def rand(*shape: int) -> Array:
    """Draws floats of the given shape uniformly from [0, 1)."""
    return _shared.random(shape)


def randn(*shape: int) -> Array:
    """Draws floats of the given shape from a standard normal distribution."""
    return _shared.standard_normal(shape)


key, random, uniform, normal = _shared.key, _shared.random, _shared.uniform, _shared.normal
standard_normal, truncated_normal = _shared.standard_normal, _shared.truncated_normal
exponential, bernoulli, categorical = _shared.exponential, _shared.bernoulli, _shared.categorical
integers = randint = _shared.integers
permutation, shuffle, choice = _shared.permutation, _shared.shuffle, _shared.choice
