"""Conversions, slices, gradients and symbolic calls."""

import builtins
import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.stateless_scope import StatelessScope
from keras.src.backend.common.symbolic_scope import SymbolicScope

import anygpu as ag
from anygpu.keras.backend import control_flow
from anygpu.keras.backend.control_flow import *
from anygpu.keras.backend.control_flow import to_arrays, to_tensors
from anygpu.keras.backend.tensor import (
    Function,
    Like,
    Tensor,
    array,
    integers,
    known,
    op,
    placement,
    tensor,
)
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

# An unknown extent is tried with each of these. What differs between the results is unknown too.
TRIAL_EXTENTS = (83, 89)


def convert_to_tensor(
    x: Like, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> Tensor:
    if sparse or ragged:
        raise ValueError(
            f"`{'sparse' if sparse else 'ragged'}=True` is not supported with the anygpu backend"
        )
    return tensor(x, dtype)


cast = tensor


def convert_to_numpy(x: Like) -> Any:
    return np.array(x.to_list() if hasattr(x, "to_list") and hasattr(x, "row_splits") else x)


def is_tensor(x: object) -> bool:
    return isinstance(x, Tensor)


def shape(x: Like) -> tuple[int, ...]:
    return tuple(x.shape) if hasattr(x, "shape") else np.shape(x)


def device_named(device_name: str) -> ag.Device:
    if not isinstance(device_name, str):
        raise ValueError(f'a device is named like "gpu:0" or "cpu", not {device_name!r}')
    name = device_name.lower().removeprefix("/")
    return ag.Device("cpu" if name.startswith("cpu") else name)


def device_scope(device_name: str) -> contextlib.AbstractContextManager[None]:
    """It places new tensors. Those of another device cannot be combined with them."""
    return placement.on(device_named(device_name))


def _without_computing(function: Function) -> Any:
    """Within a gradient's trace, nothing is computed unless it is read."""
    results = []
    ag.vjp(lambda: results.append(function()))
    return results[0]


def compute_output_spec(fn: Function, *args: Any, **kwargs: Any) -> Any:
    def trial(extent: int) -> Any:
        def stand_in(x: Any) -> Any:
            if not isinstance(x, KerasTensor):
                return x
            return tensor(
                ag.ones([extent if each is None else each for each in x.shape], bool), x.dtype
            )

        def call() -> Any:
            positional, named = tree.map_structure(stand_in, (args, kwargs))
            return fn(*positional, **named)

        return _without_computing(call)

    def spec(*results: Any) -> Any:
        if not isinstance(results[0], Tensor | Variable):
            return results[0]
        extents = zip(*(each.shape for each in results), strict=True)
        return KerasTensor(
            [each[0] if len(set(each)) == 1 else None for each in extents], results[0].dtype
        )

    is_open = any(
        isinstance(x, KerasTensor) and None in x.shape for x in tree.flatten((args, kwargs))
    )
    with StatelessScope(), SymbolicScope():
        return tree.map_structure(spec, *builtins.map(trial, TRIAL_EXTENTS[: 1 + is_open]))


def _key_of(indices: Like) -> tuple[ag.Array, ...]:
    return ag.unstack(array(indices, "int32"), -1)


@op
def scatter(indices: Like, values: Like, shape: Sequence[int]) -> ag.Array:
    own = array(values)
    return array(
        scatter_update(
            ag.zeros(integers(shape), own.dtype, own.device),
            indices,
            own,
            "max" if own.dtype is ag.bool else "add",
        )
    )


@op
def scatter_update(
    inputs: Like, indices: Like, updates: Like, reduction: str | None = None
) -> ag.Array:
    if reduction not in (None, "add", "max", "min", "mul"):
        raise ValueError(f"Unsupported reduction: {reduction}")
    result, key = array(inputs).copy(), _key_of(indices)
    values = array(updates, result.dtype)
    if reduction is None:
        result[key] = values
    elif reduction == "add":
        result.add_at(key, values)
    else:
        result = _join_at(result, key, values, reduction)
    return result


def _join_at(
    base: ag.Array, key: tuple[ag.Array, ...], values: ag.Array, reduction: str
) -> ag.Array:
    """Sorting brings equal positions together, and the last of each run then holds their result."""
    join = {"max": ag.maximum, "min": ag.minimum, "mul": ag.multiply}[reduction]
    rows = base.reshape(-1, *base.shape[len(key) :])
    places = ag.arange(len(rows), device=base.device).reshape(base.shape[: len(key)])[key]
    values = ag.broadcast_to(values, places.shape + rows.shape[1:]).reshape(
        places.size, *rows.shape[1:]
    )
    order = ag.argsort(places.ravel())
    places, values = places.ravel()[order], values[order]
    distance = 1
    while distance < len(places):
        is_same = (places[distance:] == places[:-distance]).reshape(-1, *[1] * (rows.ndim - 1))
        values[distance:] = ag.where(
            is_same, join(values[distance:], values[:-distance]), values[distance:]
        )
        distance *= 2
    rows[places] = join(rows[places], values)
    return rows.reshape(base.shape)


def _block(x: ag.Array, starts: Like, extents: Sequence[int]) -> tuple[Any, ...]:
    if len(starts) != len(extents):
        raise ValueError(
            f"Length of `start_indices` must match length of `shape`, not {len(starts)} "
            f"and {len(extents)}"
        )
    firsts = [known(start) for start in starts]
    if None not in firsts:
        return tuple(
            builtins.slice(first, None if n == -1 else first + n)
            for first, n in zip(firsts, extents, strict=True)
        )
    return tuple(
        (array(start) + ag.arange(n, dtype=ag.int32, device=x.device)).reshape(
            -1, *[1] * (len(extents) - 1 - axis)
        )
        for axis, (start, n) in enumerate(zip(starts, extents, strict=True))
    )


@op
def slice(inputs: Like, start_indices: Like, shape: Sequence[int]) -> ag.Array:
    x = array(inputs)
    return x[_block(x, start_indices, integers(shape))]


@op
def slice_update(inputs: Like, start_indices: Like, updates: Like) -> ag.Array:
    result, values = array(inputs).copy(), array(updates)
    result[_block(result, start_indices, values.shape)] = values
    return result


@op
def unstack(x: Like, num: int | None = None, axis: int = 0) -> list[ag.Array]:
    return list(ag.unstack(array(x), axis))


@op
def stop_gradient(variable: Like) -> ag.Array:
    return ag.stop_gradient(array(variable))


def grad(f: Function, argnums: int | Sequence[int] = 0) -> Function:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        places = [argnums] if isinstance(argnums, int) else list(argnums)
        if len(
            {place % max(len(args), 1) for place in places if -len(args) <= place < len(args)}
        ) < len(places):
            raise ValueError(f"argnums {argnums} must name different ones of {len(args)} arguments")

        def total(chosen: Any) -> ag.Array:
            given = list(args)
            for place, each in zip(places, to_tensors(chosen), strict=True):
                given[place] = each
            return ag.sum(array(f(*given, **kwargs)))

        gradients = to_tensors(ag.grad(total)(tuple(to_arrays(args[place]) for place in places)))
        return gradients[0] if isinstance(argnums, int) else gradients

    return gradient


def custom_gradient(fun: Function) -> Function:
    """A rule may take the result's gradient alone, or the arguments and then `upstream`."""

    def with_rule(*args: Any, **kwargs: Any) -> Any:
        places = [i for i, each in enumerate(args) if isinstance(each, Tensor | Variable)]

        @ag.custom_gradient
        def on_arrays(_: list[ag.Array]) -> tuple[Any, Function]:
            result, rule = fun(
                *[tensor(each) if i in places else each for i, each in enumerate(args)], **kwargs
            )

            def parts_for(upstream: Any) -> list[Any]:
                parts = rule(to_tensors(upstream))
                parts = parts if isinstance(parts, tuple | list) else (parts,)
                return [
                    0 if i >= len(parts) or parts[i] is None else array(parts[i]) for i in places
                ]

            return to_arrays(result), parts_for

        return to_tensors(on_arrays([array(args[i]) for i in places]))

    return with_rule


def remat(f: Function) -> Function:
    """The compiler decides by itself what to compute again."""
    return f
