"""Makes the device known to PyTorch."""

import importlib
import os
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils import backend_registration

from anygpu.torch._releases import check_release

check_release(torch.__version__)
if (_taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
    raise ImportError(
        f'PyTorch has room for one added device, and "{_taken}" has taken it. Import anygpu.torch '
        "in a process of its own"
    )
# Our modules name the device, so this comes before their imports.
torch.utils.rename_privateuse1_backend("anygpu")

from anygpu.torch import _device, _evaluation, _generators  # noqa: E402

backend_registration._setup_privateuseone_for_python_backend("anygpu", _device)
# nn.Transformer and nn.MultiheadAttention take fast paths on the device of this name. Those need
# nested tensors, which we lack, and the ordinary path has the fused attention too.
backend_registration._privateuse1_backend_name = "privateuseone"
# PyTorch's own versions would ask an allocator or a stream, which Python cannot register.
_ACCELERATOR_FUNCTIONS = """
    empty_cache get_memory_info max_memory_allocated max_memory_reserved memory_allocated
    memory_reserved memory_stats reset_peak_memory_stats synchronize
"""
for _name in _ACCELERATOR_FUNCTIONS.split():
    setattr(torch.accelerator, _name, getattr(_device, _name))
torch.accelerator.set_device_index = _device.set_device
# transformers would look for prebuilt kernels, and fails on a device that it does not know.
os.environ.setdefault("USE_HUB_KERNELS", "0")
torch.Generator = _generators.Generator
register_optimizer_step_post_hook(_evaluation.flush)
for _name in ("_storage_methods", "_ops", "_fallback", "_autocast", "_distributed"):
    importlib.import_module(f"anygpu.torch.{_name}")

# The compiler takes seconds to import, so ours is loaded only when torch.compile needs a back end.
_inductor = torch._TorchCompileInductorWrapper.__call__
_look_up_backend = torch._TorchCompileWrapper.__init__


def _default_backend(wrapper: Any, graph: Any, examples: Any, **options: Any) -> Any:
    from anygpu.torch import _compile

    if _compile.has_our_tensors(graph):
        return _compile.backend(graph, examples)
    return _inductor(wrapper, graph, examples, **options)


def _named_backend(*args: Any, **kwargs: Any) -> None:
    importlib.import_module("anygpu.torch._compile")
    _look_up_backend(*args, **kwargs)


torch._TorchCompileInductorWrapper.__call__ = _default_backend
torch._TorchCompileWrapper.__init__ = _named_backend
