"""theano.grad. It differentiates a numerically safer copy of the graph, to avoid NaN."""

import importlib
from collections.abc import Collection, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor import gradient
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort
from pytensor.ifelse import ifelse

from anygpu.theano._branches import always_run, branches, inputs_of, is_ifelse
from anygpu.theano._stability import stable_form

Replacements = dict[Any, Any]
_plain_grad = gradient.grad


class _Entrance(Op):
    """An identity at the entry of a branch. Its gradient is zero unless that branch is taken."""

    __props__ = ("side",)

    def __init__(self, side: int) -> None:
        self.side = side

    def make_node(self, x: Any, condition: Any) -> Any:
        return Apply(self, [x, condition], [x.type()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = inputs[0].copy()

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True], [False]]

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        (x, condition), [inside] = inputs, output_grads
        pair = [inside, pt.zeros_like(x, inside.dtype)]
        return [
            ifelse(condition, *pair[:: -1 if self.side else 1]),
            gradient.DisconnectedType()(),
        ]

    pullback = L_op


def _rebuild(node: Any, inputs: Sequence[Any], new: Replacements) -> Any:
    if all(a is b for a, b in zip(inputs, node.inputs, strict=True)):
        return node
    clone = node.clone_with_new_inputs(inputs)
    new.update(zip(node.outputs, clone.outputs, strict=True))
    return clone


def _stabilized(roots: Sequence[Any], kept: Collection[Any]) -> tuple[Replacements, Replacements]:
    new: Replacements = {}
    opaque = set(kept)
    for node in toposort(roots):
        clone = _rebuild(node, [new.get(x, x) for x in node.inputs], new)
        if (stable := stable_form(clone, opaque)) is not None:
            new[node.outputs[0]] = stable
        opaque.update(new[x] for x in node.outputs if x in kept and x in new)
    return new, {replacement: x for x, replacement in new.items()}


def _guarded(roots: Sequence[Any], kept: Collection[Any]) -> tuple[Replacements, Replacements]:
    """Guards each branch's inputs, so that the branch not taken cannot fail or give NaN."""
    originals: Replacements = {}

    def guard(outputs: Sequence[Any], new: Replacements) -> list[Any]:
        known = set(new)
        for node in always_run(outputs, known):
            inputs = [new.get(x, x) for x in node.inputs]
            if is_ifelse(node):
                del inputs[1:]
                for side, results in enumerate(branches(node)):
                    inside = {
                        x: entering(x, new, side, inputs[0]) for x in inputs_of(results, known)
                    }
                    inputs += guard(results, inside)
            _rebuild(node, inputs, new)
            known.update(node.outputs)
        originals.update({replacement: x for x, replacement in new.items() if replacement is not x})
        return [new.get(x, x) for x in outputs]

    def entering(x: Any, new: Replacements, side: int, condition: Any) -> Any:
        is_float = isinstance(x.type, pt.TensorType) and x.dtype.startswith("float")
        return _Entrance(side)(new.get(x, x), condition) if is_float else new.get(x, x)

    new: Replacements = {}
    guard([*roots, *kept], new)
    return new, originals


def _restored(gradients: Sequence[Any], originals: Replacements) -> list[Any]:
    """Rewrites gradients in terms of the script's own variables, so that `givens` still applies."""
    variables = [x for x in gradients if isinstance(x, Variable)]
    for node in list(toposort(variables, blockers=list(originals))):
        _rebuild(node, [originals.get(x, x) for x in node.inputs], originals)
    return [originals.get(x, x) for x in gradients]


def grad(
    cost: Any,
    wrt: Any,
    consider_constant: Any = None,
    disconnected_inputs: str = "raise",
    add_names: bool = True,
    known_grads: Any = None,
    return_disconnected: str = "zero",
    null_gradients: str = "raise",
) -> Any:
    targets = list(wrt) if isinstance(wrt, Sequence) else [wrt]
    constants, known = list(consider_constant or ()), dict(known_grads or {})
    ways_back = []
    for rewrite in _stabilized, _guarded:
        roots = [*([] if cost is None else [cost]), *known]
        new, originals = rewrite(roots, dict.fromkeys([*targets, *constants, *known]))
        ways_back.append(originals)
        cost, known = new.get(cost, cost), {new.get(x, x): g for x, g in known.items()}
        targets, constants = ([new.get(x, x) for x in each] for each in (targets, constants))
    results = _plain_grad(
        cost,
        targets,
        constants,
        disconnected_inputs,
        add_names,
        None if known_grads is None else known,
        return_disconnected,
        null_gradients,
    )
    for originals in filter(None, reversed(ways_back)):
        results = _restored(results, originals)
    if not isinstance(wrt, Sequence):
        return results[0]
    return tuple(results) if isinstance(wrt, tuple) else results


def install() -> None:
    """Replaces PyTensor's grad, so that jacobian, Lop and the gradient of a scan use ours too."""
    for name in "pytensor.gradient", "pytensor.scan.op":
        vars(importlib.import_module(name))["grad"] = grad
