"""Imports a Merge with the branches behind it as a cond, and a frame as a while_loop."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from anygpu.tf1._control import control_flow, loops
from anygpu.tf1._control.bodies import Body, start_body
from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import convert_to_tensor
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._graph_defs.import_rules import BUILDERS
from anygpu.tf1._graph_defs.structure import ENTERS, EXITS, MERGES, SWITCHES, Edge, Guard, Path
from anygpu.tf1._ops import arranging, creation

if TYPE_CHECKING:
    from anygpu.tf1._graph_defs.importer import Importer

_CONTROL_FLOW = {"LoopCond", "NextIteration", *SWITCHES, *ENTERS, *MERGES, *EXITS}
_MERGE_OF_A_COND = re.compile(r"(.+)/Merge(_\d+)?")


class Built(NamedTuple):
    """What a node has become."""

    values: list[Any]
    controls: list[Operation]  # what a control input from it waits for
    first: int = 0  # operations from this number on were made for it


@dataclasses.dataclass
class Scope:
    """The nodes of the whole graph, or of one branch or loop body."""

    path: Path
    outer: "Scope | None" = None
    built: dict[str, Built] = dataclasses.field(default_factory=dict)
    # Nodes within branches that must not run twice, such as random draws, as outputs of their cond.
    carried: dict[str, Built] = dataclasses.field(default_factory=dict)

    def find(self, name: str) -> Built | None:
        if name in self.built or self.outer is None:
            return self.built.get(name)
        return self.outer.carried.get(name) or self.outer.find(name)


def _has_state(built: Built) -> bool:
    operations = ancestors([*built.controls], lambda x: getattr(x, "op", x).number < built.first)
    return any(op.kernel and (op.kernel.writes or op.kernel.has_effect) for op in operations)


class _Branches:
    """The Merges of one cond, which share a name scope. Any other Merge is alone."""

    def __init__(self, importer: "Importer", name: str) -> None:
        self._importer, self._structure = importer, importer.structure
        self._depth, self._merges = len(self._structure.paths[name]), [name]
        if found := _MERGE_OF_A_COND.fullmatch(name):
            siblings = (
                x
                for x in self._structure.merges
                if (other := _MERGE_OF_A_COND.fullmatch(x)) and other[1] == found[1]
            )
            self._merges = [x for x in siblings if self._guards(x) == self._guards(name)]
        roots = [x for merge in self._merges for x in self._structure.sources(merge)]
        predicates = [
            x
            for x, _ in importer.not_given(
                x.predicate for path in self._guards(name) for x in path if x.side is not None
            )
        ]
        self.sources = sorted(self._structure.behind([*roots, *predicates], self._depth)[1])

    def _guards(self, merge: str) -> list[Path]:
        return [self._structure.path_along(x)[self._depth :] for x in self._structure.inputs(merge)]

    def build(self, scope: Scope) -> dict[str, Built]:
        columns = list(zip(*map(self._structure.inputs, self._merges), strict=True))
        edges = [x for merge in self._merges for x in self._structure.edges[merge] if x[1] is None]
        with control_dependencies(self._importer.controls(edges, scope)):
            results = self._chosen(columns, scope)
        for name, x in zip(self._merges, results, strict=True):
            self._importer.note_shapes(name, [x])
        return {name: Built([x], [x.op]) for name, x in zip(self._merges, results, strict=True)}

    def _chosen(self, columns: Sequence[Sequence[Edge]], scope: Scope) -> list[Tensor]:
        """A column has one input of each Merge. Returns the values of the column that is live."""
        paths = [self._structure.path_along(column[0])[len(scope.path) :] for column in columns]
        roots = [name for column in columns for name, _ in self._importer.not_given(column)]
        self._importer.build(sorted(self._structure.behind(roots, len(scope.path))[1]), scope)
        if len(columns) == 1 and not paths[0]:
            return [convert_to_tensor(self._importer.value(x, scope)) for x in columns[0]]
        if not all(paths) or paths[0][0].side is None:
            raise NotImplementedError("its inputs are not the branches of a cond")
        guard = paths[0][0]
        self._importer.build([x for x, _ in self._importer.not_given([guard.predicate])], scope)
        truth = self._importer.value(guard.predicate, scope)
        own = [column for column, path in zip(columns, paths, strict=True) if path[0] == guard]
        others = [column for column in columns if column not in own]
        if not others:  # the other branches of the Merge have been ruled out
            return self._chosen(own, Scope((*scope.path, guard), scope))
        opposite = Guard(guard.predicate, 1 - (guard.side or 0))
        is_opposite = all(opposite in path[:1] for path in paths if path[0] != guard)
        sides = [
            (own, Scope((*scope.path, guard), scope)),
            (others, Scope((*scope.path, *[opposite] * is_opposite), scope)),
        ]
        return self._cond(truth, sides if guard.side else sides[::-1], scope)

    def _cond(self, truth: Tensor, sides: list[tuple[Any, Scope]], scope: Scope) -> list[Tensor]:
        starts, results, kept = [], [], []
        for columns, inner in sides:
            starts.append(start_body())
            results.append(self._chosen(columns, inner))
            known = {*inner.built, *self._merges}
            shared = {
                x: built
                for x, built in inner.built.items()
                if not known.issuperset(self._structure.consumers[x])
            }
            kept.append({x: built for x, built in shared.items() if _has_state(built)})
        extras = [[x for built in each.values() for x in built.values] for each in kept]
        for side, own in enumerate(results):
            own += [
                x if k == side else creation.zeros([0], x.dtype) for k in (0, 1) for x in extras[k]
            ]
        bodies = [Body(start, [], own) for start, own in zip(starts, results, strict=True)]
        op = control_flow._add_cond(
            control_flow._truth("Switch", truth), bodies[0], bodies[1], None
        )
        outputs = iter(op.outputs[len(self._merges) :])
        for name, built in (kept[0] | kept[1]).items():
            values = [next(outputs) for _ in built.values]
            for x, model in zip(values, built.values, strict=True):
                x.shape = model.shape  # only the same branch reads it
            scope.carried[name] = Built(values, [op], op.number + 1)
        for x, first, second in zip(op.outputs, *results, strict=False):
            x.tensor_array = first.tensor_array or second.tensor_array
        return op.outputs[: len(self._merges)]


class _ShapesChange(Exception):
    """A loop's step gives vaguer shapes than it was built for, so it must be built again."""


class _Loop:
    """A frame, without the variables that need what anygpu lacks, such as a gradient's stacks."""

    def __init__(self, importer: "Importer", name: str) -> None:
        self._importer, self._structure = importer, importer.structure
        structure = importer.structure
        switch = structure.inputs(name)[0][0]
        self._path, self._condition = structure.paths[switch], structure.inputs(switch)[1]
        depth = len(self._path) - 1
        exits = {
            structure.inputs(x)[0][0]: [
                y for y in structure.consumers[x] if structure.nodes[y].op in EXITS
            ]
            for x in structure.consumers[self._condition[0]]
            if structure.nodes[x].op in SWITCHES
        }
        needs = {merge: structure.behind([merge, self._condition[0]], depth) for merge in exits}
        self._exits = {
            merge: exits[merge] for merge, (inner, _) in needs.items() if not self._lacking(inner)
        }
        self._own = needs[structure.inputs(switch)[0][0]][0]
        self.sources = sorted({x for merge in self._exits for x in needs[merge][1]})

    def _lacking(self, names: set[str]) -> list[str]:
        return sorted(
            {self._structure.nodes[x].op for x in names}.difference(BUILDERS, _CONTROL_FLOW)
        )

    def _edge(self, merge: str, is_first: bool) -> Edge:
        return next(
            x
            for x in self._structure.inputs(merge)
            if (self._structure.nodes[x[0]].op in ENTERS) == is_first
        )

    def build(self, scope: Scope) -> dict[str, Built]:
        if lacking := self._lacking(self._own):
            raise NotImplementedError(f"its loop needs {', '.join(lacking)}")
        entries = [self._edge(merge, True) for merge in self._exits]
        first = [convert_to_tensor(self._importer.value(x, scope)) for x in entries]
        shapes = [x.shape for x in first]
        controls = [
            edge for name, _ in entries for edge in self._structure.edges[name] if edge[1] is None
        ]
        arrays = {
            x.handle: x.handle.shape
            for name in self.sources
            for x in (scope.find(name) or Built([], [])).values
            if isinstance(x, TensorArray)
        }
        while True:
            try:
                with control_dependencies(self._importer.controls(controls, scope)):
                    last = self._loop(first, shapes, Scope(self._path, scope))
                break
            except _ShapesChange as change:
                shapes = change.args[0]
                for array, shape in arrays.items():
                    array.shape = shape
        built = {}
        for exits, x, model in zip(self._exits.values(), last, first, strict=True):
            for name in exits:
                result = arranging.identity(x)
                result.tensor_array = model.tensor_array
                self._importer.note_shapes(name, [result])
                built[name] = Built([result], [result.op])
        return built

    def _loop(self, first: list[Tensor], shapes: list[TensorShape], scope: Scope) -> list[Tensor]:
        def goes_on(*now: Tensor) -> Any:
            scope.built.update(
                {merge: Built([x], []) for merge, x in zip(self._exits, now, strict=True)}
            )
            self._importer.build([self._condition[0]], scope)
            return self._importer.value(self._condition, scope)

        def step(*now: Tensor) -> list[Tensor]:
            edges = [self._edge(merge, False) for merge in self._exits]
            self._importer.build([name for name, _ in edges], scope)
            after = []
            for edge in edges:
                with control_dependencies(self._importer.controls([edge], scope)):
                    after.append(arranging.identity(self._importer.value(edge, scope)))
            found = [
                TensorShape(inference.common([x.shape.sizes, y.shape.sizes]))
                for x, y in zip(now, after, strict=True)
            ]
            if any(x.sizes != y.sizes for x, y in zip(shapes, found, strict=True)):
                raise _ShapesChange(found)
            return after

        return list(loops._loop(goes_on, step, first, shapes))


def compound_at(importer: "Importer", name: str) -> _Branches | _Loop | None:
    """Returns the cond or the loop of which that node is a result, if there is one."""
    if name not in importer.compounds:
        importer.compounds[name], structure = None, importer.structure
        with contextlib.suppress(LookupError):
            if name in structure.results and structure.nodes[name].op in MERGES:
                importer.compounds[name] = _Branches(importer, name)
            elif name in structure.results and structure.ends_loop(name):
                importer.compounds[name] = _Loop(importer, name)
    return importer.compounds[name]  # type: ignore[no-any-return]
