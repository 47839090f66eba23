"""Kernels in pygpu's dialect, whose macros serve both OpenCL and CUDA."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy

import anygpu as ag
from anygpu.pygpu._arithmetic import scalar
from anygpu.pygpu._array import GpuArray
from anygpu.pygpu._context import GpuContext, device_of

GROUP = 64  # the default work-group size

_QUERIES = {"LID": "local_id", "LDIM": "local_size", "GID": "group_id", "GDIM": "num_groups"}
C_TYPES = {
    "ga_bool": "uchar",
    "ga_byte": "char",
    "ga_ubyte": "uchar",
    "ga_size": "ulong",
    "ga_ssize": "long",
    **{
        f"ga_{name}": name
        for name in ("short", "ushort", "int", "uint", "long", "ulong", "float", "double")
    },
}
_MACROS = {
    "KERNEL": "kernel",
    "WITHIN_KERNEL": "",
    "GLOBAL_MEM": "global",
    "LOCAL_MEM": "local",
    "LOCAL_MEM_ARG": "local",
    "local_barrier()": "barrier(CLK_LOCAL_MEM_FENCE)",
    **C_TYPES,
    **{
        f"{name}_{axis}": f"get_{query}({axis})"
        for name, query in _QUERIES.items()
        for axis in range(3)
    },
}


def with_macros(text: str | bytes, name: str) -> str:
    """Prepends pygpu's macros.

    Errors still show the text's own line numbers, in the file `name`.
    """
    source = text.decode() if isinstance(text, bytes) else text
    macros = "".join(f"#define {macro} {value}\n" for macro, value in _MACROS.items())
    return f'{macros}#line 1 "{name}"\n' + re.sub(r'#include\s*[<"]cluda\.h[>"]', "", source)


def checked_array(given: Any) -> GpuArray:
    if not isinstance(given, GpuArray):
        raise TypeError(f"the kernel expects a GpuArray, not {type(given).__name__}")
    return given


def _sizes(given: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(int(each) for each in numpy.atleast_1d(given))


class GpuKernel:
    def __init__(
        self,
        source: str | bytes,
        name: str,
        types: Sequence[Any],
        context: GpuContext | None = None,
        have_double: bool = False,
        have_small: bool = False,
        have_complex: bool = False,
        have_half: bool = False,
        cuda: bool = False,
        opencl: bool = False,
    ) -> None:
        """A kernel may use any type that the device has, whatever the have_ flags say."""
        if have_complex or (cuda and not opencl):
            raise NotImplementedError("a kernel must be OpenCL C, and without complex types")
        self._kernel = ag.Kernel(with_macros(source, name), name)
        self._types = list(types)
        self.context = GpuContext(device_of(context))
        self.numargs = len(self._types)

    def __call__(
        self,
        *args: Any,
        n: int | None = None,
        gs: int | Sequence[int] | None = None,
        ls: int | Sequence[int] | None = None,
        shared: int = 0,
    ) -> None:
        """Launches `gs` groups of `ls` work-items, or enough groups for `n` work-items."""
        if len(args) != self.numargs:
            raise TypeError(f"the kernel takes {self.numargs} arguments, not {len(args)}")
        if shared:
            raise ValueError("declare local memory in the kernel's body, with LOCAL_MEM")
        if gs is None and n is None:
            raise ValueError("the call needs n, or gs and ls")
        if ls is None:  # given both n and gs, make the groups large enough for n
            wanted = 0 if gs is None or n is None else math.ceil(n / _sizes(gs)[0] / GROUP)
            ls = GROUP * min(max(wanted, 1), 8)
        group = _sizes(ls)
        groups = _sizes(math.ceil((n or 0) / group[0]) if gs is None else gs)
        arguments = [
            checked_array(given).memory
            if kind is GpuArray
            else scalar(given, kind, self.context.device)
            for given, kind in zip(args, self._types, strict=True)
        ]
        self._kernel(
            *arguments, items=[a * b for a, b in zip(groups, group, strict=True)], group=group
        )
