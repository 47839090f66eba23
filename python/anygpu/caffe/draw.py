"""Draws a NetParameter with Graphviz, whose program `dot` must be installed."""

import json
from pathlib import Path
from typing import Any

from anygpu._front_ends import needing
from anygpu.caffe.proto import caffe_pb2

with needing("caffe"):
    import pydot

_CONVOLUTIONS = "Convolution", "Deconvolution"
_COLORS = dict.fromkeys(_CONVOLUTIONS, "salmon") | {"Pooling": "orange", "InnerProduct": "plum"}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def choose_color_by_layertype(layertype: str) -> str:
    return _COLORS.get(layertype, "lightskyblue")


def get_pooling_types_dict() -> dict[int, str]:
    return {number: name for name, number in caffe_pb2.PoolingParameter.PoolMethod.items()}


def get_edge_label(layer: Any) -> str:
    """Returns the size of the layer's top, where its options tell."""
    if layer.type == "Data":
        return f"Batch {layer.data_param.batch_size}"
    if layer.type == "InnerProduct":
        return str(layer.inner_product_param.num_output)
    return str(layer.convolution_param.num_output) if layer.type in _CONVOLUTIONS else '""'


def get_layer_label(layer: Any, rankdir: str, display_lrm: bool = False) -> str:
    """Returns the layer's name, type and window, quoted for Graphviz."""
    kind, window = layer.type, None
    if kind == "Pooling":
        options = layer.pooling_param
        kind += f" {get_pooling_types_dict()[options.pool]}"
        window = options.kernel_size, options.stride, options.pad
    elif kind in _CONVOLUTIONS:
        options = layer.convolution_param
        window = [*options.kernel_size, 1][0], [*options.stride, 1][0], [*options.pad, 0][0]
    lines = [layer.name, f"({kind})"]
    if window:
        lines += map("{}: {}".format, ("kernel size", "stride", "pad"), window)
    if display_lrm and layer.param:
        lines.append("lr mult: " + ", ".join(f"{each.lr_mult:g}" for each in layer.param))
    return _quoted((" " if rankdir in ("TB", "BT") else "\n").join(lines))


def _is_in_phase(layer: Any, phase: int | None) -> bool:
    if phase is None:
        return True
    if layer.include:
        return any(rule.phase == phase or not rule.HasField("phase") for rule in layer.include)
    return not any(rule.HasField("phase") and rule.phase == phase for rule in layer.exclude)


def get_pydot_graph(
    caffe_net: Any,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> Any:
    """Returns a graph of boxes for layers and octagons for blobs. `rankdir` is LR, TB, BT or RL."""
    graph = pydot.Dot(_quoted(caffe_net.name or "Net"), graph_type="digraph", rankdir=rankdir)
    blobs: dict[str, str] = {}

    def add_node(name: str, label: str, shape: str, color: str) -> str:
        graph.add_node(pydot.Node(name, label=label, shape=shape, style="filled", fillcolor=color))
        return name

    def blob(name: str) -> str:
        if name not in blobs:
            blobs[name] = add_node(f"blob{len(blobs)}", _quoted(name), "octagon", "gainsboro")
        return blobs[name]

    for index, layer in enumerate(caffe_net.layer):
        if not _is_in_phase(layer, phase):
            continue
        is_in_place = len(layer.top) == 1 and list(layer.top) == list(layer.bottom)
        color = "palegreen" if is_in_place else choose_color_by_layertype(layer.type)
        node = add_node(f"layer{index}", get_layer_label(layer, rankdir, display_lrm), "box", color)
        for name in layer.bottom:
            graph.add_edge(pydot.Edge(blob(name), node))
        for name in layer.top:
            label = get_edge_label(layer) if label_edges else '""'
            graph.add_edge(pydot.Edge(node, blob(name), label=label))
    return graph


def draw_net(
    caffe_net: Any,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """Returns the content of an image file in the format `ext`."""
    graph = get_pydot_graph(caffe_net, rankdir, phase=phase, display_lrm=display_lrm)
    return bytes(graph.create(format=ext))


def draw_net_to_file(
    caffe_net: Any,
    filename: str,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    """The file's extension chooses the format."""
    path = Path(filename)
    path.write_bytes(draw_net(caffe_net, rankdir, path.suffix[1:], phase, display_lrm))
