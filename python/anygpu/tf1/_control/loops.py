"""The functions that build loops."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.tf1._control import composites
from anygpu.tf1._control.bodies import Body, parameter, start_body
from anygpu.tf1._control.control_flow import _truth
from anygpu.tf1._control.loop_kernels import add_scan, add_while
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import get_default_graph, name_scope
from anygpu.tf1._graph.nodes import Kernel, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, elementwise


def _tensors(nested: Any, models: Sequence[Tensor] | None = None) -> list[Tensor]:
    leaves = composites.flatten(nested)
    if models is not None and len(leaves) != len(models):
        raise ValueError(
            f"the loop carries {len(models)} tensors, but its step gives {len(leaves)}"
        )
    kinds = [None] * len(leaves) if models is None else [each.dtype for each in models]
    return [convert_to_tensor(leaf, kind) for leaf, kind in zip(leaves, kinds, strict=True)]


def _carried(carries: Sequence[Tensor], shapes: Sequence[Any]) -> list[Tensor]:
    inner = [parameter(x.dtype, shape) for x, shape in zip(carries, shapes, strict=True)]
    for x, own in zip(carries, inner, strict=True):
        own.tensor_array = x.tensor_array
    return inner


def _is_compilable(body: Body, count: int, may_change: bool) -> bool:
    """Whether the body can be traced, and keeps the shapes of its first `count` parameters.

    `may_change` is the answer to the latter where shapes are too vague to try.
    """
    pairs = list(zip(body.parameters[:count], body.results, strict=False))
    if not body.is_traceable or any(not x.shape.is_compatible_with(y.shape) for x, y in pairs):
        return False
    vague = [x for x, y in pairs if not (x.shape.is_fully_defined() and y.shape.is_fully_defined())]
    if not (vague := [x for x in vague if x.tensor_array is None]):
        return True
    trial = Body(body.start, body.parameters, [y for x, y in pairs if x in vague])
    inputs = list(dict.fromkeys([*vague, *trial.used, *trial.captured]))

    def step(*values: Any) -> Any:
        given = dict(zip(inputs, values, strict=True))
        return trial.trace([given.get(x) for x in body.parameters], given, {})[0]

    needs = [Need.HOST if trial.needs_on_host(x) else Need.DEVICE for x in inputs]
    changes = inference.changes_shapes(Kernel(step, needs), inputs, len(vague))
    return not (may_change if changes is None else changes)


def _scan(step: Function, initial: Any, elems: Any, reverse: bool = False) -> tuple[Any, Any]:
    """anygpu.scan, for tensors."""
    carries, sequences = _tensors(initial), _tensors(elems)
    if any(x.shape.rank == 0 for x in sequences):
        raise ValueError("elems must have an axis to go along; a list counts as several of them")
    start = start_body()
    inner = _carried(carries, [x.shape for x in carries])
    slices = [parameter(x.dtype, x.shape[1:]) for x in sequences]
    with get_default_graph().scopes.override(is_in_loop=True):
        now = ag.tree.flatten(elems)[1].unflatten(slices)
        after, output = step(composites.filled_like(initial, iter(inner)), now)
    body = Body(start, inner + slices, _tensors(after, carries) + _tensors(output))
    is_compiled = _is_compilable(body, len(carries), may_change=False)
    last, stacks = add_scan(body, carries, sequences, reverse, None, is_compiled)
    return composites.filled_like(initial, iter(last)), ag.tree.flatten(output)[1].unflatten(stacks)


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
    if back_prop:
        return results
    return composites.filled_like(results, map(arranging.stop_gradient, _tensors(results)))


# Steps always run sequentially in device memory, and their outputs are stacked. So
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


def _counted(
    step: Body, truth: Tensor, carries: list[Tensor]
) -> tuple[Tensor, dict[int, Tensor]] | None:
    """If only counters decide when the loop ends, returns its trip count and their last values."""
    inner, counters = list(step.parameters), list[Tensor]()
    while True:
        body = Body(step.start, inner, [truth, *(step.results[inner.index(x)] for x in counters)])
        if body.used == counters:
            break
        counters = body.used
    indices = [inner.index(x) for x in counters]
    firsts = [carries[i] for i in indices]
    # The host reads the count, which it cannot do within another loop's step.
    may_vary = not truth.graph.scopes.is_in_loop
    if body.written or not body.is_traceable:
        return None
    if any(not x.is_small or (x.varies and not may_vary) for x in (*firsts, *body.captured)):
        return None
    if any(x.varies and x.dtype.is_floating for x in (*firsts, *body.captured)):
        return None
    counting = Body(step.start, counters, [step.results[i] for i in indices])
    if not _is_compilable(counting, len(counters), may_change=False):
        return None
    last, count = add_while(Body(step.start, counters, [truth]), counting, firsts, True)
    return count, {i: x for i, x in zip(indices, last, strict=True) if not x.dtype.is_floating}


def _loop(cond: Function, body: Function, loop_vars: Any, invariants: list[Any] | None) -> Any:
    carries, start = _tensors(loop_vars), start_body()
    inner = _carried(carries, invariants or [x.shape for x in carries])
    with get_default_graph().scopes.override(is_in_loop=True):
        given = composites.filled_like(loop_vars, iter(inner))
        truth = _truth("while_loop: the condition", cond(*given))
        after = _tensors(body(*given), carries)
    for first, before, x in zip(carries, inner, after, strict=True):
        if not before.shape.is_compatible_with(x.shape):
            raise ValueError(
                f"while_loop: {first} changes its shape to {x.shape}; pass shape_invariants"
            )
    step, goes_on = Body(start, inner, after), Body(start, inner, [truth])
    is_relaxed = any(x.shape.sizes != y.shape.sizes for x, y in zip(carries, inner, strict=True))
    is_compiled = _is_compilable(step, len(carries), is_relaxed)
    if counted := _counted(step, truth, carries):
        found = add_scan(step, carries, [], False, counted[0], is_compiled)[0]
        last = [counted[1].get(i, x) for i, x in enumerate(found)]
    else:
        last = add_while(goes_on, step, carries, is_compiled and goes_on.is_traceable)[0]
    return composites.filled_like(loop_vars, iter(last))


def _invariants(loop_vars: Any, given: Any) -> list[Any]:
    """Returns a shape for each tensor. Only a dense tensor's may be chosen."""
    shapes = []
    for leaf, shape in zip(ag.tree.leaves(loop_vars), ag.tree.leaves(given), strict=True):
        parts = _tensors(leaf)
        if len(parts) == 1 and parts[0].tensor_array is None:
            parts[0].shape.assert_is_compatible_with(shape)
            shapes.append(shape)
        else:
            shapes += [x.shape and TensorShape([None]).concatenate(x.shape[1:]) for x in parts]
    return shapes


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
    if parallel_iterations < 1:
        raise TypeError(f"while_loop: parallel_iterations cannot be {parallel_iterations}")
    shapes = None if shape_invariants is None else _invariants(loop_vars, shape_invariants)
    with name_scope(name, "while", ag.tree.leaves(loop_vars)):
        if maximum_iterations is None:
            results = _loop(cond, body, loop_vars, shapes)
        else:
            limit = convert_to_tensor(maximum_iterations)
            _, results = _loop(
                lambda i, x: elementwise.logical_and(i < limit, cond(*x)),
                lambda i, x: (i + 1, body(*x)),
                (convert_to_tensor(0, limit.dtype), loop_vars),
                shapes and [TensorShape([]), *shapes],
            )
        results = _finished(results, back_prop)
    return results[0] if len(loop_vars) == 1 and not return_same_structure else results
