"""Decides when the lazy tensors are computed.

All that are still alive are computed together, in one plan. That happens at places which are the
same in every step, so that a loop reuses its plans: when the host reads a tensor, after a backward
pass, after an optimizer's step, and before every so many matrix products.
"""

import weakref
from typing import Protocol

import torch

import anygpu as ag
from anygpu._core import private

# Enough to keep the device busy while the host builds the next graph.
PRODUCTS_PER_GRAPH = 32
# For loops that have none of the other places. An optimizer's step takes fewer.
WRITES_PER_GRAPH = 8192
# A graph keeps its inputs, so uploads end it once they take this share of the memory.
UPLOAD_SHARE = 1 / 16


class _Lazy(Protocol):
    array: ag.Array | None


class _Graph:
    """What has been asked for since the last evaluation."""

    def __init__(self) -> None:
        self.written: list[weakref.ref[_Lazy]] = []
        self.products = 0
        self.uploaded_bytes = 0


_graph = _Graph()
_backward_pass = -1


def add(memory: _Lazy) -> None:
    if not private.is_tracing():
        _graph.written.append(weakref.ref(memory))


def flush(*_hook_arguments: object) -> None:
    """Starts to compute all lazy tensors, and does not wait for them."""
    global _graph
    if private.is_tracing():
        return
    graph, _graph = _graph, _Graph()
    alive = dict.fromkeys(each() for each in graph.written)
    try:
        private.eval([each.array for each in alive if each is not None and each.array is not None])
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"anygpu is out of memory: {error}") from None


def before_operation() -> None:
    if len(_graph.written) >= WRITES_PER_GRAPH:
        flush()


def before_product() -> None:
    """Little would fuse into a product's operands, so a graph is best ended here."""
    global _backward_pass
    if _graph.products >= PRODUCTS_PER_GRAPH:
        flush()
    _graph.products += 1
    current = torch._C._current_graph_task_id()
    if current not in (-1, _backward_pass):
        _backward_pass = current
        torch.autograd.Variable._execution_engine.queue_callback(flush)


def before_upload(size: int) -> None:
    if _graph.uploaded_bytes > ag.default_device().memory_bytes * UPLOAD_SHARE:
        flush()
    _graph.uploaded_bytes += size
