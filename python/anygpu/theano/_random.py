"""Random streams. Each draw keeps a key in a shared variable, which every call replaces."""

import warnings
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import undefined_grad
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import upcast

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.theano._host_draw import HostDraw
from anygpu.theano._native import Native, tensor_type

_FEW = 16  # up to this many trials are drawn one by one on the device
_TRUNCATED_DEVIATION = 0.87962566103423978  # of a standard normal truncated to [-2, 2]


def _draw(method: str, key: ag.Array, shape: Any, *parameters: ag.Array) -> list[ag.Array]:
    generator, size = ag.random.Generator.from_key(key), tuple(shape.tolist())
    if np.broadcast_shapes(size, *(x.shape for x in parameters)) != size:
        raise ValueError(f"{method}: the shapes of the parameters do not fit the size {size}")
    options = {"dtype": parameters[0].dtype} if parameters else {}
    return [getattr(generator, method)(*parameters, size=size, **options), generator.key()]


def _requiring(x: Any, holds: Any, message: str) -> Any:
    return CheckAndRaise(ValueError, message)(x, pt.all(holds))


def _floats(first: Any, second: Any, dtype: str | None) -> list[Any]:
    pair = [pt.as_tensor_variable(first), pt.as_tensor_variable(second)]
    dtype = dtype or upcast(pytensor.config.floatX, *(x.dtype for x in pair))
    return [x.astype(dtype) for x in pair]


def _probabilities(p: Any) -> Any:
    """Converts probabilities to floats, and marks their gradient as undefined."""
    p = pt.as_tensor_variable(p)
    return undefined_grad(p if p.dtype.startswith("float") else p.astype(pytensor.config.floatX))


def _is_few(n: Any) -> bool:
    return isinstance(n, int | np.integer) and bool(0 < n <= _FEW)


def _sizes(size: Any, ndim: int | None, *parameters: Any) -> list[Any]:
    """Returns the size of each axis.

    A size of None, or an entry of -1, comes from the parameters.
    """
    like = pt.add(0, *parameters) if parameters else pt.constant(0)
    theirs = [1 if one else like.shape[axis] for axis, one in enumerate(like.broadcastable)]
    if size is None:
        return theirs
    if isinstance(size, pt.TensorVariable) and size.ndim == 1:
        count = pt.get_vector_length(size) if ndim is None else ndim
        size = list(pt.specify_shape(size, count))
    sizes = list(size) if isinstance(size, list | tuple | np.ndarray) else [size]
    if ndim not in (None, len(sizes)) or like.ndim > len(sizes):
        raise ValueError(f"a size of {len(sizes)} axes does not fit ndim or the parameters")
    return [
        theirs[axis - len(sizes)] if isinstance(each, int) and each == -1 else each
        for axis, each in enumerate(sizes)
    ]


class RandomStreams:
    def __init__(self, seed: Any = None) -> None:
        self.state_updates: list[tuple[Any, Any]] = []
        self.default_instance_seed = seed
        self.seed()

    def seed(self, seed: Any = None) -> None:
        self._seeds = np.random.default_rng(self.default_instance_seed if seed is None else seed)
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
    ) -> Any:
        low, high = _floats(low, high, dtype)
        return self._drawn("uniform", _sizes(size, ndim, low, high), low, high)

    def normal(
        self,
        size: Any = None,
        avg: Any = 0.0,
        std: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
    ) -> Any:
        avg, std = _floats(avg, std, dtype)
        return self._drawn("normal", _sizes(size, ndim, avg, std), avg, std)

    def binomial(
        self,
        size: Any = None,
        n: Any = 1,
        p: Any = 0.5,
        ndim: int | None = None,
        dtype: Any = "int64",
        prob: Any = None,
    ) -> Any:
        p = _probabilities(p if prob is None else prob)
        p = _requiring(p, (p >= 0) & (p <= 1), "binomial: p must be from 0 to 1")
        return self._binomial(_sizes(size, ndim, n, p), n, p, dtype)

    def multinomial(
        self,
        size: Any = None,
        n: Any = 1,
        pvals: Any = (0.5, 0.5),
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Any:
        """The last class gets the remaining probability."""
        p = _probabilities(pvals)
        holds = pt.all(p >= 0) & pt.all(p.sum(-1) < 1 + 1e-5)
        p = _requiring(p, holds, "multinomial: pvals must not be negative, or add up to over 1")
        rest = pt.maximum(1 - p[..., :-1].sum(-1, keepdims=True), 0)
        sizes = _sizes(size, ndim, n, p[..., 0])
        return self._multinomial(sizes, n, pt.concatenate([p[..., :-1], rest], -1), dtype)

    def poisson(
        self, size: Any = None, lam: Any = 1.0, ndim: int | None = None, dtype: Any = "int64"
    ) -> Any:
        return self._drawn_on_host("poisson", dtype, _sizes(size, ndim, lam), lam)

    def random_integers(
        self,
        size: Any = None,
        low: Any = 0,
        high: Any = 1,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Any:
        """Both ends are included."""
        sizes = _sizes(size, ndim, low, high)
        low, end = pt.cast(low, "int64"), pt.cast(high, "int64") + 1
        low = _requiring(low, low < end, "random_integers: high must be from low to 2**63 - 2")
        return self._drawn("integers", sizes, low, end).astype(dtype)

    def permutation(
        self, size: Any = None, n: Any = 1, ndim: int | None = None, dtype: Any = "int64"
    ) -> Any:
        sizes = [] if size is None or size == () else _sizes(size, ndim)
        # 62 random bits make ties, which would stay in order, practically impossible.
        ranks = self.random_integers([*sizes, n], 0, np.int64(1 << 62))
        return pt.argsort(ranks, -1).astype(dtype)

    def shuffle_row_elements(self, input: Any) -> Any:
        x = pt.as_tensor_variable(input)
        order = self.permutation(list(x.shape)[:-1], x.shape[-1])
        shuffled = pt.take_along_axis(x, order, -1)
        shuffled.permutation = order
        return shuffled

    def choice(
        self,
        size: Any = None,
        a: Any = 2,
        replace: bool = True,
        p: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Any:
        """The result has the type `dtype`, whatever that of `a` is."""
        items, sizes = pt.as_tensor_variable(a), _sizes(size, ndim)
        if items.ndim > 1:
            raise ValueError(f"choice: a is a number or a vector, and not of {items.ndim} axes")
        count = items.shape[0] if items.ndim else items
        if p is None and replace:
            count = _requiring(count, count > 0, "choice: there is nothing to choose from")
            chosen = self.random_integers(sizes, 0, count - 1)
        else:
            uniform = pt.ones([count]) / count.astype(pytensor.config.floatX)
            p = uniform if p is None else _probabilities(p)
            p = _requiring(p, pt.eq(p.shape[0], count), "choice: p needs one entry for each item")
            holds = pt.all(p >= 0) & (abs(p.sum() - 1) < 4e-4)
            p = _requiring(p, holds, "choice: p must not be negative, and must add up to 1")
            if replace:
                chosen = self._classes(sizes, p)
            else:
                chosen = self._distinct_classes(pt.prod(sizes, dtype="int64"), p).reshape(sizes)
        return (items[chosen] if items.ndim else chosen).astype(dtype)

    def _binomial(self, sizes: list[Any], n: Any, p: Any, dtype: str) -> Any:
        if not _is_few(n):
            return self._drawn_on_host("binomial", dtype, sizes, n, p)
        # p is subtracted within the draw, so that it broadcasts as in NumPy.
        trials = (self._drawn("uniform", sizes, -p, 1 - p) < 0 for _ in range(n))
        return pt.add(*(each.astype(dtype) for each in trials))

    def _multinomial(self, sizes: list[Any], n: Any, p: Any, dtype: str) -> Any:
        classes = pt.arange(p.shape[-1])
        if _is_few(n):
            draws = (self._classes(sizes, p)[..., None] for _ in range(n))
            return pt.add(*(pt.eq(each, classes).astype(dtype) for each in draws))
        exact = p.astype("float64")
        return self._drawn_on_host(
            "multinomial", dtype, sizes, n, exact / exact.sum(-1, keepdims=True), further_axes=1
        )

    def _arrival_times(self, sizes: list[Any], p: Any) -> Any:
        """Log arrival times of an exponential race, which each class wins with its probability."""
        times = self._drawn("exponential", [*sizes, p.shape[-1]], pt.ones((), p.dtype))
        return pt.switch(p > 0, pt.log(times) - pt.log(p), np.inf)

    def _classes(self, sizes: list[Any], p: Any) -> Any:
        return pt.argmin(self._arrival_times(sizes, p), -1)

    def _distinct_classes(self, count: Any, p: Any) -> Any:
        holds = pt.sum(p > 0, -1) >= count
        p = _requiring(p, holds, "choice: without replacement, too few items have p > 0")
        return pt.argsort(self._arrival_times(_sizes(None, None, p)[:-1], p), -1)[..., :count]

    def _new_key(self) -> Any:
        return self._seeds.integers(1 << 32, size=2, dtype=np.uint32)

    def _drawn(self, method: str, sizes: list[Any], *parameters: Any) -> Any:
        """Draws with a method of the engine's generator, in the parameters' type."""
        kind = self._type(parameters[0].dtype if parameters else "float32", sizes)
        needs = [Need.DEVICE, Need.HOST, *[Need.DEVICE] * len(parameters)]
        op = Native(_draw, (method,), needs, [kind, pt.TensorType("uint32", shape=[None])])
        return self._with_new_key(op, sizes, parameters)

    def _drawn_on_host(
        self, method: str, dtype: str, sizes: list[Any], *parameters: Any, further_axes: int = 0
    ) -> Any:
        op = HostDraw(method, self._type(dtype, sizes + [None] * further_axes))
        return self._with_new_key(op, sizes, parameters)

    @staticmethod
    def _type(dtype: str, sizes: list[Any]) -> Any:
        values = [each.data if isinstance(each, pt.TensorConstant) else each for each in sizes]
        return tensor_type(dtype, [bool(each == 1) for each in values])

    def _with_new_key(self, op: Any, sizes: list[Any], parameters: Any) -> Any:
        key, shape = pytensor.shared(self._new_key()), pt.as_tensor_variable(sizes, dtype="int64")
        numbers, next_key = op(key, shape, *map(pt.as_tensor_variable, parameters))
        with warnings.catch_warnings(action="ignore"):  # PyTensor 3 prefers explicit updates
            key.default_update = next_key
        self.state_updates.append((key, next_key))
        return numbers


class MRG_RandomStreams(RandomStreams):
    """As in Theano, probabilities are not checked. `nstreams` and `use_cuda` have no effect."""

    def __init__(self, seed: Any = 12345, use_cuda: object = None) -> None:
        super().__init__(seed)

    def uniform(
        self,
        size: Any = None,
        low: Any = 0.0,
        high: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        nstreams: object = None,
    ) -> Any:
        """Never returns `low`, because scripts take the logarithm of the result."""
        low, high = _floats(low, high, dtype)
        unit = super().uniform(_sizes(size, ndim, low, high), dtype=low.dtype)
        return low + (high - low) * pt.maximum(unit, np.finfo(low.dtype).epsneg)

    def normal(
        self,
        size: Any = None,
        avg: Any = 0.0,
        std: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        nstreams: object = None,
        truncate: bool = False,
    ) -> Any:
        avg, std = _floats(avg, std, dtype)
        sizes = _sizes(size, ndim, avg, std)
        if truncate:
            return avg + std * self._drawn("truncated_normal", sizes).astype(avg.dtype)
        return avg + std * super().normal(sizes, dtype=avg.dtype)

    def truncated_normal(
        self,
        size: Any,
        avg: Any = 0.0,
        std: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        nstreams: object = None,
    ) -> Any:
        """`std` is the standard deviation after the truncation."""
        return self.normal(
            size, avg, std / pt.constant(_TRUNCATED_DEVIATION), ndim, dtype, truncate=True
        )

    def binomial(
        self,
        size: Any = None,
        n: Any = 1,
        p: Any = 0.5,
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: object = None,
    ) -> Any:
        sizes, p = _sizes(size, ndim, n, p), _probabilities(p)
        if isinstance(n, int) and n == 1:
            return (super().uniform(sizes) < p).astype(dtype)
        return self._binomial(sizes, n, p, dtype)

    def multinomial(
        self,
        size: Any = None,
        n: Any = 1,
        pvals: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: object = None,
    ) -> Any:
        """If `pvals` sum to less than 1, a draw may choose no class."""
        if pvals is None:
            raise TypeError("multinomial needs pvals")
        p = _probabilities(pvals)
        left = pt.maximum(1 - (pt.cumsum(p, -1) - p), 0)  # what the earlier classes leave
        rest = pt.maximum(1 - p.sum(-1, keepdims=True), 0)
        p = pt.concatenate([pt.minimum(p, left), rest], -1)
        return self._multinomial(_sizes(size, ndim, n, p[..., 0]), n, p, dtype)[..., :-1]

    def choice(
        self,
        size: Any = 1,
        a: Any = None,
        replace: bool = True,
        p: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: object = None,
    ) -> Any:
        """Without `a`, draws `size` distinct indices for each row of p."""
        if a is not None:
            return super().choice(size, a, replace, p, ndim, dtype)
        if replace or p is None or ndim is not None:
            raise NotImplementedError("choice takes a, or else p with replace=False and no ndim")
        return self._distinct_classes(size, _probabilities(p)).astype(dtype)

    def multinomial_wo_replacement(
        self,
        size: None = None,
        n: Any = 1,
        pvals: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: object = None,
    ) -> Any:
        if size is not None:
            raise NotImplementedError("multinomial_wo_replacement takes no size: n gives it")
        return self.choice(n, None, False, pvals, ndim, dtype)
