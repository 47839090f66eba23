"""Converts Python values to tensors, and functions of arrays to operations."""

import contextlib
import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._front_ends import one_of
from anygpu._partitioning.steps import Need, as_dtypes, run_on_cpu
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.dtypes import DType, as_dtype
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor, TensorLike
from anygpu.tf1._graph.shapes import Dimension, TensorShape

Function = Callable[..., Any]
Name = str | None
Types = Sequence[tuple[DType, Any]]  # the dtype and the shape of each output
INFER: Any = object()  # pass this as a shape to have it inferred
CONVERSIONS: list[tuple[type, Function]] = []


class Takes(enum.Enum):
    """The types that an operation accepts, as NumPy's kind letters."""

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
    """Copies settings to Python values, because a script may change its lists before the run."""
    if isinstance(settings, list | tuple):
        return [snapshot(each) for each in settings]
    return settings.tolist() if hasattr(settings, "tolist") else _plain(settings)


def host_array(value: Any, dtype: DType | None = None) -> Any:
    """Converts to a NumPy array.

    Python numbers default to float32 or int32, and strings to bytes.
    """
    if value is None:
        raise ValueError("None cannot become a tensor")
    is_plain = not isinstance(value, np.ndarray | np.generic) and not hasattr(value, "__array__")
    host = np.asarray(_plain(value))
    if host.dtype == object and any(each is None for each in host.flat):
        raise TypeError(f"None cannot be an element of a tensor, as it is in {value!r}")
    if host.dtype == object and host.size and isinstance(host.flat[0], Dimension | int):
        host = host.astype(np.int64)
    if dtype is dtypes.string or (dtype is None and host.dtype.kind in "OSU"):
        # An object array keeps trailing zero bytes, which fixed-width strings would lose.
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
    for kind, convert in CONVERSIONS:
        if isinstance(value, kind):
            return convert_to_tensor(convert(value, dtype=wanted, name=name, as_ref=False), wanted)
    if first_tensor(value) is not None:
        parts = alike("Pack", value, wanted)
        return packed(parts, 0, name)
    hint = one_of(preferred_dtype=preferred_dtype, dtype_hint=dtype_hint)
    if wanted is None and hint is not None:
        with contextlib.suppress(TypeError):
            return convert_to_tensor(value, hint, name)
    if wanted is dtypes.bfloat16:
        wide = convert_to_tensor(value, "float32")
        return apply("Cast", ag.asarray, [wide], dtype=wanted, name=name)
    return constant_of(host_array(value, wanted), name)


def packed(parts: Sequence[Tensor], axis: int, name: Name) -> Tensor:
    return apply(
        "Pack", lambda *x: ag.stack(x[:-1], x[-1]), parts, axis, name=name, moves=len(parts)
    )


def register_tensor_conversion_function(
    base_type: type, conversion_func: Function, priority: int = 100
) -> None:
    CONVERSIONS.append((base_type, conversion_func))


def constant_value(tensor: Any, partial: bool = False) -> Any:
    """Returns the tensor's value if that is known without a session, and otherwise None."""
    if not isinstance(tensor, TensorLike):
        return tensor
    if isinstance(tensor, Tensor) and tensor.constant is not None:
        return tensor.constant[()]
    is_known = isinstance(tensor, Tensor) and inference.is_exact(tensor)
    return tensor.examples[0][()] if is_known else None  # type: ignore[attr-defined]


def typed(kind: str, value: Any, takes: Takes) -> Tensor:
    """Converts to a tensor, and raises TypeError unless `takes` allows its type."""
    is_empty = takes is Takes.INTEGERS and isinstance(value, list | tuple) and not value
    x = convert_to_tensor(value, dtypes.int32 if is_empty else None)
    if x.dtype.host.kind not in takes.value:
        raise TypeError(f"{kind} takes {takes.name.lower()}, not {x}; convert it with tf.cast")
    return x


def alike(kind: str, values: Sequence[Any], dtype: DType | None = None) -> list[Tensor]:
    """Converts the values to tensors of one type, which is that of any tensors among them."""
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
    types: Types,
    name: Name = None,
    control_inputs: Sequence[Operation] = (),
    moves: int = 0,
    attributes: dict[str, Any] | None = None,
) -> Operation:
    op = Operation(kind, name, inputs, kernel, control_inputs)
    op.attributes.update(attributes or {})
    for dtype, shape in types:
        Tensor(op, dtype, shape)
    inference.note_examples(op, moves)
    return op


def _on_strings(function: Function, count: int, needs: Sequence[Need]) -> Function:
    """Adapts a function that only rearranges its first `count` arguments to string tensors.

    The strings are replaced by indices into a pool, and looked up again afterwards.
    """

    def on_numbers(*arguments: Any) -> list[Any]:
        given = list(arguments)
        pool = np.concatenate([[b""], *(np.ravel(x) for x in given[:count])], dtype=object)
        start = 1
        for i, x in enumerate(given[:count]):
            given[i] = np.arange(start, start + np.size(x), dtype=np.int32).reshape(np.shape(x))
            start += np.size(x)
        return [np.asarray(pool[result], object) for result in run_on_cpu(function, given, needs)]

    return on_numbers


def apply_several(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    types: Types,
    *settings: Any,
    name: Name = None,
    needs: Sequence[Need] = (),
    moves: int = 0,
    is_strict: bool = False,
    attributes: dict[str, Any] | None = None,
    **flags: Any,
) -> list[Tensor]:
    """Adds an operation with several outputs that runs `function`.

    The function takes an array for each operand, and then the settings as Python values. A setting
    may be a tensor, which is then read on the host. `moves` says that the function only rearranges
    its first so many operands, which may therefore be strings. Either all shapes in `types` are
    INFER, or none is. `attributes` tell the exporter what else the function has captured.
    """
    model = first_tensor([*operands, *settings])
    with (model.graph if model is not None else get_default_graph()).as_default():
        inputs = [convert_to_tensor(operand) for operand in operands]
        indices = [i for i, each in enumerate(settings) if first_tensor(each) is not None]
        inputs += [convert_to_tensor(settings[i]) for i in indices]
    count = len(operands)
    fixed = snapshot(settings)
    engine_types = ["int32" if each is dtypes.string else each.name for each, _ in types]

    def run(*arguments: Any) -> list[Any]:
        given = list(fixed)
        for index, value in zip(indices, arguments[count:], strict=True):
            given[index] = np.asarray(value).tolist()
        return as_dtypes(function(*arguments[:count], *given), engine_types)

    kernel = Kernel(run, [*(needs or [Need.DEVICE] * count), *[Need.HOST] * len(indices)], **flags)
    if any(shape is INFER for _, shape in types):
        shapes = inference.shapes_of(kind, kernel, inputs, is_strict) or [None] * len(types)
        types = [(dtype, shape) for (dtype, _), shape in zip(types, shapes, strict=True)]
    read = [x for x, need in zip(inputs, kernel.needs, strict=True) if need is not Need.SHAPE]
    if any(x.dtype is dtypes.string for x in read):
        if not moves:
            raise TypeError(f"{kind} does not take strings")
        on_strings = _on_strings(run, moves, kernel.needs)
        kernel = Kernel(on_strings, [Need.HOST] * len(inputs), is_compiled=False)
    op = add_operation(kind, kernel, inputs, types, name, moves=moves, attributes=attributes)
    tensors = dict(zip(indices, inputs[count:], strict=True))
    op.arguments = [*inputs[:count], *(tensors.get(i, each) for i, each in enumerate(fixed))]
    return list(op.outputs)


def apply(
    kind: str,
    function: Function,
    operands: Sequence[Any],
    *settings: Any,
    dtype: Any = None,
    shape: Any = INFER,
    **options: Any,
) -> Tensor:
    """Like apply_several(), for one output. Its default type is that of the first operand."""
    if dtype is None:
        operands = [convert_to_tensor(operands[0]), *operands[1:]]
        dtype = operands[0].dtype
    types = [(as_dtype(dtype), shape)]
    return apply_several(kind, lambda *x: [function(*x)], operands, types, *settings, **options)[0]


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
    flags["attributes"] = {"is_elementwise": True, **flags.get("attributes", {})}
    return apply(kind, function, inputs, name=name, dtype=dtype, shape=shape, **flags)


def on_the_host(
    kind: str,
    function: Function,
    inputs: Sequence[Any],
    types: Types,
    name: Name,
    attributes: dict[str, Any] | None = None,
    **flags: Any,
) -> Operation:
    """Adds an operation that runs between plans. `function` takes and returns NumPy arrays."""
    needs = [Need.HOST] * len(inputs)
    kernel = Kernel(function, needs, is_compiled=False, has_gradient=False, **flags)
    tensors = [convert_to_tensor(x) for x in inputs]
    return add_operation(kind, kernel, tensors, types, name, attributes=attributes)


def apply_on_host(
    kind: str,
    function: Function,
    inputs: Sequence[Any],
    dtype: DType,
    shape: Any,
    name: Name = None,
    **flags: Any,
) -> Tensor:
    """Like on_the_host(), for one output."""

    def run(*values: Any) -> list[Any]:
        return [np.asarray(function(*values), dtype.host)]

    return on_the_host(kind, run, inputs, [(dtype, shape)], name, **flags).outputs[0]


def add_effect(
    kind: str, function: Function, inputs: Sequence[Any], name: Name, **attributes: Any
) -> Operation:
    """Like on_the_host(), for a function that runs for its effect and returns None."""
    return on_the_host(
        kind, lambda *x: function(*x) or [], inputs, [], name, attributes, has_effect=True
    )


def require_rank(x: Any, role: str, *ranks: int) -> None:
    """Checks the rank of an array or a tensor. An unknown rank passes."""
    rank = x.shape.rank if isinstance(x, Tensor) else x.ndim
    if rank is not None and rank not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{role} must have rank {wanted}, but has the shape {x.shape}")


def axis_among(axis: Any, rank: int) -> int:
    """Checks an axis, and returns it as a number that is not negative."""
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return operator.index(axis) % rank
