"""Random number generators. Each draw takes its seed from one of PyTorch's CPU generators."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch

import anygpu as ag
from anygpu._core import torch as native
from anygpu._front_ends import ThreadState
from anygpu.torch._storage import DEVICE
from anygpu.torch._tracing import Untraceable

_Native: TypeAlias = torch._C.Generator


class _DeviceGenerator(_Native):
    device = DEVICE

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_state(),)

    def clone_state(self) -> torch.Generator:
        return _restored(self.get_state())


def _restored(state: torch.Tensor) -> torch.Generator:
    return _DeviceGenerator().set_state(state)


class _AnyGenerator(type(_Native)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return (_Native if cls is Generator else cls) in type(instance).__mro__

    def __call__(cls, device: Any = "cpu") -> torch.Generator:
        if cls is not Generator:
            return super().__call__(device)
        is_ours = torch.device(device).type == DEVICE.type
        return _DeviceGenerator() if is_ours else _Native(device)


class Generator(_Native, metaclass=_AnyGenerator):
    """Takes the place of torch.Generator, which cannot make one for a device from Python."""


default_generator = _DeviceGenerator().manual_seed(torch.initial_seed())


class _Traced(ThreadState):
    stream: ag.random.Generator | None = None


_traced = _Traced()


def next_stream(generator: torch.Generator | None = None) -> ag.random.Generator:
    if _traced.stream is not None and generator is None:
        return _traced.stream
    if native.is_tracing_an_operator():
        raise Untraceable("each call needs a seed of its own")
    seed = torch.empty((), dtype=torch.int64, device="cpu")
    return ag.random.Generator(seed.random_(generator=generator or default_generator).item())


@contextlib.contextmanager
def drawing_from(key: ag.Array | None) -> Iterator[None]:
    """While a graph is traced, its draws come from a key that is one of its arguments."""
    with _traced.override(stream=None if key is None else ag.random.Generator.from_key(key)):
        yield
