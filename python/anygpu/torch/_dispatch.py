"""Registers functions as the device's kernels for PyTorch's operators.

A `kernel` takes and returns tensors. A `rule` takes and returns arrays, and also serves the
operator's in-place variant. Both get every argument by position, with the defaults filled in, so an
argument that a later PyTorch adds is an error and is never ignored.
"""

import enum
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _layouts, _schemas, _storage
from anygpu.torch._dtypes import OURS, THEIRS, cast, promoted, widened
from anygpu.torch._layouts import Layout, Shape
from anygpu.torch._schemas import Op

Function = Callable[..., Any]
Decorated = TypeVar("Decorated", bound=Function)

KEY = "PrivateUse1"
LIBRARY = torch.library.Library("aten", "IMPL")
KERNELS: dict[Op, Function] = {}


class Format(enum.Enum):
    """How a rule's results are laid out."""

    CONTIGUOUS = enum.auto()
    PRESERVED = enum.auto()  # like the operands, as for an element-wise operation
    SUGGESTED = enum.auto()  # channels_last if an operand is
    IMAGES = enum.auto()  # the same, and stored channels-last in any case


def hidden_from_dynamo(function: Decorated) -> Decorated:
    """Where torch.compile lets code run eagerly, it would otherwise try to compile our kernels."""
    frames = torch._C._dynamo.eval_frame
    skips = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, skips)
    return function


def implement(op: Op, function: Function, key: str = KEY, library: Any = LIBRARY) -> None:
    library.impl(op, hidden_from_dynamo(function), key)


def run_lazily(name: str, function: Function, arguments: Sequence[Any]) -> Any:
    """Calls a function of tensors, and raises the engine's errors as PyTorch's."""
    _evaluation.before_operation()
    try:
        return private.call_lazily(function, *arguments)
    except ag.Error as error:
        raise RuntimeError(f"{name}: {error}") from None
    except TypeError as error:  # which PyTorch's operators would swallow
        raise NotImplementedError(f"{name}: {error}") from error
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"anygpu is out of memory: {error}") from None


def register(op: Op, function: Function) -> None:
    bind, name = _schemas.binder(op), _schemas.name_of(op)

    def call(*args: Any, **kwargs: Any) -> Any:
        return run_lazily(name, function, bind(args, kwargs))

    KERNELS[op] = call
    implement(op, call)


def operators(names: str, namespace: str = "aten") -> Iterator[Op]:
    """Those of the named overloads that this release of PyTorch has."""
    return filter(None, (_schemas.find(name, namespace) for name in names.split()))


def kernel(names: str) -> Callable[[Decorated], Decorated]:
    def decorate(function: Decorated) -> Decorated:
        for op in operators(names):
            register(op, function)
        return function

    return decorate


def to_arrays(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _storage.read(value)
    if type(value) is list:
        return [to_arrays(each) for each in value]
    return OURS[value] if isinstance(value, torch.dtype) else value


def tensors_in(arguments: Sequence[Any]) -> list[torch.Tensor]:
    found = []
    for each in arguments:
        if isinstance(each, torch.Tensor):
            found.append(each)
        elif type(each) is list:
            found += tensors_in(each)
    return found


def _suggests_channels_last(tensor: torch.Tensor) -> bool:
    order = _layouts.order_of(_storage.layout_of(tensor))
    return tensor.ndim in (4, 5) and order == _layouts.channels_last(tensor.ndim)


def _layout_for(shape: Shape, operands: list[torch.Tensor], format: Format) -> Layout | None:
    if format is Format.PRESERVED and not all(each.is_contiguous() for each in operands):
        layouts = tuple(_storage.layout_of(each) for each in operands if each.ndim <= len(shape))
        return _layouts.elementwise(shape, layouts)
    if format in (Format.SUGGESTED, Format.IMAGES) and len(shape) in (4, 5):
        is_suggested = any(map(_suggests_channels_last, operands))
        return _layouts.dense(shape, _layouts.channels_last(len(shape))) if is_suggested else None
    return None


def _inherits_channels_last(rank: int, operands: list[torch.Tensor]) -> bool:
    return rank > 2 and any(x.ndim == rank and _storage.is_channels_last(x) for x in operands)


def to_tensors(
    result: Any, arguments: Sequence[Any] = (), format: Format = Format.CONTIGUOUS
) -> Any:
    if not isinstance(result, ag.Array):
        is_several = isinstance(result, tuple | list)
        return tuple(to_tensors(x, arguments, format) for x in result) if is_several else result
    if format is Format.CONTIGUOUS:
        return _storage.new_tensor(result)
    operands = tensors_in(arguments)
    channels_last = format is Format.IMAGES or _inherits_channels_last(result.ndim, operands)
    return _storage.new_tensor(result, _layout_for(result.shape, operands, format), channels_last)


def check_cast(source: torch.dtype, target: torch.dtype) -> None:
    if source is not target and not torch.can_cast(source, target):
        raise RuntimeError(
            f"result type {source} can't be cast to the desired output type {target}"
        )


def check_is_writable(tensor: torch.Tensor) -> None:
    if any(n > 1 and step == 0 for n, step in zip(tensor.shape, tensor.stride(), strict=True)):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )


def _register_variants(op: Op, compute: Function, format: Format) -> None:
    """`compute` takes tensors, and returns arrays."""
    register(op, lambda *arguments: to_tensors(compute(*arguments), arguments, format))

    def in_place(target: torch.Tensor, *others: Any) -> torch.Tensor:
        result = compute(target, *others)
        check_cast(THEIRS[result.dtype], target.dtype)
        if result.shape != target.shape:
            raise RuntimeError(
                f"output with shape {list(target.shape)} doesn't match the broadcast shape "
                f"{list(result.shape)}"
            )
        if not target.is_contiguous():
            check_is_writable(target)
        _storage.write(target, result)
        return target

    variant = _schemas.in_place_variant(op)
    if variant is not None and not _schemas.is_composite(variant):
        register(variant, in_place)


def rule(
    names: str, format: Format = Format.CONTIGUOUS, is_product: bool = False
) -> Callable[[Decorated], Decorated]:
    def decorate(function: Decorated) -> Decorated:
        def compute(*arguments: Any) -> Any:
            if is_product:
                _evaluation.before_product()
            return function(*map(to_arrays, arguments))

        for op in operators(names):
            _register_variants(op, compute, format)
        return function

    return decorate


class Result(enum.Enum):
    """The type of an element-wise operation's result."""

    PROMOTED = enum.auto()
    FLOAT = enum.auto()  # the same, but integers become floats
    BOOL = enum.auto()


def as_number(number: Any, dtype: ag.DType) -> Any:
    """A Python number for arithmetic in `dtype`. Integers wrap around, as they do in PyTorch."""
    if dtype.kind == "f":
        return float(number)
    if dtype.kind == "b":
        return bool(number)
    span = 1 << 8 * dtype.itemsize
    least = 0 if dtype.kind == "u" else -span // 2
    return (int(number) - least) % span + least


def as_element(number: Any, dtype: ag.DType) -> Any:
    """A Python number to store in `dtype`, where it must fit. Only unsigned types wrap around."""
    if dtype.kind == "f":
        fits = abs(number) <= ag.finfo(dtype).max or not math.isfinite(number)
    else:
        most = math.inf if dtype.kind == "b" else ag.iinfo(dtype).max
        fits = dtype.kind == "b" or -most - (dtype.kind == "i") <= number <= most
    if not fits:
        raise RuntimeError(f"value cannot be converted to type {dtype} without overflow")
    return as_number(number, dtype)


def _promoting(function: Function, count: int, result: Result) -> Function:
    """The first `count` arguments are operands, which are converted to one type."""

    def compute(*arguments: Any) -> ag.Array:
        theirs = promoted(arguments[:count])
        if result is Result.FLOAT and not theirs.is_floating_point:
            theirs = torch.get_default_dtype()
        dtype = OURS[theirs]
        is_narrow = dtype is ag.float16 or dtype is ag.bfloat16
        operands = list(arguments[:count])
        for i, each in enumerate(operands):
            if isinstance(each, torch.Tensor):
                x = _storage.read(each)
                keeps_digits = is_narrow and x.ndim == 0 and result is not Result.BOOL
                operands[i] = cast(x, ag.float32) if keeps_digits else widened(cast(x, dtype))
            elif each is not None:
                number = as_number(each, dtype)
                is_rounded = is_narrow and result is Result.BOOL
                operands[i] = ag.full((), number, dtype) if is_rounded else number
        value = function(*operands, *arguments[count:])
        return cast(value, ag.bool if result is Result.BOOL else dtype)

    return compute


def elementwise(names: str, function: Function, result: Result = Result.PROMOTED) -> None:
    """Applies PyTorch's type promotion. A name without an overload stands for all of them."""
    for op in itertools.chain(
        *(operators(x) if "." in x else _schemas.overloads(x) for x in names.split())
    ):
        if op._schema.is_mutable or _schemas.is_composite(op):
            continue
        positional = [str(each.type) for each in op._schema.arguments if not each.kwarg_only]
        count = sum("Tensor" in each or "number" in each for each in positional)
        _register_variants(op, _promoting(function, count, result), Format.PRESERVED)


def on_arrays(function: Function) -> Function:
    """Turns a function of tensors into one of arrays, which can be traced and differentiated."""
    return lambda *arguments: to_arrays(function(*map(to_tensors, arguments)))


def gradients(function: Function, cotangent: ag.Array, *primals: ag.Array) -> tuple[ag.Array, ...]:
    """For backward operators. Only what the gradient needs of `function` is computed."""
    _, pullback = private.vjp(lambda arrays: [function(*arrays)], primals)
    return tuple(pullback([cotangent]))


def gradient(function: Function, cotangent: ag.Array, primal: ag.Array) -> ag.Array:
    return gradients(function, cotangent, primal)[0]


def masked(results: Sequence[ag.Array | None], wanted: Sequence[bool]) -> tuple[Any, ...]:
    return tuple(x if is_wanted else None for x, is_wanted in zip(results, wanted, strict=True))
