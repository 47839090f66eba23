"""Operations that run on the host: Python's functions, printing, checks and strings."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes, errors, inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    alike,
    apply,
    convert_to_tensor,
    host_array,
    on_the_host,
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
        results = (given or []) if is_packed else [given]
        return [host_array(x, kind) for x, kind in zip(results, kinds, strict=True)]

    inputs = [convert_to_tensor(each) for each in inp]
    op = on_the_host(
        "PyFunc", call, inputs, [(kind, None) for kind in kinds], name, has_effect=True
    )
    return (op.outputs if is_several else op.outputs[0]) if kinds else op


def _shown(values: Sequence[Any], most: int | None) -> str:
    def items(x: Any) -> str:
        flat = [
            each.decode(errors="replace") if isinstance(each, bytes) else each
            for each in np.ravel(x)
        ]
        limit = 3 if most is None else len(flat) if most < 0 else most
        return " ".join(map(str, flat[:limit])) + "..." * (len(flat) > limit)

    return "".join(f"[{items(x)}]" for x in values)


def _effect(kind: str, function: Function, inputs: Sequence[Any], name: Name) -> Operation:
    tensors = [convert_to_tensor(each) for each in inputs]
    return on_the_host(kind, lambda *x: function(*x) or [], tensors, [], name, has_effect=True)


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

    with control_dependencies([_effect("Print", show, data, name)]):
        return arranging.identity(input_)


def print(*inputs: Any, output_stream: Any = None, name: Name = None) -> Operation:
    def show(*values: Any) -> None:
        rest = iter(values)
        words = [str(next(rest) if isinstance(each, Tensor) else each) for each in inputs]
        (output_stream or sys.stderr).write(" ".join(words) + "\n")

    return _effect("PrintV2", show, [each for each in inputs if isinstance(each, Tensor)], name)


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: Name = None
) -> Operation:
    def check(holds: Any, *values: Any) -> None:
        if not holds:
            raise errors.InvalidArgumentError(
                message=f"assertion failed: {_shown(values, summarize)}"
            )

    return _effect("Assert", check, [reductions.reduce_all(condition), *data], name)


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
assert_less, assert_greater = (
    _assertion("<", elementwise.less),
    _assertion(">", elementwise.greater),
)
assert_less_equal = _assertion("<=", elementwise.less_equal)
assert_greater_equal = _assertion(">=", elementwise.greater_equal)


def check_numerics(tensor: Any, message: str, name: Name = None) -> Tensor:
    is_finite = apply("IsFinite", ag.isfinite, [tensor], dtype=bool)
    with control_dependencies([Assert(is_finite, [f"{message}: a value is NaN or infinite"])]):
        return arranging.identity(tensor, name)


def _each(
    kind: str, function: Function, inputs: Sequence[Tensor], dtype: Any, name: Name
) -> Tensor:
    own = dtypes.as_dtype(dtype)
    on_all = np.frompyfunc(function, len(inputs), 1)
    types = [(own, inference.broadcast(kind, inputs))]
    return on_the_host(
        kind, lambda *x: [np.asarray(on_all(*x), own.host)], inputs, types, name
    ).outputs[0]


def string_join(inputs: Sequence[Any], separator: str = "", name: Name = None) -> Tensor:
    parts = alike("StringJoin", inputs, dtypes.string)
    return _each("StringJoin", lambda *x: separator.encode().join(x), parts, dtypes.string, name)


def as_string(input: Any, precision: int = -1, name: Name = None) -> Tensor:
    def written(x: Any) -> bytes:
        digits = 6 if precision < 0 else precision
        return (f"{x:.{digits}f}" if isinstance(x, float) else str(x).lower()).encode()

    return _each("AsString", written, [convert_to_tensor(input)], dtypes.string, name)


def string_to_number(
    string_tensor: Any, out_type: Any = dtypes.float32, name: Name = None
) -> Tensor:
    parse = float if dtypes.as_dtype(out_type).is_floating else int
    return _each("StringToNumber", parse, [convert_to_tensor(string_tensor)], out_type, name)
