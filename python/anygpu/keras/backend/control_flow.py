"""Branches and loops, whose functions may assign to variables."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common.backend_utils import slice_along_axis

import anygpu as ag
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, known
from anygpu.keras.backend.variables import (
    Frame,
    Variable,
    assign,
    require_listed,
    until_all_are_listed,
    values_of,
)

__all__ = [
    "associative_scan",
    "cond",
    "fori_loop",
    "map",
    "scan",
    "switch",
    "vectorized_map",
    "while_loop",
]


def to_arrays(nested: Any) -> Any:
    return ag.tree.map(array, nested)


def to_tensors(nested: Any) -> Any:
    return ag.tree.map(Tensor, nested)


def _like(model: Any, nested: Any) -> Any:
    """A loop's next carries may come as a list for a tuple, or as Python's numbers."""
    leaves, structure = ag.tree.flatten(model)
    pairs = zip(leaves, ag.tree.leaves(nested), strict=True)
    return structure.filled([array(new, old.dtype) for old, new in pairs])


def cond(pred: Like, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    if (truth := known(pred)) is not None:
        return true_fn() if truth else false_fn()
    condition = array(pred, "bool").reshape(())
    with Frame() as yes:
        first = to_arrays(true_fn())
    with Frame() as no:
        second = to_arrays(false_fn())
    written = (yes.written | no.written).values()
    if not written:
        return to_tensors(
            ag.cond(condition, lambda: to_arrays(true_fn()), lambda: _like(first, false_fn()))
        )
    # Optimizers branch like this. Computing both sides keeps their step in one plan.
    pairs = zip(yes.arrays(written), no.arrays(written), strict=True)
    assign(written, [ag.where(condition, *pair) for pair in pairs])
    if len(ag.tree.leaves(first)) != len(ag.tree.leaves(second)):
        return None
    return to_tensors(
        ag.tree.map(lambda a, b: ag.where(condition, a, b), first, _like(first, second))
    )


def switch(index: Like, branches: Sequence[Function], *operands: Like) -> Any:
    if len(branches) == 1:
        return branches[0](*operands)
    place = array(index, "int32")
    return cond(
        place <= 0,
        lambda: branches[0](*operands),
        lambda: switch(place - 1, branches[1:], *operands),
    )


def carrying_scan(step: Function, init: Any, xs: Any, length: int | None, reverse: bool) -> Any:
    """The variables that the step assigns to become further carries."""
    carried: list[Variable] = []

    def on_arrays(carry: Any, x: Any) -> Any:
        with Frame(carried, carry[1]) as frame:
            following, y = step(to_tensors(carry[0]), to_tensors(x))
        require_listed(carried, frame.written)
        return (_like(carry[0], following), frame.arrays(carried)), to_arrays(y)

    start, sequences = to_arrays(init), to_arrays(xs)
    (last, values), ys = until_all_are_listed(
        lambda: ag.scan(on_arrays, (start, values_of(carried)), sequences, length, reverse)
    )
    assign(carried, values)
    return to_tensors(last), to_tensors(ys)


def scan(
    f: Function,
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int = 1,
) -> Any:
    if not callable(f):
        raise TypeError(f"`f` should be a callable, not {f}")
    if not isinstance(unroll, bool) and (not isinstance(unroll, int) or unroll < 1):
        raise ValueError(f"`unroll` must be an positive integer or boolean, not {unroll}")
    if xs is None and length is None:
        raise ValueError("Got no `xs` to scan over and `length` not provided.")
    return carrying_scan(f, init, xs, length, reverse)


def map(f: Function, xs: Any) -> Any:
    return carrying_scan(lambda _, x: (None, f(x)), None, xs, None, False)[1]


vectorized_map = map


def while_loop(
    cond: Function, body: Function, loop_vars: Any, maximum_iterations: Like = None
) -> Any:
    is_several = isinstance(loop_vars, tuple | list)
    start = to_arrays(tuple(loop_vars) if is_several else (loop_vars,))
    carried: list[Variable] = []

    def goes_on(state: Any) -> ag.Array:
        count, own, values = state
        with Frame(carried, values):
            truth = array(cond(*to_tensors(own)), "bool")
        return truth if maximum_iterations is None else truth & (count < array(maximum_iterations))

    def step(state: Any) -> Any:
        count, own, values = state
        with Frame(carried, values) as frame:
            following = body(*to_tensors(own))
        require_listed(carried, frame.written)
        return count + 1, _like(own, following), frame.arrays(carried)

    _, last, values = until_all_are_listed(
        lambda: ag.while_loop(goes_on, step, (array(0), start, values_of(carried)))
    )
    assign(carried, values)
    return to_tensors(last if is_several else last[0])


def fori_loop(lower: Like, upper: Like, body_fun: Function, init_val: Any) -> Any:
    first, end = known(lower), known(upper)
    if first is None or end is None:
        return while_loop(
            lambda i, _: i < upper, lambda i, value: (i + 1, body_fun(i, value)), (lower, init_val)
        )[1]
    value = init_val
    for i in range(first, end):
        value = body_fun(i, value)
    return value


def associative_scan(f: Function, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Each round joins every element with the one that lies twice as far before it."""
    if not callable(f):
        raise TypeError(f"`f` should be a callable, not {f}")
    parts = [ag.flip(array(each), axis if reverse else ()) for each in tree.flatten(elems)]
    if len({each.shape[axis] for each in parts}) > 1:
        raise ValueError("Array inputs to associative_scan must have the same first dimension")

    def cut(start: int, stop: int | None) -> Any:
        return tree.pack_sequence_as(
            elems, [Tensor(slice_along_axis(each, start, stop, axis=axis)) for each in parts]
        )

    distance = 1
    while distance < parts[0].shape[axis]:
        heads, joined = cut(0, distance), f(cut(0, -distance), cut(distance, None))
        parts = [
            ag.concat(builtins.map(array, pair), axis)
            for pair in zip(tree.flatten(heads), tree.flatten(joined), strict=True)
        ]
        distance *= 2
    return tree.pack_sequence_as(
        elems, [Tensor(ag.flip(each, axis if reverse else ())) for each in parts]
    )
