"""Functions of theano.tensor that PyTensor has dropped, or whose arguments or meaning differ."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.scalar import GE, GT, LE, LT
from pytensor.tensor import extra_ops
from pytensor.tensor.variable import _tensor_py_operators as methods

import anygpu as ag
from anygpu._front_ends import either, one_of
from anygpu._partitioning.steps import Need
from anygpu.theano._native import Native, with_pattern
from anygpu.theano._patterns import declared_pattern


def _cumprod(axis: int, x: ag.Array) -> list[ag.Array]:
    return [ag.cumprod(x, axis)]


def cumprod(x: Any, axis: int | None = None) -> Any:
    """Uses the engine's gradient, because PyTensor's divides by the factors, which may be zero."""
    x = pt.as_tensor_variable(x).ravel() if axis is None else pt.as_tensor_variable(x)
    return Native(_cumprod, (axis or 0,), [Need.DEVICE], [x.type])(x)


def mean(
    input: Any,
    axis: Any = None,
    dtype: str | None = None,
    op: bool = False,
    keepdims: bool = False,
    acc_dtype: str | None = None,
) -> Any:
    """With `op`, the result is float64."""
    if op and {dtype, acc_dtype} - {None, "float64"}:
        raise NotImplementedError("mean: with op=True, dtype and acc_dtype can only be float64")
    return pt.mean(input, axis, "float64" if op else dtype, keepdims, acc_dtype)


def stack(*arguments: Any, tensors: Any = None, axis: int = 0) -> Any:
    """Takes a list and an axis, or the tensors as separate arguments."""
    if tensors is not None:
        return pt.stack(*arguments, tensors=tensors, axis=axis)
    if isinstance(arguments[0], list | tuple):
        return pt.stack(arguments[0], *arguments[1:] or [axis])
    return pt.stack(arguments, axis)


def flatten(x: Any, ndim: int | None = None, outdim: int | None = None) -> Any:
    return pt.flatten(x, either(one_of(ndim=ndim, outdim=outdim), 1))


def reshape(x: Any, newshape: Any, ndim: int | None = None) -> Any:
    return pt.reshape(x, newshape, ndim=ndim)


def split(x: Any, splits_size: Any, n_splits: int, axis: Any = 0) -> Any:
    return pt.split(x, splits_size, n_splits=n_splits, axis=axis)


def tile(x: Any, reps: Any, ndim: int | None = None) -> Any:
    if ndim is None:
        return pt.tile(x, reps)
    x, counts = pt.as_tensor_variable(x), pt.atleast_1d(pt.as_tensor_variable(reps))
    if ndim < x.ndim:
        raise ValueError(f"tile: ndim is {ndim}, but the tensor has {x.ndim} axes")
    counts = pt.concatenate([pt.ones(ndim - counts.shape[0], counts.dtype), counts])
    return pt.tile(x, [counts[axis] for axis in range(ndim)])


def choose(a: Any, choices: Any, out: None = None, mode: str = "raise") -> Any:
    if out is not None:
        raise NotImplementedError("choose cannot write into out; use its result")
    return pt.choose(a, choices, mode)


def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    """Flattens first if there is no axis, because PyTensor would then ignore the mode."""
    a = pt.as_tensor_variable(a)
    return pt.take(a.ravel() if axis is None else a, indices, axis or 0, mode)


def patternbroadcast(x: Any, broadcastable: Sequence[bool]) -> Any:
    x = pt.as_tensor_variable(x)
    return with_pattern(x, [*broadcastable, *x.broadcastable[len(broadcastable) :]])


def unbroadcast(x: Any, *axes: int) -> Any:
    pattern = list(pt.as_tensor_variable(x).broadcastable)
    for axis in axes:
        pattern[axis] = False
    return patternbroadcast(x, pattern)


def squeeze(x: Any, axis: Any = None) -> Any:
    """By default drops only the axes that are declared broadcastable, and not all of size 1."""
    x = pt.as_tensor_variable(x)
    if axis is None:
        axis = [i for i, is_declared in enumerate(declared_pattern(x)) if is_declared]
    return pt.squeeze(x, axis)


def batched_dot(a: Any, b: Any) -> Any:
    a, b = pt.as_tensor_variable(a), pt.as_tensor_variable(b)
    if not (a.ndim and b.ndim):
        raise TypeError("batched_dot needs a first axis of examples in both tensors")
    if 1 in (a.ndim, b.ndim):
        rank = max(a.ndim, b.ndim)
        return pt.shape_padright(a, rank - a.ndim) * pt.shape_padright(b, rank - b.ndim)
    b = pt.moveaxis(b, max(b.ndim - 2, 1), 1)
    rows = a if a.ndim == 3 else a.reshape([a.shape[0], pt.prod(a.shape[1:-1]), a.shape[-1]])
    columns = b if b.ndim == 3 else b.reshape([b.shape[0], b.shape[1], pt.prod(b.shape[2:])])
    product = pt.matmul(rows, columns)
    return product if a.ndim == b.ndim == 3 else product.reshape([*a.shape[:-1], *b.shape[2:]])


def batched_tensordot(x: Any, y: Any, axes: Any = 2) -> Any:
    x, y = pt.as_tensor_variable(x), pt.as_tensor_variable(y)
    if isinstance(axes, int):
        axes = range(x.ndim - axes, x.ndim), range(1, 1 + axes)
    left, right = (np.ravel(each).tolist() for each in axes)
    if len(left) != len(right) or not (
        all(0 < axis < x.ndim for axis in left) and all(0 < axis < y.ndim for axis in right)
    ):
        raise ValueError(
            f"batched_tensordot: the axes {left} and {right} must be pairs, from 1 to the last"
        )
    rows = [axis for axis in range(1, x.ndim) if axis not in left]
    columns = [axis for axis in range(1, y.ndim) if axis not in right]
    product = pt.matmul(_as_matrices(x, rows, left), _as_matrices(y, right, columns))
    outer = [(x, 0), *((x, axis) for axis in rows), *((y, axis) for axis in columns)]
    result = product.reshape([each.shape[axis] for each, axis in outer])
    return with_pattern(result, [each.broadcastable[axis] for each, axis in outer])


def _as_matrices(x: Any, rows: Sequence[int], columns: Sequence[int]) -> Any:
    sizes = (math.prod(x.shape[axis] for axis in group) for group in (rows, columns))
    return x.dimshuffle(0, *rows, *columns).reshape([x.shape[0], *sizes])


def _extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps max, min and their like, for which an empty list of axes means all axes."""

    def reduced(x: Any, axis: Any = None, *rest: Any, **options: Any) -> Any:
        is_empty = isinstance(axis, list | tuple) and not axis
        return function(x, None if is_empty else axis, *rest, **options)

    return reduced


EXTREMES = {
    name: _extreme(getattr(pt, name))
    for name in ("max", "min", "argmax", "argmin", "max_and_argmax")
}


def _truth(x: Any) -> bool:
    """A tensor is true, because scripts write `if not W:` to test whether one was given."""
    operation = getattr(x.owner and x.owner.op, "scalar_op", None)
    if isinstance(operation, LT | LE | GT | GE):
        raise TypeError(
            "a comparison of tensors has no value until a function runs; use switch or ifelse"
        )
    return True


def install() -> None:
    """Also patches the methods of tensors."""
    methods.__bool__, methods.squeeze = _truth, squeeze
    for name in "max", "min", "argmax", "argmin":
        setattr(methods, name, EXTREMES[name])
    extra_ops.cumprod, extra_ops.squeeze = cumprod, squeeze
    methods.choose, methods.take = choose, take
    methods.reshape = lambda self, shape, ndim=None: reshape(self, shape, ndim)
