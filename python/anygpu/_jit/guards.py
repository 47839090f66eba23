"""Notices when something is replaced that a traced function found outside its arguments.

It follows the closure, globals and defaults of a function, and from there containers, other
functions, and the attributes that those functions name. Libraries' code is not looked into.
"""

import dis
import functools
import sys
import sysconfig
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from anygpu._core import Array

MISSING = object()
LARGE_BYTES = 16 << 20
CALLED_IMPLICITLY = frozenset({"__call__", "__getattr__", "__getitem__", "__iter__"})
LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})

Reader = Callable[[Any, Any], Any]


def _item(container: Any, key: Any) -> Any:
    if isinstance(container, list):
        return container[key] if key < len(container) else MISSING
    return container.get(key, MISSING)


def _length(container: Any, _: None) -> int:
    return len(container)


def _attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # an empty slot or cell
        return MISSING


def _bytes(host: Any, _: None) -> bytes:
    return bytes(host.tobytes())


class Guard(NamedTuple):
    """One place, and what it held."""

    read: Reader
    owner: Any
    key: Any
    value: Any

    def holds(self) -> bool:
        now = self.read(self.owner, self.key)
        return now is self.value or (
            type(now) is type(self.value)
            and isinstance(now, int | float | str | bytes)
            and now == self.value
        )

    def restore(self) -> None:
        if self.read is _item and isinstance(self.owner, dict | list):
            self.owner[self.key] = self.value
        elif self.read is _attribute:
            setattr(self.owner, self.key, self.value)


@functools.lru_cache(maxsize=1024)
def _names_read_by(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes, also of the functions within it."""
    steps = [each for each in dis.get_instructions(code) if each.opname.startswith("LOAD_")]
    variables = {each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    attributes = {each.argval for each in steps if each.opname.endswith(("_ATTR", "_METHOD"))}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner = _names_read_by(constant)
            variables, attributes = variables | inner[0], attributes | inner[1]
        elif isinstance(constant, str):  # for getattr()
            attributes.add(constant)
    return frozenset(variables), frozenset(attributes)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


class _Search:
    def __init__(self, attributes: frozenset[str], own_package: str) -> None:
        self.guards: list[Guard] = []
        self.attributes = attributes
        self._own_package = own_package

    def run(self, roots: Iterable[Any]) -> None:
        seen: dict[int, Any] = {}
        pending = list(roots)
        while pending:
            each = pending.pop()
            if id(each) not in seen:
                seen[id(each)] = each
                pending.extend(self._parts(each))

    def _is_library(self, module: str | None) -> bool:
        package = _package(module)
        if package == "anygpu" or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package != self._own_package and file.startswith(LIBRARY_FOLDERS)

    def _guard(self, read: Reader, owner: Any, keys: Iterable[Any]) -> list[Any]:
        guards = [Guard(read, owner, key, read(owner, key)) for key in keys]
        self.guards += guards
        return [guard.value for guard in guards]

    def _named(self, namespace: Any) -> list[str]:
        return [
            name
            for name, value in namespace.items()
            if name in self.attributes or isinstance(value, Array)
        ]

    def _parts(self, x: Any) -> Iterator[Any]:
        numpy = sys.modules.get("numpy")
        if isinstance(x, Array | int | float | str | bytes | None):
            return
        if numpy and isinstance(x, numpy.ndarray):
            self._guard_elements(x)
        elif isinstance(x, types.FunctionType):
            yield from self._parts_of_function(x)
        elif isinstance(x, types.MethodType):
            yield from (x.__func__, x.__self__)
        elif isinstance(x, functools.partial):
            yield from (x.func, x.args, x.keywords)
        elif isinstance(x, staticmethod | classmethod | property):
            yield x.fget if isinstance(x, property) else x.__func__
        elif isinstance(x, types.ModuleType):
            if not self._is_library(x.__name__):
                yield from self._guard(_item, vars(x), self._named(vars(x)))
        elif isinstance(x, type):
            for base in x.__mro__:
                if not self._is_library(base.__module__):
                    yield from self._guard(_item, vars(base), self._named(vars(base)))
        else:
            yield from self._parts_of_instance(x)

    def _parts_of_function(self, function: types.FunctionType) -> Iterator[Any]:
        yield getattr(function, "__wrapped__", None)
        if self._is_library(function.__globals__.get("__name__")):
            return
        variables, attributes = _names_read_by(function.__code__)
        self.attributes |= attributes
        yield from self._guard(_item, function.__globals__, variables)
        for cell in function.__closure__ or ():
            yield from self._guard(_attribute, cell, ["cell_contents"])
        yield from (function.__defaults__, function.__kwdefaults__)

    def _parts_of_instance(self, x: Any) -> Iterator[Any]:
        yield type(x)
        if isinstance(x, tuple):
            yield from x
        elif isinstance(x, dict | list):
            self._guard(_length, x, [None])
            yield from self._guard(_item, x, list(x) if isinstance(x, dict) else range(len(x)))
        if type(x).__dictoffset__:
            yield from self._guard(_item, vars(x), self._named(vars(x)))
        slots = [
            name
            for name in self.attributes
            if isinstance(getattr(type(x), name, None), types.MemberDescriptorType)
        ]
        yield from self._guard(_attribute, x, slots)

    def _guard_elements(self, host: Any) -> None:
        if not host.flags.writeable:
            return
        if host.nbytes > LARGE_BYTES:
            warnings.warn(
                f"jit: the function uses a NumPy array of shape {host.shape} from outside, so each "
                "call looks whether that has changed. Convert it with anygpu.asarray beforehand, "
                "or make it read-only",
                stacklevel=2,
            )
        self._guard(_bytes, host, [None])


class Guards:
    """Made before a trace. `roots` are the function, and the arguments that are not traced."""

    def __init__(self, *roots: Any) -> None:
        own_package = _package(getattr(roots[0], "__module__", None))
        attributes = CALLED_IMPLICITLY
        # A function that is found late may name an attribute of an object that was found early.
        while True:
            search = _Search(attributes, own_package)
            search.run(roots)
            if search.attributes == attributes:
                break
            attributes = search.attributes
        self._guards = search.guards

    def end_trace(self) -> None:
        """What the function itself changes, such as a count of its calls, is no reason to trace."""
        changed = [guard for guard in self._guards if not guard.holds()]
        stores = [each for each in changed if isinstance(each.value, Array) or each.read is _bytes]
        for guard in stores:
            guard.restore()
        if stores:
            raise TypeError(
                "jit: the function changes an array that it found outside its arguments or in an "
                "object, but it is called only once. Return the new value, or pass the arrays in a "
                "dict, a list or a dataclass"
            )
        dropped = set(map(id, changed))
        self._guards = [guard for guard in self._guards if id(guard) not in dropped]

    def hold(self) -> bool:
        return all(map(Guard.holds, self._guards))
