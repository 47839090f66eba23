"""Helpers that the Keras, Theano and TensorFlow front ends share."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Names = dict[str, Any]


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turns a missing module into an error that names the pip extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}. To get it: pip install 'anygpu[{extra}]'") from None


@functools.cache
def say_once(message: str) -> None:
    print(f"anygpu: {message}", file=sys.stderr)


def defined_in(*modules: ModuleType, but: str = "") -> Names:
    """Returns the modules' own public functions and classes, except those named in `but`."""
    return {
        name: each
        for module in modules
        for name, each in vars(module).items()
        if getattr(each, "__module__", None) == module.__name__
        and not name.startswith("_")
        and name not in but.split()
    }


def chosen_from(module: ModuleType, names: str, pattern: str = "{}") -> Names:
    """Returns the named items of a module. Each word in `names` is NAME or NEW_NAME=NAME."""
    pairs = (each.partition("=") for each in names.split())
    return {pattern.format(theirs): getattr(module, ours or theirs) for theirs, _, ours in pairs}


def add_modules(root: str, table: dict[str, Names], look_up: Callable[[str], Any]) -> None:
    """Creates a module under `root` for each path in the table.

    For a name that the table lacks, the module calls `look_up` with its dotted path.
    """
    for path, names in table.items():
        module = sys.modules[root]
        if path:
            name = f"{root}.{path}"
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__path__=[], __spec__=ModuleSpec(name, None, is_package=True))
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, module)
        prefix = f"{path}." if path else ""
        vars(module).update(names, __getattr__=lambda name, prefix=prefix: look_up(prefix + name))
