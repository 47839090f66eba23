"""Your own OpenCL C. It needs an OpenCL device."""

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
    """The kernel `name` in OpenCL C source."""

    def __init__(self, source: str, name: str) -> None:
        self._kernel = private.Kernel(source, name)

    def __call__(self, *arguments: ArrayLike, items: Integers, group: Integers = ()) -> None:
        """A pointer gets an array's elements in row-major order, and may write them unless const.

        `items` and `group` count work-items in up to three dimensions.
        """
        self._kernel(arguments, items, group)


class ElementwiseKernel:
    """Statements for one element: ElementwiseKernel("z = a * x + y", "a, x, y", "z").

    `i` is the element's position, and `T` the common type of the inputs, which broadcast.
    """

    def __init__(self, operation: str, inputs: Names, outputs: Names, preamble: str = "") -> None:
        self._text = operation, _names(inputs), _names(outputs), preamble

    def __call__(self, *arguments: ArrayLike, dtype: DTypeLike | None = None) -> Any:
        """Gives the output, or a tuple of them. `dtype` may be a sequence, with one for each."""
        count = len(self._text[2]) if dtype is not None else 0
        dtypes = list(dtype) if isinstance(dtype, tuple | list) else [dtype] * count
        results = private.elementwise(*self._text, arguments, dtypes)
        return results[0] if len(results) == 1 else results


class ReductionKernel:
    """Joins the values of `map` in any order: ReductionKernel("x * y", "a + b", "0", "x, y")."""

    def __init__(
        self, map: str, reduce: str, neutral: str, inputs: Names, preamble: str = ""
    ) -> None:
        self._text = map, reduce, neutral, _names(inputs), preamble

    def __call__(
        self, *arguments: ArrayLike, axis: Integers | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        if axis is None:
            axis = range(private.broadcast_arrays(arguments)[0].ndim)
        return private.reduction(*self._text, arguments, axis, dtype)
