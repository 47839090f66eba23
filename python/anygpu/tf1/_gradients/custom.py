"""Gradient rules that scripts give."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from anygpu.tf1._graph import nest
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, get_default_graph
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import GradientRule, Operation, Tensor
from anygpu.tf1._ops import arranging


def _for_each_input(op: Operation, gradient: Any) -> list[Any]:
    return [gradient] * len(op.inputs)


# The rules that gradient_override_map may name. Scripts use them for straight-through estimators.
_REGISTERED: dict[str, GradientRule] = {
    "Identity": lambda op, gradient: gradient,
    "Add": _for_each_input,
    "AddN": _for_each_input,
}


def RegisterGradient(op_type: str) -> Callable[[GradientRule], GradientRule]:
    def register(rule: GradientRule) -> GradientRule:
        if op_type in _REGISTERED:
            raise KeyError(f"a gradient named {op_type!r} is registered already")
        _REGISTERED[op_type] = rule
        return rule

    return register


def NotDifferentiable(op_type: str) -> None:
    RegisterGradient(op_type)(lambda op, *gradients: [None] * len(op.inputs))


NoGradient = no_gradient = NotDifferentiable


def has_rule(op: Operation) -> bool:
    return op.gradient_rule is not None or op.gradient_name is not None


def _rule_of(op: Operation) -> GradientRule:
    if op.gradient_rule is not None:
        return op.gradient_rule
    if op.gradient_name not in _REGISTERED:
        raise LookupError(
            f"gradient_override_map names {op.gradient_name!r} for {op.name}, but anygpu has only "
            f"{', '.join(_REGISTERED)}; define it with tf.RegisterGradient"
        )
    return _REGISTERED[op.gradient_name]


def by_rule(op: Operation, gradients: Sequence[Any]) -> list[Any]:
    """Returns a gradient or None for each input."""
    given = _rule_of(op)(op, *gradients)
    found = list(given) if isinstance(given, list | tuple) else [given]
    # TensorFlow's operation may have further inputs, which are settings here and get no gradient.
    if len(found) < len(op.inputs) or any(x is not None for x in found[len(op.inputs) :]):
        raise ValueError(f"{op.name} has {len(op.inputs)} inputs, but got {len(found)} gradients")
    return found[: len(op.inputs)]


def _variables_behind(results: Sequence[Tensor], inputs: Sequence[Tensor], start: int) -> list[Any]:
    """Returns the trainable variables that the operations since `start` read."""
    inner = ancestors(results, lambda x: getattr(x, "op", x).number < start)
    read = {x for op in inner for x in op.inputs}.difference(inputs)
    trainable = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return [x for x in trainable if x in read]


def custom_gradient(f: Function) -> Function:
    @functools.wraps(f)
    def decorated(*arguments: Any, **options: Any) -> Any:
        if options:
            raise ValueError("custom_gradient: pass the arguments by position")
        inputs, start = [*map(convert_to_tensor, arguments)], get_default_graph().next_number()
        result, backward = f(*inputs)
        results = [*map(convert_to_tensor, nest.flatten(result))]
        variables = _variables_behind(results, inputs, start)
        parameters = inspect.signature(backward).parameters
        if variables and not any(
            x.name == "variables" or x.kind == x.VAR_KEYWORD for x in parameters.values()
        ):
            raise TypeError(
                f"custom_gradient: the function reads {variables[0].name}, so its gradient "
                "function needs the keyword argument `variables`"
            )

        def rule(op: Operation, *gradients: Any) -> list[Any]:
            given = gradients[: len(results)]
            own, more = (
                backward(*given, variables=variables) if variables else (backward(*given), [])
            )
            return [*[None] * len(results), *nest.flatten(own), *more]

        outputs = arranging.identity_n([*results, *inputs, *variables])
        outputs[0].op.gradient_rule = rule
        return nest.pack_sequence_as(result, outputs[: len(results)])

    return decorated
