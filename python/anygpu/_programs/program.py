"""Steps, from some inputs to some outputs."""

import functools
import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._programs.phases import CompiledPhase, FoldingPhase, HostPhase, trace
from anygpu._programs.schedule import Folding, host_groups, levels_of, live_steps
from anygpu._programs.steps import Key, Need, Step, Values, on_host, running_on

Phase = CompiledPhase | HostPhase


def _stacked(rows: list[Any]) -> Any:
    """They stay a list if their shapes differ."""
    rows = [on_host(row) for row in rows]
    return np.stack(rows) if len({np.shape(row) for row in rows}) == 1 else rows


class Program:
    """The steps come in an order in which they can run. `host_inputs` are usually on the host."""

    def __init__(
        self,
        steps: Sequence[Step],
        outputs: Sequence[Key],
        constants: Values,
        host_inputs: Collection[Key],
    ) -> None:
        self._steps = live_steps(steps, outputs)
        self._outputs, self._constants, self._host_inputs = outputs, constants, host_inputs
        self._folding = Folding(self._steps, constants, host_inputs)

    def needs_on_host(self, key: Key) -> bool:
        return key in self._folding.required

    def obstacles_to_tracing(self) -> list[Step]:
        """The steps that run between plans, or need a value that only the device will have."""
        folded = self._folding.when_tracing | self._folding.in_each_run
        known = {
            *self._constants,
            *self._host_inputs,
            *(k for step in folded for k in step.outputs),
        }
        return [
            step
            for step in self._steps
            if step not in folded
            and (
                not step.is_compiled
                or any(n is Need.HOST and k not in known for k, n in step.pairs)
            )
        ]

    def trace(self, inputs: Values) -> list[Any]:
        """For the body of a loop or a branch, within a step of another program."""
        values = self._constants | inputs
        trace(self._steps, self._folding.when_tracing | self._folding.in_each_run, values)
        return [values[key] for key in self._outputs]

    def run(self, inputs: Values, device: ag.Device) -> list[Any]:
        """Each output is an Array, which may still be in the making, or is on the host."""
        values = self._constants | inputs
        with running_on(device):
            for phase in self._phases:
                phase.run(values)
        return [values[key] for key in self._outputs]

    def run_each(self, batches: Values, others: Values, device: ag.Device, count: int) -> list[Any]:
        """Runs for each of the `count` examples of `batches`, at once where that is possible.

        A batch is an array with a first axis of examples, or a list if their shapes differ.
        """
        values = self._constants | others | batches
        varying = set(batches)
        for phase in self._phases:
            rows = frozenset(varying.intersection(phase.inputs))
            is_ragged = any(isinstance(values[key], list) for key in rows)
            with running_on(device):
                if not rows and not phase.has_effect:
                    phase.run(values)
                elif rows and not is_ragged and phase.takes_batches(rows, values):
                    varying.update(phase.run(values, rows))
                else:
                    self._run_in_turn(phase, values, rows, count)
                    varying.update(phase.outputs)
        return [
            values[key] if key in varying else _stacked([on_host(values[key])] * count)
            for key in self._outputs
        ]

    @staticmethod
    def _run_in_turn(phase: Phase, values: Values, rows: Collection[Key], count: int) -> None:
        """On the cpu device, where a new shape needs no compiler."""
        given = {key: on_host(values[key]) for key in phase.inputs}
        examples = [
            given
            | {k: given[k][i] if isinstance(given[k], list) else given[k][i, ...] for k in rows}
            for i in range(count)
        ]
        with running_on(ag.Device("cpu")):
            for example in examples:
                phase.run(example)
        for key in phase.outputs:
            values[key] = _stacked([example[key] for example in examples])

    @functools.cached_property
    def _phases(self) -> list[Phase]:
        levels = levels_of(self._steps, self._folding)
        groups: list[list[Step]] = []
        ordered = sorted(self._steps, key=levels.__getitem__)
        for level, members in itertools.groupby(ordered, levels.__getitem__):
            steps = list(members)
            groups += [steps] if level % 2 else host_groups(steps)
        last_use = {
            key: i for i, steps in enumerate(groups) for step in steps for key in step.inputs
        }
        last_use |= dict.fromkeys(self._outputs, len(groups))
        phases: list[Phase] = []
        for i, steps in enumerate(groups):
            is_on_host = levels[steps[0]] % 2 == 0
            if is_on_host and not steps[0].is_compiled:
                phases.append(HostPhase(steps[0]))
                continue
            outputs = [key for step in steps for key in step.outputs if last_use.get(key, i) > i]
            kind = FoldingPhase if is_on_host else CompiledPhase
            phases.append(kind(steps, outputs, self._constants, self._folding.when_tracing))
        return phases
