"""keras.distribution.DataParallel: each device trains on its part of every batch."""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from keras.src.distribution import distribution_lib

import anygpu as ag
from anygpu._core import private
from anygpu._tracing import trace_only
from anygpu.keras.backend import batch_axis, exchanges, failures, variables
from anygpu.keras.backend.core import device_named
from anygpu.keras.backend.steps import CompiledStep, Trace, TraceCache
from anygpu.keras.backend.tensor import Function, Tensor, array, interception, narrowed, placement
from anygpu.keras.backend.variables import Variable, assign, values_of


def chosen_devices() -> list[ag.Device]:
    """Returns the devices of the current distribution, with the variables' own device first."""
    distribution = distribution_lib.distribution()
    if distribution is None:
        return []
    if not isinstance(distribution, distribution_lib.DataParallel):
        raise NotImplementedError("of Keras's distributions, anygpu has only DataParallel")
    devices = [device_named(str(name)) for name in distribution.device_mesh.devices.flat]
    own = placement.device or ag.default_device()
    if own not in devices:
        raise ValueError(
            f"the model is on {own}, which is not among the distribution's devices. Before "
            f'building it, call anygpu.set_default_device("{devices[0]}")'
        )
    return sorted(devices, key=lambda each: each != own)


class _Mirror:
    """Keeps copies of variables on the other devices."""

    def __init__(self, devices: Sequence[ag.Device]) -> None:
        self._devices = devices
        self._copies: dict[int, tuple[Tensor | None, Sequence[ag.Array]]] = {}

    def copies_of(self, variable: Variable) -> Sequence[ag.Array]:
        """Returns a copy for each device. An assignment outside the step makes new ones."""
        known = self._copies.get(id(variable))
        if known is None or known[0] is not variable._stored:
            value = array(variable._value)
            assign([variable], [value])  # so that a step on one device replaces `_stored`
            known = variable._stored, [value.to_device(each) for each in self._devices]
            self._copies[id(variable)] = known
        return known[1]

    def store(self, variable: Variable, copies: Sequence[ag.Array]) -> None:
        assign([variable], copies[:1])
        self._copies[id(variable)] = variable._stored, copies


class ReplicatedStep:
    """A model's train_step on several devices. The first runs any batch that cannot be split."""

    def __init__(
        self,
        model: Any,
        step: Function,
        state: Callable[[], Iterable[Variable]],
        devices: Sequence[ag.Device],
    ) -> None:
        self._model, self._step, self._state, self._devices = model, step, state, devices
        self._alone = CompiledStep(step, state)
        self._replicas = private.Replicas(devices)
        self._mirror = _Mirror(devices)
        self._indices = [ag.asarray(i, ag.uint32, device=each) for i, each in enumerate(devices)]
        self._traces: TraceCache[private.ReplicatedStep | None] = TraceCache()
        self._has_shared = False

    def __call__(self, data: Any) -> Any:
        leaves, structure = ag.tree.flatten(data)
        batch = list(map(np.asarray, leaves))
        sizes = {each.shape[:1] for each in batch}
        if len(sizes) > 1 or () in sizes or len(batch[0]) % len(self._devices):
            if not self._has_shared:
                warnings.warn(
                    f"{len(self._devices)} devices cannot share this batch evenly, so one trains "
                    "alone. Choose a batch size that is a multiple of that",
                    stacklevel=2,
                )
            return self._alone(data)
        self._has_shared = True
        inputs = self._parts_of(batch)
        trace, run = self._traces.get(
            structure, inputs[0], lambda: self._compiled(structure, inputs[0])
        )
        if run is None:
            return self._alone(data)
        for variable in trace.listed:
            for own, copy in zip(inputs, self._mirror.copies_of(variable), strict=True):
                own.append(copy)
        with failures.of_this_pass() as found:
            outputs = run([[found.has_failed(own[0].device), *own] for own in inputs])
            for results in outputs if trace.has_checks else ():
                found.add(results)
            for variable, *copies in zip(trace.written, *outputs, strict=False):
                self._mirror.store(variable, copies)
        return trace.result(outputs[0][len(trace.written) :])

    def _parts_of(self, batch: list[Any]) -> list[list[ag.Array]]:
        """Returns each replica's inputs: its index, and its part of the batch."""
        parts = [np.split(narrowed(each), len(self._devices)) for each in batch]
        inputs = []
        for index, device, *own in zip(self._indices, self._devices, *parts, strict=True):
            with placement.override(device=device):
                inputs.append([index, *(array(each, each.dtype) for each in own)])
        return inputs

    def _compiled(
        self, structure: Any, inputs: list[ag.Array]
    ) -> tuple[Trace, private.ReplicatedStep | None]:
        trace = Trace(self._state())

        def step(given: Sequence[ag.Array], interceptor: Function) -> Any:
            with interception.override(interceptor=interceptor):
                return self._step(structure.unflatten(map(Tensor, given)))

        def replicated(given: Sequence[ag.Array]) -> Any:
            logs = step(given[1:], batch_axis.Adjusting(adjustments))
            self._equalize_state()
            return logs

        def on_arrays(tracers: Sequence[ag.Array]) -> list[ag.Array]:
            with exchanges.replica.override(index=tracers[1], count=len(self._devices)):
                return trace.record(replicated, len(inputs), tracers)

        def attempt() -> private.ReplicatedStep:
            given = [ag.ones(1, bool, self._devices[0]), *inputs]
            return self._replicas.compile(on_arrays, given + values_of(trace.listed))

        try:
            adjustments = batch_axis.adjustments(functools.partial(_trial, trace, step, inputs[1:]))
            return trace, variables.until_traced(attempt)
        except (batch_axis.Indivisible, ValueError, ag.Error) as reason:
            # If the error is the model's own, training on one device raises it again.
            warnings.warn(
                f"The devices cannot share this model's step, so one trains alone: {reason}",
                stacklevel=2,
            )
            return trace, None

    def _equalize_state(self) -> None:
        """Keeps the replicas equal, although their random numbers and their rounding may differ."""
        written = variables.written_so_far()
        statistics = [
            each
            for each in self._model.non_trainable_variables
            if id(each) in written and "float" in each.dtype
        ]
        assign(statistics, exchanges.means(values_of(statistics)))
        if self._replicas.are_unlike:
            weights = [each for each in written.values() if each.trainable]
            assign(weights, private.of_leader(values_of(weights)))


def _trial(
    trace: Trace, step: Function, batch: list[ag.Array], size: int
) -> tuple[batch_axis.Recording, Any]:
    """Returns the step's operations and results for a batch of that size, without compiling it."""

    def record(tracers: Sequence[ag.Array]) -> tuple[batch_axis.Recording, Any]:
        recording = batch_axis.Recording()
        return recording, trace.record(lambda given: step(given, recording), len(batch), tracers)

    inputs = [ag.ones(1, bool, batch[0].device)]
    inputs += [ag.zeros((size, *each.shape[1:]), each.dtype, each.device) for each in batch]
    return variables.until_traced(lambda: trace_only(record, inputs + values_of(trace.listed)))
