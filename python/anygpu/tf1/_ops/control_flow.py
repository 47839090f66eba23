"""Groups of operations, and branches."""

import builtins
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check
from anygpu._front_ends import one_of
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import Name, Takes, apply, convert_to_tensor, typed
from anygpu.tf1._graph.graph import control_dependencies, name_scope
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._ops import arranging
from anygpu.tf1._ops.bodies import Body, Values, add_construct, start_body
from anygpu.tf1._ops.indexed_slices import IndexedSlices, mapped


def group(*inputs: Any, name: Name = None) -> Operation:
    operations = [getattr(each, "op", each) for each in ag.tree.leaves(inputs)]
    return Operation("NoOp", name or "group_deps", control_inputs=operations)


def no_op(name: Name = None) -> Operation:
    return Operation("NoOp", name)


def tuple(tensors: Sequence[Any], name: Name = None, control_inputs: Any = None) -> list[Any]:
    with control_dependencies([group(tensors, control_inputs, name=name)]):
        return [None if each is None else mapped(arranging.identity, each) for each in tensors]


def _truth(kind: str, value: Any) -> Tensor:
    truth = typed(kind, value, Takes.BOOLS)
    if any(size not in (1, None) for size in truth.shape.sizes or ()):
        raise ValueError(f"{kind} must be one bool, not {truth}; use tf.where for many")
    return truth


def _branch(function: Callable[[], Any], strict: bool) -> builtins.tuple[Body, list[Any], Any]:
    """Builds one branch. IndexedSlices are split into their tensors, so that they stay sparse."""
    start, given = start_body(), function()
    if not strict and type(given) in (list, builtins.tuple) and len(given) == 1:
        given = given[0]
    whole = ag.tree.map(lambda x: x.fetches() if isinstance(x, IndexedSlices) else x, given)
    results = [
        x if isinstance(x, Operation) else convert_to_tensor(x) for x in ag.tree.leaves(whole)
    ]
    return Body(start, [], results), results, given


def _filled_like(model: Any, leaves: Iterator[Any]) -> Any:
    def take(x: Any) -> Any:
        if isinstance(x, IndexedSlices):
            return IndexedSlices(*ag.tree.map(lambda _: next(leaves), x.fetches()))
        return next(leaves)

    return ag.tree.map(take, model)


def _keys_in(structure: Any) -> list[Any]:
    return [*structure.keys, *(key for child in structure.children for key in _keys_in(child))]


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

    def choose(operands: Sequence[Any], read: Values, state: Values) -> Any:
        if isinstance(truth := operands[0], ag.Array):
            return ag.cond(truth, lambda: first([], read, state), lambda: second([], read, state))
        return (first if truth else second)([], read, state)

    types = [
        (a.dtype, inference.common([a.shape.sizes, b.shape.sizes]))
        for a, b in zip(first.results, second.results, strict=True)
    ]
    # A condition that is fed is read on the host, and each of its values gets its own plan.
    operand = truth, Need.EITHER if truth.varies else Need.HOST
    op = add_construct("If", choose, [operand], [first, second], types, name or "cond")
    outputs = iter(op.outputs)
    return _filled_like(given, (op if isinstance(x, Operation) else next(outputs) for x in leaves))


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
