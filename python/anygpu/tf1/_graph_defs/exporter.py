"""Translates a graph into the nodes that TensorFlow would have.

An operation that has no translation becomes a PyFunc, whose token says what it was.
"""

import contextlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu._messages import GraphDef, NodeDef
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.graph import Graph
from anygpu.tf1._graph.nodes import Operation, State, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._graph_defs import attributes, export_control_flow, export_rules, saver_nodes
from anygpu.tf1._graph_defs.signatures import SIGNATURES
from anygpu.tf1._graph_defs.writer import Output, Writer
from anygpu.tf1._ops.indexed_slices import IndexedSlices
from anygpu.tf1._ops.random import RandomKey

GRAPH_VERSION = 38  # that of TensorFlow 1.14
GRADIENTS, UNEXPORTED = "anygpu.gradients ", "anygpu.unexported "  # how tokens begin


def _sources(op: Operation) -> list[Operation]:
    """Returns what must be written before op."""
    if call := op.gradient_call:
        tensors = [*call.results, *call.targets, *call.stops, *call.weights]
        return [x.op for x in tensors if x is not None]
    named = [op.attributes["variable"]] if "variable" in op.attributes else []
    return [*(x.op for x in (*op.inputs, *named)), *op.control_inputs]


def needed_by(roots: Iterable[Operation], is_given: Callable[[Operation], bool]) -> list[Operation]:
    found: set[Operation] = set()
    waiting = list(roots)
    while waiting:
        if (op := waiting.pop()) not in found and not is_given(op):
            found.add(op)
            waiting += _sources(op)
    return sorted(found, key=lambda op: op.number)


def _operations_in(body: Any) -> list[Operation]:
    """Constants, placeholders and variables count as outside, wherever they were made."""
    roots = [getattr(each, "op", each) for each in body.targets]
    return needed_by(
        roots, lambda op: op.number < body.start or (op.kernel is None and op.kind != "NoOp")
    )


def _outside_bodies(operations: Sequence[Operation]) -> list[Operation]:
    inner: set[Operation] = set()
    parametric: set[Operation] = set()
    for op in operations:
        if op.kind == "Parameter" or not parametric.isdisjoint(_sources(op)):
            parametric.add(op)
        if "construct" in op.attributes and not op.gradient_call:
            inner.update(
                x for body in op.attributes["construct"].bodies for x in _operations_in(body)
            )
    return [op for op in operations if op not in inner and op not in parametric]


def _type_of(x: Tensor) -> Any:
    if x.op.kind == "HashTableV2":
        return attributes.RESOURCE
    return x.dtype if x.tensor_array is None else dtypes.float32


class Exporter(Writer):
    def __init__(self, graph: Graph, add_shapes: bool = False) -> None:
        super().__init__(graph.names_in_use())
        self._graph, self._adds_shapes, self._root = graph, add_shapes, self.context
        self._scratch = Graph()
        self._stands_for: dict[Tensor, Tensor] = {}
        self._unclaimed = {op.name for op in graph.get_operations()}

    def graph_def(self) -> Any:
        imported = self._graph.imported_nodes
        listed = self._graph.get_operations()
        roots = [op for op in _outside_bodies(listed) if op.name not in imported]
        roots += [x.op for op in listed for x in op.attributes.get("mapped_inputs", ())]
        operations = needed_by(
            roots, lambda op: op.name in imported or any(x.imported_name for x in op.outputs)
        )
        self._unclaimed.difference_update(imported, (op.name for op in operations))
        self.nodes += imported.values()
        for op in listed:
            if op.name in imported:
                self._refer_to(op, imported[op.name].op)
        self.write_all(operations)
        for saver in self._graph.savers:
            saver_nodes.write(self, saver)
        return GraphDef(node=self.nodes, versions={"producer": GRAPH_VERSION})

    def _refer_to(self, op: Operation, kind: str) -> None:
        """Notes the outputs of a node that is written elsewhere."""
        self.context.nodes[op] = op.name
        for x in op.outputs:
            name, index = attributes.split_name(x.name)
            if x.op is op or name == op.name:
                own = attributes.RESOURCE if kind == "VarHandleOp" else _type_of(x)
                self.context.outputs[x], self.context.nodes[x.op] = (
                    Output(name, index or 0, own),
                    name,
                )
                if isinstance(x, State):
                    self.context.outputs[x, "reference"] = Output(
                        op.name, 0, own, kind != "VarHandleOp"
                    )

    def node_def(self, op: Operation) -> Any:
        for source in _sources(op):
            self._refer_to(source, source.kind)
        self.write_all([op])
        return next(node for node in self.nodes if node.name == op.name)

    def write_all(self, operations: Sequence[Operation]) -> None:
        for op in operations:
            if op.gradient_call is None:
                self._write(op)
            elif op.gradient_call not in self.context.nodes:
                self._write_gradients(op.gradient_call, op.name.partition("/")[0])

    def write_body(self, body: Any) -> None:
        self.write_all(_operations_in(body))

    def value(self, x: Any) -> Any:
        """Returns the Output for a tensor, and any other value as it is."""
        if not isinstance(x, Tensor):
            return x
        if x in self._stands_for:
            return self.value(self._stands_for[x])
        try:
            output = self.context[x]
        except KeyError:
            raise NotImplementedError(f"it reads {x.name}, which is not exported") from None
        if isinstance(x, State) and output.dtype is attributes.RESOURCE:
            return self.node("ReadVariableOp", [output], [x.dtype], dtype=x.dtype)[0]
        return output

    def reference(self, x: Tensor) -> Output:
        return (
            self.reference(self._stands_for[x])
            if x in self._stands_for
            else self.context[x, "reference"]
        )

    def _name_for(self, op: Operation) -> str:
        """A body's operation may be written several times, and only one copy gets its name."""
        if op.graph is self._scratch:
            return self.unique_name(f"{self.stem}/{op.attributes.get('type', op.kind)}")
        if self.context is self._root:
            return op.name
        is_free = op.name in self._unclaimed
        self._unclaimed.discard(op.name)
        return op.name if is_free else self.unique_name(op.name)

    def _write(self, op: Operation) -> None:
        if op.outputs and isinstance(op.outputs[0], RandomKey):
            return
        name, first, context = self._name_for(op), len(self.nodes), self.context
        controls = [context.nodes[each] for each in op.control_inputs if each in context.nodes]
        controls += self._controls if op.graph is self._scratch else ()
        with self.within(
            context, self.stem if op.graph is self._scratch else name, op.device, controls
        ):
            try:
                results = self._translated(op)
            except (NotImplementedError, *inference.SHAPE_ERRORS):
                results = self._unexported(op)
            results = self.named(results, name, first)
            self._annotate(self.nodes[-1], op, op.outputs[: len(results)])
            context.nodes[op] = name
            context.outputs.update(zip(op.outputs, results, strict=False))
            if op.kind == "VariableV2":
                context.outputs[op.outputs[0], "reference"] = results[0]._replace(is_reference=True)
                read = self.node(
                    "Identity",
                    results,
                    [results[0].dtype],
                    self.unique_name(f"{name}/read"),
                    T=results[0].dtype,
                )
                context.outputs[op.outputs[0]] = read[0]

    def _annotate(self, node: Any, op: Operation, outputs: Sequence[Tensor]) -> None:
        if op.gradient_name or op.gradient_rule:
            node.attr["_gradient_op_type"].s = (op.gradient_name or "CustomGradient").encode()
        if self._adds_shapes and outputs:
            count = self.output_counts[node.name]
            shapes = [*(x.shape for x in outputs), *[TensorShape(None)] * count]
            node.attr["_output_shapes"].CopyFrom(attributes.encoded(shapes[:count]))

    def _unexported(self, op: Operation) -> list[Output]:
        inputs = [
            self.value(x)
            for x in op.inputs
            if not isinstance(x, RandomKey)
            and (not x.op.gradient_call or x in self.context.outputs)
        ]
        types = [_type_of(x) for x in op.outputs]
        return self.add("PyFunc", inputs, types, token=UNEXPORTED + op.type, Tout=types)

    def _translated(self, op: Operation) -> list[Output]:
        types = [_type_of(x) for x in op.outputs]
        if op.kind in ("Const", "Placeholder", "Parameter", "VariableV2"):
            x = op.outputs[0]
            if x.constant is not None:
                return [self.constant(x.constant, x.dtype)]
            return self.node(
                op.kind.replace("Parameter", "Placeholder"), [], types, dtype=x.dtype, shape=x.shape
            )
        if op.kind == "IsVariableInitialized":
            return saver_nodes.is_initialized(self, op.attributes["variable"])
        if op.kind in export_control_flow.RULES:
            return export_control_flow.RULES[op.kind](self, op)
        if op.kind in export_rules.RULES:
            return self._expanded(op)
        if op.kind == "Node":
            kind, settings = op.attributes["type"], op.attributes["settings"]
        elif op.kind in SIGNATURES and op.kind != "PyFunc":
            kind, settings = (
                op.kind,
                {key: op.attributes.get(key) for key in SIGNATURES[op.kind].attributes},
            )
        else:
            raise NotImplementedError
        written = op.kernel.writes if op.kernel else range(op.attributes.get("written", 0))
        inputs = [
            self.reference(x) if i in written else self.value(x) for i, x in enumerate(op.arguments)
        ]
        if not all(inputs[i].is_reference for i in written):
            raise NotImplementedError  # an imported resource variable
        return (self.add if op.attributes.get("is_typed", True) else self.node)(
            kind, inputs, types, **settings
        )

    def _expanded(self, op: Operation) -> list[Output]:
        """Runs op's rule on copies of its arguments, and writes the operations that it makes."""
        copies: dict[Tensor, Tensor] = {}

        def copy_of(x: Any) -> Any:
            if not isinstance(x, Tensor) or isinstance(x, RandomKey):
                return x
            if x not in copies:
                kind = State if isinstance(x, State) else Tensor
                own = copies[x] = kind(Operation("Placeholder", None), x.dtype, x.shape)
                own.constant, own.examples, self._stands_for[own] = x.constant, x.examples, x
            return copies[x]

        with self._scratch.as_default(), self._scratch.scopes.override(is_unlisted=True):
            made = ag.tree.leaves(export_rules.RULES[op.kind](op, *map(copy_of, op.arguments)))
        given = {x.op for x in copies.values()}
        self.write_all(needed_by((getattr(x, "op", x) for x in made), given.__contains__))
        return [self.value(x) for x in made[: len(op.outputs)] if isinstance(x, Tensor)]

    def _write_gradients(self, call: Any, stem: str) -> None:
        """The importer differentiates again. A sparse gradient is two outputs."""
        pairs = [(x, g) for x, g in zip(call.targets, call.found, strict=True) if g is not None]
        self.context.nodes[call] = stem
        if not pairs or any(isinstance(each, IndexedSlices) for each in call.weights):
            return
        is_sparse = [isinstance(g, IndexedSlices) for _, g in pairs]
        layout = {"weighted": [x is not None for x in call.weights], "sparse": is_sparse}
        tensors = [
            *call.results,
            *(x for x, _ in pairs),
            *(x for x in call.weights if x is not None),
            *call.stops,
        ]
        made = [
            x
            for _, g in pairs
            for x in ((g.values, g.indices) if isinstance(g, IndexedSlices) else [g])
        ]
        with self.within(self.context, stem), contextlib.suppress(NotImplementedError):
            types, token = [x.dtype for x in made], GRADIENTS + json.dumps(layout)
            outputs = self.add(
                "PyFunc", [*map(self.value, tensors)], types, token=token, Tout=types
            )
            for x, output in zip(made, outputs, strict=True):
                self._bind(x, output)
            for x, gradient in pairs:
                if isinstance(gradient, IndexedSlices):
                    self._bind_parts(gradient, x)

    def _bind(self, x: Tensor, output: Output) -> None:
        """Notes where a gradient is. Its operation is named once all its outputs are known."""
        op, known = x.op, self.context.outputs
        if op.gradient_call and x not in known:
            known[x], self.context.nodes[op] = output, output.node
            if all(each in known for each in op.outputs):
                self.named(
                    [known[each] for each in op.outputs], self._name_for(op), len(self.nodes)
                )
                self._annotate(self.nodes[-1], op, op.outputs)

    def _bind_parts(self, gradient: IndexedSlices, table: Tensor) -> None:
        """The first part that has indices gets all rows, and the others get none."""
        values, indices = self.value(gradient.values), self.value(gradient.indices)
        if gradient.dense_shape is not None:
            self._bind(
                gradient.dense_shape, self.add("Shape", [self.value(table)], [dtypes.int32])[0]
            )
        for part in gradient.parts:
            if part.indices is None:
                self._bind(
                    part.values, self.add("ZerosLike", [self.value(table)], [table.dtype])[0]
                )
            else:
                self._bind(part.values, values)
                self._bind(part.indices, self.add("Cast", [indices], [part.indices.dtype])[0])
            if part.counts is not None:
                sizes = (
                    []
                    if part.counts.shape.rank == 0
                    else self.add("Shape", [indices], [dtypes.int32])[0]
                )
                self._bind(
                    part.counts,
                    self.add("Fill", [sizes, part.indices is not None], [dtypes.bool])[0],
                )
            if part.indices is not None:
                values, indices = (
                    self.add("StridedSlice", [x, [0], [0], [1]], [x.dtype])[0]
                    for x in (values, indices)
                )


def graph_def_of(graph: Graph, add_shapes: bool = False) -> Any:
    return Exporter(graph, add_shapes).graph_def()


def node_def_of(op: Operation) -> Any:
    if op.name in op.graph.imported_nodes:
        return op.graph.imported_nodes[op.name]
    # A device function sees an operation that is still being built.
    is_key = op.outputs and isinstance(op.outputs[0], RandomKey)
    needs_others = op.gradient_call or is_key or op.attributes.keys() & {"construct", "array"}
    if op.graph.lists(op) and not needs_others:
        return Exporter(op.graph).node_def(op)
    inputs = [x.name.removesuffix(":0") for x in op.inputs]
    return NodeDef(name=op.name, op=op.type, input=inputs, device=op.device)


def attribute_of(op: Operation, name: str) -> Any:
    if name not in (given := node_def_of(op).attr):
        raise ValueError(
            f'the operation "{op.name}" has no attribute "{name}", only {sorted(given)}'
        )
    value = attributes.decoded(given[name])
    return given[name].s if isinstance(value, str) else value
