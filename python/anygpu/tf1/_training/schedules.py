"""The global step, learning rates that follow it, and moving averages."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, elementwise
from anygpu.tf1._graph.graph import Graph, GraphKeys, get_default_graph
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._models import initializers, scopes, variables
from anygpu.tf1._ops import control_flow, creation, indexing
from anygpu.tf1._ops.elementwise import cast, minimum, to_float
from anygpu.tf1._training.optimizers import _beside


def get_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    named = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0")
    return next(iter(graph.get_collection(GraphKeys.GLOBAL_STEP) + named), None)


def create_global_step(graph: Graph | None = None) -> Any:
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with (graph or get_default_graph()).as_default():
        return scopes.get_variable(
            "global_step", [], "int64", initializers.zeros, None, False, keys
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def global_step(sess: Any, global_step_tensor: Tensor) -> int:
    return int(sess.run(global_step_tensor))


def _schedule(
    kind: str, function: Function, rate: Any, numbers: Sequence[Any], name: Name
) -> Tensor:
    first = convert_to_tensor(rate, preferred_dtype="float32")
    return elementwise(kind, function, [first, *(cast(x, first.dtype) for x in numbers)], name)


def _decay(kind: str, factor: Function) -> Function:
    def op(
        learning_rate: Any,
        global_step: Any,
        decay_steps: Any,
        decay_rate: Any,
        staircase: bool = False,
        name: Name = None,
    ) -> Tensor:
        def decayed(rate: ag.Array, step: ag.Array, period: ag.Array, decay: ag.Array) -> Any:
            return rate * factor(step // period if staircase else step / period, decay)

        return _schedule(kind, decayed, learning_rate, [global_step, decay_steps, decay_rate], name)

    return op


exponential_decay = _decay("ExponentialDecay", lambda time, decay: decay**time)
natural_exp_decay = _decay("NaturalExpDecay", lambda time, decay: ag.exp(-decay * time))
inverse_time_decay = _decay("InverseTimeDecay", lambda time, decay: 1 / (1 + decay * time))


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: Name = None,
) -> Tensor:
    def decayed(rate: Any, step: Any, period: Any, last: Any, exponent: Any) -> Any:
        period = period * ag.maximum(ag.ceil(step / period), 1) if cycle else period
        return (rate - last) * (1 - ag.minimum(step, period) / period) ** exponent + last

    numbers = [global_step, decay_steps, end_learning_rate, power]
    return _schedule("PolynomialDecay", decayed, learning_rate, numbers, name)


def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: Name = None
) -> Tensor:
    def decayed(rate: Any, step: Any, period: Any, least: Any) -> Any:
        share = (1 + ag.cos(math.pi * ag.minimum(step, period) / period)) / 2
        return rate * ((1 - least) * share + least)

    return _schedule("CosineDecay", decayed, learning_rate, [global_step, decay_steps, alpha], name)


def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: Name = None
) -> Tensor:
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values")
    step = convert_to_tensor(x)
    passed = sum(
        (cast(step > cast(each, step.dtype), "int32") for each in boundaries), convert_to_tensor(0)
    )
    return indexing.gather(list(values), passed, name=name)


piecewise_constant_decay = piecewise_constant


def assign_moving_average(
    variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: Name = None
) -> Tensor:
    def moved(old: ag.Array, new: ag.Array, kept: ag.Array) -> list[ag.Array]:
        return [old - (old - new) * (1 - kept)]

    def debiased(
        _: ag.Array, biased: ag.Array, count: ag.Array, new: ag.Array, kept: ag.Array
    ) -> list[ag.Array]:
        biased = moved(biased, new, kept)[0]
        return [biased / (1 - kept ** (count + 1)), biased, count + 1]

    state = [variable]
    if zero_debias:
        state += [
            _beside(variable, role, functools.partial(creation.zeros, shape, variable.dtype))
            for role, shape in (("biased", variable.shape), ("local_step", []))
        ]
    operands = [convert_to_tensor(value, variable.dtype), cast(decay, variable.dtype)]
    return variables._update(
        "AssignMovingAvg", debiased if zero_debias else moved, state, operands, name
    ).outputs[0]


class ExponentialMovingAverage:
    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._count, self._debiases, self.name = decay, num_updates, zero_debias, name
        self._averages: dict[Tensor, variables.Variable] = {}

    def apply(self, var_list: Iterable[Tensor] | None = None) -> Operation:
        decay, updates = to_float(self._decay), []
        if self._count is not None:
            decay = minimum(decay, (1 + to_float(self._count)) / (10 + to_float(self._count)))
        for x in variables.trainable_variables() if var_list is None else var_list:
            is_variable = isinstance(x, variables.Variable)
            if x not in self._averages:
                first = x if is_variable else lambda x=x: creation.zeros(x.shape, x.dtype)
                self._averages[x] = _beside(x, self.name, first)
                x.graph.add_to_collections(
                    GraphKeys.MOVING_AVERAGE_VARIABLES if is_variable else (), x
                )
            updates.append(
                assign_moving_average(
                    self._averages[x], x, decay, self._debiases and not is_variable
                )
            )
        return control_flow.group(updates, name=self.name)

    def average(self, var: Tensor) -> variables.Variable | None:
        return self._averages.get(var)

    def average_name(self, var: Tensor) -> str:
        return (
            self._averages[var].op.name if var in self._averages else f"{var.op.name}/{self.name}"
        )

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        averaged = (
            moving_avg_variables
            or variables.trainable_variables() + variables.moving_average_variables()
        )
        others = {x.op.name: x for x in variables.global_variables() if x not in averaged}
        return others | {self.average_name(x): x for x in averaged}
