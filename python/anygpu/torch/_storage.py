"""Between PyTorch's tensors and anygpu's arrays.

A tensor is a plain torch.Tensor, whose storage has a made-up address and carries a `Memory`. So
PyTorch tracks views and aliases itself. Arrays are treated as values here: a write to a tensor
gives its Memory a new array, and the engine reuses the old one's buffer where it can.
"""

import itertools
import math
from typing import NamedTuple

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _layouts
from anygpu.torch._dtypes import OURS, THEIRS, cast
from anygpu.torch._layouts import Layout, Shape

NAME = "anygpu"
DEVICE = torch.device(NAME, 0)

# Operations that touch only sizes and strides can run their CPU kernels on our tensors.
AS_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_set = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed

# Libraries compare addresses to find shared weights, so each storage gets a range of its own.
_ADDRESS_BITS = 34  # enough for the largest array
_serial_numbers = itertools.count()


class Arrangement(NamedTuple):
    """How a storage's content lies in an array: as a tensor that covers the whole storage."""

    layout: Layout
    dtype: torch.dtype
    is_channels_last: bool = False  # as convolutions want their images, despite row-major strides

    def order(self) -> _layouts.Order | None:
        if self.is_channels_last:
            return _layouts.channels_last(len(self.layout.shape))
        return _layouts.order_of(self.layout)


class Memory:
    """A storage's content."""

    __slots__ = "__weakref__", "arrangement", "stored"

    def __init__(self, arrangement: Arrangement, stored: ag.Array | None = None) -> None:
        self.arrangement = arrangement
        self.stored = stored  # with the axes in their order in memory; None until it is written

    @property
    def layout(self) -> Layout:
        return self.arrangement.layout

    def hold(self, array: ag.Array, channels_last: bool) -> None:
        layout, dtype, _ = self.arrangement
        is_row_major = _layouts.order_of(layout) is None
        self.arrangement = Arrangement(
            layout, dtype, channels_last and is_row_major and array.ndim > 2
        )
        order = self.arrangement.order()
        # The copy is lazy. It decides the order in memory, and lets go of a view's larger base.
        self.stored = ag.copy(array if order is None else ag.permute_dims(array, order))
        _evaluation.add(self)

    def value(self) -> ag.Array:
        if self.stored is None:
            return ag.zeros(self.layout.shape, OURS[self.arrangement.dtype])
        order = self.arrangement.order()
        return ag.permute_dims(self.stored, _layouts.inverse(order)) if order else self.stored

    def value_as_stored(self) -> ag.Array:
        if self.stored is not None:
            return self.stored
        order = self.arrangement.order()
        return ag.permute_dims(self.value(), order) if order else self.value()

    def in_frame(self, frame: Shape) -> ag.Array:
        """The elements in the order of their addresses."""
        order = _layouts.order_of(self.layout)
        x = self.value() if order is None else ag.permute_dims(self.value(), order)
        return x if x.shape == frame else private.reshape(x, frame)

    def hold_frame(self, frame: ag.Array) -> None:
        order = _layouts.order_of(self.layout) or tuple(range(len(self.layout.shape)))
        x = private.reshape(frame, [self.layout.shape[axis] for axis in order])
        self.hold(ag.permute_dims(x, _layouts.inverse(order)), self.arrangement.is_channels_last)

    def reinterpret(self, dtype: torch.dtype, wanted: Layout) -> None:
        """Takes the same bytes as elements of another type, if possible in the wanted layout."""
        size = math.prod(self.layout.shape)
        count = -(-size * self.arrangement.dtype.itemsize // dtype.itemsize)
        flat = None
        if self.stored is not None:
            _evaluation.flush()
            flat = private.reinterpreted(self.in_frame((size,)), OURS[dtype])
        self.arrangement = Arrangement(_covering(wanted, count), dtype)
        if flat is not None:
            self.hold_frame(flat)


def _covering(layout: Layout, count: int) -> Layout:
    covers = _layouts.is_dense(layout) and math.prod(layout.shape) == count
    return layout if covers else _layouts.dense((count,))


def layout_of(tensor: torch.Tensor) -> Layout:
    return Layout(tensor.shape, tensor.stride(), tensor.storage_offset())


def memory_of(tensor: torch.Tensor) -> Memory:
    memory: Memory = tensor.untyped_storage().anygpu_memory
    return memory


def new_storage(memory: Memory) -> torch.UntypedStorage:
    layout, dtype, _ = memory.arrangement
    size = math.prod(layout.shape) * dtype.itemsize
    address = (1 << 62 | next(_serial_numbers) % (1 << 28) << _ADDRESS_BITS) if size else 0
    storage = torch._C._construct_storage_from_data_pointer(address, DEVICE, size)
    storage.anygpu_memory = memory
    return storage


def tensor_on(storage: torch.UntypedStorage, layout: Layout, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    _set(AS_ON_CPU, tensor, storage, layout.offset, layout.shape, layout.strides)
    return tensor


def empty(layout: Layout, dtype: torch.dtype) -> torch.Tensor:
    memory = Memory(Arrangement(_covering(layout, _layouts.extent(layout)), dtype))
    return tensor_on(new_storage(memory), layout, dtype)


def new_tensor(
    array: ag.Array, layout: Layout | None = None, channels_last: bool = False
) -> torch.Tensor:
    """A tensor with the array's value. The layout must be dense, and is row-major by default."""
    layout, dtype = layout or _layouts.dense(array.shape), THEIRS[array.dtype]
    memory = Memory(Arrangement(layout, dtype))
    memory.hold(array, channels_last)
    return tensor_on(new_storage(memory), layout, dtype)


def is_channels_last(tensor: torch.Tensor) -> bool:
    """Whether it is an image that is stored channels-last behind row-major strides."""
    if tensor.is_cpu:
        return False
    memory = memory_of(tensor)
    return memory.arrangement.is_channels_last and tensor.stride() == memory.layout.strides


def _indices(layout: Layout) -> ag.Array:
    """The index in the storage of each element, for a view that no slicing describes."""
    indices = ag.full((), layout.offset, ag.int32)
    for size, stride in zip(layout.shape, layout.strides, strict=True):
        indices = indices[..., None] + ag.arange(size, dtype=ag.int32) * stride
    return indices


def _typed_memory(tensor: torch.Tensor, layout: Layout) -> Memory:
    memory = memory_of(tensor)
    if memory.arrangement.dtype is not tensor.dtype:
        memory.reinterpret(tensor.dtype, layout)
    return memory


def _size_for(memory: Memory, layout: Layout) -> int:
    size = math.prod(memory.layout.shape)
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
    memory = _typed_memory(tensor, layout)
    if layout == memory.layout:
        return memory.value()
    size = _size_for(memory, layout)
    slicing = _layouts.slicing(size, layout)
    if slicing is None:
        return memory.in_frame((size,))[_indices(layout)]
    frame, index, axes = slicing
    x = memory.in_frame(frame)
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
    array = cast(array, OURS[tensor.dtype])
    if array.shape != layout.shape:
        array = ag.broadcast_to(array, layout.shape)
    if 0 in layout.shape:
        return
    memory = _typed_memory(tensor, layout)
    if layout == memory.layout:
        memory.hold(array, channels_last or memory.arrangement.is_channels_last)
        return
    size = _size_for(memory, layout)
    slicing = _layouts.slicing(size, layout)
    if slicing is None:
        frame = ag.copy(memory.in_frame((size,)))
        frame[_indices(layout)] = array
    else:
        part = array[
            tuple(slice(None) if axis in slicing.axes else -1 for axis in range(array.ndim))
        ]
        frame = ag.permute_dims(part, [sorted(slicing.axes).index(axis) for axis in slicing.axes])
        if slicing.key is not None:
            part, frame = frame, ag.copy(memory.in_frame(slicing.frame))
            frame[slicing.key] = part
    memory.hold_frame(frame)


def grown(storage: torch.UntypedStorage, size: int) -> torch.UntypedStorage:
    """A storage of at least `size` bytes. It shares the old one's Memory with its aliases."""
    if size <= storage.nbytes():
        return storage
    memory: Memory = storage.anygpu_memory
    dtype = memory.arrangement.dtype
    count, present = -(-size // dtype.itemsize), math.prod(memory.layout.shape)
    if count > present:
        old = None if memory.stored is None else memory.in_frame((present,))
        memory.arrangement, memory.stored = Arrangement(_layouts.dense((count,)), dtype), None
        if old is not None:
            memory.hold(ag.pad(old, [(0, count - present)]), False)
    return new_storage(memory)
