"""Loops, branches and vectorized maps that jit can compile. Their operands are trees of arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from anygpu import tree
from anygpu._core import Array, functions, private
from anygpu._tracing import TRACED, Frame, is_array, take_arrays
from anygpu.typing import ArrayLike

__all__ = ["cond", "scan", "vmap", "while_loop"]


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = step(carry, x)` for each `x` along the first axis of `xs`.

    It starts from `init`, and returns the last carry and the stacked `y`. Without `xs`, `length`
    gives the number of steps. With `reverse` it runs from the last `x` to the first. `step` is
    traced once, whatever the length.
    """
    carries, carried = tree.flatten(init)
    sequences, sliced = tree.flatten(xs)
    stacked: list[tree.Structure] = []

    def on_arrays(carry: Sequence[Array], slices: Sequence[Array]) -> tuple[list[Any], list[Any]]:
        pair = step(carried.unflatten(carry), sliced.unflatten(slices))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(
                "scan: the step must return a pair (carry, output); the output may be None"
            )
        outputs, structure = tree.flatten(pair[1])
        stacked.append(structure)
        return tree.flatten_like(pair[0], carried, "scan: the next carry"), outputs

    last, outputs = private.scan(on_arrays, carries, sequences, length, reverse)
    return carried.unflatten(last), stacked[0].unflatten(outputs)


def while_loop(goes_on: Callable[[Any], ArrayLike], step: Callable[[Any], Any], init: Any) -> Any:
    """Runs `carry = step(carry)` while `goes_on(carry)` is true, and returns the last carry.

    It starts from `init`. Within `jit`, `scan` or `vmap` it has no gradient.
    """
    carries, carried = tree.flatten(init)

    def on_arrays(carry: Sequence[Array]) -> list[Any]:
        return tree.flatten_like(
            step(carried.unflatten(carry)), carried, "while_loop: the next carry"
        )

    return carried.unflatten(
        private.while_loop(lambda carry: goes_on(carried.unflatten(carry)), on_arrays, carries)
    )


def cond(
    condition: ArrayLike, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Returns `if_true(*operands)` or `if_false(*operands)`, and computes only that branch.

    Within `jit` both branches are traced, and must return the same shapes and dtypes.
    """
    structures: list[tree.Structure] = []

    def results_of(branch: Callable[..., Any]) -> list[Any]:
        result = branch(*operands)
        structures.append(tree.flatten(result)[1])
        return tree.flatten_like(result, structures[0], "cond: the result of each branch")

    results = private.cond(condition, lambda: results_of(if_true), lambda: results_of(if_false))
    return structures[0].unflatten(results)


def _axis_of_each_leaf(axes: Any, structure: tree.Structure, name: str) -> list[int | None]:
    """Spreads `axes` over a tree. An int or None stands for a whole subtree."""

    def spread(own: Any, part: tree.Structure) -> list[int | None]:
        if own is None or tree.flatten(own)[1] is tree.LEAF:
            if isinstance(own, bool) or not (own is None or hasattr(own, "__index__")):
                raise TypeError(f"vmap: {name} holds ints and None, not {own!r}")
            return [own if own is None else operator.index(own)] * len(tree.paths(part))
        outer = tree.flatten(own)[1]
        if outer.keys != part.keys or len(outer.children) != len(part.children) or not part.kind:
            raise ValueError(f"vmap: {name} {axes!r} does not match the structure {structure}")
        top = tree.Structure(outer.kind, outer.keys, (tree.LEAF,) * len(outer.children))
        children = zip(tree.flatten_up_to(own, top, name), part.children, strict=True)
        return [axis for pair in children for axis in spread(*pair)]

    return spread(axes, structure)


def _has_axes(leaf: Any) -> bool:
    """False for plain values, and for floats, which `jit` turns into arrays."""
    if isinstance(leaf, Array):
        return not private.is_number(leaf)
    return is_array(leaf) and not isinstance(leaf, float | complex)


def _check_axis(axis: int, ndim: int, name: str) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"vmap: {name} has the axis {axis} for an array of {ndim} dimensions")
    return axis


def _mapped_axes(
    arguments: tuple[Any, ...], leaves: list[Any], axes: list[int | None]
) -> dict[int, int]:
    """Returns the axis of each array that is mapped, by its place among the leaves."""
    mapped: dict[int, int] = {}
    end = 0
    for argument in arguments:
        start, end = end, end + len(tree.leaves(argument))
        named = {i: axis for i in range(start, end) if (axis := axes[i]) is not None}
        arrays = {i: axis for i, axis in named.items() if _has_axes(leaves[i])}
        if named and not arrays:
            raise ValueError(
                f"vmap: the argument {argument!r} has no array to map over. Convert it with "
                "asarray, or give None for it in in_axes"
            )
        mapped |= arrays
    if not mapped:
        raise ValueError("vmap: needs an array to map over, and in_axes names none")
    return mapped


def _place_batch_axis(result: Array, is_batched: bool, axis: int | None, count: int) -> Array:
    if axis is None:
        if is_batched:
            raise ValueError("vmap: out_axes is None for a result that depends on a mapped array")
        return result
    if not is_batched:
        result = functions.broadcast_to(result, (count, *result.shape))
    if _check_axis(axis, result.ndim, "out_axes") == 0:
        return result
    return functions.moveaxis(result, 0, axis)


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Turns a function of one example into a function of a batch, which it computes at once.

    `in_axes` names the batch axis of the positional arguments: an int, or a tuple with an entry
    for each. An entry is an int, None for what all examples share, or a tree of those for the parts
    of its argument. Keyword arguments are mapped along axis 0. Plain values beside the arrays of a
    tree are shared. `out_axes` places the batch axis in the results in the same way.

    `function` is traced once in each call, so as in `jit` it cannot branch on the mapped arrays.
    """

    @functools.wraps(function)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        positional, structure = tree.flatten(args)
        keys = sorted(kwargs)
        by_name, keyword_structure = tree.flatten([kwargs[key] for key in keys])
        leaves = positional + by_name
        axes = _axis_of_each_leaf(in_axes, structure, "in_axes") + [0] * len(by_name)
        mapped = _mapped_axes((*args, *[kwargs[key] for key in keys]), leaves, axes)
        arrays = private.operands(leaves[i] for i in mapped)
        batches = [
            functions.moveaxis(x, _check_axis(axis, x.ndim, "in_axes"), 0)
            for x, axis in zip(arrays, mapped.values(), strict=True)
        ]
        frames: list[Frame] = []

        def on_arrays(examples: Sequence[Array]) -> list[Any]:
            by_place = dict(zip(mapped, examples, strict=True))
            given = iter([by_place.get(i, leaf) for i, leaf in enumerate(leaves)])
            own = structure.unflatten(given)
            named = dict(zip(keys, keyword_structure.unflatten(given), strict=True))
            results, frame = take_arrays(function(*own, **{key: named[key] for key in kwargs}))
            frames.append(frame)
            return results

        results, are_batched = private.vectorize(on_arrays, batches)
        frame = frames[0]
        places = zip(
            _axis_of_each_leaf(out_axes, frame.structure, "out_axes"), frame.leaves, strict=True
        )
        result_axes = [axis for axis, leaf in places if leaf is TRACED]
        return frame.unflatten(
            _place_batch_axis(*each, len(batches[0]))
            for each in zip(results, are_batched, result_axes, strict=True)
        )

    return vectorized
