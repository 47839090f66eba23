"""Finds the axes that Theano considers broadcastable.

PyTensor infers every size that it can, and treats each 1 as broadcastable. Theano does so only for
axes that were declared broadcastable.
"""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.tensor.subtensor import indices_from_subtensor

from anygpu.theano._native import tensor_type


def _own_pattern(node: Any) -> Sequence[bool] | None:
    """Returns Theano's broadcast pattern for an Op on which PyTensor infers more, or else None."""
    match type(node.op).__name__, node.inputs:
        case (("ARange" | "Eye" | "Shape"), _):
            return [False] * node.outputs[0].ndim
        case "SpecifyShape", [x, *_] if set(node.outputs[0].type.shape) - {None, 1}:
            return list(x.broadcastable)
        case "Reshape", [_, shape]:
            sizes = (shape[axis] for axis in range(node.op.ndim))
            return [pt.get_scalar_constant_value(n, raise_not_constant=False) == 1 for n in sizes]
        case "Subtensor", [x, *bounds]:
            key = [*indices_from_subtensor(bounds, node.op.idx_list), *[slice(None)] * x.ndim]
            pairs = zip(x.broadcastable, key, strict=False)
            return [broadcasts for broadcasts, entry in pairs if isinstance(entry, slice)]
    return None


def declared_pattern(x: Any) -> Sequence[bool]:
    """Infers the graph's types again, without the sizes of 1 that were not declared."""
    new: dict[Any, Any] = {}
    for node in toposort([x]) if any(x.broadcastable) else ():
        clone = node
        if not new.keys().isdisjoint(node.inputs):
            clone = node.clone_with_new_inputs([new.get(y, y) for y in node.inputs], strict=False)
            new.update(zip(node.outputs, clone.outputs, strict=True))
        result = clone.outputs[0]
        if any(getattr(result, "broadcastable", ())) and (own := _own_pattern(clone)):
            pattern = tuple(a and b for a, b in zip(own, result.broadcastable, strict=True))
            if pattern != result.broadcastable:
                new[node.outputs[0]] = tensor_type(result.dtype, pattern)()
    return list(new.get(x, x).broadcastable)
