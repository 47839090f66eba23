"""Transformers and other nets, written once for anygpu and for PyTorch.

A net is a function of its operations `f`, its weights `w` and a batch. It asks for each weight by
name and shape, so a first call also says which weights it has. Images are channels-last.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Each library has its own class for these.
Operations = Any
Tensor = Any
Weights = Callable[..., Tensor]  # takes a name, a shape and, for a constant start, its value
Batch = tuple[NDArray[Any], NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Model:
    logits: Callable[[Operations, Weights, Tensor], Tensor]
    draw_batch: Callable[[np.random.Generator], Batch]

    def with_batch_of_at_most(self, size: int) -> "Model":
        def draw(random: np.random.Generator) -> Batch:
            inputs, labels = self.draw_batch(random)
            return inputs[:size].copy(), labels[:size].copy()

        return Model(self.logits, draw)


def dense(f: Operations, w: Weights, name: str, x: Tensor, outputs: int) -> Tensor:
    return f.linear(x, w(name, (x.shape[-1], outputs)), w(f"{name}.bias", (outputs,), 0.0))


def scale_and_shift(w: Weights, name: str, x: Tensor) -> tuple[Tensor, Tensor]:
    return w(f"{name}.scale", x.shape[-1:], 1.0), w(f"{name}.shift", x.shape[-1:], 0.0)


def layer_norm(f: Operations, w: Weights, name: str, x: Tensor) -> Tensor:
    return f.layer_norm(x, *scale_and_shift(w, name, x))


def block(
    f: Operations, w: Weights, name: str, x: Tensor, attend: Callable[..., Tensor], is_gpt: bool
) -> Tensor:
    """A pre-norm transformer block with heads of 64 features."""
    batch, length, width = x.shape
    mixed = dense(f, w, f"{name}.qkv", layer_norm(f, w, f"{name}.norm1", x), 3 * width)
    parts = mixed.reshape(batch, length, 3, width // 64, 64)
    heads = attend(*(f.swap(parts[:, :, i], 1, 2) for i in range(3)))
    x = x + dense(f, w, f"{name}.out", f.swap(heads, 1, 2).reshape(batch, length, width), width)
    hidden = dense(f, w, f"{name}.up", layer_norm(f, w, f"{name}.norm2", x), 4 * width)
    return x + dense(f, w, f"{name}.down", f.gelu(hidden, is_gpt), width)


def gpt(
    f: Operations,
    w: Weights,
    tokens: Tensor,
    size: tuple[int, int, int] = (12, 768, 50257),
    position: Tensor = None,
    attend: Callable[..., Tensor] | None = None,
) -> Tensor:
    """GPT-2. For decoding, `attend` gets the layer's number first."""
    layers, width, vocabulary = size
    table, places = w("tokens", (vocabulary, width)), w("positions", (1024, width))
    x = f.embed(table, tokens)
    x = x + (places[: tokens.shape[1]] if position is None else f.embed(places, position))
    for i in range(layers):
        own = functools.partial(attend, i) if attend else f.causal_attention
        x = block(f, w, f"block{i}", x, own, is_gpt=True)
    return f.linear(layer_norm(f, w, "norm", x), table.T, None)


def vit(f: Operations, w: Weights, images: Tensor) -> Tensor:
    """ViT-B/16."""
    patches = f.conv(images, w("patches", (16, 16, 3, 768)), 16, 0, 1).reshape(-1, 196, 768)
    first = f.broadcast(w("class", (1, 1, 768)), (patches.shape[0], 1, 768))
    x = f.concat([first, patches + w("patches.bias", (768,), 0.0)], 1) + w("positions", (197, 768))
    for i in range(12):
        x = block(f, w, f"block{i}", x, f.attention, is_gpt=False)
    return dense(f, w, "head", layer_norm(f, w, "norm", x[:, 0]), 1000)


def conv(
    f: Operations,
    w: Weights,
    name: str,
    x: Tensor,
    outputs: int,
    size: int,
    stride: int = 1,
    groups: int = 1,
) -> Tensor:
    filters = w(name, (size, size, x.shape[-1] // groups, outputs))
    return f.conv(x, filters, stride, size // 2 if size % 2 else 0, groups)


def batch_norm(f: Operations, w: Weights, name: str, x: Tensor) -> Tensor:
    return f.batch_norm(x, *scale_and_shift(w, name, x))


def convnext(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """ConvNeXt-T, without its layer scale: large depthwise convolutions."""
    for stage, (width, depth) in enumerate([(96, 3), (192, 3), (384, 9), (768, 3)]):
        step = 2 if stage else 4
        x = layer_norm(f, w, f"{stage}.norm", conv(f, w, f"{stage}.down", x, width, step, step))
        for name in (f"{stage}.{i}" for i in range(depth)):
            y = layer_norm(f, w, name, conv(f, w, f"{name}.mix", x, width, 7, groups=width))
            y = f.gelu(dense(f, w, f"{name}.up", y, 4 * width), False)
            x = x + dense(f, w, f"{name}.down", y, width)
    return dense(f, w, "head", layer_norm(f, w, "norm", x.mean((1, 2))), 1000)


def resnext(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """ResNeXt-50 32x4d: grouped convolutions."""

    def unit(name: str, x: Tensor, *settings: int) -> Tensor:
        return batch_norm(f, w, name, conv(f, w, name, x, *settings))

    x = f.max_pool(f.relu(unit("stem", x, 64, 7, 2)), 3, 2, 1)
    for stage, depth in enumerate([3, 4, 6, 3]):
        for i in range(depth):
            name, width, stride = f"{stage}.{i}", 128 << stage, 2 if stage and not i else 1
            y = f.relu(unit(f"{name}.a", x, width, 1))
            y = unit(f"{name}.c", f.relu(unit(f"{name}.b", y, width, 3, stride, 32)), 2 * width, 1)
            x = f.relu(y + (x if i else unit(f"{name}.skip", x, 2 * width, 1, stride)))
    return dense(f, w, "head", x.mean((1, 2)), 1000)


def unet(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """U-Net for 21 classes: concatenation and transposed convolutions."""

    def twice(name: str, x: Tensor, width: int) -> Tensor:
        for each in f"{name}.a", f"{name}.b":
            x = f.relu(batch_norm(f, w, each, conv(f, w, each, x, width, 3)))
        return x

    skips = []
    for level in range(4):
        skips.append(twice(f"down{level}", x, 64 << level))
        x = f.max_pool(skips[-1], 2, 2, 0)
    x = twice("middle", x, 1024)
    for level in reversed(range(4)):
        larger = f.conv_transpose(x, w(f"grow{level}", (2, 2, 64 << level, 128 << level)), 2)
        x = twice(f"up{level}", f.concat([skips[level], larger], 3), 64 << level)
    return dense(f, w, "head", x, 21)


def densenet(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """DenseNet-121: each layer's result is appended to its input."""

    def unit(name: str, x: Tensor, *settings: int) -> Tensor:
        return conv(f, w, name, f.relu(batch_norm(f, w, name, x)), *settings)

    x = f.max_pool(f.relu(batch_norm(f, w, "stem", conv(f, w, "stem", x, 64, 7, 2))), 3, 2, 1)
    for stage, depth in enumerate([6, 12, 24, 16]):
        if stage:
            x = f.avg_pool(unit(f"{stage}.down", x, x.shape[-1] // 2, 1), 2)
        for name in (f"{stage}.{i}" for i in range(depth)):
            x = f.concat([x, unit(f"{name}.b", unit(f"{name}.a", x, 128, 1), 32, 3)], 3)
    return dense(f, w, "head", f.relu(batch_norm(f, w, "norm", x)).mean((1, 2)), 1000)


def efficientnet(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """EfficientNet-B0: inverted bottlenecks with squeeze and excitation."""

    def unit(name: str, x: Tensor, *settings: int) -> Tensor:
        return batch_norm(f, w, name, conv(f, w, name, x, *settings))

    x = f.silu(unit("stem", x, 32, 3, 2))
    stages = [(16, 1, 3, 1), (24, 2, 3, 2), (40, 2, 5, 2), (80, 3, 3, 2), (112, 3, 5, 1)]
    for stage, (width, depth, size, stride) in enumerate([*stages, (192, 4, 5, 2), (320, 1, 3, 1)]):
        for i in range(depth):
            name, inner = f"{stage}.{i}", x.shape[-1] * (6 if stage else 1)
            y = f.silu(unit(f"{name}.a", x, inner, 1)) if stage else x
            y = f.silu(unit(f"{name}.b", y, inner, size, 1 if i else stride, inner))
            squeezed = f.silu(dense(f, w, f"{name}.squeeze", y.mean((1, 2)), x.shape[-1] // 4))
            y = y * f.sigmoid(dense(f, w, f"{name}.excite", squeezed, inner))[:, None, None]
            y = unit(f"{name}.c", y, width, 1)
            x = x + y if i else y
    return dense(f, w, "head", f.silu(unit("last", x, 1280, 1)).mean((1, 2)), 1000)


def shufflenet(f: Operations, w: Weights, x: Tensor) -> Tensor:
    """ShuffleNetV2 1.0x: channels are split, joined and interleaved."""

    def unit(name: str, x: Tensor, *settings: int) -> Tensor:
        return batch_norm(f, w, name, conv(f, w, name, x, *settings))

    def separable(name: str, x: Tensor, width: int, stride: int) -> Tensor:
        mixed = unit(f"{name}.mix", x, x.shape[-1], 3, stride, x.shape[-1])
        return f.relu(unit(name, mixed, width, 1))

    x = f.max_pool(f.relu(unit("stem", x, 24, 3, 2)), 3, 2, 1)
    for stage, depth in enumerate([4, 8, 4]):
        for i in range(depth):
            name, half = f"{stage}.{i}", 58 << stage
            kept = x[..., :half] if i else separable(f"{name}.skip", x, half, 2)
            y = f.relu(unit(f"{name}.a", x[..., half:] if i else x, half, 1))
            y = separable(f"{name}.b", y, half, 1 if i else 2)
            x = f.concat([kept[..., None], y[..., None]], 4).reshape(*y.shape[:3], 2 * half)
    return dense(f, w, "head", f.relu(unit("last", x, 1024, 1)).mean((1, 2)), 1000)


def _texts(batch: int, length: int, vocabulary: int) -> Callable[[np.random.Generator], Batch]:
    def draw(random: np.random.Generator) -> Batch:
        tokens = random.integers(vocabulary, size=(batch, length + 1))
        return tokens[:, :-1].copy(), tokens[:, 1:].copy()

    return draw


def _images(
    labels: tuple[int, ...], side: int, classes: int
) -> Callable[[np.random.Generator], Batch]:
    return lambda random: (
        random.standard_normal((labels[0], side, side, 3), np.float32),
        random.integers(classes, size=labels),
    )


MODELS = {
    "gpt2": Model(gpt, _texts(8, 1024, 50257)),
    "small_gpt": Model(functools.partial(gpt, size=(2, 256, 1000)), _texts(8, 128, 1000)),
    "vit": Model(vit, _images((64,), 224, 1000)),
    "convnext": Model(convnext, _images((64,), 224, 1000)),
    "resnext": Model(resnext, _images((64,), 224, 1000)),
    "unet": Model(unet, _images((8, 256, 256), 256, 21)),
    "densenet": Model(densenet, _images((64,), 224, 1000)),
    "efficientnet": Model(efficientnet, _images((64,), 224, 1000)),
    "shufflenet": Model(shufflenet, _images((64,), 224, 1000)),
}


class DrawnWeights:
    """Draws each weight when it is first asked for, the same in every process."""

    def __init__(self, convert: Callable[[NDArray[np.float32]], Tensor]) -> None:
        self.all: dict[str, Tensor] = {}
        self._convert, self._random = convert, np.random.default_rng(0)

    def __call__(self, name: str, shape: tuple[int, ...], start: float | None = None) -> Tensor:
        if name not in self.all:
            drawn = 0.02 * self._random.standard_normal(shape, np.float32)
            self.all[name] = self._convert(drawn if start is None else np.full_like(drawn, start))
        return self.all[name]
