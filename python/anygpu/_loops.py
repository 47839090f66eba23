"""Loops and branches that jit can compile. Their operands are trees of arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from anygpu import tree
from anygpu._core import Array, private
from anygpu.typing import ArrayLike

__all__ = ["cond", "scan", "while_loop"]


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

    It starts from `init`. Within `jit` or `scan` it has no gradient.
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
