"""tf.contrib.legacy_seq2seq, whose sequences are lists of tensors."""

import copy
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._contrib.cells import EmbeddingWrapper, _linear
from anygpu.tf1._control import control_flow
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._models import recurrent
from anygpu.tf1._models.cell_wrappers import OutputProjectionWrapper
from anygpu.tf1._models.scopes import get_variable, get_variable_scope, variable_scope
from anygpu.tf1._ops import (
    arranging,
    creation,
    cross_entropy,
    elementwise,
    embeddings,
    matrices,
    nn,
    reductions,
)

Steps = Sequence[Any]


def _next_input(given: Any, previous: Steps, loop_function: Function | None) -> Any:
    if not previous:
        return given
    get_variable_scope().reuse_variables()
    with variable_scope("loop_function"):
        return given if loop_function is None else loop_function(previous[-1], len(previous))


def rnn_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    cell: Any,
    loop_function: Any = None,
    scope: Any = None,
) -> tuple[Steps, Any]:
    with variable_scope(scope or "rnn_decoder"):
        outputs, state = list[Any](), initial_state
        for x in decoder_inputs:
            output, state = cell(_next_input(x, outputs, loop_function), state)
            outputs.append(output)
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> tuple[Steps, Any]:
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = recurrent.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def _embedded(
    inputs: Steps, shape: list[int], projection: Any, feeds_previous: bool, trains_fed: bool
) -> tuple[Steps, Function | None]:
    """Returns the embedded inputs, and the function that embeds the previous output's best word."""
    table = get_variable("embedding", shape)
    loop = _extract_argmax_and_embed(table, projection, trains_fed) if feeds_previous else None
    return [embeddings.embedding_lookup(table, ids) for ids in inputs], loop


def _extract_argmax_and_embed(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> Function:
    def best(output: Any, _: int) -> Any:
        logits = output if output_projection is None else nn.xw_plus_b(output, *output_projection)
        rows = embeddings.embedding_lookup(embedding, reductions.argmax(logits, 1))
        return rows if update_embedding else arranging.stop_gradient(rows)

    return best


def embedding_rnn_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> tuple[Steps, Any]:
    with variable_scope(scope or "embedding_rnn_decoder"):
        inputs, loop = _embedded(
            decoder_inputs,
            [num_symbols, embedding_size],
            output_projection,
            feed_previous,
            update_embedding_for_previous,
        )
        return rnn_decoder(inputs, initial_state, cell, loop)


def _either_way(feed_previous: Any, decode: Function) -> Any:
    """`decode` takes a bool. If `feed_previous` is a tensor, both decoders share variables."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous)

    def branch(feeds: bool) -> Any:
        with variable_scope(get_variable_scope(), reuse=None if feeds else True):
            return decode(feeds)

    return control_flow.cond(feed_previous, lambda: branch(True), lambda: branch(False))


def embedding_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Any:
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype) as opened:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        _, state = recurrent.static_rnn(encoder, encoder_inputs, dtype=opened.dtype)
        decoder = (
            OutputProjectionWrapper(cell, num_decoder_symbols)
            if output_projection is None
            else cell
        )
        sizes = num_decoder_symbols, embedding_size
        return _either_way(
            feed_previous,
            lambda feeds: embedding_rnn_decoder(
                decoder_inputs,
                state,
                decoder,
                *sizes,
                output_projection,
                feeds,
                isinstance(feed_previous, bool),
            ),
        )


def attention_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Any = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[Steps, Any]:
    def context(head: int, state: Any) -> Any:
        with variable_scope(f"Attention_{head}"):
            sums = heads[head][0] + _linear(ag.tree.leaves(state), depth, True)[:, None]
            weights = nn.softmax(reductions.reduce_sum(heads[head][1] * elementwise.tanh(sums), 2))
            return reductions.reduce_sum(weights[..., None] * memory, 1)

    def contexts(state: Any) -> list[Any]:
        return [context(head, state) for head in range(num_heads)]

    memory = convert_to_tensor(attention_states)
    depth = memory.shape.with_rank(3)[2].value
    with variable_scope(scope or "attention_decoder", dtype=dtype):
        heads = [
            (
                matrices.tensordot(
                    memory, get_variable(f"AttnW_{i}", [1, 1, depth, depth])[0, 0], 1
                ),
                get_variable(f"AttnV_{i}", [depth]),
            )
            for i in range(num_heads)
        ]
        outputs, state = list[Any](), initial_state
        attended = (
            contexts(state)
            if initial_state_attention
            else [creation.zeros_like(memory[:, 0])] * num_heads
        )
        for given in decoder_inputs:
            x = _next_input(given, outputs, loop_function)
            output, state = cell(_linear([x, *attended], x.shape[1].value, True), state)
            with variable_scope(get_variable_scope(), reuse=initial_state_attention or None):
                attended = contexts(state)
            with variable_scope("AttnOutputProjection"):
                outputs.append(_linear([output, *attended], output_size or cell.output_size, True))
    return outputs, state


def embedding_attention_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[Steps, Any]:
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        inputs, loop = _embedded(
            decoder_inputs,
            [num_symbols, embedding_size],
            output_projection,
            feed_previous,
            update_embedding_for_previous,
        )
        return attention_decoder(
            inputs,
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            loop,
            initial_state_attention=initial_state_attention,
        )


def embedding_attention_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Any:
    def decode(feeds: bool) -> Any:
        given = (
            decoder_inputs,
            state,
            arranging.stack(encoded, 1),
            decoder,
            num_decoder_symbols,
            embedding_size,
            num_heads,
        )
        trains_fed = isinstance(feed_previous, bool)
        return embedding_attention_decoder(
            *given,
            None,
            output_projection,
            feeds,
            trains_fed,
            initial_state_attention=initial_state_attention,
        )

    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype) as opened:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        encoded, state = recurrent.static_rnn(encoder, encoder_inputs, dtype=opened.dtype)
        decoder = (
            OutputProjectionWrapper(cell, num_decoder_symbols)
            if output_projection is None
            else cell
        )
        return _either_way(feed_previous, decode)


def sequence_loss_by_example(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: Name = None,
) -> Any:
    def loss(scores: Any, labels: Any) -> Any:
        if softmax_loss_function is not None:
            return softmax_loss_function(labels=labels, logits=scores)
        return cross_entropy.sparse_softmax_cross_entropy_with_logits(
            labels=arranging.reshape(labels, [-1]), logits=scores
        )

    with name_scope(name, "sequence_loss_by_example"):
        total = elementwise.add_n(
            [loss(x, y) * weight for x, y, weight in zip(logits, targets, weights, strict=True)]
        )
        return total / (elementwise.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: Name = None,
) -> Any:
    with name_scope(name, "sequence_loss"):
        total = reductions.reduce_sum(
            sequence_loss_by_example(
                logits, targets, weights, average_across_timesteps, softmax_loss_function
            )
        )
        return (
            total / elementwise.cast(creation.shape(targets[0])[0], total.dtype)
            if average_across_batch
            else total
        )


def model_with_buckets(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    targets: Steps,
    weights: Steps,
    buckets: Any,
    seq2seq: Function,
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: Name = None,
) -> tuple[list[Steps], list[Any]]:
    if len(encoder_inputs) < buckets[-1][0] or min(len(targets), len(weights)) < buckets[-1][1]:
        raise ValueError(
            f"the inputs, targets and weights must be as long as the last bucket, {buckets[-1]}"
        )
    loss, outputs, losses = (
        sequence_loss_by_example if per_example_loss else sequence_loss,
        list[Steps](),
        [],
    )
    with name_scope(name, "model_with_buckets"):
        for encoded, decoded in buckets:
            with variable_scope(get_variable_scope(), reuse=bool(outputs) or None):
                outputs.append(seq2seq(encoder_inputs[:encoded], decoder_inputs[:decoded])[0])
                losses.append(
                    loss(
                        outputs[-1],
                        targets[:decoded],
                        weights[:decoded],
                        softmax_loss_function=softmax_loss_function,
                    )
                )
    return outputs, losses
