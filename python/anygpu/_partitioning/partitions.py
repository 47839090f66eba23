"""The kinds of partition: compiled steps, folded steps, and one step on the host."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._core import private
from anygpu._creation import upload
from anygpu._lru import LruCache
from anygpu._partitioning.steps import Key, Need, Step, Values, current_device, on_host, running_on

PLANS_KEPT = 256


def trace(steps: Iterable[Step], folded: Collection[Step], values: Values) -> None:
    for step in steps:
        if step in folded and not any(isinstance(values[key], ag.Array) for key in step.reads):
            step.fold(values)
        else:
            step.run(values)


def _as_argument(value: Any, device: ag.Device) -> ag.Array:
    if isinstance(value, ag.Array):
        return value if value.device == device else value.to_device(device)
    return upload(np.asarray(value), None, device)


def _content(value: Any) -> tuple[Any, ...]:
    host = np.asarray(value)
    return host.shape, host.dtype, tuple(host.flat) if host.dtype == object else host.tobytes()


class HostPartition:
    def __init__(self, step: Step) -> None:
        self.inputs, self.outputs = step.inputs, step.outputs
        self._step, self.has_effect = step, step.has_effect

    def takes_batches(self, keys: frozenset[Key], values: Values) -> bool:
        test = self._step.takes_batches
        return test is not None and test(*(values[key] for key in self.inputs))

    def run(self, values: Values, batches: frozenset[Key] = frozenset()) -> Collection[Key]:
        """The inputs in `batches` have a leading batch axis. Returns the outputs that have one."""
        self._step.run(values)
        return self.outputs


@dataclasses.dataclass(slots=True)
class _Plan:
    replay: private.Jit = dataclasses.field(default_factory=private.Jit)
    computed: list[Key] | None = None  # None until it has been traced
    known: Values = dataclasses.field(default_factory=dict)


class CompiledPartition:
    has_effect = False

    def __init__(
        self,
        steps: Sequence[Step],
        outputs: Sequence[Key],
        constants: Values,
        folded: Collection[Step],
    ) -> None:
        self._steps, self._constants, self._folded = steps, constants, folded
        made = {key for step in steps for key in step.outputs} | constants.keys()
        known = {key for step in folded for key in step.outputs}
        uses: dict[Key, set[Need]] = {}
        for step in steps:
            for key, need in step.pairs:
                if key not in made:
                    is_read = need is not Need.SHAPE and (step in folded or key in known)
                    uses.setdefault(key, set()).add(Need.HOST if is_read else need)
        self.inputs, self.outputs = list(uses), outputs
        self._by_value = [key for key, needs in uses.items() if Need.HOST in needs]
        self._by_shape = [key for key, needs in uses.items() if needs == {Need.SHAPE}]
        self._arguments = [
            key for key, needs in uses.items() if Need.HOST not in needs and needs != {Need.SHAPE}
        ]
        self._is_all_folded = all(step in folded for step in steps)
        self._plans = LruCache(_Plan, PLANS_KEPT)

    def takes_batches(self, keys: frozenset[Key], values: Values) -> bool:
        return keys.isdisjoint(self._by_value) and not keys.isdisjoint(self._arguments)

    def run(self, values: Values, batches: frozenset[Key] = frozenset()) -> Collection[Key]:
        device = current_device()
        arrays = [_as_argument(values[key], device) for key in self._arguments]
        fixed = {key: on_host(values[key]) for key in self._by_value}
        plan = self._plans[
            device,
            batches,
            *((x.shape, x.dtype.name) for x in arrays),
            *map(_content, fixed.values()),
            *(values[key].shape for key in self._by_shape),
        ]

        def on_arrays(tracers: Sequence[ag.Array]) -> Sequence[ag.Array]:
            given = self._constants | fixed | dict(zip(self._arguments, tracers, strict=False))
            for key in self._by_shape:
                given[key] = values[key][0] if key in batches else values[key]
            rows = [key for key in self._arguments if key in batches]
            if not rows:
                return self._trace(plan, given)
            return private.for_each_row(
                lambda row: self._trace(plan, given | dict(zip(rows, row, strict=True))),
                [given[key] for key in rows],
            )

        if self._is_all_folded:
            results = on_arrays(arrays) if plan.computed is None else []
        else:
            # A plan runs on the device of its arguments, so it needs at least one.
            results = plan.replay(on_arrays, arrays or [_as_argument(np.False_, device)])
        values.update(plan.known)
        values.update(zip(plan.computed or (), results, strict=True))
        return plan.computed or ()

    def _trace(self, plan: _Plan, values: Values) -> list[ag.Array]:
        trace(self._steps, self._folded, values)
        plan.known = {k: values[k] for k in self.outputs if not isinstance(values[k], ag.Array)}
        plan.computed = [key for key in self.outputs if key not in plan.known]
        return [values[key] for key in plan.computed]


class FoldingPartition(CompiledPartition):
    """Arithmetic on shapes that depends on inputs. It runs on the cpu, to avoid a wait."""

    def run(self, values: Values, batches: frozenset[Key] = frozenset()) -> Collection[Key]:
        with running_on(ag.Device("cpu")):
            computed = super().run(values, batches)
        values.update({key: on_host(values[key]) for key in computed})
        return computed
