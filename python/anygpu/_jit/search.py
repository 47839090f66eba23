"""Finds the state outside its arguments that a function may read, and makes guards for it.

The search starts at the closure, the globals and the objects among the arguments, and follows the
attribute and item accesses in the bytecode. Where such a path ends, it guards all that might be
used: the items of containers, and the attributes that any function names. It skips libraries' code.
"""

import functools
import inspect
import sys
import sysconfig
import types
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from anygpu._core import Array
from anygpu._jit.guards import (
    MAPPINGS,
    MISSING,
    SEQUENCES,
    Guard,
    Guards,
    Reader,
    arrays_in,
    is_random_generator,
    read_attribute,
    read_bytes,
    read_item,
    read_length,
    read_members,
    read_random_state,
)
from anygpu._jit.uses import Path, Step, uses_of

LARGE_BYTES = 16 << 20
# Special methods are called without being named, so they are searched, except for these.
UNUSED_METHODS = {"__del__", "__init__", "__post_init__", "__repr__", "__str__"}
REFLECTION = {"__dict__", "attrgetter", "getattr", "vars"}
LAYOUT_STEPS = [Step("length"), *(Step("attribute", x) for x in ("dtype", "ndim", "shape", "size"))]
LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})

Use = tuple[Any, Path]  # an object, and the part of it that is used


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_numpy(x: Any) -> bool:
    return "numpy" in sys.modules and isinstance(x, sys.modules["numpy"].ndarray)


def _is_special_method(name: str, value: Any) -> bool:
    return name.endswith("__") and name not in UNUSED_METHODS and inspect.isfunction(value)


def _whole(objects: Iterable[Any]) -> Iterator[Use]:
    return ((each, ()) for each in objects)


class _Search:
    def __init__(self, names: frozenset[str], own_package: str) -> None:
        self.guards: dict[object, Guard] = {}
        self.names = names
        self.consumed: set[str] = set()
        self._own_package = own_package

    def run(self, uses: Iterable[Use]) -> None:
        seen: dict[object, Any] = {}
        pending = list(uses)
        while pending:
            x, path = pending.pop()
            if (id(x), path) not in seen:
                seen[id(x), path] = x
                pending.extend(self._along(x, path) if path else self._parts(x))

    def call(self, function: Any, args: Sequence[Any]) -> Iterator[Use]:
        if isinstance(function, types.MethodType):
            function, args = function.__func__, [function.__self__, *args]
        yield function, ()
        for index, argument in enumerate(args):
            yield from ((argument, path) for path in self._paths_from(function, index))

    def _is_library(self, module: str | None) -> bool:
        package = _package(module)
        if package == "anygpu" or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package != self._own_package and file.startswith(LIBRARY_FOLDERS)

    def _is_in_library(self, function: types.FunctionType) -> bool:
        return self._is_library(function.__globals__.get("__name__"))

    def _guard(self, read: Reader, owner: Any, key: Any = None, name: str = "") -> Any:
        guard = Guard(read, owner, key, read(owner, key), name or key)
        return self.guards.setdefault((read, id(owner), key), guard).value

    def _along(self, x: Any, path: Path) -> Iterator[Use]:
        step, rest = path[0], path[1:]
        is_list, is_dict = type(x) is list, type(x) is dict
        if _is_numpy(x) and step in LAYOUT_STEPS:
            return
        if is_random_generator(x):
            yield x, ()
        elif step.kind == "length" and (is_list or is_dict):
            self._guard(read_length, x)
        elif step.kind == "item" and (is_dict or (is_list and isinstance(step.key, int))):
            yield self._guard(read_item, x, step.key), rest
        elif step.kind == "attribute":
            yield from self._attribute(x, step.key, rest)
        else:
            yield x, ()

    def _attribute(self, x: Any, name: str, rest: Path) -> Iterator[Use]:
        own = vars(x) if type(x).__dictoffset__ and not isinstance(x, type) else {}
        inherited = inspect.getattr_static(type(x), name, MISSING)
        method = inherited.fget if isinstance(inherited, property) else inherited
        if isinstance(x, types.ModuleType) and self._is_library(x.__name__):
            if x.__name__ == "numpy" and name == "random":
                yield x.random, rest
            elif x.__name__ in ("random", "numpy.random"):
                yield x.random.__self__, ()  # the generator behind the module's functions
            return
        if name in own and not inspect.isdatadescriptor(inherited):
            yield self._guard(read_item, own, name), rest
        elif isinstance(method, types.FunctionType) and not isinstance(x, type):
            self._guard(read_item, own, name)
            self._guard(read_attribute, type(x), name)
            yield from self.call(method, [x])
        else:
            yield x, ()

    def _paths_from(self, function: Any, index: int) -> Iterable[Path]:
        """Returns the paths that a function uses of its positional parameter at `index`."""
        if not isinstance(function, types.FunctionType) or self._is_in_library(function):
            return [()]
        code = function.__code__
        if index >= code.co_argcount:
            return [()]
        return uses_of(code).paths.get(code.co_varnames[index], ())

    def _parts(self, x: Any) -> Iterator[Use]:
        if isinstance(x, Array | int | float | str | bytes | None):
            return
        if _is_numpy(x):
            self._guard_elements(x)
            yield from _whole(x.flat if x.dtype.hasobject else ())
        elif is_random_generator(x):
            self._guard(read_random_state, x)
        elif is_random_generator(getattr(x, "__self__", None) if inspect.isroutine(x) else None):
            yield x.__self__, ()
        elif isinstance(x, types.FunctionType):
            yield from self._parts_of_function(x)
        elif isinstance(x, types.MethodType):
            yield from self.call(x, [])
        elif isinstance(x, types.BuiltinMethodType):
            yield x.__self__, ()
        elif isinstance(x, functools.partial):
            yield from _whole([x.func, x.args, x.keywords])
        elif isinstance(x, staticmethod | classmethod | property):
            yield x.fget if isinstance(x, property) else x.__func__, ()
        elif isinstance(x, types.ModuleType):
            if not self._is_library(x.__name__):
                yield from self._named(vars(x))
        elif isinstance(x, type):
            for base in x.__mro__:
                if not self._is_library(base.__module__):
                    yield from self._named(vars(base))
        else:
            yield from self._parts_of_instance(x)

    def _named(self, namespace: Any, is_tree: bool = False) -> Iterator[Use]:
        """Reflection, and ag.tree in a dataclass, reach arrays that the code does not name."""
        takes_arrays = is_tree or bool(self.names & REFLECTION)
        for name, value in list(namespace.items()):
            if (
                name in self.names
                or _is_special_method(name, value)
                or (takes_arrays and not name.startswith("__") and arrays_in(value))
            ):
                yield self._guard(read_item, namespace, name), ()

    def _parts_of_function(self, function: types.FunctionType) -> Iterator[Use]:
        yield getattr(function, "__wrapped__", None), ()
        if self._is_in_library(function):
            return
        uses = uses_of(function.__code__)
        self.names |= uses.names | (uses.globals & REFLECTION)
        self.consumed |= uses.consumed
        found = {name: self._guard(read_item, function.__globals__, name) for name in uses.globals}
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        found |= {
            name: self._guard(read_attribute, cell, "cell_contents", name) for name, cell in cells
        }
        for name, value in found.items():
            yield from ((value, path) for path in uses.paths.get(name, ()))
        yield from _whole([function.__defaults__, function.__kwdefaults__])

    def _parts_of_instance(self, x: Any) -> Iterator[Use]:
        yield type(x), ()
        fields = getattr(type(x), "__dataclass_fields__", ())
        if isinstance(x, tuple):
            yield from _whole(x)
        elif isinstance(x, set):
            yield from _whole(self._guard(read_members, x))
        elif isinstance(x, SEQUENCES + MAPPINGS):
            length = self._guard(read_length, x)
            for key in list(x) if isinstance(x, MAPPINGS) else range(length):
                yield self._guard(read_item, x, key), ()
        if type(x).__dictoffset__ and hasattr(x, "__dict__"):
            self._guard(read_length, vars(x))
            yield from self._named(vars(x), is_tree=bool(fields))
        for name in self.names.union(fields):
            if isinstance(getattr(type(x), name, None), types.MemberDescriptorType):
                yield self._guard(read_attribute, x, name), ()

    def _guard_elements(self, host: Any) -> None:
        if not (host.flags.writeable or (_is_numpy(host.base) and host.base.flags.writeable)):
            return
        if host.nbytes > LARGE_BYTES:
            warnings.warn(
                f"jit: the function uses a NumPy array of shape {host.shape} from outside, so each "
                "call looks whether that has changed. Convert it with anygpu.asarray beforehand, "
                "or make it read-only",
                stacklevel=2,
            )
        self._guard(read_bytes, host)


def guards_for(function: Any, args: Sequence[Any], others: Sequence[Any]) -> Guards:
    """`args` are the positional arguments. Any part of the `others` may be used."""
    own_package = _package(getattr(function, "__module__", None))
    names: frozenset[str] = frozenset()
    # Iterate to a fixed point: a function found late may name an attribute of an earlier object.
    while True:
        search = _Search(names, own_package)
        search.run([*search.call(function, args), *_whole(others)])
        if search.names == names:
            return Guards(search.guards.values(), search.consumed)
        names = search.names
