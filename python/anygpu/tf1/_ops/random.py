"""Random operations. Each has a key on the device, which it replaces whenever it runs."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _distributions
from anygpu._checks import check
from anygpu._front_ends import either
from anygpu._partitioning.steps import Need, current_device
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    INFER,
    Function,
    Name,
    Takes,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    first_tensor,
    require_rank,
    typed,
)
from anygpu.tf1._graph.graph import Graph, get_default_graph, name_scope
from anygpu.tf1._graph.nodes import Operation, State, Tensor
from anygpu.tf1._graph.shapes import TensorShape, dimension_value
from anygpu.tf1._ops import elementwise

Generator = ag.random.Generator


def seeds_for(graph: Graph, seed: int | None) -> list[int] | None:
    """Combines the graph's and the operation's seed. Without either, each session picks its own."""
    if graph.seed is None and seed is None:
        return None
    own = graph.next_number() if seed is None else seed
    return [int(each) % (1 << 64) for each in (graph.seed or 0, own, seed is None)]


class RandomKey(State):
    def __init__(self, seed: int | None) -> None:
        op = Operation("RandomKey", None)
        op.control_inputs.clear()
        super().__init__(op, dtypes.uint32, [2])
        self.seeds = seeds_for(self.graph, seed)

    def first_value(self) -> Any:
        entropy = self.seeds or int.from_bytes(os.urandom(16))
        return np.random.SeedSequence(entropy).generate_state(2)


def _draw(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    *settings: Any,
    seed: int | None,
    dtype: Any = None,
    shape: Any = INFER,
    **flags: Any,
) -> Tensor:
    """apply(), for a function whose first argument is a Generator."""

    def drawn(key: ag.Array, *arguments: Any) -> list[ag.Array]:
        generator = Generator.from_key(key)
        return [function(generator, *arguments), generator.key()]

    model = first_tensor([*operands, *settings])
    with (get_default_graph() if model is None else model.graph).as_default():
        inputs = [RandomKey(seed), *map(convert_to_tensor, operands)]
    own = dtypes.as_dtype(dtype or inputs[1].dtype)
    types = [(own, shape), (dtypes.uint32, INFER if shape is INFER else [2])]
    return apply_several(kind, drawn, inputs, types, *settings, writes={0: 1}, **flags)[0]


def _noise(kind: str, method: Function, shape: Any, dtype: Any, seed: int | None) -> Tensor:
    own = dtypes.as_dtype(dtype)
    if not own.is_floating:
        raise TypeError(f"{kind} gives floats, not {own.name}")
    return _draw(kind, lambda g, size: method(g, size, own.name), [], shape, seed=seed, dtype=own)


def _scaled(kind: str, default_name: str, standard: Function) -> Function:
    def op(
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = dtypes.float32,
        seed: int | None = None,
        name: Name = None,
    ) -> Tensor:
        with name_scope(name, default_name, [shape, mean, stddev]) as scope:
            return elementwise.add(_noise(kind, standard, shape, dtype, seed) * stddev, mean, scope)

    return op


normal = _scaled("RandomStandardNormal", "random_normal", Generator.standard_normal)
truncated_normal = _scaled("TruncatedNormal", "truncated_normal", Generator.truncated_normal)


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    own = dtypes.as_dtype(dtype)

    def integers(generator: Generator, low: ag.Array, high: ag.Array, size: Any) -> ag.Array:
        high = check(high, low < high, "random_uniform: minval must be below maxval")
        return generator.integers(low, high, size, own.name)

    if maxval is None and own.is_integer:
        raise ValueError("random_uniform: integers need a maxval")
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        low, high = alike("random_uniform", [minval, 1 if maxval is None else maxval], own)
        if not own.is_integer:
            noise = _noise("RandomUniform", Generator.random, shape, own, seed)
            return elementwise.add(noise * (high - low), low, scope)
        for end in low, high:
            require_rank(end, "random_uniform: each bound for integers", 0)
        return _draw("RandomUniformInt", integers, [low, high], shape, seed=seed, name=scope)


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: Name = None,
) -> Any:
    def draws(generator: Generator, x: ag.Array, size: Any) -> ag.Array:
        logs = _distributions.log_gamma_variates(generator, ag.broadcast_to(x, (*size, *x.shape)))
        return ag.maximum(ag.exp(logs), ag.finfo(x.dtype).smallest_normal)

    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        alpha, beta = alike("random_gamma", [alpha, either(beta, 1)], dtypes.as_dtype(dtype))
        return (
            _draw("RandomGamma", draws, [alpha + 0 * beta], shape, seed=seed, has_gradient=False)
            / beta
        )


def poisson(
    lam: Any, shape: Any, dtype: Any = dtypes.float32, seed: int | None = None, name: Name = None
) -> Tensor:
    def draws(generator: Generator, x: ag.Array, size: Any) -> ag.Array:
        return _distributions.poisson(generator, ag.broadcast_to(x, (*size, *x.shape)))

    options = {"seed": seed, "dtype": dtype, "name": name, "has_gradient": False}
    return _draw("RandomPoisson", draws, [elementwise.to_float(lam)], shape, **options)


def shuffle(value: Any, seed: int | None = None, name: Name = None) -> Tensor:
    def order(generator: Generator, x: ag.Array) -> ag.Array:
        count = x.shape[0] if x.shape else 1
        return generator.permutation(ag.arange(count, device=current_device()))

    x, needs = convert_to_tensor(value), [Need.DEVICE, Need.SHAPE]
    rows = _draw("RandomOrder", order, [x], seed=seed, dtype="int32", needs=needs)

    def reordered(array: ag.Array, indices: ag.Array) -> ag.Array:
        return array[indices] if array.ndim else array

    return apply("RandomShuffle", reordered, [x, rows], name=name, shape=x.shape, moves=1)


def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: Name = None,
    output_dtype: Any = None,
) -> Tensor:
    def classes(generator: Generator, x: ag.Array, count: int) -> ag.Array:
        require_rank(x, "multinomial: the logits", 2)
        x = ag.where(ag.isfinite(x), x, -ag.inf)  # TensorFlow never draws a non-finite logit
        return generator.categorical(ag.broadcast_to(x[:, None], (len(x), count, x.shape[1])))

    dtype = output_dtype or dtypes.int64
    return _draw("Multinomial", classes, [logits], num_samples, seed=seed, name=name, dtype=dtype)


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: Name = None
) -> Tensor:
    return multinomial(logits, num_samples, seed, name, dtype)


def random_crop(value: Any, size: Any, seed: int | None = None, name: Name = None) -> Tensor:
    def cropped(generator: Generator, x: ag.Array, sizes: Any) -> ag.Array:
        if len(sizes) != x.ndim or any(a > b for a, b in zip(sizes, x.shape, strict=True)):
            raise ValueError(f"random_crop: {sizes} does not fit into {x.shape}")
        for axis, length in enumerate(sizes):
            if length < x.shape[axis]:
                start = generator.integers(x.shape[axis] - length + 1, dtype="int32")
                x = ag.take(x, start + ag.arange(length, dtype="int32", device=x.device), axis)
        return x

    shape = INFER if first_tensor(size) is not None else size
    return _draw("random_crop", cropped, [value], size, seed=seed, name=name, shape=shape)


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: Name = None,
    rate: Any = None,
) -> Tensor:
    def dropped(generator: Generator, values: ag.Array, kept: ag.Array, noise: Any) -> ag.Array:
        if noise is not None:
            sizes = values.shape[values.ndim - len(noise) :]
            noise = [given or own for given, own in zip(noise, sizes, strict=True)]
        # An array's chance is checked on the device, and the run must then wait for the verdict.
        chance = ag.astype(kept, "float32") if isinstance(probability, Tensor) else probability
        stays = generator.bernoulli(chance, either(noise, values.shape))
        return values * (1 / kept) * ag.astype(stays, values.dtype)  # NaN stays NaN

    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout: give either keep_prob or rate")
    probability = 1 - rate if keep_prob is None else keep_prob
    require_rank(convert_to_tensor(probability), "dropout: the rate", 0)
    if not isinstance(probability, Tensor) and not 0 < probability <= 1:
        raise ValueError(f"dropout: keep_prob must be above 0 and at most 1, not {probability}")
    pair = alike("dropout", [typed("dropout", x, Takes.FLOATS), probability])
    if not isinstance(probability, Tensor) and probability == 1:
        return pair[0]
    if isinstance(noise_shape, list | tuple | TensorShape):  # an unknown size means x's size
        noise_shape = [
            each if isinstance(each, Tensor) else dimension_value(each) or 0 for each in noise_shape
        ]
    return _draw("dropout", dropped, pair, noise_shape, seed=seed, name=name, shape=pair[0].shape)
