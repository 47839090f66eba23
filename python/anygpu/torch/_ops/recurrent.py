"""Recurrent layers. Each direction of a layer is one of the engine's scans."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

import anygpu as ag
from anygpu.torch._composites import composite, differentiable
from anygpu.torch._dtypes import cast, widened

Optional = ag.Array | None
State = tuple[ag.Array, ...]


def _cell(kind: str, x: ag.Array, recurrent: ag.Array, state: State) -> State:
    """Takes the products of the input and of the hidden state with their weights."""
    if kind == "lstm":
        admit, keep, candidate, emit = ag.split(x + recurrent, 4, -1)
        memory = ag.nn.sigmoid(keep) * state[1] + ag.nn.sigmoid(admit) * ag.tanh(candidate)
        return ag.nn.sigmoid(emit) * ag.tanh(memory), memory
    if kind == "gru":
        given, own = ag.split(x, 3, -1), ag.split(recurrent, 3, -1)
        reset, keep = (ag.nn.sigmoid(given[i] + own[i]) for i in (0, 1))
        candidate = ag.tanh(given[2] + reset * own[2])
        return (candidate + keep * (state[0] - candidate),)
    return ((ag.tanh if kind == "rnn_tanh" else ag.nn.relu)(x + recurrent),)


@differentiable
def recurrence(
    inputs: ag.Array,
    is_active: Optional,
    weight: ag.Array,
    bias: Optional,
    projection: Optional,
    *initial: ag.Array,
    kind: str,
    reverse: bool,
) -> list[ag.Array]:
    """`inputs` are already multiplied by their weights. Returns the outputs and the last state."""

    def step(state: State, given: tuple[ag.Array, Optional]) -> tuple[State, ag.Array]:
        x, goes_on = given
        recurrent = state[0] @ widened(weight).T
        new = _cell(kind, x, recurrent if bias is None else recurrent + bias, state)
        if projection is not None:
            new = new[0] @ widened(projection).T, new[1]
        if goes_on is not None:
            new = tuple(ag.where(goes_on, a, b) for a, b in zip(new, state, strict=True))
        return new, new[0]

    start = tuple(map(widened, initial))
    last, outputs = ag.scan(step, start, (widened(inputs), is_active), reverse=reverse)
    return [cast(each, inputs.dtype) for each in (outputs, *last)]


def _layers(
    kind: str,
    x: torch.Tensor,
    is_active: torch.Tensor | None,
    initial: torch.Tensor | list[torch.Tensor],
    parameters: list[torch.Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
) -> tuple[torch.Tensor, ...]:
    """`x` is [time, batch, features]."""
    states = initial if isinstance(initial, list) else [initial]
    directions = 2 if bidirectional else 1
    count = len(parameters) // (layers * directions)
    finals: list[Sequence[torch.Tensor]] = []
    for layer in range(layers):
        outputs = []
        for i in range(layer * directions, (layer + 1) * directions):
            of_input, of_state, *others = parameters[i * count : (i + 1) * count]
            biases = (others.pop(0), others.pop(0)) if has_biases else (None, None)
            output, *last = recurrence(
                functional.linear(x, of_input, biases[0]),
                is_active,
                of_state,
                biases[1],
                others[0] if others else None,
                *(each[i] for each in states),
                results=1 + len(states),
                kind=kind,
                reverse=i % directions == 1,
            )
            outputs.append(output)
            finals.append(last)
        x = torch.cat(outputs, -1)
        x = functional.dropout(x, dropout, training and layer < layers - 1)
    return x, *map(torch.stack, zip(*finals, strict=True))


def _padded(kind: str, x: torch.Tensor, *others: Any) -> tuple[torch.Tensor, ...]:
    *options, batch_first = others
    y, *last = _layers(kind, x.transpose(0, 1) if batch_first else x, None, *options)
    return y.transpose(0, 1) if batch_first else y, *last


def _packed(kind: str, data: torch.Tensor, batch_sizes: torch.Tensor, *options: Any) -> Any:
    """The sizes are on the CPU, so the places of the rows are worked out there."""
    is_active = torch.arange(int(batch_sizes[0]), device="cpu") < batch_sizes[:, None]
    places = is_active.flatten().nonzero()[:, 0].to(data.device)
    x = data.new_zeros(is_active.numel(), data.shape[1]).index_copy(0, places, data)
    y, *last = _layers(
        kind, x.unflatten(0, is_active.shape), is_active[..., None].to(x.device), *options
    )
    return y.flatten(0, 1).index_select(0, places), *last


@differentiable
def cell(x: ag.Array, recurrent: ag.Array, *state: ag.Array, kind: str) -> list[ag.Array]:
    new = _cell(kind, widened(x), widened(recurrent), tuple(map(widened, state)))
    return [cast(each, x.dtype) for each in new]


def _one_step(kind: str, x: torch.Tensor, initial: Any, *parameters: Any) -> Any:
    state = initial if isinstance(initial, list) else [initial]
    if len(x) != len(state[0]):
        raise RuntimeError(
            f"Input batch size {len(x)} doesn't match hidden batch size {len(state[0])}"
        )
    products = (
        functional.linear(x, *parameters[::2]),
        functional.linear(state[0], *parameters[1::2]),
    )
    new = cell(*products, *state, results=len(state), kind=kind)
    return new if kind == "lstm" else new[0]


for _kind in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    composite(f"{_kind}.input")(functools.partial(_padded, _kind))
    composite(f"{_kind}.data")(functools.partial(_packed, _kind))
for _kind in ("lstm", "gru"):  # PyTorch's own would call fused operators that only CUDA has
    composite(f"{_kind}_cell")(functools.partial(_one_step, _kind))
