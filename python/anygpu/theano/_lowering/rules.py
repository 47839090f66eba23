"""The table of rules, and what they share."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort

import anygpu as ag
from anygpu._front_ends import say_once
from anygpu._programs import Need, Program, Step, on_host
from anygpu.theano import _flags

Function = Callable[..., Any]
# It takes a node and its Op, and gives None for a case that it does not cover.
Rule = Callable[[Any, Any], Iterable[Step] | None]
_RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def stored(dtype: str) -> str:
    """The type in which the device holds it."""
    if dtype != "float64" or _flags.device().has_float64:
        return dtype
    say_once(f"{_flags.device().id} has no float64, so Theano's float64 is computed in float32")
    return "float32"


def narrowed(value: Any) -> Any:
    is_wide = isinstance(value, np.ndarray | np.generic) and value.dtype == np.float64
    return value.astype(stored("float64"), copy=False) if is_wide else value


def widened(value: Any, kind: Any) -> Any:
    """A copy on the host, as PyTensor's type wants it."""
    if not isinstance(value, ag.Array | np.ndarray | np.generic) or not hasattr(kind, "dtype"):
        return value
    host = (
        value.numpy().astype(kind.dtype, copy=False)
        if isinstance(value, ag.Array)
        else np.array(value, kind.dtype)
    )
    return (
        host if hasattr(kind, "broadcastable") and type(kind).__name__ != "ScalarType" else host[()]
    )


def _is_small(variable: Any) -> bool:
    shape = getattr(variable.type, "shape", ())
    if None not in shape:
        return math.prod(shape) <= 64
    return len(shape) == 1 and not variable.dtype.startswith("float")


def name_of(node: Any) -> str:
    """With the line of the script that built it, if PyTensor has kept that."""
    frames = (getattr(node.outputs[0].tag, "trace", None) or [[]])[0]
    return str(node.op) + (
        f", which was built at {frames[-1][0]}:{frames[-1][1]}" if frames else ""
    )


def step_for(
    node: Any,
    function: Function,
    needs: Sequence[Need] = (),
    inputs: Sequence[Any] | None = None,
    is_compiled: bool = True,
) -> list[Step]:
    """`function` gives an array, or a list of them. The last of `needs` holds for the rest."""
    keys, dtypes = (
        node.inputs if inputs is None else inputs,
        [stored(x.dtype) for x in node.outputs],
    )
    needs = [*needs, *[needs[-1] if needs else Need.DEVICE] * len(keys)][: len(keys)]

    def typed(*values: Any) -> list[Any]:
        results = function(*values)
        return [
            ag.astype(x, dtype, copy=False) if isinstance(x, ag.Array) else np.asarray(x, dtype)
            for x, dtype in zip(
                results if isinstance(results, list) else [results], dtypes, strict=True
            )
        ]

    may_fold = all(map(_is_small, node.outputs))
    return [Step(name_of(node), typed, keys, needs, node.outputs, is_compiled, may_fold)]


def _performed(node: Any) -> list[Step]:
    """By the Op's own Python."""

    def perform(*values: Any) -> list[Any]:
        cells: list[list[Any]] = [[None] for _ in node.outputs]
        given = [
            widened(on_host(value), x.type) for value, x in zip(values, node.inputs, strict=True)
        ]
        if type(node.op).__name__ != "Print":
            say_once(f"{node.op} has no kernel, so PyTensor runs it on the host")
        node.op.perform(node, given, cells)
        return [narrowed(cell[0]) for cell in cells]

    return [
        Step(
            name_of(node), perform, node.inputs, [Need.HOST] * len(node.inputs), node.outputs, False
        )
    ]


def steps_of(node: Any) -> Iterable[Step]:
    is_complex = any(
        "complex" in getattr(x.type, "dtype", "") for x in (*node.inputs, *node.outputs)
    )
    found = (_RULES.get(kind.__name__) for kind in type(node.op).__mro__)
    own = None if is_complex else next(filter(None, found), None)
    return (own and own(node, node.op)) or _performed(node)


def program_of(
    inputs: Sequence[Any], outputs: Sequence[Any], host_inputs: Collection[Any]
) -> Program:
    steps = [step for node in toposort(outputs, blockers=inputs) for step in steps_of(node)]
    used = [*outputs, *(key for step in steps for key in step.inputs)]
    constants = {x: narrowed(x.data) for x in used if isinstance(x, Constant)}
    return Program(steps, outputs, constants, host_inputs)
