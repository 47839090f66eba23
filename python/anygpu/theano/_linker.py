"""The linker that runs PyTensor's functions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
from pytensor.compile import Function, optdb
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import GraphRewriter
from pytensor.graph.traversal import toposort
from pytensor.link.basic import JITLinker
from pytensor.tensor import TensorType
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import Shape, Shape_i

import anygpu as ag
from anygpu import _checks
from anygpu._front_ends import say_once
from anygpu._partitioning.partitioner import Partitioner
from anygpu._partitioning.steps import is_deferred
from anygpu.theano import _flags, _shared
from anygpu.theano._branches import decided, is_ifelse
from anygpu.theano._lowering import as_host_value, is_missing, partitioned
from anygpu.theano._native import is_left_on_device

# Rewrites that are not needed, because the engine does its own fusion and memory planning.
_LEFT_OUT = (
    "cxx_only",
    "BlasOpt",
    "fusion",
    "inplace",
    "introduce_lazy_ifelse",
    "local_pow_to_nested_squaring",
    "local_uint_constant_indices",
    "reuse_decomposition_multiple_solves",
    "scan_inner_graph",
    "scan_split_non_sequence_decomposition_and_solve",
)
# Rewrites that would change Theano's results.
_UNSAFE = (
    "local_elemwise_alloc",  # lets any size of 1 broadcast
    "local_join_subtensors",  # wrong where the first slice is empty
    "local_log_prod_to_sum_log",  # NaN for negative factors
    "local_mul_pow_to_pow_add",
    "local_sqrt_sqr",  # NaN for sqrt(x**2) where x is negative, in PyTensor 2.38
    "local_useless_alloc",  # keeps a size of 1 where a larger one was asked for
    "scan_reduce_nsteps",  # in PyTensor 3, gives a row for an index past a scan's last
)

# An argument that is the condition of ifelses, such as Keras's learning phase, is a switch. Each
# setting of this many switches gets a graph of its own, which the ifelses do not cut into parts.
_SWITCHES = 3


class GpuElemwise(Op):
    """Scripts look for this name, or for a plain Elemwise, to tell whether they run on a GPU."""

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
    if not (isinstance(variable, SharedVariable) and isinstance(variable.type, TensorType)):
        return False
    return not variable.dtype.startswith("complex") and not is_missing(variable.dtype)


def _refuse_missing_float64(inputs: Sequence[Any]) -> None:
    """Refuses float64 inputs if the device lacks that type.

    With floatX=float32, a float64 scalar such as shared(0.) is allowed, and stays on the host.
    """
    for x in inputs:
        if is_missing(getattr(x.type, "dtype", "")) and (
            x.type.ndim or pytensor.config.floatX == "float64"
        ):
            raise TypeError(
                f"the variable {x} is float64, and {_flags.device().id} has no such type. "
                "Set THEANO_FLAGS=floatX=float32 and give the variable that type, "
                "or choose another device, such as cpu"
            )


def _is_only_indexed(fgraph: Any, variable: Any) -> bool:
    readers = "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "Shape", "Shape_i"
    return all(
        index == 0 and type(node.op).__name__ in readers for node, index in fgraph.clients[variable]
    )


class _Call:
    """Runs a graph on the values in its cells. PyTensor stores the updates if the call succeeds."""

    def __init__(self, fgraph: Any, storage: Sequence[_shared.Cell]) -> None:
        self._fgraph, self._device = fgraph, _flags.device()
        self._cells = dict(zip(fgraph.inputs, storage, strict=True))
        self._resident = set(filter(_is_resident, fgraph.inputs))
        self._tables = [x for x in self._resident if _is_only_indexed(fgraph, x)]
        updates = (fgraph.update_mapping or {}).items()
        self._staying = {i for i, index in updates if fgraph.inputs[index] in self._resident}
        self._staying |= {i for i, x in enumerate(fgraph.outputs) if is_left_on_device(x)}
        self._leaving = [
            (i, x.type) for i, x in enumerate(fgraph.outputs) if i not in self._staying
        ]
        conditions = {node.inputs[0] for node in fgraph.apply_nodes if is_ifelse(node)}
        self._switches = [x for x in fgraph.inputs if x in conditions - self._resident][:_SWITCHES]
        self._partitioner_for = functools.lru_cache(2 << _SWITCHES)(self._lowered)
        self._partitioner_for(frozenset(), (True,) * len(self._switches))

    def _lowered(self, on_host: frozenset[Any], truths: tuple[bool, ...]) -> Partitioner:
        """Lowers the graph for one setting of the switches.

        The tables in `on_host` are indexed on the host.
        """
        inputs = self._fgraph.inputs
        outputs = decided(self._fgraph.outputs, dict(zip(self._switches, truths, strict=True)))
        readers = (node for node in toposort(outputs) if not on_host.isdisjoint(node.inputs))
        host_nodes = {node for node in readers if not isinstance(node.op, Shape | Shape_i)}
        host_inputs = [x for x in inputs if x not in self._resident]
        with pytensor.config.change_flags(compute_test_value="off"):
            return partitioned(inputs, outputs, host_inputs, host_nodes)

    def __call__(self) -> Sequence[Any] | None:
        # Sending a minibatch of a borrowed data set costs less than checking all of it for changes.
        on_host = frozenset(
            x
            for x in self._tables
            if _shared.is_borrowed(self._cells[x]) and self._cells[x][0].nbytes >= _shared.LARGE
        )
        given = {
            x: _shared.resident(cell, self._device)
            if x in self._resident and x not in on_host
            else cell[0]
            for x, cell in self._cells.items()
        }
        truths = tuple(bool(given[x]) for x in self._switches)
        results = self._partitioner_for(on_host, truths).run(given, self._device)
        for i in self._staying:  # the device works meanwhile
            results[i] = ag.asarray(results[i], device=self._device)
        _checks.verify([x for x in results if isinstance(x, ag.Array)])
        for i, kind in self._leaving:
            if is_deferred(results[i]):
                continue
            host = as_host_value(results[i], kind)
            # Copy a host value, because it may be an argument or one of the graph's constants.
            results[i] = host.copy() if isinstance(results[i], np.ndarray) else host
        return results or None


class Linker(JITLinker):
    required_rewrites = ("minimum_compile", "anygpu")
    incompatible_rewrites = _LEFT_OUT + _UNSAFE

    def fgraph_convert(self, fgraph: Any, input_storage: Any, **others: Any) -> Callable[..., Any]:
        _refuse_missing_float64([x for x in fgraph.inputs if fgraph.clients[x]])
        return _Call(fgraph, input_storage)

    def create_thunk_inputs(self, storage_map: Any) -> list[Any]:
        return []

    def jit_compile(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        return fn


def install() -> None:
    optdb.register("anygpu_placement", _ShowPlacement(), "anygpu", position=1000)
    call = Function.__call__

    def with_values_in_place(function: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(function.maker.linker, Linker):
            say_once(f"PyTensor runs functions in {type(function.maker.mode).__name__} on the host")
            for container in function.input_storage:
                _shared.fetch(container.storage)
        return call(function, *arguments, **options)

    Function.__call__ = with_values_in_place
