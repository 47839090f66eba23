"""keras.distribution.DataParallel: each device trains on its part of every batch."""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from keras.src.distribution import distribution_lib

import anygpu as ag
from anygpu._core import private
from anygpu.keras.backend import variables
from anygpu.keras.backend.core import device_named
from anygpu.keras.backend.tensor import Function, Tensor, array, placement
from anygpu.keras.backend.variables import CompiledStep, Trace, Variable, assign, values_of


def chosen_devices() -> list[ag.Device]:
    """Those of the distribution in force. The variables' own device leads."""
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
        """One for each device. They are made anew after an assignment outside the step."""
        known = self._copies.get(id(variable))
        if known is None or known[0] is not variable._value:
            value = array(variable._value)
            known = variable._value, [value.to_device(each) for each in self._devices]
            self._copies[id(variable)] = known
        return known[1]

    def store(self, variable: Variable, copies: Sequence[ag.Array]) -> None:
        assign([variable], copies[:1])
        self._copies[id(variable)] = variable._value, copies


class ReplicatedStep:
    """A model's train_step. A batch that the devices cannot share evenly goes to the leader."""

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
        self._traces: dict[object, tuple[Trace, private.ReplicatedStep]] = {}

    def __call__(self, data: Any) -> Any:
        leaves, structure = ag.tree.flatten(data)
        batch = list(map(np.asarray, leaves))
        if any(each.ndim == 0 or len(each) % len(self._devices) for each in batch):
            if not self._traces:
                warnings.warn(
                    f"{len(self._devices)} devices cannot share this batch evenly, so one trains "
                    "alone. Choose a batch size that is a multiple of that",
                    stacklevel=2,
                )
            return self._alone(data)
        inputs = [self._part_of(batch, index) for index in range(len(self._devices))]
        signature = structure, tuple((each.shape, each.dtype) for each in inputs[0])
        if signature not in self._traces:
            self._traces[signature] = self._compiled(structure, inputs[0])
        trace, run = self._traces[signature]
        for variable in trace.listed:
            for own, copy in zip(inputs, self._mirror.copies_of(variable), strict=True):
                own.append(copy)
        outputs = run(inputs)
        for variable, *copies in zip(trace.written, *outputs, strict=False):
            self._mirror.store(variable, copies)
        return trace.result(outputs[0])

    def _part_of(self, batch: list[Any], index: int) -> list[ag.Array]:
        """The replica's number comes first."""
        with placement.on(self._devices[index]):
            parts = [array(np.split(each, len(self._devices))[index]) for each in batch]
        return [self._indices[index], *parts]

    def _compiled(
        self, structure: Any, inputs: list[ag.Array]
    ) -> tuple[Trace, private.ReplicatedStep]:
        trace = Trace(self._state())

        def step(given: Sequence[ag.Array]) -> Any:
            return self._merged_step(structure.filled(map(Tensor, given[1:])), given[0])

        def attempt() -> private.ReplicatedStep:
            on_arrays = functools.partial(trace.follow, step, len(inputs))
            return self._replicas.compile(on_arrays, inputs + values_of(trace.listed))

        return trace, variables.until_all_are_listed(attempt)

    def _merged_step(self, data: Any, index: ag.Array) -> Any:
        """value_and_grad has shared the gradients. This makes the rest of the state equal again."""
        metrics = self._model.metrics_variables
        before = values_of(metrics)
        with variables.as_replica(index, len(self._devices)):
            logs = self._step(data)
        written = variables.written_so_far()
        counted = set(map(id, metrics))
        statistics = [
            each
            for each in self._model.non_trainable_variables
            if id(each) in written and id(each) not in counted and "float" in each.dtype
        ]
        entries, structure = ag.tree.flatten(logs)
        gains = [now - old for now, old in zip(values_of(metrics), before, strict=True)]
        averaged = values_of(statistics) + list(map(array, entries))
        sums = iter(
            private.sum_over_replicas([each.astype(ag.float32) for each in gains + averaged])
        )
        assign(metrics, [old + next(sums).astype(old.dtype) for old in before])
        means = ((next(sums) / len(self._devices)).astype(each.dtype) for each in averaged)
        assign(statistics, [next(means) for _ in statistics])
        logs = structure.filled(map(Tensor, means))
        if self._replicas.are_unlike:
            weights = [each for each in written.values() if each.trainable]
            assign(weights, private.of_leader(values_of(weights)))
        return _with_results(logs, self._model.metrics)


def _with_results(logs: Any, metrics: Iterable[Any]) -> Any:
    """The mean of a metric's results is not always its result for all."""
    if not isinstance(logs, dict):
        return logs
    results: dict[str, Any] = {}
    for metric in metrics:
        if getattr(metric, "built", True):
            result = metric.result()
            results |= result if isinstance(result, dict) else {metric.name: result}
    return {name: results.get(name, value) for name, value in logs.items()}
