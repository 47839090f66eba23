"""Random streams. Each draw has a key in a shared variable, which a function's call replaces."""

import warnings
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import zero_grad

import anygpu as ag
from anygpu._programs import Need
from anygpu.theano._native import Native


def _draw(method: str, key: ag.Array, shape: Any) -> list[ag.Array]:
    generator = ag.random.Generator.from_key(key)
    return [getattr(generator, method)(tuple(shape.tolist())), generator.key()]


class RandomStreams:
    def __init__(self, seed: Any = None, use_cuda: object = None) -> None:
        self.state_updates: list[tuple[Any, Any]] = []
        self.seed(seed)

    def seed(self, seed: Any = None) -> None:
        self._seeds = np.random.default_rng(seed)
        for key, _ in self.state_updates:
            key.set_value(self._new_key())

    def updates(self) -> list[tuple[Any, Any]]:
        return list(self.state_updates)

    def uniform(
        self,
        size: Any = None,
        low: Any = 0.0,
        high: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        **tuning: Any,
    ) -> Any:
        dtype = dtype or pytensor.config.floatX
        low, high = pt.cast(low, dtype), pt.cast(high, dtype)
        return low + (high - low) * self._standard("random", size, ndim, low, high).astype(dtype)

    def normal(
        self,
        size: Any = None,
        avg: Any = 0.0,
        std: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        truncate: bool = False,
        **tuning: Any,
    ) -> Any:
        dtype = dtype or pytensor.config.floatX
        noise = self._standard(
            "truncated_normal" if truncate else "standard_normal", size, ndim, avg, std
        )
        return pt.cast(avg, dtype) + pt.cast(std, dtype) * noise.astype(dtype)

    def binomial(
        self,
        size: Any = None,
        n: int = 1,
        p: Any = 0.5,
        ndim: int | None = None,
        dtype: Any = "int64",
        **tuning: Any,
    ) -> Any:
        return pt.add(
            0,
            *(
                (
                    self._standard("random", size, ndim, p) < zero_grad(pt.as_tensor_variable(p))
                ).astype(dtype)
                for _ in range(n)
            ),
        )

    def multinomial(
        self,
        size: Any = None,
        n: int = 1,
        pvals: Any = (0.5, 0.5),
        ndim: int | None = None,
        dtype: Any = "int64",
        **tuning: Any,
    ) -> Any:
        ends = pt.cumsum(zero_grad(pt.as_tensor_variable(pvals)), -1)

        def once() -> Any:
            draws = self._standard("random", size, ndim, ends[..., 0])[..., None]
            classes = pt.sum(draws >= ends[..., :-1], -1, keepdims=True)
            return pt.eq(classes, pt.arange(ends.shape[-1])).astype(dtype)

        return pt.add(0, *(once() for _ in range(n)))

    def random_integers(
        self,
        size: Any = None,
        low: Any = 0,
        high: Any = 1,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Any:
        """Both ends are included."""
        steps = pt.floor(self._standard("random", size, ndim, low, high) * (high - low + 1))
        return (low + steps.astype(dtype)).astype(dtype)

    def permutation(
        self, size: Any = None, n: Any = 1, ndim: int | None = None, dtype: Any = "int64"
    ) -> Any:
        return pt.argsort(self._standard("random", (*(size or ()), n), None), -1).astype(dtype)

    def shuffle_row_elements(self, input: Any) -> Any:
        return pt.take_along_axis(
            input, pt.argsort(self._standard("random", input.shape, None), -1), -1
        )

    def choice(
        self,
        size: Any = None,
        a: Any = 2,
        replace: bool = True,
        p: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Any:
        if not replace:
            raise NotImplementedError(
                "choice: to draw without replacement, take part of a permutation"
            )
        items = pt.as_tensor_variable(a)
        items = pt.arange(items) if items.ndim == 0 else items
        if p is None:
            return items[self.random_integers(size, 0, items.shape[0] - 1, ndim)]
        return items[pt.argmax(self.multinomial(size, 1, p, ndim), -1)]

    def _new_key(self) -> Any:
        return self._seeds.integers(1 << 32, size=2, dtype=np.uint32)

    def _standard(self, method: str, size: Any, ndim: int | None, *parameters: Any) -> Any:
        if size is None:
            size = pt.add(0, *parameters).shape
        shape = pt.as_tensor_variable(
            [size] if isinstance(size, int) else size,
            dtype="int64" if isinstance(size, list | tuple) else None,
        )
        rank = pt.get_vector_length(shape) if ndim is None else ndim
        is_one = (
            [isinstance(x, int) and x == 1 for x in size]
            if isinstance(size, list | tuple)
            else [False] * rank
        )
        key = pytensor.shared(self._new_key())
        types = [pt.TensorType("float32", shape=[1 if each else None for each in is_one]), key.type]
        numbers, next_key = Native(_draw, (method,), [Need.DEVICE, Need.HOST], types)(key, shape)
        with warnings.catch_warnings(action="ignore"):  # PyTensor 3 prefers explicit updates
            key.default_update = next_key
        self.state_updates.append((key, next_key))
        return numbers


class MRG_RandomStreams(RandomStreams):
    def __init__(self, seed: Any = 12345, use_cuda: object = None) -> None:
        super().__init__(seed)
