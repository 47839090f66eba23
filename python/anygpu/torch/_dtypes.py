"""PyTorch's element types, and its rules of type promotion."""

import math
from collections.abc import Iterable
from typing import Any

import torch

import anygpu as ag
from anygpu._dtypes import ALL


class _Table(dict[torch.dtype, ag.DType]):
    def __missing__(self, dtype: torch.dtype) -> ag.DType:
        raise NotImplementedError(
            f"anygpu has no {dtype}. Use a wider type, or keep this tensor on the CPU"
        )


OURS = _Table({getattr(torch, each.name): each for each in ALL})
THEIRS = {ours: theirs for theirs, ours in OURS.items()}


def _rank(dtype: torch.dtype) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype != torch.bool)


def _of_number(number: complex) -> torch.dtype:
    if isinstance(number, int):
        return torch.bool if isinstance(number, bool) else torch.int64
    return torch.get_default_dtype() if isinstance(number, float) else torch.complex64


def promoted(operands: Iterable[Any]) -> torch.dtype:
    """Within a kind, tensors with axes decide, then those without, and then numbers."""
    found: list[torch.dtype | None] = [None, None, None]
    for each in operands:
        if isinstance(each, torch.Tensor):
            priority, dtype = 0 if each.ndim else 1, each.dtype
        elif isinstance(each, int | float | complex):
            priority, dtype = 2, _of_number(each)
        else:
            continue
        known = found[priority]
        found[priority] = dtype if known in (None, dtype) else torch.promote_types(known, dtype)
    return max(filter(None, found), key=_rank)


def as_number(number: Any, dtype: ag.DType) -> Any:
    """A Python number for arithmetic in `dtype`. Integers wrap around, as they do in PyTorch."""
    if dtype.kind == "c":
        return number if isinstance(number, complex) else float(number)
    if dtype.kind == "f":
        return float(number)
    if dtype.kind == "b":
        return bool(number)
    span = 1 << 8 * dtype.itemsize
    least = 0 if dtype.kind == "u" else -span // 2
    return (int(number) - least) % span + least


def as_element(number: Any, dtype: ag.DType) -> Any:
    """A Python number to store in `dtype`, where it must fit. Only unsigned types wrap around."""
    if isinstance(number, complex) and number.imag == 0:
        number = number.real
    if dtype.kind == "c" or isinstance(number, complex):
        fits = dtype.kind in "cb"
    elif dtype.kind == "f":
        fits = abs(number) <= ag.finfo(dtype).max or not math.isfinite(number)
    else:
        most = math.inf if dtype.kind == "b" else ag.iinfo(dtype).max
        fits = dtype.kind == "b" or -most - (dtype.kind == "i") <= number <= most
    if not fits:
        raise RuntimeError(f"value cannot be converted to type {dtype} without overflow")
    return as_number(number, dtype)


def widened(x: ag.Array) -> ag.Array:
    """16-bit floats compute in float32, and are rounded once at the end."""
    return ag.astype(x, ag.float32) if x.dtype is ag.bfloat16 or x.dtype is ag.float16 else x


def cast(x: ag.Array, dtype: ag.DType) -> ag.Array:
    return x if x.dtype is dtype else ag.astype(x, dtype)


def same_dtype(*arrays: ag.Array | None) -> None:
    dtypes = list(dict.fromkeys(THEIRS[x.dtype] for x in arrays if x is not None))
    if len(dtypes) > 1:
        raise RuntimeError(
            f"the operands must have the same dtype, but got {dtypes[0]} and {dtypes[1]}. "
            "Convert one with .to(), or use torch.autocast"
        )
