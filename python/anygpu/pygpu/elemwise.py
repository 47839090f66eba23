"""Element-wise kernels that write into their arguments."""

from collections.abc import Sequence
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._arithmetic import scalar
from anygpu.pygpu._array import GpuArray, unwrapped
from anygpu.pygpu._context import GpuContext, device_of
from anygpu.pygpu._kernel import with_macros


class arg:
    def __init__(
        self, name: str, type: Any, read: bool = False, write: bool = False, scalar: bool = False
    ) -> None:
        if not (read or write or scalar):
            raise ValueError(f"the argument {name} is neither read nor written")
        self.name = name
        self.type = self.dtype = numpy.dtype(type)
        self.read = read
        self.write = write
        self.scalar = scalar


def as_argument(o: Any, name: str, read: bool = False, write: bool = False) -> arg:
    if not (read or write):
        raise ValueError(f"the argument {name} is neither read nor written")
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
        """`nd` is a hint. The expression sees float16 as float, with or without `convert_f16`."""
        self._device = device_of(ctx)
        self._args = list(args)
        read = [each.name for each in args if each.read or each.scalar]
        written = [each.name for each in args if each.write]
        # An extra input broadcasts the other inputs to the outputs' shape.
        self._kernel = ag.ElementwiseKernel(
            expr, [*read, "anygpu_shape"], written, with_macros(preamble, "preamble")
        )

    def __call__(self, *args: Any, broadcast: bool = True, padshape: bool = True) -> None:
        if len(args) != len(self._args):
            raise TypeError(f"the kernel takes {len(self._args)} arguments, not {len(args)}")
        shapes = {each.shape for each in args if isinstance(each, GpuArray)}
        rank = max(map(len, shapes))
        if not padshape and min(map(len, shapes)) < rank:
            raise ValueError("without padshape, all arrays must have one number of axes")
        if not broadcast and len({(1,) * (rank - len(each)) + each for each in shapes}) > 1:
            raise ValueError("without broadcast, all arrays must have one shape")
        pairs = list(zip(map(unwrapped, args), self._args, strict=True))
        inputs = [
            ag.asarray(given, each.dtype, device=self._device)
            if isinstance(given, ag.Array) or numpy.ndim(given)
            else scalar(given, each.dtype, self._device)
            for given, each in pairs
            if each.read or each.scalar
        ]
        targets = [given for given, each in pairs if each.write]
        shape = ag.zeros_like(targets[0], bool)
        results = self._kernel(*inputs, shape, dtype=[target.dtype for target in targets])
        for target, result in zip(targets, results if len(targets) > 1 else [results], strict=True):
            target[...] = result
