"""Cuts the forward and backward graphs of torch.compile into a few parts, to save memory.

A plan holds all its inputs, outputs and temporaries while it runs. In parts, the temporaries of
most layers use the memory of saved tensors that do not exist yet, or no longer.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

Boxed = Callable[[list[Any]], Any]  # it takes its arguments in a list, and empties that

# Below this, one plan is worth more than the memory.
LEAST_SAVED_BYTES = 256 << 20
# There is one cut between each two of these shares of the saved bytes that take no memory. The
# parts are short near the loss, where nearly all of them do.
FORWARD_SHARES = (1 / 8, 1 / 2)
BACKWARD_SHARES = (1 / 32, 1 / 8, 1 / 4, 1 / 2)


def _bytes_of(node: Node) -> int:
    """A size that changes counts as it was first seen."""
    value = node.meta.get("val")
    if not isinstance(value, torch.Tensor):
        return 0
    sizes = (size if isinstance(size, int) else size.node.hint or 1 for size in value.shape)
    return int(math.prod(sizes) * value.element_size())


def _cuts(graph: Graph, steps: list[Node], is_backward: bool) -> list[int]:
    """Indices into `steps`, chosen so that few bytes have to be stored across them."""
    index = {node: i for i, node in enumerate(steps)}

    def last_use(node: Node) -> int:
        return max((index.get(user, -1) for user in node.users), default=-1)

    # Both lists first hold the changes from one step to the next.
    room, crossing = [0] * (len(steps) + 1), [0] * (len(steps) + 1)
    for node in graph.find_nodes(op="placeholder"):
        if is_backward and not node.name.startswith("primals"):  # which outlive the pass
            room[last_use(node) + 1] += _bytes_of(node)
    for i, node in enumerate(steps):
        if any(user.op == "output" for user in node.users):
            if not is_backward:
                room[0] += _bytes_of(node)
                room[i + 1] -= _bytes_of(node)
        elif last_use(node) > i:
            # No cut parts an operator from the unpacking of its results.
            size = 1 << 60 if isinstance(node.meta.get("val"), tuple | list) else _bytes_of(node)
            crossing[i + 1] += size
            crossing[last_use(node) + 1] -= size
    room, crossing = list(itertools.accumulate(room)), list(itertools.accumulate(crossing))
    saved = max(room)
    if saved < LEAST_SAVED_BYTES:
        return []
    cuts = []
    for least, most in itertools.pairwise(BACKWARD_SHARES if is_backward else FORWARD_SHARES):
        places = [i for i in range(1, len(steps)) if least <= room[i] / saved < most]
        best = min(places, key=lambda i: (crossing[i], room[i]), default=None)
        if best is not None and crossing[best] < room[best]:
            cuts.append(best)
    return cuts


class _Part(NamedTuple):
    run: Boxed
    inputs: list[Node]
    outputs: list[Node]
    last_read: list[Node]


def _part(module: GraphModule, steps: list[Node], build: Callable[[GraphModule], Boxed]) -> _Part:
    own = set(steps)
    inputs = list(dict.fromkeys(x for node in steps for x in node.all_input_nodes if x not in own))
    outputs = [node for node in steps if not own.issuperset(node.users)]
    graph = Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}
    for node in inputs:
        copies[node].meta = node.meta
    for node in steps:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    last_read = [node for node in inputs if max(node.users) in own]
    return _Part(build(GraphModule(module, graph)), inputs, outputs, last_read)


class _InParts:
    def __init__(self, graph: Graph, parts: list[_Part]) -> None:
        self._boxed_call = True
        self._inputs = graph.find_nodes(op="placeholder")
        self._outputs = graph.output_node().args[0]
        self._parts = parts

    def __call__(self, given: list[Any]) -> Any:
        values = dict(zip(self._inputs, given, strict=True))
        given.clear()
        for part in self._parts:
            arguments = [values[node] for node in part.inputs]
            for node in part.last_read:
                del values[node]
            values.update(zip(part.outputs, part.run(arguments), strict=True))
        return torch.fx.map_arg(self._outputs, values.__getitem__)


def build_in_parts(
    module: GraphModule, build: Callable[[GraphModule], Boxed], is_backward: bool
) -> Boxed:
    steps = [node for node in module.graph.nodes if node.op not in ("placeholder", "output")]
    cuts = _cuts(module.graph, steps, is_backward)
    if not cuts:
        return build(module)
    bounds = itertools.pairwise([0, *cuts, len(steps)])
    return _InParts(module.graph, [_part(module, steps[i:j], build) for i, j in bounds])
