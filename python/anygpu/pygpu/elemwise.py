"""Element-wise kernels that write into their arguments."""

from collections.abc import Sequence
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._array import GpuArray, unwrapped
from anygpu.pygpu._context import GpuContext, device_of
from anygpu.pygpu._kernel import with_macros


class arg:
    def __init__(
        self, name: str, type: Any, read: bool = False, write: bool = False, scalar: bool = False
    ) -> None:
        if not (read or write):
            raise ValueError(f"the argument {name} is neither read nor written")
        self.name = name
        self.dtype = numpy.dtype(type)
        self.read = read
        self.write = write
        self.scalar = scalar


def as_argument(o: Any, name: str, read: bool = False, write: bool = False) -> arg:
    is_array = isinstance(o, GpuArray)
    return arg(name, o.dtype if is_array else numpy.asarray(o).dtype, read, write, not is_array)


class GpuElemwise:
    def __init__(
        self,
        ctx: GpuContext | None,
        expr: str,
        args: Sequence[arg],
        nd: int = 0,
        preamble: str | bytes = "",
        convert_f16: bool = False,
    ) -> None:
        self._device = device_of(ctx)
        self._args = list(args)
        read, written = (
            [each.name for each in args if each.read],
            [each.name for each in args if each.write],
        )
        # A further input gives the outputs' shape to the inputs.
        self._kernel = ag.ElementwiseKernel(
            expr, [*read, "anygpu_shape"], written, with_macros(preamble, "preamble")
        )

    def __call__(self, *args: Any, broadcast: bool = True) -> None:
        if len(args) != len(self._args):
            raise TypeError(f"the kernel takes {len(self._args)} arguments, not {len(args)}")
        if not broadcast and len({each.shape for each in args if isinstance(each, GpuArray)}) > 1:
            raise ValueError("without broadcast, all arrays must have one shape")
        pairs = list(zip(unwrapped(args), self._args, strict=True))
        inputs = [
            ag.asarray(given, each.dtype, device=self._device) for given, each in pairs if each.read
        ]
        targets = [given for given, each in pairs if each.write]
        shape = ag.zeros_like(targets[0], bool)
        results = self._kernel(*inputs, shape, dtype=[target.dtype for target in targets])
        for target, result in zip(targets, results if len(targets) > 1 else [results], strict=True):
            target[...] = result
