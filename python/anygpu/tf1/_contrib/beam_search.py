"""The beam search of tf.contrib.seq2seq."""

import math
from typing import Any, NamedTuple

import numpy as np

import anygpu as ag
from anygpu.tf1._contrib.decoders import Decoder, _embedder
from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name, apply_on_host, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, nn, reductions


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any = ()


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def _with_first_axes(x: Tensor, count: int, sizes: list[Any]) -> Tensor:
    """Reshapes the first `count` axes."""
    return arranging.reshape(x, arranging.concat([sizes, creation.shape(x)[count:]], 0))


def tile_batch(t: Any, multiplier: Any, name: Name = None) -> Any:
    def tiled(given: Any) -> Tensor:
        x = convert_to_tensor(given)
        copies = arranging.tile(x[:, None], [1, multiplier, *[1] * (len(x.shape) - 1)])
        return _with_first_axes(copies, 2, [creation.shape(x)[0] * multiplier])

    return ag.tree.map(tiled, t)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Name = None
) -> Tensor:
    """Follows each beam back from its last step. All is the end token after the first one."""

    def followed(ids: Any, parents: Any, lengths: Any, end: Any) -> Any:
        beams, rows = np.full_like(ids, end), np.arange(ids.shape[1])[:, None]
        now = np.broadcast_to(np.arange(ids.shape[2]), ids.shape[1:])
        for time in reversed(range(len(ids))):
            is_live = (time < lengths)[:, None]
            beams[time], now = (
                np.where(is_live, ids[time, rows, now], end),
                np.where(is_live, parents[time, rows, now], now),
            )
        return np.where(np.cumsum(beams == end, 0) > 0, end, beams)

    ids = convert_to_tensor(step_ids)
    return apply_on_host(
        "GatherTree",
        followed,
        [ids, parent_ids, max_sequence_lengths, end_token],
        ids.dtype,
        ids.shape,
        name,
    )


def _per_beam(function: Any, nested: Any, least_rank: int) -> Any:
    """Applies the function to the tensors that have a batch, unlike the time."""
    return ag.tree.map(
        lambda x: x if isinstance(x, TensorArray) or len(x.shape) < least_rank else function(x),
        nested,
    )


class BeamSearchDecoder(Decoder):
    tracks_own_finished = True
    output_dtype = BeamSearchDecoderOutput(dtypes.float32, dtypes.int32, dtypes.int32)

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: float = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        leaves = ag.tree.leaves(initial_state)
        if coverage_penalty_weight or (
            reorder_tensor_arrays and any(isinstance(x, TensorArray) for x in leaves)
        ):
            raise NotImplementedError(
                "the beam search takes no coverage penalty, and reorders no alignment history"
            )
        self._cell, self._output_layer, self._embed, self._width = (
            cell,
            output_layer,
            _embedder(embedding),
            beam_width,
        )
        self._start, self._end = (
            convert_to_tensor(x, dtypes.int32) for x in (start_tokens, end_token)
        )
        self.batch_size, self._penalty = (
            self._start.shape[0].value or creation.size(self._start),
            length_penalty_weight,
        )
        self._initial_state = _per_beam(self._split, initial_state, 1)
        self.output_dtype = self.output_dtype._replace(scores=leaves[0].dtype)

    def _split(self, x: Tensor) -> Tensor:
        return _with_first_axes(x, 1, [self.batch_size, self._width])

    def _merged(self, x: Tensor) -> Tensor:
        return _with_first_axes(x, 2, [self.batch_size * self._width])

    def initialize(self, name: Name = None) -> Any:
        """Only the first beam is live, or the first step would find each word in every beam."""
        shape = [self.batch_size, self._width]
        finished = arranging.broadcast_to(creation.range(self._width) > 0, shape)
        logs = indexing.where_v2(
            finished, convert_to_tensor(-math.inf, self.output_dtype.scores), 0
        )
        state = BeamSearchDecoderState(
            self._initial_state, logs, finished, creation.zeros(shape, dtypes.int64)
        )
        return finished, self._embed(arranging.broadcast_to(self._start[:, None], shape)), state

    def step(self, time: Any, inputs: Any, state: Any, name: Name = None) -> Any:
        outputs, cell_state = self._cell(
            _per_beam(self._merged, inputs, 2), _per_beam(self._merged, state.cell_state, 2)
        )
        outputs = self._split(outputs)
        logs = nn.log_softmax(
            outputs if self._output_layer is None else self._output_layer(outputs)
        )
        words = logs.shape[-1].value or creation.shape(logs)[-1]
        is_end, had_ended = (
            elementwise.equal(creation.range(words), self._end),
            state.finished[..., None],
        )
        # A beam that has ended can only go on with the end token, at no cost.
        only_end = indexing.where_v2(is_end, creation.zeros([], logs.dtype), logs.dtype.min)
        totals = state.log_probs[..., None] + indexing.where_v2(had_ended, only_end, logs)
        lengths = elementwise.cast(
            state.lengths[..., None] + elementwise.to_int64(~is_end & ~had_ended), logs.dtype
        )
        flat = [self.batch_size, self._width * words]
        scores, best = reductions.top_k(
            arranging.reshape(totals / ((5 + lengths) / 6) ** self._penalty, flat), self._width
        )
        ids, parents = best % words, best // words

        def inherited(x: Tensor) -> Tensor:
            return indexing.gather(x, parents, batch_dims=1)

        after = BeamSearchDecoderState(
            _per_beam(lambda x: inherited(self._split(x)), cell_state, 1),
            indexing.gather(arranging.reshape(totals, flat), best, batch_dims=1),
            inherited(state.finished) | elementwise.equal(ids, self._end),
            inherited(state.lengths + elementwise.to_int64(~state.finished)),
        )
        return (
            BeamSearchDecoderOutput(scores, ids, parents),
            after,
            self._embed(ids),
            after.finished,
        )

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        longest = reductions.reduce_max(final_state.lengths, 1)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
