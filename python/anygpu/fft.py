"""Discrete Fourier transforms of any length, as in the array API standard and in `numpy.fft`.

`n` and `s` are the lengths of the signal, which is cropped or padded with zeros to fit. With `norm`
"backward" the inverse transforms divide by the length, with "forward" the others do, and with
"ortho" all divide by its square root. Without `axes`, `s` names the last axes, or else all count.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from anygpu import _dtypes
from anygpu._core import Array, functions, private
from anygpu._creation import arange, asarray
from anygpu.typing import ArrayLike, DeviceLike, DTypeLike

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

Sizes = Sequence[int] | None

_OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _lengths(x: Array, s: Sizes, axes: Sizes) -> dict[int, int]:
    """By axis, in the order of `axes`."""
    axes = range(-x.ndim if s is None else -len(s), 0) if axes is None else axes
    if any(not -x.ndim <= axis < x.ndim for axis in axes):
        raise IndexError(f"fft: an array of shape {x.shape} does not have the axes {tuple(axes)}")
    sizes = [-1] * len(axes) if s is None else s
    if len(sizes) != len(axes) or len({axis % x.ndim for axis in axes}) != len(axes):
        raise ValueError(f"fft: the axes {tuple(axes)} must differ, and have one length each")
    if any(n < 1 and n != -1 for n in sizes):
        raise ValueError(f"fft: the lengths must be positive, not {tuple(sizes)}")
    return {i % x.ndim: x.shape[i] if n == -1 else n for i, n in zip(axes, sizes, strict=True)}


def _fitted(x: Array, lengths: dict[int, int]) -> Array:
    x = x[tuple(slice(lengths.get(axis)) for axis in range(x.ndim))]
    widths = [(0, lengths.get(axis, size) - size) for axis, size in enumerate(x.shape)]
    return private.pad(x, widths, "constant", 0) if x.ndim else x


def _normed(x: Array, lengths: dict[int, int], norm: str, is_inverse: bool) -> Array:
    """The transforms of pairs have the norm "backward"."""
    if norm not in _OPPOSITE_NORMS:
        raise ValueError(f'fft: norm is "backward", "ortho" or "forward", not {norm!r}')
    if norm == "backward":
        return x
    factor: float = math.prod(lengths.values()) ** (0.5 if norm == "ortho" else 1)
    return x * factor if is_inverse else x / factor


def _transform(x: Array, lengths: dict[int, int], is_inverse: bool) -> Array:
    x = _fitted(x, lengths)
    transform = private.ifft if is_inverse else private.fft
    parts = functions.real(x), functions.imag(x)
    return private.make_complex(*transform(parts, tuple(lengths)))


def _one(n: int | None) -> Sizes:
    return None if n is None else [n]


def fftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: str = "backward") -> Array:
    """Returns the Fourier transform over several axes."""
    lengths = _lengths(x := asarray(x), s, axes)
    return _normed(_transform(x, lengths, False), lengths, norm, False)


def ifftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: str = "backward") -> Array:
    """Returns the inverse of `fftn`."""
    lengths = _lengths(x := asarray(x), s, axes)
    return _normed(_transform(x, lengths, True), lengths, norm, True)


def rfftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: str = "backward") -> Array:
    """Returns `fftn` of a real signal, with the first `n // 2 + 1` frequencies of the last axis."""
    lengths = _lengths(x := asarray(x), s, axes)
    if x.dtype.kind == "c":
        raise TypeError(f"rfft: takes a real signal, not {x.dtype}. Use fft")
    *others, (last, n) = lengths.items()
    half = private.make_complex(*private.rfft(_fitted(x, {last: n}), last))
    return _normed(_transform(half, dict(others), False), lengths, norm, False)


def irfftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: str = "backward") -> Array:
    """Returns the inverse of `rfftn`. For m frequencies, the last length is `2 * (m - 1)`."""
    *others, (last, n) = _lengths(x := asarray(x), s, axes).items()
    n = 2 * (n - 1) if s is None else n
    half = _transform(x, dict(others), True)
    signal = private.irfft((functions.real(half), functions.imag(half)), n, last)
    return _normed(signal, {**dict(others), last: n}, norm, True)


def fft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the Fourier transform along one axis."""
    return fftn(x, _one(n), [axis], norm)


def ifft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the inverse of `fft`."""
    return ifftn(x, _one(n), [axis], norm)


def rfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the first `n // 2 + 1` frequencies of a real signal."""
    return rfftn(x, _one(n), [axis], norm)


def irfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the inverse of `rfft`. For m frequencies, `n` defaults to `2 * (m - 1)`."""
    return irfftn(x, _one(n), [axis], norm)


def hfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the real spectrum of a Hermitian signal, from the first half of that signal."""
    return irfft(functions.conj(x), n, axis, _OPPOSITE_NORMS.get(norm, norm))


def ihfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """Returns the inverse of `hfft`."""
    return functions.conj(rfft(x, n, axis, _OPPOSITE_NORMS.get(norm, norm)))


def fft2(x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: str = "backward") -> Array:
    """Returns `fftn`, by default over the last two axes."""
    return fftn(x, s, axes, norm)


def ifft2(
    x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: str = "backward"
) -> Array:
    """Returns `ifftn`, by default over the last two axes."""
    return ifftn(x, s, axes, norm)


def rfft2(
    x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: str = "backward"
) -> Array:
    """Returns `rfftn`, by default over the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft2(
    x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: str = "backward"
) -> Array:
    """Returns `irfftn`, by default over the last two axes."""
    return irfftn(x, s, axes, norm)


def _frequencies(steps: Array, n: int, d: float, dtype: DTypeLike | None) -> Array:
    if n < 1:
        raise ValueError(f"fft: a signal cannot have the length {n}")
    wanted = _dtypes.dtype(dtype or _dtypes.float32)
    if wanted.kind != "f":
        raise TypeError(f"frequencies are floats, not {wanted}")
    wide = private.astype(steps, private.promote_types(wanted, _dtypes.float32))
    return private.astype(wide / (n * d), wanted)


def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Returns the frequency of each element of `fft`'s result, for samples `d` apart."""
    steps = arange(n, device=device)
    return _frequencies(functions.where(steps < (n + 1) // 2, steps, steps - n), n, d, dtype)


def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Returns the frequency of each element of `rfft`'s result, for samples `d` apart."""
    return _frequencies(arange(n // 2 + 1, device=device), n, d, dtype)


def _shifted(x: Array, axes: int | Sizes, direction: int) -> Array:
    axes = [axes] if isinstance(axes, int) else axes
    for axis, size in _lengths(x, None, axes).items():
        x = functions.roll(x, direction * (size // 2), axis)
    return functions.copy(x)


def fftshift(x: ArrayLike, /, axes: int | Sizes = None) -> Array:
    """Moves the frequency 0 to the middle of each axis."""
    return _shifted(asarray(x), axes, 1)


def ifftshift(x: ArrayLike, /, axes: int | Sizes = None) -> Array:
    """Returns the inverse of `fftshift`."""
    return _shifted(asarray(x), axes, -1)
