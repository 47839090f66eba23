"""The common distributions of tf.distributions."""

import math
from typing import Any

from anygpu._front_ends import one_of
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name, alike, convert_to_tensor
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, assertions, creation, cross_entropy, nn, random, reductions
from anygpu.tf1._ops.elementwise import cast, erfc, exp, log, log1p, sigmoid, sqrt


def _checked(x: Tensor, holds: Any, is_wanted: bool, problem: str) -> Tensor:
    with control_dependencies([assertions.Assert(holds, [problem])] if is_wanted else []):
        return arranging.identity(x)


class Distribution:
    """A subclass sets `_batch`, a tensor of the batch's shape, and has _draw() and log_prob()."""

    _batch: Tensor
    dtype: Any
    event_shape = TensorShape([])

    @property
    def batch_shape(self) -> TensorShape:
        return self._batch.shape

    def batch_shape_tensor(self, name: Name = None) -> Tensor:
        return creation.shape(self._batch, name)

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        raise NotImplementedError

    def sample(
        self, sample_shape: Any = (), seed: int | None = None, name: Name = "sample"
    ) -> Tensor:
        leading = arranging.reshape(convert_to_tensor(sample_shape, dtypes.int32), [-1])
        return arranging.identity(
            self._draw(arranging.concat([leading, self.batch_shape_tensor()], 0), seed), name
        )

    def log_prob(self, value: Any, name: Name = None) -> Any:
        raise NotImplementedError

    def prob(self, value: Any, name: Name = None) -> Tensor:
        return exp(self.log_prob(value), name)

    def variance(self, name: Name = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no variance")

    def stddev(self, name: Name = None) -> Tensor:
        return sqrt(self.variance(), name)

    def _divergence(self, other: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no kl_divergence")

    def kl_divergence(self, other: Any, name: Name = None) -> Tensor:
        if type(other) is not type(self):
            raise NotImplementedError("kl_divergence takes two distributions of one class")
        return arranging.identity(self._divergence(other), name)


def kl_divergence(
    distribution_a: Distribution,
    distribution_b: Distribution,
    allow_nan_stats: bool = True,
    name: Name = None,
) -> Tensor:
    result = distribution_a.kl_divergence(distribution_b, name)
    return result if allow_nan_stats else assertions.check_numerics(result, "kl_divergence")


class Normal(Distribution):
    def __init__(
        self,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: Name = "Normal",
    ) -> None:
        self.loc, given = alike("Normal", [loc, scale])
        self.scale = _checked(given, given > 0, validate_args, "the scale must be positive")
        self._batch, self.dtype = creation.zeros_like(self.loc + self.scale), self.loc.dtype

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        return random.normal(shape, self.loc, self.scale, self.dtype, seed)

    def log_prob(self, value: Any, name: Name = None) -> Any:
        return (
            -0.5 * ((value - self.loc) / self.scale) ** 2
            - log(self.scale)
            - math.log(2 * math.pi) / 2
        )

    def cdf(self, value: Any, name: Name = None) -> Any:
        return erfc((self.loc - value) / (self.scale * math.sqrt(2))) / 2

    def entropy(self, name: Name = None) -> Any:
        return self._batch + log(self.scale) + (1 + math.log(2 * math.pi)) / 2

    def mean(self, name: Name = None) -> Any:
        return self._batch + self.loc

    mode = mean

    def variance(self, name: Name = None) -> Any:
        return self._batch + self.scale * self.scale

    def _divergence(self, other: Any) -> Any:
        ratio = (self.scale / other.scale) ** 2
        return (((self.loc - other.loc) / other.scale) ** 2 + ratio - 1 - log(ratio)) / 2


class MultivariateNormalDiag(Normal):
    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        *,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: Name = None,
    ) -> None:
        super().__init__(
            0.0 if loc is None else loc,
            1.0 if scale_diag is None else abs(convert_to_tensor(scale_diag)),
            validate_args,
        )
        self.event_shape = self._batch.shape[-1:]

    @property
    def batch_shape(self) -> TensorShape:
        return TensorShape(self._batch.shape[:-1])

    def batch_shape_tensor(self, name: Name = None) -> Tensor:
        return creation.shape(self._batch)[:-1]

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        return super()._draw(arranging.concat([shape, creation.shape(self._batch)[-1:]], 0), seed)

    def log_prob(self, value: Any, name: Name = None) -> Any:
        return reductions.reduce_sum(super().log_prob(value), -1)

    def cdf(self, value: Any, name: Name = None) -> Any:
        raise NotImplementedError("MultivariateNormalDiag has no cdf")

    def entropy(self, name: Name = None) -> Any:
        return reductions.reduce_sum(super().entropy(), -1)

    def _divergence(self, other: Any) -> Any:
        return reductions.reduce_sum(super()._divergence(other), -1)


class Uniform(Distribution):
    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: Name = "Uniform",
    ) -> None:
        self.low, given = alike("Uniform", [low, high])
        self.high = _checked(given, given > self.low, validate_args, "low must be below high")
        self._batch, self.dtype = self.high - self.low, self.low.dtype

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        return random.uniform(shape, self.low, self.high, self.dtype, seed)

    def log_prob(self, value: Any, name: Name = None) -> Any:
        return log(cast((self.low <= value) & (self.high > value), self.dtype) / self._batch)

    def entropy(self, name: Name = None) -> Any:
        return log(self._batch)

    def mean(self, name: Name = None) -> Any:
        return (self.low + self.high) / 2

    def variance(self, name: Name = None) -> Any:
        return self._batch * self._batch / 12


def _probabilities(logits: Any, probs: Any, validate_args: bool) -> Tensor | None:
    if one_of(logits=logits, probs=probs) is None:
        raise ValueError("a distribution needs logits or probs")
    if probs is None:
        return None
    return _checked(
        x := convert_to_tensor(probs), (x >= 0) & (x <= 1), validate_args, "probs must be in [0, 1]"
    )


class Bernoulli(Distribution):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: Name = "Bernoulli",
    ) -> None:
        given, self.dtype = _probabilities(logits, probs, validate_args), dtype
        self._batch = self.logits = (
            convert_to_tensor(logits) if given is None else log(given) - log1p(-given)
        )
        self.probs = sigmoid(self.logits) if given is None else given

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        return cast(
            random.uniform(shape, dtype=self.probs.dtype, seed=seed) < self.probs, self.dtype
        )

    def log_prob(self, value: Any, name: Name = None) -> Any:
        x = cast(value, self.logits.dtype)
        return -cross_entropy.sigmoid_cross_entropy_with_logits(
            labels=x + creation.zeros_like(self.logits), logits=self.logits + creation.zeros_like(x)
        )

    def entropy(self, name: Name = None) -> Any:
        return nn.softplus(-self.logits) + self.logits * sigmoid(-self.logits)

    def mean(self, name: Name = None) -> Any:
        return self.probs

    def mode(self, name: Name = None) -> Any:
        return cast(self.probs > 0.5, self.dtype)

    def variance(self, name: Name = None) -> Any:
        return self.probs * (1 - self.probs)

    def _divergence(self, other: Any) -> Any:
        return sum(
            sigmoid(s * self.logits)
            * (nn.softplus(-s * other.logits) - nn.softplus(-s * self.logits))
            for s in (1, -1)
        )


class Categorical(Distribution):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: Name = "Categorical",
    ) -> None:
        given, self.dtype = _probabilities(logits, probs, validate_args), dtype
        self.logits = convert_to_tensor(logits) if given is None else log(given)
        self.probs, self._batch = (
            nn.softmax(self.logits) if given is None else given,
            self.logits[..., 0],
        )
        self.event_size = creation.shape(self.logits)[-1]

    def _for_each(self, shape: Tensor) -> Tensor:
        return arranging.broadcast_to(self.logits, arranging.concat([shape, [self.event_size]], 0))

    def _draw(self, shape: Tensor, seed: int | None) -> Any:
        rows = arranging.reshape(self._for_each(shape), [-1, self.event_size])
        return cast(arranging.reshape(random.multinomial(rows, 1, seed), shape), self.dtype)

    def log_prob(self, value: Any, name: Name = None) -> Any:
        labels = cast(value, dtypes.int32) + creation.zeros_like(self._batch, dtypes.int32)
        return -cross_entropy.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=self._for_each(creation.shape(labels))
        )

    def entropy(self, name: Name = None) -> Any:
        return -reductions.reduce_sum(nn.log_softmax(self.logits) * self.probs, -1)

    def mode(self, name: Name = None) -> Any:
        return cast(reductions.argmax(self.logits, -1), self.dtype)

    def _divergence(self, other: Any) -> Any:
        return reductions.reduce_sum(
            nn.softmax(self.logits) * (nn.log_softmax(self.logits) - nn.log_softmax(other.logits)),
            -1,
        )
