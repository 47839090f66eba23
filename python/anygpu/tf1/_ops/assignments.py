"""Operations that change variables."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    add_effect,
    add_operation,
    convert_to_tensor,
    typed,
)
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Kernel, Operation, State, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, indexing


def _checked(ref: Any) -> State:
    if not isinstance(ref, State):
        raise TypeError(f"only a whole variable can be assigned to, not {ref}")
    return ref


def _value_for(ref: Any, value: Any) -> Tensor:
    with _checked(ref).graph.as_default():
        return convert_to_tensor(value, ref.dtype)


def _update(
    kind: str,
    function: Function,
    refs: Sequence[Any],
    operands: Sequence[Tensor],
    name: Name = None,
) -> Operation:
    """Adds an update. `function` takes the variables and operands, and returns the new values."""
    inputs = [*map(_checked, refs), *operands]

    def updated(*values: ag.Array) -> list[ag.Array]:
        pairs = zip(function(*values), values[: len(refs)], strict=True)
        return [ag.broadcast_to(ag.astype(new, old.dtype), old.shape) for new, old in pairs]

    writes = {i: i for i in range(len(refs))}
    kernel = Kernel(updated, [Need.DEVICE] * len(inputs), has_gradient=False, writes=writes)
    return add_operation(kind, kernel, inputs, [(x.dtype, x.shape) for x in refs], name)


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: object = None,
    name: Name = None,
) -> Tensor:
    new = _value_for(ref, value)
    shape = new.shape if validate_shape is False else ref.shape.merge_with(new.shape)

    def checked(x: Any) -> list[Any]:
        shape.assert_is_compatible_with(x.shape)
        return [x]

    is_compiled = ref.dtype is not dtypes.string
    needs = [Need.SHAPE, Need.DEVICE if is_compiled else Need.HOST]
    kernel = Kernel(checked, needs, is_compiled, has_gradient=False, writes={0: 0})
    types, attributes = [(ref.dtype, shape)], {"validate_shape": validate_shape is not False}
    return add_operation("Assign", kernel, [ref, new], types, name, attributes=attributes).outputs[
        0
    ]


def _compound(kind: str, function: Function) -> Function:
    def changed(x: ag.Array, change: ag.Array) -> list[ag.Array]:
        TensorShape(x.shape).assert_is_compatible_with(change.shape)
        return [function(x, change)]

    def op(ref: Any, value: Any, use_locking: object = None, name: Name = None) -> Tensor:
        change = _value_for(ref, value)
        ref.shape.assert_is_compatible_with(change.shape)
        return _update(kind, changed, [ref], [change], name).outputs[0]

    return op


assign_add, assign_sub = _compound("AssignAdd", ag.add), _compound("AssignSub", ag.subtract)


def _scatter(kind: str, change: Function) -> Function:
    def check_shapes(table: Any, rows: Any, values: Any) -> None:
        expected = TensorShape(rows).concatenate(TensorShape(table)[1:])
        if TensorShape(values).rank != 0 and not expected.is_compatible_with(values):
            raise ValueError(f"{kind}: the updates need the shape {expected}, not {values}")

    def changed(x: ag.Array, rows: ag.Array, values: ag.Array) -> list[ag.Array]:
        check_shapes(x.shape, rows.shape, values.shape)
        x = ag.copy(x)
        change(x, check_indices(rows, len(x), kind), values)
        return [x]

    def op(
        ref: Any, indices: Any, updates: Any, use_locking: object = None, name: Name = None
    ) -> Tensor:
        with _checked(ref).graph.as_default():
            rows, values = convert_to_tensor(indices), convert_to_tensor(updates, ref.dtype)
        if not rows.dtype.is_integer:
            raise TypeError(f"{kind}: the indices must be integers, not {rows.dtype.name}")
        check_shapes(ref.shape, rows.shape, values.shape)
        return _update(kind, changed, [ref], [rows, values], name).outputs[0]

    return op


scatter_update = _scatter("ScatterUpdate", lambda x, rows, values: x.__setitem__(rows, values))
scatter_add = _scatter("ScatterAdd", lambda x, rows, values: x.add_at(rows, values))
scatter_sub = _scatter("ScatterSub", lambda x, rows, values: x.add_at(rows, -values))


def _scatter_nd(kind: str, sign: int | None) -> Function:
    def changed(x: ag.Array, ids: ag.Array, values: ag.Array) -> list[ag.Array]:
        return [indexing._scattered_into(x, ids, values, sign)]

    def op(
        ref: Any, indices: Any, updates: Any, use_locking: object = None, name: Name = None
    ) -> Tensor:
        values = _value_for(ref, updates)
        with ref.graph.as_default():
            return _update(
                kind, changed, [ref], [typed(kind, indices, Takes.INTEGERS), values], name
            ).outputs[0]

    return op


scatter_nd_update = _scatter_nd("ScatterNdUpdate", None)
scatter_nd_add, scatter_nd_sub = _scatter_nd("ScatterNdAdd", 1), _scatter_nd("ScatterNdSub", -1)


def count_up_to(ref: Any, limit: int, name: Name = None) -> Tensor:
    def verify(count: Any) -> None:
        if count >= limit:
            raise errors.OutOfRangeError(message=f"Reached limit of {limit}")

    with control_dependencies([add_effect("CheckLimit", verify, [ref], None)]):
        return arranging.identity(assign_add(ref, 1) - 1, name or "CountUpTo")
