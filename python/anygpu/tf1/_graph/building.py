"""Turns Python's values into tensors, and functions of arrays into operations."""

import contextlib
import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._programs import Need, on_device, on_host
from anygpu._programs.steps import running_on
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.dtypes import DType, as_dtype
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor, TensorLike
from anygpu.tf1._graph.shapes import Dimension, TensorShape

Function = Callable[..., Any]
Name = str | None
INFER: Any = object()  # in the place of a shape


class Takes(enum.Enum):
    """The types that an operation is defined for, by NumPy's letters for their kinds."""

    FLOATS, INTEGERS, NUMBERS, BOOLS = "f", "iu", "fiu", "b"
    ANYTHING = "fiubO"


def as_bytes(text: Any) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected a string, not {text!r}")
    return text.encode() if isinstance(text, str) else bytes(text)


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    if isinstance(value, TensorShape | Dimension):
        return [int(each) for each in value] if isinstance(value, TensorShape) else int(value)
    if isinstance(value, list | tuple) and any(
        isinstance(each, list | tuple | Dimension) for each in value[:8]
    ):
        return [_plain(each) for each in value]
    return value


def snapshot(settings: Any) -> Any:
    """A copy as Python's values, since a script may change its lists before the kernel runs."""
    if isinstance(settings, list | tuple):
        return [snapshot(each) for each in settings]
    return settings.tolist() if hasattr(settings, "tolist") else _plain(settings)


def host_array(value: Any, dtype: DType | None = None) -> Any:
    """Python's numbers are float32 or int32 by default. Strings are objects of bytes."""
    if value is None:
        raise ValueError("None cannot become a tensor")
    is_plain = not isinstance(value, np.ndarray | np.generic) and not hasattr(value, "__array__")
    host = np.asarray(_plain(value))
    if host.dtype == object and any(each is None for each in host.flat):
        raise TypeError(f"None cannot be an element of a tensor, as it is in {value!r}")
    if host.dtype == object and host.size and isinstance(host.flat[0], Dimension | int):
        host = host.astype(np.int64)
    if dtype is dtypes.string or (dtype is None and host.dtype.kind in "OSU"):
        # Fixed-width strings would lose their last zero bytes.
        return np.vectorize(as_bytes, [object])(np.array(value, object))
    if dtype is None:
        fits = host.dtype.kind == "i" and np.array_equal(host, host.astype(np.int32))
        narrow = np.int32 if fits else np.float32 if host.dtype.kind == "f" else host.dtype
        return host.astype(narrow if is_plain else host.dtype.newbyteorder("="))
    is_changed = (
        is_plain
        and not dtype.is_floating
        and host.dtype.kind != "b"
        and (np.any(host != host.astype(bool)) if dtype.is_bool else np.any(host % 1 != 0))
    )
    if host.dtype.kind in "SU" or is_changed:
        raise TypeError(f"expected {dtype.name}, not {value!r}")
    return host.astype(dtype.host)


def constant_of(host: Any, name: Name = None) -> Tensor:
    tensor = Tensor(Operation("Const", name), as_dtype(host.dtype), host.shape)
    tensor.constant = host
    if tensor.is_small:
        tensor.examples = host, host, host
    return tensor


def first_tensor(nested: Any) -> TensorLike | None:
    if isinstance(nested, list | tuple):
        found = (first_tensor(x) for x in nested if isinstance(x, list | tuple | TensorLike))
        return next((each for each in found if each is not None), None)
    return nested if isinstance(nested, TensorLike) else None


def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: Name = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    wanted = None if dtype is None else as_dtype(dtype)
    if isinstance(value, TensorLike):
        if wanted not in (None, value.dtype):
            raise TypeError(f"expected {dtype}, but {value} is not; convert it with tf.cast")
        return value.to_tensor()
    if first_tensor(value) is not None:
        parts = alike("Pack", value, wanted)
        return apply("Pack", lambda *x: ag.stack(x), parts, name=name, moves=len(parts))
    hint = one_of(preferred_dtype=preferred_dtype, dtype_hint=dtype_hint)
    if wanted is None and hint is not None:
        with contextlib.suppress(TypeError):
            return convert_to_tensor(value, hint, name)
    if wanted is dtypes.bfloat16:
        return apply(
            "Cast", ag.asarray, [convert_to_tensor(value, "float32")], dtype=wanted, name=name
        )
    return constant_of(host_array(value, wanted), name)


def typed(kind: str, value: Any, takes: Takes) -> Tensor:
    """As a tensor, which must have one of those types."""
    is_empty = takes is Takes.INTEGERS and isinstance(value, list | tuple) and not value
    x = convert_to_tensor(value, dtypes.int32 if is_empty else None)
    if x.dtype.host.kind not in takes.value:
        raise TypeError(f"{kind} takes {takes.name.lower()}, not {x}; convert it with tf.cast")
    return x


def alike(kind: str, values: Sequence[Any], dtype: DType | None = None) -> list[Tensor]:
    """As tensors of one type, which is that of the tensors among them."""
    model = first_tensor(list(values))
    if model is None:
        model = convert_to_tensor(values[0], dtype)
        values = [model, *values[1:]]
    for each in values:
        if isinstance(each, TensorLike) and each.dtype is not model.dtype:
            raise TypeError(
                f"{kind}: {model} and {each} have different types; convert one with tf.cast"
            )
    with model.graph.as_default():
        return [convert_to_tensor(each, dtype or model.dtype) for each in values]


def add_operation(
    kind: str,
    kernel: Kernel,
    inputs: Sequence[Tensor],
    types: Sequence[tuple[DType, Any]],
    name: Name = None,
    control_inputs: Sequence[Operation] = (),
) -> Operation:
    """`types` has a dtype and a shape for each output."""
    op = Operation(kind, name, inputs, kernel, control_inputs)
    for dtype, shape in types:
        Tensor(op, dtype, shape)
    inference.note_examples(op)
    return op


def _on_strings(function: Function, count: int, needs: Sequence[Need]) -> Function:
    """A function that only moves its first `count` arguments about can move their numbers."""

    def on_numbers(*arguments: Any) -> list[Any]:
        given = list(arguments)
        pool = np.concatenate([[b""], *(np.ravel(x) for x in given[:count])], dtype=object)
        start = 1
        for i, x in enumerate(given[:count]):
            given[i] = np.arange(start, start + np.size(x), dtype=np.int32).reshape(np.shape(x))
            start += np.size(x)
        with running_on(ag.Device("cpu")):
            given = [
                on_device(x) if need is Need.DEVICE else x
                for x, need in zip(given, needs, strict=True)
            ]
            return [np.asarray(pool[on_host(result)], object) for result in function(*given)]

    return on_numbers


def apply_several(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    *settings: Any,
    name: Name = None,
    dtypes_given: Sequence[DType],
    shapes: Any = INFER,
    needs: Sequence[Need] = (),
    moves: int = 0,
    is_strict: bool = False,
    **flags: Any,
) -> list[Tensor]:
    """`function` takes an array for each operand, and then the settings as Python's values.

    A setting may be a tensor. With `moves`, the function only rearranges that many operands.
    """
    model = first_tensor([*operands, *settings])
    with (model.graph if model is not None else get_default_graph()).as_default():
        inputs = [convert_to_tensor(operand) for operand in operands]
        places = [i for i, each in enumerate(settings) if first_tensor(each) is not None]
        inputs += [convert_to_tensor(settings[i]) for i in places]
    count = len(operands)
    fixed = snapshot(settings)
    engine_types = ["int32" if each is dtypes.string else each.name for each in dtypes_given]

    def run(*arguments: Any) -> list[Any]:
        given = list(fixed)
        for place, value in zip(places, arguments[count:], strict=True):
            given[place] = np.asarray(value).tolist()
        results = function(*arguments[:count], *given)
        return [
            ag.astype(x, dtype, copy=False) if isinstance(x, ag.Array) else np.asarray(x, dtype)
            for x, dtype in zip(results, engine_types, strict=True)
        ]

    kernel = Kernel(run, [*(needs or [Need.DEVICE] * count), *[Need.HOST] * len(places)], **flags)
    if shapes is INFER:
        shapes = inference.shapes_of(kind, kernel, inputs, is_strict) or [None] * len(dtypes_given)
    if any(
        x.dtype is dtypes.string and n is not Need.SHAPE
        for x, n in zip(inputs, kernel.needs, strict=True)
    ):
        if not moves:
            raise TypeError(f"{kind} does not take strings")
        on_strings = _on_strings(run, moves, kernel.needs)
        kernel = Kernel(on_strings, [Need.HOST] * len(inputs), is_compiled=False)
    types = list(zip(dtypes_given, shapes, strict=True))
    return list(add_operation(kind, kernel, inputs, types, name).outputs)


def apply(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    *settings: Any,
    dtype: Any = None,
    shape: Any = INFER,
    **options: Any,
) -> Tensor:
    """apply_several() for one result, which has the first operand's type by default."""
    if dtype is None:
        operands = [convert_to_tensor(operands[0]), *operands[1:]]
        dtype = operands[0].dtype
    return apply_several(
        kind,
        lambda *arguments: [function(*arguments)],
        operands,
        *settings,
        dtypes_given=[as_dtype(dtype)],
        shapes=shape if shape is INFER else [shape],
        **options,
    )[0]


def elementwise(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    name: Name = None,
    dtype: Any = None,
    takes: Takes = Takes.ANYTHING,
    **flags: Any,
) -> Tensor:
    inputs = [typed(kind, x, takes) for x in alike(kind, operands)]
    shape = inference.broadcast(kind, inputs)
    return apply(kind, function, inputs, name=name, dtype=dtype, shape=shape, **flags)


def on_the_host(
    kind: str,
    function: Function,
    inputs: Sequence[Tensor],
    types: Sequence[tuple[DType, Any]],
    name: Name = None,
    **flags: Any,
) -> Operation:
    """`function` takes and gives NumPy's arrays, and runs between plans."""
    needs = [Need.HOST] * len(inputs)
    kernel = Kernel(function, needs, is_compiled=False, has_gradient=False, **flags)
    return add_operation(kind, kernel, inputs, types, name)


def either(new: Any, old: Any) -> Any:
    """The first that is not None."""
    return old if new is None else new


def one_of(**names: Any) -> Any:
    """For an argument that has two names."""
    given = {name: value for name, value in names.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} are names of one argument; give only one of them")
    return next(iter(given.values()), None)


def require_rank(x: Any, role: str, *ranks: int) -> None:
    """For an array, or a tensor whose rank may be unknown."""
    rank = x.shape.rank if isinstance(x, Tensor) else x.ndim
    if rank is not None and rank not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{role} must have rank {wanted}, but has the shape {x.shape}")


def axis_among(axis: Any, rank: int) -> int:
    """Counted from the front."""
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return operator.index(axis) % rank
