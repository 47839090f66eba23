"""anygpu's side of modern.py."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import anygpu as ag
import numpy as np
from anygpu._tracing import trace_only
from modern_cases import BETAS, DECAY, EPSILON, RATE, Trial, attention_operands, sample
from modern_nets import DrawnWeights, Model, Weights, block, gpt

Arrays = dict[str, ag.Array]
Step = Callable[..., ag.Array]


class Operations:
    def __init__(self) -> None:
        self.swap, self.concat, self.broadcast = ag.swapaxes, ag.concat, ag.broadcast_to
        self.relu, self.gelu = ag.nn.relu, ag.nn.gelu
        self.silu, self.sigmoid = ag.nn.silu, ag.nn.sigmoid
        self.max_pool, self.avg_pool = ag.nn.max_pool, ag.nn.avg_pool
        self.attention = ag.nn.attention
        self.causal_attention = functools.partial(ag.nn.attention, causal=True)

    def linear(self, x: ag.Array, weights: ag.Array, bias: ag.Array | None) -> ag.Array:
        return x @ weights if bias is None else x @ weights + bias

    def embed(self, table: ag.Array, ids: ag.Array) -> ag.Array:
        return table[ids]

    def layer_norm(self, x: ag.Array, scale: ag.Array, shift: ag.Array) -> ag.Array:
        return ag.nn.layer_norm(x) * scale + shift

    def batch_norm(self, x: ag.Array, scale: ag.Array, shift: ag.Array) -> ag.Array:
        return ag.nn.batch_norm(x)[0] * scale + shift

    def conv(self, x: ag.Array, filters: ag.Array, stride: int, pad: int, groups: int) -> ag.Array:
        return ag.nn.conv(x, filters, stride, pad, groups=groups)

    def conv_transpose(self, x: ag.Array, filters: ag.Array, stride: int) -> ag.Array:
        return ag.nn.conv_transpose(x, filters, stride)


F = Operations()


def open_device(name: str) -> str:
    ag.set_default_device(name)
    return ag.default_device().name


def wait() -> None:
    ag.default_device().synchronize()


def peak_bytes() -> int:
    return ag.default_device().peak_bytes


def _weights_of(function: Callable[[Weights], object]) -> Arrays:
    asked: list[tuple[Any, ...]] = []

    def note(name: str, shape: tuple[int, ...], *start: float) -> ag.Array:
        asked.append((name, shape, *start))
        return ag.zeros(shape)

    trace_only(lambda _: function(note), [ag.zeros(1)])
    drawn = DrawnWeights(ag.asarray)
    return {each[0]: drawn(*each) for each in asked}


def _adamw(loss: Callable[..., ag.Array], weights: Arrays, precision: str) -> tuple[Step, Arrays]:
    """Returns a function that takes a step on a batch, and the first moments."""

    @ag.jit(precision=precision)
    def step(
        weights: Arrays, means: Arrays, squares: Arrays, count: ag.Array, *batch: ag.Array
    ) -> ag.Array:
        value, gradients = ag.value_and_grad(loss)(weights, *batch)
        count += 1
        first, second = (1 / (1 - beta**count) for beta in BETAS)
        for name, gradient in gradients.items():
            weight, mean, square = weights[name], means[name], squares[name]
            mean += (1 - BETAS[0]) * (gradient - mean)
            square += (1 - BETAS[1]) * (gradient * gradient - square)
            change = mean * first / (ag.sqrt(square * second) + EPSILON)
            weight -= RATE * (change + DECAY * weight)
        return cast(ag.Array, value)

    means, squares = (ag.tree.map(ag.zeros_like, weights) for _ in range(2))
    return functools.partial(step, weights, means, squares, ag.zeros(())), means


def training(model: Model, precision: str, mode: str) -> Trial:
    inputs, labels = map(ag.asarray, model.draw_batch(np.random.default_rng(1)))

    def loss(weights: Arrays, inputs: ag.Array, labels: ag.Array) -> ag.Array:
        logits = model.logits(F, lambda name, *_: weights[name], inputs)
        return ag.nn.cross_entropy(logits, labels).mean()

    step, means = _adamw(loss, _weights_of(lambda w: model.logits(F, w, inputs)), precision)
    values = {"loss": [step(inputs, labels).item()]}
    values |= {name: sample(mean.numpy()) for name, mean in means.items()}
    return Trial(lambda: step(inputs, labels), values)


def attention(shape: Sequence[int], precision: str, mode: str) -> Trial:
    dtype = "bfloat16" if precision == "bf16" else "float32"
    *operands, weights = (ag.asarray(x).astype(dtype) for x in attention_operands(shape))

    @ag.jit
    def step(*given: ag.Array) -> list[ag.Array]:
        result, pullback = ag.vjp(F.causal_attention, *given[:3])
        return [result, *pullback(given[3])]

    results = enumerate(step(*operands, weights))
    values = {str(i): sample(x.astype("float32").numpy()) for i, x in results}
    return Trial(lambda: step(*operands, weights), values)


def decoding(start: int, precision: str, mode: str) -> Trial:
    dtype = "bfloat16" if precision == "bf16" else "float32"
    token, position = ag.asarray([[7]]), ag.asarray([start])
    drawn = _weights_of(lambda w: gpt(F, w, token))
    weights = {name: x.astype(dtype) for name, x in drawn.items()}
    caches = [
        ag.asarray(x).astype(dtype)
        for _ in range(12)
        for x in attention_operands((1, 12, 1024, 64))[:2]
    ]

    @ag.jit
    def step(caches: list[ag.Array], token: ag.Array, position: ag.Array) -> ag.Array:
        def attend(layer: int, query: ag.Array, key: ag.Array, value: ag.Array) -> ag.Array:
            keys, values = caches[2 * layer : 2 * layer + 2]
            keys[:, :, position], values[:, :, position] = key, value
            return ag.nn.attention(query, keys, values, ag.arange(1024) <= position)

        logits: ag.Array = gpt(
            F, lambda name, *_: weights[name], token, position=position, attend=attend
        )
        return logits

    logits = step(caches, token, position).astype("float32").numpy()
    # A generator reads each token before it asks for the next.
    return Trial(lambda: step(caches, token, position).argmax().item(), {"logits": sample(logits)})


def block_step(precision: str) -> Step:
    """Returns a function that trains one block of GPT-2 on a batch of any length."""

    def forward(w: Weights, x: ag.Array) -> ag.Array:
        result: ag.Array = block(F, w, "block", x, F.causal_attention, is_gpt=True)
        return result

    def loss(weights: Arrays, x: ag.Array) -> ag.Array:
        return (forward(lambda name, *_: weights[name], x) ** 2).mean()

    step, _ = _adamw(loss, _weights_of(lambda w: forward(w, ag.zeros((1, 8, 768)))), precision)
    return step
