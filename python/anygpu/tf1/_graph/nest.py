"""tf.nest. Unlike in anygpu.tree, None is a leaf, and dicts are flattened in sorted key order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def _children(structure: Any) -> list[Any] | None:
    if isinstance(structure, Mapping):
        return [structure[key] for key in sorted(structure)]
    return list(structure) if isinstance(structure, list | tuple) else None


def _outline(structure: Any, with_types: bool) -> Any:
    """Returns a value that is equal for equal structures."""
    if (children := _children(structure)) is None:
        return None
    keys = sorted(structure) if isinstance(structure, Mapping) else None
    kind = type(structure) if with_types and keys is None else None
    return kind, keys, [_outline(each, with_types) for each in children]


def _filled(model: Any, leaves: Iterator[Any]) -> Any:
    if (children := _children(model)) is None:
        return next(leaves)
    items, kind = [_filled(each, leaves) for each in children], type(model)
    if not isinstance(model, Mapping):
        return getattr(kind, "_make", kind)(items)
    by_key = dict(zip(sorted(model), items, strict=True))
    pairs = [(key, by_key[key]) for key in model]
    return kind(model.default_factory, pairs) if isinstance(model, defaultdict) else kind(pairs)


def flatten(structure: Any) -> list[Any]:
    children = _children(structure)
    return [structure] if children is None else [x for each in children for x in flatten(each)]


def is_sequence(seq: Any) -> bool:
    return _children(seq) is not None


is_nested = is_sequence


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    if _outline(nest1, check_types) != _outline(nest2, check_types):
        raise ValueError(f"{nest1} and {nest2} differ in structure")


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} are given")
    return _filled(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    groups = zip(*map(flatten, structure), strict=True)
    return _filled(structure[0], (func(*each) for each in groups))
