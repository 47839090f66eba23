"""Runs a cell along sequences."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._control import loops
from anygpu.tf1._graph.building import convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import scopes
from anygpu.tf1._ops import arranging, creation, elementwise, indexing


def _first_state(cell: Any, given: Any, x: Tensor, batch_axis: int, dtype: Any) -> Any:
    if given is not None:
        return given
    if dtype is None:
        raise ValueError("a recurrent net needs an initial_state or a dtype")
    batch_size = x.shape[batch_axis].value or creation.shape(x)[batch_axis]
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def _lengths(sequence_length: Any) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths = elementwise.to_int32(sequence_length)
    if lengths.shape.rank not in (None, 1):
        raise ValueError(f"sequence_length has a length for each sequence, unlike {lengths}")
    return arranging.ensure_shape(lengths, [None])


def _step(cell: Any, x: Any, state: Any, time: Any, lengths: Tensor | None) -> tuple[Any, Any]:
    """Runs one time step. A sequence that has ended keeps its state, and outputs zeros."""
    output, after = cell(x, state)
    if lengths is None:
        return after, output
    goes_on = elementwise.less(time, lengths)

    def chosen(new: Tensor, old: Any) -> Tensor:
        return new if new.shape.rank == 0 else indexing.where(goes_on, new, old)

    leaves, structure = ag.tree.flatten(after)
    state = structure.unflatten(chosen(*x) for x in zip(leaves, ag.tree.leaves(state), strict=True))
    return state, ag.tree.map(lambda y: chosen(y, creation.zeros_like(y)), output)


def _check_steps(inputs: Any) -> None:
    if not isinstance(inputs, list | tuple):
        raise TypeError("a static RNN takes a list with a tensor for each step; use tf.unstack")
    if not inputs:
        raise ValueError("a static RNN needs at least one step")


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    _check_steps(inputs)
    with scopes.variable_scope(scope or "rnn") as opened:
        first = convert_to_tensor(ag.tree.leaves(inputs)[0])
        state, outputs = _first_state(cell, initial_state, first, 0, dtype), []
        lengths = _lengths(sequence_length)
        for time, x in enumerate(inputs):
            state, output = _step(cell, x, state, time, lengths)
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
        first, lengths = ag.tree.leaves(steps)[0], _lengths(sequence_length)
        state, outputs = loops._scan(
            lambda state, now: _step(cell, now[0], state, now[1], lengths),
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

    def turned(nested: Any) -> Any:
        return ag.tree.map(lambda x: _reversed(x, sequence_length, 0 if time_major else 1), nested)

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
    _check_steps(inputs)
    settings = sequence_length, initial_state_fw, initial_state_bw, dtype
    outputs, states = bidirectional_dynamic_rnn(
        cell_fw, cell_bw, arranging.stack(inputs), *settings, time_major=True, scope=scope
    )
    return arranging.unstack(arranging.concat(outputs, 2)), states[0], states[1]
