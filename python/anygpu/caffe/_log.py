"""Caffe's log, on standard error and in the format that its parsers expect."""

import datetime
import os
import sys

_INFO, _WARNING = 0, 1
_least_level: int | None = None


def init_log(level: int | None = None, stderr: bool = True) -> None:
    """Hides the lines below a level, as GLOG_minloglevel does: 1 leaves warnings, and 2 nothing."""
    global _least_level
    if not stderr:
        raise ValueError("the log goes only to standard error; redirect that to get a file")
    _least_level = level


def _write(level: int, text: str) -> None:
    least = int(os.environ.get("GLOG_minloglevel") or 0) if _least_level is None else _least_level  # noqa: SIM112
    if level >= least:
        time = f"{datetime.datetime.now():%m%d %H:%M:%S.%f}"
        print(f"{'IW'[level]}{time} {os.getpid():5} pycaffe:0] {text}", file=sys.stderr)


def log(text: str) -> None:
    """Adds a line to the log."""
    _write(_INFO, text)


def warn(text: str) -> None:
    _write(_WARNING, text)
