"""Serves the operators that have no kernel: by another variant, or by PyTorch's decompositions."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table

from anygpu._front_ends import ThreadState
from anygpu.torch import _layouts, _schemas, _storage
from anygpu.torch._conversion import tensors_in
from anygpu.torch._dispatch import KERNELS, KEY, check_cast, run_lazily
from anygpu.torch._dynamo import hidden_from_dynamo
from anygpu.torch._schemas import Op

_LIBRARY = torch.library.Library("_", "IMPL")

# A decomposition may come back to its own operator with other arguments, but not this often.
_MOST_REPEATS = 3


class _Active(ThreadState):
    ops: tuple[Op, ...] = ()


_active = _Active()


def unsupported(op: Op) -> NotImplementedError:
    name = op.name().partition(".")[0]
    return NotImplementedError(
        f"anygpu has no operator {name} (overload {op._overloadname}). Move its operands with "
        f'.cpu() and its result back with .to("{_storage.NAME}"). '
        "docs/pytorch.md lists what is missing"
    )


def _own_storage(result: Any, inputs: list[torch.Tensor]) -> Any:
    """A decomposition may return a view, even of its input, in place of a new tensor."""
    if isinstance(result, tuple | list):
        return tuple(_own_storage(each, inputs) for each in result)
    if not isinstance(result, torch.Tensor) or result.is_cpu:
        return result
    layout = _storage.layout_of(result)
    memory = _storage.memory_of(result)
    is_shared = any(not x.is_cpu and _storage.memory_of(x) is memory for x in inputs)
    if _layouts.is_dense(layout) and not is_shared:
        return result
    return _storage.new_tensor(_storage.read(result), layout if _layouts.is_dense(layout) else None)


def _store(result: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    check_cast(result.dtype, target.dtype)
    if target.shape != result.shape:
        torch.ops.aten.resize_(target, result.shape)
    _storage.write(target, _storage.read(result), _storage.is_channels_last(result))
    return target


def _functional(op: Op) -> Callable[..., Any] | None:
    if op in KERNELS:
        return KERNELS[op]
    decomposition = decomposition_table.get(op)
    if decomposition is None:
        return None
    return lambda *args, **kwargs: _own_storage(decomposition(*args, **kwargs), tensors_in(args))


@functools.cache
def _implementation(op: Op) -> Callable[..., Any] | None:
    if not op._schema.is_mutable:
        return _functional(op)
    variant = _schemas.functional_variant(op)
    if variant is None:
        decomposition: Callable[..., Any] | None = decomposition_table.get(op)
        return decomposition
    compute, outputs = _functional(variant) or variant, _schemas.outputs(op)

    def with_targets(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in outputs] or [args[0]]
        results = compute(*args, **kwargs)
        if len(targets) == 1:
            return _store(results, targets[0])
        return tuple(map(_store, results, targets))

    return with_targets


@hidden_from_dynamo
def _fallback(op: Op, *args: Any, **kwargs: Any) -> Any:
    implementation = _implementation(op)
    if implementation is None or _active.ops.count(op) == _MOST_REPEATS:
        raise unsupported(op)
    with (
        _active.override(ops=(*_active.ops, op)),
        torch._C._DisableAutocast(),
        torch._C.DisableTorchFunction(),
    ):
        return run_lazily(_schemas.name_of(op), lambda: implementation(*args, **kwargs), ())


_LIBRARY.fallback(_fallback, KEY)
