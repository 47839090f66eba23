"""Sparse gradients, which cover only some rows of a table such as an embedding."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Takes, apply, apply_several, convert_to_tensor, typed
from anygpu.tf1._graph.nodes import Operation, Tensor, TensorLike
from anygpu.tf1._graph.shapes import TensorShape


class Rows(NamedTuple):
    """One part of an IndexedSlices, as tensors or as arrays.

    Rows that TensorFlow would drop are kept here, with zero values and a false entry in `counts`.
    So shapes do not depend on data, and a training step remains one plan.
    """

    values: Any
    indices: Any = None  # None means every row of the table, in order
    counts: Any = None  # a mask of valid rows, or one bool for all. None means true


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


def along_rows(flags: ag.Array, x: ag.Array) -> ag.Array:
    """Reshapes per-row flags so that they broadcast against x."""
    return flags.reshape(*flags.shape, *[1] * (x.ndim - flags.ndim))


def joined(parts: Sequence[Rows], index_type: str) -> Rows:
    """Concatenates the parts into one, in which no field is None."""

    def spelled_out(part: Rows) -> Rows:
        size, device = len(part.values), part.values.device
        indices = ag.arange(size, device=device) if part.indices is None else part.indices
        counts = ag.ones((), bool, device) if part.counts is None else part.counts
        return Rows(part.values, ag.astype(indices, index_type), ag.broadcast_to(counts, [size]))

    return Rows(*(ag.concat(each) for each in zip(*map(spelled_out, parts), strict=True)))


def summed(parts: Sequence[Rows], shape: Sequence[int], operation: str) -> ag.Array:
    """Returns the dense tensor. Values for the same row are summed."""
    for values, indices, _ in parts:
        wanted = tuple(shape) if indices is None else (*indices.shape, *shape[1:])
        if values.shape != wanted:
            raise ValueError(f"{operation}: the values need the shape {wanted}, not {values.shape}")
    terms: list[ag.Array] = [part.values for part in parts if part.indices is None]
    if some := [part for part in parts if part.indices is not None]:
        terms.append(ag.zeros(shape, parts[0].values.dtype, parts[0].values.device))
        for values, indices, _ in some:
            terms[-1].add_at(check_indices(indices, shape[0], operation), values)
    return functools.reduce(ag.add, terms)


def touched_rows(parts: Sequence[Rows], size: int) -> ag.Array:
    """Whether any part has values for each row of the table, even if those are zero."""
    device = parts[0].values.device
    hits = ag.zeros(size, "float32", device)
    for _, indices, counts in parts:
        weights = ag.ones((), "float32", device) if counts is None else ag.astype(counts, "float32")
        if indices is None:
            hits = hits + weights
        else:
            hits.add_at(indices, weights)
    return hits > 0


def _zeroed(values: ag.Array, counts: ag.Array) -> ag.Array:
    return ag.where(along_rows(counts, values), values, 0)


class IndexedSlices(TensorLike):
    """Row indices[i] of a tensor of dense_shape gets values[i]. An index may be repeated."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = convert_to_tensor(values)
        self.indices = typed("IndexedSlices", indices, Takes.INTEGERS)
        self.dense_shape = None if dense_shape is None else convert_to_tensor(dense_shape)
        self.graph, self.dtype = self.values.graph, self.values.dtype
        self.parts = [Rows(self.values, self.indices)]

    @classmethod
    def of(cls, parts: Sequence[Rows], dense_shape: Tensor | None) -> "IndexedSlices":
        """Builds it from parts. `values` and `indices` are computed only if a script uses them."""
        first = parts[0]
        is_plain = len(parts) == 1 and first.indices is not None and first.counts is None
        values, indices = first[:2] if is_plain else _values_and_indices(parts)
        slices = cls(values, indices, dense_shape)
        slices.parts = list(parts)
        return slices

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def device(self) -> str:
        return self.values.device

    def with_values(self, values: Sequence[Tensor]) -> "IndexedSlices":
        """Returns the same rows, with new values for each part."""
        parts = []
        for part, x in zip(self.parts, values, strict=True):
            if part.counts is not None:
                x = apply("ZeroedRows", _zeroed, [x, part.counts], shape=x.shape)
            parts.append(part._replace(values=x))
        return self.of(parts, self.dense_shape)

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "IndexedSlices":
        return self.with_values([function(part.values) for part in self.parts])

    def to_tensor(self) -> Tensor:
        if self.dense_shape is None:
            raise ValueError(f"{self} cannot become a tensor, because it has no dense_shape")
        leaves, structure = ag.tree.flatten(self.parts)

        def dense(*arguments: Any) -> ag.Array:
            return summed(structure.unflatten(arguments[:-1]), arguments[-1], "IndexedSlices")

        shape = inference.known_elements(self.dense_shape)
        attributes = {"parts": structure}
        return apply(
            "SumSlices", dense, leaves, self.dense_shape, shape=shape, attributes=attributes
        )

    def fetches(self) -> Any:
        return IndexedSlicesValue(self.values, self.indices, self.dense_shape)

    def feeds(self, value: Any) -> dict[Tensor, Any]:
        """Feeds all rows to the first part that has indices, and none to the other parts."""
        given = np.asarray(value[0], self.dtype.host), np.asarray(value[1])
        found = {self.values: given[0], self.indices: given[1]}
        if self.dense_shape is not None:
            found[self.dense_shape] = np.asarray(value[2])
        for values, indices, counts in self.parts:
            if indices is None:
                found |= {values: np.zeros(value[2]), counts: np.array(False)}
            else:
                found |= {values: given[0], indices: given[1], counts: np.ones(len(given[1]), bool)}
                given = given[0][:0], given[1][:0]
        return {x: array.astype(x.dtype.host) for x, array in found.items() if x is not None}

    def __neg__(self) -> "IndexedSlices":  # type: ignore[override]
        return self.mapped(lambda values: -values)

    def __repr__(self) -> str:
        return f"IndexedSlices(indices={self.indices}, values={self.values})"


def any_rows(row: TensorShape) -> TensorShape:
    """Returns the shape of an unknown number of such rows."""
    return TensorShape([None]).concatenate(row)


def index_type(parts: Sequence[Rows]) -> dtypes.DType:
    is_wide = any(part.indices is not None and part.indices.dtype is dtypes.int64 for part in parts)
    return dtypes.int64 if is_wide else dtypes.int32


def _values_and_indices(parts: Sequence[Rows]) -> list[Tensor]:
    leaves, structure = ag.tree.flatten(list(parts))
    may_drop, indices = any(part.counts is not None for part in parts), index_type(parts)

    def kept(*arrays: ag.Array) -> list[ag.Array]:
        whole = joined(structure.unflatten(arrays), indices.name)
        return [x[whole.counts] if may_drop else x for x in whole[:2]]

    row = functools.reduce(TensorShape.merge_with, (part.values.shape[1:] for part in parts))
    types = [(parts[0].values.dtype, any_rows(row)), (indices, [None])]
    outputs = apply_several("JoinSlices", kept, leaves, types, is_compiled=not may_drop)
    outputs[0].op.attributes.update(is_copy_of_parts=True, parts=structure)
    return outputs


def values_of(x: Any) -> list[Tensor]:
    """Returns the values of each part of an IndexedSlices, or a list of the one tensor."""
    if isinstance(x, IndexedSlices):
        return [part.values for part in x.parts]
    return [convert_to_tensor(x)]


def mapped(function: Callable[[Tensor], Tensor], x: Any) -> Any:
    """Applies a function to a tensor, or to the values of an IndexedSlices, which stays sparse."""
    return x.mapped(function) if isinstance(x, IndexedSlices) else function(convert_to_tensor(x))
