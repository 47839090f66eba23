"""Functions of arrays as differentiable operators, for what PyTorch would otherwise decompose.

One operator, anygpu::call, runs any registered function or any of its derivatives. So these have
gradients of every order, and torch.compile sees them as one node.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _inlining, _schemas
from anygpu.torch._conversion import to_arrays, to_tensors
from anygpu.torch._dispatch import KEY, implement, operators, run_lazily
from anygpu.torch._dtypes import OURS, THEIRS
from anygpu.torch._dynamo import Decorated

# It takes arrays, of which any may be None, and options by name. It returns a list of floats.
Function = Callable[..., Sequence[ag.Array]]
Tensors = Sequence[torch.Tensor | None]

_FUNCTIONS: dict[str, Function] = {}
_LIBRARY = torch.library.Library("anygpu", "DEF")
_LIBRARY.define("call(str description, Tensor?[] operands) -> Tensor[]")


def _of_wanted(function: Function, operands: Sequence[Any], wanted: list[int]) -> tuple[Any, Any]:
    """Returns the function of only the wanted operands, and those."""

    def partial(tracers: Sequence[ag.Array]) -> Sequence[ag.Array]:
        replaced = dict(zip(wanted, tracers, strict=True))
        return function(*(replaced.get(i, x) for i, x in enumerate(operands)))

    return partial, [operands[i] for i in wanted]


def _forward(function: Function, wanted: list[int], *operands: Any) -> Sequence[ag.Array]:
    """Returns the results, and then the residuals."""
    results, residuals = private.forward_pass(*_of_wanted(function, operands, wanted))
    return *results, *residuals


def _backward(function: Function, wanted: list[int], ends: list[int], *arrays: Any) -> Any:
    """Takes the operands, the cotangents and the residuals. `ends` says where the first two end."""
    given = _of_wanted(function, arrays[: ends[0]], wanted)
    return private.backward_pass(*given, arrays[ends[0] : ends[1]], arrays[ends[1] :])


def _derivative(function: Function, wanted: list[int], count: int, *arrays: Any) -> Any:
    """Takes `count` operands and the cotangents. Without residuals, it can be differentiated."""
    return private.vjp(*_of_wanted(function, arrays[:count], wanted))[1](arrays[count:])


_TRANSFORMS: dict[str, Function] = {
    "forward": _forward,
    "backward": _backward,
    "derivative": _derivative,
}


def _described(description: str) -> Function:
    """A description is a JSON list: a function's name, its options, and transforms to apply."""
    name, options, *transforms = json.loads(description)
    function: Function = functools.partial(_FUNCTIONS[name], **options)
    for transform, *parameters in transforms:
        function = functools.partial(_TRANSFORMS[transform], function, *parameters)
    return function


def _transformed(description: str, *transform: Any) -> str:
    return f"{description[:-1]}, {json.dumps(transform)}]"


def _compute(description: str, operands: list[torch.Tensor | None]) -> list[torch.Tensor]:
    _evaluation.before_costly_operation()
    return list(to_tensors(_described(description)(*to_arrays(operands))))


def _run(description: str, operands: list[torch.Tensor | None]) -> Any:
    return run_lazily(json.loads(description)[0], _compute, (description, operands))


def _infer_shapes(description: str, operands: Tensors) -> list[torch.Tensor]:
    """Arrays are lazy, so calling the function computes nothing."""
    arrays: list[Any] = [
        None if x is None else ag.zeros(list(map(int, x.shape)), OURS[x.dtype]) for x in operands
    ]
    like = next(x for x in operands if x is not None)
    results: Any = private.call_lazily(_described(description), *arrays)
    return [like.new_empty(x.shape, dtype=THEIRS[x.dtype]) for x in results]


implement(torch.ops.anygpu.call.default, _inlining.inlined(_run), library=_LIBRARY)
torch.library.register_fake("anygpu::call", _infer_shapes, lib=_LIBRARY)


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, description: str, count: int, *operands: torch.Tensor | None) -> Any:
        ctx.description, ctx.operand_count = description, len(operands)
        ctx.wanted = [i for i, is_needed in enumerate(ctx.needs_input_grad[2:]) if is_needed]
        found = torch.ops.anygpu.call(_transformed(description, "forward", ctx.wanted), operands)
        ctx.save_for_backward(*operands, *found[count:])
        return tuple(found[:count])

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        saved, count = ctx.saved_tensors, ctx.operand_count
        given = *saved[:count], *cotangents
        if torch.is_grad_enabled():
            description = _transformed(ctx.description, "derivative", ctx.wanted, count)
            gradients = _call(description, len(ctx.wanted), given)
        else:
            description = _transformed(ctx.description, "backward", ctx.wanted, [count, len(given)])
            gradients = torch.ops.anygpu.call(description, [*given, *saved[count:]])
        return None, None, *map(dict(zip(ctx.wanted, gradients, strict=True)).get, range(count))


def _call(description: str, count: int, operands: Tensors) -> tuple[torch.Tensor, ...]:
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in operands):
        return tuple(_Call.apply(description, count, *operands))
    return tuple(torch.ops.anygpu.call(description, operands))


def differentiable(function: Function) -> Callable[..., tuple[torch.Tensor, ...]]:
    """Turns a function of arrays into one of tensors, whose `results` says how many it returns.

    Its other options must be plain values.
    """
    _FUNCTIONS[function.__name__] = function

    def on_tensors(*operands: torch.Tensor | None, results: int = 1, **options: Any) -> Any:
        return _call(json.dumps([function.__name__, options]), results, operands)

    return on_tensors


def _replace_composition(op: _schemas.Op, function: Callable[..., Any]) -> None:
    bind = _schemas.binder(op)

    def call(*args: Any, **kwargs: Any) -> Any:
        # anygpu::call has no rules for torch.func's transforms, or for forward-mode gradients.
        if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return op.decompose(*args, **kwargs)
        return function(*bind(args, kwargs))

    for key in (KEY, f"Autograd{KEY}"):
        implement(op, call, key)


def composite(names: str) -> Callable[[Decorated], Decorated]:
    """Replaces PyTorch's own composition of an operator by another differentiable function."""

    def decorate(function: Decorated) -> Decorated:
        for op in operators(names):
            _replace_composition(op, function)
        return function

    return decorate
