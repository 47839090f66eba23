"""Random numbers that only the host can draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op


class HostDraw(Op):
    """Calls a method of NumPy's generator.

    It takes a key and a shape, and also returns a new key.
    """

    __props__ = ("method", "kind")

    def __init__(self, method: str, kind: Any) -> None:
        self.method, self.kind = method, kind

    def __str__(self) -> str:
        return self.method

    def make_node(self, key: Any, shape: Any, *parameters: Any) -> Any:
        return Apply(self, [key, shape, *parameters], [self.kind(), key.type()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        key, shape, *parameters = inputs
        generator = np.random.default_rng(key)
        output_storage[1][0] = generator.integers(1 << 32, size=2, dtype=np.uint32)
        numbers = getattr(generator, self.method)(*parameters, size=tuple(shape))
        output_storage[0][0] = np.asarray(numbers, self.kind.dtype)

    def L_op(self, inputs: Sequence[Any], outputs: Any, output_grads: Any) -> list[Any]:
        return [grad_undefined(self, i, x) for i, x in enumerate(inputs)]

    pullback = L_op
