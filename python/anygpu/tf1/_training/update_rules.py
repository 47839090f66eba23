"""The operations that update a variable by its gradient. Their inputs are in TensorFlow's order."""

import inspect
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.nodes import Operation
from anygpu.tf1._ops.assignments import _update
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows, along_rows, summed, touched_rows


def _gradient_descent(x: Any, /, rate: Any, gradient: Any) -> Sequence[Any]:
    return [x - rate * gradient]


def _momentum(
    x: Any, velocity: Any, /, rate: Any, gradient: Any, momentum: Any, *, use_nesterov: bool = False
) -> Sequence[Any]:
    velocity = velocity * momentum + gradient
    return x - rate * (gradient + velocity * momentum if use_nesterov else velocity), velocity


def _adagrad(
    x: Any, squares: Any, /, rate: Any, gradient: Any, *, update_slots: bool = True
) -> Sequence[Any]:
    squares = squares + gradient * gradient if update_slots else squares
    return x - rate * gradient * ag.rsqrt(squares), squares


def _proximal_gradient_descent(
    x: Any, /, rate: Any, l1: Any, l2: Any, gradient: Any
) -> Sequence[Any]:
    x = x - rate * gradient
    return [ag.sign(x) * ag.maximum(abs(x) - rate * l1, 0) / (1 + rate * l2)]


def _proximal_adagrad(
    x: Any, squares: Any, /, rate: Any, l1: Any, l2: Any, gradient: Any
) -> Sequence[Any]:
    squares = squares + gradient * gradient
    return *_proximal_gradient_descent(x, rate * ag.rsqrt(squares), l1, l2, gradient), squares


def _adadelta(
    x: Any, squares: Any, steps: Any, /, rate: Any, rho: Any, epsilon: Any, gradient: Any
) -> Sequence[Any]:
    squares = squares * rho + gradient * gradient * (1 - rho)
    step = ag.sqrt(steps + epsilon) * ag.rsqrt(squares + epsilon) * gradient
    return x - rate * step, squares, steps * rho + step * step * (1 - rho)


def _rms_prop(
    x: Any,
    squares: Any,
    velocity: Any,
    /,
    rate: Any,
    decay: Any,
    momentum: Any,
    epsilon: Any,
    gradient: Any,
) -> Sequence[Any]:
    squares = squares + (gradient * gradient - squares) * (1 - decay)
    velocity = velocity * momentum + rate * gradient * ag.rsqrt(squares + epsilon)
    return x - velocity, squares, velocity


def _centered_rms_prop(
    x: Any,
    mean: Any,
    squares: Any,
    velocity: Any,
    /,
    rate: Any,
    decay: Any,
    momentum: Any,
    epsilon: Any,
    gradient: Any,
) -> Sequence[Any]:
    mean = mean + (gradient - mean) * (1 - decay)
    x, squares, velocity = _rms_prop(
        x, squares, velocity, rate, decay, momentum, epsilon - mean * mean, gradient
    )
    return x, mean, squares, velocity


def _adam(
    x: Any,
    mean: Any,
    squares: Any,
    /,
    power1: Any,
    power2: Any,
    rate: Any,
    beta1: Any,
    beta2: Any,
    epsilon: Any,
    gradient: Any,
    *,
    use_nesterov: bool = False,
) -> Sequence[Any]:
    mean = mean + (gradient - mean) * (1 - beta1)
    squares = squares + (gradient * gradient - squares) * (1 - beta2)
    direction = mean * beta1 + gradient * (1 - beta1) if use_nesterov else mean
    corrected = rate * ag.sqrt(1 - power2) / (1 - power1)
    return x - corrected * direction / (ag.sqrt(squares) + epsilon), mean, squares


def _ftrl_with_shrinkage(
    x: Any,
    before: Any,
    linear: Any,
    /,
    gradient: Any,
    rate: Any,
    l1: Any,
    l2: Any,
    shrinkage: Any,
    power: Any,
) -> Sequence[Any]:
    squares = before + gradient * gradient
    linear = linear + gradient + 2 * shrinkage * x - (squares**-power - before**-power) / rate * x
    quotient = (ag.clip(linear, -l1, l1) - linear) / (squares**-power / rate + 2 * l2)
    return ag.where(abs(linear) <= l1, 0, quotient), squares, linear


def _ftrl(
    x: Any, before: Any, linear: Any, /, gradient: Any, rate: Any, l1: Any, l2: Any, power: Any
) -> Sequence[Any]:
    return _ftrl_with_shrinkage(x, before, linear, gradient, rate, l1, l2, 0, power)


# A rule returns new values for its positional-only parameters, which are a variable and its slots.
RULES: dict[str, Function] = {
    "ApplyGradientDescent": _gradient_descent,
    "ApplyMomentum": _momentum,
    "ApplyAdagrad": _adagrad,
    "ApplyProximalGradientDescent": _proximal_gradient_descent,
    "ApplyProximalAdagrad": _proximal_adagrad,
    "ApplyAdadelta": _adadelta,
    "ApplyRMSProp": _rms_prop,
    "ApplyCenteredRMSProp": _centered_rms_prop,
    "ApplyAdam": _adam,
    "ApplyFtrl": _ftrl,
    "ApplyFtrlV2": _ftrl_with_shrinkage,
}


def gradient_index(kind: str) -> int:
    return list(inspect.signature(RULES[kind]).parameters).index("gradient")


def add_update(
    kind: str,
    inputs: Sequence[Any],
    moves_all_rows: bool = False,
    name: Name = None,
    **options: Any,
) -> Operation:
    """If the gradient is an IndexedSlices, only its rows change, unless `moves_all_rows`."""
    parameters = inspect.signature(RULES[kind]).parameters.values()
    count, at = sum(each.kind == each.POSITIONAL_ONLY for each in parameters), gradient_index(kind)
    dtype, is_sparse = inputs[0].dtype, isinstance(inputs[at], IndexedSlices)
    given = [*inputs[:at], inputs[at].parts if is_sparse else [Rows(inputs[at])], *inputs[at + 1 :]]
    given[at] = [part._replace(values=convert_to_tensor(part.values, dtype)) for part in given[at]]
    leaves, structure = ag.tree.flatten(given)

    def step(*arrays: ag.Array) -> Any:
        arguments = structure.unflatten(arrays)
        rows, old = arguments[at], arrays[:count]
        arguments[at] = summed(rows, old[0].shape, kind)
        new = RULES[kind](*arguments, **options)
        if not is_sparse or moves_all_rows:
            return new
        moves = along_rows(touched_rows(rows, len(old[0])), old[0])
        return [ag.where(moves, after, before) for after, before in zip(new, old, strict=True)]

    operands = [x if hasattr(x, "graph") else convert_to_tensor(x, dtype) for x in leaves[count:]]
    op = _update(kind, step, leaves[:count], operands, name)
    op.attributes.update(
        inputs=structure, options=options, is_dense=not is_sparse or moves_all_rows
    )
    return op


def _as_function(kind: str) -> Function:
    def apply(*inputs: Any, use_locking: bool = False, name: Name = None, **options: Any) -> Any:
        return add_update(kind, inputs, name=name, **options).outputs[0]

    return apply


# Scripts' own optimizers call these.
FUNCTIONS = {f"apply{rule.__name__}": _as_function(kind) for kind, rule in RULES.items()}
