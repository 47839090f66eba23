"""Lowers whole graphs. Each branch of an ifelse is partitioned on its own."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise

import anygpu as ag
from anygpu._partitioning.partitioner import Partitioner
from anygpu._partitioning.steps import Need, Step, current_device, on_device
from anygpu.theano._branches import always_run, branches, inputs_of, is_ifelse
from anygpu.theano._lowering.rules import is_missing, name_of, performed, steps_of


def partitioned(
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    host_inputs: Collection[Any],
    host_nodes: Collection[Any] = (),
    is_in_loop: bool = False,
) -> Partitioner:
    """NumPy runs the `host_nodes`. With `is_in_loop`, the graph becomes one plan if it can."""
    steps = steps_between(inputs, outputs, host_nodes, is_in_loop)
    used = [*outputs, *(key for step in steps for key in step.inputs)]
    constants = {x: x.data for x in used if isinstance(x, Constant)}
    return Partitioner(steps, outputs, constants, host_inputs)


def steps_between(
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    host_nodes: Collection[Any] = (),
    is_in_loop: bool = False,
) -> list[Step]:
    nodes = always_run(outputs, inputs)
    known = {*inputs, *(x for node in nodes for x in node.outputs)}

    # Ifelses with the same condition and depth become one step, so that their branches share work.
    depths: dict[Any, int] = {}
    for node in toposort(outputs, blockers=inputs):
        behind = max((depths.get(x.owner, 0) for x in node.inputs), default=0)
        depths[node] = behind + is_ifelse(node)
    steps: list[Step] = []
    for _, level in itertools.groupby(sorted(nodes, key=depths.__getitem__), depths.__getitem__):
        choices: dict[Any, list[Any]] = {}
        others: list[Step] = []
        for node in level:
            if is_ifelse(node):
                choices.setdefault(node.inputs[0], []).append(node)
            else:
                others += performed(node) if node in host_nodes else steps_of(node)
        steps += [_choice(group, known, host_nodes, is_in_loop) for group in choices.values()]
        steps += others
    return steps


def _is_harmless(results: Sequence[Any], known: Collection[Any]) -> bool:
    """Whether these need only arithmetic on floats of known shapes, which cannot fail."""
    nodes = list(toposort(results, blockers=known))
    made = [x for node in nodes for x in node.outputs]
    return (
        all(isinstance(node.op, Elemwise | DimShuffle) for node in nodes)
        and all(x.dtype.startswith("float") for x in made)
        and all(None not in getattr(x.type, "shape", [None]) for x in (*results, *made))
    )


def _choice(
    group: Sequence[Any], known: Collection[Any], host_nodes: Collection[Any], is_in_loop: bool
) -> Step:
    if_true, if_false = ([x for node in group for x in branches(node)[side]] for side in (0, 1))
    used = inputs_of(if_true + if_false, known)
    sides = [partitioned(used, x, used, host_nodes, is_in_loop) for x in (if_true, if_false)]
    inputs, outputs = [group[0].inputs[0], *used], [x for node in group for x in node.outputs]
    name = name_of(group[0])

    def traced(side: Partitioner, values: Sequence[Any]) -> list[ag.Array]:
        return list(map(on_device, side.trace(dict(zip(used, values, strict=True)))))

    def run_one(condition: Any, *values: Any) -> list[Any]:
        return sides[not condition].run(dict(zip(used, values, strict=True)), current_device())

    def trace_one(condition: Any, *values: Any) -> list[ag.Array]:
        return traced(sides[not condition], values)

    def trace_both(condition: ag.Array, *values: Any) -> list[ag.Array]:
        pairs = zip(*(traced(side, values) for side in sides), strict=True)
        return [ag.where(condition != 0, a, b) for a, b in pairs]

    is_traceable = not any(each.obstacles_to_tracing() for each in sides) and not any(
        is_missing(getattr(x.type, "dtype", "")) for x in inputs + outputs
    )
    is_harmless = _is_harmless(if_true + if_false, known) and all(
        a.type.shape == b.type.shape for a, b in zip(if_true, if_false, strict=True)
    )
    if is_traceable and is_harmless:  # compute both, and do not wait for the condition
        return Step(name, trace_both, inputs, [Need.DEVICE] * len(inputs), outputs)
    if is_traceable and is_in_loop:
        needs = [
            Need.HOST if any(each.needs_on_host(x) for each in sides) else Need.DEVICE for x in used
        ]
        return Step(name, trace_one, inputs, [Need.HOST, *needs], outputs)
    return Step(name, run_one, inputs, [Need.HOST, *[Need.EITHER] * len(used)], outputs, False)
