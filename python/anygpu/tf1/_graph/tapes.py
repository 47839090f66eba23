"""Keeps a loop's or a branch's effects from happening again when its gradient recomputes it.

Each run, and each pass through a body that the host drives, has a tape. That holds the results of
the operations with effects, such as a py_func.
"""

import contextlib
from collections.abc import Callable, Hashable
from typing import Any

from anygpu._front_ends import ThreadState

Tape = dict[Hashable, Any]


class _Recording(ThreadState):
    tape: Tape | None = None


_recording = _Recording()


def using(tape: Tape) -> contextlib.AbstractContextManager[None]:
    return _recording.override(tape=tape)


def within(key: Hashable) -> Tape:
    """Returns the tape that the current one holds under this key, which starts empty."""
    inner: Tape = {} if _recording.tape is None else _recording.tape.setdefault(key, {})
    return inner


def once(key: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function, so that it is called only once for each tape."""

    def replayed(*arguments: Any) -> Any:
        record = within(key)
        if not record:
            record["results"] = function(*arguments)
        return record["results"]

    return replayed
