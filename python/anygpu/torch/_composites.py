"""Functions of arrays as differentiable operators, for what PyTorch would otherwise decompose.

One operator, anygpu::call, runs any registered function or any of its derivatives. So these have
gradients of every order, and torch.compile sees them as one node.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _schemas
from anygpu.torch._dispatch import (
    KEY,
    Decorated,
    implement,
    operators,
    run_lazily,
    to_arrays,
    to_tensors,
)
from anygpu.torch._dtypes import OURS, THEIRS

# It takes arrays, of which any may be None, and options by name. It returns a list of floats.
Function = Callable[..., Sequence[ag.Array]]
Tensors = Sequence[torch.Tensor | None]

_FUNCTIONS: dict[str, Function] = {}
_LIBRARY = torch.library.Library("anygpu", "DEF")
_LIBRARY.define("call(str description, Tensor?[] operands) -> Tensor[]")


def _derivative(function: Function, count: int, wanted: list[int]) -> Function:
    """Takes the function's `count` operands and then a cotangent for each of its results."""

    def pullback(*arrays: Any) -> Sequence[ag.Array]:
        def of_wanted(tracers: Sequence[ag.Array]) -> Sequence[ag.Array]:
            replaced = dict(zip(wanted, tracers, strict=True))
            return function(*(replaced.get(i, x) for i, x in enumerate(arrays[:count])))

        return list(private.vjp(of_wanted, [arrays[i] for i in wanted])[1](arrays[count:]))

    return pullback


def _described(description: str) -> Function:
    name, options, derivatives = json.loads(description)

    function: Function = functools.partial(_FUNCTIONS[name], **options)
    for count, wanted in derivatives:
        function = _derivative(function, count, wanted)
    return function


def _run(description: str, operands: list[torch.Tensor | None]) -> list[torch.Tensor]:
    _evaluation.before_product()
    function = _described(description)
    return list(
        run_lazily(
            json.loads(description)[0], lambda: to_tensors(function(*to_arrays(operands))), ()
        )
    )


def _infer_shapes(description: str, operands: Tensors) -> list[torch.Tensor]:
    """Arrays are lazy, so calling the function computes nothing."""
    arrays: list[Any] = [
        None if x is None else ag.zeros(list(map(int, x.shape)), OURS[x.dtype]) for x in operands
    ]
    like = next(x for x in operands if x is not None)
    results: Any = private.call_lazily(_described(description), *arrays)
    return [like.new_empty(x.shape, dtype=THEIRS[x.dtype]) for x in results]


implement(torch.ops.anygpu.call.default, _run, library=_LIBRARY)
torch.library.register_fake("anygpu::call", _infer_shapes, lib=_LIBRARY)


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, description: str, *operands: torch.Tensor | None) -> Any:
        ctx.description = description
        ctx.save_for_backward(*operands)
        return tuple(torch.ops.anygpu.call(description, list(operands)))

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        name, options, derivatives = json.loads(ctx.description)
        operands = ctx.saved_tensors
        wanted = [i for i, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed]
        description = json.dumps([name, options, [*derivatives, [len(operands), wanted]]])
        found = dict(zip(wanted, _Call.apply(description, *operands, *cotangents), strict=True))
        return None, *map(found.get, range(len(operands)))


def differentiable(function: Function) -> Callable[..., tuple[torch.Tensor, ...]]:
    """Turns a function of arrays into one of tensors. Its options must be plain values."""
    name = function.__name__
    _FUNCTIONS[name] = function
    return lambda *operands, **options: _Call.apply(json.dumps([name, options, []]), *operands)


def composite(names: str) -> Callable[[Decorated], Decorated]:
    """Replaces PyTorch's own composition of an operator by another differentiable function."""

    def decorate(function: Decorated) -> Decorated:
        for op in operators(names):
            bind = _schemas.binder(op)

            def call(*args: Any, bind: Any = bind, **kwargs: Any) -> Any:
                return function(*bind(args, kwargs))

            for key in (KEY, f"Autograd{KEY}"):
                implement(op, call, key)
        return function

    return decorate
