"""Keeps threads from undoing each other's updates of a session's variables.

A run that assigns holds the session's lock. A queue or a py_func may wait for another thread, so
the run commits its assignments and releases the lock before it, and reads the variables anew after.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import verify
from anygpu._front_ends import ThreadState
from anygpu._partitioning.steps import Need, Step
from anygpu.tf1._graph.lowering import Lowering, ancestors
from anygpu.tf1._graph.nodes import Operation, Tensor

_NEVER_WAITING = ("Assert", "Print")


class _Current(ThreadState):
    update: Any = None


_current = _Current()


class Update:
    """The assignments of one run."""

    def __init__(self, values: dict[Tensor, Any], lock: threading.Lock) -> None:
        self.values, self._lock = values, lock
        self._undo: list[tuple[Tensor, Any, Any]] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Takes back what a failed run has committed, unless another thread has built on it."""
        with self._lock, _current.override(update=self):
            try:
                yield
            except BaseException:
                for state, old, new in reversed(self._undo):
                    if self.values.get(state) is new:
                        del self.values[state]
                        self.values.update({} if old is None else {state: old})
                raise

    def commit(self, states: Sequence[Tensor], values: Sequence[Any]) -> None:
        verify([x for x in values if isinstance(x, ag.Array)])
        for state, value in zip(states, values, strict=True):
            self._undo.append((state, self.values.get(state), value))
            self.values[state] = value

    def unlocked(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        self._lock.release()
        try:
            return function(*arguments)
        finally:
            self._lock.acquire()


class SessionLowering(Lowering):
    """`uncommitted` has the variables that remain to be assigned when all steps have run."""

    def __init__(
        self, targets: Sequence[Tensor | Operation], is_given: Callable[[Any], bool]
    ) -> None:
        self.uncommitted: dict[Tensor, None] = {}
        self._last_wait: Step | None = None
        self._assigns = any(op.kernel and op.kernel.writes for op in ancestors(targets, is_given))
        super().__init__(targets, is_given)

    def _updated(self, state: Tensor) -> Any:
        if self._last_wait is None or state in self.uncommitted or self._is_given(state):
            return super()._updated(state)
        self._use(super()._updated(state))  # so that an uninitialized variable is refused
        key = object()

        def read() -> list[Any]:
            return [_current.update.values[state]]

        self._steps.append(Step(state.name, read, [], [], [key], False, after=[self._last_wait]))
        return key

    def _add_step(self, op: Operation, step: Step, written: Sequence[Tensor]) -> None:
        if self._assigns and step.has_effect and op.kind not in _NEVER_WAITING:
            states, function, count = list(self.uncommitted), step.function, len(step.inputs)

            def waiting(*values: Any) -> Any:
                _current.update.commit(states, values[count:])
                return _current.update.unlocked(function, values[:count])

            step.function, step.after = waiting, [each for each in self._steps if each.has_effect]
            step.inputs = [*step.inputs, *(self.written[x] for x in states)]
            step.needs = [*step.needs, *[Need.EITHER] * len(states)]
            self._last_wait, self.uncommitted = step, {}
        self.uncommitted.update(dict.fromkeys(written))
        super()._add_step(op, step, written)
