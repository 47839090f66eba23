"""The backend for einops, which finds it among the subclasses of its AbstractBackend."""

from collections.abc import Sequence
from typing import Any

from einops._backends import AbstractBackend

import anygpu as ag


class Backend(AbstractBackend):  # type: ignore[misc]
    framework_name = "anygpu"

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, ag.Array)

    def is_float_type(self, x: ag.Array) -> bool:
        return x.dtype.kind in "fc"

    def from_numpy(self, x: Any) -> ag.Array:
        return ag.asarray(x)

    def to_numpy(self, x: ag.Array) -> Any:
        return x.numpy()

    def arange(self, start: int, stop: int) -> ag.Array:
        return ag.arange(start, stop)

    def stack_on_zeroth_dimension(self, tensors: Sequence[ag.Array]) -> ag.Array:
        return ag.stack(tensors)

    def add_axis(self, x: ag.Array, new_position: int) -> ag.Array:
        return ag.expand_dims(x, new_position)

    def tile(self, x: ag.Array, repeats: Sequence[int]) -> ag.Array:
        return ag.tile(x, repeats)

    def concat(self, tensors: Sequence[ag.Array], axis: int) -> ag.Array:
        return ag.concat(tensors, axis)

    def einsum(self, pattern: str, *x: ag.Array) -> ag.Array:
        return ag.einsum(pattern, *x)
