"""Infers static shapes by tracing, without a rule for each operation.

A kernel is traced twice, with a different guess for every unknown size. An output size on which
both traces agree is known. A small integer tensor also keeps its value under each guess, in
`examples`, so shapes that are computed from other shapes can be inferred too.

A value may agree under both guesses by chance, such as n % 2, minimum(n, 5) or n - m. So only an
operation that moves elements passes on that one is known. There is a third example: the first one,
with all other agreeing results changed. An operation that divides or clips sizes may agree by
chance too, and calls forget() for those of its sizes that depend on an unknown one.
"""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu._partitioning.steps import Need, as_needed, on_host, running_on
from anygpu._tracing import trace_only
from anygpu.tf1._graph.nodes import Kernel, Operation, Tensor
from anygpu.tf1._graph.shapes import Sizes, TensorShape, _broadcast


class Guess(NamedTuple):
    size: int
    example: int


FIRST, SECOND, THIRD = Guess(64, 0), Guess(96, 1), Guess(64, 2)
_LARGEST_EXAMPLE = 1 << 16
SHAPE_ERRORS = ValueError, TypeError, IndexError, ArithmeticError, MemoryError, ag.Error
Shapes = list[tuple[int, ...]]
Pins = dict[tuple[Tensor, int], int]  # fixed sizes for (tensor, axis), used in place of the guess


def _shape(x: Tensor, guess: Guess, pins: Pins) -> tuple[int, ...]:
    sizes = enumerate(x.shape.as_list())
    return tuple(pins.get((x, axis), guess.size) if n is None else n for axis, n in sizes)


def _value(x: Tensor, guess: Guess) -> Any:
    if x.examples is not None:
        return x.examples[guess.example]
    return np.full(_shape(x, guess, {}) if x.shape else (), guess.size, x.dtype.host)


def _dummy_argument(x: Tensor, need: Need, guess: Guess, pins: Pins) -> Any:
    if need is Need.HOST or (need is Need.EITHER and is_exact(x)):
        return _value(x, guess)
    dtype = "int32" if x.dtype.name == "string" else x.dtype.name
    return ag.zeros(_shape(x, guess, pins), dtype, "cpu")


def _traced_shapes(kernel: Kernel, inputs: Sequence[Tensor], guess: Guess, pins: Pins) -> Shapes:
    def shapes(_: object) -> Shapes:
        pairs = zip(inputs, kernel.needs, strict=True)
        arguments = [_dummy_argument(x, need, guess, pins) for x, need in pairs]
        return [result.shape for result in kernel.function(*arguments)]

    with running_on(ag.Device("cpu")):
        return trace_only(shapes, [ag.zeros((), bool, "cpu")])


def _is_in_doubt(x: Tensor) -> bool:
    return x.examples is not None and not np.array_equal(x.examples[0], x.examples[2])


def _agreed_shapes(kernel: Kernel, inputs: Sequence[Tensor], pins: Pins) -> list[Sizes]:
    traced = [_traced_shapes(kernel, inputs, guess, pins) for guess in (FIRST, SECOND)]
    if any(map(_is_in_doubt, inputs)):
        try:
            traced.append(_traced_shapes(kernel, inputs, THIRD, pins))
        except SHAPE_ERRORS:
            return [(None,) * len(shape) for shape in traced[0]]
    return [common(each) for each in zip(*traced, strict=True)]


def _with_pins(kernel: Kernel, inputs: Sequence[Tensor], size: int) -> list[Sizes]:
    """Infers shapes where unknown sizes must equal a known one, and pins as few as it can."""
    unknown = [(x, axis) for x in inputs for axis, n in enumerate(x.shape.sizes or ()) if n is None]
    pins = dict.fromkeys(unknown, size)
    shapes = _agreed_shapes(kernel, inputs, pins)
    by_axis = [
        [each for each in unknown if each[1] == axis] for axis in {axis for _, axis in unknown}
    ]
    for freed in [*by_axis, *([each] for each in unknown)]:
        fewer = {key: value for key, value in pins.items() if key not in freed}
        with contextlib.suppress(*SHAPE_ERRORS):
            shapes, pins = _agreed_shapes(kernel, inputs, fewer), fewer
    with contextlib.suppress(*SHAPE_ERRORS):  # a multiple of the size may also fit
        doubled = _agreed_shapes(kernel, inputs, dict.fromkeys(pins, 2 * size))
        shapes = [common(pair) for pair in zip(shapes, doubled, strict=True)]
    return shapes


def common(shapes: Iterable[Sizes]) -> Sizes:
    """Returns the most specific shape that is compatible with all of these."""
    given = list(shapes)
    known = [shape for shape in given if shape is not None]
    if len(known) < len(given) or len({len(shape) for shape in known}) != 1:
        return None
    return tuple(each[0] if len(set(each)) == 1 else None for each in zip(*known, strict=True))


def forget(x: Tensor, axes: Iterable[int]) -> Tensor:
    """Makes those sizes of x unknown, and returns x."""
    if x.shape:
        sizes = x.shape.as_list()
        for axis in axes:
            sizes[axis] = None
        x.shape = TensorShape(sizes)
    return x


def changes_shapes(kernel: Kernel, inputs: Sequence[Tensor], count: int) -> bool | None:
    """Whether the first `count` results and inputs differ in shape. None if no guess fits."""
    if not all(x.shape for x in inputs):
        return None
    try:
        shapes = _traced_shapes(kernel, inputs, FIRST, {})
    except SHAPE_ERRORS:
        return None
    return shapes[:count] != [_shape(x, FIRST, {}) for x in inputs[:count]]


def is_exact(x: Tensor) -> bool:
    return x.examples is not None and all(np.array_equal(x.examples[0], y) for y in x.examples)


def known_value(value: Any) -> Any:
    """Returns a Python value, or None for a tensor whose value is known only at run time."""
    if not isinstance(value, Tensor):
        return np.asarray(value).tolist()
    return value.examples[0].tolist() if value.examples and is_exact(value) else None


def known_elements(x: Tensor) -> Sizes:
    """Returns the elements of an integer vector, with None for those that are unknown."""
    if x.examples is not None:
        return common(tuple(np.ravel(each).tolist()) for each in x.examples)
    count = x.shape.num_elements()
    return None if count is None else (None,) * count


def shapes_of(
    kind: str, kernel: Kernel, inputs: Sequence[Tensor], is_strict: bool = False
) -> list[Sizes] | None:
    """Infers the outputs' shapes. If no guess fits, returns None, or raises with `is_strict`."""
    pairs = list(zip(inputs, kernel.needs, strict=True))
    if any(not x.shape and need is not Need.HOST for x, need in pairs):
        return None
    is_certain = all(
        is_exact(x) if need is Need.HOST else x.shape.is_fully_defined() for x, need in pairs
    )
    try:
        if is_certain:
            return list(_traced_shapes(kernel, inputs, FIRST, {}))
        return _agreed_shapes(kernel, inputs, {})
    except SHAPE_ERRORS as error:
        failure = error
    sizes = {each for x in inputs for each in x.shape.sizes or () if each}
    for size in sorted(set() if is_certain else sizes, reverse=True):
        with contextlib.suppress(*SHAPE_ERRORS):
            return _with_pins(kernel, inputs, size)
    if is_certain or is_strict:
        shapes = ", ".join(str(x.shape) for x in inputs)
        raise ValueError(f"{kind} cannot take the shapes {shapes}: {failure}") from None
    return None


def broadcast(kind: str, inputs: Sequence[Tensor]) -> Sizes:
    return _broadcast(kind, [x.shape for x in inputs])


def _unknown_elements(x: Tensor) -> Any:
    if x.examples is None or len({np.shape(each) for each in x.examples}) > 1:
        return np.True_
    return (x.examples[0] != x.examples[1]) | (x.examples[0] != x.examples[2])


def _may_agree_by_chance(op: Operation, moves: int) -> Any:
    """Returns a mask for the result's elements, or one bool for all."""
    assert op.kernel is not None
    pairs = list(zip(op.inputs, op.kernel.needs, strict=True))[moves:]
    masks = [_unknown_elements(x) for x, need in pairs if need is not Need.SHAPE]
    if op.attributes.get("is_elementwise") or op.kind == "Cast":
        return functools.reduce(np.logical_or, masks)
    return any(map(np.any, masks))


def note_examples(op: Operation, moves: int) -> None:
    """The operation only rearranges its first `moves` inputs."""
    kernel = op.kernel
    if kernel is None or not kernel.is_compiled or not op.may_fold:
        return
    pairs = list(zip(op.inputs, kernel.needs, strict=True))
    may_guess = any(x.examples is not None or need is Need.SHAPE for x, need in pairs)
    for x, need in pairs:
        if need is Need.SHAPE:
            may_guess &= bool(x.shape)
        elif x.examples is None:
            may_guess &= x.dtype.is_integer and x.shape.rank in (0, None)

    def results(guess: Guess) -> list[Any]:
        arguments = [
            _dummy_argument(x, need, guess, {}) if need is Need.SHAPE else _value(x, guess)
            for x, need in pairs
        ]
        found = kernel.function(*as_needed(arguments, kernel.needs))
        if any(each.size > _LARGEST_EXAMPLE for each in found):
            raise MemoryError("too large to be a shape")
        return [on_host(each) for each in found]

    if not may_guess:
        return
    with running_on(ag.Device("cpu")), contextlib.suppress(*SHAPE_ERRORS):
        firsts, seconds = results(FIRST), results(SECOND)
        thirds = results(THIRD) if any(map(_is_in_doubt, op.inputs)) else firsts
        may_be_chance = _may_agree_by_chance(op, moves)
        for output, first, second, third in zip(op.outputs, firsts, seconds, thirds, strict=True):
            if np.any(may_be_chance) and np.shape(first) == np.shape(second) == np.shape(third):
                other = ~first if output.dtype.is_bool else np.where(first == 1, 2, 1)
                agrees = may_be_chance & (first == second) & (first == third)
                third = np.where(agrees, other, third).astype(first.dtype)
            output.examples = first, second, third


def unknown_axes(x: Tensor) -> list[int]:
    return [axis for axis, size in enumerate(x.shape.sizes or ()) if size is None]


def is_known(setting: Any) -> bool:
    """Whether a setting, which may be or hold tensors, has the same value in every run."""
    if isinstance(setting, list | tuple):
        return all(map(is_known, setting))
    return not isinstance(setting, Tensor) or is_exact(setting)
