"""The operators that allocate, view, resize and copy tensors."""

import functools
from typing import Any

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _device, _evaluation, _layouts, _storage
from anygpu.torch._dispatch import KEY, LIBRARY, check_is_writable, implement, kernel, operators
from anygpu.torch._dtypes import OURS, as_element
from anygpu.torch._layouts import Layout
from anygpu.torch._storage import AS_ON_CPU, DEVICE, read, write

aten = torch.ops.aten


def _as_on_cpu(op: Any) -> None:
    redispatch = op._handle.redispatch_boxed
    implement(op, functools.partial(redispatch, AS_ON_CPU))


for _op in operators(
    "view as_strided _reshape_alias unfold is_set_to view_as_real view_as_complex"
):
    _as_on_cpu(_op)


def _may_share_data(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Module.to() then keeps its Parameter objects, so tied weights stay tied."""
    are_dense = all(x.layout is torch.strided and not x.is_quantized for x in (a, b))
    are_plain = not any(torch._C._dispatch_keys(x).has(torch._C.DispatchKey.Python) for x in (a, b))
    if not (are_dense and are_plain):
        return bool(torch._C._dispatch_keys(a) == torch._C._dispatch_keys(b))
    return all(x.is_cpu or x.device == DEVICE for x in (a, b))


for _key in (KEY, f"Autograd{KEY}"):
    implement(aten._has_compatible_shallow_copy_type.default, _may_share_data, _key)


def _allocate(layout: Layout, dtype: Any, kind: Any, device: Any, pin_memory: Any) -> torch.Tensor:
    dtype = dtype or torch.get_default_dtype()
    _device.check_index(device)
    if kind not in (None, torch.strided) or pin_memory:
        raise RuntimeError("tensors on anygpu are dense, and only those on the CPU can be pinned")
    if min(layout.shape, default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: {layout.shape}")
    size, limit = _layouts.extent(layout) * OURS[dtype].itemsize, ag.default_device().memory_bytes
    if size > limit:
        raise MemoryError(f"a tensor of {size} bytes is larger than the device's {limit}")
    return _storage.empty(layout, dtype)


def _formatted(shape: Any, memory_format: Any) -> Layout:
    if memory_format not in (torch.channels_last, torch.channels_last_3d):
        return _layouts.dense(tuple(shape))
    rank = 4 if memory_format == torch.channels_last else 5
    if len(shape) != rank:
        raise RuntimeError(f"required rank {rank} tensor to use {memory_format} format")
    return _layouts.dense(tuple(shape), _layouts.channels_last(rank))


@kernel("empty.memory_format")
def empty(size: Any, dtype: Any, kind: Any, device: Any, pin: Any, memory_format: Any) -> Any:
    return _allocate(_formatted(size, memory_format), dtype, kind, device, pin)


@kernel("empty_strided")
def empty_strided(size: Any, stride: Any, *options: Any) -> torch.Tensor:
    return _allocate(Layout(tuple(size), tuple(stride)), *options)


@kernel("_efficientzerotensor")
def zeros(size: Any, *options: Any) -> torch.Tensor:
    return _allocate(_layouts.dense(tuple(size)), *options)


@kernel("set_.source_Storage_storage_offset")
def set_storage(tensor: torch.Tensor, storage: Any, offset: int, size: Any, stride: Any) -> Any:
    if storage.device != DEVICE:
        raise RuntimeError(f"cannot give a tensor on {DEVICE} a storage on {storage.device}")
    layout = Layout(tuple(size), tuple(stride) or _layouts.dense(tuple(size)).strides, offset)
    storage = _storage.grown(storage, _layouts.extent(layout) * tensor.itemsize)
    op = aten.set_.source_Storage_storage_offset
    return op.redispatch(AS_ON_CPU, tensor, storage, offset, layout.shape, layout.strides)


@kernel("set_.source_Storage")
def set_whole_storage(tensor: torch.Tensor, storage: Any) -> Any:
    return set_storage(tensor, storage, 0, [storage.nbytes() // tensor.itemsize], [1])


@kernel("set_.source_Tensor")
def set_tensor(tensor: torch.Tensor, source: torch.Tensor) -> Any:
    storage = source.untyped_storage()
    return set_storage(tensor, storage, source.storage_offset(), source.shape, source.stride())


@kernel("set_")
def set_empty(tensor: torch.Tensor) -> Any:
    return set_tensor(tensor, _storage.empty(_layouts.dense((0,)), tensor.dtype))


@kernel("resize_")
def resize(tensor: torch.Tensor, size: Any, memory_format: Any) -> Any:
    if tensor.shape == tuple(size) and memory_format is None:
        return tensor
    shape, strides, _ = _formatted(size, memory_format)
    return set_storage(tensor, tensor.untyped_storage(), tensor.storage_offset(), shape, strides)


def _bytes_of(host: torch.Tensor) -> Any:
    """Of a CPU tensor whose layout is dense, in the order of their addresses."""
    return host.as_strided([host.numel()], [1]).view(torch.uint8).numpy()


def upload(host: torch.Tensor) -> ag.Array:
    if host.numel() == 0:
        return ag.zeros(host.shape, OURS[host.dtype])
    if host.numel() == 1:
        return ag.full(host.shape, host.item(), OURS[host.dtype])
    _evaluation.before_upload(host.nbytes)
    host = host.detach().resolve_conj().resolve_neg()
    order = _layouts.order_of(_storage.layout_of(host)) or tuple(range(host.ndim))
    ordered = host.permute(order).contiguous()
    array = private.from_buffer(
        _bytes_of(ordered), ordered.shape, OURS[host.dtype], ag.default_device()
    )
    return ag.permute_dims(array, _layouts.inverse(order))


def download(tensor: torch.Tensor) -> torch.Tensor:
    _evaluation.flush()
    host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    if host.numel() > 0:
        private.read_into(read(tensor), _bytes_of(host))
    return host


@kernel("_copy_from")
def copy_from(source: torch.Tensor, target: torch.Tensor, non_blocking: bool) -> torch.Tensor:
    if target.device != DEVICE:
        return target.copy_(download(source))
    check_is_writable(target)
    if source.device == DEVICE:
        write(target, read(source), _storage.is_channels_last(source))
    else:  # the host converts, so a device without float64 can take such a tensor as floats
        write(target, upload(source.to("cpu", target.dtype)))
    return target


# PyTorch would resolve a conjugate target into a temporary, because the schema calls it an input.
for _key in ("Conjugate", "Negative"):
    LIBRARY.impl("_copy_from", torch.library.fallthrough_kernel, _key)


@kernel("_copy_from_and_resize")
def copy_from_and_resize(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return copy_from(source, target.resize_(source.shape), False)


def _layout_of_copy(tensor: torch.Tensor, memory_format: Any) -> Layout:
    if memory_format not in (None, torch.preserve_format):
        return _formatted(tensor.shape, memory_format)
    layout = Layout(tensor.shape, tensor.stride())
    return layout if _layouts.is_dense(layout) else _layouts.elementwise(tensor.shape, (layout,))


@kernel("clone")
def clone(tensor: torch.Tensor, memory_format: Any, dtype: Any = None) -> torch.Tensor:
    array = _storage.converted(read(tensor), dtype or tensor.dtype)
    layout = _layout_of_copy(tensor, memory_format)
    return _storage.new_tensor(array, layout, _storage.is_channels_last(tensor))


kernel("_lazy_clone")(lambda tensor: clone(tensor, None))


@kernel("_to_copy")
def to_copy(
    tensor: torch.Tensor, dtype: Any, kind: Any, device: Any, pin: Any, _: bool, memory_format: Any
) -> torch.Tensor:
    """Every copy is complete when its result is read, so `non_blocking` changes nothing."""
    device, dtype = device or tensor.device, dtype or tensor.dtype
    if kind not in (None, torch.strided):
        raise NotImplementedError(f"tensors on anygpu cannot be converted to {kind}")
    if device.type == tensor.device.type:
        _device.check_index(device)
        return clone(tensor, memory_format, dtype)
    shape, strides, _offset = _layout_of_copy(tensor, memory_format)
    target = torch.empty_strided(shape, strides, dtype=dtype, device=device)
    return target if target.is_meta else copy_from(tensor, target, False)


@kernel("_local_scalar_dense")
def item(tensor: torch.Tensor) -> Any:
    _evaluation.flush()
    return read(tensor).item()


@kernel("fill_.Scalar fill_.Tensor")
def fill(tensor: torch.Tensor, value: Any) -> torch.Tensor:
    dtype = OURS[tensor.dtype]
    if not isinstance(value, torch.Tensor):
        write(tensor, ag.full(tensor.shape, as_element(value, dtype), dtype))
    elif value.ndim == 0:
        write(tensor, read(value))
    else:
        raise RuntimeError(f"fill_ only supports 0-dimension value tensor, not {value.ndim}")
    return tensor


@kernel("zero_")
def zero(tensor: torch.Tensor) -> torch.Tensor:
    write(tensor, ag.zeros(tensor.shape, OURS[tensor.dtype]))
    return tensor


@kernel("record_stream")
def record_stream(tensor: torch.Tensor, stream: Any) -> None:
    """Memory is reused only in the order of the device's one queue."""
