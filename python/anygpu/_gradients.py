"""Derivatives of functions whose arguments and results are trees of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from anygpu import tree
from anygpu._core import Array, private
from anygpu._tracing import TRACED, Frame, is_array, take_arrays

__all__ = ["checkpoint", "custom_gradient", "grad", "jvp", "value_and_grad", "vjp"]

Function = Callable[..., Any]


def _take_differentiated(arguments: tuple[Any, ...], name: str) -> tuple[list[Any], Frame]:
    """Plain values may accompany the floats of an argument, but cannot be all of it."""
    arrays, frame = take_arrays(arguments)
    for argument in arguments if len(arrays) < len(frame.leaves) else ():
        leaves = tree.leaves(argument)
        if leaves and not any(map(is_array, leaves)):
            kind = type(leaves[0]).__name__
            raise TypeError(f"{name}: only floats have a gradient, and an argument is {kind}")
    return arrays, frame


def value_and_grad(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Returns a function that computes `(value, gradient)` of a function with a scalar result.

    The gradient is taken with respect to the positional argument `argnums`, which may be a tree of
    arrays, and has its structure. Plain values in it, such as ints and strings, reach `function`
    as they are, and their gradient is None. A sequence of `argnums` gives a tuple of gradients.
    With `has_aux`, `function` returns `(loss, aux)`, and only the loss is differentiated.
    """
    indices = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(function)
    def with_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= index < len(args) for index in indices):
            raise TypeError(
                f"grad: argnums is {argnums}, but the call has {len(args)} positional arguments"
            )
        leaves, chosen = _take_differentiated(tuple(args[index] for index in indices), "grad")
        frames: list[Frame] = []

        def on_arrays(tracers: Sequence[Array]) -> list[Any]:
            given = list(args)
            for index, argument in zip(indices, chosen.unflatten(tracers), strict=True):
                given[index] = argument
            result = function(*given, **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError(
                    "grad: with has_aux the function must return a pair (loss, anything)"
                )
            if not isinstance(result[0] if has_aux else result, Array | float):
                raise TypeError(
                    "grad: the function must return one float; for more, use has_aux or vjp"
                )
            results, frame = take_arrays(result)
            frames.append(frame)
            return results

        results, gradients = private.value_and_grad(on_arrays, leaves)
        nested = chosen.without_plain_values().unflatten(gradients)
        return frames[0].unflatten(results), nested[0] if isinstance(argnums, int) else nested

    return with_gradient


def grad(function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """Returns a function that computes the gradient of a function with a scalar result.

    The parameters are those of `value_and_grad`. With `has_aux` the result is `(gradient, aux)`.
    """
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(function: Function, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls `function(*primals)`, and returns the result and its vector-Jacobian product.

    The latter is a function. It takes cotangents with the structure of the result, and returns a
    tuple with a gradient for each primal.
    """
    leaves, frame = _take_differentiated(primals, "vjp")
    structures: list[tree.Structure] = []

    def on_arrays(tracers: Sequence[Array]) -> list[Any]:
        results, result_structure = tree.flatten(function(*frame.unflatten(tracers)))
        structures.append(result_structure)
        return results

    results, pullback = private.vjp(on_arrays, leaves)

    def gradients(cotangents: Any) -> tuple[Any, ...]:
        weights = tree.flatten_like(cotangents, structures[0], "vjp: the cotangents")
        return tuple(frame.without_plain_values().unflatten(pullback(weights)))

    return structures[0].unflatten(results), gradients


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Returns `function(*primals)`, and its derivative in the direction of `tangents`.

    That is the Jacobian-vector product, which has the structure of the result. Both arguments are
    tuples or lists of trees, with equal structures and shapes. The tangent of a plain value, such
    as an int or a string, is None.
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp: the primals and the tangents are tuples, with one for each argument")
    leaves, frame = _take_differentiated(tuple(primals), "jvp")
    given = tree.flatten_up_to(tuple(tangents), frame.structure, "jvp: the tangents")
    directions = []
    for tangent, leaf in zip(given, frame.leaves, strict=True):
        if leaf is not TRACED:
            if tangent is not None:
                raise TypeError(f"jvp: the plain value {leaf!r} takes the tangent None")
        elif is_array(tangent) or isinstance(tangent, int):
            directions.append(tangent)
        else:
            raise TypeError(f"jvp: an array needs an array as its tangent, not {tangent!r}")
    frames: list[Frame] = []

    def on_arrays(tracers: Sequence[Array]) -> list[Any]:
        results, result_frame = take_arrays(function(*frame.unflatten(tracers)))
        frames.append(result_frame)
        return results

    results, derivatives = private.jvp(on_arrays, leaves, directions)
    return frames[0].unflatten(results), frames[0].without_plain_values().unflatten(derivatives)


def checkpoint(function: Function) -> Function:
    """Returns a function with the same results, whose gradient takes less memory.

    The backward pass computes the function's intermediate results again, and so keeps only the
    arrays that it reads. It draws the same random numbers both times.
    """

    @functools.wraps(function)
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        frames: list[tuple[list[Any], tree.Structure]] = []

        def on_arrays() -> list[Array]:
            frames.append(tree.flatten(function(*args, **kwargs)))
            return [leaf for leaf in frames[0][0] if isinstance(leaf, Array)]

        arrays = iter(private.checkpoint(on_arrays))
        leaves, structure = frames[0]
        return structure.unflatten([next(arrays) if isinstance(x, Array) else x for x in leaves])

    return recomputed


def custom_gradient(function: Function) -> Function:
    """Decorates a function that returns `(result, rule)`, so that it returns only the result.

    The rule takes the gradient of the result. It returns a tuple with a gradient for each
    positional argument, or the gradient alone if there is one argument. None stands for zeros. It
    is an error if the result depends on any other array that is being differentiated.
    """

    @functools.wraps(function)
    def with_rule(*args: Any, **kwargs: Any) -> Any:
        if private.is_tracing():
            args = tree.map(lambda x: private.traced_alias(x) if isinstance(x, Array) else x, args)
        pair = function(*args, **kwargs)
        if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
            raise TypeError("custom_gradient: the function must return a pair (result, rule)")
        results, frame = take_arrays(pair[0])
        rule = pair[1]
        flat = [tree.flatten(argument) for argument in args]

        def on_arrays(gradients: Sequence[Array]) -> list[Any]:
            given = rule(frame.unflatten(gradients))
            is_bare = len(args) == 1 and not (
                isinstance(given, tuple) and len(given) == 1 and flat[0][1] is tree.LEAF
            )
            given = (given,) if is_bare else given
            if not isinstance(given, tuple | list) or len(given) != len(args):
                raise TypeError(f"custom_gradient: the rule must return {len(args)} gradients")
            parts = []
            for part, (leaves, structure) in zip(given, flat, strict=True):
                own = [0] * len(leaves)
                if part is not None:
                    own = tree.flatten_like(part, structure, "a gradient")
                parts += [x for x, leaf in zip(own, leaves, strict=True) if isinstance(leaf, Array)]
            return parts

        arrays = [leaf for leaves, _ in flat for leaf in leaves if isinstance(leaf, Array)]
        return frame.unflatten(private.with_custom_gradient(results, arrays, on_arrays))

    return with_rule
