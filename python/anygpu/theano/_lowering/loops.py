"""Scan, and other Ops that hold a graph."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pytensor
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace

import anygpu as ag
from anygpu._partitioning.steps import Need, Step, current_device, on_device, on_host
from anygpu.theano._lowering.graphs import partitioned, steps_between
from anygpu.theano._lowering.rules import Function, rule, step_for


def _cloned(op: Any, inputs: Sequence[Any]) -> list[Any]:
    graph = op.fgraph.unfreeze() if hasattr(op.fgraph, "unfreeze") else op.fgraph
    replacements = dict(zip(graph.inputs, inputs, strict=True))
    return list(clone_replace(list(graph.outputs), replacements, rebuild_strict=False))


@rule("OpFromGraph")
def _inlined(node: Any, op: Any) -> Any:
    outputs = _cloned(op, node.inputs)
    steps = steps_between(node.inputs, outputs)
    return steps + step_for(node, lambda *x: list(x), inputs=outputs)


def _taken(values: Iterator[Any], count: int) -> list[Any]:
    return list(itertools.islice(values, count))


def _last_rows(rows: ag.Array, count: int) -> ag.Array:
    """Returns the last `count` rows, followed by zeros if there are fewer."""
    missing = max(count - len(rows), 0)
    return ag.pad(rows[len(rows) + missing - count :], [(0, missing)] + [(0, 0)] * (rows.ndim - 1))


class _Scan:
    """A lowered Scan.

    Of each recurrent buffer, it carries the window of rows that its taps reach.
    """

    def __init__(self, op: Any) -> None:
        info = self.info = op.info
        self._inputs = [x.type() for x in op.inner_inputs]
        graph = FunctionGraph(self._inputs, _cloned(op, self._inputs), clone=False)
        pytensor.compile.get_default_mode().optimizer.rewrite(graph)
        self.others = self._inputs[len(self._inputs) - info.n_non_seqs :]
        self.partitioner = partitioned(self._inputs, graph.outputs, self.others, is_in_loop=True)
        self.is_compiled = not info.as_while and not self.partitioner.obstacles_to_tracing()

        # For each buffer, the rows of its window that a step reads, and those that it writes.
        self._mit_mots = len(info.mit_mot_in_slices)
        self._taps: list[tuple[list[int], list[int]]] = []
        one_output = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
        for reads, writes in zip(
            [*info.mit_mot_in_slices, *one_output],
            [*info.mit_mot_out_slices, *[[0]] * len(one_output)],
            strict=True,
        ):
            first = min(*reads, *writes)
            self._taps.append(([tap - first for tap in reads], [tap - first for tap in writes]))
        self._widths = [max(*reads, *writes) for reads, writes in self._taps]

    def __call__(self, count: Any, *values: Any) -> list[ag.Array]:
        rest, info, count = iter(values), self.info, int(count)
        sequences, buffers = _taken(rest, info.n_seqs), _taken(rest, len(self._taps))
        states, lengths = _taken(rest, info.n_untraced_sit_sot), _taken(rest, info.n_nit_sot)
        others = list(rest)
        if any(len(x) < count for x in sequences):
            raise ValueError(f"scan: a sequence is shorter than the {count} steps")
        windows = [ag.unstack(x[:width]) for x, width in zip(buffers, self._widths, strict=True)]
        # Only mit-mot buffers, which gradients use, have rows that enter the window later.
        entering = [
            x[width:][:count]
            for x, width in zip(buffers[: self._mit_mots], self._widths, strict=False)
        ]
        loop: Function = ag.scan if self.is_compiled else self._step_by_step
        (windows, states), (leaving, outputs, _) = loop(
            lambda carry, slices: self._step(carry[0], carry[1], slices[0], slices[1], others),
            ([list(each) for each in windows], states),
            ([x[:count] for x in sequences], entering),
            count,
        )
        skipped = count - len((leaving + outputs)[0]) if leaving + outputs else 0
        results = []
        for i, (buffer, left, window) in enumerate(zip(buffers, leaving, windows, strict=True)):
            rows = ag.concat([left, *(x[None] for x in window)])
            if i < self._mit_mots:
                results.append(ag.concat([rows, buffer[len(rows) :]]))
            else:
                results.append(self._kept(rows, len(buffer), skipped))
        kept = [self._kept(x, int(n), skipped) for x, n in zip(outputs, lengths, strict=True)]
        return [*results, *kept, *states]

    @staticmethod
    def _kept(rows: ag.Array, size: int, skipped: int) -> ag.Array:
        """Returns the rows that a buffer keeps.

        A loop that ends early has only those that it made.
        """
        return _last_rows(rows, size if len(rows) >= size else max(size - skipped, len(rows)))

    def _step(self, windows: Any, states: Any, slices: Any, entering: Any, others: Any) -> Any:
        rows = [[*window, new] for window, new in itertools.zip_longest(windows, entering)]
        read = [
            window[tap]
            for window, (reads, _) in zip(rows, self._taps, strict=True)
            for tap in reads
        ]
        given = dict(zip(self._inputs, [*slices, *read, *states, *others], strict=True))
        if self.is_compiled:
            rest = map(on_device, self.partitioner.trace(given))
        else:
            rest = map(on_device, self.partitioner.run(given, current_device()))
        for window, (_, writes) in zip(rows, self._taps, strict=True):
            for tap in writes:
                window[tap] = ag.broadcast_to(
                    ag.astype(next(rest), window[0].dtype, copy=False), window[0].shape
                )
        outputs = _taken(rest, self.info.n_nit_sot)
        carry = [window[1:] for window in rows], _taken(rest, len(states))
        return carry, ([window[0] for window in rows], outputs, list(rest))

    @staticmethod
    def _step_by_step(step: Function, carry: Any, sequences: Any, count: int) -> Any:
        """Runs a loop from the host, if it has a stop condition or its step is not one plan."""
        made = []
        for i in range(count):
            carry, outputs = step(carry, ag.tree.map(lambda x, i=i: x[i], sequences))
            made.append(outputs)
            if any(on_host(stops) for stops in outputs[-1]):
                break
        if not made:
            raise ValueError("scan: this loop needs at least one step")
        return carry, ag.tree.map(lambda *rows: ag.stack(rows), *made)


@rule("Scan")
def _scan(node: Any, op: Any) -> list[Step]:
    loop = _Scan(op)
    lengths = [Need.HOST] * op.info.n_nit_sot
    others = [Need.HOST if loop.partitioner.needs_on_host(x) else Need.DEVICE for x in loop.others]
    arrays = [Need.DEVICE] * (len(node.inputs) - 1 - len(lengths) - len(others))
    return step_for(
        node, loop, [Need.HOST, *arrays, *lengths, *others], is_compiled=loop.is_compiled
    )
