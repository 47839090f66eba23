"""Registers functions as the device's kernels for PyTorch's operators.

A `kernel` takes and returns tensors. A `rule` takes and returns arrays, and also serves the
operator's in-place variant. Both get every argument by position, with the defaults filled in, so an
argument that a later PyTorch adds is an error and is never ignored.
"""

import enum
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation, _inlining, _schemas, _storage
from anygpu.torch._conversion import Format, to_arrays, to_tensors
from anygpu.torch._dtypes import OURS, THEIRS, as_number, cast, promoted, widened
from anygpu.torch._dynamo import Decorated, hidden_from_dynamo
from anygpu.torch._schemas import Op

Function = Callable[..., Any]

KEY = "PrivateUse1"
LIBRARY = torch.library.Library("aten", "IMPL")
KERNELS: dict[Op, Function] = {}


def implement(op: Op, function: Function, key: str = KEY, library: Any = LIBRARY) -> None:
    is_python = hasattr(function, "__code__")
    library.impl(op, hidden_from_dynamo(function) if is_python else function, key)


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


def register(op: Op, function: Function, inlines: bool = True) -> None:
    """Without `inlines` the function runs in every call, which suits options that keep changing."""
    bind, name = _schemas.binder(op), _schemas.name_of(op)

    def call(*args: Any, **kwargs: Any) -> Any:
        return run_lazily(name, function, bind(args, kwargs))

    KERNELS[op] = _inlining.inlined(call) if inlines else call
    implement(op, KERNELS[op])


def operators(names: str, namespace: str = "aten") -> Iterator[Op]:
    """Those of the named overloads that this release of PyTorch has."""
    return filter(None, (_schemas.find(name, namespace) for name in names.split()))


def kernel(names: str, inlines: bool = True) -> Callable[[Decorated], Decorated]:
    def decorate(function: Decorated) -> Decorated:
        for op in operators(names):
            register(op, function, inlines)
        return function

    return decorate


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


def _promoting(function: Function, count: int, result: Result) -> Function:
    """The first `count` arguments are operands, which are converted to one type."""

    def compute(*arguments: Any) -> ag.Array:
        theirs = promoted(arguments[:count])
        if result is Result.FLOAT and not (theirs.is_floating_point or theirs.is_complex):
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
        if result is Result.BOOL:
            return cast(value, ag.bool)
        is_real_of_complex = dtype.kind == "c" and value.dtype.kind == "f"  # as abs is
        return value if is_real_of_complex else cast(value, dtype)

    return compute


def elementwise(names: str, function: Function, result: Result = Result.PROMOTED) -> None:
    """Applies PyTorch's type promotion. A name without an overload stands for all of them."""
    named = (operators(x) if "." in x else _schemas.overloads(x) for x in names.split())
    for op in itertools.chain(*named):
        if op._schema.is_mutable or _schemas.is_composite(op):
            continue
        positional = [str(each.type) for each in op._schema.arguments if not each.kwarg_only]
        count = sum("Tensor" in each or "number" in each for each in positional)
        _register_variants(op, _promoting(function, count, result), Format.PRESERVED)
