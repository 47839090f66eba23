"""The table of lowering rules, and their helpers."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._front_ends import say_once
from anygpu._partitioning.steps import Need, Step, as_dtypes, on_host
from anygpu.theano import _flags

Function = Callable[..., Any]
# A rule takes a node and its Op. It returns steps, or None for a case that it does not cover.
Rule = Callable[[Any, Any], Iterable[Step] | None]
_RULES: dict[str, Rule] = {}

BROADCASTING = (
    "Theano broadcasts only an axis that is declared so: "
    "by dimshuffle, addbroadcast, or shared(..., broadcastable=...)"
)


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def simple_rule(
    *names: str, needs: Sequence[Need] = (), **options: Any
) -> Callable[[Function], None]:
    """Registers a function of the node and its inputs' values, as the one step for these Ops."""

    def register(function: Function) -> None:
        rule(*names)(lambda node, _: step_for(node, partial(function, node), needs, **options))

    return register


def is_missing(dtype: str) -> bool:
    """Whether the device lacks the type."""
    return dtype == "float64" and not _flags.device().has_float64


def as_host_value(value: Any, kind: Any) -> Any:
    """Converts a value to the form that a PyTensor type expects."""
    if not isinstance(value, ag.Array | np.ndarray | np.generic) or not hasattr(kind, "dtype"):
        return value
    host = np.asarray(on_host(value), kind.dtype)
    return host[()] if type(kind).__name__ == "ScalarType" else host


def _dtype_of(key: Any) -> str:
    return getattr(getattr(key, "type", None), "dtype", "")


def check_broadcast(node: Any, values: Sequence[ag.Array], axes: int) -> None:
    """Checks that the first `axes` differ in size only where they are declared broadcastable."""
    for axis in range(axes):
        pairs = zip(node.inputs, values, strict=True)
        if len({value.shape[axis] for x, value in pairs if not x.broadcastable[axis]}) > 1:
            shapes = " and ".join(str(value.shape) for value in values)
            raise ValueError(f"the shapes {shapes} differ in axis {axis}. {BROADCASTING}")


def _is_small(variable: Any) -> bool:
    shape = getattr(variable.type, "shape", ())
    if None not in shape:
        return math.prod(shape) <= 64
    return len(shape) == 1 and not variable.dtype.startswith("float")


def name_of(node: Any) -> str:
    """Names a node for errors, with the script's line that built it if that is known."""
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
    works_in: str = "",
    casts: bool = False,
) -> list[Step]:
    """Makes the step for a node. `function` returns an array, or a list of arrays.

    The last of `needs` also applies to all further inputs. `works_in` is a dtype that the function
    uses internally, so the device must have it. With `casts` the inputs get the output's dtype.
    """
    keys, dtypes = node.inputs if inputs is None else inputs, [x.dtype for x in node.outputs]
    needs = [*needs, *[needs[-1] if needs else Need.DEVICE] * len(keys)][: len(keys)]

    def typed(*values: Any) -> list[Any]:
        results = function(*(ag.astype(x, dtypes[0], copy=False) if casts else x for x in values))
        return as_dtypes(results if isinstance(results, list) else [results], dtypes)

    may_fold = all(map(_is_small, node.outputs))
    step = Step(name_of(node), typed, keys, needs, node.outputs, is_compiled, may_fold)
    used = [works_in, *dtypes, *map(_dtype_of, step.reads)]
    return [_on_cpu(step) if any(map(is_missing, used)) else step]


def _on_cpu(step: Step) -> Step:
    """Moves a step to the cpu, for float64 that promotion introduces, as in a mean of integers."""

    def run(*given: Any) -> list[Any]:
        say_once(f"{_flags.device().id} has no float64, so the cpu computes what has that type")
        values = dict(zip(step.inputs, given, strict=True))
        step.fold(values)
        return [values[key] for key in step.outputs]

    needs = [need if need is Need.SHAPE else Need.HOST for need in step.needs]
    return dataclasses.replace(step, function=run, needs=needs, is_compiled=False)


def performed(node: Any) -> list[Step]:
    """Makes a step that runs the Op's own perform() on the host."""

    def perform(*values: Any) -> list[Any]:
        cells: list[list[Any]] = [[None] for _ in node.outputs]
        given = [as_host_value(value, x.type) for value, x in zip(values, node.inputs, strict=True)]
        for index in itertools.chain(*node.op.destroy_map.values()):
            given[index] = copy.copy(given[index])
        node.op.perform(node, given, cells)
        return [cell[0] for cell in cells]

    needs = [Need.HOST] * len(node.inputs)
    return [Step(name_of(node), perform, node.inputs, needs, node.outputs, False)]


def kind_of(op: Any) -> Iterator[str]:
    """Yields the names of an Op's class and bases, up to a user's class with its own perform()."""
    for kind in type(op).__mro__:
        if kind.__module__.startswith(("pytensor.", "anygpu.")):
            yield kind.__name__
        elif {"perform", "impl"} & vars(kind).keys():
            return


def steps_of(node: Any) -> Iterable[Step]:
    is_complex = any("complex" in _dtype_of(x) for x in (*node.inputs, *node.outputs))
    own = None if is_complex else next(filter(None, map(_RULES.get, kind_of(node.op))), None)
    if steps := own and own(node, node.op):
        return steps
    if type(node.op).__name__ != "Print":
        say_once(f"{node.op} has no kernel, so PyTensor runs it on the host")
    return performed(node)
