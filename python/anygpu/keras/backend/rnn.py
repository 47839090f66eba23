"""Recurrent layers. One step is compiled, whatever the length of the sequences."""

import functools
from typing import Any, NoReturn

from keras.src import tree

import anygpu as ag
from anygpu.keras.backend.control_flow import carrying_scan
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, tensor
from anygpu.keras.backend.variables import Frame


def cudnn_ok(*args: Any, **kwargs: Any) -> bool:
    return False


def _use_the_cell(*args: Any, **kwargs: Any) -> NoReturn:
    """Makes Keras fall back to running the layer's cell through rnn(), which the compiler fuses."""
    raise NotImplementedError


lstm = gru = bidirectional_lstm = bidirectional_gru = _use_the_cell


def _where(mask: Tensor, new: Tensor, old: Tensor) -> Tensor:
    keeps = mask.array.reshape(mask.shape + (1,) * (new.ndim - mask.ndim))
    return Tensor(ag.where(keeps, new.array, array(old, new.dtype)))


def _unrolled(step: Function, carry: Any, xs: Any) -> tuple[Any, Any]:
    outputs = []
    for time in range(len(ag.tree.leaves(xs)[0])):
        carry, output = step(carry, ag.tree.map(lambda x, time=time: x[time], xs))
        outputs.append(output)
    return carry, ag.tree.map(lambda *each: Tensor(ag.stack(map(array, each))), *outputs)


def rnn(
    step_function: Function,
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Like = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: int | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    def swapped(x: Like) -> ag.Array:
        return array(x) if time_major else ag.swapaxes(array(x), 0, 1)

    def in_order(x: Like) -> Tensor:
        return Tensor(ag.flip(swapped(x), 0 if go_backwards else ()))

    def call(x: Any, states: Any) -> tuple[Any, Any]:
        output, following = step_function(x, (*states, *constants) if constants else states)
        return output, tree.pack_sequence_as(states, tree.flatten(following))

    def step(carry: Any, sliced: Any) -> tuple[Any, Any]:
        (states, previous), (x, is_kept) = carry, sliced
        output, following = call(x, states)
        if is_kept is not None:
            select = functools.partial(_where, is_kept)
            if zero_output_for_mask:
                previous = tree.map_structure(lambda each: tensor(0), output)
            following = tree.map_structure(select, following, states)
            output = tree.map_structure(select, output, previous)
        return (following, None if carry[1] is None else output), output

    sequences = tree.map_structure(in_order, inputs)
    states = tree.map_structure(tensor, initial_states)
    keeps = previous = None
    if mask is not None:
        keeps = in_order(array(mask, "bool"))
        if not zero_output_for_mask:
            previous = _output_before_the_first(call, sequences, states, unroll)
    xs = sequences, keeps
    start = states, previous
    (states, _), outputs = (
        _unrolled(step, start, xs) if unroll else carrying_scan(step, start, xs, None, False)
    )
    last = tree.map_structure(lambda each: each[-1], outputs)
    outputs = tree.map_structure(
        lambda each: Tensor(swapped(each if return_all_outputs else each[-1:])), outputs
    )
    return last, outputs, states


def _output_before_the_first(call: Function, sequences: Any, states: Any, unroll: bool) -> Any:
    """Returns the output that a masked first step repeats.

    In Keras's loops that is the first state if the shapes agree, and otherwise zeros.
    """
    with Frame():
        output, _ = call(tree.map_structure(lambda each: each[0], sequences), states)
    first = states[-1][0] if states and tree.is_nested(states[0]) else next(iter(states), None)
    if not unroll and isinstance(first, Tensor) and first.shape == getattr(output, "shape", None):
        return tensor(first, output.dtype)
    return tree.map_structure(lambda each: Tensor(ag.zeros_like(array(each))), output)
