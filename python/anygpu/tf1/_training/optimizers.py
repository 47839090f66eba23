"""The optimizers of tf.train."""

from collections.abc import Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Name, convert_to_tensor, require_rank
from anygpu.tf1._graph.graph import GraphKeys, control_dependencies
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._models.variables import Variable, _update, assign, assign_add
from anygpu.tf1._ops import control_flow, creation, elementwise
from anygpu.tf1._ops.gradients import gradients
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows, along_rows, summed, touched_rows

# Methods that TensorFlow would call on a subclass, and anygpu does not.
_HOOKS = {"_create_slots", "_prepare", "_finish", "_apply_dense", "_apply_sparse"}
_HOOKS |= {"_resource_apply_dense", "_resource_apply_sparse"}


def _make_slot(variable: Tensor, name: str, value: Any) -> Variable:
    """Makes a slot variable, which is named after the variable that it belongs to."""
    with variable.graph.as_default(), variable.graph.scopes.override(name=""):
        return Variable(value, False, name=f"{variable.op.name}/{name}")


def _as_setting(x: Any, dtype: Any) -> Tensor:
    return elementwise.cast(x, dtype) if isinstance(x, Tensor) else convert_to_tensor(x, dtype)


class Optimizer:
    """A subclass passes its settings and its slots' initial values, and defines _step()."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)
    _moves_all_rows = False  # if not, a sparse gradient updates only its own rows

    def __init_subclass__(cls) -> None:
        if hooks := _HOOKS.intersection(vars(cls)):
            raise NotImplementedError(
                f"{cls.__name__}: anygpu would never call {', '.join(sorted(hooks))}; override "
                "apply_gradients, and change the variables with tf.assign"
            )

    def __init__(self, name: str, settings: Sequence[Any], slots: dict[str, float]) -> None:
        self._name, self._settings, self._first_values = name, list(settings), slots
        self._slots: dict[Tensor, dict[str, Variable]] = {}
        self._slot_names: dict[str, Name] = {}  # for slots that are not named after the optimizer
        self._learning_rate = self._lr = settings[0]

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._first_values)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._slots.get(var, {}).get(name)

    def variables(self) -> list[Variable]:
        found = [slot for slots in self._slots.values() for slot in slots.values()]
        return sorted(found, key=lambda each: each.name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Variable]]:
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients is GATE_NONE, _OP or _GRAPH, not {gate_gradients!r}")
        value = loss() if callable(loss) else loss
        if not value.dtype.is_floating:
            raise ValueError(f"a loss must have floats, unlike {value}")
        trainable = value.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        chosen = trainable if var_list is None else ag.tree.leaves(var_list)
        if not chosen:
            raise ValueError("there are no variables to optimize")
        found = gradients(value, chosen, grad_loss, aggregation_method=aggregation_method)
        return list(zip(found, chosen, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Any = None,
        name: Name = None,
    ) -> Operation:
        pairs = [
            (gradient, variable) for gradient, variable in grads_and_vars if gradient is not None
        ]
        if not pairs:
            raise ValueError("No gradients provided for any variable: the loss depends on none")
        graph = pairs[0][1].graph
        with graph.as_default(), graph.name_scope(name or self._name) as scope:
            given = [each() if callable(each) else each for each in self._settings]
            for each in given:
                require_rank(convert_to_tensor(each), f"each setting of {self._name}", 0)
            settings, updates = self._derive(given)
            converted = {
                kind: [_as_setting(x, kind) for x in settings]
                for kind in {x.dtype for _, x in pairs}
            }
            updates += [self._apply(g, x, converted[x.dtype]) for g, x in pairs]
            if global_step is not None:
                with control_dependencies(updates):
                    updates = [assign_add(global_step, 1)]
            step = control_flow.group(updates, name=scope)
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        name: Name = None,
        grad_loss: Any = None,
    ) -> Operation:
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def _state_of(self, variable: Variable) -> list[Variable]:
        """Returns the variable and its slots."""
        if variable not in self._slots:
            self._slots[variable] = {
                name: _make_slot(
                    variable,
                    self._slot_names.get(name) or self._name,
                    lambda x=first: creation.constant(x, variable.dtype, variable.shape),
                )
                for name, first in self._first_values.items()
            }
        return [variable, *self._slots[variable].values()]

    def _apply(self, gradient: Any, variable: Variable, settings: list[Tensor]) -> Operation:
        kind = f"Apply{type(self).__name__.removesuffix('Optimizer')}"
        is_sparse, state = isinstance(gradient, IndexedSlices), self._state_of(variable)
        if is_sparse and variable.constraint is not None:
            raise RuntimeError(
                f"{variable.name} has a constraint, so its gradient cannot be sparse"
            )
        parts = gradient.parts if is_sparse else [Rows(convert_to_tensor(gradient, variable.dtype))]
        for part in parts:
            convert_to_tensor(part.values, variable.dtype)
        leaves, structure = ag.tree.flatten((parts, settings))

        def step(*arrays: ag.Array) -> Sequence[Any]:
            old, (rows, numbers) = arrays[: len(state)], structure.unflatten(arrays[len(state) :])
            new = self._step(*old, summed(rows, old[0].shape, kind), *numbers)
            if not is_sparse or self._moves_all_rows:
                return new
            moves = along_rows(touched_rows(rows, len(old[0])), old[0])
            return [ag.where(moves, after, before) for after, before in zip(new, old, strict=True)]

        update = _update(kind, step, state, leaves)
        if variable.constraint is None:
            return update
        return assign(variable, variable.constraint(update.outputs[0])).op

    def _derive(self, settings: list[Any]) -> tuple[list[Any], list[Any]]:
        """Returns the settings for _step(), and any further update operations."""
        return settings, []

    def _step(self, *arguments: Any) -> Sequence[Any]:
        """Returns the new state, given a variable, its slots, its gradient and the settings."""
        raise NotImplementedError


class GradientDescentOptimizer(Optimizer):
    _moves_all_rows = True  # the other rows move by zero

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(name, [learning_rate], {})

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, gradient, rate = arguments
        return [x - rate * gradient]


class MomentumOptimizer(Optimizer):
    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(name, [learning_rate, momentum], {"momentum": 0})
        self._nesterov = use_nesterov

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, velocity, gradient, rate, momentum = arguments
        velocity = velocity * momentum + gradient
        return x - rate * (gradient + velocity * momentum if self._nesterov else velocity), velocity


class AdagradOptimizer(Optimizer):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(
                f"initial_accumulator_value must be above 0: {initial_accumulator_value}"
            )
        super().__init__(name, [learning_rate], {"accumulator": initial_accumulator_value})

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, squares, gradient, rate = arguments
        squares = squares + gradient * gradient
        return x - rate * gradient * ag.rsqrt(squares), squares


class AdadeltaOptimizer(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(name, [learning_rate, rho, epsilon], {"accum": 0, "accum_update": 0})

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, squares, steps, gradient, rate, rho, epsilon = arguments
        squares = squares * rho + gradient * gradient * (1 - rho)
        step = ag.sqrt(steps + epsilon) * ag.rsqrt(squares + epsilon) * gradient
        return x - rate * step, squares, steps * rho + step * step * (1 - rho)


class RMSPropOptimizer(Optimizer):
    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        slots = {"rms": 1.0, **({"mg": 0.0} if centered else {}), "momentum": 0.0}
        super().__init__(name, [learning_rate, decay, momentum, epsilon], slots)

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, squares, *means, velocity, gradient, rate, decay, momentum, epsilon = arguments
        squares = squares + (gradient * gradient - squares) * (1 - decay)
        means = [each + (gradient - each) * (1 - decay) for each in means]
        variance = squares - means[0] * means[0] if means else squares
        velocity = velocity * momentum + rate * gradient * ag.rsqrt(variance + epsilon)
        return x - velocity, squares, *means, velocity


class AdamOptimizer(Optimizer):
    _moves_all_rows = True  # rows without a gradient still move by their momentum

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(name, [learning_rate, beta1, beta2, epsilon], {"m": 0, "v": 0})
        self._powers: list[Variable] = []

    def variables(self) -> list[Variable]:
        return sorted(self._powers + super().variables(), key=lambda each: each.name)

    def _derive(self, settings: list[Any]) -> tuple[list[Any], list[Any]]:
        rate = elementwise.to_float(settings[0])
        if not self._powers or self._powers[0].graph is not rate.graph:
            with rate.graph.scopes.override(name=""):
                self._powers = [Variable(settings[i], False, name=f"beta{i}_power") for i in (1, 2)]
        first, second = map(elementwise.to_float, self._powers)
        corrected = rate * elementwise.sqrt(1 - second) / (1 - first)
        updates = [
            assign(power, power * beta)
            for power, beta in zip(self._powers, settings[1:3], strict=True)
        ]
        return [corrected, *settings[1:]], updates

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, mean, squares, gradient, rate, beta1, beta2, epsilon = arguments
        mean = mean + (gradient - mean) * (1 - beta1)
        squares = squares + (gradient * gradient - squares) * (1 - beta2)
        return x - rate * mean / (ag.sqrt(squares) + epsilon), mean, squares


class FtrlOptimizer(Optimizer):
    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: Name = None,
        linear_name: Name = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        strengths = [
            l1_regularization_strength,
            l2_regularization_strength,
            l2_shrinkage_regularization_strength,
        ]
        numbers = [each for each in strengths if not isinstance(each, Tensor)]
        if min(-learning_rate_power, initial_accumulator_value, *numbers) < 0:
            raise ValueError(
                "Ftrl: learning_rate_power cannot be positive, nor a strength or "
                "initial_accumulator_value negative"
            )
        slots = {"accum": initial_accumulator_value, "linear": 0}
        super().__init__(name, [learning_rate, -learning_rate_power, *strengths], slots)
        self._slot_names = {"accum": accum_name, "linear": linear_name}

    def _step(self, *arguments: Any) -> Sequence[Any]:
        x, before, linear, gradient, rate, power, l1, l2, shrinkage = arguments
        squares = before + gradient * gradient
        shrunk = gradient + 2 * shrinkage * x
        linear = linear + shrunk - (squares**power - before**power) / rate * x
        quotient = (ag.clip(linear, -l1, l1) - linear) / (squares**power / rate + 2 * l2)
        return ag.where(abs(linear) <= l1, 0, quotient), squares, linear
