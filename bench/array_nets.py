#!/usr/bin/env python3
"""Times a net's training step written with arrays and `jit`, beside the step of `anygpu time`.

It needs the anygpu package.
"""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anygpu as ag
from cases import MOMENTUM, PRECISIONS, WEIGHT_DECAY, Case
from net_builder import BatchNorm, Convolution, Dense, Layer, Net, Pooling
from nets import make_net
from our_side import Anygpu

Arrays = dict[str, list[ag.Array]]  # by layer

NETS = "lenet", "resnet18", "resnet50"
RATE = 1e-6
BLOCK_SECONDS = 0.3


def first_weights(layer: Layer) -> list[ag.Array]:
    bottom = layer.bottoms[0]
    match layer.operation:
        case Convolution(outputs, size, groups=groups, bias=has_bias):
            shape: tuple[int, ...] = size, size, bottom.channels // groups, outputs
        case Dense(outputs):
            shape, has_bias = (bottom.channels * bottom.side**2, outputs), True
        case BatchNorm():
            return [ag.ones(bottom.channels), ag.zeros(bottom.channels)]
        case _:
            return []
    weights = ag.random.normal(0, math.sqrt(2 / math.prod(shape[:-1])), shape)
    return [weights, ag.zeros(outputs)] if has_bias else [weights]


def apply(
    layer: Layer, inputs: list[ag.Array], weights: list[ag.Array], moments: Arrays
) -> ag.Array:
    x = inputs[0]
    match layer.operation:
        case Convolution(stride=stride, pad=pad, groups=groups, bias=has_bias):
            y = ag.nn.conv(x, weights[0], stride, pad, groups=groups)
            return y + weights[1] if has_bias else y
        case Dense():
            return x.reshape(len(x), -1) @ weights[0] + weights[1]
        case BatchNorm(epsilon):
            y, *moments[layer.name] = ag.nn.batch_norm(x, epsilon)
            return y * weights[0] + weights[1]
        case Pooling("MAX", size, stride, pad, rounds_up=False):
            return ag.nn.max_pool(x, size, stride, pad)
        case "ReLU":
            return ag.nn.relu(x)
        case "Sum":
            return x + inputs[1]
        case "GlobalAverage":
            return x.mean((1, 2))
    raise NotImplementedError(layer.operation)


def make_step(net: Net, case: Case) -> Callable[[], ag.Array]:
    def loss(weights: Arrays, images: ag.Array, labels: ag.Array) -> tuple[ag.Array, Arrays]:
        blobs, moments = {net.images.name: images}, Arrays()
        for layer in net.layers:
            inputs = [blobs[each.name] for each in layer.bottoms]
            blobs[layer.name] = apply(layer, inputs, weights[layer.name], moments)
        return ag.nn.cross_entropy(blobs[net.scores.name], labels).mean(), moments

    @ag.jit(precision=case.precision)
    def step(weights: Arrays, history: Arrays, averages: Arrays, *batch: ag.Array) -> ag.Array:
        (value, moments), gradients = ag.value_and_grad(loss, has_aux=True)(weights, *batch)
        leaves = map(ag.tree.leaves, (weights, history, gradients))
        for weight, velocity, gradient in zip(*leaves, strict=True):
            velocity[...] = MOMENTUM * velocity + RATE * (gradient + WEIGHT_DECAY * weight)
            weight -= velocity
        for average, moment in zip(*map(ag.tree.leaves, (averages, moments)), strict=True):
            average += 0.1 * (moment - average)
        return ag.asarray(value)

    weights = {layer.name: first_weights(layer) for layer in net.layers}
    history = ag.tree.map(ag.zeros_like, weights)
    norms = [layer.name for layer in net.layers if isinstance(layer.operation, BatchNorm)]
    averages = ag.tree.map(ag.zeros_like, {name: weights[name] for name in norms})
    images = ag.random.randn(case.batch, net.images.side, net.images.side, net.images.channels)
    labels = ag.random.randint(0, net.scores.channels, case.batch)
    return lambda: step(weights, history, averages, images, labels)


def step_ms(step: Callable[[], ag.Array], steps: int) -> float:
    step().item()
    start = time.perf_counter()
    for _ in range(steps):
        loss = step()
    if not math.isfinite(loss.item()):
        raise ArithmeticError("the loss is not finite")
    return (time.perf_counter() - start) / steps * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--net", choices=NETS, default="resnet50")
    add("--batch", type=int, default=64)
    add("--precisions", nargs="+", choices=PRECISIONS, default=["fp32", "bf16"])
    add("--rounds", type=int, default=3, help="turns of each side (default: 3)")
    add("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build/release")
    add("--device", default="gpu", help="as for anygpu (default: gpu)")
    arguments = parser.parse_args()
    ag.set_default_device(arguments.device)
    print(ag.default_device().name)
    with tempfile.TemporaryDirectory() as folder:
        program = Anygpu(arguments.build, arguments.device, Path(folder))
        for precision in arguments.precisions:
            case = Case(arguments.net, arguments.batch, precision)
            step = make_step(make_net(case.net), case)
            steps = int(BLOCK_SECONDS * 1e3 / step_ms(step, 2)) + 1
            rounds = [
                (step_ms(step, 5 * steps), float(program.time(case, steps)["step_ms"]))
                for _ in range(arguments.rounds)
            ]
            arrays, caffe = (statistics.median(each) for each in zip(*rounds, strict=True))
            print(
                f"{case}: arrays {arrays:.3f} ms, time {caffe:.3f} ms, ratio {arrays / caffe:.3f}"
            )


if __name__ == "__main__":
    main()
