"""Converts between trees and the flat lists of arrays that the extension traces."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

from anygpu import tree
from anygpu._core import Array, private

Result = TypeVar("Result")
TRACED = object()  # marks the position of an array


def is_array(leaf: object) -> bool:
    return isinstance(leaf, (Array, float, complex)) or (
        hasattr(leaf, "__array__") and not isinstance(leaf, type)
    )


class Frame(NamedTuple):
    """A tree without its arrays and floats. Its other leaves, such as ints and strings, stay."""

    structure: tree.Structure
    leaves: tuple[Any, ...]

    def unflatten(self, arrays: Iterable[Any]) -> Any:
        rest = iter(arrays)
        return self.structure.unflatten(
            [next(rest) if leaf is TRACED else leaf for leaf in self.leaves]
        )

    def without_plain_values(self) -> "Frame":
        """Returns the frame of a gradient, which has None for each leaf that stayed."""
        return Frame(self.structure, tuple([x if x is TRACED else None for x in self.leaves]))


def take_arrays(nested: Any) -> tuple[list[Any], Frame]:
    leaves, structure = tree.flatten(nested)
    kept = tuple([TRACED if is_array(leaf) else leaf for leaf in leaves])
    arrays = [leaf for leaf, mark in zip(leaves, kept, strict=True) if mark is TRACED]
    return arrays, Frame(structure, kept)


class _Traced(Exception):
    """Ends a trace before it is compiled, and carries its result."""


def trace_only(function: Callable[[Sequence[Array]], Result], arguments: Sequence[Array]) -> Result:
    """Calls `function` on tracers, as `jit` does, but neither compiles nor runs its graph."""

    def traced(tracers: Sequence[Array]) -> NoReturn:
        raise _Traced(function(tracers))

    try:
        private.Jit()(traced, arguments)
    except _Traced as end:
        result: Result = end.args[0]
    return result
