"""A traced function gets copies of its arguments. This applies its assignments to the originals."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from anygpu._core import Array
from anygpu._jit.guards import Guards

# For each container's index in containers_in(): the items assigned to it, and the keys removed.
Changes = dict[int, tuple[dict[Any, Any], list[Any]]]


def _contents(container: Any) -> dict[Any, Any] | None:
    if isinstance(container, tuple | list):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return dict(container)
    if hasattr(type(container), "__dataclass_fields__"):
        return {
            field.name: getattr(container, field.name) for field in dataclasses.fields(container)
        }
    return None


def containers_in(tree: Any) -> Iterator[tuple[Any, dict[Any, Any]]]:
    """Yields each container and its items, in an order that depends only on the structure."""
    contents = _contents(tree)
    if contents is not None:
        yield tree, contents
        for key in sorted(contents, key=repr):
            yield from containers_in(contents[key])


def changes_since(containers: Sequence[tuple[Any, dict[Any, Any]]]) -> Changes:
    changes = {}
    for number, (container, before) in enumerate(containers):
        now = _contents(container) or {}
        assigned = {key: x for key, x in now.items() if key not in before or x is not before[key]}
        removed = [key for key in before if key not in now]
        if assigned or removed:
            changes[number] = assigned, removed
    return changes


def apply_changes(tree: Any, changes: Changes, guards: Guards) -> None:
    containers = [each for each, _ in containers_in(tree)] if changes else []
    counts = Counter(map(id, containers))
    for container in map(containers.__getitem__, changes):
        if counts[id(container)] > 1 or guards.watch(container):
            raise TypeError(
                f"jit: the function assigns to a {type(container).__name__} that it also has by "
                "another name. Use only one argument for it, or pass a copy"
            )
    for number, (assigned, removed) in changes.items():
        container = containers[number]
        for key in reversed(removed):
            del container[key]
        for key, value in assigned.items():
            if isinstance(container, list):
                container[key : key + 1] = [value]
            elif isinstance(container, dict):
                container[key] = value
            else:
                object.__setattr__(container, key, value)


def write_back(given: Sequence[Any], index: int, array: Array, guards: Guards) -> None:
    """Copies `array`, which the function assigned to, into the argument it was converted from."""
    import numpy

    host = given[index]
    if isinstance(host, numpy.generic):  # a scalar is immutable, so `+=` made a new one
        return
    if not isinstance(host, numpy.ndarray):
        raise TypeError(
            f"jit: the function assigns to an argument of type {type(host).__name__}. Pass an "
            "array of anygpu or of NumPy"
        )
    others = [x for i, x in enumerate(given) if i != index and isinstance(x, numpy.ndarray)]
    if guards.watch(host) or any(numpy.shares_memory(host, other) for other in others):
        raise TypeError(
            "jit: the function assigns to a NumPy argument that overlaps another array that it "
            "uses. Pass a copy, or arrays of anygpu"
        )
    host[...] = numpy.asarray(array)
