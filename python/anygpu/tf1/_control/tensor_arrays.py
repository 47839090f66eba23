"""tf.TensorArray.

Its `flow` is a buffer with a row for each element, which a compiled loop updates in place. Until
the first write tells the shape of the elements, the buffer has the shape (size, 0).
"""

import copy
import dataclasses
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need, current_device, on_device, on_host
from anygpu.tf1._control.bodies import is_unwritten
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Name, Takes, apply, convert_to_tensor, typed
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, creation


def _written(buffer: ag.Array, values: ag.Array, indices: Any, may_grow: bool) -> ag.Array:
    rank = np.ndim(indices) if not isinstance(indices, ag.Array) else indices.ndim
    if is_unwritten(buffer):
        buffer = ag.zeros((len(buffer), *values.shape[rank:]), values.dtype, values.device)
    if values.shape[rank:] != buffer.shape[1:]:
        raise ValueError(
            f"a TensorArray's elements must have one shape, but here {values.shape[rank:]} follows "
            f"{buffer.shape[1:]}; pad them"
        )
    if may_grow and (missing := np.max(on_host(indices), initial=-1) + 1 - len(buffer)) > 0:
        buffer = ag.pad(buffer, [(0, int(missing))] + [(0, 0)] * (buffer.ndim - 1))
    buffer = ag.copy(buffer)
    if values.size:
        buffer[check_indices(on_device(indices), len(buffer), "TensorArray.write")] = values
    return buffer


@dataclasses.dataclass(eq=False)
class _Elements:
    """What is known of the elements. All versions of one array share it."""

    shape: TensorShape
    count: int | None
    may_grow: bool
    infers_shape: bool


class TensorArray:
    """An element may be read and written any number of times, and is zero before it is written."""

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: Name = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: Name = None,
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype)
        if (handle is None) == (size is None) or (handle is None) != (flow is None):
            raise ValueError("a TensorArray needs either a size, or another's handle and flow")
        if handle is not None:
            self.handle, self.flow, flow.tensor_array = handle, flow, handle
            return
        count, shape = typed("TensorArray", size, Takes.INTEGERS), TensorShape(element_shape)
        known = None if dynamic_size else inference.known_value(count)
        self.handle = _Elements(shape, known, bool(dynamic_size), infer_shape)
        row = shape.as_list() if shape.is_fully_defined() else [0]

        def empty(zero: ag.Array, rows: int) -> ag.Array:
            return ag.broadcast_to(zero, (rows, *row))

        zero = creation.zeros([], self.dtype)
        self.flow = self._buffer("TensorArray", empty, [zero], count, name=name, moves=1)

    def with_flow(self, flow: Tensor) -> "TensorArray":
        other = copy.copy(self)
        other.flow = flow
        flow.tensor_array = self.handle
        return other

    def close(self, name: Name = None) -> Operation:
        return Operation("NoOp", name)

    def identity(self) -> "TensorArray":
        return self.with_flow(arranging.identity(self.flow))

    def size(self, name: Name = None) -> Tensor:
        if self.handle.count is not None:
            return convert_to_tensor(self.handle.count, name=name)
        options = {"dtype": "int32", "shape": (), "needs": [Need.SHAPE]}
        return self._apply(
            "TensorArraySize", lambda x: x.shape[0], [self.flow], name=name, **options
        )

    def write(self, index: Any, value: Any, name: Name = None) -> "TensorArray":
        return self._stored("TensorArrayWrite", index, 0, value, name)

    def scatter(self, indices: Any, value: Any, name: Name = None) -> "TensorArray":
        return self._stored("TensorArrayScatter", indices, 1, value, name)

    def unstack(self, value: Any, name: Name = None) -> "TensorArray":
        def replaced(buffer: ag.Array, rows: ag.Array) -> ag.Array:
            if len(rows) == len(buffer) or (len(rows) > len(buffer) and self.handle.may_grow):
                return rows
            return _written(buffer, rows, ag.arange(len(rows), device=current_device()), False)

        x = self._noted(value, 1)
        operands = [self.flow, x]
        return self.with_flow(
            self._buffer("TensorArrayUnstack", replaced, operands, name=name, moves=2)
        )

    def read(self, index: Any, name: Name = None) -> Tensor:
        return self._taken("TensorArrayRead", index, 0, name)

    def gather(self, indices: Any, name: Name = None) -> Tensor:
        return self._taken("TensorArrayGather", indices, 1, name)

    def stack(self, name: Name = None) -> Tensor:
        def whole(buffer: ag.Array) -> ag.Array:
            if is_unwritten(buffer) and not len(buffer):
                return buffer.reshape(0, *(n or 0 for n in self.handle.shape.sizes or ()))
            return self._checked(buffer)

        shape = TensorShape([self.handle.count]).concatenate(self.handle.shape)
        return self._apply("TensorArrayStack", whole, [self.flow], name=name, shape=shape, moves=1)

    def concat(self, name: Name = None) -> Tensor:
        rows = self.stack()
        joined = arranging.concat([[-1], creation.shape(rows)[2:]], 0)
        result = arranging.reshape(rows, joined, name)
        result.set_shape(TensorShape([None]).concatenate(self.handle.shape[1:]))
        return result

    def _checked(self, buffer: ag.Array) -> ag.Array:
        if is_unwritten(buffer) and self.handle.shape.sizes != (0,):
            raise ValueError("nothing has been written to this TensorArray; give its element_shape")
        return buffer

    def _noted(self, value: Any, rank: int) -> Tensor:
        x = convert_to_tensor(value, self.dtype)
        if self.handle.infers_shape:
            self.handle.shape = self.handle.shape.merge_with(x.shape[rank:])
        return x

    def _stored(self, kind: str, indices: Any, rank: int, value: Any, name: Name) -> "TensorArray":
        rows, may_grow = typed(kind, indices, Takes.INTEGERS), self.handle.may_grow
        rows.shape.assert_has_rank(rank)
        flow = self._buffer(
            kind,
            lambda *x: _written(x[0], x[1], x[2], may_grow),
            [self.flow, self._noted(value, rank), rows],
            name=name,
            needs=[Need.DEVICE, Need.DEVICE, Need.HOST if may_grow else Need.DEVICE],
            moves=2,
            is_compiled=not may_grow,  # so that only this step changes its shapes
        )
        return self.with_flow(flow)

    def _taken(self, kind: str, indices: Any, rank: int, name: Name) -> Tensor:
        def taken(buffer: ag.Array, ids: ag.Array) -> ag.Array:
            return ag.take(self._checked(buffer), check_indices(ids, len(buffer), kind), 0)

        rows = typed(kind, indices, Takes.INTEGERS)
        shape = rows.shape.with_rank(rank).concatenate(self.handle.shape)
        return self._apply(kind, taken, [self.flow, rows], name=name, shape=shape, moves=1)

    def _apply(self, *arguments: Any, **options: Any) -> Tensor:
        return apply(*arguments, attributes={"array": self.handle}, **options)

    def _buffer(self, *arguments: Any, **options: Any) -> Tensor:
        flow = self._apply(*arguments, shape=None, **options)
        flow.tensor_array = self.handle
        return flow
