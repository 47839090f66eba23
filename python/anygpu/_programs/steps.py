"""One operation of a graph, and how values reach it."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

import anygpu as ag

Key = Hashable
Values = dict[Key, Any]  # each is an Array, or lives on the host

_device: ContextVar[ag.Device] = ContextVar("device")


def current_device() -> ag.Device:
    """Where the step that is running should make its arrays."""
    return _device.get()


@contextlib.contextmanager
def running_on(device: ag.Device) -> Iterator[None]:
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, ag.Array) else value


def on_device(value: Any) -> ag.Array:
    """A scalar becomes part of the kernels that are being traced."""
    device = current_device()
    if isinstance(value, ag.Array):
        return value if value.device == device else value.to_device(device)
    host = np.asarray(value)
    if host.size == 1:
        return ag.full(host.shape, host.item(), host.dtype, device)
    return ag.asarray(host, device=device)


def pulled_back(
    function: Callable[..., Sequence[Any]],
    inputs: Sequence[Any],
    places: Sequence[int],
    weights: dict[int, Any],
) -> Sequence[ag.Array]:
    """The gradients of the inputs at `places`, from those of some outputs.

    It traces the function again, and the compiler merges that with the forward pass.
    """

    def weighted_outputs(*chosen: ag.Array) -> list[Any]:
        results = function(
            *(dict(enumerate(inputs)) | dict(zip(places, chosen, strict=True))).values()
        )
        return [results[i] for i in weights]

    return ag.vjp(weighted_outputs, *(on_device(inputs[i]) for i in places))[1](
        list(weights.values())
    )


class Need(enum.Enum):
    """The form in which a step takes an input."""

    DEVICE = enum.auto()
    HOST = enum.auto()  # so a plan is compiled for each of its values
    EITHER = enum.auto()  # on the host if it is known while tracing
    SHAPE = enum.auto()  # as it comes; only its shape may be read


_CONVERSIONS: dict[Need, Callable[[Any], Any]] = {Need.DEVICE: on_device, Need.HOST: on_host}


@dataclasses.dataclass(eq=False, slots=True)
class Step:
    name: str  # for errors
    function: Callable[..., Sequence[Any]]
    inputs: Sequence[Key]
    needs: Sequence[Need]
    outputs: Sequence[Key]
    is_compiled: bool = True  # if not, it runs between plans
    may_fold: bool = False  # it is pure and small, so the host may run it to learn a shape
    has_effect: bool = False  # it runs although nothing uses its outputs
    # For a step on the host: whether these inputs may have a further first axis of examples.
    takes_batches: Callable[..., bool] | None = None
    after: Sequence["Step"] = ()  # steps with effects that must come first

    @property
    def reads(self) -> list[Key]:
        """The inputs whose values matter."""
        return [key for key, need in self.pairs if need is not Need.SHAPE]

    @property
    def pairs(self) -> Iterator[tuple[Key, Need]]:
        return zip(self.inputs, self.needs, strict=True)

    def run(self, values: Values) -> None:
        try:
            arguments = [
                _CONVERSIONS[need](values[key]) if need in _CONVERSIONS else values[key]
                for key, need in self.pairs
            ]
            values.update(zip(self.outputs, self.function(*arguments), strict=True))
        except Exception as error:
            error.add_note(f"in {self.name}")
            raise

    def fold(self, values: Values) -> None:
        with running_on(ag.Device("cpu")):
            self.run(values)
        values.update({key: on_host(values[key]) for key in self.outputs})
