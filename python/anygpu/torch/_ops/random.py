"""Random numbers. They differ from those of PyTorch's CPU and of CUDA, as those two do."""

import math
from collections.abc import Callable
from typing import Any

import torch

import anygpu as ag
from anygpu import _checks, _distributions
from anygpu._core import private
from anygpu._dtypes import REAL_TYPES
from anygpu.torch._conversion import Format, to_arrays
from anygpu.torch._dispatch import check_is_writable, kernel, rule
from anygpu.torch._dtypes import OURS, cast, widened
from anygpu.torch._generators import next_stream
from anygpu.torch._ops.creation import fill_out
from anygpu.torch._storage import new_tensor, read, write

Stream = ag.random.Generator
Shape = tuple[int, ...]
Draw = Callable[..., ag.Array]


def _filling(names: str) -> Callable[[Draw], Draw]:
    """The function takes a stream, a shape, a type, and the distribution's parameters."""

    def decorate(draw: Draw) -> Draw:
        @kernel(names)
        def fill(tensor: torch.Tensor, *arguments: Any) -> torch.Tensor:
            check_is_writable(tensor)
            stream, parameters = next_stream(arguments[-1]), map(to_arrays, arguments[:-1])
            write(tensor, draw(stream, tensor.shape, OURS[tensor.dtype], *parameters))
            return tensor

        return draw

    return decorate


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def _wide(dtype: ag.DType) -> ag.DType:
    return dtype if dtype is ag.float64 else ag.float32


@_filling("uniform_")
def uniform(stream: Stream, shape: Shape, dtype: ag.DType, low: float, high: float) -> ag.Array:
    _require(low <= high, f"uniform_ expects to return a [from, to) range, not [{low}, {high})")
    if dtype.kind == "c":
        return private.make_complex(*stream.uniform(low, high, (2, *shape), REAL_TYPES[dtype]))
    return stream.uniform(low, high, shape, dtype)


@_filling("normal_")
def normal(stream: Stream, shape: Shape, dtype: ag.DType, mean: Any, deviation: Any) -> ag.Array:
    if dtype.kind == "c":  # the parts share the variance
        parts = stream.normal(mean, deviation / math.sqrt(2), (2, *shape), REAL_TYPES[dtype])
        return private.make_complex(*parts)
    return stream.normal(mean, deviation, shape, dtype)


@_filling("log_normal_")
def log_normal(
    stream: Stream, shape: Shape, dtype: ag.DType, mean: float, deviation: float
) -> ag.Array:
    _require(deviation > 0, "log_normal_ expects std > 0.0")
    return ag.exp(stream.normal(mean, deviation, shape, _wide(dtype)))


@_filling("exponential_")
def exponential(stream: Stream, shape: Shape, dtype: ag.DType, rate: float) -> ag.Array:
    """Never 0, since callers take its logarithm or divide by it."""
    _require(rate > 0, "exponential_ expects lambda > 0.0")
    return (
        ag.maximum(stream.exponential(1, shape, _wide(dtype)), ag.finfo(_wide(dtype)).eps / 4)
        / rate
    )


@_filling("cauchy_")
def cauchy(stream: Stream, shape: Shape, dtype: ag.DType, median: float, sigma: float) -> ag.Array:
    _require(sigma > 0, "cauchy_ expects sigma > 0.0")
    return median + sigma * ag.tan(math.pi * (stream.random(shape, _wide(dtype)) - 0.5))


@_filling("geometric_")
def geometric(stream: Stream, shape: Shape, dtype: ag.DType, p: float) -> ag.Array:
    _require(0 < p < 1, "geometric_ expects p to be in (0, 1)")
    return ag.floor(stream.exponential(-1 / math.log1p(-p), shape)) + 1


@_filling("bernoulli_.float bernoulli_.Tensor")
def bernoulli(stream: Stream, shape: Shape, dtype: ag.DType, p: Any) -> ag.Array:
    return stream.bernoulli(p, shape)


@_filling("random_.from")
def integers(stream: Stream, shape: Shape, dtype: ag.DType, low: int, high: int | None) -> ag.Array:
    """Without `high`, up to the largest integer below which the type has no gaps."""
    if dtype.kind == "f":
        end = round(2 / ag.finfo(dtype).eps) + 1
    else:
        end = 2 if dtype is ag.bool else ag.iinfo(dtype).max + 1
    high = end if high is None else high
    _require(low < high, f"random_ expects 'from' to be less than 'to', not {low} and {high}")
    _require(dtype.kind == "f" or high <= end, f"to - 1 is out of bounds for {dtype}")
    return stream.integers(low, high, shape)


_filling("random_.to")(lambda stream, shape, dtype, high: integers(stream, shape, dtype, 0, high))
_filling("random_")(lambda stream, shape, dtype: integers(stream, shape, dtype, 0, None))


@rule("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor")
def normal_around(mean: Any, deviation: Any, generator: Any) -> ag.Array:
    return next_stream(generator).normal(mean, deviation, dtype=ag.result_type(mean, deviation))


@kernel("randperm.generator_out")
def permutation(size: int, generator: Any, out: torch.Tensor) -> torch.Tensor:
    _require(size >= 0, f"n must be non-negative, got {size}")
    return fill_out(out, next_stream(generator).permutation(size))


@rule("multinomial")
def multinomial(weights: ag.Array, count: int, replaces: bool, generator: Any) -> ag.Array:
    _require(
        weights.ndim in (1, 2) and weights.dtype.kind == "f", "needs floats in 1 or 2 dimensions"
    )
    _require(count > 0 and (replaces or count <= weights.shape[-1]), f"cannot draw {count} samples")
    stream, weights = next_stream(generator), widened(weights)
    is_valid = ag.isfinite(weights) & (weights >= 0) & (ag.sum(weights, -1, keepdims=True) > 0)
    message = "multinomial: a probability is inf, nan or negative, or all of a row are 0"
    weights = _checks.check(weights, is_valid, message)
    if replaces and count > 1:
        rows = weights if weights.ndim == 2 else [weights]
        drawn = ag.stack([stream.choice(len(row), count, p=row) for row in rows])
        return drawn if weights.ndim == 2 else drawn[0]
    # The first arrivals of a race between exponential clocks.
    speeds = weights / exponential(stream, weights.shape, weights.dtype, 1)
    return ag.argmax(speeds, -1, keepdims=True) if count == 1 else ag.top_k(speeds, count)[1]


@rule("native_dropout", Format.PRESERVED)
def dropout(x: ag.Array, rate: float, training: bool | None) -> tuple[ag.Array, ag.Array]:
    if training is False:
        return x, ag.ones(x.shape, ag.bool)
    keeps = next_stream().bernoulli(1 - rate, x.shape)
    return dropout_backward(x, keeps, 1 / (1 - rate) if rate < 1 else 0), keeps


@rule("native_dropout_backward", Format.PRESERVED)
def dropout_backward(g: ag.Array, keeps: ag.Array, scale: float) -> ag.Array:
    return cast(widened(g) * keeps * scale, g.dtype)


@kernel("rrelu_with_noise")
def random_relu(tensor: torch.Tensor, noise: torch.Tensor, *options: Any) -> torch.Tensor:
    low, high, training, generator = options
    _require(
        low <= high, f"Lower bound {low} should be less than or equal to the upper bound {high}"
    )
    x = read(tensor)
    slopes = (
        next_stream(generator).uniform(low, high, x.shape, x.dtype)
        if training
        else (low + high) / 2
    )
    if training:
        write(noise, ag.where(x > 0, 1, slopes))
    return new_tensor(ag.where(x > 0, x, x * slopes))


kernel("rrelu_with_noise_")(lambda tensor, *others: tensor.copy_(random_relu(tensor, *others)))


@rule("_standard_gamma")
def gamma(alpha: ag.Array, generator: Any) -> ag.Array:
    drawn = ag.exp(_distributions.log_gamma_variates(next_stream(generator), widened(alpha)))
    return ag.maximum(cast(drawn, alpha.dtype), ag.finfo(alpha.dtype).smallest_normal)


@rule("_sample_dirichlet")
def dirichlet(alpha: ag.Array, generator: Any) -> ag.Array:
    shares = ag.nn.softmax(
        _distributions.log_gamma_variates(next_stream(generator), widened(alpha))
    )
    limits = ag.finfo(alpha.dtype)
    return ag.clip(cast(shares, alpha.dtype), limits.smallest_normal, 1 - limits.eps / 2)


@rule("binomial")
def binomial(counts: ag.Array, chances: ag.Array, generator: Any) -> ag.Array:
    parameters = ag.broadcast_arrays(widened(counts), widened(chances))
    return cast(_distributions.binomial(next_stream(generator), *parameters), counts.dtype)


@rule("poisson")
def poisson(rates: ag.Array, generator: Any) -> ag.Array:
    valid = _checks.check(rates, ag.isfinite(rates) & (rates >= 0), "poisson: a rate is not valid")
    return cast(_distributions.poisson(next_stream(generator), widened(valid)), rates.dtype)
