"""tf.import_graph_def.

A node that anygpu cannot build becomes an operation that raises an error when it runs. So a script
may still feed its outputs, or run the rest of the graph.
"""

import functools
import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from anygpu._front_ends import say_once
from anygpu._messages import GraphDef, NodeDef
from anygpu._printable import printable
from anygpu.tf1._graph import dtypes, errors, inference
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, on_the_host
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Operation, State, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._graph_defs import attributes, import_control_flow, saver_nodes
from anygpu.tf1._graph_defs.import_control_flow import Built, Scope
from anygpu.tf1._graph_defs.import_rules import BUILDERS
from anygpu.tf1._graph_defs.structure import ENTERS, MERGES, SWITCHES, Edge, Structure
from anygpu.tf1._ops import arranging

_DROPPED = re.compile(
    r"_.*|T|T[a-z_]+|TI|U|N|SrcT|Index|dtype|index_type|container|shared_name|use_locking"
    r"|use_cudnn_on_gpu|validate_indices|allowed_devices|debug_name"
)
# Where the types of a node's outputs are, in the order in which to look.
_TYPE_ATTRIBUTES = """output_types component_types dtypes Tout OUT_TYPE out_type output_type DstT
    dtype"""
_FAILURES = (
    *inference.SHAPE_ERRORS,
    errors.OpError,
    NotImplementedError,
    LookupError,
    AttributeError,
    StopIteration,
)
_LAST_VERSION_WITHOUT_SCALARS = 21  # until then, a placeholder's empty shape was an unknown one


@functools.cache
def _parameters(builder: Function) -> set[str]:
    return set(inspect.signature(builder).parameters) - {"name"}


def _is_unset(value: Any) -> bool:
    """Later versions of TensorFlow add attributes, whose defaults keep the old behaviour."""
    return isinstance(value, list | str | int | float) and not value


def _settings(node: Any, builder: Function) -> dict[str, Any]:
    given, taken = (
        {key: attributes.decoded(x) for key, x in node.attr.items()},
        _parameters(builder),
    )
    given.pop("incompatible_shape_error", None)
    for key, value in given.items():
        if key not in taken and not _DROPPED.fullmatch(key) and not _is_unset(value):
            raise NotImplementedError(f"anygpu does not take its attribute {key}")
        if isinstance(value, attributes.TypeNumber) and value != attributes.RESOURCE:
            raise NotImplementedError(f"anygpu lacks its type, number {value}")
    return {key: value for key, value in given.items() if key in taken}


class Importer:
    def __init__(
        self, definition: Any, prefix: str, given: Mapping[Edge, Tensor | Operation]
    ) -> None:
        self.structure, self.graph = Structure(definition.node, given), get_default_graph()
        self._prefix, self._given, self._version = prefix, given, definition.versions.producer
        self._output_counts = dict.fromkeys(self.structure.nodes, 0)
        for source, index in (edge for edges in self.structure.edges.values() for edge in edges):
            self._output_counts[source] = max(
                self._output_counts[source], 0 if index is None else index + 1
            )
        if max(self._output_counts.values(), default=0) > 1 << 16:
            raise ValueError("the GraphDef is damaged: an input names an output that no node has")
        self.lacking: dict[str, str] = {}
        self.compounds: dict[str, Any] = {}

    def name_of(self, node: str) -> str:
        return self._prefix + node

    def run(self) -> None:
        names = list(self.structure.nodes)
        for name in map(self.name_of, names):
            self.graph.reserve_name(self.graph.unique_name(f"{name}/"))
        with self.graph.scopes.override(is_unlisted=True):
            root = Scope(())
            self.build([x for x in names if not self.structure.paths[x]], root)
            adopted = [self._listed(node, root.built.get(node)) for node in names]
        for op, node in zip(adopted, self.structure.nodes.values(), strict=True):
            self.graph.register(op)
            self.graph.imported_nodes[op.name] = self._renamed(node)
        if adopted:
            adopted[0].attributes["mapped_inputs"] = [
                x for x in self._given.values() if isinstance(x, Tensor)
            ]

    def build(self, roots: Iterable[str], scope: Scope) -> None:
        """Builds those nodes of the scope, after their sources. Outer nodes are built already."""
        waiting, entered = list(roots)[::-1], set()
        while waiting:
            if scope.find(name := waiting[-1]) is not None:
                waiting.pop()
                continue
            compound = import_control_flow.compound_at(self, name)
            sources = compound.sources if compound else self.structure.sources(name)
            missing = [x for x in sources if scope.find(x) is None]
            if (
                missing
                and name not in entered
                and all(self.structure.paths[x] == scope.path for x in missing)
            ):
                entered.add(name)
                waiting += missing[::-1]
                continue
            first = self.graph.next_number()
            with self.graph.name_scope(f"{self.name_of(name)}/"):
                try:
                    if missing or (compound is None and name in self.structure.results):
                        raise NotImplementedError(
                            "its branches or loops are not nested as tf.cond and tf.while_loop "
                            "nest them"
                        )
                    made = compound.build(scope) if compound else {name: self._built(name, scope)}
                except _FAILURES as error:
                    made = {name: self.stub(name, f"{error}", scope)}
            scope.built |= {each: built._replace(first=first) for each, built in made.items()}

    def not_given(self, edges: Iterable[Edge]) -> list[Edge]:
        return [edge for edge in edges if edge not in self._given]

    def value(self, edge: Edge, scope: Scope) -> Any:
        if edge in self._given:
            return self._given[edge]
        values = (scope.find(edge[0]) or Built([], [])).values
        if (edge[1] or 0) >= len(values):
            raise NotImplementedError(
                f'it reads output {edge[1]} of "{edge[0]}", which anygpu does not compute'
            )
        return values[edge[1] or 0]

    def controls(self, edges: Iterable[Edge], scope: Scope) -> list[Operation]:
        """Returns the operations that a control input from each edge's node stands for."""
        found: list[Any] = []
        for name, _ in edges:
            found += (
                [self._given[name, None]]
                if (name, None) in self._given
                else (scope.find(name) or Built([], [])).controls
            )
        return [getattr(each, "op", each) for each in found]

    def _built(self, name: str, scope: Scope) -> Built:
        node, edges = self.structure.nodes[name], self.structure.inputs(name)
        inputs = [self.value(edge, scope) for edge in edges]
        controls = self.controls([x for x in self.structure.edges[name] if x[1] is None], scope)
        is_variable = node.op == "Identity" and isinstance(inputs[0], State)
        is_alias = is_variable and (
            name == f"{edges[0][0]}/read" or node.attr["T"].type == attributes.RESOURCE
        )
        if is_alias or node.op in ("LoopCond", "NextIteration", *SWITCHES, *ENTERS):
            is_pivot = node.op in SWITCHES and self.structure.origin(
                edges[0]
            ) == self.structure.origin(edges[1])
            return Built(
                [inputs[0]] * (1 + (node.op in SWITCHES)),
                controls + self.controls(() if is_pivot else edges[:1], scope),
            )
        if node.op not in BUILDERS:
            return self.stub(name, "", scope)
        settings = _settings(node, BUILDERS[node.op])
        if (
            node.op == "Placeholder"
            and self._version <= _LAST_VERSION_WITHOUT_SCALARS
            and not len(settings.get("shape") or ())
        ):
            settings["shape"] = None
        with self.graph.control_dependencies(controls):
            made = BUILDERS[node.op](*inputs, **settings)
            values = (
                []
                if isinstance(made, Operation)
                else list(made)
                if isinstance(made, list | tuple)
                else [made]
            )
            # A control input must hold for a result that is simply one of the inputs too.
            values = [
                arranging.identity(x) if controls and isinstance(x, Tensor) and x in inputs else x
                for x in values
            ]
        tensors = [x for x in values if isinstance(x, Tensor)]
        if tensors and "_gradient_op_type" in node.attr:
            tensors[0].op.gradient_name = attributes.decoded(node.attr["_gradient_op_type"])
        self.note_shapes(name, values)
        return Built(
            values,
            [made]
            if isinstance(made, Operation)
            else list(dict.fromkeys(x.op for x in tensors[:1])),
        )

    def _shapes(self, node: Any) -> list[TensorShape]:
        key = next((key for key in ("_output_shapes", "output_shapes") if key in node.attr), None)
        return [] if key is None else [TensorShape(each) for each in node.attr[key].list.shape]

    def note_shapes(self, name: str, values: Sequence[Any]) -> None:
        for x, shape in zip(values, self._shapes(self.structure.nodes[name]), strict=False):
            if (
                isinstance(x, Tensor)
                and x.tensor_array is None
                and x.shape.is_compatible_with(shape)
            ):
                x.set_shape(shape)

    def _types(self, name: str) -> list[dtypes.DType]:
        """Guesses the types of a node's outputs from its attributes, or else from its readers'."""
        node = self.structure.nodes[name]
        readers = [
            self.structure.nodes[x]
            for x in self.structure.consumers[name]
            if self.structure.edges[x][0] == (name, 0)
        ]
        places = (
            [(node, key) for key in _TYPE_ATTRIBUTES.split()]
            + [(x, key) for x in readers for key in ("SrcT", "T")]
            + [(node, "T")]
        )
        found = next((attributes.decoded(x.attr[key]) for x, key in places if key in x.attr), None)
        count = max(self._output_counts[name], len(self._shapes(node)))
        types = found if isinstance(found, list) else [found] * max(count, 1)
        return [
            x if isinstance(x, dtypes.DType) else dtypes.string
            for x in [*types, *[None] * (count - len(types))]
        ]

    def stub(self, name: str, reason: str, scope: Scope | None) -> Built:
        """Without a scope, it only stands for a name, and nothing reads it."""
        node = self.structure.nodes[name]
        problem = (
            f"cannot run the {node.op}"
            if reason
            else f"has no {node.op}, the type of the operation"
        )
        message = printable(
            f'anygpu {problem} "{self.name_of(name)}"{reason and ": " + reason}. Feed its '
            "outputs, or build that part in Python"
        )

        def fail(*_: object) -> NoReturn:
            raise errors.UnimplementedError(message=message)

        inputs = []  # through them a gradient comes here, and is not lost
        if scope is not None:
            self.lacking[name] = node.op
            compound = self.compounds[name]
            sources = filter(
                None,
                map(scope.find, compound.sources if compound else self.structure.sources(name)),
            )
            given = [self._given[x] for x in self.structure.inputs(name) if x in self._given]
            values = [*given, *(x for each in sources for x in each.values)]
            inputs = [x for x in values if isinstance(x, Tensor) and x.dtype.is_floating]
        op = on_the_host(
            "Unimplemented",
            fail,
            inputs,
            [(x, None) for x in self._types(name)],
            None,
            has_effect=True,
        )
        op.gradient_rule = fail
        self.note_shapes(name, op.outputs)
        return Built(list(op.outputs), [op])

    def _listed(self, name: str, built: Built | None) -> Operation:
        """Returns the operation that bears the node's name."""
        node = self.structure.nodes[name]
        built = built or self.stub(name, "it lies within a branch or a loop", None)
        # A TensorArray's handle is no tensor here, so its flow takes that place too.
        tensors = [getattr(x, "flow", x) for x in built.values]
        op = tensors[0].op if tensors else built.controls[0] if len(built.controls) == 1 else None
        is_own = op is not None and op.number >= built.first and node.op not in MERGES
        if op is None or not is_own or op.outputs[: len(tensors)] != tensors:
            # The name stands for other operations' tensors, so that a feed reaches their readers.
            op = Operation("NoOp", None, control_inputs=built.controls)
            op.outputs = tensors
            for i, x in enumerate(built.values):
                if isinstance(x, Tensor) and x.op.number >= built.first:
                    x.imported_name = x.imported_name or f"{self.name_of(name)}:{i}"
        op.name, op.type, op.device = self.name_of(name), node.op, node.device
        return op

    def _renamed(self, node: Any) -> Any:
        def renamed(edge: Edge) -> str:
            if edge in self._given:
                given = self._given[edge]
                return (
                    given.name.removesuffix(":0")
                    if edge[1] is not None
                    else f"^{getattr(given, 'op', given).name}"
                )
            name = self.name_of(edge[0])
            return f"^{name}" if edge[1] is None else f"{name}:{edge[1]}" if edge[1] else name

        copy = NodeDef()
        copy.CopyFrom(node)
        copy.name, copy.input[:] = (
            self.name_of(node.name),
            map(renamed, self.structure.edges[node.name]),
        )
        if "_class" in copy.attr:
            places = copy.attr["_class"].list.s
            places[:] = [
                each.replace(b"loc:@", f"loc:@{self._prefix}".encode(), 1) for each in places
            ]
        if "frame_name" in copy.attr:
            copy.attr["frame_name"].s = self._prefix.encode() + node.attr["frame_name"].s
        return copy


def _prefix_for(definition: Any, name: Name) -> str:
    graph = get_default_graph()
    scope = graph.unique_name(name) if name else graph.get_name_scope()
    prefix = scope and f"{scope}/"
    for node in definition.node:
        if graph.has_operation(prefix + node.name):
            raise ValueError(
                printable(
                    f'the graph has an operation "{prefix}{node.name}" already; import into a new '
                    "graph, or under a name"
                )
            )
    return prefix


def import_nodes(definition: Any, input_map: Mapping[Any, Any] | None, name: Name) -> str:
    """Returns the prefix of the new names."""
    if not hasattr(definition, "node"):
        raise TypeError(
            f"expected a GraphDef, not a {type(definition).__name__}; parse the file with "
            "tf.GraphDef().ParseFromString"
        )
    if not isinstance(definition, GraphDef):
        definition = GraphDef.FromString(definition.SerializeToString())
    names = {node.name for node in definition.node}
    given = {
        attributes.split_name(getattr(key, "name", key)): x
        if isinstance(x, Operation)
        else convert_to_tensor(x)
        for key, x in (input_map or {}).items()
    }
    if unknown := sorted(node for node, _ in given if node not in names):
        raise ValueError(
            printable(f"input_map names nodes that are not in the GraphDef: {unknown}")
        )
    prefix = _prefix_for(definition, name)
    importer = Importer(definition, prefix, given)
    importer.run()
    if kinds := sorted(set(importer.lacking.values()).difference(saver_nodes.KINDS.split())):
        say_once(
            printable(
                f"the imported graph has operations that cannot run here: {', '.join(kinds)}. The "
                "rest of it can"
            )
        )
    return prefix


def import_graph_def(
    graph_def: Any,
    input_map: Any = None,
    return_elements: Sequence[str] | None = None,
    name: Name = None,
    op_dict: None = None,
    producer_op_list: None = None,
) -> list[Any] | None:
    if op_dict is not None or producer_op_list is not None:
        raise NotImplementedError("import_graph_def takes no lists of operations; leave them out")
    names = {node.name for node in getattr(graph_def, "node", ())}
    if unknown := [
        each for each in return_elements or () if attributes.split_name(each)[0] not in names
    ]:
        raise ValueError(printable(f"return_elements names what is not in the GraphDef: {unknown}"))
    prefix = import_nodes(graph_def, input_map, "import" if name is None else name)
    return (
        None
        if return_elements is None
        else [get_default_graph().as_graph_element(prefix + each) for each in return_elements]
    )
