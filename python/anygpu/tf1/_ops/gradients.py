"""tf.gradients. The gradient of each operation is the engine's own for its kernel."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._programs.steps import Need, pulled_back
from anygpu.tf1._graph.building import add_operation, convert_to_tensor
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._ops import creation, elementwise


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _paths(op: Operation, reached: set[Tensor]) -> list[int]:
    """The inputs through which a gradient passes."""
    if op.kernel is None or not op.kernel.has_gradient:
        return []
    pairs = enumerate(zip(op.inputs, op.kernel.needs, strict=True))
    return [i for i, (x, need) in pairs if x in reached and need in (Need.DEVICE, Need.EITHER)]


def _backward(op: Operation, places: list[int], weights: dict[int, Tensor]) -> Sequence[Tensor]:
    forward = op.kernel
    assert forward is not None
    count = len(op.inputs)

    def input_gradients(*values: Any) -> Sequence[ag.Array]:
        return pulled_back(
            forward.function,
            values[:count],
            places,
            dict(zip(weights, values[count:], strict=True)),
        )

    needs = [*forward.needs, *[Need.DEVICE] * len(weights)]
    kernel = Kernel(input_gradients, needs, forward.is_compiled, mirrors=op)
    types = [(op.inputs[i].dtype, op.inputs[i].shape) for i in places]
    inputs = [*op.inputs, *weights.values()]
    return add_operation(f"{op.type}Grad", kernel, inputs, types, f"{op.name}_grad", [op]).outputs


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: object = False,
    aggregation_method: object = None,
    stop_gradients: Any = None,
    unconnected_gradients: str = "none",
) -> list[Any]:
    results, targets = [convert_to_tensor(y) for y in _as_list(ys)], _as_list(xs)
    stops = set(_as_list(stop_gradients))
    operations = ancestors(results, stops.__contains__)
    reached = {x for x in targets if x.dtype.is_floating}
    for op in operations:
        if _paths(op, reached):
            reached.update(x for x in op.outputs if x.dtype.is_floating and x not in stops)

    parts: dict[Tensor, list[Tensor]] = defaultdict(list)

    def total(x: Tensor) -> Tensor:
        if len(parts[x]) > 1:
            parts[x] = [elementwise.add_n(parts[x])]
        return parts[x][0]

    with results[0].graph.as_default(), results[0].graph.name_scope(name):
        weights = [None] * len(results) if grad_ys is None else _as_list(grad_ys)
        for y, weight in zip(results, weights, strict=True):
            if y in reached:
                given = creation.ones_like(y) if weight is None else weight
                parts[y].append(convert_to_tensor(given, y.dtype))
        for op in reversed(operations):
            sums = {i: total(x) for i, x in enumerate(op.outputs) if x in parts and x not in stops}
            if sums and (places := _paths(op, reached)):
                for place, part in zip(places, _backward(op, places, sums), strict=True):
                    parts[op.inputs[place]].append(part)
        absent = creation.zeros_like if unconnected_gradients == "zero" else lambda _: None
        return [total(x) if x in parts else absent(x) for x in targets]


class UnconnectedGradients:
    NONE, ZERO = "none", "zero"


class AggregationMethod:
    """They all mean the same here."""

    DEFAULT = ADD_N = 0
    EXPERIMENTAL_TREE, EXPERIMENTAL_ACCUMULATE_N = 1, 2
