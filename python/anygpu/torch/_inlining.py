"""Runs an operator's Python code once for each signature, and afterwards only copies its graph.

A signature is all about the arguments but their values: sizes, strides, types, aliasing and
options. The first call with one traces the operator on tensors that hold tracers. Every call, also
that one, then inlines the traced graph, so that all steps of a loop make the same graph.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _storage
from anygpu.torch._layouts import Layout
from anygpu.torch._storage import Arrangement, Memory, layout_of, memory_of

_PLAIN = {type(None), str, torch.dtype, torch.device, torch.layout, torch.memory_format}


class Untraceable(Exception):
    """The operator does more than compute on the device, so its code must run in every call."""


class _Call:
    """The signature of a call, and the tensors and Memories in its arguments."""

    __slots__ = "memories", "signature", "tensors"

    def __init__(self, function: object) -> None:
        self.signature: list[Any] = [function, torch.get_default_dtype()]
        self.tensors: list[torch.Tensor] = []
        self.memories: dict[Memory, int] = {}

    def add(self, arguments: Any) -> None:
        signature, memories = self.signature, self.memories
        for x in arguments:
            kind = type(x)
            if kind is int or kind in _PLAIN:
                signature.append(x)
            elif kind is list:
                signature.append((len(x),))
                self.add(x)
            elif kind is float or kind is bool or kind is complex:
                signature.append((repr(x),))  # 1.0 and True would equal 1, and -0.0 would equal 0.0
            elif isinstance(x, torch.Tensor) and not x.is_cpu:
                memory = x.untyped_storage().anygpu_memory
                self.tensors.append(x)
                signature += (
                    (x.shape, x.stride(), x.storage_offset(), x.dtype, memory.stored is None),
                    memory.arrangement,
                    memories.setdefault(memory, len(memories)),
                )
            else:
                raise Untraceable


class _New(NamedTuple):
    """A result on a storage of its own, or on one of an earlier result."""

    storage: int
    layout: Layout
    dtype: torch.dtype


class _Given(NamedTuple):
    """A result that is one of the call's tensors."""

    index_in_call: int


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_mapped(function, each) for each in value])
    return function(value)


def _rebuilt(result: Any, storages: list[torch.UntypedStorage], tensors: list[torch.Tensor]) -> Any:
    if type(result) is _New:
        return _storage.tensor_on(storages[result.storage], result.layout, result.dtype)
    if type(result) is _Given:
        return tensors[result.index_in_call]
    return result and type(result)([_rebuilt(each, storages, tensors) for each in result])


def _place_of(tensor: torch.Tensor) -> tuple[Layout, Memory]:
    return layout_of(tensor), memory_of(tensor)


class _Traced:
    """What an operator does to arguments of one signature."""

    def __init__(self, call: _Call, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._written: list[tuple[int, Arrangement]] = []
        self._fresh: list[Arrangement] = []
        self._results: Any = None
        with _evaluation.tracing_an_operator() as self._hooks:
            trace = functools.partial(self._trace, call, function, arguments)
            self._inlined = private.InlinedFunction(trace, self._arrays_of(call))

    @staticmethod
    def _arrays_of(call: _Call) -> list[ag.Array]:
        return [each.stored for each in call.memories if each.stored is not None]

    def _trace(
        self,
        call: _Call,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        tracers: Sequence[ag.Array],
    ) -> list[ag.Array]:
        remaining = iter(tracers)
        memories = [
            Memory(each.arrangement, None if each.stored is None else next(remaining))
            for each in call.memories
        ]
        before = [(each.arrangement, each.stored) for each in memories]
        storages = [_storage.new_storage(each) for each in memories]
        tensors = [
            _storage.tensor_on(storages[call.memories[memory_of(x)]], layout_of(x), x.dtype)
            for x in call.tensors
        ]
        places, given = list(map(_place_of, tensors)), iter(tensors)
        results = function(
            *_mapped(lambda x: next(given) if isinstance(x, torch.Tensor) else x, arguments)
        )
        if list(map(_place_of, tensors)) != places:
            raise Untraceable  # it has resized an argument
        fresh: dict[Memory, int] = {}

        def described(x: Any) -> Any:
            if x is None:
                return None
            if not isinstance(x, torch.Tensor) or x.device != _storage.DEVICE:
                raise Untraceable
            for i, tensor in enumerate(tensors):
                if x is tensor:
                    return _Given(i)
            if memory_of(x) in memories or memory_of(x).stored is None:
                raise Untraceable
            return _New(fresh.setdefault(memory_of(x), len(fresh)), layout_of(x), x.dtype)

        self._results = _mapped(described, results)
        self._fresh = [each.arrangement for each in fresh]
        for i, (memory, (arrangement, stored)) in enumerate(zip(memories, before, strict=True)):
            if memory.stored is not stored:
                self._written.append((i, memory.arrangement))
            elif memory.arrangement != arrangement:
                raise Untraceable
        changed = *fresh, *(memories[i] for i, _ in self._written)
        return [each.value_as_stored() for each in changed]

    def __call__(self, call: _Call) -> Any:
        for hook in self._hooks:
            hook()
        arrays = iter(self._inlined(self._arrays_of(call)))
        storages = [
            _storage.new_storage(_evaluation.add(Memory(each, next(arrays))))
            for each in self._fresh
        ]
        if self._written:
            memories = list(call.memories)
            for i, arrangement in self._written:
                memory = _evaluation.add(memories[i])
                memory.arrangement, memory.stored = arrangement, next(arrays)
        return _rebuilt(self._results, storages, call.tensors)


@dataclasses.dataclass(slots=True)
class _Entry:
    is_new: bool = True
    traced: _Traced | None = None


@functools.lru_cache(maxsize=4096)
def _entry_for(signature: tuple[Any, ...]) -> _Entry:
    return _Entry()


def run(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Has the effect of function(*arguments), where that depends on nothing but its arguments."""
    if _evaluation.is_tracing():
        return function(*arguments)
    call = _Call(function)
    try:
        call.add(arguments)
    except Untraceable:
        call.tensors.clear()
    if not call.tensors:
        return function(*arguments)
    entry = _entry_for(tuple(call.signature))
    if entry.is_new:
        # Tracing changes nothing. If the arguments are at fault, the plain call raises the error.
        with contextlib.suppress(Exception):
            entry.traced = _Traced(call, function, arguments)
        entry.is_new = False
    return function(*arguments) if entry.traced is None else entry.traced(call)
