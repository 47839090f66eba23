"""Blobs, whose data and diff are NumPy arrays that stay in step with the device."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anygpu import _pycaffe

Floats = NDArray[np.float32]


def _shape_of(sizes: tuple[Any, ...]) -> list[int]:
    # Python 2's division gave integers.
    whole = (int(each) if isinstance(each, float) and each.is_integer() else each for each in sizes)
    shape = [operator.index(each) for each in whole]
    if any(size < 0 for size in shape):
        raise ValueError(f"a blob cannot have the shape {tuple(shape)}")
    return shape


def _legacy_size(axis: int) -> property:
    def size(blob: "Blob") -> int:
        if len(blob.shape) > 4:
            raise ValueError(f"a blob of the shape {blob.shape} has over four axes; use its shape")
        return (*blob.shape, 1, 1, 1, 1)[axis]

    return property(size)


class Blob:
    """An array of a net, and its gradient."""

    def __init__(self, engine: _pycaffe.Blob) -> None:
        self._engine = engine

    @property
    def data(self) -> Floats:
        values: Floats = self._engine.data()
        return values

    @data.setter
    def data(self, values: ArrayLike) -> None:
        self.data[...] = values

    @property
    def diff(self) -> Floats:
        values: Floats = self._engine.diff()
        return values

    @diff.setter
    def diff(self, values: ArrayLike) -> None:
        self.diff[...] = values

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._engine.shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    num, channels, height, width = map(_legacy_size, range(4))

    def reshape(self, *sizes: int) -> None:
        """The layers that follow adapt in the next forward pass, or in the net's reshape()."""
        self._engine.reshape(_shape_of(sizes))

    def __repr__(self) -> str:
        return f"<Blob {self.shape}>"


class BlobVec(list[Blob]):
    """The parameters of a layer."""

    def __init__(
        self, blobs: Iterable[Blob] = (), share: Callable[[int, Blob], None] | None = None
    ) -> None:
        super().__init__(blobs)
        self._share = share  # once the layer is part of a net

    def add_blob(self, *sizes: int) -> None:
        if self._share is not None:
            raise RuntimeError("only a Python layer can add a parameter, and only in its setup()")
        self.append(Blob(_pycaffe.Blob(_shape_of(sizes))))

    def __setitem__(self, index: Any, blob: Any) -> None:
        """In a net, the parameter shares the other blob's data from now on."""
        if self._share is None:
            super().__setitem__(index, blob)
        else:
            self._share(range(len(self))[index], blob)
