"""The attention of tf.contrib.seq2seq. Its variables have TensorFlow's names."""

import math
from typing import Any, NamedTuple

from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers, scopes
from anygpu.tf1._models.cells import RNNCell
from anygpu.tf1._models.layers import Dense
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, matrices, nn, reductions


def hardmax(logits: Any, name: Name = None) -> Tensor:
    x = convert_to_tensor(logits)
    return creation.one_hot(reductions.argmax(x, -1), creation.shape(x)[-1], dtype=x.dtype)


class AttentionMechanism:
    """A subclass is called with a query and a state, and returns alignments and the next state."""


class _BaseAttentionMechanism(AttentionMechanism):
    def __init__(
        self,
        query_layer: Any,
        memory: Any,
        probability_fn: Function,
        memory_sequence_length: Any = None,
        memory_layer: Any = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Any = None,
        name: Name = None,
    ) -> None:
        self.query_layer, self.memory_layer, self.values = (
            query_layer,
            memory_layer,
            convert_to_tensor(memory),
        )
        self.dtype, sizes, mask = self.values.dtype, creation.shape(self.values), None
        self.batch_size, self.alignments_size = (
            self.values.shape[i].value or sizes[i] for i in (0, 1)
        )
        if memory_sequence_length is not None:
            mask = creation.sequence_mask(memory_sequence_length, sizes[1])
            self.values *= elementwise.cast(mask[..., None], self.dtype)
        self.keys, self.state_size = (
            memory_layer(self.values) if memory_layer else self.values,
            self.alignments_size,
        )
        hidden = -math.inf if score_mask_value is None else score_mask_value
        self._probability_fn = lambda score, before: probability_fn(
            score if mask is None else indexing.where_v2(mask, score, hidden), before
        )

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        return creation.zeros([batch_size, self.alignments_size], dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> Tensor:
        return self.initial_alignments(batch_size, dtype)


def _projection(units: int, name: str, dtype: Any) -> Dense:
    return Dense(units, use_bias=False, name=name, dtype=dtype or dtypes.float32)


def _of_scores(probability_fn: Function | None) -> Function:
    return lambda score, _: (probability_fn or nn.softmax)(score)


class LuongAttention(_BaseAttentionMechanism):
    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        name: Name = "LuongAttention",
    ) -> None:
        keys = _projection(num_units, "memory_layer", dtype)
        super().__init__(
            None,
            memory,
            _of_scores(probability_fn),
            memory_sequence_length,
            keys,
            True,
            score_mask_value,
        )
        self._num_units, self._scale = num_units, scale

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Any, Any]:
        with scopes.variable_scope(None, "luong_attention", [query]):
            score = matrices.matmul(query[:, None], self.keys, transpose_b=True)[:, 0]
            if self._scale:
                score *= scopes.get_variable("attention_g", (), query.dtype, initializers.ones)
        return (alignments := self._probability_fn(score, state)), alignments


class BahdanauAttention(_BaseAttentionMechanism):
    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        name: Name = "BahdanauAttention",
    ) -> None:
        queries, keys = (
            _projection(num_units, each, dtype) for each in ("query_layer", "memory_layer")
        )
        super().__init__(
            queries,
            memory,
            _of_scores(probability_fn),
            memory_sequence_length,
            keys,
            True,
            score_mask_value,
        )
        self._num_units, self._normalize = num_units, normalize

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Any, Any]:
        with scopes.variable_scope(None, "bahdanau_attention", [query]):
            sums, units = self.keys + self.query_layer(query)[:, None], self._num_units
            v = scopes.get_variable("attention_v", [units], query.dtype)
            if self._normalize:
                gain = scopes.get_variable(
                    "attention_g", (), query.dtype, initializers.constant(units**-0.5)
                )
                sums += scopes.get_variable("attention_b", [units], query.dtype, initializers.zeros)
                v = gain * v * elementwise.rsqrt(reductions.reduce_sum(v * v))
            score = reductions.reduce_sum(v * elementwise.tanh(sums), 2)
        return (alignments := self._probability_fn(score, state)), alignments


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **fields: Any) -> "AttentionWrapperState":
        return self._replace(**fields)


def _attended(mechanism: Any, query: Tensor, state: Tensor, layer: Any) -> tuple[Any, Any, Any]:
    alignments, state = mechanism(query, state=state)
    context = matrices.matmul(alignments[:, None], mechanism.values)[:, 0]
    return (
        context if layer is None else layer(arranging.concat([query, context], 1)),
        alignments,
        state,
    )


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


class AttentionWrapper(RNNCell):
    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Any = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: Name = None,
        attention_layer: Any = None,
        attention_fn: Any = None,
    ) -> None:
        super().__init__(name=name)
        if attention_layer_size is not None and attention_layer is not None:
            raise ValueError(
                "AttentionWrapper takes an attention_layer_size or an attention_layer, not both"
            )
        self._cell, self._is_multi = cell, isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = mechanisms = _as_list(attention_mechanism)
        self._keeps_history, self._outputs_attention, self._initial_cell_state = (
            alignment_history,
            output_attention,
            initial_cell_state,
        )
        self._cell_input = cell_input_fn or (lambda *both: arranging.concat(both, -1))
        self._attend, depths = (
            attention_fn or _attended,
            [each.values.shape[-1].value for each in mechanisms],
        )
        self._layers = (
            [None] * len(mechanisms) if attention_layer is None else _as_list(attention_layer)
        )
        if attention_layer_size is not None:
            self._layers = [
                _projection(units, "attention_layer", mechanisms[0].dtype)
                for units in _as_list(attention_layer_size)
            ]
        self._attention_layer_size = sum(
            depth
            if layer is None
            else getattr(layer, "units", None)
            or layer.compute_output_shape([None, cell.output_size + depth])[-1].value
            for layer, depth in zip(self._layers, depths, strict=True)
        )

    def _for_each(self, items: Any) -> Any:
        return tuple(items) if self._is_multi else next(iter(items))

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._outputs_attention else self._cell.output_size

    @property
    def state_size(self) -> Any:
        sizes = self._for_each(each.alignments_size for each in self._attention_mechanisms)
        history = (
            sizes if self._keeps_history else self._for_each(() for _ in self._attention_mechanisms)
        )
        states = self._for_each(each.state_size for each in self._attention_mechanisms)
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            sizes,
            history,
            states,
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        given, mechanisms = self._initial_cell_state, self._attention_mechanisms
        return AttentionWrapperState(
            self._cell.zero_state(batch_size, dtype) if given is None else given,
            creation.zeros([batch_size, self._attention_layer_size], dtype),
            creation.zeros([], dtypes.int32),
            self._for_each(each.initial_alignments(batch_size, dtype) for each in mechanisms),
            self._for_each(
                TensorArray(dtype, 0, True) if self._keeps_history else () for _ in mechanisms
            ),
            self._for_each(each.initial_state(batch_size, dtype) for each in mechanisms),
        )

    def call(self, inputs: Any, state: Any) -> Any:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                "AttentionWrapper takes what its zero_state(...).clone(cell_state=...) gives"
            )
        output, cell_state = self._cell(self._cell_input(inputs, state.attention), state.cell_state)
        states, histories = (
            x if self._is_multi else [x] for x in (state.attention_state, state.alignment_history)
        )
        triples = zip(self._attention_mechanisms, states, self._layers, strict=True)
        attentions, alignments, states = zip(
            *(self._attend(each, output, own, layer) for each, own, layer in triples), strict=True
        )
        if self._keeps_history:
            histories = [
                each.write(state.time, x) for each, x in zip(histories, alignments, strict=True)
            ]
        attention = arranging.concat(attentions, 1)
        after = AttentionWrapperState(
            cell_state,
            attention,
            state.time + 1,
            *map(self._for_each, (alignments, histories, states)),
        )
        return attention if self._outputs_attention else output, after
