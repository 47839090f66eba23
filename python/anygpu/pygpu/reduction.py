"""Reductions of an expression."""

import re
from collections.abc import Sequence
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._arithmetic import scalar
from anygpu.pygpu._array import GpuArray, filled
from anygpu.pygpu._context import GpuContext
from anygpu.pygpu._kernel import C_TYPES, checked_array, with_macros

_DTYPES = {"float": "f4", "double": "f8", "bool": "?", "size_t": "u8", "ssize_t": "i8"}
_INTEGER_BYTES = {"char": 1, "short": 2, "long": 8, "int": 4, "signed": 4}


def _scalar_type(declaration: str) -> str:
    """NumPy's name for the type in a declaration such as "const unsigned int n"."""
    words = " ".join(C_TYPES.get(word, word) for word in declaration.split()[:-1])
    if found := _DTYPES.keys() & words.split():
        return _DTYPES[found.pop()]
    for name, size in _INTEGER_BYTES.items():
        if name in words:
            return ("u" if re.search(r"\bu", words) else "i") + str(size)
    raise ValueError(f'the type in "{declaration.strip()}" is not a numeric type of C')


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
        # The dtype of each scalar argument, and None for each array.
        self._types = [
            None if re.search(r"[*[]", each) else _scalar_type(each)
            for each in (arguments or "*").split(",")
        ]
        if map_expr is None and len(names) != 1:
            raise ValueError("several arguments need a map_expr")
        element = re.sub(rf"\b({'|'.join(names)})\s*\[\s*i\s*\]", r"\1", map_expr or names[0])
        self._kernel = ag.ReductionKernel(
            element, reduce_expr, str(neutral), names, with_macros(preamble, "preamble")
        )

    def __call__(
        self, *args: Any, out: GpuArray | None = None, broadcast: bool | None = None
    ) -> GpuArray:
        if len(args) != len(self._types):
            raise TypeError(f"the kernel takes {len(self._types)} arguments, not {len(args)}")
        pairs = list(zip(args, self._types, strict=True))
        arrays = [checked_array(given) for given, dtype in pairs if dtype is None]
        if broadcast is False and len({each.shape for each in arrays}) > 1:
            raise ValueError("without broadcast, all arrays must have one shape")
        rank = max(each.ndim for each in arrays)
        if rank != len(self.redux):
            raise ValueError(
                f"redux has {len(self.redux)} entries, but the arguments have {rank} axes"
            )
        axes = [axis for axis, is_reduced in enumerate(self.redux) if is_reduced]
        operands = [
            given.array if dtype is None else scalar(given, dtype, arrays[0].array.device)
            for given, dtype in pairs
        ]
        result = self._kernel(*operands, axis=axes, dtype=self.dtype_out)
        return GpuArray(result) if out is None else filled(out, result)
