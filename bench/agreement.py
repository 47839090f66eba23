"""Checks that anygpu's loss and gradients agree with PyTorch's, from the same weights and data.

No fixed tolerance would do. A rounding error flips some ReLUs, and each flip changes the gradient
of every earlier layer, so the error grows with the depth. Both sides are therefore compared with
PyTorch in float64, and anygpu's error may be about twice PyTorch's own at the same precision.
"""

import copy
import math
import statistics
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from caffemodel import Array, read_weights, write_weights
from cases import WEIGHT_DECAY
from net_builder import BatchNorm, Dropout, Net
from nets import make_net
from our_side import Anygpu
from prototxt import layer_text, prototxt, scale_name
from torch import nn
from torch_device import LOSS_SCALE, autocast, set_precision
from torch_nets import make_module

TIMES_PYTORCHS_ERROR = 2

# Further relative error that is allowed. At a batch of two, one ReLU that flips here and not in
# PyTorch can change a layer's gradient by 2%.
LOSS_ALLOWANCE = {"fp32": 5e-5, "tf32": 1e-3, "fp16": 1e-3, "bf16": 1e-2}
GRADIENT_ALLOWANCE = {"fp32": 0.03, "tf32": 0.05, "fp16": 0.05, "bf16": 0.05}

# However noisy PyTorch is, a gradient of zeros must not pass.
LARGEST_GRADIENT_ERROR = 0.9

# The gradients are recovered from one update. With so high a rate, rounding the new weights loses
# none of their bits.
LEARNING_RATE = 2.0**16

Tensors = dict[str, list[torch.Tensor]]  # by the name of the Caffe layer


@dataclass(frozen=True)
class Outcome:
    loss: float
    gradients: Tensors


def without_dropout(net: Net) -> Net:
    """Turns dropout off, because the two sides draw different random numbers."""
    layers = [
        replace(layer, operation=Dropout(0)) if isinstance(layer.operation, Dropout) else layer
        for layer in net.layers
    ]
    return replace(net, layers=layers)


def parameters_of(net: Net, module: nn.Module) -> Tensors:
    children = dict(module.named_children())
    return {
        scale_name(layer) if isinstance(layer.operation, BatchNorm) else layer.name: parameters
        for layer in net.layers
        if layer.name in children and (parameters := list(children[layer.name].parameters()))
    }


def initialize(module: nn.Module) -> None:
    """Uses positive biases, which leave fewer inputs of ReLUs near zero.

    With the usual initialization, a deep net's 16-bit gradients are mostly noise that hides faults.
    """
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            nn.init.uniform_(part.weight, 0.5, 1)
            nn.init.uniform_(part.bias, 1.5, 2.5)
        elif isinstance(part, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(part.weight)


def stored_data_layer(top: str, shape: torch.Size) -> str:
    """Returns layers that read a blob from the weights file, as ones times a frozen scale."""
    ones = f"{top}_ones"
    filled = f"dummy_data_param {{ shape {{ dim: {list(shape)} }} data_filler {{ value: 1 }} }}"
    stored = "param { lr_mult: 0 } scale_param { axis: 0 num_axes: -1 }"
    source = layer_text(ones, "DummyData", [], [ones], filled)
    return source + layer_text(top, "Scale", [ones], [top], stored)


def array_of(tensor: torch.Tensor) -> Array:
    return Array(tuple(tensor.shape), tensor.detach().float().numpy().tobytes())


class Problem:
    """A net with its weights and one batch, on the host and in Caffe's files."""

    def __init__(self, name: str, batch: int, folder: Path) -> None:
        torch.manual_seed(1)
        self.net = without_dropout(make_net(name))
        self.module = make_module(self.net)
        initialize(self.module)
        side = self.net.images.side
        self.images = torch.randn(batch, self.net.images.channels, side, side)
        # Up to 256, every precision holds whole numbers exactly.
        self.labels = torch.randint(min(self.net.scores.channels, 256), (batch,))

        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.model = self.folder / f"{name}.prototxt"
        self.weights = self.folder / "start.caffemodel"
        data = {self.net.images.name: self.images, "label": self.labels}
        sources = "".join(stored_data_layer(top, tensor.shape) for top, tensor in data.items())
        self.model.write_text(prototxt(self.net, sources))
        blobs = parameters_of(self.net, self.module) | {top: [x] for top, x in data.items()}
        write_weights(self.weights, {name: list(map(array_of, xs)) for name, xs in blobs.items()})

    def solve_in_anygpu(self, anygpu: Anygpu, precision: str) -> Outcome:
        prefix = self.folder / precision
        settings = f'base_lr: {LEARNING_RATE} weights: "{self.weights}" snapshot_prefix: "{prefix}"'
        loss = anygpu.first_step(self.model, precision, settings).loss
        stepped = read_weights(Path(f"{prefix}_iter_1.caffemodel"))
        for snapshot in self.folder.glob(f"{precision}_iter_1.*"):
            snapshot.unlink()  # vgg16's take a gigabyte

        def gradient(before: torch.Tensor, after_bytes: bytes) -> torch.Tensor:
            after = torch.frombuffer(bytearray(after_bytes), dtype=torch.float32).view_as(before)
            return (before.detach() - after) / LEARNING_RATE - WEIGHT_DECAY * before.detach()

        return Outcome(
            loss,
            {
                name: [gradient(*pair) for pair in zip(weights, stepped[name], strict=True)]
                for name, weights in parameters_of(self.net, self.module).items()
            },
        )

    def solve_in_pytorch(self, device: torch.device, precision: str) -> Outcome:
        """`precision` may also be fp64."""
        set_precision(device, precision)
        dtype = torch.float64 if precision == "fp64" else torch.float32
        module = copy.deepcopy(self.module).to(device, dtype)
        with autocast(device, precision):
            scores = module(self.images.to(device, dtype))
            loss = nn.functional.cross_entropy(scores, self.labels.to(device))
        (loss * LOSS_SCALE).backward()
        gradients = {
            name: [(weight.grad / LOSS_SCALE).float().cpu() for weight in weights]
            for name, weights in parameters_of(self.net, module).items()
        }
        torch.cuda.empty_cache()
        return Outcome(loss.item(), gradients)


def gradient_errors(outcome: Outcome, exact: Outcome) -> dict[str, float]:
    """Returns each gradient's relative error, which is infinite for a NaN."""

    def size(x: torch.Tensor) -> float:
        return float(x.norm().nan_to_num(math.inf)) / math.sqrt(x.numel())

    errors = {}
    for name, wanted in exact.gradients.items():
        # A bias before a batch norm has a zero gradient, so use the size of the layer's first.
        min_size = size(wanted[0])
        for index, (got, want) in enumerate(zip(outcome.gradients[name], wanted, strict=True)):
            errors[f"{name}[{index}]"] = size(got - want) / max(size(want), min_size)
    return errors


def verdict(precision: str, ours: Outcome, theirs: Outcome, exact: Outcome) -> dict[str, Any]:
    """Reports the errors of the loss, and of the gradient that comes closest to its limit."""
    our_loss, their_loss = (abs(side.loss / exact.loss - 1) for side in (ours, theirs))
    loss_limit = LOSS_ALLOWANCE[precision] + TIMES_PYTORCHS_ERROR * their_loss

    our_errors, their_errors = gradient_errors(ours, exact), gradient_errors(theirs, exact)
    usual_error = statistics.median(their_errors.values())

    def limit(their_error: float) -> float:
        fair = GRADIENT_ALLOWANCE[precision] + TIMES_PYTORCHS_ERROR * max(their_error, usual_error)
        return min(fair, LARGEST_GRADIENT_ERROR)

    limits = {name: limit(error) for name, error in their_errors.items()}
    worst = max(limits, key=lambda name: our_errors[name] / limits[name])
    return {
        "agrees": our_loss <= loss_limit and our_errors[worst] <= limits[worst],
        "loss": {"anygpu": our_loss, "pytorch": their_loss, "limit": loss_limit},
        "blob": worst,
        "gradient": {
            "anygpu": our_errors[worst],
            "pytorch": their_errors[worst],
            "limit": limits[worst],
        },
    }
