"""Helpers for backward operators, most of which are the engine's gradient of the forward one."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._core import private
from anygpu.torch._conversion import to_arrays, to_tensors
from anygpu.torch._dispatch import Function


def on_arrays(function: Function) -> Function:
    """Turns a function of tensors into one of arrays, which can be traced and differentiated."""
    return lambda *arguments: to_arrays(function(*map(to_tensors, arguments)))


def gradients(function: Function, cotangent: ag.Array, *primals: ag.Array) -> tuple[ag.Array, ...]:
    """Only what the gradient needs of `function` is computed."""
    _, pullback = private.vjp(lambda arrays: [function(*arrays)], primals)
    return tuple(pullback([cotangent]))


def gradient(function: Function, cotangent: ag.Array, primal: ag.Array) -> ag.Array:
    return gradients(function, cotangent, primal)[0]


def masked(results: Sequence[ag.Array | None], wanted: Sequence[bool]) -> tuple[Any, ...]:
    return tuple(x if is_wanted else None for x, is_wanted in zip(results, wanted, strict=True))
