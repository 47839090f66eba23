"""The helpers of tf.compat and tensorflow.python.util that libraries import."""

import functools
import inspect
import sys
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from anygpu._front_ends import one_of


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    return (
        bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else str(bytes_or_text)
    )


def disabled() -> None:
    """Does nothing, because there is no eager mode or version 2 behaviour to disable."""


def unchanged(*arguments: object, **options: object) -> Callable[[Any], Any]:
    """Stands for decorators that only warn of deprecation, or list a name in TensorFlow's API."""
    return lambda target: target


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    return one_of(**{new_name: new_value, old_name: old_value})


def make_decorator(target: Any, decorator_func: Any, *arguments: object, **options: object) -> Any:
    return functools.update_wrapper(decorator_func, target)


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: Any


def getargspec(obj: Any) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(inspect.unwrap(obj))[:4])


def make_all(module_name: str, doc_string_modules: object = None) -> list[str]:
    return [name for name in vars(sys.modules[module_name]) if name[0] != "_"]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Collection[str] = (),
    doc_string_modules: object = None,
) -> None:
    """Leaves the names where they are, which hides none that a script needs."""


def as_graph_element(obj: Any) -> Any:
    return obj._as_graph_element() if hasattr(obj, "_as_graph_element") else None
