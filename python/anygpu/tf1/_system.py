"""Flags, the main function, and the log."""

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

LOGGING = {
    **{level: getattr(logging, level) for level in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")},
    **{name: getattr(log, name) for name in ("debug", "info", "warning", "error", "fatal", "log")},
    "warn": log.warning,
    "set_verbosity": log.setLevel,
    "get_verbosity": log.getEffectiveLevel,
}


def get_logger() -> logging.Logger:
    return log


class _Flags:
    """Abseil's FLAGS, except that reading a flag first parses the command line if needed."""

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
