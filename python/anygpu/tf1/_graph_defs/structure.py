"""Checks a GraphDef's edges, and finds the branches and loops that each node lies in."""

import graphlib
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from anygpu._printable import printable
from anygpu.tf1._graph_defs.attributes import split_name

Edge = tuple[str, int | None]  # a node and its output, which is None for a control input
SWITCHES, ENTERS, MERGES, EXITS = (
    {kind, f"Ref{kind}"} for kind in ("Switch", "Enter", "Merge", "Exit")
)
_BACK_EDGES = "NextIteration", "RefNextIteration"


class Guard(NamedTuple):
    """One side of a predicate. For a loop it is the frame's name, and the side is None."""

    predicate: Any
    side: int | None


Path = tuple[Guard, ...]


def _invalid(reason: str) -> ValueError:
    return ValueError(printable(f"the GraphDef is damaged: {reason}"))


class Structure:
    """`given` are the edges that come from outside, in place of the nodes' outputs."""

    def __init__(self, nodes: Iterable[Any], given: Iterable[Edge] = ()) -> None:
        self.nodes: dict[str, Any] = {}
        for node in nodes:
            if not node.name or not node.op or self.nodes.setdefault(node.name, node) is not node:
                raise _invalid(
                    f'the node "{node.name}" has no name or type, or its name is used twice'
                )
        self.edges = {
            name: [split_name(each) for each in node.input] for name, node in self.nodes.items()
        }
        self.consumers: dict[str, list[str]] = {name: [] for name in self.nodes}
        self._given = set(given)
        for name, edges in self.edges.items():
            for source, _ in edges:
                if source not in self.nodes:
                    raise _invalid(f'"{name}" reads "{source}", which is not there')
                self.consumers[source].append(name)
        self.merges = [
            x for x, node in self.nodes.items() if node.op in MERGES and not self.is_loop_merge(x)
        ]
        self.results = {*self.merges, *(x for x, node in self.nodes.items() if node.op in EXITS)}
        self.paths: dict[str, Path] = {}
        try:
            for name in graphlib.TopologicalSorter(
                {x: self.sources(x) for x in self.nodes}
            ).static_order():
                self.paths[name] = self._path_of(name)
        except graphlib.CycleError as error:
            raise _invalid(f'"{error.args[1][0]}" depends on itself') from None
        except IndexError:
            raise _invalid(f'"{name}" has too few inputs') from None

    def sources(self, name: str) -> list[str]:
        """Leaves out a loop's back edges."""
        return [
            x
            for x, index in self.edges[name]
            if (x, index) not in self._given and self.nodes[x].op not in _BACK_EDGES
        ]

    def inputs(self, name: str) -> list[Edge]:
        return [edge for edge in self.edges[name] if edge[1] is not None]

    def is_loop_merge(self, name: str) -> bool:
        return self.nodes[name].op in MERGES and any(
            self.nodes[x].op in _BACK_EDGES for x, _ in self.edges[name]
        )

    def ends_loop(self, name: str) -> bool:
        """A gradient's graph also has Exits that do not follow a loop's Switch."""
        switch = self.inputs(name)[0][0]
        return (
            self.nodes[switch].op in SWITCHES
            and self.nodes[self.inputs(switch)[1][0]].op == "LoopCond"
        )

    def origin(self, edge: Edge) -> Edge:
        """Follows an edge back through the nodes that only pass a value on."""
        while edge not in self._given and self.nodes[edge[0]].op in (
            "Identity",
            *SWITCHES,
            *ENTERS,
        ):
            edge = self.inputs(edge[0])[0]
        return edge

    def path_along(self, edge: Edge) -> Path:
        if edge in self._given:
            return ()
        (name, index), node = edge, self.nodes[edge[0]]
        if node.op in ENTERS:
            return *self.paths[name], Guard(node.attr["frame_name"].s, None)
        if node.op in SWITCHES and index is not None:
            predicate = self.origin(self.inputs(name)[1])
            if self.nodes[predicate[0]].op != "LoopCond":
                return *self.paths[name], Guard(predicate, index)
        return self.paths[name]

    def _path_of(self, name: str) -> Path:
        kind = self.nodes[name].op
        if kind in MERGES and not self.is_loop_merge(name):
            levels = zip(*map(self.path_along, self.inputs(name)), strict=False)
            return tuple(x[0] for x in itertools.takewhile(lambda x: len(set(x)) == 1, levels))
        edges = (x for x in self.edges[name] if self.nodes[x[0]].op not in _BACK_EDGES)
        path = max(map(self.path_along, edges), key=len, default=())
        return path[:-1] if kind in EXITS else path

    def behind(self, roots: Iterable[str], depth: int) -> tuple[set[str], set[str]]:
        """Returns the roots' ancestors deeper than `depth`, and the other nodes that they read."""
        inner: set[str] = set()
        outer: set[str] = set()
        waiting = list(roots)
        while waiting:
            if len(self.paths[name := waiting.pop()]) <= depth:
                outer.add(name)
            elif name not in inner:
                inner.add(name)
                waiting += [x for x, index in self.edges[name] if (x, index) not in self._given]
        return inner, outer
