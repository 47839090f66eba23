"""tf.graph_util, which rewrites GraphDefs."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from anygpu._messages import GraphDef, NodeDef
from anygpu._printable import printable
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph_defs import attributes
from anygpu.tf1._graph_defs.attributes import RESOURCE, split_name
from anygpu.tf1._graph_defs.exporter import UNEXPORTED
from anygpu.tf1._system import log

_VARIABLES = "Variable", "VariableV2", "VarHandleOp"
_PASSING_HANDLES = "Identity", "Switch", "Enter"


def extract_sub_graph(graph_def: Any, dest_nodes: Sequence[str]) -> Any:
    if isinstance(dest_nodes, str):
        raise TypeError(f"dest_nodes is a list of names, such as [{dest_nodes!r}]")
    nodes, kept, waiting = {node.name: node for node in graph_def.node}, set(), list(dest_nodes)
    while waiting:
        if (name := waiting.pop()) not in nodes:
            raise AssertionError(
                printable(f"{name} is not in graph; name nodes, without an index such as :0")
            )
        if name not in kept:
            kept.add(name)
            places = nodes[name].attr["_class"].list.s if "_class" in nodes[name].attr else ()
            waiting += [split_name(each)[0] for each in nodes[name].input]
            waiting += [x for each in places if (x := each.decode().removeprefix("loc:@")) in nodes]
    chosen = [node for node in graph_def.node if node.name in kept]
    return GraphDef(node=chosen, library=graph_def.library, versions=graph_def.versions)


def _node(model: Any, kind: str, inputs: Sequence[str], name: str = "", /, **settings: Any) -> Any:
    given = {key: attributes.encoded(value) for key, value in settings.items()}
    return NodeDef(name=name or model.name, op=kind, input=inputs, attr=given)


def _reading_constant(node: Any, dtype: dtypes.DType) -> list[Any]:
    """Rewrites a node whose first input was a resource variable's handle."""
    if node.op == "ReadVariableOp":
        return [_node(node, "Identity", node.input, T=dtype)]
    if node.op == "ResourceGather":
        axis = _node(
            node, "Const", [], f"{node.name}/axis", **attributes.of_constant(0, dtypes.int32)
        )
        types = {
            "Tparams": dtype,
            "Tindices": attributes.decoded(node.attr["Tindices"]),
            "Taxis": dtypes.int32,
        }
        return [
            axis,
            _node(node, "GatherV2", [*node.input[:2], axis.name, *node.input[2:]], **types),
        ]
    if node.op not in _PASSING_HANDLES:
        raise ValueError(
            printable(f'cannot freeze a variable that the {node.op} "{node.name}" uses')
        )
    node.attr["T"].type = dtype.as_datatype_enum
    node.attr.pop("_output_shapes", None)
    return [node]


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Sequence[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Any:
    def is_frozen(node: Any) -> bool:
        is_listed = variable_names_whitelist is None or node.name in variable_names_whitelist
        return (
            node.op in _VARIABLES
            and is_listed
            and node.name not in (variable_names_blacklist or ())
        )

    def handle_behind(node: Any) -> Any:
        while node.input and (node := nodes[split_name(node.input[0])[0]]).op in _PASSING_HANDLES:
            if node.attr["T"].type != RESOURCE:
                return None
        return node if node.op == "VarHandleOp" else None

    needed = extract_sub_graph(input_graph_def, output_node_names)
    nodes = {node.name: node for node in needed.node}
    values = sess.run({name: f"{name}:0" for name, node in nodes.items() if is_frozen(node)})
    handles = {name: handle_behind(node) for name, node in nodes.items() if node.input}
    frozen = GraphDef(library=needed.library, versions=needed.versions)
    for name, node in nodes.items():
        if name in values:
            dtype = dtypes.as_dtype(node.attr["dtype"].type)
            frozen.node.append(
                _node(
                    node,
                    "Const",
                    [],
                    **attributes.of_constant(host_array(values[name], dtype), dtype),
                )
            )
        elif (handle := handles.get(name)) is not None and handle.name in values:
            frozen.node.extend(_reading_constant(node, dtypes.as_dtype(handle.attr["dtype"].type)))
        else:
            frozen.node.append(node)
        if node.op == "PyFunc" and (token := attributes.decoded(node.attr["token"])).startswith(
            UNEXPORTED
        ):
            log.warning(
                "%s",
                printable(
                    f'anygpu cannot export the {token.removeprefix(UNEXPORTED)} "{name}", so feed '
                    "its outputs"
                ),
            )
    log.info("Froze %d variables.", len(values))
    return frozen


def remove_training_nodes(input_graph: Any, protected_nodes: Collection[str] | None = None) -> Any:
    """Splices out Identity and CheckNumerics, unless they take part in control flow."""
    nodes = {node.name: node for node in input_graph.node}
    waited_for = {
        each[1:] for node in input_graph.node for each in node.input if each.startswith("^")
    }
    kept = waited_for.union(protected_nodes or ())
    spliced = {
        name: node.input[0]
        for name, node in nodes.items()
        if node.op in ("Identity", "CheckNumerics") and name not in kept and len(node.input) == 1
    }
    result = GraphDef(
        node=[x for x in input_graph.node if x.name not in spliced], versions=input_graph.versions
    )
    for node in result.node:
        for i in range(len(node.input)):
            for _ in spliced:
                if (source := re.sub(r":0$", "", node.input[i])) not in spliced:
                    break
                node.input[i] = spliced[source]
    return result
