"""The cells of recurrent nets. Their variables have TensorFlow's names and layouts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import anygpu as ag
from anygpu.tf1._graph.building import Name, convert_to_tensor, either
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, layers, scopes
from anygpu.tf1._ops import arranging, creation, elementwise, nn, random
from anygpu.tf1._ops.elementwise import sigmoid, tanh


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any


def _affine(
    parts: Sequence[Tensor], units: int, prefix: str = "", kernel: Any = None, bias: Any = None
) -> Tensor:
    """Of the parts side by side."""
    x = arranging.concat(parts, 1)
    if (count := x.shape[1].value) is None:
        raise ValueError(f"a cell must know how many features {parts[0]} has; use set_shape")
    weights = scopes.get_variable(f"{prefix}kernel", [count, units], x.dtype, kernel)
    offsets = scopes.get_variable(
        f"{prefix}bias", [units], x.dtype, either(bias, initializers.zeros)
    )
    return nn.xw_plus_b(x, weights, offsets)


class RNNCell(layers.Layer):
    state_size: Any
    output_size: Any

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        def zeros(size: Any) -> Tensor:
            return creation.zeros(
                [batch_size, *(size if hasattr(size, "as_list") else [size])], dtype
            )

        return ag.tree.map(zeros, self.state_size)


class BasicRNNCell(RNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: Name = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, _reuse=reuse)
        self.state_size = self.output_size = num_units
        self._activation = activation or tanh

    def call(self, inputs: Any, state: Any) -> Any:
        return (self._activation(_affine([inputs, state], self.output_size)),) * 2


class GRUCell(BasicRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: Name = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name)
        self._kernel, self._bias = kernel_initializer, bias_initializer

    def call(self, inputs: Any, state: Any) -> Any:
        units = self.output_size
        gates = _affine(
            [inputs, state],
            2 * units,
            "gates/",
            self._kernel,
            either(self._bias, initializers.ones),
        )
        reset, update = arranging.split(sigmoid(gates), 2, 1)
        candidate = _affine([inputs, reset * state], units, "candidate/", self._kernel, self._bias)
        return (update * state + (1 - update) * self._activation(candidate),) * 2


class LSTMCell(RNNCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Name = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, _reuse=reuse)
        self._units, self._has_peepholes, self._initializer = num_units, use_peepholes, initializer
        self._is_projected, self._clips = bool(num_proj), (cell_clip, proj_clip)
        self._forget_bias, self._activation = forget_bias, activation or tanh
        self.output_size = num_proj or num_units
        sizes = LSTMStateTuple(num_units, self.output_size)
        self.state_size = sizes if state_is_tuple else sum(sizes)

    def call(self, inputs: Any, state: Any) -> Any:
        def weights(name: str, *shape: int) -> Any:
            return scopes.get_variable(name, shape, inputs.dtype, self._initializer)

        def peeping(gate: Tensor, name: str, cell: Tensor) -> Tensor:
            return sigmoid(
                gate + weights(f"w_{name}_diag", self._units) * cell
                if self._has_peepholes
                else gate
            )

        def clipped(x: Tensor, limit: float | None) -> Tensor:
            return x if limit is None else elementwise.clip_by_value(x, -limit, limit)

        is_pair = isinstance(self.state_size, tuple)
        c, h = state if is_pair else arranging.split(state, [self._units, self.output_size], 1)
        inputs = convert_to_tensor(inputs)
        i, j, f, o = arranging.split(
            _affine([inputs, h], 4 * self._units, "", self._initializer), 4, 1
        )
        c = peeping(f + self._forget_bias, "f", c) * c + peeping(i, "i", c) * self._activation(j)
        c = clipped(c, self._clips[0])
        h = peeping(o, "o", c) * self._activation(c)
        if self._is_projected:
            h = clipped(
                h @ weights("projection/kernel", self._units, self.output_size), self._clips[1]
            )
        return h, LSTMStateTuple(c, h) if is_pair else arranging.concat([c, h], 1)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Name = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            num_units,
            forget_bias=forget_bias,
            state_is_tuple=state_is_tuple,
            activation=activation,
            reuse=reuse,
            name=name,
        )


class MultiRNNCell(RNNCell):
    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        self._cells, self._sizes = cells, tuple(cell.state_size for cell in cells)
        self.state_size = self._sizes if state_is_tuple else sum(self._sizes)
        self.output_size = cells[-1].output_size

    def call(self, inputs: Any, state: Any) -> Any:
        is_tuple = isinstance(self.state_size, tuple)
        states = list(state) if is_tuple else arranging.split(state, self._sizes, 1)
        for i, cell in enumerate(self._cells):
            with scopes.variable_scope(f"cell_{i}"):
                inputs, states[i] = cell(inputs, states[i])
        return inputs, tuple(states) if is_tuple else arranging.concat(states, 1)


class _Wrapper(RNNCell):
    def __init__(self, cell: RNNCell) -> None:
        super().__init__()
        self._cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size


class DropoutWrapper(_Wrapper):
    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(cell)
        self._kept, self._seed = (input_keep_prob, output_keep_prob), seed

    def __call__(self, inputs: Any, *arguments: Any, **options: Any) -> Any:
        output, state = self._cell(
            random.dropout(inputs, self._kept[0], seed=self._seed), *arguments, **options
        )
        return random.dropout(output, self._kept[1], seed=self._seed and self._seed + 1), state


class ResidualWrapper(_Wrapper):
    def __call__(self, inputs: Any, *arguments: Any, **options: Any) -> Any:
        output, state = self._cell(inputs, *arguments, **options)
        return inputs + output, state


class OutputProjectionWrapper(_Wrapper):
    def __init__(self, cell: RNNCell, output_size: int, activation: Any = None) -> None:
        super().__init__(cell)
        self.output_size, self._activation = output_size, activation or convert_to_tensor

    def call(self, inputs: Any, state: Any) -> Any:
        output, state = self._cell(inputs, state)
        return self._activation(_affine([output], self.output_size)), state
