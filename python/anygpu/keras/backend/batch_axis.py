"""Rewrites a step so that replicas, each with a part of the batch, compute the whole batch.

Two trial traces with different batch sizes show which axes and numbers depend on the batch. Sums,
means and moments along those axes become all-reduces, and a sample count is multiplied by the
number of replicas. A step that mixes samples in any other way cannot be divided.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from keras.src.backend.common.name_scope import current_path

import anygpu as ag
from anygpu.keras.backend import core, exchanges, linalg, nn, numpy, random
from anygpu.keras.backend import math as keras_math
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Function, Tensor
from anygpu.keras.backend.variables import Variable

TRIAL_SIZES = (2, 3)


def _inner(*functions: Function) -> set[Function]:
    return set(map(inspect.unwrap, functions))


_ADDITIVE = _inner(numpy.sum, numpy.count_nonzero, numpy.matmul, core.scatter)
_ADDITIVE |= _inner(keras_math.segment_sum)
_EXCHANGES: dict[Function, Function] = {
    **dict.fromkeys(_ADDITIVE, exchanges.total),
    inspect.unwrap(numpy.mean): exchanges.mean,
    inspect.unwrap(nn.moments): exchanges.moments,
}
# A number that is passed to these is an operand, and never a size.
_ARITHMETIC = _inner(t.convert, numpy.add, numpy.subtract, numpy.multiply, numpy.divide)
_ARITHMETIC |= _inner(numpy.divide_no_nan, numpy.sqrt, numpy.log, numpy.maximum, numpy.minimum)
# These do not mix samples, even if their `axis` is the batch axis.
_REARRANGING = _inner(numpy.expand_dims, numpy.squeeze, numpy.split, numpy.repeat, nn.one_hot)


class Indivisible(Exception):
    """The step cannot be divided among replicas. The message says why."""


def _is_tensor(x: object) -> bool:
    return isinstance(x, Tensor | Variable | ag.Array)


def _shapes_in(nested: Any) -> list[tuple[int, ...]]:
    return [each.shape for each in ag.tree.leaves(nested) if _is_tensor(each)]


def _differing_axes(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [axis for axis, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]


@dataclasses.dataclass
class Call:
    function: Function
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    layer: str

    def refusal(self) -> Indivisible:
        names = (
            name
            for module in (numpy, nn, keras_math, linalg, core, random)
            for name, each in vars(module).items()
            if getattr(each, "__wrapped__", None) is self.function
        )
        where = f" in {self.layer!r}" if self.layer else ""
        name = next(names, self.function.__name__.strip("_"))
        return Indivisible(f"`{name}`{where} needs the whole batch")

    def works_along(self, batch_axes: list[int]) -> bool:
        """Whether the call reorders or combines samples without changing the batch size."""
        if self.function is inspect.unwrap(Tensor.__getitem__):
            key = self.args[1][0] if isinstance(self.args[1], tuple) else self.args[1]
            keeps_order = key is None or key is ... or (isinstance(key, slice) and not key.step)
            return 0 in batch_axes and not keeps_order
        if "axis" not in self.kwargs or self.function in _REARRANGING or not batch_axes:
            return False
        axes = ag.tree.leaves(self.kwargs["axis"])
        return not axes or any(axis % self.args[0].ndim in batch_axes for axis in axes)


class Recording:
    """An interceptor that records the operations of a trial trace."""

    def __init__(self) -> None:
        self.calls: list[Call] = []

    def __call__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = function(*args, **kwargs)
        self.calls.append(Call(function, args, kwargs, result, current_path()))
        return result


@dataclasses.dataclass
class Adjustment:
    function: Function
    counts: list[int]  # indices of the arguments' leaves that are sample counts
    exchange: Function | None


def _counts_of_samples(call: Call, other: Call, gives_samples: bool) -> list[int]:
    first, second = (ag.tree.leaves((each.args, each.kwargs)) for each in (call, other))
    pairs = enumerate(zip(first, second, strict=False))
    changed = {index: (a, b) for index, (a, b) in pairs if t.is_number(a) and a != b}
    if call.function in _ARITHMETIC:
        if all(math.isclose(a / TRIAL_SIZES[0], b / TRIAL_SIZES[1]) for a, b in changed.values()):
            return list(changed)
        raise call.refusal()
    are_sizes = gives_samples and all(type(a) is int for a, _ in changed.values())
    if changed and (not are_sizes or call.function is inspect.unwrap(numpy.arange)):
        raise call.refusal()
    return []


def _adjustment(call: Call, other: Call) -> Adjustment:
    if call.function is not other.function:
        raise call.refusal()
    operands, results = (
        list(map(_differing_axes, _shapes_in(first), _shapes_in(second)))
        for first, second in (
            ((call.args, call.kwargs), (other.args, other.kwargs)),
            (call.result, other.result),
        )
    )
    counts = _counts_of_samples(call, other, any(results))
    if any(operands) and not all(results):
        if call.function not in _EXCHANGES:
            raise call.refusal()
        return Adjustment(call.function, counts, _EXCHANGES[call.function])
    first = operands[0] if call.args and _is_tensor(call.args[0]) else []
    if any(len(axes) > 1 for axes in results) or call.works_along(first):
        raise call.refusal()
    return Adjustment(call.function, counts, None)


def adjustments(trial: Callable[[int], tuple[Recording, Any]]) -> list[Adjustment]:
    """Returns an adjustment for each operation of a step.

    `trial` returns the step's operations and results for a given batch size.
    """
    (first, first_results), (second, second_results) = map(trial, TRIAL_SIZES)
    found = list(map(_adjustment, first.calls, second.calls))
    if len(first.calls) != len(second.calls):
        raise Indivisible("its operations depend on the batch's size")
    if _shapes_in(first_results) != _shapes_in(second_results):
        raise Indivisible("it gives a result for each sample")
    return found


class Adjusting:
    """An interceptor that applies the adjustments while the replicas' step is traced."""

    def __init__(self, adjustments: Sequence[Adjustment]) -> None:
        self._rest = iter(adjustments)

    def __call__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        adjustment = next(self._rest, None)
        if adjustment is None or adjustment.function is not function:
            raise Indivisible("its operations depend on the batch's size")
        if adjustment.counts:
            leaves, structure = ag.tree.flatten((args, kwargs))
            for index in adjustment.counts:
                leaves[index] *= exchanges.replica.count
            args, kwargs = structure.unflatten(leaves)
        result = function(*args, **kwargs)
        return adjustment.exchange(ag.tree.map(t.array, result)) if adjustment.exchange else result
