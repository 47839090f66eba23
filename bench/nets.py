#!/usr/bin/env python3
"""Writes one of the benchmark's nets as a prototxt.

lenet and cifar_quick are shaped like Caffe's examples. The others are as torchvision defines them.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from net_builder import BatchNorm, Blob, Dropout, Net, Plain
from prototxt import input_layer, prototxt

IMAGENET_CLASSES = 1000


def lenet(net: Net) -> None:
    x = net.pooling("pool1", net.convolution("conv1", net.images, 20, 5), "MAX", 2, 2)
    x = net.pooling("pool2", net.convolution("conv2", x, 50, 5), "MAX", 2, 2)
    x = net.apply("relu1", "ReLU", net.dense("dense1", x, 500))
    net.dense("scores", x, 10)


def cifar_quick(net: Net) -> None:
    x = net.convolution("conv1", net.images, 32, 5, pad=2)
    x = net.apply("relu1", "ReLU", net.pooling("pool1", x, "MAX", 3, 2, rounds_up=True))
    for stage, channels in ((2, 32), (3, 64)):
        x = net.convolution(f"conv{stage}", x, channels, 5, pad=2)
        x = net.apply(f"relu{stage}", "ReLU", x)
        x = net.pooling(f"pool{stage}", x, "AVE", 3, 2, rounds_up=True)
    net.dense("scores", net.dense("dense1", x, 64), 10)


def normalized_convolution(
    net: Net,
    name: str,
    x: Blob,
    outputs: int,
    size: int,
    activation: Plain | None,
    *,
    stride: int = 1,
    groups: int = 1,
    epsilon: float = 1e-5,
) -> Blob:
    x = net.convolution(
        name, x, outputs, size, stride=stride, pad=size // 2, groups=groups, bias=False
    )
    x = net.apply(f"{name}_bn", BatchNorm(epsilon), x)
    return net.apply(f"{name}_relu", activation, x) if activation else x


def basic_branch(net: Net, name: str, x: Blob, width: int, stride: int) -> Blob:
    x = normalized_convolution(net, f"{name}_conv1", x, width, 3, "ReLU", stride=stride)
    return normalized_convolution(net, f"{name}_conv2", x, width, 3, None)


def bottleneck_branch(net: Net, name: str, x: Blob, width: int, stride: int) -> Blob:
    x = normalized_convolution(net, f"{name}_conv1", x, width, 1, "ReLU")
    x = normalized_convolution(net, f"{name}_conv2", x, width, 3, "ReLU", stride=stride)
    return normalized_convolution(net, f"{name}_conv3", x, 4 * width, 1, None)


def resnet(
    net: Net, branch: Callable[[Net, str, Blob, int, int], Blob], blocks: Sequence[int]
) -> None:
    x = normalized_convolution(net, "conv1", net.images, 64, 7, "ReLU", stride=2)
    x = net.pooling("pool1", x, "MAX", 3, 2, pad=1)
    for stage, count in enumerate(blocks):
        for block in range(count):
            name = f"res{stage + 2}{'abcdef'[block]}"
            stride = 2 if stage > 0 and block == 0 else 1
            y = branch(net, name, x, 64 << stage, stride)
            if stride > 1 or y.channels != x.channels:
                x = normalized_convolution(
                    net, f"{name}_shortcut", x, y.channels, 1, None, stride=stride
                )
            x = net.apply(f"{name}_relu", "ReLU", net.apply(name, "Sum", y, x))
    net.dense("scores", net.global_average("pool5", x), IMAGENET_CLASSES)


def resnet18(net: Net) -> None:
    resnet(net, basic_branch, (2, 2, 2, 2))


def resnet50(net: Net) -> None:
    resnet(net, bottleneck_branch, (3, 4, 6, 3))


def inverted_residual(
    net: Net, name: str, x: Blob, expansion: int, outputs: int, stride: int
) -> Blob:
    y, width = x, x.channels * expansion
    if expansion > 1:
        y = normalized_convolution(net, f"{name}_expand", y, width, 1, "ReLU6")
    y = normalized_convolution(
        net, f"{name}_depthwise", y, width, 3, "ReLU6", stride=stride, groups=width
    )
    y = normalized_convolution(net, f"{name}_project", y, outputs, 1, None)
    return net.apply(name, "Sum", x, y) if stride == 1 and outputs == x.channels else y


def mobilenet_v2(net: Net) -> None:
    stages = (  # expansion, channels, blocks, the first block's stride
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    x = normalized_convolution(net, "conv1", net.images, 32, 3, "ReLU6", stride=2)
    for stage, (expansion, channels, blocks, stride) in enumerate(stages, start=1):
        for block in range(blocks):
            name = f"block{stage}{'abcd'[block]}"
            x = inverted_residual(net, name, x, expansion, channels, 1 if block else stride)
    x = normalized_convolution(net, "conv2", x, 1280, 1, "ReLU6")
    x = net.apply("dropout", Dropout(0.2), net.global_average("pool", x))
    net.dense("scores", x, IMAGENET_CLASSES)


def vgg16(net: Net) -> None:
    x = net.images
    for stage, (channels, count) in enumerate(((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)), 1):
        for index in range(1, count + 1):
            x = net.convolution(f"conv{stage}_{index}", x, channels, 3, pad=1)
            x = net.apply(f"relu{stage}_{index}", "ReLU", x)
        x = net.pooling(f"pool{stage}", x, "MAX", 2, 2)
    for stage in (6, 7):
        x = net.apply(f"relu{stage}", "ReLU", net.dense(f"dense{stage}", x, 4096))
        x = net.apply(f"dropout{stage}", Dropout(0.5), x)
    net.dense("scores", x, IMAGENET_CLASSES)


def googlenet(net: Net) -> None:
    def convolution(name: str, x: Blob, outputs: int, size: int, stride: int = 1) -> Blob:
        return normalized_convolution(
            net, name, x, outputs, size, "ReLU", stride=stride, epsilon=1e-3
        )

    def inception(name: str, x: Blob, *widths: int) -> Blob:
        direct, reduced_a, wide_a, reduced_b, wide_b, pooled = widths
        branches = [convolution(f"{name}_1x1", x, direct, 1)]
        # The paper's second filter is 5x5, but torchvision's is 3x3.
        for part, reduced, wide in (("a", reduced_a, wide_a), ("b", reduced_b, wide_b)):
            y = convolution(f"{name}_reduce_{part}", x, reduced, 1)
            branches.append(convolution(f"{name}_3x3_{part}", y, wide, 3))
        y = net.pooling(f"{name}_pool", x, "MAX", 3, 1, pad=1, rounds_up=True)
        return net.concat(name, *branches, convolution(f"{name}_project", y, pooled, 1))

    x = convolution("conv1", net.images, 64, 7, stride=2)
    x = net.pooling("pool1", x, "MAX", 3, 2, rounds_up=True)
    x = convolution("conv3", convolution("conv2", x, 64, 1), 192, 3)
    x = net.pooling("pool2", x, "MAX", 3, 2, rounds_up=True)
    x = inception("inception3a", x, 64, 96, 128, 16, 32, 32)
    x = inception("inception3b", x, 128, 128, 192, 32, 96, 64)
    x = net.pooling("pool3", x, "MAX", 3, 2, rounds_up=True)
    x = inception("inception4a", x, 192, 96, 208, 16, 48, 64)
    x = inception("inception4b", x, 160, 112, 224, 24, 64, 64)
    x = inception("inception4c", x, 128, 128, 256, 24, 64, 64)
    x = inception("inception4d", x, 112, 144, 288, 32, 64, 64)
    x = inception("inception4e", x, 256, 160, 320, 32, 128, 128)
    x = net.pooling("pool4", x, "MAX", 2, 2, rounds_up=True)
    x = inception("inception5a", x, 256, 160, 320, 32, 128, 128)
    x = inception("inception5b", x, 384, 192, 384, 48, 128, 128)
    x = net.apply("dropout", Dropout(0.2), net.global_average("pool5", x))
    net.dense("scores", x, IMAGENET_CLASSES)


@dataclass(frozen=True)
class Architecture:
    add_layers: Callable[[Net], None]
    channels: int = 3
    side: int = 224
    usual_batch: int = 64


ARCHITECTURES = {
    "lenet": Architecture(lenet, channels=1, side=28),
    "cifar_quick": Architecture(cifar_quick, side=32, usual_batch=100),
    "resnet18": Architecture(resnet18),
    "resnet50": Architecture(resnet50),
    "mobilenet_v2": Architecture(mobilenet_v2),
    "vgg16": Architecture(vgg16),
    "googlenet": Architecture(googlenet),
}


def make_net(name: str) -> Net:
    architecture = ARCHITECTURES[name]
    net = Net(name, Blob("data", architecture.channels, architecture.side))
    architecture.add_layers(net)
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", choices=ARCHITECTURES)
    parser.add_argument("--batch", type=int, help="default: 64, and 100 for cifar_quick")
    parser.add_argument("-o", "--output", type=Path, help="default: standard output")
    arguments = parser.parse_args()
    if arguments.batch is not None and arguments.batch < 1:
        parser.error("--batch must be at least 1")
    net = make_net(arguments.net)
    text = prototxt(net, input_layer(net, arguments.batch or ARCHITECTURES[net.name].usual_batch))
    if arguments.output:
        arguments.output.write_text(text)
    else:
        sys.stdout.write(text)


if __name__ == "__main__":
    main()
