"""Decides when the lazy tensors are computed.

All that are still alive are computed together, in one plan. That happens at places which are the
same in every step, so that a loop reuses its plans: when the host reads a tensor, after a backward
pass, after an optimizer's step, before every so many matrix products, and around a growing cache.
"""

import contextlib
from collections.abc import Callable, Iterator

import torch

import anygpu as ag
from anygpu._core import torch as native
from anygpu._front_ends import ThreadState
from anygpu.torch._dynamo import hidden_from_dynamo

# Enough to keep the device busy while the host builds the next graph.
COSTLY_OPERATIONS_PER_GRAPH = 32
# For loops that have none of the other places. An optimizer's step takes fewer.
WRITES_PER_GRAPH = 8192
# A graph keeps its inputs, so uploads end it once they take this share of the memory.
UPLOAD_SHARE = 1 / 16


Hook = Callable[[], None]


class _Graph:
    """What has been asked for since the last evaluation."""

    def __init__(self) -> None:
        self.costly_operations = 0
        self.appends = False
        self.uploaded_bytes = 0


class _Tracing(ThreadState):
    hooks: list[Hook] | None = None  # those that an operator calls while it is traced


_graph = _Graph()
_tracing = _Tracing()
_backward_pass = -1


@contextlib.contextmanager
def recording_hooks() -> Iterator[list[Hook]]:
    hooks: list[Hook] = []
    with _tracing.override(hooks=hooks):
        yield hooks


@hidden_from_dynamo
def flush(*_hook_arguments: object) -> None:
    """Starts to compute all lazy tensors, and does not wait for them."""
    global _graph
    if native.is_tracing():
        return
    _graph = _Graph()
    try:
        native.compute_written()
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"anygpu is out of memory: {error}") from None


def before_operation() -> None:
    if native.count_of_writes() >= WRITES_PER_GRAPH:
        flush()


def _repeated_when_inlined(hook: Hook) -> Hook:
    hidden_from_dynamo(hook)

    def call() -> None:
        if _tracing.hooks is None:
            hook()
        else:
            _tracing.hooks.append(hook)

    return call


@_repeated_when_inlined
def before_costly_operation() -> None:
    """Little would fuse into its operands, so a graph is best ended here."""
    global _backward_pass
    if _graph.costly_operations >= COSTLY_OPERATIONS_PER_GRAPH:
        flush()
    _graph.costly_operations += 1
    current = torch._C._current_graph_task_id()
    if current not in (-1, _backward_pass):
        _backward_pass = current
        torch.autograd.Variable._execution_engine.queue_callback(flush)


@_repeated_when_inlined
def before_product() -> None:
    if _graph.appends:
        flush()
    before_costly_operation()


@_repeated_when_inlined
def before_appending() -> None:
    """A cache that grows has a new shape in each step. In a small graph, it is quick to plan."""
    if not _graph.appends:
        flush()
    _graph.appends = True


def before_upload(size: int) -> None:
    if _graph.uploaded_bytes > ag.default_device().memory_bytes * UPLOAD_SHARE:
        flush()
    _graph.uploaded_bytes += size
