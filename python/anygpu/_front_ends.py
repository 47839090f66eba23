"""Helpers that the front ends share."""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

Names = dict[str, Any]
Result = TypeVar("Result")


class ThreadState(threading.local):
    """Settings of which each thread has its own. A subclass declares them, with their defaults."""

    @contextlib.contextmanager
    def override(self, **settings: Any) -> Iterator[None]:
        outer = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(outer)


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


def either(new: Any, old: Any) -> Any:
    """Returns the first argument that is not None."""
    return old if new is None else new


def one_of(**names: Any) -> Any:
    """Returns the value of an argument that has several names, of which only one may be given."""
    given = {name: value for name, value in names.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} are names of one argument; give only one of them")
    return next(iter(given.values()), None)


def followed_by(finish: Callable[..., Result]) -> Callable[[Any], Callable[..., Result]]:
    """Decorates the functions of a family whose last parameters are the same.

    Such a function declares only its own parameters, and returns the positional-only arguments of
    `finish`. The other parameters of `finish` are appended to its signature.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Result]:
        own, last = inspect.signature(function).parameters, inspect.signature(finish)
        shared = [each for each in last.parameters.values() if each.kind != each.POSITIONAL_ONLY]

        @functools.wraps(function)
        def combined(*arguments: Any, **options: Any) -> Result:
            named = {name: options.pop(name) for name in own if name in options}
            leading = function(*arguments[: len(own)], **named)
            return finish(*leading, *arguments[len(own) :], **options)

        vars(combined)["__signature__"] = last.replace(parameters=[*own.values(), *shared])
        return combined

    return decorate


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
    """Creates a module under `root` for each path in the table, and for its parents.

    For a name that the table lacks, the module calls `look_up` with its dotted path.
    """

    def add(path: str) -> ModuleType:
        name, (parent, _, child) = f"{root}.{path}".rstrip("."), path.rpartition(".")
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__path__=[], __spec__=ModuleSpec(name, None, is_package=True))
            setattr(add(parent), child, module)
        vars(sys.modules[name])["__getattr__"] = lambda each: look_up(f"{path}.{each}".lstrip("."))
        return sys.modules[name]

    for path, names in table.items():
        vars(add(path)).update(names)
        for name, each in names.items():
            # Keras saves an activation by its name, which one from a factory lacks.
            if inspect.isfunction(each) and "<locals>" in each.__qualname__:
                each.__name__ = each.__qualname__ = name
