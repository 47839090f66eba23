"""Operations that run on the host: Python's functions, printing, checks and strings."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check
from anygpu._front_ends import either, one_of
from anygpu.tf1._graph import dtypes, errors, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    add_effect,
    alike,
    apply,
    apply_on_host,
    as_bytes,
    convert_to_tensor,
    host_array,
    on_the_host,
    typed,
)
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._ops import arranging, elementwise, reductions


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

    with control_dependencies([add_effect("Print", show, data, "Show")]):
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


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: Name = None
) -> Operation:
    def verify(holds: Any, *values: Any) -> None:
        if not holds:
            raise errors.InvalidArgumentError(
                message=f"assertion failed: {_shown(values, summarize)}"
            )

    return add_effect("Assert", verify, [reductions.reduce_all(condition), *data], name)


def _assertion(relation: str, compare: Function) -> Function:
    def op(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: Any = None,
        message: Any = None,
        name: Name = None,
    ) -> Operation:
        return Assert(compare(x, y), data or [message or f"x {relation} y", x, y], summarize, name)

    return op


assert_equal = _assertion("==", elementwise.equal)
assert_less = _assertion("<", elementwise.less)
assert_greater = _assertion(">", elementwise.greater)
assert_less_equal = _assertion("<=", elementwise.less_equal)
assert_greater_equal = _assertion(">=", elementwise.greater_equal)


def check_numerics(tensor: Any, message: str, name: Name = None) -> Tensor:
    """The host checks the value, so that a control dependency on the result is enough."""

    @ag.custom_gradient
    def watched(x: ag.Array) -> Any:
        problem = f"{message}: a gradient is NaN or infinite"
        return x, lambda gradient: check(gradient, ag.isfinite(gradient), problem)

    x = typed("check_numerics", tensor, Takes.FLOATS)
    problem = [f"{message}: a value is NaN or infinite"]
    with control_dependencies([Assert(elementwise.is_finite(x), problem)]):
        return apply("CheckNumerics", watched, [x], name=name, shape=x.shape)


def _each(kind: str, function: Function, inputs: list[Tensor], dtype: Any, name: Name) -> Tensor:
    def on_each(*values: Any) -> Any:
        if len(shapes := {np.shape(x) for x in values} - {()}) > 1:
            raise ValueError(f"{kind}: the shapes {sorted(shapes)} differ")
        return np.frompyfunc(function, len(inputs), 1)(*values)

    return apply_on_host(kind, on_each, inputs, dtype, inference.broadcast(kind, inputs), name)


def string_join(inputs: Sequence[Any], separator: str = "", name: Name = None) -> Tensor:
    parts = alike("StringJoin", inputs, dtypes.string)
    return _each("StringJoin", lambda *x: as_bytes(separator).join(x), parts, dtypes.string, name)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: Name = None,
) -> Tensor:
    x = convert_to_tensor(input)
    if not x.dtype.is_floating and (precision >= 0 or scientific or shortest):
        raise ValueError(f"as_string: precision, scientific and shortest are for floats, not {x}")
    if (scientific and shortest) or fill not in ("", " ", "0", "+", "-", "#"):
        raise ValueError('as_string: choose scientific or shortest, and " " or "0" as the fill')
    pattern = "%" + (f"{fill}{width}" if width >= 0 else "")
    pattern += f".{precision}" if precision >= 0 else ""
    pattern += "g" if shortest else "e" if scientific else "f" if x.dtype.is_floating else "d"

    def written(number: Any) -> bytes:
        return (str(number).lower() if x.dtype.is_bool else pattern % number).encode()

    return _each("AsString", written, [x], dtypes.string, name)


def string_to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: Name = None, input: Any = None
) -> Tensor:
    own = dtypes.as_dtype(out_type)

    def parsed(text: bytes) -> float:
        with contextlib.suppress(ValueError):
            number = float(text) if own.is_floating else int(text)
            if b"_" not in text and (own.is_floating or own.min <= number <= own.max):
                return number
        raise ValueError(f"string_to_number: {text!r} is no {own.name}")

    texts = convert_to_tensor(one_of(string_tensor=string_tensor, input=input), dtypes.string)
    return _each("StringToNumber", parsed, [texts], own, name)
