"""Run-time checks for the front ends. They do not wait: the error comes when a result is read."""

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
    """Returns the indices, checked to lie in [0, size), or with `negative` in [-size, size)."""
    return private.check_indices(indices, operation, size, negative, noun)


@contextlib.contextmanager
def origin(layer: str) -> Iterator[None]:
    """Makes the checks created in this context name `layer` in their errors."""
    scope = private.OriginScope(layer)
    try:
        yield
    finally:
        scope.close()
