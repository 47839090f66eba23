"""The gradients of loops and branches that the engine cannot take by itself.

It has no IndexedSlices, knows no rule that a script gives, and drives no loop from the host. So the
body's gradient is built from operations here, and runs as the body of a second loop or branch.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import anygpu as ag
from anygpu._partitioning.steps import Need, current_device, on_device
from anygpu.tf1._control.bodies import Body, Values, is_unwritten, parameter, stepper
from anygpu.tf1._control.loop_kernels import first_carries, host_steps
from anygpu.tf1._graph import dtypes, tapes
from anygpu.tf1._graph.building import Function, add_operation, convert_to_tensor
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._ops import creation, elementwise
from anygpu.tf1._ops.indexed_slices import IndexedSlices, Rows, any_rows, index_type, joined

# Takes results, their gradients, the targets and the tensors to stop at. Returns the gradients.
Backpropagate = Callable[[Sequence[Tensor], Sequence[Any], Sequence[Tensor], Any], list[Any]]
Found = list[tuple[int, Any]]  # pairs of an input's index and its gradient


def _is_compiled(op: Operation) -> bool:
    return op.kernel is not None and op.kernel.is_compiled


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
        is_compiled: bool,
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
        self.is_compiled = is_compiled and self._body.is_traceable
        self.captured = [x for x in self._body.captured if x not in body.captured]

    def __call__(self, arguments: Sequence[Any], outside: Values) -> list[Any]:
        run = self._body.trace if self.is_compiled else self._body.run
        arrays = self._structure.unflatten(map(on_device, run(arguments, outside, {})[0]))
        return [
            joined(x, index_type(g.parts).name) if isinstance(g, IndexedSlices) else x
            for x, g in zip(arrays, self.gradients, strict=True)
        ]


def _refuse_second_derivative(op: Operation, *gradients: Any) -> NoReturn:
    raise NotImplementedError(
        f"the loop or branch at {op.line} has no second derivative, because the host drives it; "
        "docs/tensorflow.md says when that is"
    )


def _no_rows(count: int, table: Any, gradient: IndexedSlices) -> Rows:
    device = current_device()
    return Rows(
        ag.zeros((count, *table.shape[1:]), gradient.dtype.name, device),
        ag.zeros(count, index_type(gradient.parts).name, device),
        ag.ones(count, bool, device),
    )


def _add_gradient(
    op: Operation, run: Function, weights: Any, models: Found, gradient: _BodyGradient
) -> Iterator[Any]:
    """Adds op's gradient.

    `run` takes op's inputs, the weights with a While's trip count after them, and the further
    tensors that a script's rule reads. It returns gradients in the models' form.
    """
    assert op.kernel is not None
    leaves, count = ag.tree.leaves(weights), len(op.inputs)
    steps = [op.outputs[op.attributes["carry_count"]]] if op.kind == "While" else []
    end = count + len(leaves) + len(steps)
    types: list[tuple[dtypes.DType, Any]] = []
    for index, model in models:
        x = op.inputs[index]
        if isinstance(model, IndexedSlices):
            types.append((x.dtype, any_rows(x.shape[1:])))
            types += [(index_type(model.parts), [None]), (dtypes.bool, [None])]
        else:
            types.append((x.dtype, x.shape))

    def function(*values: Any) -> list[Any]:
        others = dict(zip(gradient.captured, values[end:], strict=True))
        return ag.tree.leaves(run(values[:count], values[count:end], others))

    needs = [*op.kernel.needs, *[Need.DEVICE] * len(leaves), *[Need.HOST] * len(steps)]
    needs += [Need.DEVICE] * len(gradient.captured)
    kernel = Kernel(function, needs, gradient.is_compiled, mirrors=op)
    inputs, name = [*op.inputs, *leaves, *steps, *gradient.captured], f"{op.name}_grad"
    backward = add_operation(f"{op.kind}Grad", kernel, inputs, types, name, [op])
    if not gradient.is_compiled:
        backward.gradient_rule = _refuse_second_derivative
    outputs = iter(backward.outputs)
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
    wanted = [op.inputs[i] for i in own]
    gradient = _BodyGradient(body, weights, wanted, backpropagate, _is_compiled(op))
    models = [(i, g) for i, g in zip(own, gradient.gradients, strict=True) if g is not None]

    def run(inputs: Sequence[Any], arrays: Sequence[Any], others: Values) -> Any:
        (truth,), read, state = construct.split(inputs)
        traced: list[Any] = []

        def if_taken() -> list[Any]:
            with tapes.using(tapes.within(body)):
                traced.extend(x for x in gradient(arrays, others | read | state) if x is not None)
            return traced

        def otherwise() -> Any:
            """Returns zeros. On the device, both branches must return the same shapes."""
            nothing = [
                _no_rows(0, inputs[i], g) if isinstance(g, IndexedSlices) else on_device(inputs[i])
                for i, g in models
            ]
            return ag.tree.map(ag.zeros_like, traced or nothing)

        if isinstance(truth, ag.Array) and gradient.is_compiled:
            return ag.cond(truth if is_first else ~truth, if_taken, otherwise)
        return if_taken() if bool(truth) == is_first else otherwise()

    found = list(_add_gradient(op, run, [*map(_parts, weights.values())], models, gradient))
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


def _scan_on_host(
    body: Body, step: Function, carry: Any, slices: Any, steps: int | None, reverse: bool
) -> tuple[Any, list[Any]]:
    """Like ag.scan with the body's tapes, but returns a list of the steps' outputs."""
    sequences, structure = ag.tree.flatten(slices)
    outputs = {}
    for i, now in host_steps(sequences, steps, reverse):
        with tapes.using(tapes.within((body, i))):
            carry, outputs[i] = step(carry, (i, structure.unflatten(now)))
    return carry, [outputs[i] for i in sorted(outputs)]


def of_loop(
    op: Operation, indices: Sequence[int], weights: dict[int, Tensor], backpropagate: Backpropagate
) -> Found:
    construct, count, reverse = (op.attributes[k] for k in ("construct", "carry_count", "reverse"))
    body = construct.bodies[-1]
    end = len(body.parameters)  # the number of carries and sequences
    carried = [i for i in range(count) if op.inputs[i].dtype.is_floating]
    stacked = [i for i in weights if i >= count]
    wanted = [*carried, *(i for i in indices if i >= count)]
    gradient = _BodyGradient(
        body,
        {i: body.results[i] for i in (*carried, *stacked)},
        [body.parameters[i] if i < end else op.inputs[i] for i in wanted],
        backpropagate,
        _is_compiled(op),
    )
    pairs = dict(zip(wanted, gradient.gradients, strict=True))
    models = [(i, pairs[i]) for i in indices if pairs[i] is not None or i < count]
    summed = [i for i, g in models if i >= end and isinstance(g, Tensor)]

    def run(inputs: Sequence[Any], arrays: Sequence[Any], others: Values) -> list[Any]:
        operands, read, state = construct.split(inputs)
        length = arrays[len(weights) :] or operands[end:]
        steps = int(length[0]) if length else None
        sequences, given = list(operands[count:end]), dict(zip(weights, arrays, strict=False))

        def step_back(totals: dict[int, Any], now: Any) -> Any:
            (carries, values), slices, of_outputs = now
            arguments = [*carries, *slices, *(totals[i] for i in carried), *of_outputs]
            found = dict(zip(wanted, gradient(arguments, others | read | values), strict=True))
            after = {i: totals[i] + found[i] for i in summed}
            after |= {i: _zeros(carries[i]) if found[i] is None else found[i] for i in carried}
            return after, {i: x for i, x in found.items() if i not in after and x is not None}

        def totals_after(carries: Sequence[Any]) -> dict[int, Any]:
            last = {i: given[i] if i in given else _zeros(carries[i]) for i in carried}
            return last | {i: _zeros(inputs[i]) for i in summed}

        slices = sequences, [given[i] for i in stacked]
        if gradient.is_compiled:
            first = first_carries(body, operands[:count], sequences, read, state)
            advance = stepper(body, read)
            _, history = ag.scan(
                lambda x, y: (advance(x, y)[0], x), (first, state), sequences, steps, reverse
            )
            totals, stacks = ag.scan(
                step_back, totals_after(first), (history, *slices), steps, not reverse
            )
        else:

            def advance_on_host(before: Any, now: Any) -> Any:
                results, after = body.run([*before[0], *now[1]], read, before[1])
                return (results[:count], after), before

            start = operands[:count], state
            (last, _), past = _scan_on_host(body, advance_on_host, start, sequences, steps, reverse)
            totals, rows = _scan_on_host(
                body,
                lambda x, now: step_back(x, (past[now[0]], *now[1])),
                totals_after(last),
                slices,
                steps,
                not reverse,
            )
            stacks = ag.tree.map(lambda *x: ag.stack(x), *rows) if rows else {}
        found = totals | stacks
        return [_total(found.get(i), inputs[i], model, reverse) for i, model in models]

    return list(_add_gradient(op, run, list(weights.values()), models, gradient))


def _zeros(x: Any) -> ag.Array:
    return ag.zeros_like(on_device(x))


def _total(found: Any, x: Any, model: Any, reverse: bool) -> Any:
    """Returns a loop's gradient for its input x. Nothing is found if the loop took no step."""
    if isinstance(model, IndexedSlices):
        return _no_rows(1, x, model) if found is None else _of_all_steps(found, x, model, reverse)
    return _zeros(x) if found is None or is_unwritten(x) else found


def _of_all_steps(stacks: Rows, table: Any, gradient: IndexedSlices, reverse: bool) -> Rows:
    """Joins the steps' rows in TensorFlow's order: zeros for row 0, then last step to first."""
    count = stacks.indices.size
    rows = Rows(*(x[:: 1 if reverse else -1].reshape(count, *x.shape[2:]) for x in stacks))
    return joined([_no_rows(1, table, gradient), rows], rows.indices.dtype.name)
