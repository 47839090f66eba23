"""Where gradients are IndexedSlices: they begin at lookups, and pass a few operations.

Any other operation makes them dense. This follows TensorFlow, because optimizers treat the rows
that slices leave out otherwise than rows of zeros.
"""

from collections.abc import Callable
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._programs import Need
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import apply_several
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import creation, elementwise
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows, along_rows, index_type, joined


def is_lookup(op: Operation) -> bool:
    return "lookup" in op.attributes


def _any_rows_of(x: Tensor) -> TensorShape:
    return TensorShape([None]).concatenate(x.shape[1:])


def of_lookup(op: Operation, gradient: Tensor) -> IndexedSlices:
    def rows(x: Any, ids: ag.Array, *others: ag.Array) -> list[ag.Array]:
        indices = check_indices(ids.reshape(ids.size), x.shape[0], op.attributes["lookup"])
        return [others[-1].reshape(ids.size, *x.shape[1:]), indices]

    table, ids = op.inputs[:2]
    count = TensorShape([ids.shape.num_elements()])
    values, indices = apply_several(
        f"{op.type}Grad",
        rows,
        [*op.inputs, gradient],
        name=f"{op.name}_grad",
        dtypes_given=[table.dtype, ids.dtype],
        shapes=[count.concatenate(table.shape[1:]), count],
        needs=[Need.SHAPE, *[Need.DEVICE] * len(op.inputs)],
        mirrors=op,
    )
    return IndexedSlices(values, indices, creation.shape(table))


def _of_concat(op: Operation, gradient: IndexedSlices, place: int) -> IndexedSlices:
    leaves, structure = ag.tree.flatten(gradient.parts)
    x, kind = op.inputs[place], index_type(gradient.parts)

    def share(*arrays: Any) -> list[ag.Array]:
        values, indices, counts = joined(structure.filled(arrays[place + 1 :]), kind.name)
        axis = op.attributes["axis"] % values.ndim
        start = sum(each.shape[axis] for each in arrays[:place])
        size = arrays[place].shape[axis]
        if axis > 0:
            return [values[(*[slice(None)] * axis, slice(start, start + size))], indices, counts]
        counts = counts & (indices >= start) & (indices < start + size)
        own = ag.where(along_rows(counts, values), values, 0), ag.where(counts, indices - start, 0)
        return [*own, counts]

    outputs = apply_several(
        "ConcatV2Grad",
        share,
        [*op.inputs[: place + 1], *leaves],
        dtypes_given=[x.dtype, kind, dtypes.bool],
        shapes=[_any_rows_of(x), [None], [None]],
        needs=[*[Need.SHAPE] * (place + 1), *[Need.DEVICE] * len(leaves)],
    )
    return IndexedSlices.of([Rows(*outputs)], creation.shape(x))


def _of_bias_add(op: Operation, gradient: IndexedSlices, place: int) -> Any:
    return gradient if place == 0 else None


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
    return op.type in _RULES and (op.type != "ConcatV2" or op.attributes.get("axis") is not None)


def passed_through(op: Operation, gradient: Any, place: int) -> IndexedSlices | None:
    """The gradient of one input, if it stays sparse."""
    return _RULES[op.type](op, gradient, place) if lets_slices_pass(op) else None


def total(parts: list[Any], x: Tensor) -> Any:
    """The sum is sparse if any part is. A dense one then counts as slices of all rows."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(each, Tensor) for each in parts):
        return elementwise.add_n(parts)
    rows = [y for each in parts for y in ([Rows(each)] if isinstance(each, Tensor) else each.parts)]
    return IndexedSlices.of(rows, creation.shape(x))
