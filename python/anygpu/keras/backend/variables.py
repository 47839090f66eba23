"""Keras assigns to variables, while anygpu traces pure functions. Frames lie between the two."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

from keras.src import tree
from keras.src.backend.common import variables as common

import anygpu as ag
from anygpu._core import private
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, tensor

Result = TypeVar("Result")


class _Innermost(threading.local):
    frame: "Frame | None" = None
    replica: tuple[ag.Array, int] | None = None  # its number, and how many there are


_innermost = _Innermost()


class Variable(common.Variable):
    @property
    def _value(self) -> Tensor | None:
        return _innermost.frame.read(self) if _innermost.frame else self._stored

    @_value.setter
    def _value(self, value: Tensor | None) -> None:
        if _innermost.frame and value is not None and getattr(self, "_stored", None) is not None:
            _innermost.frame.write(self, value)
        else:
            self._stored: Tensor | None = value

    def _initialize(self, value: Like) -> None:
        self._value = Tensor(ag.stop_gradient(array(value, self._dtype)))

    def _direct_assign(self, value: Tensor) -> None:
        self._value = Tensor(value.array)  # a new one, without the mask of the other

    def _convert_to_tensor(self, value: Like, dtype: Any = None) -> Tensor:
        return tensor(value, dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.value.__array__(dtype)


class Frame:
    """While it is entered, variables have its values, and assignments stay in it."""

    def __init__(self, variables: Iterable[Variable] = (), values: Iterable[ag.Array] = ()) -> None:
        self._values = {
            id(each): Tensor(value) for each, value in zip(variables, values, strict=True)
        }
        self._outer = _innermost.frame
        self.written: dict[int, Variable] = {}
        self.missed: dict[int, Variable] = {}  # those whose stored value it has read

    def __enter__(self) -> Self:
        _innermost.frame = self
        return self

    def __exit__(self, *error: object) -> None:
        _innermost.frame = self._outer

    def read(self, variable: Variable) -> Tensor | None:
        if id(variable) in self._values:
            return self._values[id(variable)]
        if self._outer:
            return self._outer.read(variable)
        self.missed[id(variable)] = variable
        return variable._stored

    def write(self, variable: Variable, value: Tensor) -> None:
        self._values[id(variable)] = value
        self.written[id(variable)] = variable

    def arrays(self, variables: Iterable[Variable]) -> list[ag.Array]:
        return [array(self.read(each)) for each in variables]


def values_of(variables: Iterable[Variable]) -> list[ag.Array]:
    return [array(each._value) for each in variables]


def assign(variables: Iterable[Variable], values: Iterable[ag.Array]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable._value = Tensor(value)


def written_so_far() -> dict[int, Variable]:
    return dict(_innermost.frame.written) if _innermost.frame else {}


@contextlib.contextmanager
def as_replica(index: ag.Array, count: int) -> Iterator[None]:
    """Gradients are then the means of all replicas', and random numbers differ from theirs."""
    _innermost.replica = index, count
    try:
        yield
    finally:
        _innermost.replica = None


def replica_index() -> ag.Array | None:
    return _innermost.replica[0] if _innermost.replica else None


class Unlisted(Exception):
    """Ends a trace that has met variables which are not among its arguments."""


def require_listed(listed: list[Variable], met: dict[int, Variable]) -> None:
    new = met.keys() - set(map(id, listed))
    if new:
        listed += [variable for key, variable in met.items() if key in new]
        raise Unlisted


def until_all_are_listed(attempt: Callable[[], Result]) -> Result:
    while True:
        try:
            return attempt()
        except Unlisted:
            continue


def _means_of(gradients: list[ag.Array], replicas: int) -> list[ag.Array]:
    wide = [each.astype(ag.result_type(each, ag.float32), copy=False) for each in gradients]
    pairs = zip(private.sum_over_replicas(wide), gradients, strict=True)
    return [(total / replicas).astype(own.dtype, copy=False) for total, own in pairs]


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[Variable], has_aux: bool
) -> tuple[Any, list[Tensor]]:
    found: dict[str, Any] = {}

    def loss_of(values: list[ag.Array]) -> tuple[ag.Array, list[ag.Array]]:
        with Frame(variables, values) as frame:
            result = function()
        assigned = [frame.read(each) for each in frame.written.values()]
        tensors = [each for each in tree.flatten(result) + assigned if isinstance(each, Tensor)]
        found.update(frame=frame, result=result, tensors=tensors)
        return ag.sum(array(result[0] if has_aux else result)), [each.array for each in tensors]

    gradients, computed = ag.grad(loss_of, has_aux=True)([array(each.value) for each in variables])
    # The tensors themselves stay, since masks hang on them.
    for each, value in zip(found["tensors"], computed, strict=True):
        each.array = value
    written = found["frame"].written.values()
    assign(written, found["frame"].arrays(written))
    if _innermost.replica and gradients:
        gradients = _means_of(gradients, _innermost.replica[1])
    return found["result"], list(map(Tensor, gradients))


class CompiledStep:
    """A function of one batch. The variables that it meets become further arguments and results."""

    def __init__(self, function: Function, expected: Callable[[], Iterable[Variable]]) -> None:
        self._function = function
        self._expected = expected
        self._traces: dict[object, tuple[Trace, private.Jit]] = {}

    def __call__(self, data: Any) -> Any:
        leaves, structure = ag.tree.flatten(data)
        inputs = list(map(array, leaves))
        signature = structure, tuple((each.shape, each.dtype) for each in inputs)
        if signature not in self._traces:
            self._traces[signature] = Trace(self._expected()), private.Jit("fp32")
        trace, run = self._traces[signature]
        on_arrays = functools.partial(
            trace.follow,
            lambda given: self._function(structure.filled(map(Tensor, given))),
            len(inputs),
        )
        outputs = until_all_are_listed(lambda: run(on_arrays, inputs + values_of(trace.listed)))
        assign(trace.written, outputs[: len(trace.written)])
        return trace.result(outputs)


class Trace:
    """A step as a pure function: from its inputs and `listed`, to `written` and its result."""

    def __init__(self, expected: Iterable[Variable]) -> None:
        self.listed = list({id(each): each for each in expected}.values())
        self.written: list[Variable] = []
        self._structure = ag.tree.LEAF

    def follow(self, step: Function, inputs: int, stand_ins: Sequence[ag.Array]) -> list[ag.Array]:
        with Frame(self.listed, stand_ins[inputs:]) as frame:
            results, self._structure = ag.tree.flatten(step(stand_ins[:inputs]))
            outputs = list(map(array, results))
        require_listed(self.listed, frame.missed)
        self.written = list(frame.written.values())
        return frame.arrays(self.written) + outputs

    def result(self, outputs: Sequence[ag.Array]) -> Any:
        return self._structure.filled(map(Tensor, outputs[len(self.written) :]))
