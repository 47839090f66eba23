"""The types that anygpu's functions accept, for annotations.

`ArrayLike` is an Array, a NumPy array, a number or a nested list. `DTypeLike` is a DType, a NumPy
type, a name, or Python's bool, int or float. `DeviceLike` is a Device or its name. `Integers` is
one integer or a sequence of them.
"""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

from anygpu._core import Array, Device


class SupportsArray(Protocol):
    """Any object that NumPy can convert through `__array__`."""

    def __array__(self) -> Any: ...


ArrayLike: TypeAlias = Array | SupportsArray | bool | int | float | complex | Sequence[Any]
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = Device | str
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
