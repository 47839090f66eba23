"""The optimizers of tf.train."""

import functools
from collections.abc import Sequence
from typing import Any

from anygpu.tf1._control import control_flow
from anygpu.tf1._graph.building import Name, convert_to_tensor, require_rank
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops import creation, elementwise
from anygpu.tf1._ops.assignments import assign
from anygpu.tf1._training import update_rules
from anygpu.tf1._training.optimizer import Optimizer


class _ByRule(Optimizer):
    """A subclass passes its rule's settings, and its slots' initial values."""

    _kind: str  # of update_rules.py
    _moves_all_rows = False  # if not, a sparse gradient updates only its own rows

    def __init__(
        self, name: str, settings: Sequence[Any], slots: dict[str, float], **options: Any
    ) -> None:
        super().__init__(False, name)
        self._settings, self._first_values, self._options = list(settings), slots, options
        self._slot_names: dict[str, Name] = {}  # for slots that are not named after the optimizer
        self._slot_order = list(slots)  # as the rule takes them
        self._learning_rate = self._lr = settings[0]

    def get_slot_names(self) -> list[str]:
        return sorted({*self._first_values, *self._slots})

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for x in var_list:
            for name, first in self._first_values.items():
                value = functools.partial(creation.constant, first, x.dtype, x.shape)
                self._get_or_make_slot(x, value, name, self._slot_names.get(name) or self._name)

    def _prepare(self) -> None:
        self._given = [self._call_if_callable(each) for each in self._settings]
        self._converted: dict[Any, list[Tensor]] = {}
        for each in self._given:
            require_rank(convert_to_tensor(each), f"each setting of {self._name}", 0)

    def _apply_dense(self, grad: Any, var: Variable) -> Any:
        if var.dtype not in self._converted:
            self._converted[var.dtype] = [
                (elementwise.cast if isinstance(x, Tensor) else convert_to_tensor)(x, var.dtype)
                for x in self._given
            ]
        inputs = [
            var,
            *(self.get_slot(var, each) for each in self._slot_order),
            *self._converted[var.dtype],
        ]
        inputs.insert(update_rules.gradient_index(self._kind), grad)
        return update_rules.add_update(self._kind, inputs, self._moves_all_rows, **self._options)

    def _apply_sparse_duplicate_indices(self, grad: Any, var: Variable) -> Any:
        if type(self)._apply_sparse is not Optimizer._apply_sparse:  # a script's subclass has one
            return super()._apply_sparse_duplicate_indices(grad, var)
        return _ByRule._apply_dense(self, grad, var)


class GradientDescentOptimizer(_ByRule):
    _kind, _moves_all_rows = "ApplyGradientDescent", True  # the other rows move by zero

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(name, [learning_rate], {})


class MomentumOptimizer(_ByRule):
    _kind = "ApplyMomentum"

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(
            name, [learning_rate, momentum], {"momentum": 0}, use_nesterov=bool(use_nesterov)
        )


def _accumulator(value: float) -> dict[str, float]:
    if value <= 0:
        raise ValueError(f"initial_accumulator_value must be above 0: {value}")
    return {"accumulator": value}


class AdagradOptimizer(_ByRule):
    _kind = "ApplyAdagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(name, [learning_rate], _accumulator(initial_accumulator_value))


class ProximalGradientDescentOptimizer(_ByRule):
    _kind = "ApplyProximalGradientDescent"

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(
            name, [learning_rate, l1_regularization_strength, l2_regularization_strength], {}
        )


class ProximalAdagradOptimizer(_ByRule):
    _kind = "ApplyProximalAdagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        settings = learning_rate, l1_regularization_strength, l2_regularization_strength
        super().__init__(name, settings, _accumulator(initial_accumulator_value))


class AdadeltaOptimizer(_ByRule):
    _kind = "ApplyAdadelta"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(name, [learning_rate, rho, epsilon], {"accum": 0, "accum_update": 0})


class RMSPropOptimizer(_ByRule):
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
        self._kind = "ApplyCenteredRMSProp" if centered else "ApplyRMSProp"
        self._slot_order = ["mg"] * centered + ["rms", "momentum"]


class AdamOptimizer(_ByRule):
    _kind, _moves_all_rows = "ApplyAdam", True  # rows without a gradient move by their momentum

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
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _get_beta_accumulators(self) -> list[Any]:
        return [self._get_non_slot_variable(f"beta{i}_power") for i in (1, 2)]

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for i in 1, 2:
            self._create_non_slot_variable(self._settings[i], f"beta{i}_power", var_list[0])
        super()._create_slots(var_list)

    def _prepare(self) -> None:
        super()._prepare()
        self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t = map(
            convert_to_tensor, self._given
        )
        self._given[:0] = self._get_beta_accumulators()

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        pairs = zip(self._get_beta_accumulators(), self._given[3:5], strict=True)
        with control_dependencies(update_ops):
            powers = [assign(power, power * beta) for power, beta in pairs]
        return control_flow.group(powers, name=name_scope)


class FtrlOptimizer(_ByRule):
    _kind = "ApplyFtrlV2"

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
        super().__init__(name, [learning_rate, *strengths, learning_rate_power], slots)
        self._slot_names = {"accum": accum_name, "linear": linear_name}
