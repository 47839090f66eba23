"""The mode and the linker that run PyTensor's functions, and shared variables on the device."""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor
from pytensor.compile import mode as modes
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import GraphRewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.basic import Container, JITLinker
from pytensor.tensor import TensorType
from pytensor.tensor.elemwise import Elemwise

import anygpu as ag
from anygpu._front_ends import say_once
from anygpu.theano import _flags
from anygpu.theano._lowering import narrowed, program_of, widened
from anygpu.theano._native import is_left_on_device

# The engine fuses, and places its buffers itself.
_LEFT_OUT = (
    "cxx_only",
    "BlasOpt",
    "fusion",
    "inplace",
    "introduce_lazy_ifelse",
    "local_uint_constant_indices",
    "reuse_decomposition_multiple_solves",
    "scan_inner_graph",
    "scan_split_non_sequence_decomposition_and_solve",
)


class GpuElemwise(Op):
    """Scripts look for this name, or for a plain Elemwise, to learn where they run."""

    __props__ = ("wrapped",)

    def __init__(self, wrapped: Any) -> None:
        self.wrapped, self.scalar_op = wrapped, wrapped.scalar_op

    def make_node(self, *inputs: Any) -> Any:
        return Apply(
            self, list(inputs), [x.type() for x in self.wrapped.make_node(*inputs).outputs]
        )

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        self.wrapped.perform(self.wrapped.make_node(*node.inputs), inputs, output_storage)

    def __str__(self) -> str:
        return f"GpuElemwise{{{self.scalar_op}}}"


class _ShowPlacement(GraphRewriter):
    def apply(self, fgraph: Any) -> None:
        for node in fgraph.toposort() if _flags.device().id != "cpu" else ():
            if isinstance(node.op, Elemwise):
                moved = Apply(GpuElemwise(node.op), node.inputs, [x.type() for x in node.outputs])
                fgraph.replace_all(zip(node.outputs, moved.outputs, strict=True), reason="anygpu")


def _is_resident(variable: Any) -> bool:
    is_numeric = isinstance(variable.type, TensorType) and not variable.dtype.startswith("complex")
    return is_numeric and isinstance(variable, SharedVariable)


class Linker(JITLinker):
    required_rewrites = ("minimum_compile", "anygpu")
    incompatible_rewrites = _LEFT_OUT

    def fgraph_convert(self, fgraph: Any, input_storage: Any, **others: Any) -> Callable[..., Any]:
        device, inputs = _flags.device(), fgraph.inputs
        program = program_of(inputs, fgraph.outputs, [x for x in inputs if not _is_resident(x)])
        cells = [(x, cell, _is_resident(x)) for x, cell in zip(inputs, input_storage, strict=True)]
        updates = {i for i, place in (fgraph.update_mapping or {}).items() if cells[place][2]}
        types = [
            None if i in updates or is_left_on_device(x) else x.type
            for i, x in enumerate(fgraph.outputs)
        ]

        def run() -> Sequence[Any] | None:
            for _, cell, is_resident in cells:
                if is_resident and not isinstance(cell[0], ag.Array):
                    cell[0] = ag.asarray(narrowed(cell[0]), device=device)
            results = program.run({x: narrowed(cell[0]) for x, cell, _ in cells}, device)
            pairs = zip(results, types, strict=True)
            return [x if kind is None else widened(x, kind) for x, kind in pairs] or None

        return run

    def create_thunk_inputs(self, storage_map: Any) -> list[Any]:
        return []

    def jit_compile(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        return fn


def _teach_containers() -> None:
    """Whoever else looks into a shared variable finds NumPy's array."""
    copy = Container.__deepcopy__

    def value(container: Any) -> Any:
        stored = container.storage[0]
        return widened(stored, container.type) if isinstance(stored, ag.Array) else stored

    def fetched(container: Any) -> Any:
        container.storage[0] = value(container)
        return container

    Container.value = Container.data = property(value, Container.__set__)
    Container.__getstate__ = lambda self: vars(fetched(self))
    Container.__deepcopy__ = lambda self, memo: copy(fetched(self), memo)


def mode_named(name: Any) -> Any:
    if name is None or not isinstance(name, str):
        return name
    if name.upper() not in ("FAST_RUN", "FAST_COMPILE", "MODE"):
        say_once(f"there is no mode {name}, so functions run as in FAST_RUN")
    steps = "fast_compile" if name.upper() == "FAST_COMPILE" else "fast_run"
    return modes.Mode(Linker(), RewriteDatabaseQuery(include=[steps]))


def install() -> Any:
    modes.optdb.register("anygpu_placement", _ShowPlacement(), "anygpu", position=1000)
    _teach_containers()
    pytensor.config.mode = mode_named(_flags.flags().get("mode", "FAST_RUN"))
    return pytensor.config.mode
