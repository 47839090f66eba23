"""Groups of operations, and branches."""

import builtins
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check
from anygpu._front_ends import one_of
from anygpu._partitioning.steps import Need
from anygpu.tf1._control import composites
from anygpu.tf1._control.bodies import (
    Body,
    Values,
    add_construct,
    is_unwritten,
    shaped_like,
    start_body,
)
from anygpu.tf1._graph import inference, tapes
from anygpu.tf1._graph.building import Name, Takes, apply, constant_value, convert_to_tensor, typed
from anygpu.tf1._graph.graph import control_dependencies, name_scope
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._ops import arranging, elementwise
from anygpu.tf1._ops.indexed_slices import mapped


def group(*inputs: Any, name: Name = None) -> Operation:
    operations = [getattr(each, "op", each) for each in ag.tree.leaves(inputs)]
    return Operation("NoOp", name or "group_deps", control_inputs=operations)


def no_op(name: Name = None) -> Operation:
    return Operation("NoOp", name)


def tuple(tensors: Sequence[Any], name: Name = None, control_inputs: Any = None) -> list[Any]:
    with control_dependencies([group(tensors, control_inputs, name=name)]):
        return [None if each is None else mapped(arranging.identity, each) for each in tensors]


def with_dependencies(dependencies: Sequence[Any], output_tensor: Any, name: Name = None) -> Any:
    with control_dependencies(dependencies):
        label = name or "control_dependency"
        return mapped(lambda x: arranging.identity(x, label), output_tensor)


def _truth(kind: str, value: Any) -> Tensor:
    truth = typed(kind, value, Takes.BOOLS)
    if any(size not in (1, None) for size in truth.shape.sizes or ()):
        raise ValueError(f"{kind} must be one bool, not {truth}; use tf.where for many")
    return truth


def _branch(function: Callable[[], Any], strict: bool) -> builtins.tuple[Body, list[Any], Any]:
    start, given = start_body(), function()
    if not strict and type(given) in (list, builtins.tuple) and len(given) == 1:
        given = given[0]
    parts = composites.flatten(given)
    results = [x if isinstance(x, Operation) else convert_to_tensor(x) for x in parts]
    return Body(start, [], results), results, given


def _on_device(truth: ag.Array, branches: Sequence[Body], read: Values, state: Values) -> Any:
    models: list[Any] = []
    if any(map(is_unwritten, read.values())):  # only one branch may write to a TensorArray
        first, second = (body.trace([], read, state)[0] for body in branches)
        models = shaped_like(first, second)

    def taken(body: Body) -> Any:
        results, after = body.trace([], read, state)
        return shaped_like(results, models or results), after

    return ag.cond(truth, lambda: taken(branches[0]), lambda: taken(branches[1]))


def _is_read_on_host(truth: Tensor, first: Body, second: Body) -> bool:
    """Each value of such a condition gets its own plan. On the device, shapes must not differ."""
    pairs = [(a.shape, b.shape) for a, b in zip(first.results, second.results, strict=True)]
    if not truth.varies or any(a.sizes != b.sizes for a, b in pairs if a and b):
        return True
    may_differ = not all(a.is_fully_defined() and b.is_fully_defined() for a, b in pairs)
    return may_differ and not truth.graph.scopes.is_in_loop


def _keys_in(structure: Any) -> list[Any]:
    return [*structure.keys, *(key for child in structure.children for key in _keys_in(child))]


def _add_cond(truth: Tensor, first: Body, second: Body, name: Name) -> Operation:
    is_compiled = first.is_traceable and second.is_traceable

    def choose(operands: Sequence[Any], read: Values, state: Values) -> Any:
        if isinstance(operands[0], ag.Array):
            return _on_device(operands[0], (first, second), read, state)
        body = first if operands[0] else second
        if is_compiled:
            return body.trace([], read, state)
        with tapes.using(tapes.within(body)):
            return body.run([], read, state)

    types = [
        (a.dtype, inference.common([a.shape.sizes, b.shape.sizes]))
        for a, b in zip(first.results, second.results, strict=True)
    ]
    is_on_host = not is_compiled or _is_read_on_host(truth, first, second)
    operand = truth, Need.HOST if is_on_host else Need.EITHER
    return add_construct(
        "If", choose, [operand], [first, second], types, name or "cond", is_compiled
    )


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: Name = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    truth = _truth("cond: pred", pred)
    functions = one_of(true_fn=true_fn, fn1=fn1), one_of(false_fn=false_fn, fn2=fn2)
    if not all(map(callable, functions)):
        raise TypeError("cond: true_fn and false_fn must both be functions")
    (first, leaves, given), (second, _, other) = (_branch(each, strict) for each in functions)
    keys = [_keys_in(ag.tree.flatten(each)[1]) for each in (given, other)]
    if [x.dtype for x in first.results] != [x.dtype for x in second.results] or keys[0] != keys[1]:
        raise ValueError(f"cond: its branches must give the same types, not {given} and {other}")
    op = _add_cond(truth, first, second, name)
    outputs = iter(op.outputs)
    parts = (op if isinstance(x, Operation) else next(outputs) for x in leaves)
    return composites.filled_like(given, parts)


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Name = None) -> Any:
    """Builds only one branch if the condition is known."""
    if (known := constant_value(pred)) is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _guarded(x: Tensor, predicates: Sequence[Tensor], least: int, most: int) -> Tensor:
    """Returns x, after a check that from `least` to `most` of the predicates are true."""

    def checked(value: ag.Array, *truths: ag.Array) -> ag.Array:
        count = sum(ag.astype(each, "int32") for each in truths)
        value = check(value, count >= least, "case: no predicate is true, and there is no default")
        return check(value, count <= most, "case: it is exclusive, but several predicates are true")

    return apply("CheckCases", checked, [x, *predicates], shape=x.shape)


def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: Name = "case",
) -> Any:
    def chosen(first: int) -> Any:
        if first == len(branches) - 1:
            return branches[first]()
        return cond(predicates[first], branches[first], lambda: chosen(first + 1), strict)

    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, dict) else pred_fn_pairs)
    if isinstance(pred_fn_pairs, dict) and not isinstance(pred_fn_pairs, OrderedDict):
        pairs.sort(key=lambda pair: pair[0].name)  # as in TensorFlow
    predicates = [_truth("case: each predicate", each) for each, _ in pairs]
    branches = [each for _, each in pairs] + ([] if default is None else [default])
    limits = int(default is None), 1 if exclusive else len(pairs)

    def guarded(x: Any) -> Any:
        return _guarded(x, predicates, *limits) if isinstance(x, Tensor) and pairs else x

    with name_scope(name, "case", predicates):
        if len(branches) == 1:
            return ag.tree.map(guarded, chosen(0))
        if limits != (0, len(pairs)):
            predicates[0] = guarded(predicates[0])
        return chosen(0)


def switch_case(
    branch_index: Any, branch_fns: Any, default: Any = None, name: Name = "switch_case"
) -> Any:
    is_numbered = isinstance(branch_fns, dict) or not callable(branch_fns[0])
    branches = dict(branch_fns if is_numbered else enumerate(branch_fns))
    if sorted(branches) != list(range(len(branches))):
        raise ValueError(f"switch_case: the branches must count from 0, unlike {sorted(branches)}")
    default = default or branches.pop(len(branches) - 1)
    pairs = [(elementwise.equal(branch_index, i), each) for i, each in branches.items()]
    return case(pairs, default, name=name)
