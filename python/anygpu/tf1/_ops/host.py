"""Operations that run on the host: Python's functions and printing."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import (
    Function,
    Name,
    add_effect,
    host_array,
    on_the_host,
)
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._ops import arranging


def py_func(
    func: Function, inp: Sequence[Any], Tout: Any, stateful: bool = True, name: Name = None
) -> Any:
    is_several = isinstance(Tout, list | tuple)
    kinds = [dtypes.as_dtype(each) for each in (Tout if is_several else [Tout])]

    def call(*values: Any) -> list[Any]:
        try:
            given = func(*(np.array(x)[()] for x in values))
        except StopIteration as end:
            raise errors.OutOfRangeError(message="py_func has ended") from end
        is_packed = len(kinds) != 1 or (isinstance(given, list | tuple) and len(given) == 1)
        results = (() if given is None else given) if is_packed else [given]
        if len(results) != len(kinds):
            raise ValueError(f"py_func: Tout has {len(kinds)} types, for {len(results)} results")
        for x, kind in zip(results, kinds, strict=True):
            if np.asarray(x).dtype.kind == "f" and np.size(x) and not kind.is_floating:
                raise TypeError(f"py_func: the function gave floats where Tout has {kind.name}")
        return [host_array(x, kind) for x, kind in zip(results, kinds, strict=True)]

    op = on_the_host("PyFunc", call, inp, [(kind, None) for kind in kinds], name, has_effect=True)
    return (list(op.outputs) if is_several else op.outputs[0]) if kinds else op


def numpy_function(func: Function, inp: Sequence[Any], Tout: Any, name: Name = None) -> Any:
    return py_func(func, inp, Tout, name=name)


def _shown(values: Sequence[Any], most: int | None) -> str:
    def items(x: Any) -> str:
        flat = [
            each.decode(errors="replace") if isinstance(each, bytes) else each
            for each in np.ravel(x)
        ]
        limit = 3 if most is None else len(flat) if most < 0 else most
        return " ".join(map(str, flat[:limit])) + "..." * (len(flat) > limit)

    return "".join(f"[{items(x)}]" for x in values)


def Print(
    input_: Any,
    data: Sequence[Any],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: Name = None,
) -> Tensor:
    count = 0

    def show(*values: Any) -> None:
        nonlocal count
        count += 1
        if first_n is None or first_n < 0 or count <= first_n:
            sys.stderr.write(f"{message or ''}{_shown(values, summarize)}\n")

    with control_dependencies(
        [
            add_effect(
                "Print", show, data, "Show", message=message, first_n=first_n, summarize=summarize
            )
        ]
    ):
        return arranging.identity(input_, name or "Print")


class _Text(str):
    """A string that is printed without quotes inside a list."""

    def __repr__(self) -> str:
        return str(self)


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: Name = None,
) -> Operation:
    def text(x: Any) -> str:
        if x.dtype == object and not x.ndim:
            return str(x.item().decode(errors="replace"))
        edge = x.size if summarize is not None and summarize < 0 else either(summarize, 3)
        return np.array2string(x, threshold=0, edgeitems=edge)

    def show(*values: Any) -> None:
        rest = (_Text(text(np.asarray(x))) for x in values)
        items = structure.unflatten(next(rest) if isinstance(x, Tensor) else x for x in leaves)
        (output_stream or sys.stderr).write(sep.join(map(str, items)) + end)

    if output_stream is not None and not hasattr(output_stream, "write"):
        raise NotImplementedError("print: the output_stream must be sys.stdout or sys.stderr")
    leaves, structure = ag.tree.flatten(inputs)
    return add_effect("PrintV2", show, [each for each in leaves if isinstance(each, Tensor)], name)
