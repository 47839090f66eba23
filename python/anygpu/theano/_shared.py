"""The storage of shared variables.

A variable's cell holds a NumPy array until a function uses it, and a device array from then on.
With `borrow=True` the script shares the NumPy array, and may change it at any time. While the
script holds it, the cell keeps that array, and the device has a copy that is refreshed after a
change.
"""

import sys
import weakref
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.link.basic import Container

import anygpu as ag
from anygpu._front_ends import say_once

Cell = list[Any]

LARGE = 1 << 22  # from this many bytes, comparing an array slows a call down

# Maps the id of a borrowed array to its bytes at the last upload, and to the device's copy.
_copies: dict[int, tuple[bytearray, ag.Array]] = {}


def is_borrowed(cell: Cell) -> bool:
    """Whether anything but the cell refers to the memory of its NumPy array."""
    if not isinstance(cell[0], np.ndarray):
        return False
    alone = 2  # references: the holder's, and getrefcount's argument
    if sys.getrefcount(cell[0]) > alone:
        return True
    owner = cell[0]
    while isinstance(owner.base, np.ndarray):
        if sys.getrefcount(owner.base) > alone:
            return True
        owner = owner.base
    return not isinstance(owner.base, bytes | None)


def _current_copy(host: Any, device: ag.Device) -> ag.Array:
    content = np.ascontiguousarray(host).data
    if id(host) not in _copies:
        weakref.finalize(host, _copies.pop, id(host), None)
    elif _copies[id(host)][0] == content:
        return _copies[id(host)][1]
    _copies[id(host)] = bytearray(content), ag.asarray(host, device=device)
    return _copies[id(host)][1]


def resident(cell: Cell, device: ag.Device) -> ag.Array:
    """Returns the cell's value on the device."""
    if isinstance(cell[0], ag.Array):
        return cell[0]
    if is_borrowed(cell):
        if cell[0].nbytes >= LARGE:
            say_once(
                "each call checks a large borrowed array for changes; "
                "borrow=False is faster, if the script does not change it"
            )
        return _current_copy(cell[0], device)
    cell[0] = ag.asarray(cell[0], device=device)
    return cell[0]  # type: ignore[no-any-return]


def fetch(cell: Cell) -> Any:
    """Moves the cell's value to the host, and returns it."""
    if isinstance(cell[0], ag.Array):
        cell[0] = cell[0].numpy()
    return cell[0]


def install() -> None:
    """Makes all other code that reads a shared variable see a NumPy array."""
    copy, get_value = Container.__deepcopy__, SharedVariable.get_value

    def fetched(container: Any) -> Any:
        fetch(container.storage)
        return container

    def value_of(variable: Any, borrow: bool = False, return_internal_type: bool = False) -> Any:
        stored = variable.container.storage[0]
        if isinstance(stored, ag.Array) and not borrow:
            return stored.numpy()
        return get_value(variable, borrow, return_internal_type)

    SharedVariable.get_value = value_of
    Container.value = Container.data = property(lambda self: fetch(self.storage), Container.__set__)
    Container.__getstate__ = lambda self: vars(fetched(self))
    Container.__deepcopy__ = lambda self, memo: copy(fetched(self), memo)
