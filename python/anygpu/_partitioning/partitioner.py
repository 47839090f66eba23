"""Splits a graph of steps into partitions for the device and the host, and runs them."""

import functools
import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._partitioning.partitions import (
    CompiledPartition,
    FoldingPartition,
    HostPartition,
    trace,
)
from anygpu._partitioning.schedule import Folding, host_groups, levels_of, live_steps
from anygpu._partitioning.steps import Key, Step, Values, on_host, running_on

Partition = CompiledPartition | HostPartition


def _stacked(rows: list[Any]) -> Any:
    """Stacks the rows, or returns a list if their shapes differ."""
    rows = [on_host(row) for row in rows]
    return np.stack(rows) if len({np.shape(row) for row in rows}) == 1 else rows


class Partitioner:
    """`steps` are in topological order. `host_inputs` are those that are usually on the host."""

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
        """Returns the steps that run on the host, or that read a device's result there."""
        folded = self._folding.when_tracing | self._folding.in_each_run
        known = {*self._constants, *self._host_inputs}
        known.update(key for step in folded for key in step.outputs)

        def is_traceable(step: Step) -> bool:
            return step.is_compiled and known.issuperset(step.host_reads)

        return [step for step in self._steps if step not in folded and not is_traceable(step)]

    def trace(self, inputs: Values) -> list[Any]:
        """Traces all steps into the current graph, as the body of a loop or a branch."""
        values = self._constants | inputs
        trace(self._steps, self._folding.when_tracing | self._folding.in_each_run, values)
        return [values[key] for key in self._outputs]

    def run(self, inputs: Values, device: ag.Device) -> list[Any]:
        """Returns each output as an Array, which may not be computed yet, or as a host value."""
        values = self._constants | inputs
        with running_on(device):
            for partition in self._partitions:
                partition.run(values)
        return [values[key] for key in self._outputs]

    def run_each(self, batches: Values, others: Values, device: ag.Device, count: int) -> list[Any]:
        """Runs the graph for each of `count` examples, vectorized where that is possible.

        A batch is an array with a first axis of examples, or a list if their shapes differ.
        """
        values = self._constants | others | batches
        varying = set(batches)
        for partition in self._partitions:
            rows = frozenset(varying.intersection(partition.inputs))
            is_ragged = any(isinstance(values[key], list) for key in rows)
            with running_on(device):
                if not rows and not partition.has_effect:
                    partition.run(values)
                elif rows and not is_ragged and partition.takes_batches(rows, values):
                    varying.update(partition.run(values, rows))
                else:
                    self._run_in_turn(partition, values, rows, count)
                    varying.update(partition.outputs)
        return [
            values[key] if key in varying else _stacked([on_host(values[key])] * count)
            for key in self._outputs
        ]

    @staticmethod
    def _run_in_turn(
        partition: Partition, values: Values, rows: Collection[Key], count: int
    ) -> None:
        """Runs the examples one by one on the cpu device, where a new shape compiles no kernel."""
        given = {key: on_host(values[key]) for key in partition.inputs}
        examples = [
            given
            | {k: given[k][i] if isinstance(given[k], list) else given[k][i, ...] for k in rows}
            for i in range(count)
        ]
        with running_on(ag.Device("cpu")):
            for example in examples:
                partition.run(example)
        for key in partition.outputs:
            values[key] = _stacked([example[key] for example in examples])

    @functools.cached_property
    def _partitions(self) -> list[Partition]:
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
        partitions: list[Partition] = []
        for i, steps in enumerate(groups):
            is_on_host = levels[steps[0]] % 2 == 0
            if is_on_host and not steps[0].is_compiled:
                partitions.append(HostPartition(steps[0]))
                continue
            outputs = [key for step in steps for key in step.outputs if last_use.get(key, i) > i]
            kind = FoldingPartition if is_on_host else CompiledPartition
            partitions.append(kind(steps, outputs, self._constants, self._folding.when_tracing))
        return partitions
