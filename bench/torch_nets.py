"""Makes a net's PyTorch module."""

import torch
from net_builder import BatchNorm, Convolution, Dense, Dropout, Layer, Net, Pooling
from torch import fx, nn


def module_of(layer: Layer) -> nn.Module:
    x = layer.bottoms[0]
    match layer.operation:
        case Convolution(outputs, size, stride, pad, groups, bias):
            return nn.Conv2d(x.channels, outputs, size, stride, pad, groups=groups, bias=bias)
        case Dense(outputs):
            return nn.Sequential(nn.Flatten(), nn.Linear(x.channels * x.side**2, outputs))
        case BatchNorm(epsilon):
            return nn.BatchNorm2d(x.channels, epsilon)
        case Pooling(kind, size, stride, pad, rounds_up):
            pool = nn.MaxPool2d if kind == "MAX" else nn.AvgPool2d
            return pool(size, stride, pad, ceil_mode=rounds_up)
        case Dropout(ratio):
            return nn.Dropout(ratio)
        case "ReLU":
            return nn.ReLU(inplace=True)
        case "ReLU6":
            return nn.ReLU6(inplace=True)
        case "GlobalAverage":
            return nn.AdaptiveAvgPool2d(1)
    raise ValueError(f"{layer.operation} is a function, not a module")


def make_module(net: Net) -> nn.Module:
    """Its submodules are named after the layers.

    Like a forward() written by hand, the code that fx generates drops each tensor after its last
    use. A loop over the layers would cost PyTorch memory and time.
    """
    graph = fx.Graph()
    modules = {}
    tops = {net.images: graph.placeholder("images")}
    for layer in net.layers:
        bottoms = tuple(tops[bottom] for bottom in layer.bottoms)
        if layer.operation == "Sum":
            tops[layer.top] = graph.call_function(torch.add, bottoms)
        elif layer.operation == "Concat":
            tops[layer.top] = graph.call_function(torch.cat, (bottoms, 1))
        else:
            modules[layer.name] = module_of(layer)
            tops[layer.top] = graph.call_module(layer.name, bottoms)
    graph.output(tops[net.scores])
    return fx.GraphModule(modules, graph)
