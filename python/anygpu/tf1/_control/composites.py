"""Splits and joins the values that loops and branches pass on as several tensors."""

from collections.abc import Iterator
from typing import Any

import anygpu as ag
from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._ops.indexed_slices import IndexedSlices
from anygpu.tf1._sparse.tensors import SparseTensor


def _parts(x: Any) -> list[Any]:
    if isinstance(x, TensorArray):
        return [x.flow]
    return ag.tree.leaves(x.fetches()) if isinstance(x, IndexedSlices | SparseTensor) else [x]


def flatten(nested: Any) -> list[Any]:
    return [part for leaf in ag.tree.leaves(nested) for part in _parts(leaf)]


def filled_like(model: Any, parts: Iterator[Any]) -> Any:
    def take(x: Any) -> Any:
        if isinstance(x, TensorArray):
            return x.with_flow(next(parts))
        if isinstance(x, IndexedSlices | SparseTensor):
            return type(x)(*ag.tree.map(lambda _: next(parts), x.fetches()))
        return next(parts)

    return ag.tree.map(take, model)
