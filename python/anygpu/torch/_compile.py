"""The back end of torch.compile. Each graph, forward, backward or of an optimizer, is one plan.

A graph is traced by running it on tensors that hold tracers. So it uses the kernels of eager mode,
and what works there works here.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
import torch._dynamo
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

import anygpu as ag
from anygpu._core import private
from anygpu._lru import LruCache
from anygpu.torch import _evaluation, _generators, _layouts, _storage
from anygpu.torch._conversion import tensors_in
from anygpu.torch._dispatch import run_lazily
from anygpu.torch._layouts import Layout
from anygpu.torch._storage import NAME, Arrangement, Memory, layout_of, memory_of

aten = torch.ops.aten
Graph: TypeAlias = torch.fx.GraphModule


class _View(NamedTuple):
    """A result. The storages of the arguments are numbered first, and then the new ones."""

    storage: int
    layout: Layout
    dtype: torch.dtype


class _Argument:
    """A tensor as a view of a Memory that begins with it. So its offset is not part of the plan."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self.layout = Layout(tensor.shape, tensor.stride())
        self.memory = memory = memory_of(tensor)
        self.part: torch.Tensor | None = None
        is_whole = memory.arrangement[:2] == (layout_of(tensor), tensor.dtype)
        if memory.stored is None or not is_whole:
            is_dense = _layouts.is_dense(self.layout)
            span = self.layout if is_dense else _layouts.dense((_layouts.extent(self.layout),))
            whole = span._replace(offset=tensor.storage_offset())
            self.part = _storage.tensor_on(tensor.untyped_storage(), whole, tensor.dtype)
            self.memory = Memory(Arrangement(span, tensor.dtype))
            self.memory.hold(_storage.read(self.part), False)

    def write_back(self) -> None:
        """The plan has assigned to the Memory's array."""
        if self.part is not None:
            _storage.write(self.part, self.memory.value())


@dataclasses.dataclass
class _Plan:
    jit: private.Jit = dataclasses.field(default_factory=private.Jit)
    assigned: list[int] = dataclasses.field(default_factory=list)
    arrangements: list[Arrangement] = dataclasses.field(default_factory=list)
    results: list[Any] = dataclasses.field(default_factory=list)


def _tensors_of(node: torch.fx.Node) -> list[torch.Tensor]:
    value = node.meta.get("val", node.meta.get("example_value"))
    return tensors_in(list(value) if isinstance(value, tuple | list) else [value])


def _uses_the_host(node: torch.fx.Node) -> bool:
    is_constant = node.op == "get_attr" or node.target is aten.lift_fresh_copy.default
    return not is_constant and any(x.device.type != NAME for x in _tensors_of(node))


class _Compiled:
    def __init__(self, graph: Graph, _examples: Any) -> None:
        nodes = list(graph.graph.nodes)
        # Our strides may differ from those that PyTorch has assumed. The graph has no aliases left.
        for node in nodes:
            if node.target in (aten.view.default, aten._unsafe_view.default):
                node.target = aten.reshape.default
        graph.recompile()
        self._graph = graph
        self._boxed_call = True  # it takes a list, and empties it so that saved tensors are freed
        self._is_traced = not any(map(_uses_the_host, nodes))
        self._draws = any(
            torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in nodes
        )
        self._plans = LruCache(_Plan)

    def __call__(self, given: list[Any]) -> Any:
        values = list(given)
        given.clear()
        if self._is_traced:
            try:
                return run_lazily("torch.compile", self._run, [values])
            except NotImplementedError:  # as when an operator needs a value on the host
                self._is_traced = False
        return self._graph(*values)  # which is lazy, and so still fuses

    def _run(self, values: list[Any]) -> list[Any]:
        arguments = [_Argument(x) for x in values if isinstance(x, torch.Tensor)]
        numbers = tuple(x for x in values if not isinstance(x, torch.Tensor))
        plan = self._plans[numbers, *((x.layout, x.memory.arrangement) for x in arguments)]
        arrays: list[Any] = [x.memory.stored for x in arguments]
        if self._draws:
            arrays.append(_generators.next_stream().key())
        _evaluation.flush()
        outputs = plan.jit(functools.partial(self._trace, plan, values, arguments), arrays)
        for i in plan.assigned:
            arguments[i].write_back()
        places = [(x.tensor.untyped_storage(), x.tensor.storage_offset()) for x in arguments]
        places += [
            (_storage.new_storage(Memory(each, x)), 0)
            for each, x in zip(plan.arrangements, outputs, strict=True)
        ]

        def rebuilt(view: _View) -> torch.Tensor:
            storage, offset = places[view.storage]
            layout = view.layout._replace(offset=view.layout.offset + offset)
            return _storage.tensor_on(storage, layout, view.dtype)

        return [rebuilt(x) if isinstance(x, _View) else x for x in plan.results]

    def _trace(
        self,
        plan: _Plan,
        values: list[Any],
        arguments: list[_Argument],
        tracers: Sequence[ag.Array],
    ) -> list[ag.Array]:
        tensors = [
            _storage.tensor_on(
                _storage.new_storage(Memory(x.memory.arrangement, tracer)), x.layout, x.tensor.dtype
            )
            for x, tracer in zip(arguments, tracers, strict=False)
        ]
        remaining = iter(tensors)
        with _generators.drawing_from(tracers[-1] if self._draws else None):
            results = self._graph(
                *(next(remaining) if isinstance(x, torch.Tensor) else x for x in values)
            )
        numbers = {memory_of(x): i for i, x in enumerate(tensors)}

        def described(x: torch.Tensor) -> _View:
            return _View(numbers.setdefault(memory_of(x), len(numbers)), layout_of(x), x.dtype)

        plan.results = [described(x) if isinstance(x, torch.Tensor) else x for x in results]
        memories = list(numbers)
        fresh = memories[len(tensors) :]
        plan.arrangements = [memory.arrangement for memory in fresh]
        plan.assigned = [i for i in range(len(tensors)) if memories[i].stored is not tracers[i]]
        for i in plan.assigned:
            order, value = arguments[i].memory.arrangement.order(), memories[i].value()
            tracers[i][...] = value if order is None else ag.permute_dims(value, order)
        return [memory.value_as_stored() for memory in fresh]


def backend(graph: Graph, examples: Sequence[Any], **speed_hints: Any) -> Callable[..., Any]:
    """Inductor's `mode` and `options` only tune its kernels, so they change nothing here."""
    compiler = aot_autograd(
        fw_compiler=lambda *arguments: _Compiled(*arguments),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compiler(graph, examples)
    return compiled


def has_our_tensors(graph: Graph) -> bool:
    return any(x.device.type == NAME for node in graph.graph.nodes for x in _tensors_of(node))


torch._dynamo.register_backend(backend, NAME)
