"""Conversions, slices, gradients and symbolic calls."""

import builtins
import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.stateless_scope import StatelessScope
from keras.src.backend.common.symbolic_scope import SymbolicScope

import anygpu as ag
from anygpu import _formulas
from anygpu.keras.backend import control_flow
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.control_flow import *
from anygpu.keras.backend.control_flow import to_arrays, to_tensors
from anygpu.keras.backend.indices import checked, integer_array, requiring
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, op
from anygpu.keras.backend.variables import Frame, assign
from anygpu.keras.backend.variables import Variable as Variable

__all__ = [
    "cast",
    "convert_to_numpy",
    "convert_to_tensor",
    "custom_gradient",
    "grad",
    "is_tensor",
    "remat",
    "scatter",
    "scatter_update",
    "shape",
    "slice",
    "slice_update",
    "stop_gradient",
    "unstack",
]
__all__ += control_flow.__all__

# Each unknown size is tried as both of these. A result's size is unknown if the two differ.
TRIAL_SIZES = (83, 89)
_WIDE = "int64", "uint64"


def convert_to_tensor(
    x: Like, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> Any:
    if sparse or ragged:
        raise ValueError(
            f"`{'sparse' if sparse else 'ragged'}=True` is not supported with the anygpu backend"
        )
    name = None if dtype is None else t.standardize_dtype(dtype)
    if name == "string":
        return np.asarray(x)  # strings stay on the host, for the layers that look them up
    if name == "int32" and t.dtype_name(x) in _WIDE:
        wide = array(x)
        narrow = wide.astype(ag.int32)
        message = "convert_to_tensor: an integer does not fit in int32. Use the dtype int64"
        x = requiring(narrow, narrow.astype(wide.dtype) == wide, message)
    return t.convert(x, dtype)


cast = t.convert


def convert_to_numpy(x: Like) -> Any:
    if isinstance(x, Tensor | Variable | ag.Array):
        return x.numpy()
    if isinstance(x, list | tuple) and t.holds_tensors(x):
        return np.array([convert_to_numpy(each) for each in x])
    return np.array(x.to_list() if hasattr(x, "to_list") and hasattr(x, "row_splits") else x)


def is_tensor(x: object) -> bool:
    return isinstance(x, Tensor)


def shape(x: Like) -> tuple[int, ...]:
    if hasattr(x, "shape"):
        return tuple(x.shape)
    return array(x).shape if t.holds_tensors(x) else np.shape(x)


def device_named(device_name: str) -> ag.Device:
    if not isinstance(device_name, str):
        raise ValueError(f'a device is named like "gpu:0" or "cpu", not {device_name!r}')
    name = device_name.lower().removeprefix("/")
    return ag.Device("cpu" if name.startswith("cpu") else name)


def device_scope(device_name: str) -> contextlib.AbstractContextManager[None]:
    """Places new tensors on a device. They cannot be combined with tensors of another device."""
    return t.placement.override(device=device_named(device_name))


def compute_output_spec(fn: Function, *args: Any, **kwargs: Any) -> Any:
    def trial(size: int) -> Any:
        def placeholder(x: Any) -> Any:
            if not isinstance(x, KerasTensor):
                return x
            sizes = [size if each is None else each for each in x.shape]
            return t.tensor(ag.ones(sizes, bool, t.placement.device), x.dtype)

        def call() -> None:
            positional, named = tree.map_structure(placeholder, (args, kwargs))
            results.append(fn(*positional, **named))

        results: list[Any] = []
        ag.vjp(call)  # within vjp, nothing is computed unless it is read
        return results[0]

    def spec(*results: Any) -> Any:
        if not isinstance(results[0], Tensor | Variable):
            return results[0]
        dimensions = zip(*(each.shape for each in results), strict=True)
        return KerasTensor(
            [each[0] if len(set(each)) == 1 else None for each in dimensions], results[0].dtype
        )

    is_open = any(
        isinstance(x, KerasTensor) and None in x.shape for x in tree.flatten((args, kwargs))
    )
    with StatelessScope(), SymbolicScope():
        return tree.map_structure(spec, *builtins.map(trial, TRIAL_SIZES[: 1 + is_open]))


def _scattered(
    base: ag.Array, indices: Like, updates: Like, reduction: str | None, operation: str
) -> ag.Array:
    if reduction not in (None, "add", "max", "min", "mul"):
        raise ValueError(f"Unsupported reduction: {reduction}")
    columns = ag.unstack(array(indices), -1)
    if len(columns) > base.ndim:
        raise IndexError(f"{operation}: {len(columns)} indices are too many for {base.shape}")
    key = tuple(
        checked(column, size, operation, negative=True)
        for column, size in zip(columns, base.shape, strict=False)
    )
    result, values = base.copy(), array(updates, base.dtype)
    if reduction is None:
        result[key] = values
    elif reduction == "add":
        result.add_at(key, values)
    else:
        result = _formulas.scatter_reduce(result, key, values, reduction)
    return result


@op
def scatter(indices: Like, values: Like, shape: Sequence[int]) -> ag.Array:
    own = array(values)
    zeros = ag.zeros(t.integers(shape), own.dtype, own.device)
    return _scattered(zeros, indices, own, "max" if own.dtype is ag.bool else "add", "scatter")


@op
def scatter_update(
    inputs: Like, indices: Like, updates: Like, reduction: str | None = None
) -> ag.Array:
    return _scattered(array(inputs), indices, updates, reduction, "scatter_update")


def _span(start: Like, length: int, size: int, operation: str) -> tuple[int | ag.Array, int]:
    """Returns the checked start, which may be traced, and the length. Length -1 means the rest."""
    if not isinstance(start, int) and length != -1:
        first = integer_array(start).reshape(())
        first = first + size * (first < 0).astype(first.dtype) if first.dtype.kind == "i" else first
        use = f"{operation} of {length} from {size} elements"
        return checked(first, max(size - length + 1, 0), use, "start"), length
    begin = int(start) + size * (int(start) < 0)
    end = size if length == -1 else begin + length
    if not 0 <= begin <= end <= size:
        raise IndexError(
            f"{operation}: start {int(start)} with length {length} is out of range for size {size}"
        )
    return begin, end - begin


def _block(x: ag.Array, starts: Like, lengths: Sequence[int], operation: str) -> list[Any]:
    if len(starts) != len(lengths) or len(lengths) > x.ndim:
        raise ValueError(
            f"Length of `start_indices` must match length of `shape`, not {len(starts)} "
            f"and {len(lengths)}"
        )
    values = [start if (value := t.known(start)) is None else value for start in starts]
    return [_span(*each, operation) for each in zip(values, lengths, x.shape, strict=False)]


@op
def slice(inputs: Like, start_indices: Like, shape: Sequence[int]) -> ag.Array:
    x = array(inputs)
    for axis, (start, length) in enumerate(_block(x, start_indices, t.integers(shape), "slice")):
        if isinstance(start, int):
            x = x[(*[builtins.slice(None)] * axis, builtins.slice(start, start + length))]
        else:
            x = ag.take(x, start + ag.arange(length, dtype=ag.int32, device=x.device), axis=axis)
    return x


@op
def slice_update(inputs: Like, start_indices: Like, updates: Like) -> ag.Array:
    x, values = array(inputs), array(updates)
    spans = _block(x, start_indices, values.shape, "slice_update")
    if not all(isinstance(start, int) for start, _ in spans):
        return ag.update_slice(x, values, [start for start, _ in spans])
    result = x.copy()  # an assignment at known indices can fuse with other work
    result[tuple(builtins.slice(start, start + length) for start, length in spans)] = values
    return result


@op
def unstack(x: Like, num: int | None = None, axis: int = 0) -> list[ag.Array]:
    parts = list(ag.unstack(array(x), axis))
    if num not in (None, len(parts)):
        raise ValueError(f"unstack: `num` is {num}, but axis {axis} has the size {len(parts)}")
    return parts


@op
def stop_gradient(variable: Like) -> ag.Array:
    return ag.stop_gradient(array(variable))


def grad(f: Function, argnums: int | Sequence[int] = 0) -> Function:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        indices = [argnums] if isinstance(argnums, int) else list(argnums)
        valid = {index % len(args) for index in indices if -len(args) <= index < len(args)}
        if len(valid) < len(indices):
            raise ValueError(f"argnums {argnums} must name different ones of {len(args)} arguments")

        def total(chosen: Any) -> ag.Array:
            given = list(args)
            for index, each in zip(indices, to_tensors(chosen), strict=True):
                given[index] = each
            return ag.sum(array(f(*given, **kwargs)))

        gradients = to_tensors(ag.grad(total)(tuple(to_arrays(args[index]) for index in indices)))
        return gradients[0] if isinstance(argnums, int) else gradients

    return gradient


def _with_each(kind: Any, change: Function, nested: Any) -> Any:
    return ag.tree.map(lambda each: change(each) if isinstance(each, kind) else each, nested)


def _has_floats(nested: Any) -> bool:
    return any(isinstance(x, ag.Array) and x.dtype.kind == "f" for x in ag.tree.leaves(nested))


def custom_gradient(fun: Function) -> Function:
    """The rule takes the result's gradient, and returns one for each positional argument."""

    @ag.custom_gradient
    def on_arrays(*args: Any, **kwargs: Any) -> tuple[Any, Function]:
        result, rule = fun(*_with_each(ag.Array, Tensor, args), **kwargs)

        def gradients(upstream: Any) -> Any:
            given = to_arrays(rule(to_tensors(upstream)))
            if len(args) == 1 and not isinstance(args[0], ag.Array):
                return given[0] if isinstance(given, tuple) and len(given) == 1 else given
            parts = tuple(given) if isinstance(given, tuple | list) else (given,)
            rest = args[len(parts) :]  # options, such as an axis, need no entry
            return parts if _has_floats(rest) else parts + (None,) * len(rest)

        return to_arrays(result), gradients

    def with_rule(*args: Any, **kwargs: Any) -> Any:
        return to_tensors(on_arrays(*_with_each(Tensor | Variable, array, args), **kwargs))

    return with_rule


def remat(f: Function) -> Function:
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        found: dict[str, Any] = {}

        def on_arrays() -> list[ag.Array]:
            with Frame() as frame:
                result = f(*args, **kwargs)
            written = list(frame.written.values())
            found.update(result=result, written=written)
            tensors = [x for x in tree.flatten(result) if isinstance(x, Tensor)]
            return [x.array for x in tensors] + frame.arrays(written)

        def replaced(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            new = copy.copy(x)  # with its mask
            new.array = next(arrays)
            return new

        arrays = iter(ag.checkpoint(on_arrays)())
        result = tree.map_structure(replaced, found["result"])
        assign(found["written"], arrays)
        return result

    return recomputed
