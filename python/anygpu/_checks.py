"""Checks for the front ends. They add no wait: the error comes when a result is read."""

import contextlib
from collections.abc import Iterator

from anygpu._core import Array, private
from anygpu.typing import ArrayLike

Pending = private.PendingChecks
all_pass = private.all_pass
check = private.check
verify = private.verify


def check_indices(
    indices: ArrayLike, size: int, operation: str, *, noun: str = "index", negative: bool = False
) -> Array:
    """The same values, which must lie below `size`, and from 0 up or with `negative` from -size."""
    return private.check_indices(indices, operation, size, negative, noun)


@contextlib.contextmanager
def origin(layer: str) -> Iterator[None]:
    """The checks that are made within it name this layer."""
    scope = private.OriginScope(layer)
    try:
        yield
    finally:
        scope.close()
