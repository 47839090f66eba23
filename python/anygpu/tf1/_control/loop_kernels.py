"""The operations that loops run as.

A Scan has a number of steps that the host knows in advance, and may stack an output of each step.
A While ends when its condition is false, and counts its steps, so that its gradient is a scan.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._partitioning.steps import Need, on_device, on_host
from anygpu.tf1._control.bodies import (
    Body,
    Values,
    add_construct,
    is_unwritten,
    shaped_like,
    stepper,
)
from anygpu.tf1._graph import dtypes, tapes
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape


def first_carries(
    body: Body, carries: Sequence[Any], sequences: Sequence[Any], read: Values, state: Values
) -> list[Any]:
    """A compiled loop keeps its shapes, so a trial step finds those of its TensorArrays."""
    if not any(map(is_unwritten, carries)):
        return list(carries)
    slices = [ag.zeros(x.shape[1:], x.dtype, x.device) for x in sequences]
    return shaped_like(carries, body.trace([*carries, *slices], read, state)[0])


def compiled_scan(
    body: Body,
    operands: tuple[Sequence[Any], Sequence[Any], int | None],
    read: Values,
    state: Values,
    reverse: bool,
) -> tuple[list[Any], Values]:
    """`operands` are the carries, the sequences, and the number of steps if there are none."""
    carries, sequences, steps = operands
    if steps == 0 and len(body.results) == len(carries):  # a step may index what is empty
        return list(carries), state
    start = first_carries(body, carries, sequences, read, state), state
    (last, state), stacks = ag.scan(stepper(body, read), start, list(sequences), steps, reverse)
    return [*last, *stacks], state


def host_steps(
    sequences: Sequence[Any], steps: int | None, reverse: bool
) -> Iterator[tuple[int, list[Any]]]:
    """Yields each step's index and slices, in the order in which a loop runs them."""
    if len(lengths := {len(x) for x in sequences} or {steps or 0}) > 1:
        raise ValueError(f"the sequences of a loop differ in length: {sorted(lengths)}")
    for i in range(lengths.pop())[:: -1 if reverse else 1]:
        yield i, [x[i, ...] for x in sequences]


def stacked(rows: Sequence[Any], model: Tensor) -> Any:
    """Stacks what the steps gave for the tensor `model`."""
    if not rows:
        return np.zeros([0, *(n or 0 for n in model.shape.sizes or ())], model.dtype.host)
    return np.stack(rows) if model.dtype is dtypes.string else ag.stack([*map(on_device, rows)])


def add_scan(
    body: Body,
    carries: list[Tensor],
    sequences: list[Tensor],
    reverse: bool,
    length: Tensor | None,
    is_compiled: bool,
) -> tuple[list[Tensor], list[Tensor]]:
    count, end = len(carries), len(carries) + len(sequences)

    def run(operands: Sequence[Any], read: Values, state: Values) -> Any:
        steps = None if length is None else int(operands[-1])
        values, rows = operands[:count], {}
        if is_compiled:
            return compiled_scan(body, (values, operands[count:end], steps), read, state, reverse)
        for i, slices in host_steps(operands[count:end], steps, reverse):
            with tapes.using(tapes.within((body, i))):
                results, state = body.run([*values, *slices], read, state)
            values, rows[i] = results[:count], results[count:]
        outputs = enumerate(body.results[count:])
        return [
            *values,
            *(stacked([rows[i][k] for i in sorted(rows)], x) for k, x in outputs),
        ], state

    operands = [(x, Need.DEVICE) for x in (*carries, *sequences)]
    operands += [] if length is None else [(length, Need.HOST)]
    steps = TensorShape([sequences[0].shape[0] if sequences else None])
    models = body.results if sequences else body.parameters  # a while_loop may take no step
    types = [(x.dtype, x.shape) for x in models[:count]]
    types += [(x.dtype, steps.concatenate(x.shape)) for x in body.results[count:]]
    op = add_construct(
        "Scan", run, operands, [body], types, None, is_compiled, carry_count=count, reverse=reverse
    )
    return op.outputs[:count], op.outputs[count : len(types)]


def add_while(
    goes_on: Body, step: Body, carries: list[Tensor], is_compiled: bool
) -> tuple[list[Tensor], Tensor]:
    """Returns the last carries and the number of steps."""

    def compiled(operands: Sequence[Any], read: Values, state: Values) -> Any:
        def tested(count: Any, values: Any, state: Values) -> Any:
            """Evaluates the condition, which may also write state, as a random draw does."""
            (truth,), state = goes_on.trace(values, read, state)
            return truth, count, values, state

        def advanced(now: Any) -> Any:
            _, count, values, state = now
            return tested(count + 1, *step.trace(values, read, state))

        values = first_carries(step, operands, [], read, state)
        start = tested(on_device(np.int32(0)), values, state)
        _, count, values, state = ag.while_loop(lambda now: now[0], advanced, start)
        return [*values, count], state

    def driven_by_host(values: Sequence[Any], read: Values, state: Values) -> Any:
        for count in itertools.count():
            with tapes.using(tapes.within((step, count))):
                (truth,), state = goes_on.run(values, read, state)
                if not on_host(truth):
                    break
                values, state = step.run(values, read, state)
        return [*values, np.array(count, np.int32)], state

    op = add_construct(
        "While",
        compiled if is_compiled else driven_by_host,
        [(x, Need.DEVICE) for x in carries],
        [goes_on, step],
        [*((x.dtype, x.shape) for x in step.parameters), (dtypes.int32, ())],
        None,
        is_compiled,
        carry_count=len(carries),
        reverse=False,
    )
    return op.outputs[: len(carries)], op.outputs[len(carries)]
