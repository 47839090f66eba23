"""An operator's arguments as arrays, and its results as tensors with PyTorch's strides."""

import enum
from collections.abc import Sequence
from typing import Any

import torch

import anygpu as ag
from anygpu.torch import _layouts, _storage
from anygpu.torch._dtypes import OURS
from anygpu.torch._layouts import Layout, Shape


class Format(enum.Enum):
    """How a rule's results are laid out."""

    CONTIGUOUS = enum.auto()
    PRESERVED = enum.auto()  # like the operands, as for an element-wise operation
    SUGGESTED = enum.auto()  # channels_last if an operand is
    IMAGES = enum.auto()  # the same, and stored channels-last in any case


def to_arrays(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _storage.read(value)
    if type(value) is list:
        return [to_arrays(each) for each in value]
    return OURS[value] if isinstance(value, torch.dtype) else value


def tensors_in(arguments: Sequence[Any]) -> list[torch.Tensor]:
    found = []
    for each in arguments:
        if isinstance(each, torch.Tensor):
            found.append(each)
        elif type(each) is list:
            found += tensors_in(each)
    return found


def _suggests_channels_last(tensor: torch.Tensor) -> bool:
    order = _layouts.order_of(_storage.layout_of(tensor))
    return tensor.ndim in (4, 5) and order == _layouts.channels_last(tensor.ndim)


def _layout_for(shape: Shape, operands: list[torch.Tensor], format: Format) -> Layout | None:
    if format is Format.PRESERVED and not all(each.is_contiguous() for each in operands):
        layouts = tuple(_storage.layout_of(each) for each in operands if each.ndim <= len(shape))
        return _layouts.elementwise(shape, layouts)
    if format in (Format.SUGGESTED, Format.IMAGES) and len(shape) in (4, 5):
        is_suggested = any(map(_suggests_channels_last, operands))
        return _layouts.dense(shape, _layouts.channels_last(len(shape))) if is_suggested else None
    return None


def _inherits_channels_last(rank: int, operands: list[torch.Tensor]) -> bool:
    return rank > 2 and any(x.ndim == rank and _storage.is_channels_last(x) for x in operands)


def to_tensors(
    result: Any, arguments: Sequence[Any] = (), format: Format = Format.CONTIGUOUS
) -> Any:
    if not isinstance(result, ag.Array):
        is_several = isinstance(result, tuple | list)
        return tuple(to_tensors(x, arguments, format) for x in result) if is_several else result
    if format is Format.CONTIGUOUS:
        return _storage.new_tensor(result)
    operands = tensors_in(arguments)
    channels_last = format is Format.IMAGES or _inherits_channels_last(result.ndim, operands)
    return _storage.new_tensor(result, _layout_for(result.shape, operands, format), channels_last)
