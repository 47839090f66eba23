"""A meta graph is a graph with its collections, and what its Saver needs."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from anygpu._messages import MetaGraphDef, VariableDef
from anygpu._printable import printable
from anygpu.tf1._graph.graph import Graph, GraphKeys, get_default_graph
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph_defs import graph_files, importer
from anygpu.tf1._graph_defs.attributes import split_name
from anygpu.tf1._models.variables import Variable

_OF_VARIABLES = re.compile(
    r"((local|trainable|model|metric|moving_average|trainable_resource)_)?variables|global_step"
)
# These describe what the importer has already built, or what it lacks.
_SKIPPED = "cond_context", "while_context", GraphKeys.QUEUE_RUNNERS, GraphKeys.SAVERS


def _variable_def(x: Variable, nodes: dict[str, Any]) -> bytes:
    is_resource, read = nodes[x.op.name].op == "VarHandleOp", f"{x.op.name}/read"
    read = f"{x.op.name}/Read/ReadVariableOp" if is_resource else read
    first = getattr(x, "initial_value", None)
    definition = VariableDef(
        variable_name=x.name,
        initializer_name=x.initializer.name,
        snapshot_name=f"{read}:0" if read in nodes else x.name,
        is_resource=is_resource,
        initial_value_name=first.name if first is not None and first.op.name in nodes else "",
        trainable=x.trainable,
    )
    return bytes(definition.SerializeToString())


def _collection_def(key: str, items: Sequence[Any], nodes: dict[str, Any]) -> dict[str, Any] | None:
    """Returns None for items that have no stored form."""
    if _OF_VARIABLES.fullmatch(key) and all(
        isinstance(x, Variable) and x.initializer for x in items
    ):
        return {
            "bytes_list": {"value": [_variable_def(x, nodes) for x in items if x.op.name in nodes]}
        }
    if all(isinstance(x, Tensor | Operation) for x in items):
        return {"node_list": {"value": [x.name for x in items if split_name(x.name)[0] in nodes]}}
    if all(isinstance(x, str | bytes) for x in items):
        return {"bytes_list": {"value": [x.encode() if isinstance(x, str) else x for x in items]}}
    for field, kind in ("int64_list", numbers.Integral), ("float_list", numbers.Real):
        if all(isinstance(x, kind) for x in items):
            return {field: {"value": list(items)}}
    return None


def export_meta_graph(
    filename: Any = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Sequence[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> Any:
    """Attributes that have their default value are mostly left out anyway."""
    if export_scope or save_debug_info:
        raise NotImplementedError(
            "export_meta_graph takes neither export_scope nor save_debug_info"
        )
    graph = graph or get_default_graph()
    if graph_def is None:
        savers = graph.savers
        try:
            graph.savers = [
                x for x in savers if not clear_extraneous_savers or x.saver_def == saver_def
            ]
            graph_def = graph.as_graph_def(add_shapes=True)
        finally:
            graph.savers = savers
    nodes = {node.name: node for node in graph_def.node}
    keys = [
        key
        for key in (graph.get_all_collection_keys() if collection_list is None else collection_list)
        if key[:1] != "_"
    ]
    collections = {
        key: _collection_def(key, items, nodes)
        for key in keys
        if (items := graph.get_collection(key))
    }
    meta_graph = MetaGraphDef(
        meta_info_def=meta_info_def,
        graph_def=graph_def,
        saver_def=saver_def,
        collection_def={key: each for key, each in collections.items() if each is not None},
    )
    meta_graph.meta_info_def.tensorflow_version = "1.14.0"
    for node in meta_graph.graph_def.node if clear_devices else ():
        node.device = ""
    if filename:
        graph_files.write(meta_graph, filename, as_text)
    return meta_graph


def _variable(serialized: bytes, prefix: str, key: str) -> Any:
    graph, definition = get_default_graph(), VariableDef.FromString(serialized)
    x = graph.as_graph_element(prefix + definition.variable_name)
    x.initializer = graph.as_graph_element(prefix + split_name(definition.initializer_name)[0])
    if definition.initial_value_name:
        x.initial_value = graph.as_graph_element(prefix + definition.initial_value_name)
    x.trainable = (
        getattr(x, "trainable", False)
        or definition.trainable
        or key == GraphKeys.TRAINABLE_VARIABLES
    )
    return x


def import_graph_and_collections(
    meta_graph: Any, clear_devices: bool, import_scope: str | None, input_map: Any = None
) -> str:
    """Returns the prefix of the new names."""
    if not meta_graph.graph_def.node:
        raise ValueError(
            "this is no meta graph, or an empty one; for a frozen graph use tf.import_graph_def"
        )
    definition, graph = meta_graph.graph_def, get_default_graph()
    if clear_devices:
        definition = type(definition).FromString(definition.SerializeToString())
        for node in definition.node:
            node.device = ""
    prefix = importer.import_nodes(definition, input_map, import_scope)
    for key, collection in sorted(meta_graph.collection_def.items()):
        if (kind := collection.WhichOneof("kind")) is None or key in _SKIPPED:
            continue
        items = list(getattr(collection, kind).value)
        try:
            if kind == "node_list":
                items = [graph.as_graph_element(prefix + name) for name in items]
            elif kind == "bytes_list" and _OF_VARIABLES.fullmatch(key):
                items = [_variable(each, prefix, key) for each in items]
        except (KeyError, DecodeError) as error:
            raise ValueError(
                printable(f'the meta graph\'s collection "{key}" is damaged: {error}')
            ) from None
        graph.get_collection_ref(key).extend(items)
    return prefix
