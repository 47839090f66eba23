"""Between PyTorch's tensors and anygpu's arrays.

A tensor is a plain torch.Tensor, whose storage has a made-up address that names a `Memory`. So
PyTorch tracks views and aliases itself.
"""

import warnings

import torch

import anygpu as ag
from anygpu._core import private
from anygpu._core import torch as native
from anygpu.torch import _layouts, _memory
from anygpu.torch._dtypes import OURS, THEIRS, cast
from anygpu.torch._layouts import Layout
from anygpu.torch._memory import Arrangement, Memory

NAME = "anygpu"
DEVICE = torch.device(NAME, 0)

# Operations that touch only sizes and strides can run their CPU kernels on our tensors.
AS_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_set = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed

native.set_library(torch)


def layout_of(tensor: torch.Tensor) -> Layout:
    return Layout(tensor.shape, tensor.stride(), tensor.storage_offset())


def memory_in(storage: torch.UntypedStorage) -> Memory:
    return native.memory_at(storage.data_ptr())


def memory_of(tensor: torch.Tensor) -> Memory:
    return native.memory_at(tensor.untyped_storage().data_ptr())


def new_storage(memory: Memory) -> torch.UntypedStorage:
    size = memory.arrangement.size() * memory.arrangement.dtype.itemsize
    storage = torch._C._construct_storage_from_data_pointer(memory.address, DEVICE, size)
    storage.anygpu_memory = memory  # which keeps it alive
    return storage


def tensor_on(storage: torch.UntypedStorage, layout: Layout, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    _set(AS_ON_CPU, tensor, storage, layout.offset, layout.shape, layout.strides)
    return tensor


def empty(layout: Layout, dtype: torch.dtype) -> torch.Tensor:
    memory = Memory(_memory.covering(layout, _layouts.extent(layout), dtype))
    return tensor_on(new_storage(memory), layout, dtype)


def new_tensor(
    array: ag.Array, layout: Layout | None = None, channels_last: bool = False
) -> torch.Tensor:
    """A tensor with the array's value. The layout must be dense, and is row-major by default."""
    layout, dtype = layout or _layouts.dense(array.shape), THEIRS[array.dtype]
    memory = Memory(Arrangement(layout, dtype))
    _memory.hold(memory, array, channels_last)
    return tensor_on(new_storage(memory), layout, dtype)


def is_channels_last(tensor: torch.Tensor) -> bool:
    """Whether it is an image that is stored channels-last behind row-major strides."""
    if tensor.is_cpu:
        return False
    layout, _, is_stored_so = memory_of(tensor).arrangement
    return bool(is_stored_so and tensor.stride() == layout.strides)


def converted(array: ag.Array, dtype: torch.dtype) -> ag.Array:
    if array.dtype.kind == "c" and not (dtype.is_complex or dtype is torch.bool):
        warnings.warn("Casting complex values to real discards the imaginary part", stacklevel=2)
        array = array.real
    return cast(array, OURS[dtype])


def _with_flags(array: ag.Array, tensor: torch.Tensor) -> ag.Array:
    """PyTorch's conjugate is a view with a flag, and the imaginary part of that has another."""
    array = ag.conj(array) if tensor.is_conj() else array
    return -array if tensor.is_neg() else array


def _indices(layout: Layout) -> ag.Array:
    """The index in the storage of each element, for a view that no slicing describes."""
    indices = ag.full((), layout.offset, ag.int32)
    for size, stride in zip(layout.shape, layout.strides, strict=True):
        indices = indices[..., None] + ag.arange(size, dtype=ag.int32) * stride
    return indices


def _size_for(memory: Memory, layout: Layout) -> int:
    size: int = memory.arrangement.size()
    if _layouts.extent(layout) > size:
        raise RuntimeError(f"a tensor of shape {layout.shape} reaches beyond its storage")
    return size


def read(tensor: torch.Tensor) -> ag.Array:
    """The tensor's present value. As on CUDA, a CPU tensor without axes counts as a number."""
    if tensor.is_cpu:
        if tensor.ndim > 0:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f'{DEVICE} and cpu. Move the other one with .to("{NAME}")'
            )
        return ag.full((), tensor.item(), OURS[tensor.dtype])
    layout = layout_of(tensor)
    if 0 in layout.shape:
        return ag.zeros(layout.shape, OURS[tensor.dtype])
    memory = _memory.with_dtype(memory_of(tensor), tensor.dtype, layout)
    return _with_flags(_read_view(memory, layout), tensor)


def _read_view(memory: Memory, layout: Layout) -> ag.Array:
    if layout == memory.arrangement.layout:
        return _memory.value(memory)
    size = _size_for(memory, layout)
    slicing = _layouts.slicing(size, layout)
    if slicing is None:
        return _memory.in_frame(memory, (size,))[_indices(layout)]
    frame, index, axes = slicing
    x = _memory.in_frame(memory, frame)
    if index is not None:
        x = x[index]
    if list(axes) != sorted(axes):
        x = ag.permute_dims(x, _layouts.inverse(axes))
    if len(axes) < len(layout.shape):
        x = private.reshape(x, [n if axis in axes else 1 for axis, n in enumerate(layout.shape)])
    return x if x.shape == layout.shape else ag.broadcast_to(x, layout.shape)


def write(tensor: torch.Tensor, array: ag.Array, channels_last: bool = False) -> None:
    """Gives the tensor, and so all that alias it, a new value. That is cast and broadcast."""
    if tensor.is_cpu:
        raise RuntimeError(f"a result on {DEVICE} cannot be stored in a tensor on the CPU")
    layout = layout_of(tensor)
    array = _with_flags(converted(array, tensor.dtype), tensor)
    if array.shape != layout.shape:
        array = ag.broadcast_to(array, layout.shape)
    if 0 in layout.shape:
        return
    memory = memory_of(tensor)
    typed = _memory.with_dtype(memory, tensor.dtype, layout)
    _write_view(typed, layout, array, channels_last)
    _memory.write_back(typed, memory)


def _write_view(memory: Memory, layout: Layout, array: ag.Array, channels_last: bool) -> None:
    if layout == memory.arrangement.layout:
        _memory.hold(memory, array, channels_last or memory.arrangement.is_channels_last)
        return
    size = _size_for(memory, layout)
    slicing = _layouts.slicing(size, layout)
    if slicing is None:
        frame = ag.copy(_memory.in_frame(memory, (size,)))
        frame[_indices(layout)] = array
    else:
        part = array[
            tuple(slice(None) if axis in slicing.axes else -1 for axis in range(array.ndim))
        ]
        frame = ag.permute_dims(part, [sorted(slicing.axes).index(axis) for axis in slicing.axes])
        if slicing.key is not None:
            part, frame = frame, ag.copy(_memory.in_frame(memory, slicing.frame))
            frame[slicing.key] = part
    _memory.hold_frame(memory, frame)


def grown(storage: torch.UntypedStorage, size: int) -> torch.UntypedStorage:
    """A storage of at least `size` bytes. It shares the old one's Memory with its aliases."""
    if size <= storage.nbytes():
        return storage
    memory = memory_in(storage)
    dtype = memory.arrangement.dtype
    count, present = -(-size // dtype.itemsize), memory.arrangement.size()
    if count > present:
        old = None if memory.stored is None else _memory.in_frame(memory, (present,))
        memory.arrangement, memory.stored = Arrangement(_layouts.dense((count,)), dtype), None
        if old is not None:
            _memory.hold(memory, ag.pad(old, [(0, count - present)]), False)
    return new_storage(memory)
