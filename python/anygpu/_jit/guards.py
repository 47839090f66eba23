"""Guards detect changes to the state that a traced function read from outside its arguments."""

import collections
import pickle
import random
import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from anygpu import tree
from anygpu._core import Array, private

MISSING = object()
SEQUENCES = list, bytearray, collections.deque, collections.UserList
MAPPINGS = dict, collections.UserDict, collections.ChainMap

Reader = Callable[[Any, Any], Any]


def read_item(container: Any, key: Any) -> Any:
    if type(container) is not dict and isinstance(container, SEQUENCES):
        return container[key] if -len(container) <= key < len(container) else MISSING
    return container.get(key, MISSING)


def read_attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # an empty slot or cell
        return MISSING


def read_length(container: Any, _: None) -> int:
    return len(container)


def read_members(members: set[Any], _: None) -> frozenset[Any]:
    return frozenset(members)


def read_bytes(host: Any, _: None) -> bytes:
    return bytes(host.tobytes())


def is_random_generator(x: Any) -> bool:
    numpys = sys.modules.get("numpy.random")
    kinds = (random.Random, *([numpys.Generator, numpys.RandomState] if numpys else []))
    return isinstance(x, kinds) and not isinstance(x, random.SystemRandom)


def read_random_state(generator: Any, _: None) -> bytes:
    return pickle.dumps(generator)


def arrays_in(value: Any) -> list[Array]:
    return [leaf for leaf in tree.leaves(value) if isinstance(leaf, Array)]


def _has_value(x: Array) -> bool:
    """A tracer that has leaked from an earlier trace has no value."""
    try:
        private.eval([x])
    except TypeError:
        return False
    return True


class Guard(NamedTuple):
    """An item, an attribute or other state, and its value before the trace."""

    read: Reader
    owner: Any
    key: Any
    value: Any
    name: Any = None  # the name under which the code reads it

    def holds(self) -> bool:
        now = self.read(self.owner, self.key)
        return now is self.value or (
            type(now) is type(self.value)
            and isinstance(now, int | float | str | bytes | frozenset)
            and now == self.value
        )

    def restore(self) -> None:
        if self.read is read_item and isinstance(self.owner, SEQUENCES + MAPPINGS):
            self.owner[self.key] = self.value
        elif self.read is read_attribute:
            setattr(self.owner, self.key, self.value)

    def has_lost_elements(self) -> bool:
        return self.read is read_bytes or any(map(_has_value, arrays_in(self.value)))

    def has_first_array(self) -> bool:
        if self.read is read_length:
            is_dict = isinstance(self.owner, dict)
            return is_dict and bool(arrays_in(list(self.owner.values())[self.value :]))
        return not arrays_in(self.value) and bool(arrays_in(self.read(self.owner, self.key)))


class Guards:
    """The guards of one trace. `consumed` has the names whose values the function computes with."""

    def __init__(self, guards: Iterable[Guard], consumed: Collection[str] = ()) -> None:
        self._guards = list(guards)
        self._consumed = consumed

    def _affects_next_call(self, changed: Guard) -> bool:
        is_counter = isinstance(changed.value, int | float) and changed.name in self._consumed
        return is_counter or changed.read is read_random_state or changed.has_first_array()

    def end_trace(self) -> None:
        """Drops the guards of state that the function itself changes, such as a count of its calls.

        A guard stays, and so causes a new trace, if the function computes with such a count, draws
        random numbers on the host, or stores a first array that the next call may read.
        """
        changed = [guard for guard in self._guards if not guard.holds()]
        if any(map(Guard.has_lost_elements, changed)):
            for guard in changed:
                if arrays_in(guard.value):
                    guard.restore()
            raise TypeError(
                "jit: the function changes an array that it found outside its arguments or in an "
                "object, but it is called only once. Return the new value, or pass the arrays in a "
                "dict, a list or a dataclass"
            )
        is_kept = {id(guard): self._affects_next_call(guard) for guard in changed}
        self._guards = [
            guard
            for guard in self._guards
            if is_kept.get(id(guard), guard.read is not read_random_state)
        ]

    def hold(self) -> bool:
        return all(map(Guard.holds, self._guards))

    def watch(self, x: Any) -> bool:
        """Whether the function uses this container, or the memory of this NumPy array."""
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(x, numpy.ndarray):
            hosts = [guard.owner for guard in self._guards if guard.read is read_bytes]
            return any(numpy.shares_memory(x, host) for host in hosts)
        own = getattr(x, "__dict__", x)
        return any(guard.owner is x or guard.owner is own for guard in self._guards)
