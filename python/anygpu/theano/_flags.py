"""Reads Theano's settings from .theanorc and THEANO_FLAGS."""

import configparser
import functools
import os
import re
import shlex
from pathlib import Path

import anygpu as ag
from anygpu._core import text
from anygpu._front_ends import say_once


def _from_file(path: Path) -> dict[str, str]:
    # Lines are stripped, so the continuation lines of a long value are parsed as names without one.
    parser = configparser.RawConfigParser(
        strict=False, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    try:
        lines = text.decode(path.read_bytes()).splitlines()
        parser.read_string("\n".join(line.strip() for line in lines), str(path))
    except (configparser.Error, ag.Error) as error:
        raise ValueError(f"{path} is not a file of [global] and name = value: {error}") from None
    return {
        f"{section.strip().lower()}.{name}".removeprefix("global."): value
        for section in parser.sections()
        for name, value in parser[section].items()
        if value is not None
    }


def _from_variable(flags: str) -> dict[str, str]:
    words = shlex.shlex(flags, posix=True)
    words.whitespace, words.whitespace_split = ",", True
    try:
        pairs = [word.partition("=") for word in words]
    except ValueError as error:
        raise ValueError(f"THEANO_FLAGS is not a list of name=value: {error}") from None
    return {name.strip().lower(): value for name, equals, value in pairs if equals}


@functools.cache
def _flags() -> dict[str, str]:
    found: dict[str, str] = {}
    names = os.environ.get("THEANORC", f"~/.theanorc{os.pathsep}~/.theanorc.txt")
    for name in names.split(os.pathsep):
        if (path := Path(name).expanduser()).is_file():
            found |= _from_file(path)
    found |= _from_variable(os.environ.get("THEANO_FLAGS", ""))
    return {name: value.strip(" '\"") for name, value in found.items()}


def flag(name: str, default: str = "") -> str:
    """The value of a setting. Names are not case-sensitive."""
    return _flags().get(name.lower(), default)


@functools.cache
def device() -> ag.Device:
    name = flag("device")
    if name and "ANYGPU_DEVICE" not in os.environ:
        ag.set_default_device(
            re.sub(r"^gpu(?=\d)", "gpu:", "gpu" if name in ("cuda", "opencl") else name)
        )
    chosen = ag.default_device()
    say_once(f"Theano runs on {chosen.id}, {chosen.name}")
    return chosen
