"""A model's step, traced as a pure function and compiled."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

import anygpu as ag
from anygpu import _checks
from anygpu._core import private
from anygpu._lru import LruCache
from anygpu.keras.backend import exchanges, failures
from anygpu.keras.backend.attributes import Snapshot, noting_reads
from anygpu.keras.backend.indices import HostCheck, leaving_to_host
from anygpu.keras.backend.tensor import Function, Tensor, array
from anygpu.keras.backend.variables import (
    Frame,
    Variable,
    assign,
    is_nested,
    storage_of,
    until_traced,
)

Plan = TypeVar("Plan")

KEPT_TRACES = 8  # for one shape of batch
TRACES_BEFORE_WARNING = 32


class RunsUsersCode(Exception):
    """Ends the trace of a step whose Python code must run for every batch."""


class Trace:
    """A step as a pure function of its batch and of the `listed` variables.

    It returns the new values of the `written` variables, and then the step's results. Its first
    argument says whether an earlier step has failed a range check. If it has checks of its own,
    its last output is that flag for the next step.
    """

    def __init__(self, expected: Iterable[Variable], may_run_users_code: bool = True) -> None:
        self.listed = list({id(each): each for each in expected}.values())
        self.written: list[Variable] = []
        self.written_at: list[int] = []  # their indices in `listed`
        self.attributes = Snapshot([])
        self.has_checks = False
        self.host_checks: list[HostCheck] = []
        self._may_run_users_code = may_run_users_code
        self._structure = ag.tree.LEAF

    def record(self, step: Function, inputs: int, tracers: Sequence[ag.Array]) -> list[ag.Array]:
        """Traces `step`. The tracers are the flag, that many `inputs`, and the variables."""
        has_failed, *arguments = tracers
        with Frame(self.listed, arguments[inputs:]) as frame, noting_reads() as reads:
            results, self._structure = ag.tree.flatten(step(arguments[:inputs]))
            outputs = list(map(array, results))
        if not self._may_run_users_code and reads.met_users_code():
            raise RunsUsersCode
        frame.require_listed(self.listed, with_reads=True)
        indices = {id(each): i for i, each in enumerate(self.listed)}
        self.written = list(frame.written.values())
        self.written_at = [indices[key] for key in frame.written]
        values = frame.arrays(self.written)
        passes = _checks.all_pass(values + outputs) if values or outputs else None
        self.has_checks = passes is not None
        self.attributes = reads.snapshot()
        if passes is None:
            return values + outputs
        has_passed = ~has_failed & passes
        if exchanges.replica.count > 1:
            has_passed = exchanges.total((~has_passed).astype(ag.float32)) == 0
        before = Frame(self.listed, arguments[inputs:]).arrays(self.written)
        kept = [ag.where(has_passed[0], *pair) for pair in zip(values, before, strict=True)]
        # Return the negation: as an output, has_passed would be one more buffer for every update.
        return [*kept, *outputs, ~has_passed]

    def result(self, outputs: Sequence[ag.Array]) -> Any:
        return self._structure.unflatten(map(Tensor, outputs))


class TraceCache(Generic[Plan]):
    """Finds a trace by its batch's types, and by the attributes that it has read."""

    def __init__(self) -> None:
        self._entries: LruCache[list[tuple[Trace, Plan]]] = LruCache(list)
        self._changes = 0

    def get(
        self, structure: Any, inputs: list[ag.Array], make: Callable[[], tuple[Trace, Plan]]
    ) -> tuple[Trace, Plan]:
        signature = structure, tuple((each.shape, each.dtype) for each in inputs)
        entries = self._entries[signature]
        for entry in entries:
            if entry[0].attributes.still_holds():
                return entry
        self._changes += bool(entries)
        if entries and self._changes == TRACES_BEFORE_WARNING:
            warnings.warn(
                f"This model's step was compiled {self._changes} times, because an attribute that "
                "it reads keeps changing. Keep such a number in a keras.Variable",
                stacklevel=2,
            )
        entries[:] = [make(), *entries[: KEPT_TRACES - 1]]
        return entries[0]


class CompiledStep:
    """A compiled function of one batch. The variables that it uses become further arguments.

    It updates those in place, so weights and the optimizer's state exist only once.
    """

    def __init__(
        self,
        function: Function,
        expected: Callable[[], Iterable[Variable]],
        may_run_users_code: bool = True,
    ) -> None:
        self._function = function
        self._new_trace = lambda: (Trace(expected(), may_run_users_code), private.Jit())
        self._traces: TraceCache[private.Jit] = TraceCache()

    def __call__(self, data: Any) -> Any:
        leaves, structure = ag.tree.flatten(data)
        inputs = list(map(array, leaves))
        trace, run = self._traces.get(structure, inputs, self._new_trace)

        def step(given: Sequence[ag.Array]) -> Any:
            from_host = {i: x for i, x in enumerate(given) if isinstance(leaves[i], np.ndarray)}
            with leaving_to_host(from_host) as trace.host_checks:
                return self._function(structure.unflatten(map(Tensor, given)))

        def run_once(given: list[ag.Array], found: failures.Failures) -> Sequence[ag.Array]:
            state = storage_of(trace.listed)

            def check_inputs() -> None:
                for check in trace.host_checks:
                    check.run(leaves)

            def in_place(tracers: Sequence[ag.Array]) -> list[ag.Array]:
                results = [each.copy() for each in trace.record(step, len(inputs), tracers)]
                for i, value in zip(trace.written_at, results, strict=False):
                    tracers[len(given) + i][...] = value
                check_inputs()
                return results[len(trace.written) :]

            check_inputs()
            received: list[Sequence[ag.Array]] = []
            try:
                run(in_place, [*given, *state], received)
            finally:  # also after Ctrl-C, so that the weights stay readable
                if received and trace.has_checks:
                    found.add([*(state[i] for i in trace.written_at), *received[0]])
            if is_nested():
                assign(trace.written, [state[i] for i in trace.written_at])
            return received[0]

        with failures.of_this_pass() as found:
            given = [found.has_failed(inputs[0].device if inputs else ag.default_device()), *inputs]
            return trace.result(until_traced(lambda: run_once(given, found)))


def run_eagerly(step: Function, data: Any) -> Any:
    """Runs a step without compiling it. It changes variables only if its range checks pass."""
    with Frame() as frame:
        result = step(data)
    values = frame.arrays(frame.written.values())
    _checks.verify(values + [x.array for x in ag.tree.leaves(result) if isinstance(x, Tensor)])
    assign(frame.written.values(), values)
    return result
