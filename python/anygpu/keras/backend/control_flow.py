"""Branches and loops, whose functions may assign to variables."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common.backend_utils import slice_along_axis

import anygpu as ag
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, known, op
from anygpu.keras.backend.variables import Frame, Retrace, Variable, assign, until_traced, values_of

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


_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2}


def to_arrays(nested: Any) -> Any:
    return ag.tree.map(array, nested)


def to_tensors(nested: Any) -> Any:
    return ag.tree.map(Tensor, nested)


@op
def along(x: Like, axis: int) -> ag.Array:
    """The identity. It tells DataParallel that a loop runs along this axis."""
    return array(x)


def _map_leaves(function: Function, model: Any, nested: Any) -> Any:
    """Like tree.map, but only the number of leaves must agree. The result is shaped as `model`."""
    leaves, structure = ag.tree.flatten(model)
    pairs = zip(leaves, ag.tree.leaves(nested), strict=True)
    return structure.unflatten([function(old, new) for old, new in pairs])


def _like(model: Any, nested: Any) -> Any:
    """Converts `nested` to the structure and dtypes of `model`."""
    return _map_leaves(lambda old, new: array(new, old.dtype), model, nested)


def _widened(old: ag.Array, new: Like) -> ag.Array:
    """Casts `old` to the dtype of `new`, if that is of a higher kind."""
    dtype = array(new).dtype
    return old.astype(dtype) if _RANKS[dtype.kind] > _RANKS[old.dtype.kind] else old


def _carried(current: Any, following: Any, start: list[ag.Array]) -> Any:
    """Returns the next carries, or widens `start` and retraces if their kind is higher.

    So a sum that starts from the integer 0 does not drop fractions.
    """
    wider = _map_leaves(_widened, start, following)
    if any(new is not old for new, old in zip(wider, start, strict=True)):
        start[:] = wider
        raise Retrace
    return _like(current, following)


def cond(pred: Like, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    if (truth := known(pred)) is not None:
        return true_fn() if truth else false_fn()
    condition = array(pred, "bool").reshape(())
    with Frame() as yes:
        first = to_arrays(true_fn())
    with Frame() as no:
        second = to_arrays(false_fn())
    written = list((yes.written | no.written).values())
    if written and str(getattr(true_fn, "__module__", "")).startswith("keras.src.optimizers"):
        # An optimizer's branches are plain arithmetic. Computing both avoids a wait.
        pairs = zip(yes.arrays(written), no.arrays(written), strict=True)
        assign(written, [ag.where(condition, *pair) for pair in pairs])
        return None
    has_results = len(ag.tree.leaves(first)) == len(ag.tree.leaves(second))
    if not has_results and not written:
        raise TypeError("cond: both branches must give the same number of tensors")
    model = _map_leaves(_widened, first, second) if has_results else None

    def branch(function: Callable[[], Any]) -> Any:
        with Frame() as frame:
            result = function()
        return _like(model, result) if has_results else None, frame.arrays(written)

    result, values = ag.cond(condition, lambda: branch(true_fn), lambda: branch(false_fn))
    assign(written, values)
    return to_tensors(result)


def switch(index: Like, branches: Sequence[Function], *operands: Like) -> Any:
    """As Keras defines it, an index out of range takes the nearest branch."""
    if len(branches) == 1:
        return branches[0](*operands)
    choice = array(index)
    return cond(
        choice <= 0,
        lambda: branches[0](*operands),
        lambda: switch(choice - 1, branches[1:], *operands),
    )


def carrying_scan(step: Function, init: Any, xs: Any, length: int | None, reverse: bool) -> Any:
    """A scan that also carries the variables which its step assigns to."""
    carried: list[Variable] = []

    def on_arrays(carry: Any, x: Any) -> Any:
        with Frame(carried, carry[1]) as frame:
            following, y = step(to_tensors(carry[0]), to_tensors(x))
        frame.require_listed(carried)
        return (_carried(carry[0], following, start), frame.arrays(carried)), to_arrays(y)

    def attempt() -> Any:
        state = structure.unflatten(start), values_of(carried)
        return ag.scan(on_arrays, state, sequences, length, reverse)

    (start, structure), sequences = ag.tree.flatten(to_arrays(init)), to_arrays(xs)
    (last, values), ys = until_traced(attempt)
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
    return carrying_scan(f, init, ag.tree.map(lambda x: along(x, axis=0), xs), length, reverse)


def map(f: Function, xs: Any) -> Any:
    return carrying_scan(lambda _, x: (None, f(x)), None, xs, None, False)[1]


def vectorized_map(function: Function, elements: Any) -> Any:
    """A function that assigns to variables, as random draws do, is run row by row."""

    def on_arrays(row: Any) -> Any:
        with Frame() as frame:
            result = function(to_tensors(row))
        frame.require_listed([])
        return to_arrays(result)

    batch = ag.tree.map(lambda x: array(along(x, axis=0)), elements)
    try:
        return to_tensors(ag.vmap(on_arrays)(batch))
    except Retrace:
        return map(function, elements)


def while_loop(
    cond: Function, body: Function, loop_vars: Any, maximum_iterations: Like = None
) -> Any:
    is_several = isinstance(loop_vars, tuple | list)
    start, structure = ag.tree.flatten(to_arrays(tuple(loop_vars) if is_several else (loop_vars,)))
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
        frame.require_listed(carried)
        return count + 1, _carried(own, following, start), frame.arrays(carried)

    def attempt() -> Any:
        state = array(0), structure.unflatten(start), values_of(carried)
        return ag.while_loop(goes_on, step, state)

    _, last, values = until_traced(attempt)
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
    """The Hillis-Steele scan: each round combines elements that are twice as far apart."""
    if not callable(f):
        raise TypeError(f"`f` should be a callable, not {f}")
    parts = [
        ag.flip(array(along(each, axis=axis)), axis if reverse else ())
        for each in tree.flatten(elems)
    ]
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
