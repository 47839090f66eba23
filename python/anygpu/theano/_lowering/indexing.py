"""Reading and updating parts of tensors."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.subtensor import indices_from_subtensor

import anygpu as ag
from anygpu._partitioning.steps import Need, Step
from anygpu.theano._lowering.rules import Function, name_of, rule, step_for


def _entries(op: Any, inputs: Sequence[Any]) -> list[Any]:
    """Returns the entries of an index. Each is a variable, None, or a slice of those."""

    def plain(x: Any) -> Any:
        if isinstance(x, slice):
            return slice(plain(x.start), plain(x.stop), plain(x.step))
        if isinstance(x, Variable) and x.owner and type(x.owner.op).__name__ == "MakeSlice":
            return plain(slice(*x.owner.inputs))
        return plain(x.data) if isinstance(x, Constant) and not hasattr(x.type, "dtype") else x

    return [plain(x) for x in indices_from_subtensor(inputs, getattr(op, "idx_list", None))]


def _bounds(entry: slice) -> list[Any]:
    return [entry.start, entry.stop, entry.step]


def _filled(entry: slice, values: Iterator[Any]) -> slice:
    return slice(*(int(next(values)) if isinstance(x, Variable) else x for x in _bounds(entry)))


class _Key:
    """An index whose parts are inputs of a step.

    If a slice's bounds change between calls, as a minibatch's do, the host computes its length, and
    the plan is specialised to that length only.
    """

    def __init__(self, node: Any, entries: list[Any], is_basic: bool) -> None:
        self.steps: list[Step] = []
        self.pairs: list[tuple[Any, Need]] = []
        self._entries, self._is_basic = entries, is_basic
        self._moving: set[int] = set()
        for axis, entry in enumerate(entries):
            if isinstance(entry, Variable):
                self.pairs.append((entry, Need.EITHER if is_basic else Need.DEVICE))
            elif isinstance(entry, slice):
                bounds = [x for x in _bounds(entry) if isinstance(x, Variable)]
                if is_basic and not all(isinstance(x, Constant) for x in bounds):
                    self._add_moving_slice(node, axis, bounds)
                else:
                    self.pairs += [(x, Need.HOST) for x in bounds]

    def _add_moving_slice(self, node: Any, axis: int, bounds: list[Any]) -> None:
        def measure(x: Any) -> list[Any]:
            return [np.int64(x.shape[axis])]

        def resolve(size: Any, *values: Any) -> list[Any]:
            indices = range(int(size))[_filled(self._entries[axis], iter(values))]
            return [np.int32(indices.start), np.array([len(indices), indices.step])]

        name, size, first, layout = name_of(node), object(), object(), object()
        needs = [Need.HOST] * (1 + len(bounds))
        self.steps += [
            Step(name, measure, node.inputs[:1], [Need.SHAPE], [size], may_fold=True),
            Step(name, resolve, [size, *bounds], needs, [first, layout], False, True),
        ]
        self.pairs += [(first, Need.EITHER), (layout, Need.HOST)]
        self._moving.add(axis)

    def _items(self, values: Iterator[Any]) -> Iterator[Any]:
        for axis, entry in enumerate(self._entries):
            if axis in self._moving:
                first, (count, step) = next(values), next(values).tolist()
                if isinstance(first, ag.Array):
                    yield first + step * ag.arange(count, dtype="int32", device=first.device)
                else:
                    stop = int(first) + count * step
                    yield (
                        slice(int(first), stop if stop >= 0 else None, step) if count else slice(0)
                    )
            elif isinstance(entry, Variable):
                value = next(values)
                yield value if isinstance(value, ag.Array) else int(value)
            else:
                yield _filled(entry, values) if isinstance(entry, slice) else entry

    def read(self, x: ag.Array, *values: Any) -> ag.Array:
        items = list(self._items(iter(values)))
        for axis, item in enumerate(items if self._is_basic else ()):
            if isinstance(item, ag.Array):
                x, items[axis] = ag.take(x, item.reshape(-1), axis), slice(None) if item.ndim else 0
        return x[tuple(items)]

    def changed(self, change: Function, x: ag.Array, y: ag.Array, *values: Any) -> ag.Array:
        items, y = tuple(self._items(iter(values))), ag.astype(y, x.dtype, copy=False)
        if self._is_basic and any(isinstance(item, ag.Array) for item in items):
            indices = self.read(
                ag.arange(x.size, dtype="int32", device=x.device).reshape(x.shape), *values
            )
            change(result := ag.copy(x.reshape(-1)), indices, y)
            return result.reshape(x.shape)
        change(result := ag.copy(x), items, y)
        return result


def _add_once(x: ag.Array, key: Any, y: ag.Array) -> None:
    x[key] = x[key] + y


@rule(
    "Subtensor",
    "AdvancedSubtensor",
    "AdvancedSubtensor1",
    "IncSubtensor",
    "AdvancedIncSubtensor",
    "AdvancedIncSubtensor1",
)
def _subtensor(node: Any, op: Any) -> Any:
    name = type(op).__name__
    operands, is_basic = node.inputs[: 2 if "Inc" in name else 1], "Advanced" not in name
    entries = (
        list(node.inputs[-1:]) if name.endswith("1") else _entries(op, node.inputs[len(operands) :])
    )
    key = _Key(node, entries, is_basic)
    adds_once = is_basic or getattr(op, "ignore_duplicates", False)
    adding: Function = _add_once if adds_once else ag.Array.add_at
    change = operator.setitem if getattr(op, "set_instead_of_inc", False) else adding
    is_fraction = "float" in operands[-1].dtype and "float" not in operands[0].dtype
    if is_basic and change is adding and is_fraction:
        raise TypeError(f"inc_subtensor cannot add floats to {operands[0].dtype}; cast one of them")
    function: Function = (lambda *x: key.changed(change, *x)) if "Inc" in name else key.read
    inputs, needs = zip(*((x, Need.DEVICE) for x in operands), *key.pairs, strict=True)
    has_mask = any(getattr(x, "dtype", None) == "bool" for x in entries)
    return key.steps + step_for(node, function, needs, inputs, is_compiled=not has_mask)
