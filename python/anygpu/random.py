"""Random numbers. A seed gives the same random bits on every device."""

import operator
import os
from typing import Self

from anygpu._checks import check, verify
from anygpu._core import Array, functions, private
from anygpu._creation import arange, asarray
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike, Integers

Size = Integers | None


def _shape(size: Size, *parameters: ArrayLike) -> Integers:
    if size is not None:
        return size
    arrays = [each for each in parameters if not isinstance(each, int | float)]
    return private.broadcast_arrays(arrays)[0].shape if arrays else ()


def _checked(x: Array, holds: Array, argument: ArrayLike, message: str) -> Array:
    """Raises at once if the argument is the host's, and else when the result is read."""
    if not isinstance(argument, Array) and not private.is_tracing():
        verify([check(holds, holds, message)])
        return x
    return check(x, holds, message)


def _chances(p: ArrayLike, rows: Array, least_nonzero: int) -> Array:
    chances = asarray(p, float, device=rows.device)
    if chances.shape != rows.shape[:1]:
        raise ValueError(f"choice: {len(rows)} rows need as many chances")
    is_valid = functions.isfinite(chances) & (chances >= 0)
    chances = _checked(chances, is_valid, p, "choice: a chance is negative, infinite or NaN")
    are_enough = functions.count_nonzero(chances) >= least_nonzero
    return _checked(
        chances, are_enough, p, f"choice: needs at least {least_nonzero} nonzero among the chances"
    )


class Generator:
    """A stream of numbers, with the methods of NumPy's. They are not NumPy's numbers."""

    def __init__(self, seed: int | None = None, *, device: DeviceLike | None = None) -> None:
        seed = int.from_bytes(os.urandom(8)) if seed is None else operator.index(seed)
        if not 0 <= seed < 1 << 64:
            raise ValueError(f"a seed is from 0 to 2**64 - 1, not {seed}")
        self._stream = private.Generator(seed, device)
        self._device = device

    @classmethod
    def from_key(cls, key: Array) -> Self:
        """The way to draw within jit or scan: pass key() as an argument, and call this there."""
        generator = cls(0, device=key.device)
        generator._stream = private.Generator.from_key(key)
        return generator

    def key(self) -> Array:
        return self._stream.key()

    def random(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        return self.uniform(size=size, dtype=dtype)

    def uniform(
        self, low: ArrayLike = 0, high: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
        return self._stream.uniform(low, high, _shape(size, low, high), dtype)

    def normal(
        self, loc: ArrayLike = 0, scale: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
        return self._stream.normal(loc, scale, _shape(size, loc, scale), dtype)

    def standard_normal(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        return self.normal(size=size, dtype=dtype)

    def truncated_normal(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        """A standard normal, within two deviations."""
        return self._stream.truncated_normal(_shape(size), dtype)

    def exponential(
        self, scale: ArrayLike = 1, size: Size = None, dtype: DTypeLike = float
    ) -> Array:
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
        if high is None:
            low, high = 0, low
        return self._stream.integers(low, high, _shape(size, low, high), dtype)

    def bernoulli(self, p: ArrayLike = 0.5, size: Size = None) -> Array:
        return self._stream.bernoulli(p, _shape(size, p))

    def categorical(self, logits: ArrayLike) -> Array:
        """A position along the last axis."""
        return self._stream.categorical(logits)

    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        return self._stream.permutation(self._population(x), axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        x[...] = self.permutation(x, axis)

    def choice(
        self, a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike | None = None
    ) -> Array:
        """Rows of `a`. Only the ratios of the chances `p` matter."""
        rows = self._population(a)
        if not replace:
            places = functions.zeros(_shape(size), bool, rows.device)
            if places.size > len(rows):
                raise ValueError(f"choice: cannot draw {places.size} different ones of {len(rows)}")
            if p is None:
                order = self.permutation(arange(len(rows), device=rows.device))
            else:
                waits = functions.log(self.exponential(size=len(rows)))
                order = private.argsort(
                    waits - functions.log(_chances(p, rows, places.size)), 0, False
                )
            return rows[private.reshape(order[: places.size], places.shape)]
        if p is None:
            return rows[self.integers(len(rows), size=size)]
        # Sums of integers are exact, so a row without a chance is never drawn.
        chances = _chances(p, rows, 1)
        shares = private.astype(chances / functions.max(chances) * (2.0**62 / len(rows)), int)
        ends = functions.cumulative_sum(shares)
        return rows[private.searchsorted(ends, self.integers(ends[-1], size=_shape(size)), True)]

    def _population(self, x: ArrayLike) -> Array:
        return (
            arange(x, device=self._device)
            if isinstance(x, int)
            else asarray(x, device=self._device)
        )


default_rng = Generator
_shared = Generator()


def shared_generator() -> Generator:
    """The one behind this module's functions."""
    return _shared


def seed(seed: int | None = None) -> None:
    _shared._stream = Generator(seed)._stream


def rand(*shape: int) -> Array:
    return _shared.random(shape)


def randn(*shape: int) -> Array:
    return _shared.standard_normal(shape)


key, random, uniform, normal = _shared.key, _shared.random, _shared.uniform, _shared.normal
standard_normal, truncated_normal = _shared.standard_normal, _shared.truncated_normal
exponential, bernoulli, categorical = _shared.exponential, _shared.bernoulli, _shared.categorical
integers = randint = _shared.integers
permutation, shuffle, choice = _shared.permutation, _shared.shuffle, _shared.choice
