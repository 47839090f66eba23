"""tf.gradients. An operation's dense gradient is the engine's vjp of its kernel."""

import enum
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from anygpu._partitioning.steps import Need, input_gradients
from anygpu.tf1._graph.building import add_operation, convert_to_tensor
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._ops import body_gradients, creation, sparse_gradients
from anygpu.tf1._ops.bodies import Body
from anygpu.tf1._ops.indexed_slices import IndexedSlices


class UnconnectedGradients(enum.StrEnum):
    NONE, ZERO = "none", "zero"


class AggregationMethod:
    """All methods behave the same here."""

    DEFAULT = ADD_N = 0
    EXPERIMENTAL_TREE, EXPERIMENTAL_ACCUMULATE_N = 1, 2


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _paths(op: Operation) -> list[int]:
    """Returns the indices of the inputs that a gradient can flow to."""
    if op.kernel is None or not op.kernel.has_gradient:
        return []
    pairs = enumerate(zip(op.inputs, op.kernel.needs, strict=True))
    return [
        i for i, (x, need) in pairs if x.dtype.is_floating and need in (Need.DEVICE, Need.EITHER)
    ]


def _behind(body: Body, outputs: Iterable[int], carry_count: int) -> set[Tensor]:
    """Returns the body's tensors that get a gradient from those outputs, in any step."""
    next_values = dict(zip(body.parameters[:carry_count], body.results, strict=False))
    found: set[Tensor] = set()
    waiting = [body.results[i] for i in outputs]
    while waiting:
        if (x := waiting.pop()) not in found:
            found.add(x)
            waiting += [x.op.inputs[i] for i in _paths(x.op) if x.op.number >= body.start]
            waiting += [next_values[x]] if x in next_values else []
    return found


def _dense(op: Operation, indices: list[int], weights: dict[int, Tensor]) -> Sequence[Tensor]:
    forward = op.kernel
    assert forward is not None
    backward = functools.partial(input_gradients, forward.function, indices, list(weights))

    needs = [*forward.needs, *[Need.DEVICE] * len(weights)]
    kernel = Kernel(backward, needs, forward.is_compiled, mirrors=op)
    types = [(op.inputs[i].dtype, op.inputs[i].shape) for i in indices]
    inputs = [*op.inputs, *weights.values()]
    return add_operation(f"{op.type}Grad", kernel, inputs, types, f"{op.name}_grad", [op]).outputs


def _propagate_tables(operations: Iterable[Operation], tables: set[Tensor]) -> bool:
    """Adds to `tables` the tensors whose sparse gradients would reach one of them.

    Returns whether any operation does a lookup in them.
    """
    is_looked_up = False
    for op in operations:
        if tables.isdisjoint(op.inputs):
            continue
        is_looked_up |= sparse_gradients.is_lookup(op) or _looks_up(op, tables)
        if sparse_gradients.lets_slices_pass(op) or op.type == "If":
            tables.update(op.outputs)
    return is_looked_up


def _looks_up(op: Operation, tables: set[Tensor]) -> bool:
    """Whether op is a loop or a branch that does a lookup in one of the tables."""
    bodies = op.attributes["construct"].bodies if op.type in ("If", "Scan") else ()
    return any(_propagate_tables(body.operations, tables & set(body.captured)) for body in bodies)


def _backward(
    op: Operation, indices: list[int], given: dict[int, Any], tables: set[Tensor]
) -> list[tuple[int, Any]]:
    """Returns (index, gradient) pairs for the given inputs. An input may get several, or none."""
    has_slices = any(isinstance(each, IndexedSlices) for each in given.values())
    if construct := op.attributes.get("construct"):
        given = {i: g for i, g in given.items() if i < len(op.outputs) - len(construct.written)}
        count = len(op.outputs) if op.type == "While" else op.attributes.get("carry_count", 0)
        live = _behind(construct.bodies[-1], given, count)
        live |= _behind(construct.bodies[0], given, 0) if op.type == "If" else set()
        indices = [i for i in indices if i < construct.operand_count or op.inputs[i] in live]
        if op.type == "While" and indices and given:
            raise NotImplementedError(
                f"the while_loop at {op.line} has no gradient, because computed values decide when "
                "it ends. Let a counter end it, or pass back_prop=False"
            )
        if op.type == "If" and (has_slices or _looks_up(op, tables)):
            return body_gradients.of_cond(op, indices, given, _backpropagate)
    found = []
    if has_slices:
        passed = {i: sparse_gradients.passed_through(op, given.get(0), i) for i in indices}
        found = [(i, each) for i, each in passed.items() if each is not None]
        indices = [i for i in indices if passed[i] is None]
    if not (indices and given):
        return found
    weights = {i: convert_to_tensor(each) for i, each in given.items()}
    if sparse_gradients.is_lookup(op):
        return [(0, sparse_gradients.of_lookup(op, weights[0]))]
    if _looks_up(op, tables):
        return body_gradients.of_scan(op, indices, weights, _backpropagate)
    return [*found, *zip(indices, _dense(op, indices, weights), strict=True)]


def _backpropagate(
    results: Sequence[Tensor],
    weights: Sequence[Any],
    targets: Sequence[Tensor],
    stops: Collection[Tensor],
) -> list[Any]:
    """Runs reverse mode over the graph. A weight of None means ones."""
    is_needed = {*targets, *stops}.__contains__
    operations = ancestors(results, stops.__contains__, is_needed)
    reached = {x for x in targets if x.dtype.is_floating}
    tables = set(reached)
    _propagate_tables(operations, tables)
    for op in operations:
        replacement = op.replacement(is_needed)
        sources = [op.inputs[i] for i in _paths(op)] if replacement is None else [replacement]
        if not reached.isdisjoint(sources):
            reached.update(x for x in op.outputs if x.dtype.is_floating and x not in stops)

    parts: dict[Tensor, list[Any]] = defaultdict(list)

    def total(x: Tensor) -> Any:
        parts[x] = [sparse_gradients.total(parts[x], x)]
        return parts[x][0]

    for y, weight in zip(results, weights, strict=True):
        if y in reached:
            given = creation.ones_like(y) if weight is None else weight
            is_sparse = isinstance(given, IndexedSlices)
            parts[y].append(given if is_sparse else convert_to_tensor(given, y.dtype))
    for op in reversed(operations):
        sums = {i: total(x) for i, x in enumerate(op.outputs) if x in parts and x not in stops}
        if sums and (replacement := op.replacement(is_needed)) is not None:
            parts[replacement].append(sums[0])
        elif sums and (indices := [i for i in _paths(op) if op.inputs[i] in reached]):
            for index, part in _backward(op, indices, sums, tables):
                parts[op.inputs[index]].append(part)
    return [total(x) if x in parts else None for x in targets]


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: object = False,
    aggregation_method: object = None,
    stop_gradients: Any = None,
    unconnected_gradients: str = UnconnectedGradients.NONE,
) -> list[Any]:
    """Colocation and gating have no effect: there is one device, and no gradient sees an update."""
    results, targets = [convert_to_tensor(y) for y in _as_list(ys)], _as_list(xs)
    weights = [None] * len(results) if grad_ys is None else _as_list(grad_ys)
    if len(weights) != len(results):
        raise ValueError(f"gradients: {len(results)} ys need as many grad_ys, not {len(weights)}")
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"gradients: {aggregation_method!r} is not an AggregationMethod")
    gives_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with results[0].graph.as_default(), results[0].graph.name_scope(name):
        targets = [convert_to_tensor(x) for x in targets]
        found = _backpropagate(results, weights, targets, set(_as_list(stop_gradients)))
        return [
            creation.zeros_like(x) if gradient is None and gives_zeros else gradient
            for x, gradient in zip(targets, found, strict=True)
        ]
