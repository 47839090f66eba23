"""Sparse gradients of loops and branches.

The engine's gradients are dense. To keep IndexedSlices, the body's gradient is built from
operations here, and runs as the body of a second loop or branch.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import Need, current_device, on_device
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, add_operation, convert_to_tensor
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._ops import creation, elementwise
from anygpu.tf1._ops.bodies import Body, Values, parameter, stepper
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows, any_rows, index_type, joined

# Takes results, their gradients, the targets and the tensors to stop at. Returns the gradients.
Backpropagate = Callable[[Sequence[Tensor], Sequence[Any], Sequence[Tensor], Any], list[Any]]
Found = list[tuple[int, Any]]  # pairs of an input's index and its gradient


def _parts(gradient: Any) -> Any:
    return gradient.parts if isinstance(gradient, IndexedSlices) else gradient


class _BodyGradient:
    """A body's backward pass. For each target it returns an array, Rows if sparse, or None."""

    def __init__(
        self,
        body: Body,
        weights: dict[int, Any],
        wanted: Sequence[Tensor],
        backpropagate: Backpropagate,
    ) -> None:
        """`weights` maps the indices of results to gradients, of which only the form matters."""
        results = [body.results[i] for i in weights]
        inner = ag.tree.map(lambda x: parameter(x.dtype, x.shape), [*map(_parts, weights.values())])
        given = [
            x if isinstance(x, Tensor) else IndexedSlices.of(x, creation.shape(y))
            for x, y in zip(inner, results, strict=True)
        ]
        found = backpropagate(results, given, wanted, set(body.captured))
        self.gradients = [
            convert_to_tensor(g) if g is not None and x in body.parameters else g
            for x, g in zip(wanted, found, strict=True)
        ]
        leaves, self._structure = ag.tree.flatten([*map(_parts, self.gradients)])
        self._body = Body(body.start, [*body.parameters, *ag.tree.leaves(inner)], leaves)

    def __call__(self, arguments: Sequence[Any], outside: Values) -> list[Any]:
        arrays = self._structure.unflatten(self._body(arguments, outside, {})[0])
        return [
            joined(x, index_type(g.parts).name) if isinstance(g, IndexedSlices) else x
            for x, g in zip(arrays, self.gradients, strict=True)
        ]


def _no_rows(count: int, table: Any, gradient: IndexedSlices) -> Rows:
    device = current_device()
    return Rows(
        ag.zeros((count, *table.shape[1:]), gradient.dtype.name, device),
        ag.zeros(count, index_type(gradient.parts).name, device),
        ag.ones(count, bool, device),
    )


def _add_gradient(op: Operation, run: Function, weights: Any, models: Found) -> Iterator[Any]:
    """Adds op's gradient. `run` takes op's inputs and the weights, and returns the models' form."""
    assert op.kernel is not None
    leaves, count = ag.tree.leaves(weights), len(op.inputs)
    types: list[tuple[dtypes.DType, Any]] = []
    for index, model in models:
        x = op.inputs[index]
        if isinstance(model, IndexedSlices):
            types.append((x.dtype, any_rows(x.shape[1:])))
            types += [(index_type(model.parts), [None]), (dtypes.bool, [None])]
        else:
            types.append((x.dtype, x.shape))
    kernel = Kernel(
        lambda *values: ag.tree.leaves(run(values[:count], values[count:])),
        [*op.kernel.needs, *[Need.DEVICE] * len(leaves)],
        mirrors=op,
    )
    inputs, name = [*op.inputs, *leaves], f"{op.name}_grad"
    outputs = iter(add_operation(f"{op.type}Grad", kernel, inputs, types, name, [op]).outputs)
    for index, model in models:
        if isinstance(model, IndexedSlices):
            rows = Rows(next(outputs), next(outputs), next(outputs))
            yield index, IndexedSlices.of([rows], creation.shape(op.inputs[index]))
        else:
            yield index, next(outputs)


def _of_branch(
    op: Operation,
    is_first: bool,
    indices: Sequence[int],
    weights: dict[int, Any],
    backpropagate: Backpropagate,
) -> Found:
    construct = op.attributes["construct"]
    body = construct.bodies[not is_first]
    own = [i for i in indices if op.inputs[i] in body.captured]
    gradient = _BodyGradient(body, weights, [op.inputs[i] for i in own], backpropagate)
    models = [(i, g) for i, g in zip(own, gradient.gradients, strict=True) if g is not None]

    def run(inputs: Sequence[Any], arrays: Sequence[Any]) -> Any:
        (truth,), read, state = construct.split(inputs)
        traced: list[Any] = []

        def if_taken() -> list[Any]:
            traced.extend(x for x in gradient(arrays, read | state) if x is not None)
            return traced

        def otherwise() -> Any:
            """Returns zeros. On the device, both branches must return the same shapes."""
            nothing = [
                _no_rows(0, inputs[i], g) if isinstance(g, IndexedSlices) else inputs[i]
                for i, g in models
            ]
            return ag.tree.map(ag.zeros_like, traced or nothing)

        if isinstance(truth, ag.Array):
            return ag.cond(truth if is_first else ~truth, if_taken, otherwise)
        return if_taken() if bool(truth) == is_first else otherwise()

    found = list(_add_gradient(op, run, [*map(_parts, weights.values())], models))
    # In TensorFlow the branch that is not taken yields dense zeros, which touch every row.
    is_skipped = elementwise.logical_not(op.inputs[0]) if is_first else op.inputs[0]
    for index, each in list(found):
        if isinstance(each, IndexedSlices):
            zeros = Rows(creation.zeros_like(op.inputs[index]), None, is_skipped)
            found.append((index, IndexedSlices.of([zeros], each.dense_shape)))
    return found


def of_cond(
    op: Operation, indices: Sequence[int], weights: dict[int, Any], backpropagate: Backpropagate
) -> Found:
    first = _of_branch(op, True, indices, weights, backpropagate)
    return first + _of_branch(op, False, indices, weights, backpropagate)


def of_scan(
    op: Operation, indices: Sequence[int], weights: dict[int, Tensor], backpropagate: Backpropagate
) -> Found:
    construct, count, reverse = (op.attributes[k] for k in ("construct", "carry_count", "reverse"))
    (body,) = construct.bodies
    end = len(body.parameters)  # the number of carries and sequences
    carried = [i for i in range(count) if op.inputs[i].dtype.is_floating]
    stacked = [i for i in weights if i >= count]
    wanted = [*carried, *(i for i in indices if i >= count)]
    gradient = _BodyGradient(
        body,
        {i: body.results[i] for i in (*carried, *stacked)},
        [body.parameters[i] if i < end else op.inputs[i] for i in wanted],
        backpropagate,
    )
    pairs = dict(zip(wanted, gradient.gradients, strict=True))
    models = [(i, pairs[i]) for i in indices if pairs[i] is not None or i < count]
    summed = [i for i, g in models if i >= end and isinstance(g, Tensor)]

    def run(inputs: Sequence[Any], arrays: Sequence[Any]) -> list[Any]:
        operands, read, state = construct.split(inputs)
        steps = int(operands[end]) if len(operands) > end else None
        sequences, given = list(operands[count:end]), dict(zip(weights, arrays, strict=True))
        advance, start = stepper(body, read), (list(operands[:count]), state)
        _, history = ag.scan(lambda x, y: (advance(x, y)[0], x), start, sequences, steps, reverse)

        def step_back(totals: dict[int, Any], now: Any) -> Any:
            (carries, values), slices, of_outputs = now
            arguments = [*carries, *slices, *(totals[i] for i in carried), *of_outputs]
            found = dict(zip(wanted, gradient(arguments, read | values), strict=True))
            after = {i: totals[i] + found[i] for i in summed}
            after |= {
                i: ag.zeros_like(totals[i]) if found[i] is None else found[i] for i in carried
            }
            return after, {i: x for i, x in found.items() if i not in after}

        last = {i: ag.zeros_like(on_device(inputs[i])) for i in (*carried, *summed)}
        last |= {i: given[i] for i in carried if i in given}
        slices = history, sequences, [given[i] for i in stacked]
        totals, stacks = ag.scan(step_back, last, slices, steps, not reverse)
        found = totals | stacks
        return [
            _of_all_steps(found[i], inputs[i], g, reverse)
            if isinstance(g, IndexedSlices)
            else found[i]
            for i, g in models
        ]

    return list(_add_gradient(op, run, list(weights.values()), models))


def _of_all_steps(stacks: Rows, table: Any, gradient: IndexedSlices, reverse: bool) -> Rows:
    """Joins the steps' rows in TensorFlow's order: zeros for row 0, then last step to first."""
    count = stacks.indices.size
    rows = Rows(*(x[:: 1 if reverse else -1].reshape(count, *x.shape[2:]) for x in stacks))
    return joined([_no_rows(1, table, gradient), rows], rows.indices.dtype.name)
