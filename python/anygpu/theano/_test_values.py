"""config.compute_test_value, which PyTensor 3 has dropped."""

import traceback
import warnings
from typing import Any

import pytensor
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.configparser import EnumStr
from pytensor.graph.basic import Constant
from pytensor.graph.op import Op
from pytensor.graph.traversal import ancestors, toposort


def _is_called_by(*packages: str) -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(frame.f_globals.get("__name__", "").startswith(packages) for frame in frames)


def _report(message: str) -> None:
    action = pytensor.config.compute_test_value
    # These packages build inner graphs, whose inputs the script never sees.
    if action == "ignore" or _is_called_by("pytensor.compile", "pytensor.scan", "pytensor.link"):
        return
    if action == "raise":
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)


def _value_of(x: Any) -> Any:
    if isinstance(x, Constant):
        return x.data
    if isinstance(x, SharedVariable):
        return x.get_value()
    return x.type.filter(x.tag.test_value)


def _has_value(x: Any) -> bool:
    return isinstance(x, Constant | SharedVariable) or hasattr(x.tag, "test_value")


def _compute(outputs: list[Any]) -> None:
    """Gives test values to these variables, and to those before them that lack one."""
    if _is_called_by("pytensor.graph.rewriting"):
        return
    for node in toposort(outputs, blockers=list(filter(_has_value, ancestors(outputs)))):
        if missing := [x for x in node.inputs if not _has_value(x)]:
            _report(f"the input {missing[0]} of {node.op} has no tag.test_value")
            return
        cells = {x: [_value_of(x)] for x in node.inputs} | {x: [None] for x in node.outputs}
        is_computed = {x: [x not in node.outputs] for x in cells}
        thunk = node.op.make_thunk(node, cells, is_computed, [], impl="py")
        while thunk():  # a lazy Op first asks for its inputs
            pass
        for x in node.outputs:
            x.tag.test_value = cells[x][0]


def install() -> None:
    if hasattr(pytensor.config, "compute_test_value"):
        return
    actions = EnumStr("off", ["ignore", "warn", "raise"])
    pytensor.config.add("compute_test_value", "As in Theano", actions, in_c_key=False)
    call = Op.__call__

    def with_test_values(self: Any, *inputs: Any, **options: Any) -> Any:
        results = call(self, *inputs, **options)
        if pytensor.config.compute_test_value != "off":
            _compute(results if isinstance(results, list) else [results])
        return results

    Op.__call__ = with_test_values
