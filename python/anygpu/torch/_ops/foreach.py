"""The operators on lists of tensors, which optimizers call with ever new numbers."""

import itertools
from typing import Any

import torch

import anygpu as ag
from anygpu.torch import _inlining, _storage
from anygpu.torch._conversion import Format, to_arrays, to_tensors
from anygpu.torch._dispatch import Function, check_is_writable, implement, operators
from anygpu.torch._ops.elementwise import lerp
from anygpu.torch._schemas import Op, binder
from anygpu.torch._tracing import Untraceable

FORMULAS: dict[str, Function] = {
    "add": lambda a, b, alpha=None: a + (b if alpha is None else b * alpha),
    "sub": lambda a, b, alpha=None: a - (b if alpha is None else b * alpha),
    "mul": ag.multiply,
    "div": ag.divide,
    "addcmul": lambda x, a, b, value: x + a * value * b,
    "addcdiv": lambda x, a, b, value: x + a * value / b,
    "lerp": lerp,
    "sqrt": ag.sqrt,
}


def _for_one_tensor(op: Op, name: str) -> Function:
    formula, in_place = FORMULAS[name], op._schema.is_mutable
    method = getattr(torch.Tensor, f"{name}_" if in_place else name)
    has_alpha = op._schema.arguments[-1].name == "alpha"
    keyword = "value" if name.startswith("addc") else "alpha" if has_alpha else None

    def run(*operands: Any) -> Any:
        return method(*operands[:-1], **{keyword: operands[-1]}) if keyword else method(*operands)

    def on_float32(*operands: Any) -> torch.Tensor:
        first, tensors = operands[0], [x for x in operands if isinstance(x, torch.Tensor)]
        if any(x.dtype is not torch.float32 or x.shape != first.shape for x in tensors):
            raise Untraceable("the operands need promotion or broadcasting")
        result = formula(*map(to_arrays, operands))
        if not in_place:
            return to_tensors(result, tensors, Format.PRESERVED)
        check_is_writable(first)
        _storage.write(first, result)
        return first

    return _inlining.inlined(run, on_float32)


def _register(op: Op, name: str) -> None:
    one, in_place = _for_one_tensor(op, name), op._schema.is_mutable
    bind = binder(op)

    def call(*args: Any, **kwargs: Any) -> list[torch.Tensor] | None:
        tensors, *others = bind(args, kwargs)
        if not tensors or any(type(x) is list and len(x) != len(tensors) for x in others):
            raise RuntimeError("Tensor lists must have the same number of tensors, at least one")
        columns = (x if type(x) is list else itertools.repeat(x) for x in others)
        results = list(map(one, tensors, *columns))
        if not in_place:
            return results
        torch.autograd.graph.increment_version(tensors)
        return None

    implement(op, call)


for _name, _suffix, _overload in itertools.product(
    FORMULAS, ("", "_"), ("", ".Scalar", ".List", ".ScalarList")
):
    for _op in operators(f"_foreach_{_name}{_suffix}{_overload}"):
        _register(_op, _name)
