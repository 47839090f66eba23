"""Initializers. Each returns a function from a shape to a variable's initial value."""

import math
from typing import Any

from anygpu._front_ends import either
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, first_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, creation, diagonals, elementwise, matrices, random

_TRUNCATED_DEVIATION = 0.87962566103423978  # of a standard normal truncated to [-2, 2]
_MODES = "fan_in", "fan_out", "fan_avg"
_DISTRIBUTIONS = "truncated_normal", "normal", "untruncated_normal", "uniform"


class Initializer:
    """Scripts' subclasses define __call__ instead of passing `make`."""

    def __init__(self, make: Any = None, dtype: Any = dtypes.float32) -> None:
        self._make, self.dtype = make, dtype

    def __call__(self, shape: Any, dtype: Any = None, partition_info: object = None) -> Any:
        sizes = shape if first_tensor(shape) is not None else TensorShape(shape).as_list()
        return self._make(sizes, either(dtype, self.dtype))


def constant(
    value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False
) -> Initializer:
    def make(shape: list[int], kind: Any) -> Tensor:
        return creation.constant(value, kind, shape, verify_shape=verify_shape)

    if isinstance(value, Tensor):
        raise TypeError("constant_initializer takes numbers; pass a tensor as initializer= itself")
    return Initializer(make, dtype)


def zeros(dtype: Any = dtypes.float32) -> Initializer:
    return Initializer(creation.zeros, dtype)


def ones(dtype: Any = dtypes.float32) -> Initializer:
    return Initializer(creation.ones, dtype)


def _drawn(draw: Function, first: Any, second: Any, seed: int | None, dtype: Any) -> Initializer:
    return Initializer(lambda shape, kind: draw(shape, first, second, kind, seed), dtype)


def random_uniform(
    minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    return _drawn(random.uniform, minval, maxval, seed, dtype)


def random_normal(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    return _drawn(random.normal, mean, stddev, seed, dtype)


def truncated_normal(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    return _drawn(random.truncated_normal, mean, stddev, seed, dtype)


def variance_scaling(
    scale: float = 1.0,
    mode: str = "fan_in",
    distribution: str = "truncated_normal",
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Initializer:
    def make(shape: list[int], kind: Any) -> Any:
        sizes = shape if len(shape) > 1 else (shape or [1]) * 2
        fan_in, fan_out = (math.prod(sizes[:-2]) * each for each in sizes[-2:])
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode]
        deviation = math.sqrt(scale / max(fan, 1))
        if distribution == "uniform":
            return random.uniform(shape, -deviation * 3**0.5, deviation * 3**0.5, kind, seed)
        if distribution == "untruncated_normal":
            return random.normal(shape, 0, deviation, kind, seed)
        return random.truncated_normal(shape, 0, deviation / _TRUNCATED_DEVIATION, kind, seed)

    distribution = distribution.lower()
    if scale <= 0 or mode not in _MODES or distribution not in _DISTRIBUTIONS:
        raise ValueError(
            f"variance_scaling takes a positive scale, a mode of {_MODES} and a distribution of "
            f"{_DISTRIBUTIONS}, not {scale}, {mode!r} and {distribution!r}"
        )
    return Initializer(make, dtype)


def _scaled(scale: float, mode: str, distribution: str) -> Function:
    return lambda seed=None, dtype=dtypes.float32: variance_scaling(
        scale, mode, distribution, seed, dtype
    )


glorot_uniform, glorot_normal = _scaled(1, "fan_avg", "uniform"), _scaled(1, "fan_avg", "normal")
he_uniform, he_normal = _scaled(2, "fan_in", "uniform"), _scaled(2, "fan_in", "normal")
lecun_uniform, lecun_normal = _scaled(1, "fan_in", "uniform"), _scaled(1, "fan_in", "normal")


def uniform_unit_scaling(
    factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    def make(shape: list[int], kind: Any) -> Tensor:
        limit = factor * math.sqrt(3 / max(math.prod(shape[:-1]), 1))
        return random.uniform(shape, -limit, limit, kind, seed)

    return Initializer(make, dtype)


def orthogonal(
    gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    def make(shape: list[int], kind: Any) -> Any:
        if len(shape) < 2:
            raise ValueError(f"an orthogonal initializer needs at least two axes, not {shape}")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        noise = random.normal([max(rows, columns), min(rows, columns)], dtype=kind, seed=seed)
        q, r = matrices.qr(noise)
        q *= elementwise.sign(diagonals.matrix_diag_part(r))
        return gain * arranging.reshape(arranging.transpose(q) if rows < columns else q, shape)

    return Initializer(make, dtype)


def identity(gain: float = 1.0, dtype: Any = dtypes.float32) -> Initializer:
    def make(shape: list[int], kind: Any) -> Any:
        if len(shape) != 2:
            raise ValueError(f"an identity initializer needs two axes, not {shape}")
        return gain * creation.eye(shape[0], shape[1], dtype=kind)

    return Initializer(make, dtype)
