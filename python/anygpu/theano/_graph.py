"""theano.gof.graph, and the rules for variables where PyTensor's differ."""

from collections.abc import Collection, Iterable
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Variable


def ancestors(variable_list: Iterable[Any], blockers: Collection[Any] | None = None) -> list[Any]:
    """Depth first, from the last variable on. Lasagne orders its parameters by this."""
    found: dict[int, Any] = {}
    waiting = list(variable_list)
    while waiting:
        if id(x := waiting.pop()) not in found:
            found[id(x)] = x
            if x.owner is not None and x not in (blockers or ()):
                waiting += reversed(x.owner.inputs)
    return list(found.values())


def inputs(variable_list: Iterable[Any], blockers: Collection[Any] | None = None) -> list[Any]:
    return [x for x in ancestors(variable_list, blockers) if x.owner is None]


def install() -> None:
    filter_variable = pt.TensorType.filter_variable

    def filtered(self: Any, other: Any, allow_convert: bool = True) -> Any:
        """Theano's types have no sizes, so one whose sizes PyTensor knows is the same type."""
        is_same = isinstance(other, Variable) and self.is_super(other.type)
        return filter_variable(self, other, allow_convert or is_same)

    pt.TensorType.filter_variable = filtered
    # As in Theano, `owner` is optional, like `index` and `name` after it.
    Variable.__init__.__defaults__ = (None, None, None)
