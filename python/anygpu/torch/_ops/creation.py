"""Ranges and other patterns. PyTorch makes an empty tensor, and these fill it."""

import math
from typing import Any

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch._dispatch import kernel
from anygpu.torch._dtypes import OURS
from anygpu.torch._ops.memory import resize
from anygpu.torch._storage import new_tensor, write


def fill_out(out: torch.Tensor, array: ag.Array) -> torch.Tensor:
    if out.numel() != array.size or out.ndim == 0:
        resize(out, array.shape, None)
    write(out, ag.reshape(array, out.shape))
    return out


def _is_integral(x: torch.Tensor) -> bool:
    return not (x.dtype.is_floating_point or x.dtype.is_complex)


def _exact_floats(out: torch.Tensor) -> ag.DType:
    """The type in which to compute the steps of a range. float32 would round large integers."""
    needs_digits = out.dtype.to_real() is torch.float64 or _is_integral(out)
    return ag.float64 if needs_digits else ag.float32


def _steps(start: float, step: float, count: int, out: torch.Tensor) -> torch.Tensor:
    if not out.dtype.is_floating_point and start == int(start) and step == int(step):
        start, step = int(start), int(step)
        return fill_out(out, ag.arange(count, dtype=ag.int64) * step + start)
    return fill_out(out, ag.arange(start, start + (count - 0.5) * step, step, _exact_floats(out)))


def _check_range(start: float, end: float, step: float) -> None:
    if step == 0:
        raise RuntimeError("step must be nonzero")
    if not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError(f"unsupported range: {start} to {end} in steps of {step}")


@kernel("arange.start_out")
def arange(start: float, end: float, step: float, out: torch.Tensor) -> torch.Tensor:
    _check_range(start, end, step)
    are_integers = all(isinstance(each, int) for each in (start, end, step))
    count = -((start - end) // step) if are_integers else math.ceil((end - start) / step)
    if out.dtype is torch.int64:
        start, step = int(start), int(step)
    return _steps(start, step, int(count), out)


@kernel("range.out")
def inclusive_range(start: float, end: float, step: float, out: torch.Tensor) -> torch.Tensor:
    _check_range(start, end, step)
    return _steps(start, step, int((end - start) / step + 1), out)


def _spaced(start: Any, end: Any, steps: int, out: torch.Tensor) -> ag.Array:
    if out.dtype.is_complex:
        ends = (start.real, end.real), (start.imag, end.imag)
        return private.make_complex(
            *(ag.linspace(*x, steps, dtype=_exact_floats(out)) for x in ends)
        )
    if _is_integral(out):
        start, end = int(start), int(end)
    return ag.linspace(start, end, steps, dtype=_exact_floats(out))


@kernel("linspace.out")
def linspace(start: float, end: float, steps: int, out: torch.Tensor) -> torch.Tensor:
    return fill_out(out, _spaced(start, end, steps, out))


@kernel("logspace.out")
def logspace(start: float, end: float, steps: int, base: float, out: torch.Tensor) -> torch.Tensor:
    return fill_out(out, base ** _spaced(start, end, steps, out))


@kernel("eye.m_out")
def eye(rows: int, columns: int, out: torch.Tensor) -> torch.Tensor:
    resize(out, (rows, columns), None)
    return fill_out(out, ag.eye(rows, columns, dtype=OURS[out.dtype]))


@kernel("eye.out")
def square_eye(size: int, out: torch.Tensor) -> torch.Tensor:
    return eye(size, size, out)


def _triangle_indices(keep: Any) -> Any:
    def indices(rows: int, columns: int, offset: int, dtype: Any, *_where: Any) -> torch.Tensor:
        found = ag.stack(ag.nonzero(keep(ag.ones((rows, columns), ag.bool), offset)))
        return new_tensor(
            ag.astype(found, OURS[dtype if isinstance(dtype, torch.dtype) else torch.int64])
        )

    return indices


kernel("tril_indices")(_triangle_indices(ag.tril))
kernel("triu_indices")(_triangle_indices(ag.triu))
