"""`jit` and `eval`."""

import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, overload

from anygpu import tree
from anygpu._core import Array, private
from anygpu._creation import asarray
from anygpu._jit.assignments import apply_changes, changes_since, containers_in, write_back
from anygpu._jit.guards import Guards
from anygpu._jit.search import guards_for
from anygpu._lru import LruCache
from anygpu._tracing import Frame, take_arrays

Function = TypeVar("Function", bound=Callable[..., Any])

TRACES_BEFORE_WARNING = 32
TRACED_AS_THEY_ARE = Array, float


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


def _type_of(x: Any) -> tuple[Any, Any]:
    if type(x) is Array:
        return x.shape, x.dtype.name  # a name hashes much faster than a DType
    return getattr(x, "shape", None), getattr(x, "dtype", None)


def _revealed(argument: Any) -> Any:
    return argument.value if isinstance(argument, Static) else argument


def _guards_of_call(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Guards:
    """Guards the function and the objects among its arguments. The signature covers the rest."""
    objects = [_revealed(x) if tree.flatten(x)[1] is tree.LEAF else None for x in args]
    nested = [x for x, own in zip(args, objects, strict=True) if own is None]
    classes = [type(each) for each, _ in containers_in((nested, kwargs))]
    return guards_for(function, objects, [*map(_revealed, tree.leaves((nested, kwargs))), *classes])


class Compiled:
    """A function that is compiled for one signature."""

    def __init__(self, function: Callable[..., Any], precision: str) -> None:
        self._function = function
        self._run = private.Jit(precision)
        self._guards = Guards([])
        self._results: Frame  # the function's result, and its changes to containers
        self._assigned: list[int]  # the indices of NumPy arguments that it assigns to

    def is_stale(self) -> bool:
        return not self._guards.hold()

    def __call__(self, arguments: Any, frame: Frame, given: list[Any]) -> Any:
        arrays = [x if isinstance(x, TRACED_AS_THEY_ARE) else asarray(x) for x in given]
        # Within another trace the function is called each time, and needs no guards.
        trace = functools.partial(self._trace, frame, given, not private.is_tracing())
        received: list[Any] = []
        try:
            self._run(trace, arrays, received)
        finally:  # after Ctrl-C, containers must agree with the arrays that were updated in place
            if received:
                result, changes = self._results.unflatten(received[0])
                apply_changes(arguments, changes, self._guards)
                for index in self._assigned:
                    write_back(given, index, asarray(arrays[index]), self._guards)
        return result

    def _trace(
        self, frame: Frame, given: list[Any], is_guarded: bool, tracers: Sequence[Array]
    ) -> list[Any]:
        args, kwargs = arguments = frame.unflatten(tracers)
        containers = list(containers_in(arguments))
        guards = _guards_of_call(self._function, args, kwargs) if is_guarded else None
        result = self._function(
            *map(_revealed, args), **{key: _revealed(each) for key, each in kwargs.items()}
        )
        if guards:
            guards.end_trace()
            self._guards = guards
        results, self._results = take_arrays((result, changes_since(containers)))
        self._assigned = [
            index
            for index, tracer in enumerate(tracers)
            if not isinstance(given[index], TRACED_AS_THEY_ARE) and private.was_assigned(tracer)
        ]
        return results


def _static_keys(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[int | str]:
    """Returns both the index and the name of each static parameter."""
    keys: set[int | str] = {
        *([numbers] if isinstance(numbers, int) else numbers),
        *([names] if isinstance(names, str) else names),
    }
    for pair in enumerate(inspect.signature(function).parameters) if keys else ():
        if keys.intersection(pair):
            keys.update(pair)
    return keys


@overload
def jit(
    function: Function,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str | None = None,
) -> Function: ...


@overload
def jit(
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str | None = None,
) -> Callable[[Function], Function]: ...


def jit(
    function: Any = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    precision: str | None = None,
) -> Any:
    """Calls `function` once for each signature, and afterwards replays its work.

    Arrays and floats are traced. Other arguments, and static ones, are part of the signature.
    It traces again if the function would now find something else outside its arguments.
    It keeps the plans of the last 64 signatures. An argument that the function assigns to is
    updated in place. Products multiply in `precision`: fp32, tf32, fp16 or bf16, or without one
    in `default_precision()`.
    """
    private.Jit(precision or "")  # refuses a wrong name now
    if function is None:
        return functools.partial(
            jit, static_argnums=static_argnums, static_argnames=static_argnames, precision=precision
        )
    static = _static_keys(function, static_argnums, static_argnames)
    known: LruCache[list[Compiled]] = LruCache(list)
    traces_without_shapes: LruCache[Iterator[int]] = LruCache(itertools.count)
    traces = itertools.count(1)

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if static:
            args = tuple(Static(each) if i in static else each for i, each in enumerate(args))
            kwargs = {key: Static(each) if key in static else each for key, each in kwargs.items()}
        arrays, frame = take_arrays((args, kwargs))
        without_shapes = frame.structure.signature, frame.leaves, tuple(map(type, frame.leaves))
        signature = *without_shapes, tuple(map(_type_of, arrays))
        try:
            entry = known[signature]
        except TypeError as error:
            raise TypeError(
                f"jit: an argument that is not traced must be hashable: {error}"
            ) from None
        if not entry or entry[0].is_stale():
            # New shapes alone are cheap, because they share their kernels.
            was_traced = next(traces_without_shapes[without_shapes]) > 0
            has_only_new_shapes = was_traced and not entry
            entry[:] = [Compiled(function, precision or "")]
            if not has_only_new_shapes and next(traces) == TRACES_BEFORE_WARNING:
                warnings.warn(
                    f"jit has compiled a function {TRACES_BEFORE_WARNING} times. Each new "
                    "int does that, and so does replacing something that the function finds "
                    "outside its arguments; pass what changes as an array or a float",
                    stacklevel=2,
                )
        return entry[0]((args, kwargs), frame, arrays)

    return compiled
