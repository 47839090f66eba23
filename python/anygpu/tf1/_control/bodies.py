"""The subgraphs that loops and branches run.

A body is traced into the plan around it if it can be. Otherwise the host drives its loop or branch,
and each pass through the body runs plans of its own.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import anygpu as ag
from anygpu._partitioning.steps import Need, Step, current_device, on_device
from anygpu.tf1._graph import dtypes, tapes
from anygpu.tf1._graph.building import Name, Types, add_operation
from anygpu.tf1._graph.dtypes import DType
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.lowering import Lowering
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor

Values = dict[Any, Any]


def parameter(dtype: DType, shape: Any) -> Tensor:
    tensor = Tensor(Operation("Parameter", None), dtype, shape)
    tensor.varies = True
    return tensor


def start_body() -> int:
    """Returns a marker. Operations that are built after it belong to the body."""
    return get_default_graph().next_number()


class _BodyLowering(Lowering):
    def _add_step(self, op: Operation, step: Step, written: Sequence[Tensor]) -> None:
        if step.has_effect and "construct" not in op.attributes:
            step.function = tapes.once(op, step.function)
        super()._add_step(op, step, written)


class Body:
    def __init__(
        self, start: int, parameters: Sequence[Tensor], results: Sequence[Tensor | Operation]
    ) -> None:
        def is_outside(each: Tensor | Operation) -> bool:
            return (each.op if isinstance(each, Tensor) else each).number < start

        lowering = _BodyLowering(results, is_outside)
        self.start, self.parameters, self.targets = start, parameters, results
        self.operations = lowering.operations
        self.results = [each for each in results if isinstance(each, Tensor)]
        self.written = list(lowering.written)
        self._partitioner = lowering.partitioned(self.results, lambda x: x not in parameters)
        self.used = [x for x in parameters if x in lowering.inputs]
        self.captured = [x for x in lowering.inputs if x not in parameters]
        waits_for = [each for op in lowering.operations for each in op.control_inputs]
        operations = [each for each in (*waits_for, *results) if isinstance(each, Operation)]
        self.control_inputs = list(filter(is_outside, operations))
        self.has_effect = any(op.kernel and op.kernel.has_effect for op in self.operations)
        has_strings = any(x.dtype is dtypes.string for x in (*parameters, *self.results))
        self.is_traceable = not (has_strings or self._partitioner.obstacles_to_tracing())

    def needs_on_host(self, x: Tensor) -> bool:
        return x.dtype is dtypes.string or self._partitioner.needs_on_host(x)

    def trace(self, arguments: Sequence[Any], read: Values, state: Values) -> tuple[Any, Values]:
        """Returns the body's results, and the state after it."""
        arrays = self._partitioner.trace(self._inputs(arguments, read, state))
        return self._split([on_device(each) for each in arrays], state)

    def run(self, arguments: Sequence[Any], read: Values, state: Values) -> tuple[Any, Values]:
        """Like trace(), between plans. A result may be on the host."""
        given = self._inputs(arguments, read, state)
        return self._split(self._partitioner.run(given, current_device()), state)

    def _inputs(self, arguments: Sequence[Any], read: Values, state: Values) -> Values:
        return read | state | dict(zip(self.parameters, arguments, strict=True))

    def _split(self, values: list[Any], state: Values) -> tuple[Any, Values]:
        count = len(self.results)
        return values[:count], state | dict(zip(self.written, values[count:], strict=True))


def stepper(body: Body, read: Values) -> Callable[[Any, Any], Any]:
    """Makes a step for ag.scan, from (carries, state) and slices to the next pair and outputs."""

    def step(carried: Any, slices: Any) -> Any:
        carries, state = carried
        results, state = body.trace([*carries, *slices], read, state)
        return (results[: len(carries)], state), results[len(carries) :]

    return step


def is_unwritten(x: Any) -> bool:
    """Whether x is the buffer of a TensorArray whose elements have no shape yet."""
    return bool(x.shape[1:] == (0,))


def shaped_like(arrays: Sequence[Any], models: Sequence[Any]) -> list[Any]:
    """Gives each unwritten TensorArray the shape of its model, which has been written to."""
    pairs = zip(arrays, models, strict=False)
    return [ag.zeros_like(y) if is_unwritten(x) and not is_unwritten(y) else x for x, y in pairs]


class Construct(NamedTuple):
    """A loop or a branch. Its inputs are operands, then tensors it reads, then state it writes."""

    bodies: Sequence[Body]
    operand_count: int
    read: Sequence[Tensor]
    written: Sequence[Tensor]

    def split(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], Values, Values]:
        first, last = self.operand_count, self.operand_count + len(self.read)
        return (
            inputs[:first],
            dict(zip(self.read, inputs[first:last], strict=True)),
            dict(zip(self.written, inputs[last:], strict=True)),
        )


def add_construct(
    kind: str,
    function: Callable[[Sequence[Any], Values, Values], tuple[Sequence[Any], Values]],
    operands: Sequence[tuple[Tensor, Need]],
    bodies: Sequence[Body],
    types: Types,
    name: Name,
    is_compiled: bool,
    **attributes: Any,
) -> Operation:
    """Adds a loop or a branch.

    `function` takes the operands, the values that the bodies only read, and the state that they
    write. It returns the results and the new state.
    """
    written = list(dict.fromkeys(x for body in bodies for x in body.written))
    captured = dict.fromkeys(x for body in bodies for x in body.captured)
    read = [x for x in captured if x not in written]
    construct, last = Construct(bodies, len(operands), read, written), len(operands) + len(read)

    def run(*values: Any) -> list[Any]:
        results, state = function(*construct.split(values))
        return [*results, *(state[x] for x in written)]

    def need_of(x: Tensor) -> Need:
        if is_compiled and any(body.needs_on_host(x) for body in bodies):
            return Need.HOST
        return Need.HOST if x.dtype is dtypes.string else Need.DEVICE

    needs = [Need.HOST if x.dtype is dtypes.string else need for x, need in operands]
    needs += [need_of(x) for x in read]
    needs += [Need.HOST if x.dtype is dtypes.string else Need.DEVICE for x in written]
    writes = {last + i: len(types) + i for i in range(len(written))}
    return add_operation(
        kind,
        Kernel(run, needs, is_compiled, any(body.has_effect for body in bodies), writes=writes),
        [*(x for x, _ in operands), *read, *written],
        [*types, *((x.dtype, x.shape) for x in written)],
        name,
        [op for body in bodies for op in body.control_inputs],
        attributes={"construct": construct, **attributes},
    )
