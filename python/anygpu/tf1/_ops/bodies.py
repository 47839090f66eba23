"""The subgraphs that loops and branches run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from anygpu._partitioning.steps import Need, on_device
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


class Body:
    def __init__(
        self, start: int, parameters: Sequence[Tensor], results: Sequence[Tensor | Operation]
    ) -> None:
        def is_outside(each: Tensor | Operation) -> bool:
            return (each.op if isinstance(each, Tensor) else each).number < start

        lowering = Lowering(results, is_outside)
        self.start, self.parameters = start, parameters
        self.operations = lowering.operations
        self.results = [each for each in results if isinstance(each, Tensor)]
        self.written = list(lowering.written)
        self._partitioner = lowering.partitioned(self.results, lambda x: x not in parameters)
        self.used = [x for x in parameters if x in lowering.inputs]
        self.captured = [x for x in lowering.inputs if x not in parameters]
        waits_for = [each for op in lowering.operations for each in op.control_inputs]
        operations = [each for each in (*waits_for, *results) if isinstance(each, Operation)]
        self.control_inputs = list(filter(is_outside, operations))
        for step in self._partitioner.obstacles_to_tracing():
            raise NotImplementedError(
                f"{step.name}, cannot be part of a loop or a branch: it runs on the host, or its "
                "shape depends on a value that is computed there"
            )

    def needs_on_host(self, x: Tensor) -> bool:
        return self._partitioner.needs_on_host(x)

    def __call__(self, arguments: Sequence[Any], read: Values, state: Values) -> tuple[Any, Values]:
        """Returns the body's results, and the state after it."""
        given = read | state | dict(zip(self.parameters, arguments, strict=True))
        arrays, count = (
            [on_device(each) for each in self._partitioner.trace(given)],
            len(self.results),
        )
        return arrays[:count], state | dict(zip(self.written, arrays[count:], strict=True))


def stepper(body: Body, read: Values) -> Callable[[Any, Any], Any]:
    """Makes a step for ag.scan, from (carries, state) and slices to the next pair and outputs."""

    def step(carried: Any, slices: Any) -> Any:
        carries, state = carried
        results, state = body([*carries, *slices], read, state)
        return (results[: len(carries)], state), results[len(carries) :]

    return step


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

    needs = [need for _, need in operands]
    needs += [Need.HOST if any(b.needs_on_host(x) for b in bodies) else Need.DEVICE for x in read]
    writes = {last + i: len(types) + i for i in range(len(written))}
    op = add_operation(
        kind,
        Kernel(run, needs + [Need.DEVICE] * len(written), writes=writes),
        [*(x for x, _ in operands), *read, *written],
        [*types, *((x.dtype, x.shape) for x in written)],
        name,
        [op for body in bodies for op in body.control_inputs],
    )
    op.attributes["construct"] = construct
    return op
