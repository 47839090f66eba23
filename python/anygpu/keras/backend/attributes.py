"""Records the attributes of Keras objects that a trace reads, to retrace when one changes.

The common case is `trainable`. Others are a dropout rate, a normalization layer that is adapted
again, and a loss weight that a callback changes.
"""

import contextlib
import itertools
import operator
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from keras.src.backend import config
from keras.src.constraints import Constraint
from keras.src.layers.layer import Layer
from keras.src.losses import Loss
from keras.src.metrics import Metric
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.optimizers.schedules.learning_rate_schedule import LearningRateSchedule
from keras.src.regularizers import Regularizer

from anygpu._front_ends import ThreadState
from anygpu.keras.backend.variables import Variable

_WATCHED_CLASSES: tuple[Any, ...] = (
    BaseOptimizer,
    Constraint,
    Layer,
    LearningRateSchedule,
    Loss,
    Metric,
    Regularizer,
    Variable,
)
_PLAIN = (int, float, str, np.generic)
_MOST_BYTES = 1 << 16  # larger NumPy arrays are not compared in each step

Namespace = dict[str, Any]


def _is_same(a: Any, b: Any) -> bool:
    if type(a) is type(b) is tuple:
        return _are_same(a, b)
    return a is b or (type(a) is type(b) and isinstance(a, _PLAIN) and bool(a == b))


def _are_same(first: Any, second: Any) -> bool:
    return len(first) == len(second) and (
        all(map(operator.is_, first, second)) or all(map(_is_same, first, second))
    )


class _Undisturbed(ThreadState):
    holding: "set[Snapshot] | None" = None


_undisturbed = _Undisturbed()


def undisturbed() -> contextlib.AbstractContextManager[None]:
    """Marks steps between which no callback runs, so that each snapshot is compared only once."""
    return _undisturbed.override(holding=set())


class Snapshot:
    """The values of some attributes and of their lists' and dicts' items, flattened for speed."""

    def __init__(self, attributes: Iterable[tuple[Namespace, str]]) -> None:
        pairs = list(attributes)
        self._owners, self._names = [each[0] for each in pairs], [each[1] for each in pairs]
        values = list(map(dict.get, self._owners, self._names))
        self._containers: list[Iterable[Any]] = [x for x in values if isinstance(x, list | dict)]
        self._containers += [x.values() for x in values if isinstance(x, dict)]
        self._arrays = [x for x in values if isinstance(x, np.ndarray) and x.nbytes <= _MOST_BYTES]
        self._items, self._bytes = self._items_now(), self._bytes_now()

    def _items_now(self) -> list[Any]:
        return [*map(dict.get, self._owners, self._names), *itertools.chain(*self._containers)]

    def _bytes_now(self) -> list[bytes]:
        return [each.tobytes() for each in self._arrays]

    def is_unchanged(self) -> bool:
        return _are_same(self._items_now(), self._items) and self._bytes_now() == self._bytes

    def still_holds(self) -> bool:
        holding = set() if _undisturbed.holding is None else _undisturbed.holding
        if self not in holding and self.is_unchanged():
            holding.add(self)
        return self in holding


class Reads:
    def __init__(self) -> None:
        self._first: dict[tuple[int, str], tuple[Any, Snapshot | None]] = {}

    def add(self, owner: Any, name: str) -> None:
        if (id(owner), name) not in self._first:
            own = object.__getattribute__(owner, "__dict__")
            is_data = name in own or isinstance(getattr(type(owner), name, None), _PLAIN)
            # A variable's value is an argument of the trace, so it needs no snapshot.
            snapshot = Snapshot([(own, name)]) if is_data and name != "_stored" else None
            self._first[id(owner), name] = owner, snapshot

    def _attributes(self) -> list[tuple[Namespace, str]]:
        """Leaves out attributes that the step itself changes, since those would always retrace."""
        return [
            (vars(owner), name)
            for (_, name), (owner, snapshot) in self._first.items()
            if snapshot and snapshot.is_unchanged()
        ]

    def snapshot(self) -> Snapshot:
        settings = [(vars(config), name) for name in ("_EPSILON", "_FLOATX", "_IMAGE_DATA_FORMAT")]
        return Snapshot(self._attributes() + settings)

    def met_users_code(self) -> bool:
        code: list[Any] = [type(owner) for owner, _ in self._first.values()]
        code += [x for own, name in self._attributes() if callable(x := own.get(name))]
        modules = (
            (each if isinstance(each, type | types.FunctionType) else type(each)).__module__
            for each in code
        )
        return not all(str(each).startswith(("keras.", "anygpu.")) for each in modules)


_lock = threading.Lock()
_reads_by_thread: dict[int, Reads] = {}


def _noting_getattribute(self: Any, name: str) -> Any:
    if reads := _reads_by_thread.get(threading.get_ident()):
        reads.add(self, name)
    return object.__getattribute__(self, name)


@contextlib.contextmanager
def noting_reads() -> Iterator[Reads]:
    """Records attribute reads. The hook slows every look-up, so it stays only during a trace."""
    thread, reads = threading.get_ident(), Reads()
    with _lock:
        outer = _reads_by_thread.get(thread)
        _reads_by_thread[thread] = reads
        for kind in _WATCHED_CLASSES:
            kind.__getattribute__ = _noting_getattribute
    try:
        yield reads
    finally:
        with _lock:
            if outer:
                _reads_by_thread[thread] = outer
            else:
                del _reads_by_thread[thread]
            for kind in () if _reads_by_thread else _WATCHED_CLASSES:
                del kind.__getattribute__
