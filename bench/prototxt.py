"""Writes a net in Caffe's text format."""

from collections.abc import Iterator, Sequence

from net_builder import BatchNorm, Convolution, Dense, Dropout, Layer, Net, Operation, Pooling

PLAIN_LAYERS = {
    "ReLU": ("ReLU", ""),
    "ReLU6": ("ReLU6", ""),
    "Sum": ("Eltwise", ""),
    "Concat": ("Concat", ""),
    "GlobalAverage": ("Pooling", "pooling_param { pool: AVE global_pooling: true }"),
}


def scale_name(batch_norm: Layer) -> str:
    """Caffe keeps a batch norm's learned scale and bias in a layer of their own."""
    return f"{batch_norm.name}_scale"


def layer_text(
    name: str, kind: str, bottoms: Sequence[str], tops: Sequence[str], options: str = ""
) -> str:
    fields = [f'name: "{name}"', f'type: "{kind}"']
    fields += [f'bottom: "{bottom}"' for bottom in bottoms]
    fields += [f'top: "{top}"' for top in tops]
    head = " ".join(fields)
    return f"layer {{\n  {head}\n  {options}\n}}\n" if options else f"layer {{ {head} }}\n"


def type_and_options(operation: Operation) -> tuple[str, str]:
    match operation:
        case Convolution(outputs, size, stride, pad, groups, bias):
            return "Convolution", (
                f"convolution_param {{ num_output: {outputs} kernel_size: {size} stride: {stride} "
                f"pad: {pad} group: {groups} bias_term: {str(bias).lower()} "
                'weight_filler { type: "msra" } }'
            )
        case Dense(outputs):
            return "InnerProduct", (
                f"inner_product_param {{ num_output: {outputs} "
                'weight_filler { type: "xavier" } }'
            )
        case BatchNorm(epsilon):
            return "BatchNorm", f"batch_norm_param {{ eps: {epsilon} }}"
        case Pooling(kind, size, stride, pad, rounds_up):
            return "Pooling", (
                f"pooling_param {{ pool: {kind} kernel_size: {size} stride: {stride} pad: {pad} "
                f"round_mode: {'CEIL' if rounds_up else 'FLOOR'} }}"
            )
        case Dropout(ratio):
            return "Dropout", f"dropout_param {{ dropout_ratio: {ratio} }}"
        case _:
            return PLAIN_LAYERS[operation]


def layer_texts(net: Net) -> Iterator[str]:
    for layer in net.layers:
        kind, options = type_and_options(layer.operation)
        top = [layer.name]
        yield layer_text(layer.name, kind, [bottom.name for bottom in layer.bottoms], top, options)
        if isinstance(layer.operation, BatchNorm):
            yield layer_text(
                scale_name(layer), "Scale", top, top, "scale_param { bias_term: true }"
            )
    yield layer_text("loss", "SoftmaxWithLoss", [net.scores.name, "label"], ["loss"])


def input_layer(net: Net, batch: int) -> str:
    images = [batch, net.images.channels, net.images.side, net.images.side]
    shapes = f"input_param {{ shape {{ dim: {images} }} shape {{ dim: {batch} }} }}"
    return layer_text("input", "Input", [], [net.images.name, "label"], shapes)


def prototxt(net: Net, data_layers: str) -> str:
    """`data_layers` has to give the net's images and "label"."""
    return f'name: "{net.name}"\n{data_layers}{"".join(layer_texts(net))}'
