"""PyTorch's conventions for dimensions. A tensor without axes counts as having one."""

from collections.abc import Sequence

import anygpu as ag

Dims = int | Sequence[int] | None


def axis_of(x: ag.Array, dim: int) -> int:
    rank = max(x.ndim, 1)
    if not -rank <= dim < rank:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], "
            f"but got {dim})"
        )
    return dim % rank


def axes_of(x: ag.Array, dims: Dims) -> tuple[int, ...]:
    """None and an empty list mean all."""
    given = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    axes = tuple(axis_of(x, dim) for dim in given)
    return axes if x.ndim else ()


def at_least_1d(x: ag.Array) -> ag.Array:
    return x if x.ndim else x[None]


def along(vector: ag.Array, axis: int, rank: int) -> ag.Array:
    """Reshapes a vector so that it broadcasts along one axis."""
    return ag.reshape(vector, [vector.size if each == axis else 1 for each in range(rank)])


def part(x: ag.Array, axis: int, index: slice | int | ag.Array) -> ag.Array:
    return x[(slice(None),) * axis + (index,)]


def to_channels_last(x: ag.Array) -> ag.Array:
    return ag.moveaxis(x, 1, -1)


def to_channels_first(x: ag.Array) -> ag.Array:
    return ag.moveaxis(x, -1, 1)


def for_each_axis(values: Sequence[int] | int, count: int) -> list[int]:
    given = [values] if isinstance(values, int) else list(values)
    if len(given) not in (1, count):
        raise RuntimeError(f"expected one number or {count}, but got {given}")
    return given * (count // len(given))
