"""What functions take, for annotations."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

from anygpu._core import Array, Device


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


ArrayLike: TypeAlias = Array | SupportsArray | bool | int | float | Sequence[Any]
DTypeLike: TypeAlias = Any  # ours, NumPy's, a name, or Python's bool, int or float
DeviceLike: TypeAlias = Device | str
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
