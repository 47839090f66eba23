"""keras.ops.math."""

import math
from typing import Any

import anygpu as ag
from anygpu import _formulas, _special
from anygpu._core import private
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.core import scatter_update
from anygpu.keras.backend.indices import checked, integer_array
from anygpu.keras.backend.labels import checked_labels
from anygpu.keras.backend.tensor import Axes, Function, Like, floats, op

Pair = tuple[Like, Like]

rsqrt = op(lambda x: ag.rsqrt(floats(x)))
erf, erfc = op(lambda x: ag.erf(floats(x))), op(lambda x: ag.erfc(floats(x)))
logdet = op(lambda x: ag.linalg.slogdet(floats(x)).logabsdet)
erfinv = op(lambda x: _special.erfinv(t.at_least_float32(floats(x))).astype(floats(x).dtype))
lgamma = op(lambda x: _special.log_gamma(t.at_least_float32(floats(x))).astype(floats(x).dtype))


@op
def gammainc(x1: Like, x2: Like) -> ag.Array:
    given = t.arrays(x1, x2, at_least=float)
    return _special.gammainc(*map(t.at_least_float32, given)).astype(given[0].dtype)


@op
def logsumexp(x: Like, axis: Axes = None, keepdims: bool = False) -> ag.Array:
    return ag.logsumexp(floats(x), axis, keepdims=keepdims)


def _by_segment(operation: str, reduction: str, start: float) -> Function:
    @op
    def reduce(
        data: Like, segment_ids: Like, num_segments: int | None = None, sorted: bool = False
    ) -> Any:
        values, ids = t.array(data), integer_array(segment_ids)
        count = int(ids.max()) + 1 if num_segments is None else int(num_segments)
        neutral = _formulas.within_range(start, values.dtype)
        # An extra row collects the negative ids, which belong to no segment.
        rows = ag.full((count + 1, *values.shape[ids.ndim :]), neutral, values.dtype, values.device)
        valid = checked(ag.maximum(ids, 0), count, operation, "segment id") if count else 0
        indices = ag.where(ids < 0, count, valid)
        return scatter_update(rows, indices[..., None], values, reduction)[:count]

    return reduce


segment_sum = _by_segment("segment_sum", "add", 0)
segment_prod = _by_segment("segment_prod", "mul", 1)
segment_max = _by_segment("segment_max", "max", -math.inf)
segment_min = _by_segment("segment_min", "min", math.inf)


@op
def top_k(
    x: Like, k: int, sorted: bool = True, is_stable: bool = True
) -> tuple[ag.Array, ag.Array]:
    values, indices = ag.top_k(t.array(x), int(k))
    return values, indices.astype(ag.int32)


@op
def in_top_k(targets: Like, predictions: Like, k: int) -> ag.Array:
    scores = t.array(predictions)
    return _formulas.in_top_k(scores, checked_labels(targets, scores.shape[-1], "in_top_k"), k)


@op
def cdist(x: Like, y: Like) -> ag.Array:
    a, b = t.arrays(x, y, at_least=float)
    if a.ndim < 2 or b.ndim < 2:
        raise ValueError("`cdist` inputs must have rank >= 2")
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("Last dimension of inputs to `cdist` must match")
    return ag.linalg.vector_norm(a[..., None, :] - b[..., None, :, :], axis=-1)


@op
def extract_sequences(x: Like, sequence_length: int, sequence_stride: int) -> ag.Array:
    own = t.array(x)
    *outer, size = own.shape
    if size < sequence_length:
        return ag.zeros((*outer, 0, sequence_length), own.dtype, own.device)
    signals = own.reshape(math.prod(outer), size, 1)
    frames = ag.nn.sliding_windows(signals, sequence_length, sequence_stride)
    return frames.reshape(*outer, frames.shape[1], sequence_length)


def _complex(x: Pair) -> tuple[ag.Array, ag.Array]:
    if not isinstance(x, tuple | list) or len(x) != 2:
        raise ValueError("Input `x` should be a tuple of two tensors - real and imaginary")
    real, imaginary = map(t.array, x)
    if real.shape != imaginary.shape:
        raise ValueError(
            "Both the real and imaginary parts should have the same shape, not "
            f"{real.shape} and {imaginary.shape}"
        )
    if real.dtype.kind != "f" or imaginary.dtype.kind != "f":
        raise ValueError("At least one tensor in input `x` is not of type float")
    return real, imaginary


_get_complex_tensor_from_tuple = op(lambda x: private.make_complex(*_complex(x)))  # for polar
fft = op(lambda x: ag.fourier.fft(_complex(x)))
fft2 = op(lambda x: ag.fourier.fft(_complex(x), (-2, -1)))
ifft2 = op(lambda x: ag.fourier.ifft(_complex(x), (-2, -1)))
irfft = op(lambda x, fft_length=None: ag.fourier.irfft(_complex(x), fft_length))


def _padded(x: ag.Array, before: int, after: int, mode: str = "constant") -> ag.Array:
    return ag.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode)


@op
def rfft(x: Like, fft_length: int | None = None) -> tuple[ag.Array, ag.Array]:
    own = floats(x)[..., :fft_length]
    return ag.fourier.rfft(_padded(own, 0, (fft_length or own.shape[-1]) - own.shape[-1]))


def _window(window: Like, length: int, fft_length: int, like: ag.Array) -> ag.Array:
    if fft_length < length:
        raise ValueError(
            f"`fft_length` must equal or larger than `sequence_length`, not {fft_length} "
            f"and {length}"
        )
    if window is None:
        return ag.ones(fft_length, like.dtype, like.device)
    if isinstance(window, str):
        if window not in ("hann", "hamming"):
            raise ValueError(
                f'If a string is passed to `window`, it must be "hann" or "hamming", not {window!r}'
            )
        level = 0.5 if window == "hann" else 0.54
        angles = ag.arange(length, dtype=like.dtype, device=like.device) * (2 * math.pi / length)
        window = level - (1 - level) * ag.cos(angles)
    own = t.array(window, like.dtype)
    if own.shape != (length,):
        raise ValueError(
            f"The shape of `window` must be equal to [sequence_length], not {own.shape}"
        )
    before = (fft_length - length) // 2
    return _padded(own, before, fft_length - length - before)


@op
def stft(
    x: Like,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Like = "hann",
    center: bool = True,
) -> tuple[ag.Array, ag.Array]:
    own = t.array(x)
    if own.dtype not in (ag.float32, ag.float64):
        raise TypeError(f"Invalid input type. Expected `float32` or `float64`, not {own.dtype}")
    weights = _window(window, sequence_length, fft_length, own)
    if center:
        own = _padded(own, fft_length // 2, fft_length // 2, "reflect")
    return ag.fourier.rfft(t.array(extract_sequences(own, fft_length, sequence_stride)) * weights)


@op
def istft(
    x: Pair,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Like = "hann",
    center: bool = True,
) -> ag.Array:
    frames = ag.fourier.irfft(_complex(x), fft_length)
    if frames.ndim < 2:
        raise ValueError(f"Input `x` must have at least 2 dimensions, not {frames.ndim}")
    weights = _window(window, sequence_length, fft_length, frames)
    total = fft_length + sequence_stride * (frames.shape[-2] - 1)

    def overlapped(parts: ag.Array) -> ag.Array:
        windows = parts.reshape(-1, parts.shape[-2], 1, fft_length)
        return ag.nn.overlap_add(windows, total, sequence_stride).reshape(*parts.shape[:-2], total)

    power = overlapped(ag.broadcast_to(weights**2, frames.shape[-2:]))
    signal = overlapped(frames * weights) / ag.where(power > 1e-10, power, 1)
    if window is None:
        signal = signal * (fft_length / sequence_stride)
    start = fft_length // 2 if center else 0
    return signal[..., start : total - start if length is None else start + length]
