"""The base class of optimizers, with the methods that scripts' subclasses define and call."""

from collections.abc import Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._control import control_flow
from anygpu.tf1._gradients.backpropagation import gradients
from anygpu.tf1._graph.building import Name, convert_to_tensor
from anygpu.tf1._graph.graph import Graph, GraphKeys, control_dependencies, get_default_graph
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops import creation, grouping, segments
from anygpu.tf1._ops.assignments import assign, assign_add
from anygpu.tf1._ops.indexed_slices import IndexedSlices


def _outside_scopes(graph: Graph, value: Any, name: str) -> Variable:
    with graph.as_default(), graph.scopes.override(name=""):
        return Variable(value, False, name=name)


class Optimizer:
    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("an optimizer needs a name")
        self._use_locking, self._name = use_locking, name
        self._slots: dict[str, dict[Tensor, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._slots.get(name, {}).get(var)

    def variables(self) -> list[Variable]:
        slots = [slot for each in self._slots.values() for slot in each.values()]
        return sorted([*slots, *self._non_slot_dict.values()], key=lambda each: each.name)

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
            self._create_slots([variable for _, variable in pairs])
            self._prepare()
            updates = [self._constrained(gradient, variable) for gradient, variable in pairs]
            step = self._finish(updates, scope if global_step is None else "update")
            if global_step is not None:
                with control_dependencies([step]):
                    step = control_flow.group(assign_add(global_step, 1), name=scope)
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return getattr(step, "op", step)  # type: ignore[no-any-return]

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

    def _constrained(self, gradient: Any, variable: Variable) -> Any:
        if not isinstance(gradient, IndexedSlices):
            update = self._apply_dense(convert_to_tensor(gradient, variable.dtype), variable)
        elif variable.constraint is None:
            update = self._apply_sparse_duplicate_indices(gradient, variable)
        else:
            raise RuntimeError(
                f"{variable.name} has a constraint, so its gradient cannot be sparse"
            )
        if variable.constraint is None:
            return update
        with control_dependencies([update]):
            return assign(variable, variable.constraint(variable.read_value()))

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        """Makes the optimizer's variables."""

    def _prepare(self) -> None:
        """Makes the tensors that all updates share."""

    def _apply_dense(self, grad: Any, var: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _apply_dense")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _apply_sparse for {var.name}")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        rows, positions = grouping.unique(grad.indices)
        sums = segments.unsorted_segment_sum(grad.values, positions, creation.size(rows))
        return self._apply_sparse(IndexedSlices(sums, rows, grad.dense_shape), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        return control_flow.group(update_ops, name=name_scope)

    def _get_or_make_slot(self, var: Variable, val: Any, slot_name: str, op_name: str) -> Variable:
        slots = self._slots.setdefault(slot_name, {})
        if var not in slots:
            slots[var] = _outside_scopes(var.graph, val, f"{var.op.name}/{op_name}")
        return slots[var]

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        first = (lambda: initializer(shape, dtype=dtype)) if callable(initializer) else initializer
        return self._get_or_make_slot(var, first, slot_name, op_name)

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._get_or_make_slot(
            var, lambda: creation.zeros(var.shape, var.dtype), slot_name, op_name
        )

    def _create_non_slot_variable(
        self, initial_value: Any, name: str, colocate_with: Variable
    ) -> Variable:
        if (key := (name, colocate_with.graph)) not in self._non_slot_dict:
            self._non_slot_dict[key] = _outside_scopes(colocate_with.graph, initial_value, name)
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Variable | None:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param


class WrappingOptimizer(Optimizer):
    """Passes everything on to another optimizer."""

    def __init__(self, opt: Optimizer, name: str) -> None:
        super().__init__(False, name)
        self._opt = opt
        self._slots, self._non_slot_dict = opt._slots, opt._non_slot_dict

    def compute_gradients(self, *arguments: Any, **options: Any) -> list[tuple[Any, Variable]]:
        return self._opt.compute_gradients(*arguments, **options)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: Name = None
    ) -> Operation:
        return self._opt.apply_gradients(grads_and_vars, global_step, name)
