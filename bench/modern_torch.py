"""PyTorch's side of modern.py."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch_device
from modern_cases import BETAS, DECAY, EPSILON, RATE, Trial, attention_operands, sample
from modern_nets import DrawnWeights, Model, gpt
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional


def _channels_first(function: Callable[..., Tensor], x: Tensor, *settings: object) -> Tensor:
    """The views cost nothing: PyTorch sees a tensor in its channels-last format."""
    result: Tensor = function(x.permute(0, 3, 1, 2), *settings)
    return result.permute(0, 2, 3, 1)


class Operations:
    swap, concat, broadcast = map(staticmethod, (torch.transpose, torch.cat, torch.broadcast_to))
    relu, attention = map(staticmethod, (torch.relu, functional.scaled_dot_product_attention))
    silu, sigmoid = map(staticmethod, (functional.silu, torch.sigmoid))

    def causal_attention(self, *operands: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(*operands, is_causal=True)

    def gelu(self, x: Tensor, approximate: bool) -> Tensor:
        return functional.gelu(x, approximate="tanh" if approximate else "none")

    def linear(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(x, weights.T, bias)

    def embed(self, table: Tensor, ids: Tensor) -> Tensor:
        return functional.embedding(ids, table)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], scale, shift)

    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return _channels_first(functional.batch_norm, x, None, None, scale, shift, True)

    def max_pool(self, x: Tensor, *window: int) -> Tensor:
        return _channels_first(functional.max_pool2d, x, *window)

    def avg_pool(self, x: Tensor, window: int) -> Tensor:
        return _channels_first(functional.avg_pool2d, x, window)

    def conv(self, x: Tensor, filters: Tensor, stride: int, pad: int, groups: int) -> Tensor:
        settings = None, stride, pad, 1, groups
        return _channels_first(functional.conv2d, x, filters.permute(3, 2, 0, 1), *settings)

    def conv_transpose(self, x: Tensor, filters: Tensor, stride: int) -> Tensor:
        own = filters.permute(3, 2, 0, 1)
        return _channels_first(functional.conv_transpose2d, x, own, None, stride)


F = Operations()
_device = torch.device("cpu")


def open_device(name: str) -> str:
    global _device
    _device = torch_device.open_device(None if name == "cpu" else name)
    torch.backends.cudnn.benchmark = True
    return torch_device.describe(_device)


def wait() -> None:
    if _device.type == "cuda":
        torch.cuda.synchronize()


def peak_bytes() -> int:
    return torch.cuda.max_memory_allocated() if _device.type == "cuda" else 0


def _tensor(x: NDArray[Any]) -> Tensor:
    return torch.from_numpy(x).to(_device)


def _weight(x: NDArray[Any]) -> Tensor:
    """Filters lie in memory as cuDNN wants them."""
    own = _tensor(x)
    own = own.permute(3, 0, 1, 2).contiguous().permute(1, 2, 3, 0) if own.ndim == 4 else own
    return own.requires_grad_()


def _sample(x: Tensor) -> list[float]:
    return sample(x.detach().float().cpu().numpy())


def training(model: Model, precision: str, mode: str) -> Trial:
    torch_device.set_precision(_device, precision)
    inputs, labels = map(_tensor, model.draw_batch(np.random.default_rng(1)))
    drawn = DrawnWeights(_weight)
    with torch.no_grad():
        model.logits(F, drawn, inputs[:2])
    weights = drawn.all

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        with torch_device.autocast(_device, precision):
            logits = model.logits(F, lambda name, *_: weights[name], inputs)
            return functional.cross_entropy(logits.flatten(0, -2), labels.flatten())

    compiled = torch.compile(loss, mode="reduce-overhead") if mode == "compiled" else loss
    optimizer = torch.optim.AdamW(weights.values(), RATE, BETAS, EPSILON, DECAY, fused=True)

    def step() -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        value = compiled(inputs, labels)
        value.backward()
        optimizer.step()
        return value

    values = {"loss": [step().item()]}
    values |= {name: _sample(optimizer.state[x]["exp_avg"]) for name, x in weights.items()}
    if _device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()  # cuDNN's trials have taken much more
    return Trial(step, values)


def attention(shape: Sequence[int], precision: str, mode: str) -> Trial:
    torch_device.set_precision(_device, precision)
    dtype = torch_device.HALF_TYPES.get(precision, torch.float32)
    *operands, weights = (_tensor(x).to(dtype).requires_grad_() for x in attention_operands(shape))

    def step() -> list[Tensor]:
        result = F.causal_attention(*operands)
        return [result, *torch.autograd.grad(result, operands, weights)]

    return Trial(step, {str(i): _sample(x) for i, x in enumerate(step())})


def decoding(start: int, precision: str, mode: str) -> Trial:
    torch_device.set_precision(_device, precision)
    torch.set_grad_enabled(False)
    dtype = torch_device.HALF_TYPES.get(precision, torch.float32)
    token, position = _tensor(np.array([[7]])), _tensor(np.array([start]))
    weights = DrawnWeights(lambda x: _tensor(x).to(dtype))
    caches = [
        _tensor(x).to(dtype) for _ in range(12) for x in attention_operands((1, 12, 1024, 64))[:2]
    ]

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = (x[:, :, : start + 1] for x in caches[2 * layer : 2 * layer + 2])
        keys[:, :, start:], values[:, :, start:] = key, value
        return functional.scaled_dot_product_attention(query, keys, values)

    step = functools.partial(gpt, F, weights, token, position=position, attend=attend)
    return Trial(lambda: step().argmax().item(), {"logits": _sample(step())})
