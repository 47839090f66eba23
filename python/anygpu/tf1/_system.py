"""Flags, the main function, and the log."""

import collections
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from absl import flags as absl_flags

from anygpu._printable import printable

log = logging.getLogger("tensorflow")
log.propagate = False
log.addHandler(logging.StreamHandler())
log.handlers[-1].setFormatter(logging.Formatter(logging.BASIC_FORMAT))


def _counting(is_due: Callable[[int, int], bool]) -> Callable[..., None]:
    """Makes a function that logs depending on how often the calling line has called it."""
    counts = collections.Counter[tuple[str, int]]()

    def log_some(level: int, msg: str, n: int, *values: object) -> None:
        caller = sys._getframe(1)
        if is_due(counts[line := (caller.f_code.co_filename, caller.f_lineno)], n):
            log.log(level, msg, *values)
        counts[line] += 1

    return log_some


def _log_if(level: int, msg: str, condition: object, *values: object) -> None:
    if condition:
        log.log(level, msg, *values)


LOGGING = {
    **{level: getattr(logging, level) for level in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")},
    **{name: getattr(log, name) for name in ("debug", "info", "warning", "error", "fatal", "log")},
    "warn": log.warning,
    "vlog": lambda level, *message: log.log(logging.DEBUG + 1 - level, *message),
    "log_if": _log_if,
    "log_first_n": _counting(lambda count, n: count < n),
    "log_every_n": _counting(lambda count, n: count % n == 0),
    "flush": log.handlers[-1].flush,
    "set_verbosity": log.setLevel,
    "get_verbosity": log.getEffectiveLevel,
}


def get_logger() -> logging.Logger:
    return log


class _Flags:
    """Abseil's FLAGS, except that reading a flag first parses the command line if needed."""

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """It was private, but many scripts for versions up to 1.4 call it."""
        return _parse(sys.argv if args is None else [sys.argv[0], *args])[1:]

    def __getattr__(self, name: str) -> Any:
        if not absl_flags.FLAGS.is_parsed():
            _parse(sys.argv)
        return getattr(absl_flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(absl_flags.FLAGS, name, value)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return absl_flags.FLAGS(*arguments, **options)

    def __getitem__(self, name: str) -> Any:
        return absl_flags.FLAGS[name]

    def __contains__(self, name: str) -> bool:
        return name in absl_flags.FLAGS

    def __iter__(self) -> Iterator[str]:
        yield from absl_flags.FLAGS


FLAGS = {name: each for name, each in vars(absl_flags).items() if name[0] != "_"} | {
    "FLAGS": _Flags()
}


def _parse(argv: list[str]) -> list[str]:
    try:
        rest: list[str] = absl_flags.FLAGS(argv, known_only=True)
    except absl_flags.Error as error:
        print(f"error: {printable(error)}\nPass --help to see the flags.", file=sys.stderr)
        sys.exit(2)
    return rest


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    rest = _parse(argv or sys.argv)
    if {"-h", "--help", "--helpfull"}.intersection(rest[1:]):
        print(absl_flags.FLAGS)
        sys.exit(0)
    sys.exit((main or sys.modules["__main__"].main)(rest))
