"""The element-wise operators on lists of tensors, which optimizers call for all their parameters."""

import itertools
from typing import Any

import torch

import anygpu as ag
from anygpu.torch import _evaluation, _storage
from anygpu.torch._dispatch import ELEMENTWISE, Function, operators, register
from anygpu.torch._ops import elementwise  # noqa: F401, fills ELEMENTWISE
from anygpu.torch._schemas import Op
from anygpu.torch._storage import Memory

OVERLOADS = {
    "add sub mul div": ("Scalar", "List", "ScalarList"),
    "addcmul addcdiv": ("Scalar", "ScalarList"),
    "lerp": ("Scalar",),
    "sqrt neg reciprocal": ("",),
}


def _whole_memory(tensor: torch.Tensor) -> Memory | None:
    """That of a float32 tensor which shows all of it."""
    if tensor.is_cpu or tensor.dtype is not torch.float32:
        return None
    memory = _storage.memory_of(tensor)
    is_whole = memory.arrangement[:2] == (_storage.layout_of(tensor), torch.float32)
    return memory if is_whole and memory.stored is not None else None


def _on_stored(function: Function, operands: tuple[Any, ...]) -> ag.Array | None:
    """Operands that lie alike need no views and no promotion. For others it returns None."""
    given, arrangements = [], []
    for x in operands:
        if type(x) is float or type(x) is int:
            given.append(float(x))
        elif isinstance(x, torch.Tensor) and (memory := _whole_memory(x)) is not None:
            given.append(memory.stored)
            arrangements.append(memory.arrangement)
        else:
            return None
    return function(*given) if arrangements.count(arrangements[0]) == len(arrangements) else None


def _register(op: Op, name: str) -> None:
    function, in_place = ELEMENTWISE[name], op._schema.is_mutable
    single = getattr(torch.Tensor, f"{name}_" if in_place else name)
    last = op._schema.arguments[-1].name
    keyword = "value" if name.startswith("addc") else last if last == "alpha" else None

    def one(*operands: Any) -> Any:
        array = _on_stored(function, operands)
        if array is None:
            return single(*operands[:-1], **{keyword: operands[-1]}) if keyword else single(*operands)
        memory = _storage.memory_of(operands[0])
        if in_place:
            _evaluation.add(memory).stored = array
            torch.autograd.graph.increment_version(operands[0])
            return None
        storage = _storage.new_storage(_evaluation.add(Memory(memory.arrangement, array)))
        return _storage.tensor_on(storage, memory.layout, torch.float32)

    def call(tensors: list[torch.Tensor], *others: Any) -> list[torch.Tensor] | None:
        if not tensors or any(type(x) is list and len(x) != len(tensors) for x in others):
            raise RuntimeError("Tensor lists must have the same number of tensors, at least one")
        columns = (x if type(x) is list else itertools.repeat(x) for x in others)
        results = list(map(one, tensors, *columns))
        return None if in_place else results

    register(op, call, inlines=False)


for _names, _overloads in OVERLOADS.items():
    for _name, _suffix, _overload in itertools.product(_names.split(), ("", "_"), _overloads):
        for _op in operators(f"_foreach_{_name}{_suffix}.{_overload}".rstrip(".")):
            _register(_op, _name)
