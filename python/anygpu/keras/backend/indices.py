"""Indices and labels, with range checks that name the operation and the layer."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from keras.src.backend.common import name_scope as common
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

import anygpu as ag
from anygpu import _checks
from anygpu._core import private
from anygpu._front_ends import ThreadState
from anygpu._printable import printable
from anygpu.keras.backend.tensor import Like, array


class HostCheck(NamedTuple):
    """A range check of a compiled step's input. The host runs it while the device works."""

    argument: int  # the input's index
    dtype: Any  # the type in which the step uses the input
    size: int
    operation: str
    noun: str
    negative: bool
    layer: str

    def run(self, inputs: Sequence[Any]) -> None:
        given = inputs[self.argument]
        least = -self.size if self.negative else 0
        if isinstance(given, np.ndarray) and least <= given.min() and given.max() < self.size:
            return
        with _checks.origin(self.layer):
            own, noun, negative = array(given).astype(self.dtype), self.noun, self.negative
            valid = _checks.check_indices(
                own, self.size, self.operation, noun=noun, negative=negative
            )
            _checks.verify([valid])


class _Innermost(ThreadState):
    layer: Any = None
    host_inputs: tuple[dict[int, ag.Array], list[HostCheck]] | None = None


_innermost = _Innermost()


class name_scope(common.name_scope):
    """Keras enters one for each call of a layer."""

    def __enter__(self) -> Self:
        super().__enter__()
        self._exits = contextlib.ExitStack()
        if hasattr(self.caller, "call"):
            self._exits.enter_context(_checks.origin(printable(self.name)))
            self._exits.enter_context(_innermost.override(layer=self.caller))
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()
        super().__exit__(*error)


@contextlib.contextmanager
def leaving_to_host(inputs: dict[int, ag.Array]) -> Iterator[list[HostCheck]]:
    """Collects the checks of a trace's `inputs`, which come from the host, to run them there."""
    checks: list[HostCheck] = []
    with _innermost.override(host_inputs=(inputs, checks)):
        yield checks


def is_in_embedding() -> bool:
    return hasattr(type(_innermost.layer), "embeddings")


def integer_array(x: Like) -> ag.Array:
    """Casts to int32, except that integers keep their type, so a large one cannot wrap around."""
    own = array(x)
    return own if own.dtype.kind in "iu" else own.astype(ag.int32)


def checked(
    indices: Like, size: int, operation: str, noun: str = "index", negative: bool = False
) -> ag.Array:
    """Returns range-checked int32 indices. With `negative` they may count from the end."""
    own = array(indices)
    own = own.astype(ag.int32) if own.dtype is ag.bool else own
    if in_symbolic_scope():  # only shapes matter there
        return ag.zeros_like(own, ag.int32)
    if _innermost.host_inputs and own.size > 0 and size > 0:
        inputs, checks = _innermost.host_inputs
        if (found := private.argument_behind(own, inputs.values())) is not None:
            layer = printable(getattr(_innermost.layer, "name", ""))
            argument = list(inputs)[found]
            checks.append(HostCheck(argument, own.dtype, size, operation, noun, negative, layer))
            # Clipping changes no valid index, but proves that later operations need no check.
            return ag.clip(own.astype(ag.int32), -size if negative else 0, size - 1)
    valid = _checks.check_indices(own, size, operation, noun=noun, negative=negative)
    return valid.astype(ag.int32, copy=False)


def requiring(value: ag.Array, holds: ag.Array, message: str) -> ag.Array:
    return value if in_symbolic_scope() else _checks.check(value, holds, message)
