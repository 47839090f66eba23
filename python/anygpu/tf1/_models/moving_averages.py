"""Exponential moving averages."""

import itertools
from collections.abc import Iterable
from typing import Any

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._control import control_flow
from anygpu.tf1._graph.building import Name, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._models import initializers, scopes, variables
from anygpu.tf1._ops.assignments import _update
from anygpu.tf1._ops.elementwise import cast, minimum, to_float


def _moved(old: ag.Array, new: ag.Array, rate: ag.Array) -> list[ag.Array]:
    return [old - (old - new) * rate]


def _debiased(
    _: ag.Array, biased: ag.Array, count: ag.Array, new: ag.Array, rate: ag.Array
) -> list[ag.Array]:
    biased = _moved(biased, new, rate)[0]
    return [biased / (1 - (1 - rate) ** (count + 1)), biased, count + 1]


def _debiasing_state(average: Any) -> list[Any]:
    """Returns the biased average and its step count. Towers share them through scope reuse."""
    with scopes.variable_scope(average.op.name, values=[average]) as scope:
        known = average.graph.variables_by_name
        suffixes = (f"_{i}" if i else "" for i in itertools.count())
        suffix = next(x for x in suffixes if scope.reuse or f"{scope.name}/biased{x}" not in known)
        state = []
        for name, shape in (f"biased{suffix}", average.shape), (f"local_step{suffix}", []):
            state.append(
                scopes.get_variable(name, shape, average.dtype, initializers.zeros, trainable=False)
            )
            state[-1].former_name = f"{average.former_name or average.op.name}/{name}"
        return state


def assign_moving_average(
    variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: Name = None
) -> Tensor:
    with variable.graph.as_default():
        state = [variable, *(_debiasing_state(variable) if zero_debias else ())]
        rate = convert_to_tensor(1 - decay, preferred_dtype=variable.dtype)
        operands = [convert_to_tensor(value, variable.dtype), cast(rate, variable.dtype)]
    step = _debiased if zero_debias else _moved
    return _update("AssignMovingAvg", step, state, operands, name).outputs[0]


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
        followed = variables.trainable_variables() if var_list is None else list(var_list)
        for x in followed:
            if x not in self._averages:
                self._averages[x] = self._new_average(x)
        decay = self._decay
        if self._count is not None:
            count = to_float(self._count)
            decay = minimum(to_float(decay), (1 + count) / (10 + count))
        updates = []
        for x in followed:
            debiases = self._debiases and not isinstance(x, variables.Variable)
            updates.append(assign_moving_average(self._averages[x], x, decay, debiases))
        return control_flow.group(updates, name=self.name)

    def average(self, var: Tensor) -> variables.Variable | None:
        return self._averages.get(var)

    def average_name(self, var: Tensor) -> str:
        if var in self._averages:
            return self._averages[var].op.name
        return f"{var.graph.get_name_scope()}/{var.op.name}/{self.name}".removeprefix("/")

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        usual = variables.trainable_variables() + variables.moving_average_variables()
        averaged = dict.fromkeys(either(moving_avg_variables, usual))
        others = {x.op.name: x for x in variables.global_variables() if x not in averaged}
        return others | {self.average_name(x): x for x in averaged}

    def _new_average(self, x: Tensor) -> Any:
        """A variable's average starts at its value, and any other tensor's at zero."""
        if not x.dtype.is_floating:
            raise TypeError(f"only floats have a moving average, and {x.name} is {x.dtype.name}")
        start: dict[str, Any] = {"initializer": initializers.zeros, "shape": x.shape}
        if isinstance(x, variables.Variable):
            start = {"initializer": x}
            x.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, x)
        with scopes.variable_scope(None, f"{x.op.name}/{self.name}", [x]):
            average = scopes.get_variable("", dtype=x.dtype, trainable=False, **start)
        average.former_name = f"{x.op.name}/{self.name}"
        return average
