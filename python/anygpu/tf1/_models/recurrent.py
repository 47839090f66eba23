"""Runs a cell along sequences."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import scopes
from anygpu.tf1._ops import arranging, control_flow, creation, elementwise, indexing


def _first_state(cell: Any, given: Any, x: Tensor, batch_axis: int, dtype: Any) -> Any:
    if given is not None:
        return given
    if dtype is None:
        raise ValueError("a recurrent net needs an initial_state or a dtype")
    return cell.zero_state(creation.shape(x)[batch_axis], dtype)


def _step(cell: Any, x: Any, state: Any, time: Any, lengths: Any) -> tuple[Any, Any]:
    """After its end a sequence keeps its state, and gives zeros."""
    output, after = cell(x, state)
    if lengths is None:
        return after, output
    goes_on = elementwise.less(time, elementwise.to_int32(lengths))
    pairs = zip(ag.tree.leaves(after), ag.tree.leaves(state), strict=True)
    return (
        ag.tree.flatten(after)[1].filled(indexing.where(goes_on, *pair) for pair in pairs),
        ag.tree.map(lambda y: indexing.where(goes_on, y, creation.zeros_like(y)), output),
    )


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    with scopes.variable_scope(scope or "rnn") as opened:
        state, outputs = (
            _first_state(cell, initial_state, convert_to_tensor(inputs[0]), 0, dtype),
            [],
        )
        for time, x in enumerate(inputs):
            state, output = _step(cell, x, state, time, sequence_length)
            outputs.append(output)
            opened.reuse_variables()
        return outputs, state


def _swapped(x: Any) -> Tensor:
    tensor = convert_to_tensor(x)
    return arranging.transpose(tensor, [1, 0, *range(2, tensor.shape.rank or 3)])


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: object = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    turn = convert_to_tensor if time_major else _swapped
    with scopes.variable_scope(scope or "rnn"):
        steps = ag.tree.map(turn, inputs)
        first = ag.tree.leaves(steps)[0]
        state, outputs = control_flow._scan(
            lambda state, now: _step(cell, now[0], state, now[1], sequence_length),
            _first_state(cell, initial_state, first, 1, dtype),
            (steps, creation.range(creation.shape(first)[0])),
        )
        return ag.tree.map(turn, outputs), state


def _reversed(x: Tensor, lengths: Any, time_axis: int) -> Tensor:
    if lengths is None:
        return arranging.reverse(x, [time_axis])
    return arranging.reverse_sequence(x, lengths, time_axis, 1 - time_axis)


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: object = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    def run(cell: Any, x: Any, state: Any, name: str) -> tuple[Any, Any]:
        return dynamic_rnn(
            cell, x, sequence_length, state, dtype, time_major=time_major, scope=name
        )

    def turned(x: Any) -> Tensor:
        return _reversed(x, sequence_length, 0 if time_major else 1)

    with scopes.variable_scope(scope or "bidirectional_rnn"):
        forward, first = run(cell_fw, inputs, initial_state_fw, "fw")
        backward, second = run(cell_bw, turned(inputs), initial_state_bw, "bw")
        return (forward, turned(backward)), (first, second)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    outputs, states = bidirectional_dynamic_rnn(
        cell_fw,
        cell_bw,
        arranging.stack(inputs),
        sequence_length,
        initial_state_fw,
        initial_state_bw,
        dtype,
        time_major=True,
        scope=scope,
    )
    return arranging.unstack(arranging.concat(outputs, 2)), states[0], states[1]
