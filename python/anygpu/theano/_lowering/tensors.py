"""Ops that make, rearrange or multiply tensors."""

import itertools
import math
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu._partitioning.steps import Need, current_device, on_device
from anygpu.theano._lowering.rules import (
    BROADCASTING,
    Function,
    check_broadcast,
    rule,
    simple_rule,
    step_for,
)

DEVICE, HOST = Need.DEVICE, Need.HOST


class FailedAssertion(AssertionError, ValueError):
    """Both kinds of error, since PyTensor asserts shapes for which Theano raised ValueError."""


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


@simple_rule("SpecifyShape", needs=[DEVICE, HOST])
def _specify_shape(node: Any, x: ag.Array, *sizes: Any) -> ag.Array:
    if any(each is not None and each != own for each, own in zip(sizes, x.shape, strict=True)):
        wanted = tuple(each if each is None else int(each) for each in sizes)
        raise FailedAssertion(f"the shape must be {wanted}, not {x.shape}")
    return x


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


@simple_rule("Shape", "Shape_i", needs=[Need.SHAPE])
def _shape(node: Any, x: Any) -> Any:
    return x.shape[node.op.i] if hasattr(node.op, "i") else x.shape


@simple_rule("Reshape", needs=[DEVICE, HOST])
def _reshape(node: Any, x: ag.Array, shape: Any) -> ag.Array:
    return x.reshape(shape.tolist())


@simple_rule("DimShuffle")
def _dimshuffle(node: Any, x: ag.Array) -> ag.Array:
    kept = [axis for axis in node.op.new_order if axis != "x"]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    shape = [1 if axis == "x" else x.shape[axis] for axis in node.op.new_order]
    return ag.permute_dims(x, kept + dropped).reshape(shape)


@simple_rule("Alloc", needs=[DEVICE, HOST])
def _alloc(node: Any, x: ag.Array, *sizes: Any) -> ag.Array:
    shape = tuple(map(int, sizes))
    axes = zip(node.inputs[0].broadcastable[::-1], x.shape[::-1], shape[::-1], strict=False)
    if any(size != wanted and not broadcasts for broadcasts, size, wanted in axes):
        raise ValueError(f"alloc: the shape {x.shape} cannot become {shape}. {BROADCASTING}")
    return ag.broadcast_to(x, shape)


@simple_rule("AllocEmpty", needs=[HOST])
def _alloc_empty(node: Any, *shape: Any) -> ag.Array:
    return ag.zeros(list(map(int, shape)), node.op.dtype, current_device())


@simple_rule("ARange", needs=[HOST])
def _arange(node: Any, *bounds: Any) -> ag.Array:
    start, stop, step = (each.item() for each in bounds)
    if all(isinstance(each, int) for each in (start, stop, step)):
        return ag.arange(start, stop, step, node.op.dtype, device=current_device())
    # Use NumPy, so that a fractional step is rounded as it is there.
    return on_device(np.arange(start, stop, step, dtype=node.op.dtype))


@simple_rule("Eye", needs=[HOST])
def _eye(node: Any, n: Any, m: Any, k: Any) -> ag.Array:
    return ag.eye(int(n), int(m), int(k), node.op.dtype, device=current_device())


@simple_rule("MakeVector", casts=True)
def _make_vector(node: Any, *x: ag.Array) -> ag.Array:
    return ag.stack(x) if x else ag.zeros(0, bool, current_device())


@rule("Join")
def _join(node: Any, op: Any) -> Any:
    axis, parts = _axis_and_rest(node, op, 0)
    if axis is None:
        return None
    return step_for(node, lambda *x: ag.concat(x, axis), inputs=parts, casts=True)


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


@simple_rule("Argmax")
def _argmax(node: Any, x: ag.Array) -> ag.Array:
    axes = list(range(x.ndim) if node.op.axis is None else node.op.axis)
    x = ag.moveaxis(x, axes, list(range(len(axes))))
    return ag.argmax(x.reshape(math.prod(x.shape[: len(axes)]), *x.shape[len(axes) :]), 0)


@simple_rule("CumOp")
def _cumulative(node: Any, x: ag.Array) -> ag.Array:
    function = ag.cumsum if node.op.mode == "add" else ag.cumprod
    return function(x.reshape(-1), 0) if node.op.axis is None else function(x, node.op.axis)


@rule("Repeat")
def _repeat(node: Any, op: Any) -> Any:
    def repeated(x: ag.Array, counts: Any) -> ag.Array:
        sources = np.arange(x.shape[op.axis], dtype="int32").repeat(counts.astype("int64"))
        return ag.take(x, ag.asarray(sources, device=x.device), op.axis)

    return (
        step_for(node, repeated, [DEVICE, HOST]) if node.inputs[1].type.shape == (None,) else None
    )


@simple_rule("ExtractDiag")
def _diagonal(node: Any, x: ag.Array) -> ag.Array:
    return ag.diagonal(x, node.op.offset, node.op.axis1, node.op.axis2)


@simple_rule("Nonzero", is_compiled=False)
def _nonzero(node: Any, x: ag.Array) -> list[ag.Array]:
    return list(ag.nonzero(x))


@simple_rule("Softmax", "LogSoftmax", casts=True)
def _softmax(node: Any, x: ag.Array) -> ag.Array:
    function = ag.nn.log_softmax if type(node.op).__name__ == "LogSoftmax" else ag.nn.softmax
    return function(x, node.op.axis)


@simple_rule("SoftmaxGrad", casts=True)
def _softmax_gradient(node: Any, gradient: ag.Array, p: ag.Array) -> ag.Array:
    return p * (gradient - ag.sum(gradient * p, node.op.axis, keepdims=True))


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
        "Solve": _formulas.solve,
    }
    if name not in functions:
        return None
    batch_axes = int(name == "BatchedDot") if core is op else op.batch_ndim(node)

    def checked(*x: ag.Array) -> ag.Array:
        check_broadcast(node, x, batch_axes)
        return functions[name](*x)  # type: ignore[no-any-return]

    return step_for(node, checked, casts=True)
