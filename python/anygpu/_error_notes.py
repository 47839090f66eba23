"""Adds advice to the errors that other libraries raise, when they end the program."""

import sys
from collections.abc import Callable
from types import TracebackType


def add_to_uncaught(note: str, applies: Callable[[BaseException], bool]) -> None:
    report = sys.excepthook

    def report_with_note(
        kind: type[BaseException], error: BaseException, frames: TracebackType | None
    ) -> None:
        if isinstance(error, Exception) and applies(error):
            error.add_note(note)
        report(kind, error, frames)

    sys.excepthook = report_with_note
