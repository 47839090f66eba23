"""Ops that make, rearrange or multiply tensors."""

import itertools
import math
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant

import anygpu as ag
from anygpu import _checks
from anygpu._programs import Need, current_device, on_device
from anygpu.theano._lowering.rules import BROADCASTING, Function, check_broadcast, rule, step_for

DEVICE, HOST = Need.DEVICE, Need.HOST


class FailedAssertion(AssertionError, ValueError):
    """Both kinds of error, since PyTensor asserts shapes for which Theano raised ValueError."""


def _typed(node: Any, function: Function) -> Function:
    """Wraps a function so that its operands are cast to the node's output type."""
    dtype = node.outputs[0].dtype
    return lambda *x: function(*(ag.astype(each, dtype, copy=False) for each in x))


def _axis_and_rest(node: Any, op: Any, index: int) -> tuple[Any, list[Any]]:
    """Returns the axis and the other inputs.

    In PyTensor 2 the axis is an input: None unless constant.
    """
    inputs = list(node.inputs)
    if hasattr(op, "axis"):
        return op.axis, inputs
    axis = inputs.pop(index)
    return int(axis.data) if isinstance(axis, Constant) else None, inputs


@rule("Native")
def _native(node: Any, op: Any) -> Any:
    return step_for(node, lambda *x: list(op.compute(*x)), op.needs)


@rule("TypeCastingOp", "DeepCopyOp", "TensorFromScalar", "ScalarFromTensor", "CpuContiguous")
def _identity(node: Any, op: Any) -> Any:
    if type(node.inputs[0].type).__name__ not in ("TensorType", "ScalarType"):
        return None
    return step_for(node, ag.asarray)


@rule("SpecifyShape")
def _specify_shape(node: Any, op: Any) -> Any:
    def checked(x: ag.Array, *sizes: Any) -> ag.Array:
        if any(each is not None and each != own for each, own in zip(sizes, x.shape, strict=True)):
            wanted = tuple(each if each is None else int(each) for each in sizes)
            raise FailedAssertion(f"the shape must be {wanted}, not {x.shape}")
        return x

    return step_for(node, checked, [DEVICE, HOST])


@rule("CheckAndRaise")
def _check(node: Any, op: Any) -> Any:
    def checked(x: ag.Array, *conditions: Any) -> ag.Array:
        for holds in conditions:
            if isinstance(holds, ag.Array):
                x = _checks.check(x, holds != 0, op.msg)
            elif not holds.all():
                raise (FailedAssertion if op.exc_type is AssertionError else op.exc_type)(op.msg)
        return x

    # Checks on the device avoid a wait, but can raise only ValueError.
    return step_for(node, checked, [DEVICE, Need.EITHER if op.exc_type is ValueError else HOST])


@rule("Shape", "Shape_i")
def _shape(node: Any, op: Any) -> Any:
    return step_for(node, lambda x: x.shape[op.i] if hasattr(op, "i") else x.shape, [Need.SHAPE])


@rule("Reshape")
def _reshape(node: Any, op: Any) -> Any:
    return step_for(node, lambda x, shape: x.reshape(shape.tolist()), [DEVICE, HOST])


@rule("DimShuffle")
def _dimshuffle(node: Any, op: Any) -> Any:
    def shuffled(x: ag.Array) -> ag.Array:
        kept = [axis for axis in op.new_order if axis != "x"]
        dropped = [axis for axis in range(x.ndim) if axis not in kept]
        shape = [1 if axis == "x" else x.shape[axis] for axis in op.new_order]
        return ag.permute_dims(x, kept + dropped).reshape(shape)

    return step_for(node, shuffled)


@rule("Alloc")
def _alloc(node: Any, op: Any) -> Any:
    def filled(x: ag.Array, *sizes: Any) -> ag.Array:
        shape = tuple(map(int, sizes))
        axes = zip(node.inputs[0].broadcastable[::-1], x.shape[::-1], shape[::-1], strict=False)
        if any(size != wanted and not broadcasts for broadcasts, size, wanted in axes):
            raise ValueError(f"alloc: the shape {x.shape} cannot become {shape}. {BROADCASTING}")
        return ag.broadcast_to(x, shape)

    return step_for(node, filled, [DEVICE, HOST])


@rule("AllocEmpty")
def _alloc_empty(node: Any, op: Any) -> Any:
    return step_for(
        node,
        lambda *shape: ag.zeros(list(map(int, shape)), op.dtype, current_device()),
        [HOST],
    )


@rule("ARange")
def _arange(node: Any, op: Any) -> Any:
    def counted(*bounds: Any) -> ag.Array:
        start, stop, step = (each.item() for each in bounds)
        if all(isinstance(each, int) for each in (start, stop, step)):
            return ag.arange(start, stop, step, op.dtype, device=current_device())
        # Use NumPy, so that a fractional step is rounded as it is there.
        return on_device(np.arange(start, stop, step, dtype=op.dtype))

    return step_for(node, counted, [HOST])


@rule("Eye")
def _eye(node: Any, op: Any) -> Any:
    return step_for(
        node,
        lambda n, m, k: ag.eye(int(n), int(m), int(k), op.dtype, device=current_device()),
        [HOST],
    )


@rule("MakeVector")
def _make_vector(node: Any, op: Any) -> Any:
    return step_for(
        node, _typed(node, lambda *x: ag.stack(x) if x else ag.zeros(0, bool, current_device()))
    )


@rule("Join")
def _join(node: Any, op: Any) -> Any:
    axis, parts = _axis_and_rest(node, op, 0)
    return (
        None
        if axis is None
        else step_for(node, _typed(node, lambda *x: ag.concat(x, axis)), inputs=parts)
    )


@rule("Split")
def _split(node: Any, op: Any) -> Any:
    def cut(x: ag.Array, sizes: Any) -> list[ag.Array]:
        if sum(sizes) != x.shape[axis] or (sizes < 0).any():
            raise ValueError(f"Split: the sizes {sizes} do not add up to {x.shape[axis]}")
        return ag.split(x, list(itertools.accumulate(sizes.tolist()))[:-1], axis)

    axis, inputs = _axis_and_rest(node, op, 1)
    return None if axis is None else step_for(node, cut, [DEVICE, HOST], inputs)


@rule("SortOp", "ArgSortOp")
def _sort(node: Any, op: Any) -> Any:
    axis, inputs = _axis_and_rest(node, op, 1)
    function = ag.sort if type(op).__name__ == "SortOp" else ag.argsort
    return None if axis is None else step_for(node, lambda x: function(x, axis), inputs=inputs)


@rule("Argmax")
def _argmax(node: Any, op: Any) -> Any:
    def first_largest(x: ag.Array) -> ag.Array:
        axes = list(range(x.ndim) if op.axis is None else op.axis)
        x = ag.moveaxis(x, axes, list(range(len(axes))))
        return ag.argmax(x.reshape(math.prod(x.shape[: len(axes)]), *x.shape[len(axes) :]), 0)

    return step_for(node, first_largest)


@rule("CumOp")
def _cumulative(node: Any, op: Any) -> Any:
    function = ag.cumsum if op.mode == "add" else ag.cumprod
    return step_for(
        node, lambda x: function(x.reshape(-1), 0) if op.axis is None else function(x, op.axis)
    )


@rule("Repeat")
def _repeat(node: Any, op: Any) -> Any:
    def repeated(x: ag.Array, counts: Any) -> ag.Array:
        sources = np.arange(x.shape[op.axis], dtype="int32").repeat(counts.astype("int64"))
        return ag.take(x, ag.asarray(sources, device=x.device), op.axis)

    return (
        step_for(node, repeated, [DEVICE, HOST]) if node.inputs[1].type.shape == (None,) else None
    )


@rule("ExtractDiag")
def _diagonal(node: Any, op: Any) -> Any:
    return step_for(node, lambda x: ag.diagonal(x, op.offset, op.axis1, op.axis2))


@rule("Nonzero")
def _nonzero(node: Any, op: Any) -> Any:
    return step_for(node, lambda x: list(ag.nonzero(x)), is_compiled=False)


@rule("Softmax", "LogSoftmax")
def _softmax(node: Any, op: Any) -> Any:
    function = ag.nn.log_softmax if type(op).__name__ == "LogSoftmax" else ag.nn.softmax
    return step_for(node, _typed(node, lambda x: function(x, op.axis)))


@rule("SoftmaxGrad")
def _softmax_gradient(node: Any, op: Any) -> Any:
    return step_for(
        node, _typed(node, lambda g, p: p * (g - ag.sum(g * p, op.axis, keepdims=True)))
    )


@rule("Dot", "BatchedDot", "MatrixInverse", "Det", "Cholesky", "Solve", "Blockwise")
def _linear_algebra(node: Any, op: Any) -> Any:
    core = getattr(op, "core_op", op)
    name = type(core).__name__
    if name == "Dot" and core is not op and not op.signature.startswith("(m,k),(k,n)"):
        return None
    if name == "Solve" and core.assume_a not in ("gen", "general"):
        return None
    functions: dict[str, Function] = {
        "Dot": ag.matmul,
        "BatchedDot": ag.matmul,
        "MatrixInverse": ag.linalg.inv,
        "Det": ag.linalg.det,
        "Cholesky": lambda x: ag.linalg.cholesky(x, upper=not core.lower),
        "Solve": lambda a, b: (
            ag.linalg.solve(a, b) if core.b_ndim == 2 else ag.linalg.solve(a, b[..., None])[..., 0]
        ),
    }
    if name not in functions:
        return None
    batch_axes = int(name == "BatchedDot") if core is op else op.batch_ndim(node)

    def checked(*x: ag.Array) -> ag.Array:
        check_broadcast(node, x, batch_axes)
        return functions[name](*x)  # type: ignore[no-any-return]

    return step_for(node, _typed(node, checked))
