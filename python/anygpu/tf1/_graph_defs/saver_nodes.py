"""The nodes with which TensorFlow saves and restores variables."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from anygpu.tf1._formats import tensor_protos
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph_defs.attributes import split_name
from anygpu.tf1._graph_defs.writer import Output

if TYPE_CHECKING:
    from anygpu.tf1._graph_defs.exporter import Exporter

KINDS = """Save SaveSlices SaveV2 Restore RestoreSlice RestoreV2 ShardedFilename ShardedFilespec
    MergeV2Checkpoints"""


class Part(NamedTuple):
    """A variable of an imported graph that holds one slice of a checkpoint's tensor."""

    variable: Any
    region: tuple[slice, ...]
    whole_shape: list[int]


def is_initialized(exporter: "Exporter", variable: Tensor) -> list[Output]:
    if not (reference := exporter.reference(variable)).is_reference:
        return exporter.node("VarIsInitializedOp", [reference], [dtypes.bool])
    return exporter.node("IsVariableInitialized", [reference], [dtypes.bool], dtype=variable.dtype)


def write(exporter: "Exporter", saver: Any) -> None:
    definition, variables = saver.saver_def, saver._variables
    types, scope = (
        [x.dtype for x in variables.values()],
        definition.restore_op_name.rpartition("/")[0],
    )
    with exporter.within(exporter.context, scope):
        prefix = exporter.constant("model", name=split_name(definition.filename_tensor_name)[0])
        keys = [
            prefix,
            exporter.constant(list(variables)),
            exporter.constant([""] * len(variables)),
        ]
        exporter.node("SaveV2", [*keys, *map(exporter.value, variables.values())], [], dtypes=types)
        name, saving = split_name(definition.save_tensor_name)[0], exporter.nodes[-1].name
        exporter.node("Identity", [prefix], [dtypes.string], name, [saving], T=dtypes.string)
        assignments = []
        for x, value in zip(
            variables.values(), exporter.node("RestoreV2", keys, types, dtypes=types), strict=True
        ):
            if (reference := exporter.reference(x)).is_reference:
                exporter.node("Assign", [reference, value], [x.dtype], T=x.dtype)
            else:
                exporter.node("AssignVariableOp", [reference, value], [], dtype=x.dtype)
            assignments.append(exporter.nodes[-1].name)
        exporter.node("NoOp", [], [], definition.restore_op_name, assignments)


def _part(variable: Any, text: str) -> Part:
    """`text` has the whole shape and then the slice, as in "10 4 5,5:-"."""
    if not (found := re.fullmatch(r"((?:\d+ )+)((?:\d+,\d+|-)(?::(?:\d+,\d+|-))*)", text)):
        raise ValueError(f"{text!r} is no slice of a variable")
    bounds = ([] if each == "-" else [*map(int, each.split(","))] for each in found[2].split(":"))
    shape = [*map(int, found[1].split())]
    region = (slice(x[0], sum(x)) if x else slice(0, n) for x, n in zip(bounds, shape, strict=True))
    return Part(variable, tuple(region), shape)


def restored_by(restore_op: str, graph: Any) -> dict[str, Any]:
    """Maps the checkpoint's names to the imported variables, or lists of Parts, that get them."""
    nodes: Mapping[str, Any] = graph.imported_nodes

    def source(reference: str) -> tuple[Any, int]:
        name, index = split_name(reference)
        return (
            source(nodes[name].input[0])
            if nodes[name].op in ("Identity", "Reshape")
            else (nodes[name], index or 0)
        )

    def text(reference: str, index: int) -> str:
        return str(
            tensor_protos.make_ndarray(source(reference)[0].attr["value"].tensor)
            .flat[index]
            .decode()
        )

    found: dict[str, Any] = {}
    waiting = [restore_op]
    for name in waiting:
        if (node := nodes[name]).op == "NoOp":
            waiting += {split_name(each)[0] for each in node.input}.difference(waiting)
        elif node.op in ("Assign", "AssignVariableOp"):
            (reader, index), variable = (
                source(node.input[1]),
                graph.get_operation_by_name(node.input[0]).outputs[0],
            )
            key, region = (
                text(reader.input[1], index),
                "" if reader.op == "Restore" else text(reader.input[2], index),
            )
            found[key] = [*found.get(key, ()), _part(variable, region)] if region else variable
        else:
            raise NotImplementedError(f"the saver also restores with {node.op}, which anygpu lacks")
    return found
