"""What both sides of modern.py share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from modern_nets import MODELS
from numpy.typing import NDArray

RATE, BETAS, EPSILON, DECAY = 1e-4, (0.9, 0.999), 1e-8, 0.01
SAMPLED = 512

# The name of each side's function for a case, and its first argument.
CASES: dict[str, tuple[str, Any]] = {
    **{name: ("training", model) for name, model in MODELS.items()},
    "attention_1k": ("attention", (8, 12, 1024, 64)),
    "attention_16k": ("attention", (1, 12, 16384, 64)),
    "decoding": ("decoding", 512),
}


class Trial(NamedTuple):
    step: Callable[[], object]
    values: dict[str, list[float]]  # of the first step, to compare the sides


def sample(x: NDArray[Any]) -> list[float]:
    """Returns elements from all over an array."""
    places = np.random.default_rng(2).integers(x.size, size=SAMPLED)
    return list(map(float, x.reshape(-1)[places]))


def attention_operands(shape: Sequence[int]) -> list[NDArray[np.float32]]:
    """Returns queries, keys, values and the result's gradient."""
    random = np.random.default_rng(3)
    return [random.standard_normal(shape, np.float32) for _ in range(4)]
