"""Kernels that users write in OpenCL C. They need an OpenCL device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anygpu._core import Array, private
from anygpu.typing import ArrayLike, DTypeLike, Integers

__all__ = ["ElementwiseKernel", "Kernel", "ReductionKernel"]

Names = str | Sequence[str]


def _names(given: Names) -> list[str]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)
    for name in names:
        if not name.isidentifier() or name in ("i", "T"):
            raise ValueError(f'{name!r} cannot be a name here: give "x, y", without types, i or T')
    return names


class Kernel:
    """The kernel called `name` in the OpenCL C `source`. It needs an OpenCL device."""

    def __init__(self, source: str, name: str) -> None:
        self._kernel = private.Kernel(source, name)

    def __call__(self, *arguments: ArrayLike, items: Integers, group: Integers = ()) -> None:
        """Launches the kernel with `items` work-items, in work-groups of size `group`.

        Both have up to three dimensions. A pointer parameter gets an array's elements in row-major
        order, and may write them unless it is const.
        """
        self._kernel(arguments, items, group)


class ElementwiseKernel:
    """OpenCL C statements that compute one element of each output.

    An example is `ElementwiseKernel("z = a * x + y", "a, x, y", "z")`. The inputs broadcast. `i` is
    the element's index, and `T` is the common type of the inputs. `preamble` may define functions.
    """

    def __init__(self, operation: str, inputs: Names, outputs: Names, preamble: str = "") -> None:
        self._definition = operation, _names(inputs), _names(outputs), preamble

    def __call__(self, *arguments: ArrayLike, dtype: DTypeLike | None = None) -> Any:
        """Returns the output, or a tuple of outputs. `dtype` is one type, or one for each."""
        count = len(self._definition[2]) if dtype is not None else 0
        dtypes = list(dtype) if isinstance(dtype, tuple | list) else [dtype] * count
        results = private.elementwise(*self._definition, arguments, dtypes)
        return results[0] if len(results) == 1 else results


class ReductionKernel:
    """A reduction of the OpenCL C expression `map` over the inputs.

    An example is `ReductionKernel("x * y", "a + b", "0", "x, y")`. `reduce` combines two values `a`
    and `b`, in any order, and `neutral` is its identity.
    """

    def __init__(
        self, map: str, reduce: str, neutral: str, inputs: Names, preamble: str = ""
    ) -> None:
        self._definition = map, reduce, neutral, _names(inputs), preamble

    def __call__(
        self, *arguments: ArrayLike, axis: Integers | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Returns the reduction along `axis`, or by default over all axes."""
        if axis is None:
            axis = range(private.broadcast_arrays(arguments)[0].ndim)
        return private.reduction(*self._definition, arguments, axis, dtype)
