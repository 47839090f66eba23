"""Loops. If the number of steps is known in advance the loop is a scan, and has a gradient."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, elementwise
from anygpu.tf1._ops.bodies import Body, Values, add_construct, parameter, start_body, stepper
from anygpu.tf1._ops.control_flow import _truth
from anygpu.tf1._ops.indexed_slices import IndexedSlices


def _tensors(nested: Any, models: Sequence[Tensor] | None = None) -> list[Tensor]:
    leaves = ag.tree.leaves(nested)
    if models is not None and len(leaves) != len(models):
        raise ValueError(
            f"the loop carries {len(models)} tensors, but its step gives {len(leaves)}"
        )
    if any(isinstance(leaf, IndexedSlices) for leaf in leaves):
        raise NotImplementedError(
            "a loop cannot carry IndexedSlices; make them dense with tf.convert_to_tensor"
        )
    kinds = [None] * len(leaves) if models is None else [each.dtype for each in models]
    return [convert_to_tensor(leaf, kind) for leaf, kind in zip(leaves, kinds, strict=True)]


def _add_scan(
    body: Body,
    carries: list[Tensor],
    sequences: list[Tensor],
    reverse: bool,
    length: Tensor | None = None,
) -> tuple[list[Tensor], list[Tensor]]:
    count = len(carries)

    def run(operands: Sequence[Any], read: Values, state: Values) -> Any:
        steps = None if length is None else int(operands[-1])
        slices = list(operands[count : count + len(sequences)])
        start = list(operands[:count]), state
        (last, state), stacks = ag.scan(stepper(body, read), start, slices, steps, reverse)
        return [*last, *stacks], state

    operands = [(x, Need.DEVICE) for x in (*carries, *sequences)]
    operands += [] if length is None else [(length, Need.HOST)]
    steps = TensorShape([sequences[0].shape[0] if sequences else None])
    types = [(x.dtype, x.shape) for x in body.results[:count]]
    types += [(x.dtype, steps.concatenate(x.shape)) for x in body.results[count:]]
    op = add_construct("Scan", run, operands, [body], types, None)
    op.attributes.update(carry_count=count, reverse=reverse)
    return op.outputs[:count], op.outputs[count : len(types)]


def _scan(step: Function, initial: Any, elems: Any, reverse: bool = False) -> tuple[Any, Any]:
    """anygpu.scan, for tensors."""
    carries, sequences = _tensors(initial), _tensors(elems)
    carried, sliced = ag.tree.flatten(initial)[1], ag.tree.flatten(elems)[1]
    if any(x.shape.rank == 0 for x in sequences):
        raise ValueError("elems must have an axis to go along; a list counts as several of them")
    start = start_body()
    inner = [parameter(x.dtype, x.shape) for x in carries]
    slices = [parameter(x.dtype, x.shape[1:]) for x in sequences]
    after, output = step(carried.unflatten(inner), sliced.unflatten(slices))
    body = Body(start, inner + slices, _tensors(after, carries) + _tensors(output))
    last, stacks = _add_scan(body, carries, sequences, reverse)
    return carried.unflatten(last), ag.tree.flatten(output)[1].unflatten(stacks)


def _fold(fn: Function, elems: Any, initializer: Any, reverse: bool) -> tuple[Any, Any]:
    def step(total: Any, element: Any) -> Any:
        return (fn(total, element),) * 2

    if initializer is not None:
        return _scan(step, initializer, elems, reverse)
    elems = ag.tree.map(convert_to_tensor, elems)
    first = ag.tree.map(lambda x: x[-1 if reverse else 0], elems)
    last, rest = _scan(
        step, first, ag.tree.map(lambda x: x[:-1] if reverse else x[1:], elems), reverse
    )
    order = -1 if reverse else 1
    return last, ag.tree.map(lambda x, y: arranging.concat([x[None], y][::order], 0), first, rest)


def _finished(results: Any, back_prop: bool) -> Any:
    return results if back_prop else ag.tree.map(arranging.stop_gradient, results)


# Steps always run sequentially in device memory, and all have the same shapes. So
# parallel_iterations, swap_memory and infer_shape have no effect.
def scan(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: Name = None,
) -> Any:
    with name_scope(name, "scan", ag.tree.leaves(elems)):
        return _finished(_fold(fn, elems, initializer, reverse)[1], back_prop)


def _folding(default_name: str, reverse: bool) -> Function:
    def op(
        fn: Function,
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: Name = None,
    ) -> Any:
        with name_scope(name, default_name, ag.tree.leaves(elems)):
            return _finished(_fold(fn, elems, initializer, reverse)[0], back_prop)

    return op


foldl, foldr = _folding("foldl", reverse=False), _folding("foldr", reverse=True)


def map_fn(
    fn: Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: Name = None,
) -> Any:
    def step(_: object, element: Any) -> Any:
        result = fn(element)
        if dtype is None:
            return [], result
        leaves, kinds = ag.tree.leaves(result), ag.tree.flatten(dtype)
        if len(leaves) != len(kinds[0]):
            raise ValueError(f"map_fn: dtype is {dtype}, but the function gives {result}")
        return [], kinds[1].unflatten(map(convert_to_tensor, leaves, kinds[0]))

    with name_scope(name, "map", ag.tree.leaves(elems)):
        return _finished(_scan(step, [], elems)[1], back_prop)


def _add_while(goes_on: Body, step: Body, carries: list[Tensor]) -> list[Tensor]:
    def run(operands: Sequence[Any], read: Values, state: Values) -> Any:
        def tested(carries: Any, state: Values) -> Any:
            """Evaluates the condition, which may also write state, as a random draw does."""
            (truth,), state = goes_on(carries, read, state)
            return truth, (carries, state)

        def advanced(pair: Any) -> Any:
            carries, state = pair[1]
            return tested(*step(carries, read, state))

        return ag.while_loop(lambda pair: pair[0], advanced, tested(list(operands), state))[1]

    operands = [(x, Need.DEVICE) for x in carries]
    types = [(x.dtype, x.shape) for x in carries]
    return add_construct("While", run, operands, [goes_on, step], types, None).outputs[: len(types)]


def _step_count(
    start: int, inner: list[Tensor], truth: Tensor, after: list[Tensor], carries: list[Tensor]
) -> Tensor | None:
    """Returns the loop's trip count, or None unless only counters decide it."""
    counters: list[Tensor] = []
    while True:
        body = Body(start, inner, [truth, *(after[inner.index(x)] for x in counters)])
        if body.used == counters:
            break
        counters = body.used
    indices = [inner.index(x) for x in counters]
    firsts = [carries[i] for i in indices]
    if body.written or any(x.varies or not x.is_small for x in (*firsts, *body.captured)):
        return None
    trip_count = parameter(dtypes.int32, ())
    own = [trip_count, *counters]
    step = Body(start, own, [trip_count + 1, *(after[i] for i in indices)])
    return _add_while(Body(start, own, [truth]), step, [convert_to_tensor(0), *firsts])[0]


def _loop(cond: Function, body: Function, loop_vars: Any) -> Any:
    carries, structure = _tensors(loop_vars), ag.tree.flatten(loop_vars)[1]
    start = start_body()
    inner = [parameter(x.dtype, x.shape) for x in carries]
    truth = _truth("while_loop: the condition", cond(*structure.unflatten(inner)))
    after = _tensors(body(*structure.unflatten(inner)), carries)
    for before, x in zip(carries, after, strict=True):
        if not before.shape.is_compatible_with(x.shape):
            raise NotImplementedError(f"while_loop: {before} cannot change its shape to {x.shape}")
    step = Body(start, inner, after)
    count = _step_count(start, inner, truth, after, carries)
    if count is None:
        last = _add_while(Body(start, inner, [truth]), step, carries)
    else:
        last = _add_scan(step, carries, [], False, count)[0]
    return structure.unflatten(last)


def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: Name = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """No tensor may change its shape, even where shape_invariants allow that."""
    if parallel_iterations < 1:
        raise TypeError(f"while_loop: parallel_iterations cannot be {parallel_iterations}")
    if shape_invariants is not None:
        shapes = ag.tree.leaves(shape_invariants)
        for x, shape in zip(_tensors(loop_vars), shapes, strict=True):
            x.shape.assert_is_compatible_with(shape)
    with name_scope(name, "while", ag.tree.leaves(loop_vars)):
        if maximum_iterations is None:
            results = _loop(cond, body, loop_vars)
        else:
            limit = convert_to_tensor(maximum_iterations)
            _, results = _loop(
                lambda i, x: elementwise.logical_and(i < limit, cond(*x)),
                lambda i, x: (i + 1, body(*x)),
                (convert_to_tensor(0, limit.dtype), loop_vars),
            )
        results = _finished(results, back_prop)
    return results[0] if len(loop_vars) == 1 and not return_same_structure else results
