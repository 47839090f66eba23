"""Makes scripts that say "cuda" run on anygpu. Only `anygpu run` and anygpu.compat do this.

PyTorch's own modules still see that there is no CUDA, so they never call into it.
"""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext

import anygpu as ag
from anygpu._front_ends import say_once
from anygpu.torch import _device, _generators, _storage_methods
from anygpu.torch._storage import DEVICE, NAME

Function = Callable[..., Any]

FUNCTIONS = """
    current_device current_stream default_stream device device_count empty_cache
    get_device_capability get_device_name get_device_properties get_rng_state get_rng_state_all
    init initial_seed is_available is_bf16_supported is_current_stream_capturing is_initialized
    manual_seed manual_seed_all max_memory_allocated max_memory_reserved mem_get_info
    memory_allocated memory_reserved memory_stats reset_peak_memory_stats seed seed_all set_device
    set_rng_state set_rng_state_all stream synchronize
"""
TENSOR_TYPES = {"Float": torch.float32, "Double": torch.float64, "Half": torch.float16}
TENSOR_TYPES |= {"Long": torch.int64, "Int": torch.int32, "Byte": torch.uint8, "Bool": torch.bool}


def _announce() -> None:
    if not torch.compiler.is_compiling():
        say_once(f'"cuda" in this script means anygpu, on {ag.default_device().name}')


def _accelerator(check_available: bool = False) -> torch.device:
    """PyTorch answers the same, but the user should learn of it."""
    _announce()
    return torch.device(NAME)


def redirected(device: Any) -> Any:
    """Ours in place of a CUDA device, and any other value as it is."""
    if isinstance(device, torch.device) and device.type == "cuda":
        index = device.index
    elif isinstance(device, str) and device.partition(":")[0] == "cuda":
        index = int(device.partition(":")[2] or 0)
    else:
        return device
    _announce()
    return f"{NAME}:{index}" if index else NAME


def _is_users_call() -> bool:
    """torch.compile calls a function for the user when it folds it into a constant."""
    module = sys._getframe(2).f_globals.get("__name__", "")
    return bool(module.partition(".")[0] != "torch" or module == "torch._dynamo.variables.torch")


def _to_ours(
    tensor: torch.Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> Any:
    name = f"cuda:{device or 0}" if device is None or isinstance(device, int) else device
    return tensor.to(redirected(name), non_blocking=non_blocking, **options)


class _TensorType:
    """Stands in for torch.cuda.FloatTensor and the like."""

    def __init__(self, name: str, dtype: torch.dtype) -> None:
        self._on_cpu, self.dtype = getattr(torch, name), dtype

    def __call__(self, *args: Any) -> torch.Tensor:
        return _to_ours(self._on_cpu(*args))

    def __instancecheck__(self, value: Any) -> bool:
        is_ours = isinstance(value, torch.Tensor) and value.device == DEVICE
        return is_ours and value.dtype is self.dtype


_IS_CUDA = torch.Tensor.is_cuda.__get__


class _Redirection(TorchFunctionMode):
    def __torch_function__(
        self, function: Function, _: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.cuda:
            return _to_ours(*args, **kwargs)
        if function is torch.Tensor.to:
            args = [redirected(each) for each in args]
        elif function is torch.Tensor.type and len(args) > 1 and isinstance(args[1], _TensorType):
            return _to_ours(args[0]).to(args[1].dtype)
        elif function == _IS_CUDA and not torch.compiler.is_compiling() and _is_users_call():
            return not args[0].is_cpu and not args[0].is_meta
        if "device" in kwargs and function is not torch.device:
            kwargs = {**kwargs, "device": redirected(kwargs["device"])}
        if kwargs.get("pin_memory"):  # uploads copy from any memory
            kwargs = {**kwargs, "pin_memory": False}
        return function(*args, **kwargs)


def _for_users(original: Function, ours: Function) -> Function:
    @functools.wraps(original, updated=())
    def either(*args: Any, **kwargs: Any) -> Any:
        return (ours if _is_users_call() else original)(*args, **kwargs)

    return either


def _redirect_argument(
    owner: Any, name: str, place: int, keyword: str, default: Any = None
) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            return original(*args[:place], redirected(args[place]), *args[place + 1 :], **kwargs)
        return original(*args, **{**kwargs, keyword: redirected(kwargs.get(keyword, default))})

    setattr(owner, name, call)


def _without_nccl(initialize: Function) -> Function:
    @functools.wraps(initialize)
    def with_gloo(backend: Any = None, *args: Any, device_id: Any = None, **kwargs: Any) -> Any:
        if device_id is not None:
            _device.set_device(device_id)
        return initialize("gloo" if "nccl" in str(backend) else backend, *args, **kwargs)

    return with_gloo


def _in_every_thread(bootstrap: Function) -> Function:
    def redirecting(thread: threading.Thread) -> None:
        with _Redirection():
            bootstrap(thread)

    return redirecting


def _refuse_cuda() -> None:
    raise RuntimeError(
        "this call needs CUDA itself, which anygpu does not stand in for. docs/pytorch.md lists "
        "the functions of torch.cuda that work"
    )


def _redirect() -> None:
    has_cuda = torch.cuda.is_available()
    for module in torch.cuda, torch.cuda.random, torch.cuda.memory:
        if not has_cuda:
            module._lazy_init = _refuse_cuda
        for name in vars(module).keys() & FUNCTIONS.split():
            setattr(module, name, _for_users(getattr(module, name), getattr(_device, name)))
    accelerator = torch.accelerator.current_accelerator
    torch.accelerator.current_accelerator = _for_users(accelerator, _accelerator)
    torch.cuda.Event, torch.cuda.Stream = _device.Event, _device.Stream
    for name, dtype in TENSOR_TYPES.items():
        setattr(torch.cuda, f"{name}Tensor", _TensorType(f"{name}Tensor", dtype))
    _redirect_argument(torch.autocast, "__init__", 1, "device_type")
    _redirect_argument(torch.amp.GradScaler, "__init__", 1, "device", "cuda")
    _redirect_argument(torch.amp, "custom_fwd", 1, "device_type")
    _redirect_argument(torch.amp, "custom_bwd", 1, "device_type")
    _redirect_argument(DeviceContext, "__init__", 1, "device")
    _redirect_argument(type(_generators.Generator), "__call__", 1, "device", "cpu")
    _storage_methods.restores_cuda_storages = True
    if torch.distributed.is_available():
        torch.distributed.init_process_group = _without_nccl(torch.distributed.init_process_group)
    _Redirection().__enter__()
    bootstrap = vars(threading.Thread)["_bootstrap_inner"]
    setattr(threading.Thread, "_bootstrap_inner", _in_every_thread(bootstrap))  # noqa: B010


_redirect()
