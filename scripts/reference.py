#!/usr/bin/env python3
"""Writes docs/reference.md from the signatures and docstrings of the Python package.

Usage, after scripts/test: PYTHONPATH=build/release/python python3 scripts/reference.py
"""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs/reference.md"
COMMAND = "PYTHONPATH=build/release/python python3 scripts/reference.py"
SUBMODULES = ("linalg", "fft", "fourier", "random", "nn", "tree", "typing")
INTRODUCTION = f"""\
<!-- Generated from the docstrings. To renew it: {COMMAND} -->
# Python reference

This page lists the public functions and classes of `import anygpu as ag`. `help()` shows the same
text with the parameters' types, and [arrays.md](arrays.md) is the guide. In a notebook,
`import anygpu.compat` switches Keras, Theano, TensorFlow 1 and pygpu to anygpu.
"""


def modules() -> list[ModuleType]:
    return [
        importlib.import_module(name) for name in ("anygpu", *map("anygpu.{}".format, SUBMODULES))
    ]


def public_names(module: ModuleType) -> dict[str, Any]:
    """The functions and classes in a module's __all__, or without one those that it defines."""
    defined = [
        name
        for name, each in vars(module).items()
        if getattr(each, "__module__", None) == module.__name__ or name == "LinAlgError"
        if not name.startswith("_")
    ]
    items = {name: getattr(module, name) for name in sorted(getattr(module, "__all__", defined))}
    return {name: x for name, x in items.items() if inspect.isroutine(x) or inspect.isclass(x)}


def public_members(kind: type) -> dict[str, Any]:
    """A class's own properties and methods, in that order."""
    names = sorted(name for name in vars(kind) if not name.startswith("_") or name == "__call__")
    members = {name: getattr(kind, name) for name in names}
    properties = {name: x for name, x in members.items() if isinstance(x, property)}
    return properties | {name: x for name, x in members.items() if inspect.isroutine(x)}


class _Text(str):
    def __repr__(self) -> str:
        return self


def parameters(function: Any, *, skip_first: bool = False) -> str:
    """The parameter list, without types."""
    if inspect.isclass(function) and issubclass(function, Exception):
        return ""
    shown = [
        each.replace(annotation=each.empty, default=_default(each))
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(shown[skip_first:]))


def _default(parameter: inspect.Parameter) -> Any:
    value = parameter.default
    return _Text(value.__name__) if value in (bool, int, float) else value


def _entry(heading: str, doc: str | None, indent: str = "") -> str:
    text = re.sub(r"\s*\n\s*", " ", (doc or "").strip())
    return f"{indent}- **`{heading}`** {text}"


def _members(kind: type, package: dict[str, Any]) -> Iterator[str]:
    for name, each in public_members(kind).items():
        doc = each.__doc__
        if hasattr(each, "__wrapped__") and name in package:
            doc = f"Calls `ag.{name}`."
        if isinstance(each, property):
            yield _entry(name, doc, "  ")
        else:
            yield _entry(name + parameters(each, skip_first=not inspect.ismethod(each)), doc, "  ")


def _section(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}\n\n{inspect.getdoc(module)}"
    items = public_names(module)
    entries = []
    # The classes come first.
    for name, each in sorted(items.items(), key=lambda item: not inspect.isclass(item[1])):
        if name != each.__name__ and items.get(each.__name__) == each:
            entries.append(_entry(name, f"Another name for `{each.__name__}`."))
        elif inspect.ismethod(each):
            entries.append(_entry(name + parameters(each), f"Calls `{each.__qualname__}`."))
        elif inspect.isclass(each):
            entries += [_entry(name + parameters(each), each.__doc__), *_members(each, items)]
        else:
            entries.append(_entry(name + parameters(each), each.__doc__))
    if entries:
        yield "\n".join(entries)


def page() -> str:
    sections = [part for module in modules() for part in _section(module)]
    return INTRODUCTION + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
