"""Rules for gradients that are IndexedSlices.

They start at lookups and pass through a few operations, and any other operation makes them dense.
The rules are TensorFlow's, because optimizers treat a missing row differently from a row of zeros.
"""

from collections.abc import Callable
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import apply_several
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import creation, elementwise
from anygpu.tf1._ops.indexed_slices import (
    IndexedSlices,
    Rows,
    along_rows,
    any_rows,
    index_type,
    joined,
)


def is_lookup(op: Operation) -> bool:
    return "lookup" in op.attributes


def of_lookup(op: Operation, gradient: Tensor) -> IndexedSlices:
    def rows(x: Any, ids: ag.Array, *others: ag.Array) -> list[ag.Array]:
        indices = check_indices(ids.reshape(ids.size), x.shape[0], op.attributes["lookup"])
        return [others[-1].reshape(ids.size, *x.shape[1:]), indices]

    table, ids = op.inputs[:2]
    count = TensorShape([ids.shape.num_elements()])
    types = [(table.dtype, count.concatenate(table.shape[1:])), (ids.dtype, count)]
    inputs, needs = [*op.inputs, gradient], [Need.SHAPE, *[Need.DEVICE] * len(op.inputs)]
    values, indices = apply_several(
        f"{op.kind}Grad", rows, inputs, types, name=f"{op.name}_grad", needs=needs, mirrors=op
    )
    return IndexedSlices(values, indices, creation.shape(table))


def _of_concat(op: Operation, gradient: IndexedSlices, input_index: int) -> IndexedSlices:
    leaves, structure = ag.tree.flatten(gradient.parts)
    x, kind = op.inputs[input_index], index_type(gradient.parts)

    def own_part(*arrays: Any) -> list[ag.Array]:
        values, indices, counts = joined(structure.unflatten(arrays[input_index + 1 :]), kind.name)
        axis = op.attributes["axis"] % values.ndim
        start = sum(each.shape[axis] for each in arrays[:input_index])
        size = arrays[input_index].shape[axis]
        if axis > 0:
            return [values[(*[slice(None)] * axis, slice(start, start + size))], indices, counts]
        counts = counts & (indices >= start) & (indices < start + size)
        own = ag.where(along_rows(counts, values), values, 0), ag.where(counts, indices - start, 0)
        return [*own, counts]

    measured = op.inputs[: input_index + 1]
    needs = [Need.SHAPE] * len(measured) + [Need.DEVICE] * len(leaves)
    types = [(x.dtype, any_rows(x.shape[1:])), (kind, [None]), (dtypes.bool, [None])]
    outputs = apply_several("ConcatV2Grad", own_part, [*measured, *leaves], types, needs=needs)
    return IndexedSlices.of([Rows(*outputs)], creation.shape(x))


def _of_bias_add(op: Operation, gradient: IndexedSlices, input_index: int) -> Any:
    return gradient if input_index == 0 else None


Rule = Callable[[Operation, IndexedSlices, int], Any]
_RULES: dict[str, Rule] = {
    **dict.fromkeys(
        ["Identity", "PlaceholderWithDefault", "EnsureShape", "AddN"], lambda _, g, __: g
    ),
    "Neg": lambda _, gradient, __: -gradient,
    "Cast": lambda op, gradient, _: elementwise.cast(gradient, op.inputs[0].dtype),
    "ConcatV2": _of_concat,
    "BiasAdd": _of_bias_add,
}


def lets_slices_pass(op: Operation) -> bool:
    return op.kind in _RULES and (op.kind != "ConcatV2" or op.attributes.get("axis") is not None)


def passed_through(op: Operation, gradient: Any, input_index: int) -> IndexedSlices | None:
    """Returns the gradient of one input if it stays sparse, and otherwise None."""
    return _RULES[op.kind](op, gradient, input_index) if lets_slices_pass(op) else None


def total(parts: list[Any], x: Tensor) -> Any:
    """Sums gradients. If any is sparse so is the sum, and a dense one counts as all rows."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(each, Tensor) for each in parts):
        return elementwise.add_n(parts)
    rows = [y for each in parts for y in ([Rows(each)] if isinstance(each, Tensor) else each.parts)]
    return IndexedSlices.of(rows, creation.shape(x))
