"""Groups of operations, branches and loops."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import anygpu as ag
from anygpu._programs import Need
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, either
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, elementwise
from anygpu.tf1._ops.bodies import Body, Values, add_construct, parameter, start_body


def group(*inputs: Any, name: Name = None) -> Operation:
    operations = [getattr(each, "op", each) for each in ag.tree.leaves(inputs)]
    return Operation("NoOp", name or "group_deps", control_inputs=operations)


def no_op(name: Name = None) -> Operation:
    return Operation("NoOp", name)


def tuple(tensors: Sequence[Any], name: Name = None, control_inputs: Any = None) -> list[Any]:
    with control_dependencies([group(tensors, control_inputs, name=name)]):
        return [None if each is None else arranging.identity(each) for each in tensors]


def _tensors(nested: Any, models: Sequence[Tensor] | None = None) -> list[Tensor]:
    leaves = ag.tree.leaves(nested)
    if models is not None and len(leaves) != len(models):
        raise ValueError(
            f"the loop carries {len(models)} tensors, but its step gives {len(leaves)}"
        )
    kinds = [None] * len(leaves) if models is None else [each.dtype for each in models]
    return [convert_to_tensor(leaf, kind) for leaf, kind in zip(leaves, kinds, strict=True)]


def _branch(function: Callable[[], Any]) -> builtins.tuple[Body, list[Any], Any]:
    start = start_body()
    leaves, structure = ag.tree.flatten(function())
    results = [each if isinstance(each, Operation) else convert_to_tensor(each) for each in leaves]
    return Body(start, [], results), results, structure


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: Name = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    truth = convert_to_tensor(pred)
    (first, leaves, structure), (second, *_) = map(
        _branch, (either(true_fn, fn1), either(false_fn, fn2))
    )
    if [x.dtype for x in first.results] != [x.dtype for x in second.results]:
        raise ValueError(f"cond: its branches give {first.results} and {second.results}")

    def choose(operands: Sequence[Any], read: Values, state: Values) -> Any:
        def run(body: Body) -> Any:
            results, written = body([], read | state)
            return results, [(state | written)[x] for x in state]

        if isinstance(operands[0], ag.Array):
            results, after = ag.cond(operands[0], lambda: run(first), lambda: run(second))
        else:
            results, after = run(first if operands[0] else second)
        return results, dict(zip(state, after, strict=True))

    types = [
        (a.dtype, inference.common([a.shape.extents, b.shape.extents]))
        for a, b in zip(first.results, second.results, strict=True)
    ]
    # A flag that is fed gets a plan for each of its values.
    operand = truth, Need.EITHER if truth.varies else Need.HOST
    op = add_construct("If", choose, [operand], [first, second], types, name or "cond")
    outputs = iter(op.outputs)
    result = structure.filled([op if isinstance(x, Operation) else next(outputs) for x in leaves])
    return (
        result[0]
        if not strict and isinstance(result, list | builtins.tuple) and len(result) == 1
        else result
    )


def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: Name = None,
) -> Any:
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, dict) else pred_fn_pairs)
    if not pairs or (len(pairs) == 1 and default is None):
        return (pairs[0][1] if pairs else default)()
    condition, branch = pairs[0]
    return cond(condition, branch, lambda: case(pairs[1:], default, strict=strict), strict, name)


def _stepper(body: Body, read: Values, state: Values) -> Function:
    """From (carries, state) and slices to the next pair and the outputs."""

    def step(carried: Any, slices: Any) -> Any:
        carries, values = carried
        now = dict(zip(state, values, strict=True))
        results, written = body([*carries, *slices], read | now)
        after = [(now | written)[x] for x in state]
        return (results[: len(carries)], after), results[len(carries) :]

    return step


def _add_scan(
    body: Body,
    carries: list[Tensor],
    sequences: list[Tensor],
    reverse: bool,
    length: Tensor | None = None,
) -> builtins.tuple[list[Tensor], list[Tensor]]:
    count = len(carries)

    def run(operands: Sequence[Any], read: Values, state: Values) -> Any:
        steps = None if length is None else int(operands[-1])
        slices = list(operands[count : count + len(sequences)])
        start = list(operands[:count]), list(state.values())
        (last, after), stacks = ag.scan(_stepper(body, read, state), start, slices, steps, reverse)
        return [*last, *stacks], dict(zip(state, after, strict=True))

    operands = [(x, Need.DEVICE) for x in (*carries, *sequences)]
    operands += [] if length is None else [(length, Need.HOST)]
    steps = TensorShape([sequences[0].shape[0] if sequences else None])
    types = [(x.dtype, x.shape) for x in body.results[:count]]
    types += [(x.dtype, steps.concatenate(x.shape)) for x in body.results[count:]]
    outputs = add_construct("Scan", run, operands, [body], types, None).outputs
    return outputs[:count], outputs[count : len(types)]


def _scan(
    step: Function, initial: Any, elems: Any, reverse: bool = False
) -> builtins.tuple[Any, Any]:
    """As anygpu.scan, for tensors."""
    carries, sequences = _tensors(initial), _tensors(elems)
    carried, sliced = ag.tree.flatten(initial)[1], ag.tree.flatten(elems)[1]
    start = start_body()
    inner = [parameter(x.dtype, x.shape) for x in carries]
    slices = [parameter(x.dtype, x.shape[1:]) for x in sequences]
    after, output = step(carried.filled(inner), sliced.filled(slices))
    body = Body(start, inner + slices, _tensors(after, carries) + _tensors(output))
    last, stacks = _add_scan(body, carries, sequences, reverse)
    return carried.filled(last), ag.tree.flatten(output)[1].filled(stacks)


def _fold(fn: Function, elems: Any, initializer: Any, reverse: bool) -> builtins.tuple[Any, Any]:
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


def scan(
    fn: Function, elems: Any, initializer: Any = None, reverse: bool = False, **tuning: Any
) -> Any:
    return _fold(fn, elems, initializer, reverse)[1]


def foldl(fn: Function, elems: Any, initializer: Any = None, **tuning: Any) -> Any:
    return _fold(fn, elems, initializer, False)[0]


def foldr(fn: Function, elems: Any, initializer: Any = None, **tuning: Any) -> Any:
    return _fold(fn, elems, initializer, True)[0]


def map_fn(fn: Function, elems: Any, dtype: Any = None, **tuning: Any) -> Any:
    return _scan(lambda _, element: ([], fn(element)), [], elems)[1]


def _add_while(goes_on: Body, step: Body, carries: list[Tensor]) -> list[Tensor]:
    def run(operands: Sequence[Any], read: Values, state: Values) -> Any:
        def holds(carried: Any) -> Any:
            return goes_on(carried[0], read | dict(zip(state, carried[1], strict=True)))[0][0]

        advance = _stepper(step, read, state)
        start = list(operands), list(state.values())
        last, after = ag.while_loop(holds, lambda carried: advance(carried, [])[0], start)
        return last, dict(zip(state, after, strict=True))

    operands = [(x, Need.DEVICE) for x in carries]
    types = [(x.dtype, x.shape) for x in carries]
    return add_construct("While", run, operands, [goes_on, step], types, None).outputs[: len(types)]


def _step_count(
    start: int, inner: list[Tensor], truth: Tensor, after: list[Tensor], carries: list[Tensor]
) -> Tensor | None:
    """If only counters decide when a loop ends, it can be a scan, which has a gradient."""
    counters: list[Tensor] = []
    while True:
        body = Body(start, inner, [truth, *(after[inner.index(x)] for x in counters)])
        if body.used == counters:
            break
        counters = body.used
    places = [inner.index(x) for x in counters]
    firsts = [carries[i] for i in places]
    if body.written or any(x.varies or not x.is_small for x in (*firsts, *body.captured)):
        return None
    tally = parameter(dtypes.int32, ())
    own = [tally, *counters]
    step = Body(start, own, [tally + 1, *(after[i] for i in places)])
    return _add_while(Body(start, own, [truth]), step, [convert_to_tensor(0), *firsts])[0]


def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Any,
    shape_invariants: object = None,
    maximum_iterations: Any = None,
    **tuning: Any,
) -> Any:
    if maximum_iterations is not None:
        return while_loop(
            lambda i, x: elementwise.logical_and(i < maximum_iterations, cond(*x)),
            lambda i, x: (i + 1, body(*x)),
            (0, loop_vars),
        )[1][0 if len(loop_vars) == 1 else slice(None)]
    carries, structure = _tensors(loop_vars), ag.tree.flatten(loop_vars)[1]
    start = start_body()
    inner = [parameter(x.dtype, x.shape) for x in carries]
    truth = convert_to_tensor(cond(*structure.filled(inner)))
    after = _tensors(body(*structure.filled(inner)), carries)
    for before, x in zip(carries, after, strict=True):
        if not before.shape.is_compatible_with(x.shape):
            raise NotImplementedError(f"while_loop: {before} cannot change its shape to {x.shape}")
    step = Body(start, inner, after)
    count = _step_count(start, inner, truth, after, carries)
    if count is None:
        last = _add_while(Body(start, inner, [truth]), step, carries)
    else:
        last = _add_scan(step, carries, [], False, count)[0]
    return structure.filled(last)[0] if len(loop_vars) == 1 else structure.filled(last)
