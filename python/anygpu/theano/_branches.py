"""Finds the parts of a graph that only one branch of an ifelse needs."""

import functools
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import toposort
from pytensor.ifelse import IfElse


def is_ifelse(node: Any) -> bool:
    return isinstance(node.op, IfElse)


def branches(node: Any) -> tuple[list[Any], list[Any]]:
    """Returns an ifelse's results for a true condition, and those for a false one."""
    count = len(node.outputs)
    return list(node.inputs[1 : 1 + count]), list(node.inputs[1 + count :])


def always_run(outputs: Sequence[Any], inputs: Collection[Any]) -> list[Any]:
    """Returns the nodes that the outputs need under all conditions, in topological order."""
    nodes = list(toposort(outputs, blockers=inputs))
    if not any(map(is_ifelse, nodes)):
        return nodes
    needs: dict[Any, int] = {}  # for each node, a bit set of the nodes that it always needs

    def needed_by(variables: Iterable[Any]) -> int:
        return functools.reduce(operator.or_, (needs.get(x.owner, 0) for x in variables), 0)

    for i, node in enumerate(nodes):
        if is_ifelse(node):
            if_true, if_false = map(needed_by, branches(node))
            needs[node] = 1 << i | needed_by(node.inputs[:1]) | if_true & if_false
        else:
            needs[node] = 1 << i | needed_by(node.inputs)
    bits = needed_by(outputs)
    return [node for i, node in enumerate(nodes) if bits >> i & 1]


def inputs_of(outputs: Sequence[Any], known: Collection[Any]) -> list[Any]:
    """Returns a branch's inputs: the `known` variables and the graph inputs that it uses."""
    nodes = toposort(outputs, blockers=known)
    used = dict.fromkeys([*outputs, *(x for node in nodes for x in node.inputs)])
    return [x for x in used if (x in known or x.owner is None) and not isinstance(x, Constant)]


def decided(outputs: Sequence[Any], truths: dict[Any, bool]) -> list[Any]:
    """Copies a graph. An ifelse whose condition is in `truths` becomes the branch that it takes."""
    new: dict[Any, Any] = {}
    for node in toposort(outputs) if truths else ():
        if is_ifelse(node) and node.inputs[0] in truths:
            results = [new.get(x, x) for x in branches(node)[not truths[node.inputs[0]]]]
        else:
            inputs = [new.get(x, x) for x in node.inputs]
            results = Apply(node.op, inputs, [x.clone() for x in node.outputs]).outputs
        new.update(zip(node.outputs, results, strict=True))
    return [new.get(x, x) for x in outputs]
