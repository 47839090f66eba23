"""Between nested containers and the flat lists of arrays that the extension traces."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from anygpu import tree
from anygpu._core import Array

TRACED = object()  # stands in the place of an array


def is_array(leaf: object) -> bool:
    return isinstance(leaf, (Array, float)) or (
        hasattr(leaf, "__array__") and not isinstance(leaf, type)
    )


class Frame(NamedTuple):
    """A tree without its arrays and floats. Its other leaves, such as ints and strings, stay."""

    structure: tree.Structure
    leaves: tuple[Any, ...]

    def filled(self, arrays: Iterable[Any]) -> Any:
        rest = iter(arrays)
        return self.structure.filled(
            [next(rest) if leaf is TRACED else leaf for leaf in self.leaves]
        )


def take_arrays(nested: Any) -> tuple[list[Any], Frame]:
    leaves, structure = tree.flatten(nested)
    kept = tuple([TRACED if is_array(leaf) else leaf for leaf in leaves])
    return [leaf for leaf, place in zip(leaves, kept, strict=True) if place is TRACED], Frame(
        structure, kept
    )
