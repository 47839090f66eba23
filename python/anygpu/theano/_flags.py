"""THEANO_FLAGS and .theanorc."""

import codecs
import configparser
import functools
import os
import re
import shlex
from pathlib import Path

import anygpu as ag
from anygpu._front_ends import say_once


def _from_file(path: Path) -> dict[str, str]:
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()
    # Without their indents, the further lines of a compiler's flags are names with no value.
    parser = configparser.RawConfigParser(
        strict=False, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_string("\n".join(line.strip() for line in lines), str(path))
    except configparser.Error as error:
        raise ValueError(f"{path} is not a file of [global] and name = value: {error}") from None
    return {
        f"{section.strip().lower()}.{name}".removeprefix("global."): value
        for section in parser.sections()
        for name, value in parser[section].items()
        if value is not None
    }


def _from_variable(text: str) -> dict[str, str]:
    words = shlex.shlex(text, posix=True)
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
    """Its value, in whatever letter case its name was written."""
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
