"""Nested tuples, lists, dicts and dataclasses. All else is a leaf, and None holds nothing."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

__all__ = ["leaves", "map"]


@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Structure:
    """Two dicts are alike if they have the same keys, in whatever order."""

    kind: type | None = None  # None for a leaf
    keys: tuple[Any, ...] = ()
    children: tuple["Structure", ...] = ()
    make: Callable[[Any], Any] = dataclasses.field(default=tuple, compare=False)
    # Also tells the orders of dicts apart. As plain tuples it is quick to hash and to compare.
    signature: tuple[Any, ...] = dataclasses.field(default=(), compare=False)

    def filled(self, leaves: Iterable[Any]) -> Any:
        return self._take(iter(leaves))

    def _take(self, leaves: Iterator[Any]) -> Any:
        return (
            self.make([child._take(leaves) for child in self.children])
            if self.kind
            else next(leaves)
        )

    def __str__(self) -> str:
        if not self.kind:
            return "*"
        names = [f"{key}=" for key in self.keys] or [""] * len(self.children)
        parts = (f"{name}{child}" for name, child in zip(names, self.children, strict=True))
        return f"{self.kind.__name__}({', '.join(parts)})"


LEAF = Structure()
NOTHING = Structure(type(None), make=lambda _: None, signature=(None,))


def _dict_maker(model: dict[Any, Any], keys: tuple[Any, ...]) -> Callable[[Any], Any]:
    order = tuple(model)
    kind: Callable[[Any], Any] = (
        partial(defaultdict, model.default_factory)
        if isinstance(model, defaultdict)
        else type(model)
    )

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
    found: list[Any] = []
    return found, _collect(tree, found)


def flatten_like(tree: Any, expected: Structure, role: str) -> list[Any]:
    found, structure = flatten(tree)
    if structure != expected:
        raise TypeError(f"{role} must have the structure {expected}, not {structure}")
    return found


def leaves(tree: Any) -> list[Any]:
    return flatten(tree)[0]


def map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """The same structure, with `function` of the leaves that the trees have at each place."""
    first, structure = flatten(tree)
    rest = [flatten_like(other, structure, "each tree") for other in others]
    return structure.filled([function(*group) for group in zip(first, *rest, strict=True)])
