"""Reductions of an expression."""

import re
from collections.abc import Sequence
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._array import GpuArray, unwrapped
from anygpu.pygpu._context import GpuContext
from anygpu.pygpu._kernel import with_macros


class ReductionKernel:
    """`redux` says for each axis whether it is reduced. `arguments` is like "float *x, float a"."""

    def __init__(
        self,
        context: GpuContext | None,
        dtype_out: Any,
        neutral: str,
        reduce_expr: str,
        redux: Sequence[bool],
        map_expr: str | None = None,
        arguments: str | None = None,
        preamble: str = "",
        init_nd: int | None = None,
    ) -> None:
        if not any(redux):
            raise ValueError("the reduction is along no axis")
        self.context = context
        self.dtype_out = numpy.dtype(dtype_out)
        self.redux = tuple(redux)
        names = re.findall(r"(\w+)\s*(?:,|$)", arguments or "_reduce_input")
        if map_expr is None and len(names) != 1:
            raise ValueError("several arguments need a map_expr")
        element = re.sub(rf"\b({'|'.join(names)})\s*\[\s*i\s*\]", r"\1", map_expr or names[0])
        self._kernel = ag.ReductionKernel(
            element, reduce_expr, str(neutral), names, with_macros(preamble, "preamble")
        )

    def __call__(
        self, *args: Any, out: GpuArray | None = None, broadcast: bool | None = None
    ) -> GpuArray:
        rank = max(getattr(each, "ndim", 0) for each in args)
        if rank != len(self.redux):
            raise ValueError(
                f"redux has {len(self.redux)} entries, but the arguments have {rank} axes"
            )
        axes = [axis for axis, is_reduced in enumerate(self.redux) if is_reduced]
        operands = [
            each.item() if isinstance(each, numpy.generic) else each for each in unwrapped(args)
        ]
        result = self._kernel(*operands, axis=axes, dtype=self.dtype_out)
        if out is None:
            return GpuArray(result)
        out.array[...] = result
        return out
