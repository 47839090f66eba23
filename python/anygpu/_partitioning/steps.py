"""A step, which is one operation of a front end's graph, and the conversion of its inputs."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._front_ends import ThreadState

Key = Hashable
Values = dict[Key, Any]  # each is an Array, or a value on the host


class _Running(ThreadState):
    device: ag.Device | None = None
    defers_scalars = False


_running = _Running()


def current_device() -> ag.Device:
    """Returns the device on which the running step should create its arrays."""
    return _running.device or ag.default_device()


def deferring_scalars() -> contextlib.AbstractContextManager[None]:
    """Makes front ends return a float scalar, such as a loss, as an array, with no wait for it."""
    return _running.override(defers_scalars=True)


def is_deferred(result: Any) -> bool:
    is_scalar = _running.defers_scalars and isinstance(result, ag.Array) and result.ndim == 0
    return bool(is_scalar and result.dtype.kind == "f")


def running_on(device: ag.Device) -> contextlib.AbstractContextManager[None]:
    return _running.override(device=device, defers_scalars=False)


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, ag.Array) else value


def on_device(value: Any) -> ag.Array:
    """Moves a value to the current device. A scalar becomes a constant of the traced graph."""
    device = current_device()
    if isinstance(value, ag.Array):
        return value if value.device == device else value.to_device(device)
    host = np.asarray(value)
    if host.size == 1:
        return ag.full(host.shape, host.item(), host.dtype, device)
    return ag.asarray(host, device=device)


def input_gradients(
    function: Callable[..., Any], inputs: Sequence[int], outputs: Sequence[int], *values: Any
) -> Sequence[ag.Array]:
    """Returns the gradients of the arguments whose indices are `inputs`.

    `values` has the function's arguments, and then a gradient for each of its `outputs`. The
    function is traced again, and the compiler merges that with the forward pass.
    """
    count = len(values) - len(outputs)

    def chosen_outputs(*tracers: ag.Array) -> list[Any]:
        arguments = dict(enumerate(values[:count])) | dict(zip(inputs, tracers, strict=True))
        results = function(*arguments.values())
        return [results[i] for i in outputs]

    _, pullback = ag.vjp(chosen_outputs, *(on_device(values[i]) for i in inputs))
    return pullback(list(values[count:]))


class Need(enum.Enum):
    """The form in which a step takes an input."""

    DEVICE = enum.auto()
    HOST = enum.auto()  # each value of it gets a plan of its own
    EITHER = enum.auto()  # on the host if it is known while tracing
    SHAPE = enum.auto()  # wherever it is; the step reads only its shape


_CONVERSIONS: dict[Need, Callable[[Any], Any]] = {Need.DEVICE: on_device, Need.HOST: on_host}


def as_needed(values: Sequence[Any], needs: Sequence[Need]) -> list[Any]:
    """Moves each value to where a step needs it."""
    pairs = zip(values, needs, strict=True)
    return [_CONVERSIONS[need](x) if need in _CONVERSIONS else x for x, need in pairs]


def as_dtypes(results: Sequence[Any], dtypes: Sequence[str]) -> list[Any]:
    """Casts a step's results, and leaves each on the device or on the host."""
    return [
        ag.astype(x, dtype, copy=False) if isinstance(x, ag.Array) else np.asarray(x, dtype)
        for x, dtype in zip(results, dtypes, strict=True)
    ]


def run_on_cpu(
    function: Callable[..., Any], values: Sequence[Any], needs: Sequence[Need]
) -> list[Any]:
    """Runs a step's function on the cpu device, and returns NumPy arrays."""
    with running_on(ag.Device("cpu")):
        return [on_host(result) for result in function(*as_needed(values, needs))]


@dataclasses.dataclass(eq=False, slots=True)
class Step:
    name: str  # for errors
    function: Callable[..., Sequence[Any]]
    inputs: Sequence[Key]
    needs: Sequence[Need]
    outputs: Sequence[Key]
    is_compiled: bool = True  # if not, it runs between plans
    may_fold: bool = False  # it is pure and small, so it may be constant-folded
    has_effect: bool = False  # it runs even if nothing uses its outputs
    # For a step on the host: whether it can take these inputs with a leading batch axis.
    takes_batches: Callable[..., bool] | None = None
    after: Sequence["Step"] = ()  # steps with effects that must come first

    @property
    def reads(self) -> list[Key]:
        """The inputs whose values matter."""
        return [key for key, need in self.pairs if need is not Need.SHAPE]

    @property
    def host_reads(self) -> list[Key]:
        """The inputs that it needs on the host."""
        return [key for key, need in self.pairs if need is Need.HOST]

    @property
    def pairs(self) -> Iterator[tuple[Key, Need]]:
        return zip(self.inputs, self.needs, strict=True)

    def run(self, values: Values) -> None:
        try:
            arguments = as_needed([values[key] for key in self.inputs], self.needs)
            values.update(zip(self.outputs, self.function(*arguments), strict=True))
        except Exception as error:
            error.add_note(f"in {self.name}")
            raise

    def fold(self, values: Values) -> None:
        with running_on(ag.Device("cpu")):
            self.run(values)
        values.update({key: on_host(values[key]) for key in self.outputs})
