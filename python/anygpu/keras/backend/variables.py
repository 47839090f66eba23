"""Variables, and the frames that turn their assignments into results of a pure function."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

from keras.src import tree
from keras.src.backend.common import variables as common
from keras.src.backend.common.stateless_scope import get_stateless_scope

import anygpu as ag
from anygpu import _checks
from anygpu._core import private
from anygpu.keras.backend import exchanges
from anygpu.keras.backend.tensor import Like, Tensor, array, convert

Result = TypeVar("Result")


class _Innermost(threading.local):
    frame: "Frame | None" = None


_innermost = _Innermost()
_storage_lock = threading.Lock()


class Changing(Tensor):
    """A variable's storage that a compiled step updates in place. Readers get copies of it."""


def _snapshot(stored: Tensor | None) -> Tensor | None:
    return Tensor(stored.array.copy()) if isinstance(stored, Changing) else stored


class Variable(common.Variable):
    _stored: Tensor | None = None

    @property
    def _value(self) -> Tensor | None:
        return _innermost.frame.read(self) if _innermost.frame else _snapshot(self._stored)

    @_value.setter
    def _value(self, value: Tensor | None) -> None:
        if _innermost.frame and value is not None and self._stored is not None:
            _innermost.frame.write(self, value)
        else:
            self._stored = value

    def _initialize(self, value: Like) -> None:
        self._value = Tensor(ag.stop_gradient(array(value, self._dtype)))

    def _direct_assign(self, value: Tensor) -> None:
        self._value = Tensor(value.array)  # a new tensor, without the mask of `value`

    def _convert_to_tensor(self, value: Like, dtype: Any = None) -> Any:
        return convert(value, dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.value.__array__(dtype)

    def __float__(self) -> float:
        """Bypasses Keras's method, so that the array can tell float(x) from math.exp(x)."""
        return float(self.value)

    def numpy(self) -> Any:
        return self.value.numpy()


class Frame:
    """A scope in which variables have the given values. Assignments stay within it."""

    def __init__(self, variables: Iterable[Variable] = (), values: Iterable[ag.Array] = ()) -> None:
        self._values = {
            id(each): Tensor(value) for each, value in zip(variables, values, strict=True)
        }
        self._outer = _innermost.frame
        self.written: dict[int, Variable] = {}
        self.missed: dict[int, Variable] = {}  # read without a value in any frame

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
        return _snapshot(variable._stored)

    def write(self, variable: Variable, value: Tensor) -> None:
        self._values[id(variable)] = value
        self.written[id(variable)] = variable

    def arrays(self, variables: Iterable[Variable]) -> list[ag.Array]:
        return [array(self.read(each)) for each in variables]

    def require_listed(self, listed: list[Variable], with_reads: bool = False) -> None:
        """Retraces if it has written, or read, a variable that is not `listed`, and adds that."""
        used = self.missed | self.written if with_reads else self.written
        if new := used.keys() - set(map(id, listed)):
            listed += [variable for key, variable in used.items() if key in new]
            raise Retrace


def values_of(variables: Iterable[Variable]) -> list[ag.Array]:
    return [array(each if (value := each._value) is None else value) for each in variables]


def assign(variables: Iterable[Variable], values: Iterable[ag.Array]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable._value = Tensor(value)


def storage_of(variables: Sequence[Variable]) -> list[ag.Array]:
    """Returns arrays that a compiled step may assign to. A nested step gets only copies."""
    if is_nested():
        return [each.copy() for each in values_of(variables)]
    return [
        stored.array if type(stored := each._stored) is Changing else _new_storage(each)
        for each in variables
    ]


def _new_storage(variable: Variable) -> ag.Array:
    """The user may hold the old tensor. The copy shares its memory until it is written."""
    with _storage_lock:
        if not isinstance(stored := variable._stored, Changing):
            stored = variable._stored = Changing(values_of([variable])[0].copy())
        return stored.array


def is_nested() -> bool:
    return _innermost.frame is not None or private.is_tracing()


def written_so_far() -> dict[int, Variable]:
    return dict(_innermost.frame.written) if _innermost.frame else {}


class Retrace(Exception):
    """Ends a trace that must start again, with more variables as arguments or wider types."""


def until_traced(attempt: Callable[[], Result]) -> Result:
    while True:
        try:
            return attempt()
        except Retrace:
            continue


def _total(loss: Like) -> ag.Array:
    """Sums with the backend's operation, which also adds the samples of other replicas."""
    return array(sys.modules["anygpu.keras.backend.numpy"].sum(loss))


@contextlib.contextmanager
def _holding(tensors: Sequence[Tensor], arrays: Sequence[ag.Array]) -> Iterator[None]:
    """A function finds its input tensors by closure, so the traced arrays are put into those."""
    own = [each.array for each in tensors]
    try:
        for each, traced in zip(tensors, arrays, strict=True):
            each.array = traced
        yield
    finally:
        for each, value in zip(tensors, own, strict=True):
            each.array = value


def value_and_grad(
    function: Callable[[], Any], sources: Sequence[Variable | Tensor], has_aux: bool
) -> tuple[Any, list[Tensor]]:
    for each in sources:
        if not isinstance(each, Variable | Tensor):
            raise TypeError(
                f"value_and_grad takes variables and tensors, not a {type(each).__name__}. Convert "
                "an input with keras.ops.convert_to_tensor, and let the function read the result"
            )
    distinct = list({id(each): each for each in sources}.values())
    variables = [each for each in distinct if isinstance(each, Variable)]
    inputs = [each for each in distinct if isinstance(each, Tensor)]
    if (scope := get_stateless_scope()) and any(id(x) in scope.state_mapping for x in variables):
        raise ValueError(
            "value_and_grad: a StatelessScope has replaced these variables. Use keras.ops.grad"
        )
    found: dict[str, Any] = {}

    def loss_of(values: list[ag.Array]) -> tuple[ag.Array, list[ag.Array]]:
        count = len(variables)
        with _holding(inputs, values[count:]), Frame(variables, values[:count]) as frame:
            result = function()
            loss = _total(result[0] if has_aux else result)
        assigned = [frame.read(each) for each in frame.written.values()]
        tensors = [each for each in tree.flatten(result) + assigned if isinstance(each, Tensor)]
        found.update(frame=frame, result=result, tensors=tensors)
        return loss, [each.array for each in tensors]

    gradients, computed = ag.grad(loss_of, has_aux=True)(list(map(array, variables + inputs)))
    # Update the tensors in place, because Keras attaches masks to them.
    for each, value in zip(found["tensors"], computed, strict=True):
        each.array = value
    if _innermost.frame is None:
        # In a custom training loop, raise range errors before the gradients reach the weights.
        with contextlib.suppress(TypeError):  # within jit there are no values yet
            _checks.verify(gradients + computed)
    written = found["frame"].written.values()
    assign(written, found["frame"].arrays(written))
    if exchanges.replica.count > 1:
        gradients = [*exchanges.means(gradients[: len(variables)]), *gradients[len(variables) :]]
    by_source = dict(zip(map(id, variables + inputs), gradients, strict=True))
    return found["result"], [Tensor(by_source[id(each)]) for each in sources]
