"""Indices and labels, with range checks that name the operation and the layer."""

import contextlib
import threading
from typing import Any, Self

from keras.src.backend.common import name_scope as common
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

import anygpu as ag
from anygpu import _checks
from anygpu._printable import printable
from anygpu.keras.backend.tensor import Like, array


class _Innermost(threading.local):
    layer: Any = None


_innermost = _Innermost()


class name_scope(common.name_scope):
    """Keras enters one for each call of a layer."""

    def __enter__(self) -> Self:
        super().__enter__()
        self._exits = contextlib.ExitStack()
        if hasattr(self.caller, "call"):
            self._exits.enter_context(_checks.origin(printable(self.name)))
            self._exits.callback(setattr, _innermost, "layer", _innermost.layer)
            _innermost.layer = self.caller
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()
        super().__exit__(*error)


def is_in_embedding() -> bool:
    return hasattr(type(_innermost.layer), "embeddings")


def integer_array(x: Like) -> ag.Array:
    """Integers keep their width, so that a large one cannot wrap into the range."""
    own = array(x)
    return own if own.dtype.kind in "iu" else own.astype(ag.int32)


def checked(
    indices: Like, size: int, operation: str, noun: str = "index", negative: bool = False
) -> ag.Array:
    """As int32. With `negative` they may count from the end."""
    own = array(indices)
    own = own.astype(ag.int32) if own.dtype is ag.bool else own
    if in_symbolic_scope():  # the values mean nothing there
        return ag.zeros_like(own, ag.int32)
    valid = _checks.check_indices(own, size, operation, noun=noun, negative=negative)
    return valid.astype(ag.int32, copy=False)


def requiring(value: ag.Array, holds: ag.Array, message: str) -> ag.Array:
    return value if in_symbolic_scope() else _checks.check(value, holds, message)
