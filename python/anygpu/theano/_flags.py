"""THEANO_FLAGS and .theanorc."""

import codecs
import configparser
import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import anygpu as ag
from anygpu._front_ends import say_once

# The others are about Theano's compilers, caches and libraries.
_PASSED_ON = "floatX", "cast_policy", "on_unused_input", "warn_float64"

# No C++ compiler is needed here. Later PyTensors promote types otherwise than Theano by default.
_DEFAULTS = {"cxx": "", "cast_policy": "custom"}


def _from_file(path: Path) -> dict[str, str]:
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string("\n".join(line.strip() for line in lines), str(path))
    except configparser.Error as error:
        raise ValueError(f"{path} is not a file of [global] and name = value: {error}") from None
    return dict(parser["global"]) if "global" in parser else {}


@functools.cache
def flags() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in os.environ.get("THEANORC", f"~/.theanorc{os.pathsep}~/.theanorc.txt").split(
        os.pathsep
    ):
        if (path := Path(name).expanduser()).is_file():
            found |= _from_file(path)
    pairs = (each.partition("=") for each in os.environ.get("THEANO_FLAGS", "").split(","))
    found |= {name.strip(): value for name, _, value in pairs}
    return {name: value.strip(" '\"") for name, value in found.items()}


@contextlib.contextmanager
def passed_to_pytensor() -> Iterator[None]:
    """It reads its flags while it is imported."""
    before = os.environ.get("PYTENSOR_FLAGS")
    passed = _DEFAULTS | {name: flags()[name] for name in _PASSED_ON if name in flags()}
    own = [f"{name}={value}" for name, value in passed.items()]
    os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, [*own, before]))
    try:
        yield
    finally:
        del os.environ["PYTENSOR_FLAGS"]
        os.environ.update({} if before is None else {"PYTENSOR_FLAGS": before})


@functools.cache
def device() -> ag.Device:
    name = flags().get("device")
    if name and "ANYGPU_DEVICE" not in os.environ:
        ag.set_default_device(
            re.sub(r"^gpu(?=\d)", "gpu:", "gpu" if name in ("cuda", "opencl") else name)
        )
    chosen = ag.default_device()
    say_once(f"Theano runs on {chosen.id}, {chosen.name}")
    return chosen
