"""Compiled functions, and computing on request."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

from anygpu import tree
from anygpu._core import Array, private
from anygpu._tracing import Frame, take_arrays

__all__ = ["eval", "jit"]

Function = TypeVar("Function", bound=Callable[..., Any])

TRACES_BEFORE_WARNING = 32


def eval(*trees: Any) -> None:
    """Starts computing their arrays, in one plan. Device.synchronize() waits for that."""
    private.eval([leaf for leaf in tree.leaves(trees) if isinstance(leaf, Array)])


class Static:
    """Hides a value from tracing."""

    def __init__(self, value: Any) -> None:
        self.value = value
        leaves, structure = tree.flatten(value)
        self._key = structure, tuple((type(leaf), leaf) for leaf in leaves)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def _revealed(argument: Any) -> Any:
    return argument.value if isinstance(argument, Static) else argument


class Compiled:
    """A function for one signature."""

    def __init__(self, precision: str) -> None:
        self._run = private.Jit(precision)
        self._results: Frame

    def __call__(self, function: Callable[..., Any], frame: Frame, arrays: list[Any]) -> Any:
        def on_arrays(stand_ins: Sequence[Array]) -> list[Any]:
            args, kwargs = frame.filled(stand_ins)
            result = function(
                *map(_revealed, args), **{key: _revealed(each) for key, each in kwargs.items()}
            )
            results, self._results = take_arrays(result)
            return results

        results = self._run(on_arrays, arrays)
        return self._results.filled(results)


def _static_places(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[int | str]:
    """Each by its position and by its name."""
    places: set[int | str] = {
        *([numbers] if isinstance(numbers, int) else numbers),
        *([names] if isinstance(names, str) else names),
    }
    for pair in enumerate(inspect.signature(function).parameters) if places else ():
        if places.intersection(pair):
            places.update(pair)
    return places


@overload
def jit(
    function: Function,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str = "fp32",
) -> Function: ...


@overload
def jit(
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str = "fp32",
) -> Callable[[Function], Function]: ...


def jit(
    function: Any = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str = "fp32",
) -> Any:
    """Calls `function` once for each signature, and afterwards replays its work.

    Arrays and floats are traced. Other arguments, and static ones, are part of the signature.
    Products multiply in `precision`: fp32, tf32, fp16 or bf16.
    """
    private.Jit(precision)  # refuses a wrong name now
    if function is None:
        return functools.partial(
            jit, static_argnums=static_argnums, static_argnames=static_argnames, precision=precision
        )
    static = _static_places(function, static_argnums, static_argnames)
    known: dict[object, Compiled] = {}

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if static:
            args = tuple(Static(each) if i in static else each for i, each in enumerate(args))
            kwargs = {key: Static(each) if key in static else each for key, each in kwargs.items()}
        arrays, frame = take_arrays((args, kwargs))
        types = [(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in arrays]
        signature = frame, tuple(map(type, frame.leaves)), tuple(types)
        try:
            entry = known.get(signature)
        except TypeError as error:
            raise TypeError(
                f"jit: an argument that is not traced must be hashable: {error}"
            ) from None
        if entry is None:
            entry = known.setdefault(signature, Compiled(precision))
            if len(known) == TRACES_BEFORE_WARNING:
                warnings.warn(
                    f"jit has compiled a function {len(known)} times. Each new shape or int "
                    "does that; pass a number that changes as an array or a float",
                    stacklevel=2,
                )
        return entry(function, frame, arrays)

    return compiled
