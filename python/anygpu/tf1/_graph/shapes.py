"""Static shapes, whose sizes and even rank may be unknown."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from anygpu._messages import TensorShapeProto

Sizes = tuple[int | None, ...] | None


def dimension_value(dimension: Any) -> int | None:
    value = dimension.value if isinstance(dimension, Dimension) else dimension
    return None if value is None else int(value)


def _arithmetic(function: Callable[[int, int], int]) -> tuple[Callable[..., Any], ...]:
    def combine(first: Any, second: Any) -> Any:
        if not all(each is None or hasattr(each, "__index__") for each in (first, second)):
            return NotImplemented
        a, b = dimension_value(first), dimension_value(second)
        return Dimension(None if a is None or b is None else function(a, b))

    return combine, lambda self, other: combine(other, self)


def _comparison(function: Callable[[int, int], bool]) -> Callable[..., Any]:
    def compare(self: "Dimension", other: Any) -> Any:
        if other is not None and not hasattr(other, "__index__"):
            return NotImplemented
        value = dimension_value(other)
        return None if self.value is None or value is None else function(self.value, value)

    return compare


class Dimension:
    def __init__(self, value: Any) -> None:
        self.value = dimension_value(value)
        if self.value is not None and (self.value < 0 or self.value != value):
            raise ValueError(f"a dimension cannot be {value}; None stands for an unknown one")

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError(
                "this dimension is unknown until the graph runs; use tf.shape(x) for it"
            )
        return self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def is_compatible_with(self, other: Any) -> bool:
        return self.value is None or dimension_value(other) in (None, self.value)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"the dimensions {self} and {other} do not agree")

    def merge_with(self, other: Any) -> "Dimension":
        self.assert_is_compatible_with(other)
        return Dimension(other) if self.value is None else self

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


class TensorShape:
    def __init__(self, dims: Any) -> None:
        self.sizes: Sizes
        if dims is None or isinstance(dims, TensorShape):
            self.sizes = None if dims is None else dims.sizes
        elif hasattr(dims, "unknown_rank"):  # a TensorShapeProto
            sizes = tuple(None if each.size < 0 else each.size for each in dims.dim)
            self.sizes = None if dims.unknown_rank else sizes
        else:
            items = dims if hasattr(dims, "__iter__") else [dims]
            self.sizes = tuple(Dimension(each).value for each in items)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    @property
    def ndims(self) -> int | None:
        return self.rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else list(self)

    @property
    def _dims(self) -> list[Dimension] | None:
        return self.dims

    def as_list(self) -> list[Any]:
        if self.sizes is None:
            raise ValueError("the rank of this tensor is unknown; give it one with set_shape")
        return list(self.sizes)

    def is_fully_defined(self) -> bool:
        return self.sizes is not None and None not in self.sizes

    def num_elements(self) -> int | None:
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def admits(self, sizes: tuple[int, ...]) -> bool:
        """is_compatible_with() for an array's shape. Each feed of each run is checked."""
        if self.sizes is None:
            return True
        pairs = zip(self.sizes, sizes, strict=False)
        return len(sizes) == len(self.sizes) and all(own in (None, n) for own, n in pairs)

    def is_compatible_with(self, other: Any) -> bool:
        ours, theirs = self.sizes, TensorShape(other).sizes
        if ours is None or theirs is None:
            return True
        return len(ours) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(ours, theirs, strict=True)
        )

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"the shapes {self} and {TensorShape(other)} do not agree")

    def merge_with(self, other: Any) -> "TensorShape":
        self.assert_is_compatible_with(other)
        ours, theirs = self.sizes, TensorShape(other).sizes
        if ours is None or theirs is None:
            return TensorShape(theirs if ours is None else ours)
        return TensorShape(b if a is None else a for a, b in zip(ours, theirs, strict=True))

    def concatenate(self, other: Any) -> "TensorShape":
        ours, theirs = self.sizes, TensorShape(other).sizes
        return TensorShape(None if ours is None or theirs is None else ours + theirs)

    def with_rank(self, rank: int) -> "TensorShape":
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"the shape {self} needs at least {rank} axes")
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"the shape {self} may have at most {rank} axes")
        return self

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"the shape {self} must be known; use set_shape")

    def as_proto(self) -> Any:
        if self.sizes is None:
            return TensorShapeProto(unknown_rank=True)
        return TensorShapeProto(dim=[{"size": -1 if n is None else n} for n in self.sizes])

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def __getitem__(self, key: int | slice) -> Any:
        part = None if self.sizes is None else self.sizes[key]
        return TensorShape(part) if isinstance(key, slice) else Dimension(part)

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self.as_list())

    def __add__(self, other: Any) -> "TensorShape":
        return self.concatenate(other)

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __eq__(self, other: object) -> bool:
        """As in TensorFlow, two unknown dimensions do not count as equal."""
        if not isinstance(other, TensorShape | list | tuple):
            return False
        is_certain = self is other or None not in (self.sizes or ())
        return is_certain and self.sizes == TensorShape(other).sizes

    def __hash__(self) -> int:
        return hash(self.sizes)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' if len(self) == 1 else ''})"


def dimension_at_index(shape: TensorShape, index: int) -> Any:
    return shape[index]


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    return TensorShape(_broadcast("broadcast_static_shape", [shape_x, shape_y]))


def _broadcast(kind: str, shapes: Sequence[TensorShape]) -> Sizes:
    if not all(shapes):
        return None
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*([1] * (rank - len(x)) + x.as_list() for x in shapes), strict=True):
        wide = set(sizes) - {None, 1}
        if len(wide) > 1:
            raise ValueError(
                f"{kind}: the shapes {' and '.join(map(str, shapes))} do not broadcast"
            )
        result.append(wide.pop() if wide else None if None in sizes else 1)
    return tuple(result)
