"""An Op for any function of anygpu's arrays. Its gradient is the engine's."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

import anygpu as ag
from anygpu._partitioning.steps import Need, input_gradients, run_on_cpu

# Earlier pickles of graphs look for Need in this module. They import Native before they do.
sys.modules["anygpu._programs.steps"] = sys.modules[Need.__module__]


class Native(Op):
    """An Op that calls `function` with the settings and then the inputs.

    Pickled graphs refer to this class and to the function by name, so neither may be renamed.
    """

    __props__ = ("function", "settings", "needs", "types")

    def __init__(
        self,
        function: Callable[..., Sequence[Any]],
        settings: tuple[Any, ...],
        needs: Sequence[Need],
        types: Sequence[Any],
    ) -> None:
        self.function, self.settings = function, settings
        self.needs, self.types = tuple(needs), tuple(types)

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return super().__call__(*map(pt.as_tensor_variable, inputs), **options)

    def __str__(self) -> str:
        return self.function.__name__.strip("_")

    def make_node(self, *inputs: Any) -> Any:
        return Apply(self, list(inputs), [kind() for kind in self.types])

    def compute(self, *values: Any) -> Sequence[Any]:
        return self.function(*self.settings, *values)

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        results = run_on_cpu(self.compute, inputs, self.needs)
        for cell, result, kind in zip(output_storage, results, self.types, strict=True):
            cell[0] = result.astype(kind.dtype)

    def do_constant_folding(self, fgraph: Any, node: Any) -> bool:
        return False

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [
            [i in self._differentiable_inputs(node.inputs) and _is_float(y) for y in node.outputs]
            for i in range(len(node.inputs))
        ]

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        indices = self._differentiable_inputs(inputs)
        weighted = tuple(
            i
            for i, g in enumerate(output_grads)
            if not isinstance(g.type, DisconnectedType) and _is_float(outputs[i])
        )
        needs = [*self.needs, *[Need.DEVICE] * len(weighted)]
        types = [inputs[i].type for i in indices]
        backward = Native(_gradients, (self, indices, weighted), needs, types)
        node = backward.make_node(*inputs, *(output_grads[i] for i in weighted))
        parts = dict(zip(indices, node.outputs, strict=True))
        return [parts.get(i, DisconnectedType()()) for i in range(len(inputs))]

    pullback = L_op

    def _differentiable_inputs(self, inputs: Any) -> tuple[int, ...]:
        return tuple(
            i for i, x in enumerate(inputs) if self.needs[i] is Need.DEVICE and _is_float(x)
        )


def _is_float(x: Any) -> bool:
    return str(x.dtype).startswith("float")


def _gradients(forward: Native, *arguments: Any) -> Sequence[Any]:
    return input_gradients(forward.compute, *arguments)


def tensor_type(dtype: str, broadcastable: Sequence[bool]) -> Any:
    return pt.TensorType(dtype, shape=[1 if each else None for each in broadcastable])


def _same(x: ag.Array) -> list[ag.Array]:
    return [x]


def with_pattern(x: Any, pattern: Sequence[bool]) -> Any:
    """Sets the broadcast pattern. The axes that are marked true must have size 1."""
    kind = tensor_type(x.dtype, pattern)
    if x.type == kind:  # a shared variable stays one, so that it can be updated
        return x
    checked = pt.specify_broadcastable(x, *(axis for axis, each in enumerate(pattern) if each))
    return Native(_same, (), [Need.DEVICE], [kind])(checked)


def _stay(x: ag.Array) -> list[ag.Array]:
    return [x]


def gpu_from_host(x: Any) -> Any:
    """Marks an output that a compiled function leaves on the device."""
    x = pt.as_tensor_variable(x)
    return Native(_stay, (), [Need.DEVICE], [x.type])(x)


def is_left_on_device(variable: Any) -> bool:
    return variable.owner is not None and getattr(variable.owner.op, "function", None) is _stay
