"""Replaces the functions of PyTorch that need an allocator, which Python cannot register."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from anygpu.torch import _device, _layouts, _storage
from anygpu.torch._storage import DEVICE

_new_storage = torch.UntypedStorage.__new__
_new_like = torch.UntypedStorage.new
_write, _read = torch.UntypedStorage._write_file, torch.UntypedStorage._set_from_file

restores_cuda_storages = False  # even where PyTorch has a CUDA device


def _new(cls: type, *args: Any, device: Any = None, **kwargs: Any) -> torch.UntypedStorage:
    if device is None or torch.device(device).type != DEVICE.type:
        return _new_storage(cls, *args, **kwargs, **({} if device is None else {"device": device}))
    _device.check_index(device)
    size = args[0] if args else kwargs.get("size", 0)
    if not isinstance(size, int):
        return torch.tensor(size, dtype=torch.uint8, device=DEVICE).untyped_storage()
    return _storage.empty(_layouts.dense((size,)), torch.uint8).untyped_storage()


def _refusing(name: str) -> Callable[..., Any]:
    """These methods would follow the storage's made-up address."""
    original = getattr(torch.UntypedStorage, name)

    @functools.wraps(original)
    def checked(storage: torch.UntypedStorage, *args: Any, **kwargs: Any) -> Any:
        if storage.device.type == DEVICE.type:
            raise NotImplementedError(
                f"a storage on anygpu has no {name}. Move the tensor to the CPU first"
            )
        return original(storage, *args, **kwargs)

    return checked


def _write_file(storage: torch.UntypedStorage, *args: Any) -> None:
    _write(storage.cpu() if storage.device.type == DEVICE.type else storage, *args)


def _set_from_file(storage: torch.UntypedStorage, *args: Any) -> Any:
    if storage.device.type != DEVICE.type:
        return _read(storage, *args)
    return storage.copy_(_read(torch.UntypedStorage(storage.nbytes()), *args))


def _restore_cuda_storage(storage: torch.UntypedStorage, location: str) -> Any:
    """A file that was saved on CUDA loads on anygpu, where PyTorch has no CUDA device."""
    is_ours = location.startswith("cuda") and (
        restores_cuda_storages or not torch.cuda.is_available()
    )
    return storage.to(device=DEVICE) if is_ours else None


torch.UntypedStorage.__new__ = staticmethod(_new)
torch.UntypedStorage.new = lambda self: (
    _new(type(self), device=DEVICE) if self.device.type == DEVICE.type else _new_like(self)
)
torch.UntypedStorage._write_file, torch.UntypedStorage._set_from_file = _write_file, _set_from_file
for _name in ("resize_", "_byteswap", "_share_fd_cpu_", "_share_filename_cpu_"):
    setattr(torch.UntypedStorage, _name, _refusing(_name))
torch.serialization.register_package(15, lambda storage: None, _restore_cuda_storage)

# Uploads read any memory, so all that remains of pinning is its copy.
torch.Tensor.pin_memory = lambda self, device=None: self.clone()
