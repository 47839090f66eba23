"""The decoder of tf.contrib.seq2seq, and the helpers that choose its next inputs."""

from typing import Any, NamedTuple

import anygpu as ag
from anygpu.tf1._control import loops
from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import scopes
from anygpu.tf1._models.recurrent import _swapped
from anygpu.tf1._ops import creation, elementwise, embeddings, indexing, random, reductions


def _embedder(embedding: Any) -> Function:
    found: Function = (
        embedding
        if callable(embedding)
        else lambda ids: embeddings.embedding_lookup(embedding, ids)
    )
    return found


def _drawn(logits: Tensor, seed: int | None) -> Tensor:
    return random.multinomial(logits, 1, seed, output_dtype=dtypes.int32)[:, 0]


class Helper:
    """A subclass has a batch_size, and defines initialize(), sample() and next_inputs()."""

    sample_ids_shape: Any = TensorShape([])
    sample_ids_dtype: Any = dtypes.int32
    _most_steps: Any = None  # with a bound, the outputs' buffers need not grow

    def sample(self, time: Any, outputs: Any, state: Any = None, name: Name = None) -> Any:
        return reductions.argmax(outputs, -1, output_type=dtypes.int32)


class CustomHelper(Helper):
    def __init__(
        self,
        initialize_fn: Function,
        sample_fn: Function,
        next_inputs_fn: Function,
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._functions = initialize_fn, sample_fn, next_inputs_fn
        self.sample_ids_shape, self.sample_ids_dtype = (
            TensorShape(sample_ids_shape or []),
            sample_ids_dtype or dtypes.int32,
        )

    def initialize(self, name: Name = None) -> Any:
        finished, inputs = self._functions[0]()
        self.batch_size = creation.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any = None, name: Name = None) -> Any:
        return self._functions[1](time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Name = None
    ) -> Any:
        return self._functions[2](time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: Name = None
    ) -> None:
        self.inputs, self.sequence_length = inputs, convert_to_tensor(sequence_length)
        self._steps = ag.tree.map(convert_to_tensor if time_major else _swapped, inputs)
        self.batch_size = self.sequence_length.shape.with_rank(1)[0].value or creation.size(
            self.sequence_length
        )
        self._most_steps = creation.shape(ag.tree.leaves(self._steps)[0])[0]

    def _at(self, time: Any) -> tuple[Any, Any]:
        """Once all sequences have ended, nothing uses the inputs, and the index stays in range."""
        finished = time >= self.sequence_length
        index = time * elementwise.to_int32(~reductions.reduce_all(finished))
        return finished, ag.tree.map(lambda x: x[index], self._steps)

    def initialize(self, name: Name = None) -> Any:
        return self._at(convert_to_tensor(0))

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: Name = None
    ) -> Any:
        return *self._at(time + 1), state


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: Name = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major)
        self._embed, self._probability, self._seeds = (
            _embedder(embedding),
            sampling_probability,
            (seed, scheduling_seed),
        )

    def sample(self, time: Any, outputs: Any, state: Any = None, name: Name = None) -> Any:
        is_drawn = random.uniform([self.batch_size], seed=self._seeds[1]) < self._probability
        return indexing.where_v2(is_drawn, _drawn(outputs, self._seeds[0]), -1)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: Name = None
    ) -> Any:
        finished, given = self._at(time + 1)
        return (
            finished,
            indexing.where(sample_ids >= 0, self._embed(elementwise.maximum(sample_ids, 0)), given),
            state,
        )


class InferenceHelper(Helper):
    def __init__(
        self,
        sample_fn: Function,
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Function,
        next_inputs_fn: Any = None,
    ) -> None:
        self._sample, self._start, self._has_ended, self._embed = (
            sample_fn,
            start_inputs,
            end_fn,
            next_inputs_fn or convert_to_tensor,
        )
        self.sample_ids_shape, self.sample_ids_dtype = TensorShape(sample_shape), sample_dtype
        self.batch_size = (first := convert_to_tensor(start_inputs)).shape[
            0
        ].value or creation.shape(first)[0]

    def initialize(self, name: Name = None) -> Any:
        return creation.zeros([self.batch_size], bool), self._start

    def sample(self, time: Any, outputs: Any, state: Any = None, name: Name = None) -> Any:
        return self._sample(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Name = None
    ) -> Any:
        return self._has_ended(sample_ids), self._embed(sample_ids), state


class GreedyEmbeddingHelper(InferenceHelper):
    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn, self._end_token = (
            _embedder(embedding),
            convert_to_tensor(end_token, dtypes.int32),
        )
        first = self._embedding_fn(convert_to_tensor(start_tokens, dtypes.int32))
        super().__init__(
            self._choose,
            [],
            dtypes.int32,
            first,
            lambda ids: elementwise.equal(ids, self._end_token),
            self._embedding_fn,
        )

    def _choose(self, logits: Tensor) -> Tensor:
        return reductions.argmax(logits, -1, output_type=dtypes.int32)


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._temperature, self._seed = softmax_temperature, seed

    def _choose(self, logits: Tensor) -> Tensor:
        return _drawn(
            logits if self._temperature is None else logits / self._temperature, self._seed
        )


class Decoder:
    """A subclass has output_dtype and batch_size, and defines initialize() and step()."""

    tracks_own_finished = False
    _most_steps: Any = None

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        return outputs, final_state


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    def __init__(
        self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None
    ) -> None:
        self._cell, self._helper, self._initial_state, self._output_layer = (
            cell,
            helper,
            initial_state,
            output_layer,
        )
        self._most_steps = getattr(helper, "_most_steps", None)

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    def _rnn_output_size(self) -> Any:
        def projected(size: Any) -> Any:
            return self._output_layer.compute_output_shape(TensorShape([None]).concatenate(size))[
                1:
            ]

        return (
            self._cell.output_size
            if self._output_layer is None
            else ag.tree.map(projected, self._cell.output_size)
        )

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        dtype = ag.tree.leaves(self._initial_state)[0].dtype
        return BasicDecoderOutput(
            ag.tree.map(lambda _: dtype, self._cell.output_size), self._helper.sample_ids_dtype
        )

    def initialize(self, name: Name = None) -> Any:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: Name = None) -> Any:
        outputs, state = self._cell(inputs, state)
        outputs = outputs if self._output_layer is None else self._output_layer(outputs)
        ids = self._helper.sample(time=time, outputs=outputs, state=state)
        finished, inputs, state = self._helper.next_inputs(
            time=time, outputs=outputs, state=state, sample_ids=ids
        )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    def step(
        time: Tensor, buffers: Any, state: Any, inputs: Any, finished: Tensor, lengths: Tensor
    ) -> Any:
        def imputed(new: Any, old: Any) -> Any:
            return (
                new
                if isinstance(new, TensorArray) or new.shape.rank == 0
                else indexing.where(finished, old, new)
            )

        outputs, after, inputs, ends = decoder.step(time, inputs, state)
        if impute_finished:
            outputs, after = (
                ag.tree.map(lambda x: imputed(x, creation.zeros_like(x)), outputs),
                ag.tree.map(imputed, after, state),
            )
        buffers = [
            each.write(time, x) for each, x in zip(buffers, ag.tree.leaves(outputs), strict=True)
        ]
        ends = ends if decoder.tracks_own_finished else ends | finished
        return (
            time + 1,
            buffers,
            after,
            inputs,
            ends,
            indexing.where_v2(finished, lengths, time + 1),
        )

    with scopes.variable_scope(scope, "decoder"):
        finished, inputs, state = decoder.initialize()
        limit = None if maximum_iterations is None else elementwise.to_int32(maximum_iterations)
        most = limit if decoder._most_steps is None else decoder._most_steps
        types, structure = ag.tree.flatten(decoder.output_dtype)
        buffers = [TensorArray(each, 0 if most is None else most, most is None) for each in types]
        first = 0, buffers, state, inputs, finished, creation.zeros_like(finished, dtypes.int32)
        time, buffers, state, _, _, lengths = loops.while_loop(
            lambda *now: ~reductions.reduce_all(now[4]), step, first, maximum_iterations=limit
        )
        outputs, state = decoder.finalize(
            structure.unflatten(each.stack()[:time] for each in buffers), state, lengths
        )
        return (
            outputs
            if output_time_major
            else ag.tree.map(lambda x: _swapped(x) if x.shape.rank != 1 else x, outputs),
            state,
            lengths,
        )
