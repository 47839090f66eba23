"""The steps of optimizers with fused=True, and GradScaler's operators."""

import functools
from collections.abc import Callable
from typing import Any

import torch

import anygpu as ag
from anygpu.torch._conversion import to_arrays
from anygpu.torch._dispatch import kernel
from anygpu.torch._dtypes import widened
from anygpu.torch._storage import read, write

Tensors = list[torch.Tensor]

# Takes a parameter, its gradient and its state, and returns the new parameter and state.
Update = Callable[..., tuple[ag.Array, ...]]


def _step(
    update: Update, tensors: list[Tensors], maximize: bool, scale: Any, found_inf: Any
) -> None:
    """`tensors` lists the parameters, the gradients and each kind of state, which may be empty."""
    for parameter, grad, *state in zip(*filter(None, tensors), strict=True):
        old = [widened(read(each)) for each in (parameter, *state)]
        g = widened(read(grad))
        if scale is not None:
            g = g / ag.reshape(read(scale), ())
            write(grad, g)
        new = update(old[0], -g if maximize else g, *old[1:])
        for tensor, before, after in zip((parameter, *state), old, new, strict=True):
            if after is not before:
                skips = None if found_inf is None else ag.reshape(read(found_inf), ()) != 0
                write(tensor, after if skips is None else ag.where(skips, before, after))


def _rate(given: Any) -> Any:
    return ag.reshape(to_arrays(given), ()) if isinstance(given, torch.Tensor) else given


def _adam(decoupled: bool, *arguments: Any) -> None:
    tensors, (rate, beta1, beta2, decay, epsilon, amsgrad, *common) = arguments[:6], arguments[6:]
    rate = _rate(rate)

    def correction(beta: float, step: ag.Array) -> ag.Array:
        """1 - beta ** step, without losing the digits of a beta that is close to 1."""
        return -ag.expm1(step * ag.log1p(beta - 1))

    def update(x: ag.Array, g: ag.Array, mean: ag.Array, square: ag.Array, *rest: ag.Array) -> Any:
        if decay != 0:
            x, g = (x * (1 - rate * decay), g) if decoupled else (x, g + x * decay)
        mean, square, step = (
            mean + (g - mean) * (1 - beta1),
            square * beta2 + g * g * (1 - beta2),
            rest[-1],
        )
        peak = ag.maximum(rest[0], square) if amsgrad else square
        spread = ag.sqrt(peak) / ag.sqrt(correction(beta2, step)) + epsilon
        x = x - rate / correction(beta1, step) * mean / spread
        return (x, mean, square, peak, step) if amsgrad else (x, mean, square, step)

    _step(update, list(tensors), *common)


kernel("_fused_adam_ _fused_adam_.tensor_lr", inlines=False)(functools.partial(_adam, False))
kernel("_fused_adamw_ _fused_adamw_.tensor_lr", inlines=False)(functools.partial(_adam, True))


@kernel("_fused_sgd_ _fused_sgd_.tensor_lr", inlines=False)
def sgd(parameters: Tensors, grads: Tensors, velocities: Tensors, *options: Any) -> None:
    decay, momentum, rate, dampening, nesterov, maximize, is_first, *scaling = options

    def update(x: ag.Array, g: ag.Array, velocity: ag.Array | None = None) -> Any:
        g = g + x * decay if decay != 0 else g
        if velocity is None:
            return (x - g * _rate(rate),)
        velocity = g if is_first else velocity * momentum + g * (1 - dampening)
        return x - (g + velocity * momentum if nesterov else velocity) * _rate(rate), velocity

    _step(update, [parameters, grads, velocities], maximize, *scaling)


@kernel("_fused_adagrad_ _fused_adagrad_.tensor_lr", inlines=False)
def adagrad(
    parameters: Tensors, grads: Tensors, sums: Tensors, steps: Tensors, *options: Any
) -> None:
    rate, rate_decay, decay, epsilon, *common = options

    def update(x: ag.Array, g: ag.Array, total: ag.Array, step: ag.Array) -> Any:
        g = g + x * decay if decay != 0 else g
        total = total + g * g
        slowed = _rate(rate) / (1 + (step - 1) * rate_decay)
        return x - slowed * g / (ag.sqrt(total) + epsilon), total, step

    _step(update, [parameters, grads, sums, steps], *common)


@kernel("_amp_foreach_non_finite_check_and_unscale_")
def unscale(grads: Tensors, found_inf: torch.Tensor, inverse_scale: torch.Tensor) -> None:
    found, factor = read(found_inf), ag.reshape(read(inverse_scale), ())
    for grad in grads:
        g = read(grad)
        found = ag.where(ag.all(ag.isfinite(g)), found, 1)
        write(grad, widened(g) * factor)
    write(found_inf, found)


@kernel("_amp_update_scale_")
def update_scale(
    scale: torch.Tensor,
    streak: torch.Tensor,
    found_inf: torch.Tensor,
    growth: float,
    backoff: float,
    interval: int,
) -> torch.Tensor:
    old, failed = read(scale), ag.reshape(read(found_inf), ()) != 0
    successes = read(streak) + 1
    grows = ag.reshape(successes, ()) == interval
    grown = ag.where(grows & ag.isfinite(old * growth), old * growth, old)
    write(scale, ag.where(failed, old * backoff, grown))
    write(streak, ag.where(failed | grows, 0, successes))
    return scale
