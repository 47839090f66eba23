"""Collectives for DistributedDataParallel. Tensors visit the host, and go through Gloo."""

import os
import warnings
from typing import Any

import torch
from torch.utils import _pytree as pytree

from anygpu.torch import _schemas
from anygpu.torch._dispatch import implement, operators
from anygpu.torch._storage import NAME

# Each puts its results into its first argument.
COLLECTIVES = """
    _allgather_base_ _reduce_scatter_base_ allgather_ allgather_coalesced_
    allgather_into_tensor_coalesced_ allreduce_ allreduce_coalesced_ alltoall_ alltoall_base_
    barrier broadcast_ gather_ reduce_ reduce_scatter_ reduce_scatter_tensor_coalesced_ scatter_
"""


def _through_the_host(op: _schemas.Op) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        on_host = pytree.tree_map_only(torch.Tensor, lambda x: x.detach().cpu(), args)
        returned = op(*on_host, **kwargs)
        work = returned[-1] if isinstance(returned, tuple) else returned
        torch.distributed.Work.unbox(work).wait()
        for target, result in zip(*map(pytree.tree_leaves, (args[0], on_host[0])), strict=True):
            target.detach().copy_(result)
        return (args[0], work) if isinstance(returned, tuple) else work

    return call


if torch.distributed.is_available():
    _LIBRARY = torch.library.Library("c10d", "IMPL")
    torch.distributed.Backend.default_device_backend_map[NAME] = "gloo"
    os.environ["PYTORCH_DDP_USE_SIDE_STREAM"] = "0"  # there is only one stream
    # PyTorch warns that these replace its own, which would look for a process group of our type.
    with warnings.catch_warnings(action="ignore"):
        for _op in operators(COLLECTIVES, "c10d"):
            implement(_op, _through_the_host(_op), library=_LIBRARY)
