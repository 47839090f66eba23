"""Defers the errors of compiled steps' range checks, so that no step waits for the device."""

import contextlib
from collections.abc import Iterator, Sequence

import anygpu as ag
from anygpu import _checks
from anygpu._front_ends import ThreadState


class Failures:
    """The failed checks of one pass over the batches."""

    def __init__(self) -> None:
        self._pending = _checks.Pending()
        self._error: Exception | None = None
        # For each device, whether a step has failed so far. If so, later steps change nothing.
        self._has_failed: dict[ag.Device, ag.Array] = {}

    def has_failed(self, device: ag.Device) -> ag.Array:
        if device not in self._has_failed:
            self._has_failed[device] = ag.asarray([False], device=device)
        return self._has_failed[device]

    def add(self, outputs: Sequence[ag.Array]) -> None:
        """Takes over the checks of a step's outputs, the last of which is the new has_failed."""
        self._pending.take(outputs)
        self._has_failed[outputs[-1].device] = outputs[-1]

    def raise_if_any(self) -> None:
        """Raises the first error on every call, because a caller may have swallowed it."""
        try:
            self._pending.verify()
        except (IndexError, ValueError) as error:
            self._error = self._error or error
        if self._error:
            raise self._error


class _Current(ThreadState):
    failures: Failures | None = None


_current = _Current()


@contextlib.contextmanager
def deferred() -> Iterator[Failures]:
    """Defers errors during one pass, and raises them at its end at the latest."""
    raise_if_any()
    with _current.override(failures=(failures := Failures())):
        yield failures
        raise_if_any()


def of_this_pass() -> contextlib.AbstractContextManager[Failures]:
    """Returns the current pass's failures. A step outside any pass counts as a pass of its own."""
    return contextlib.nullcontext(_current.failures) if _current.failures else deferred()


def raise_if_any() -> None:
    if _current.failures:
        _current.failures.raise_if_any()
