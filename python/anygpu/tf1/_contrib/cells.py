"""The further cells and recurrent nets of tf.contrib.rnn and tf.contrib.cudnn_rnn."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.tf1._control import loops
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name
from anygpu.tf1._graph.graph import device
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, recurrent
from anygpu.tf1._models.cell_wrappers import _Wrapper
from anygpu.tf1._models.cells import LSTMCell, LSTMStateTuple, RNNCell
from anygpu.tf1._models.scopes import get_variable, get_variable_scope, variable_scope
from anygpu.tf1._ops import arranging, embeddings, matrices, nn, random
from anygpu.tf1._ops.elementwise import sigmoid, tanh


def _linear(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Any:
    x = arranging.concat(ag.tree.leaves(args), 1)
    product = matrices.matmul(
        x, get_variable("kernel", [x.shape[1], output_size], x.dtype, kernel_initializer)
    )
    return (
        product
        + get_variable("bias", [output_size], x.dtype, bias_initializer or initializers.zeros)
        if bias
        else product
    )


class DeviceWrapper(_Wrapper):
    def __init__(self, cell: RNNCell, device: Any) -> None:
        super().__init__(cell)
        self._device = device

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        with device(self._device):
            return self.cell(inputs, state, scope=scope)


class InputProjectionWrapper(_Wrapper):
    def __init__(
        self,
        cell: RNNCell,
        num_proj: int,
        activation: Any = None,
        input_size: object = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._units, self._activation = num_proj, activation or arranging.identity

    def call(self, inputs: Any, state: Any) -> Any:
        return self.cell(self._activation(_linear(inputs, self._units, True)), state)


class EmbeddingWrapper(_Wrapper):
    def __init__(
        self,
        cell: RNNCell,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Any, state: Any) -> Any:
        first = (
            self._initializer
            or get_variable_scope().initializer
            or initializers.random_uniform(-(3**0.5), 3**0.5)
        )
        table = get_variable("embedding", self._shape, ag.tree.leaves(state)[0].dtype, first)
        return self.cell(embeddings.embedding_lookup(table, arranging.reshape(inputs, [-1])), state)


class LSTMBlockCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: Name = "lstm_cell",
    ) -> None:
        limit = cell_clip if cell_clip is not None and cell_clip > 0 else None
        super().__init__(
            num_units,
            use_peephole,
            limit,
            forget_bias=forget_bias,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )

    def _clipped(self, x: Tensor, limit: float | None) -> Any:
        """The gradient of TensorFlow's kernel ignores the clipping."""
        return x if limit is None else x + arranging.stop_gradient(super()._clipped(x, limit) - x)


class LayerNormBasicLSTMCell(RNNCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: object = None,
        activation: Any = tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self.state_size, self.output_size = LSTMStateTuple(num_units, num_units), num_units
        self._forget_bias, self._activation, self._normalizes = forget_bias, activation, layer_norm
        self._first_values, self._dropout = (
            {"gamma": norm_gain, "beta": norm_shift},
            (dropout_keep_prob, None, dropout_prob_seed),
        )

    def _normalized(self, x: Tensor, name: str) -> Tensor:
        if not self._normalizes:
            return x
        gain, shift = (
            get_variable(f"{name}/{key}", x.shape[1:], x.dtype, initializers.constant(first))
            for key, first in self._first_values.items()
        )
        return nn.batch_normalization(x, *nn.moments(x, [1], keep_dims=True), shift, gain, 1e-12)

    def call(self, inputs: Any, state: Any) -> Any:
        c, h = state
        parts = arranging.split(
            _linear([inputs, h], 4 * self.output_size, not self._normalizes), 4, 1
        )
        i, j, f, o = map(self._normalized, parts, ("input", "transform", "forget", "output"))
        candidate = random.dropout(self._activation(j), *self._dropout)
        c = self._normalized(c * sigmoid(f + self._forget_bias) + sigmoid(i) * candidate, "state")
        return (h := self._activation(c) * sigmoid(o)), LSTMStateTuple(c, h)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: object = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    firsts, states = (
        [each or [None] * len(cells_fw) for each in (initial_states_fw, initial_states_bw)],
        [],
    )
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for i, (forward, backward, *first) in enumerate(
            zip(cells_fw, cells_bw, *firsts, strict=True)
        ):
            with variable_scope(f"cell_{i}"):
                outputs, last = recurrent.bidirectional_dynamic_rnn(
                    forward,
                    backward,
                    inputs,
                    sequence_length,
                    first[0],
                    first[1],
                    dtype,
                    time_major=time_major,
                )
            inputs = arranging.concat(outputs, 2)
            states.append(last)
    return inputs, tuple(x for x, _ in states), tuple(x for _, x in states)


class _Cudnn:
    """One layer with cuDNN's flat weights, as Keras 2's CuDNNLSTM and CuDNNGRU call it."""

    _gates: int

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = "linear_input",
        dtype: Any = dtypes.float32,
    ) -> None:
        if num_layers != 1 or input_mode != "linear_input":
            raise NotImplementedError(
                "anygpu's cuDNN layers have one layer and a linear input; stack them"
            )
        self._units, self._inputs = num_units, input_size

    def _run(self, step: Any, x: Tensor, first: Any, params: Tensor) -> tuple[Any, Any]:
        """`step` takes the state, and the projections of the input and of the last output."""
        rows = self._gates * self._units
        kernel, recurrent_kernel, bias, recurrent_bias = arranging.split(
            params, [rows * self._inputs, rows * self._units, rows, rows]
        )
        projected = matrices.tensordot(x, arranging.reshape(kernel, [rows, -1]), [[2], [1]]) + bias
        weights = arranging.reshape(recurrent_kernel, [rows, -1])

        def advance(state: Any, now: Tensor) -> Any:
            after = step(
                state, now, matrices.matmul(state[0], weights, transpose_b=True) + recurrent_bias
            )
            return after, after[0]

        last, outputs = loops._scan(advance, [each[0] for each in first], projected)
        return outputs, [each[None] for each in last]


class CudnnLSTM(_Cudnn):
    _gates = 4

    def __call__(
        self, input_data: Any, input_h: Any, input_c: Any, params: Any, is_training: bool = True
    ) -> Any:
        def step(state: Any, x: Tensor, h: Tensor) -> Any:
            i, f, j, o = arranging.split(x + h, 4, 1)
            c = sigmoid(f) * state[1] + sigmoid(i) * tanh(j)
            return [sigmoid(o) * tanh(c), c]

        outputs, last = self._run(step, input_data, [input_h, input_c], params)
        return outputs, *last


class CudnnGRU(_Cudnn):
    _gates = 3

    def __call__(self, input_data: Any, input_h: Any, params: Any, is_training: bool = True) -> Any:
        def step(state: Any, x: Tensor, h: Tensor) -> Any:
            (x_r, x_z, x_n), (h_r, h_z, h_n) = (arranging.split(each, 3, 1) for each in (x, h))
            update = sigmoid(x_z + h_z)
            return [update * state[0] + (1 - update) * tanh(x_n + sigmoid(x_r + h_r) * h_n)]

        outputs, last = self._run(step, input_data, [input_h], params)
        return outputs, *last
