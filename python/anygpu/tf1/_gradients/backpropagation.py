"""tf.gradients. An operation's dense gradient is the engine's vjp of its kernel."""

import dataclasses
import enum
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import Need, input_gradients
from anygpu.tf1._control import loops
from anygpu.tf1._control.bodies import Body
from anygpu.tf1._control.loop_kernels import compiled_scan
from anygpu.tf1._gradients import body_gradients, custom, sparse_gradients
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import add_operation, convert_to_tensor
from anygpu.tf1._graph.lowering import ancestors
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._ops import arranging, creation
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows


class UnconnectedGradients(enum.StrEnum):
    NONE, ZERO = "none", "zero"


class AggregationMethod:
    """All methods behave the same here."""

    DEFAULT = ADD_N = 0
    EXPERIMENTAL_TREE, EXPERIMENTAL_ACCUMULATE_N = 1, 2


@dataclasses.dataclass(eq=False)
class GradientCall:
    """A call of tf.gradients. It is exported as one node, in place of its operations."""

    results: list[Tensor]
    weights: list[Any]
    targets: list[Tensor]
    stops: list[Tensor]
    found: list[Any] = dataclasses.field(default_factory=list)


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _paths(op: Operation) -> list[int]:
    """Returns the indices of the inputs that a gradient can flow to."""
    if custom.has_rule(op):
        return [i for i, x in enumerate(op.inputs) if x.dtype.is_floating]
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


def _as_scan(op: Operation, *values: Any) -> list[Any]:
    """Runs a While's steps again as a scan, given its inputs and then its trip count."""
    construct = op.attributes["construct"]
    carries, read, state = construct.split(values[:-1])
    return compiled_scan(construct.bodies[1], (carries, [], int(values[-1])), read, state, False)[0]


def _dense(op: Operation, indices: list[int], weights: dict[int, Tensor]) -> Sequence[Tensor]:
    assert op.kernel is not None
    function, inputs, needs = op.kernel.function, list(op.inputs), list(op.kernel.needs)
    if op.kind == "While":
        function = functools.partial(_as_scan, op)
        inputs.append(op.outputs[op.attributes["carry_count"]])
        needs.append(Need.HOST)
    backward = functools.partial(input_gradients, function, indices, list(weights))
    needs += [Need.DEVICE] * len(weights)
    return add_operation(
        f"{op.kind}Grad",
        Kernel(backward, needs, op.kernel.is_compiled, mirrors=op),
        [*inputs, *weights.values()],
        [(op.inputs[i].dtype, op.inputs[i].shape) for i in indices],
        f"{op.name}_grad",
        [op],
        attributes={"vjp": (op, indices, weights)},
    ).outputs


def _bodies(op: Operation) -> Sequence[Body]:
    return op.attributes["construct"].bodies if "construct" in op.attributes else ()


def _needs_operations(op: Operation) -> bool:
    """Whether op is a loop or a branch whose gradient the engine cannot take from its kernel."""
    inner = (each for body in _bodies(op) for each in body.operations)
    is_driven_by_host = bool(_bodies(op)) and op.kernel is not None and not op.kernel.is_compiled
    return is_driven_by_host or any(custom.has_rule(x) or _needs_operations(x) for x in inner)


def _propagate_tables(operations: Iterable[Operation], tables: set[Tensor]) -> bool:
    """Adds to `tables` the tensors whose sparse gradients would reach one of them.

    Returns whether any operation does a lookup in them.
    """
    is_looked_up = False
    for op in operations:
        if tables.isdisjoint(op.inputs):
            continue
        is_looked_up |= sparse_gradients.is_lookup(op) or _looks_up(op, tables)
        if sparse_gradients.lets_slices_pass(op) or op.kind == "If":
            tables.update(op.outputs)
    return is_looked_up


def _looks_up(op: Operation, tables: set[Tensor]) -> bool:
    """Whether op is a loop or a branch that does a lookup in one of the tables."""
    return any(_propagate_tables(x.operations, tables & set(x.captured)) for x in _bodies(op))


def _no_gradient(x: Tensor) -> Tensor | None:
    return creation.zeros_like(x) if x.dtype.is_floating else None


def _as_gradient(given: Any, x: Tensor) -> Any:
    return given if isinstance(given, IndexedSlices) else convert_to_tensor(given, x.dtype)


def _backward(
    op: Operation, indices: list[int], given: dict[int, Any], tables: set[Tensor]
) -> list[tuple[int, Any]]:
    """Returns (index, gradient) pairs for the given inputs. An input may get several, or none."""
    if custom.has_rule(op):
        outputs = enumerate(op.outputs)
        found = custom.by_rule(
            op, [given[i] if i in given else _no_gradient(x) for i, x in outputs]
        )
        return [(i, _as_gradient(found[i], op.inputs[i])) for i in indices if found[i] is not None]
    has_slices = any(isinstance(each, IndexedSlices) for each in given.values())
    if construct := op.attributes.get("construct"):
        given = {i: g for i, g in given.items() if i < len(op.outputs) - len(construct.written)}
        live = _behind(construct.bodies[-1], given, op.attributes.get("carry_count", 0))
        live |= _behind(construct.bodies[0], given, 0) if op.kind == "If" else set()
        indices = [i for i in indices if i < construct.operand_count or op.inputs[i] in live]
        if op.kind == "While" and construct.bodies[0].written and indices and given:
            raise NotImplementedError(
                f"the while_loop at {op.line} has no gradient, because its condition draws random "
                "numbers or assigns. Do that in its body, or pass back_prop=False"
            )
        if op.kind == "If" and (has_slices or _looks_up(op, tables) or _needs_operations(op)):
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
    if _looks_up(op, tables) or _needs_operations(op):
        return body_gradients.of_loop(op, indices, weights, _backpropagate)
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
            parts[y].append(creation.ones_like(y) if weight is None else _as_gradient(weight, y))
    for op in reversed(operations):
        sums = {i: total(x) for i, x in enumerate(op.outputs) if x in parts and x not in stops}
        if sums and (replacement := op.replacement(is_needed)) is not None:
            parts[replacement].append(sums[0])
        elif sums and (indices := [i for i in _paths(op) if op.inputs[i] in reached]):
            for index, part in _backward(op, indices, sums, tables):
                parts[op.inputs[index]].append(part)
    return [total(x) if x in parts else None for x in targets]


def _with_own_parts(gradient: Any) -> Any:
    """Gives a gradient operations of its own, which the exporter can replace."""

    def copied(x: Tensor) -> Tensor:
        copy = arranging.identity(x)
        return inference.forget(copy, range(min(copy.shape.rank or 0, 1)))

    if isinstance(gradient, Tensor) and len(gradient.op.outputs) > 1:
        return arranging.identity(gradient)
    if not isinstance(gradient, IndexedSlices) or gradient.parts == [
        Rows(gradient.values, gradient.indices)
    ]:
        return gradient
    return IndexedSlices.of(ag.tree.map(copied, gradient.parts), gradient.dense_shape)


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
        weights = [
            x if x is None else _as_gradient(x, y) for x, y in zip(weights, results, strict=True)
        ]
        stops = [x for x in _as_list(stop_gradients) if x is not None]
        call, scopes = GradientCall(results, weights, targets, stops), results[0].graph.scopes
        with scopes.override(gradient_call=scopes.gradient_call or call):
            found = _backpropagate(results, weights, targets, set(stops))
            call.found = found = [_with_own_parts(each) for each in found]
        return [
            creation.zeros_like(x) if gradient is None and gives_zeros else gradient
            for x, gradient in zip(targets, found, strict=True)
        ]


def hessians(ys: Any, xs: Any, name: str = "hessians", **options: Any) -> list[Tensor]:
    def of(x: Tensor, first: Any) -> Tensor:
        flat = arranging.reshape(first, [-1])
        directions = creation.eye(creation.size(x), dtype=x.dtype)

        def row(direction: Tensor) -> Tensor:
            return convert_to_tensor(gradients(flat, x, direction, unconnected_gradients="zero")[0])

        sizes = arranging.concat([creation.shape(x)] * 2, 0)
        return arranging.reshape(loops.map_fn(row, directions), sizes)

    return list(map(of, _as_list(xs), gradients(ys, xs, name=name, **options)))
