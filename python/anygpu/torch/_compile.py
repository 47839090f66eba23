"""The back end of torch.compile. Each graph is one plan, or a few if it saves many tensors.

A graph is traced by running it on tensors that hold tracers. So it uses the kernels of eager mode,
and what works there works here.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
import torch._dynamo
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

import anygpu as ag
from anygpu._core import private
from anygpu._core import torch as native
from anygpu._lru import LruCache
from anygpu.torch import _evaluation, _generators, _layouts, _memory, _storage
from anygpu.torch._conversion import tensors_in
from anygpu.torch._dispatch import run_lazily
from anygpu.torch._layouts import Layout
from anygpu.torch._splitting import build_in_parts
from anygpu.torch._storage import NAME, memory_of
from anygpu.torch._tracing import Trace, Untraceable

aten = torch.ops.aten
Graph: TypeAlias = torch.fx.GraphModule


def _is_batch(x: torch.Tensor) -> bool:
    """Whether it starts beyond the first row of its storage. That offset may keep changing."""
    offset = x.storage_offset()
    return bool(offset > 0 and offset >= max(x.stride(), default=0))


class _Batch:
    """A copy of the part of a storage that a tensor spans. Its offset is then in no plan."""

    def __init__(self, x: torch.Tensor) -> None:
        layout = Layout(x.shape, x.stride())
        span = layout if _layouts.is_dense(layout) else _layouts.dense((_layouts.extent(layout),))
        place = span._replace(offset=x.storage_offset())
        self._original = _storage.tensor_on(x.untyped_storage(), place, x.dtype)
        self._copy = _storage.new_tensor(_storage.read(self._original), span)
        self.tensor = _storage.tensor_on(self._copy.untyped_storage(), layout, x.dtype)

    def write_back(self) -> None:
        _storage.write(self._original, _storage.read(self._copy))


@dataclasses.dataclass
class _Plan:
    jit: private.Jit = dataclasses.field(default_factory=private.Jit)
    assigned: list[int] = dataclasses.field(default_factory=list)  # indices of tensor arguments
    fresh: Callable[..., Any] = list
    results: Callable[..., Any] = list


def _tensors_of(node: torch.fx.Node) -> list[torch.Tensor]:
    value = node.meta.get("val", node.meta.get("example_value"))
    return tensors_in(list(value) if isinstance(value, tuple | list) else [value])


def _uses_the_host(node: torch.fx.Node) -> bool:
    is_constant = node.op == "get_attr" or node.target is aten.lift_fresh_copy.default
    return not is_constant and any(x.device.type != NAME for x in _tensors_of(node))


class _Compiled:
    def __init__(self, graph: Graph) -> None:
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

    def _run(self, given: list[Any]) -> list[Any]:
        tensors = [x for x in given if isinstance(x, torch.Tensor)]
        batches = {i: _Batch(x) for i, x in enumerate(tensors) if _is_batch(x)}
        values = given
        if batches:
            tensors = [batches[i].tensor if i in batches else x for i, x in enumerate(tensors)]
            remaining = iter(tensors)
            values = [next(remaining) if isinstance(x, torch.Tensor) else x for x in given]
        key, arrays = native.signature_of(values)
        plan = self._plans[key]
        if self._draws:
            arrays += (_generators.next_stream().key(),)
        _evaluation.flush()
        outputs = plan.jit(functools.partial(self._trace, plan, values), arrays)
        for i in batches.keys() & plan.assigned:
            batches[i].write_back()
        return list(plan.results(tensors + plan.fresh(outputs)))

    def _trace(self, plan: _Plan, values: list[Any], tracers: Sequence[ag.Array]) -> list[ag.Array]:
        with _generators.drawing_from(tracers[-1] if self._draws else None):
            trace = Trace(self._graph, values, tracers)
        plan.fresh, plan.results = native.TensorFactory(trace.fresh_arrangements()), trace.results
        # A result may be an argument's old value, which must be taken before that changes.
        results = [ag.copy(x) for x in trace.fresh_arrays()]
        tensors = [x for x in values if isinstance(x, torch.Tensor)]
        memories = list(dict.fromkeys(memory_of(x) for x in tensors if x.numel() > 0))
        targets = dict(zip((x for x in memories if x.stored is not None), tracers, strict=False))
        for i, written in trace.written.items():
            memory = memories[i]
            if memory not in targets or memory.arrangement[:2] != written.arrangement[:2]:
                raise Untraceable("an argument gets new memory")
            targets[memory][...] = _memory.value_as_stored(written, memory.arrangement)
        assigned = {memories[i] for i in trace.written}
        plan.assigned = [i for i, x in enumerate(tensors) if memory_of(x) in assigned]
        return results


def _partition(joint: Graph, *args: Any, **kwargs: Any) -> Any:
    """An operand of a product is recomputed too, if that is cheap and saves memory."""
    # Their indices take 8 bytes each, and their input is mostly saved anyway.
    for pool in (aten.max_pool2d_with_indices, aten.max_pool3d_with_indices):
        for node in joint.graph.find_nodes(op="call_function", target=pool.default):
            for each in (node, *(x for x in node.users if x.args[1] == 1)):
                each.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
                each.meta.setdefault("ac_graph_id", -1)
    with config.patch(ban_recompute_materialized_backward=False):
        return min_cut_rematerialization_partition(joint, *args, **kwargs)


def backend(graph: Graph, examples: Sequence[Any], **speed_hints: Any) -> Callable[..., Any]:
    """Inductor's `mode` and `options` only tune its kernels, so they change nothing here."""
    compiler = aot_autograd(
        inference_compiler=lambda module, _: _Compiled(module),
        fw_compiler=lambda module, _: build_in_parts(module, _Compiled, is_backward=False),
        bw_compiler=lambda module, _: build_in_parts(module, _Compiled, is_backward=True),
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compiler(graph, examples)
    return compiled


def has_our_tensors(graph: Graph) -> bool:
    return any(x.device.type == NAME for node in graph.graph.nodes for x in _tensors_of(node))


torch._dynamo.register_backend(backend, NAME)
