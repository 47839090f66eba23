import math
from collections.abc import Sequence
from typing import Any

from keras.src.backend.config import floatx

import anygpu as ag
from anygpu._core import private
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.indices import checked
from anygpu.keras.backend.numpy.elementwise import i0
from anygpu.keras.backend.tensor import Function, Like, Tensor, integers, op


def array(x: Like, dtype: Any = None) -> Tensor:
    return t.tensor(x, dtype)


def _filled(value: bool, shape: Any, dtype: Any) -> Tensor:
    make = ag.ones if value else ag.zeros
    if str(dtype).startswith("float8"):
        return t.tensor(make(integers(shape), bool, t.placement.device), dtype)
    return Tensor(make(integers(shape), t.standardize_dtype(dtype), t.placement.device))


def zeros(shape: Any, dtype: Any = None) -> Tensor:
    return _filled(False, shape, dtype)


def ones(shape: Any, dtype: Any = None) -> Tensor:
    return _filled(True, shape, dtype)


@op
def full(shape: Any, fill_value: Like, dtype: Any = None) -> ag.Array:
    return ag.broadcast_to(t.array(fill_value, dtype or floatx()), integers(shape))


def zeros_like(x: Like, dtype: Any = None) -> Tensor:
    own = t.tensor(x)
    return zeros(own.shape, dtype or own.dtype)


def ones_like(x: Like, dtype: Any = None) -> Tensor:
    own = t.tensor(x)
    return ones(own.shape, dtype or own.dtype)


def full_like(x: Like, fill_value: Like, dtype: Any = None) -> Any:
    own = t.array(x)
    return full(own.shape, fill_value, dtype or own.dtype)


empty, empty_like = zeros, zeros_like


@op
def arange(start: Like, stop: Like = None, step: Like = None, dtype: Any = None) -> ag.Array:
    bounds = [0, start] if stop is None else [start, stop]
    bounds.append(1 if step is None else step)
    own = dtype or t.arrays(*bounds)[0].dtype
    for each in bounds[::2]:
        private.refuse_if_differentiated(t.array(each), "arange, which reads its start and step")
    first, end, stride = (each if t.is_number(each) else t.array(each).item() for each in bounds)
    if "int" in t.standardize_dtype(own) and (first % 1 or stride % 1):
        raise ValueError(f"arange: integers cannot start at {first} with a step of {stride}")
    return ag.arange(first, end, stride, t.standardize_dtype(own), device=t.placement.device)


@op
def eye(N: Like, M: Like = None, k: int = 0, dtype: Any = None) -> ag.Array:
    for each in (N, M, k):
        if each is not None and t.array(each).dtype.kind == "f":
            raise TypeError(f"eye: takes integers, not {each}")
    return ag.eye(
        int(N), integers(M), int(k), t.standardize_dtype(dtype), device=t.placement.device
    )


def identity(n: int, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@op
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> ag.Array:
    return ag.tril(ones((N, N if M is None else M), dtype).array, k)


@op
def linspace(
    start: Like,
    stop: Like,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if num < 0:
        raise ValueError(f"`num` must be a non-negative integer, not {num}")
    first, last = ag.broadcast_arrays(*t.arrays(start, stop, at_least=float))
    gaps = int(num) - endpoint
    step = (last - first) / gaps if gaps > 0 else first * math.nan
    steps = ag.arange(int(num), dtype=first.dtype, device=first.device).reshape(
        int(num), *[1] * first.ndim
    )
    line = ag.where(steps == 0, first, ag.where(steps == gaps, last, first + steps * step))
    if dtype is not None and "float" not in t.standardize_dtype(dtype):
        line = ag.floor(line)
    result = t.array(ag.moveaxis(line, 0, axis), dtype)
    return (result, step) if retstep else result


def logspace(
    start: Like,
    stop: Like,
    num: int = 50,
    endpoint: bool = True,
    base: Like = 10,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    return t.tensor(base ** linspace(start, stop, num, endpoint, axis=axis), dtype)


@op
def geomspace(
    start: Like, stop: Like, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> ag.Array:
    first, last = t.arrays(start, stop, at_least=float)
    ratios = (last / first) ** t.array(linspace(0 * first * last, 1, num, endpoint))
    return t.array(ag.moveaxis(first * ratios, 0, axis), dtype)


@op
def meshgrid(*x: Like, indexing: str = "xy") -> list[ag.Array]:
    return ag.meshgrid(*map(t.array, x), indexing=indexing)


def _window(profile: Function) -> Function:
    """Makes a window function from its `profile` on [-1, 1]."""

    def window(x: Like, *parameters: Like) -> Tensor:
        if int(x) <= 1:
            return ones(int(x))
        return t.tensor(profile(t.array(linspace(-1, 1, int(x))), *parameters))

    return window


bartlett = _window(lambda x: 1 - abs(x))
hamming = _window(lambda x: 0.54 + 0.46 * ag.cos(math.pi * x))
hanning = _window(lambda x: 0.5 + 0.5 * ag.cos(math.pi * x))
blackman = _window(lambda x: 0.42 + 0.5 * ag.cos(math.pi * x) + 0.08 * ag.cos(2 * math.pi * x))
kaiser = _window(lambda x, beta: i0(Tensor(ag.sqrt(1 - x * x)) * beta) / i0(beta))


@op
def vander(x: Like, N: int | None = None, increasing: bool = False) -> ag.Array:
    own = t.array(x)
    powers = ag.arange(len(own) if N is None else N, dtype=own.dtype, device=own.device)
    return own[:, None] ** (powers if increasing else powers[::-1])


@op
def unravel_index(indices: Like, shape: Sequence[int]) -> tuple[ag.Array, ...]:
    if None in shape:
        raise ValueError(f"`shape` argument cannot contain `None`: {shape}")
    flat, sizes = t.array(indices), integers(shape)
    wide = checked(flat, math.prod(sizes), "unravel_index", negative=True)
    return tuple(
        (wide // math.prod(sizes[i + 1 :]) % size).astype(flat.dtype)
        for i, size in enumerate(sizes)
    )
