"""The part of a graph that a loop or a branch runs."""

from collections.abc import Callable, Sequence
from typing import Any

from anygpu._programs import Need, on_device
from anygpu.tf1._graph.building import Name, add_operation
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
    """The operations that are built from now on belong to it."""
    return get_default_graph().next_number()


class Body:
    def __init__(
        self, start: int, parameters: Sequence[Tensor], results: Sequence[Tensor | Operation]
    ) -> None:
        def is_outside(each: Tensor | Operation) -> bool:
            return (each.op if isinstance(each, Tensor) else each).number < start

        lowering = Lowering(results, is_outside)
        self.parameters = parameters
        self.results = [each for each in results if isinstance(each, Tensor)]
        self.written = list(lowering.written)
        self._program = lowering.program(self.results, lambda x: x not in parameters)
        self.used = [x for x in parameters if x in lowering.inputs]
        self.captured = [x for x in lowering.inputs if x not in parameters]
        waits_for = [each for op in lowering.operations for each in op.control_inputs]
        self.control_inputs = [
            each
            for each in (*waits_for, *results)
            if isinstance(each, Operation) and is_outside(each)
        ]
        for step in self._program.obstacles_to_tracing():
            raise NotImplementedError(
                f"{step.name}, cannot be part of a loop or a branch: it runs on the host, or its "
                "shape depends on a value that is computed there"
            )

    def needs_on_host(self, x: Tensor) -> bool:
        return self._program.needs_on_host(x)

    def __call__(self, arguments: Sequence[Any], outside: Values) -> tuple[list[Any], Values]:
        """Gives its results, and the new values of what it has written."""
        values = self._program.trace(outside | dict(zip(self.parameters, arguments, strict=True)))
        arrays, count = [on_device(each) for each in values], len(self.results)
        return arrays[:count], dict(zip(self.written, arrays[count:], strict=True))


def add_construct(
    kind: str,
    function: Callable[[Sequence[Any], Values, Values], tuple[Sequence[Any], Values]],
    operands: Sequence[tuple[Tensor, Need]],
    bodies: Sequence[Body],
    types: Sequence[tuple[DType, Any]],
    name: Name,
) -> Operation:
    """`function` takes the operands, what the bodies only read, and the state that they change.

    It gives the results and the new state.
    """
    written = list(dict.fromkeys(x for body in bodies for x in body.written))
    captured = dict.fromkeys(x for body in bodies for x in body.captured)
    read = [x for x in captured if x not in written]
    first, last = len(operands), len(operands) + len(read)

    def run(*values: Any) -> list[Any]:
        results, state = function(
            values[:first],
            dict(zip(read, values[first:last], strict=True)),
            dict(zip(written, values[last:], strict=True)),
        )
        return [*results, *(state[x] for x in written)]

    needs = [need for _, need in operands]
    needs += [Need.HOST if any(b.needs_on_host(x) for b in bodies) else Need.DEVICE for x in read]
    writes = {last + i: len(types) + i for i in range(len(written))}
    return add_operation(
        kind,
        Kernel(run, needs + [Need.DEVICE] * len(written), writes=writes),
        [*(x for x, _ in operands), *read, *written],
        [*types, *((x.dtype, x.shape) for x in written)],
        name,
        [op for body in bodies for op in body.control_inputs],
    )
