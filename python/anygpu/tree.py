"""Trees, which are nested tuples, lists, dicts and dataclasses.

None is an empty tree, and any other object is a leaf.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from anygpu._core import Array

__all__ = ["leaves", "map"]


@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Structure:
    """A tree without its leaves. Dicts with the same keys in any order have equal structures."""

    kind: type | None = None  # None for a leaf
    keys: tuple[Any, ...] = ()
    children: tuple[Structure, ...] = ()
    make: Callable[[Any], Any] = dataclasses.field(default=tuple, compare=False)
    # A cache key that also holds the order of each dict. Plain tuples hash and compare quickly.
    signature: tuple[Any, ...] = dataclasses.field(default=(), compare=False)

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """Returns a tree of this structure with the given leaves."""
        return self._take(iter(leaves))

    def _take(self, leaves: Iterator[Any]) -> Any:
        if not self.kind:
            return next(leaves)
        return self.make([child._take(leaves) for child in self.children])

    def __str__(self) -> str:
        if not self.kind:
            return "*"
        names = [f"{key}=" for key in self.keys] or [""] * len(self.children)
        parts = (f"{name}{child}" for name, child in zip(names, self.children, strict=True))
        return f"{self.kind.__name__}({', '.join(parts)})"


LEAF = Structure()
NOTHING = Structure(type(None), make=lambda _: None, signature=(None,))


def _dict_maker(original: dict[Any, Any], keys: tuple[Any, ...]) -> Callable[[Any], Any]:
    order = tuple(original)
    kind: Callable[[Any], Any] = type(original)
    if isinstance(original, defaultdict):
        kind = partial(defaultdict, original.default_factory)

    def make(values: Any) -> Any:
        by_key = dict(zip(keys, values, strict=True))
        return kind({key: by_key[key] for key in order})

    return make


def _dataclass_of(kind: type[Any], names: tuple[str, ...], values: Any) -> Any:
    instance = object.__new__(kind)  # its constructor may not take traced arrays
    for name, value in zip(names, values, strict=True):
        object.__setattr__(instance, name, value)
    return instance


def _collect(tree: Any, found: list[Any]) -> Structure:
    kind = type(tree)
    if kind is Array:  # most are, and a compiled step flattens hundreds in each call
        found.append(tree)
        return LEAF
    keys: tuple[Any, ...] = ()
    make: Callable[[Any], Any]
    if isinstance(tree, (tuple, list)):
        items, make = tree, getattr(kind, "_make", kind)
    elif isinstance(tree, dict):
        keys = tuple(sorted(tree, key=repr))
        items, make = [tree[key] for key in keys], _dict_maker(tree, keys)
    elif hasattr(kind, "__dataclass_fields__"):
        keys = tuple(field.name for field in dataclasses.fields(tree))
        items, make = [getattr(tree, key) for key in keys], partial(_dataclass_of, kind, keys)
    elif tree is None:
        return NOTHING
    else:
        found.append(tree)
        return LEAF
    children = tuple([_collect(item, found) for item in items])
    order = tuple(tree) if isinstance(tree, dict) else ()
    return Structure(
        kind, keys, children, make, (kind, order, *[each.signature for each in children])
    )


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """Returns the leaves and the Structure, whose method `unflatten` rebuilds the tree."""
    found: list[Any] = []
    return found, _collect(tree, found)


def flatten_like(tree: Any, expected: Structure, role: str) -> list[Any]:
    """Returns the leaves, or raises a TypeError about `role` if the structure is not `expected`."""
    found, structure = flatten(tree)
    if structure != expected:
        raise TypeError(f"{role} must have the structure {expected}, not {structure}")
    return found


def flatten_up_to(tree: Any, prefix: Structure, role: str) -> list[Any]:
    """Returns the subtree at each leaf of `prefix`, or raises a TypeError about `role`."""

    def subtrees(structure: Structure, outer: Structure) -> Iterator[Structure]:
        if not outer.kind:
            yield structure
            return
        if _top_of(structure) != _top_of(outer):
            raise TypeError(f"{role} must have the structure {prefix}, not {whole}")
        for pair in zip(structure.children, outer.children, strict=True):
            yield from subtrees(*pair)

    found, whole = flatten(tree)
    rest = iter(found)
    return [each.unflatten(rest) for each in subtrees(whole, prefix)]


def _top_of(structure: Structure) -> tuple[Any, ...]:
    return structure.kind, structure.keys, len(structure.children)


def paths(structure: Structure) -> list[tuple[Any, ...]]:
    """Returns the keys, field names and indices that lead to each leaf."""
    if not structure.kind:
        return [()]
    indices = tuple(range(len(structure.children)))
    keys = structure.keys or getattr(structure.kind, "_fields", indices)
    children = zip(keys, structure.children, strict=True)
    return [(key, *path) for key, child in children for path in paths(child)]


def _partners(tree: Any, expected: Structure) -> list[Any]:
    """The leaves of a further tree for `map`, in which None may stand for one."""
    found, structure = flatten(tree)
    if structure == expected:
        return found
    found = flatten_up_to(tree, expected, "each tree")
    if any(each is not None and flatten(each)[1] is not LEAF for each in found):
        raise TypeError(f"each tree must have the structure {expected}, not {structure}")
    return found


def leaves(tree: Any) -> list[Any]:
    """Returns the leaves, depth first. Those of a dict are sorted by the `repr` of their keys."""
    return flatten(tree)[0]


def map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Returns a tree of the same structure, with `function` applied to each leaf.

    The `others` must have that structure too. Their leaves are the function's further arguments.
    They may have None in place of a leaf, as the gradient of a plain value is.
    """
    first, structure = flatten(tree)
    rest = [_partners(other, structure) for other in others]
    return structure.unflatten([function(*group) for group in zip(first, *rest, strict=True)])
