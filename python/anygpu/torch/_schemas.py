"""Looks up PyTorch's operators, and the variants of one: functional, in place, and with `out=`."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

Op: TypeAlias = torch._ops.OpOverload
Arguments = tuple[Any, ...]


def find(name: str, namespace: str = "aten") -> Op | None:
    """The overload "add.Tensor", or None if this release of PyTorch lacks it."""
    base, _, overload = name.partition(".")
    if not torch._C._dispatch_has_kernel(f"{namespace}::{name}"):
        return None
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def name_of(op: Op) -> str:
    return str(op.name().partition("::")[2])


def overloads(base: str) -> list[Op]:
    names = getattr(torch.ops.aten, base).overloads() if hasattr(torch.ops.aten, base) else []
    found = (find(base if each == "default" else f"{base}.{each}") for each in names)
    return [op for op in found if op is not None]


def is_composite(op: Op) -> bool:
    """Whether PyTorch defines it, and its gradient, by other operators."""
    return bool(
        torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    )


def outputs(op: Op) -> list[str]:
    """The names of its `out` parameters."""
    return [each.name for each in op._schema.arguments if each.is_out]


def _inputs(op: Op) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in op._schema.arguments if not each.is_out]


def _sibling(op: Op, base: str, is_mutable: bool) -> Op | None:
    fitting = (
        each for each in overloads(base) if not outputs(each) and _inputs(each) == _inputs(op)
    )
    return next((each for each in fitting if each._schema.is_mutable == is_mutable), None)


def in_place_variant(op: Op) -> Op | None:
    return _sibling(op, name_of(op).partition(".")[0] + "_", True)


@functools.cache
def functional_variant(op: Op) -> Op | None:
    base = name_of(op).partition(".")[0]
    if base.startswith("__i"):  # as in __ilshift__
        return _sibling(op, "__" + base[3:], False)
    return _sibling(op, base if outputs(op) else base.removesuffix("_"), False)


def binder(op: Op) -> Callable[[Arguments, dict[str, Any]], Arguments]:
    """Returns a function that puts a call's arguments in order, with the defaults filled in."""
    parameters = op._schema.arguments
    defaults = tuple(each.default_value for each in parameters if not each.kwarg_only)
    named = {each.name: each.default_value for each in parameters if each.kwarg_only}

    def bind(args: Arguments, kwargs: dict[str, Any]) -> Arguments:
        return (*args, *defaults[len(args) :], *(named | kwargs).values())

    return bind
