"""Finds what a function does to tensors, by calling it on copies that hold tracers."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

import anygpu as ag
from anygpu.torch import _memory, _storage
from anygpu.torch._dynamo import hidden_from_dynamo
from anygpu.torch._layouts import Layout
from anygpu.torch._memory import Arrangement, Memory
from anygpu.torch._storage import layout_of, memory_of

Tensors = list[torch.Tensor]


class Untraceable(NotImplementedError):
    """The function does more than compute on the device, so its code must run in every call."""


class _Constant(NamedTuple):
    value: Any


class _View(NamedTuple):
    base: int
    layout: Layout
    dtype: torch.dtype


@hidden_from_dynamo
def _rebuilt(result: int | _Constant | _View, tensors: Tensors) -> Any:
    if isinstance(result, int):
        return tensors[result]
    if isinstance(result, _Constant):
        return result.value
    return _storage.tensor_on(tensors[result.base].untyped_storage(), result.layout, result.dtype)


@hidden_from_dynamo
def _all_rebuilt(results: list[Any], tensors: Tensors) -> tuple[Any, ...]:
    return tuple([tensors[x] if type(x) is int else _rebuilt(x, tensors) for x in results])


class Trace:
    """One call on tracers. Tensors and Memories are numbered as Signature numbers them in C++."""

    def __init__(
        self, function: Callable[..., Any], arguments: Any, tracers: Sequence[ag.Array]
    ) -> None:
        """Each Memory that has been written takes one of the tracers."""
        remaining = iter(tracers)
        storages: dict[Memory, torch.UntypedStorage] = {}
        self._given: Tensors = []

        def copied(x: Any) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            memory = memory_of(x)
            if x.numel() == 0:
                storage = _storage.new_storage(Memory(Arrangement(layout_of(x), x.dtype)))
            elif (storage := storages.get(memory)) is None:
                stored = None if memory.stored is None else next(remaining)
                storages[memory] = storage = _storage.new_storage(
                    Memory(memory.arrangement, stored)
                )
            self._given.append(_storage.tensor_on(storage, layout_of(x), x.dtype))
            return self._given[-1]

        copies = ag.tree.map(copied, arguments)
        memories = [_storage.memory_in(each) for each in storages.values()]
        before = [(each.arrangement, each.version) for each in memories]
        places = self._places()
        results = function(*copies)
        if self._places() != places:
            raise Untraceable("an argument is resized")
        self.written = {
            i: each
            for i, each in enumerate(memories)
            if (each.arrangement, each.version) != before[i]
        }
        self._fresh: dict[Memory, int] = {}
        self.results = self._maker_of(results)

    def fresh_arrangements(self) -> list[Arrangement]:
        return [each.arrangement for each in self._fresh]

    def leaves_memory_unset(self) -> bool:
        return any(each.stored is None and each.arrangement.size() > 0 for each in self._fresh)

    def fresh_arrays(self) -> list[ag.Array]:
        return [_memory.value_as_stored(each, each.arrangement) for each in self._fresh]

    def _places(self) -> list[tuple[Layout, Memory]]:
        return [(layout_of(x), memory_of(x)) for x in self._given]

    def _maker_of(self, results: Any) -> Callable[[Tensors], Any]:
        """It takes the given tensors, and then one that covers each fresh Memory."""
        if isinstance(results, torch.Tensor) or results is None:
            result = self._described(results)
            if isinstance(result, int):
                return operator.itemgetter(result)
            return functools.partial(_rebuilt, result)
        if not isinstance(results, tuple | list):
            raise Untraceable("a result is on the host")
        described = [self._described(each) for each in results]
        if len(described) > 1 and all(isinstance(each, int) for each in described):
            return operator.itemgetter(*described)
        return functools.partial(_all_rebuilt, described)

    def _described(self, x: Any) -> Any:
        if x is None or isinstance(x, int | float):
            return _Constant(x)
        if not isinstance(x, torch.Tensor) or x.device != _storage.DEVICE:
            raise Untraceable("a result is on the host")
        if x.is_conj() or x.is_neg():
            raise Untraceable("a result is a lazy conjugate")
        for i, given in enumerate(self._given):
            if given is x:
                return i
        memory = memory_of(x)
        for i, given in enumerate(self._given):
            if memory_of(given) is memory:
                return _View(i, layout_of(x), x.dtype)
        place = len(self._given) + self._fresh.setdefault(memory, len(self._fresh))
        is_whole = memory.arrangement[:2] == (layout_of(x), x.dtype)
        return place if is_whole else _View(place, layout_of(x), x.dtype)
