"""Makes functions behave like built-in ones, with the signatures that inspect and help() need."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any


class StaticFunction(staticmethod):  # type: ignore[type-arg]
    """Like a built-in function, it does not bind `self` when it is a class attribute.

    A staticmethod forwards calls without a Python frame.
    """

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<function {self.__module__}.{self.__name__}>"


class NativeFunction(StaticFunction):
    """A function of the extension, with the __signature__ that nanobind's cannot take."""

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        ((self._declaration, self.__doc__, self._defaults),) = native.__nb_signature__
        self.__module__ = "anygpu"

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        # nanobind gives a `def` line with qualified types, and \0, \1 and so on for the defaults.
        source = re.sub(r"(\w+\.)+", "", self._declaration).replace("None | None", "None")
        source = re.sub(r"\\(\d+)", r"defaults[\1]", source)
        scope: dict[str, Any] = {"defaults": self._defaults}
        exec(f"{source}: ...", scope)  # inherits this module's unevaluated annotations
        return inspect.signature(scope[self.__name__])


_wrap_once = functools.cache(NativeFunction)


def make_static(namespace: dict[str, Any]) -> None:
    """Wraps a module's own public functions, so that `activation = relu` works in a class."""
    for name, each in namespace.items():
        is_own = inspect.isfunction(each) and each.__globals__ is namespace
        if is_own and not name.startswith("_"):
            namespace[name] = StaticFunction(each)


def add_signatures(namespace: dict[str, Any]) -> None:
    """Wraps the extension's functions in a module's globals. Aliases stay the same object."""
    native = {name: each for name, each in namespace.items() if hasattr(each, "__nb_signature__")}
    namespace.update({name: _wrap_once(each) for name, each in native.items()})
