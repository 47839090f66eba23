"""Keeps torch.compile out of our own code."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def hidden_from_dynamo(function: Decorated) -> Decorated:
    """Where torch.compile lets code run eagerly, it would otherwise try to compile our kernels."""
    frames = torch._C._dynamo.eval_frame
    skips = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, skips)
    return function
