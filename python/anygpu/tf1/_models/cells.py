"""The cells of recurrent nets. Their variables have TensorFlow's names and layouts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._graph.building import Function, Name
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import aliases, initializers, scopes
from anygpu.tf1._models.base_layer import Layer, known_size
from anygpu.tf1._ops import arranging, creation, elementwise, nn
from anygpu.tf1._ops.elementwise import sigmoid, tanh


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        return self.c.dtype


class RNNCell(Layer):
    state_size: Any
    output_size: Any

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """A cell also owns the variables that it makes with tf.get_variable."""

        def owning(getter: Function, *arguments: Any, **options: Any) -> Any:
            variable = getter(*arguments, **options)
            self._own_variables[variable] = None
            return variable

        where = scopes.get_variable_scope() if scope is None else scope
        with scopes.variable_scope(where, custom_getter=owning) as opened:
            return super().__call__(inputs, state, scope=None if scope is None else opened)

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        def zeros(size: Any) -> Tensor:
            return creation.zeros([batch_size, *TensorShape(size).as_list()], dtype)

        return ag.tree.map(zeros, self.state_size)

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        if inputs is not None:
            batch_size, dtype = inputs.shape[0].value or creation.shape(inputs)[0], inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("get_initial_state needs inputs, or a batch_size and a dtype")
        return self.zero_state(batch_size, dtype)


class _Affine:
    """A cell's kernel and bias, which are applied to the concatenated inputs and state."""

    def __init__(
        self, cell: Layer, prefix: str, shape: list[int], kernel: Any = None, bias: Any = None
    ) -> None:
        self.kernel = cell.add_weight(f"{prefix}kernel", shape, initializer=kernel)
        first = either(bias, initializers.zeros)
        self.bias = cell.add_weight(f"{prefix}bias", shape[1:], initializer=first)

    def __call__(self, inputs: Tensor, state: Any) -> Tensor:
        return nn.xw_plus_b(arranging.concat([inputs, state], 1), self.kernel, self.bias)


class _BuiltCell(RNNCell):
    """A cell that makes its variables in build()."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: Name = None,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse, **options)
        self._num_units, self._activation = num_units, aliases.activation(activation) or tanh

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        return Layer.__call__(self, inputs, state, scope=scope)

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _rows(self, input_shape: Any) -> int:
        features = known_size(TensorShape(input_shape).with_rank(2), 1, self)
        return features + int(self.output_size)


class BasicRNNCell(_BuiltCell):
    def build(self, input_shape: Any) -> None:
        self._affine = _Affine(self, "", [self._rows(input_shape), self._num_units])
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        return (self._activation(self._affine(inputs, state)),) * 2


class GRUCell(_BuiltCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: Name = None,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **options)
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def build(self, input_shape: Any) -> None:
        rows, units = self._rows(input_shape), self._num_units
        kernel, bias = self._kernel_initializer, self._bias_initializer
        open_gates = either(bias, initializers.ones)
        self._gates = _Affine(self, "gates/", [rows, 2 * units], kernel, open_gates)
        self._candidate = _Affine(self, "candidate/", [rows, units], kernel, bias)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        reset, update = arranging.split(sigmoid(self._gates(inputs, state)), 2, 1)
        candidate = self._activation(self._candidate(inputs, reset * state))
        return (update * state + (1 - update) * candidate,) * 2


class LSTMCell(_BuiltCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Name = None,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype, **options)
        if num_unit_shards is not None or num_proj_shards is not None:
            raise NotImplementedError("anygpu keeps each variable whole; leave out the shards")
        self._use_peepholes, self._initializer = use_peepholes, initializer
        self._num_proj, self._cell_clip, self._proj_clip = num_proj, cell_clip, proj_clip
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, input_shape: Any) -> None:
        units, first = self._num_units, self._initializer
        self._affine = _Affine(self, "", [self._rows(input_shape), 4 * units], first)
        self._peepholes = {
            gate: self.add_weight(f"w_{gate}_diag", [units], initializer=first)
            for gate in ("fio" if self._use_peepholes else "")
        }
        if self._num_proj:
            shape = [units, self._num_proj]
            self._projection = self.add_weight("projection/kernel", shape, initializer=first)
        self.built = True

    def _clipped(self, x: Tensor, limit: float | None) -> Any:
        return x if limit is None else elementwise.clip_by_value(x, -limit, limit)

    def call(self, inputs: Any, state: Any) -> Any:
        def gate(x: Tensor, name: str, cell: Tensor) -> Tensor:
            return sigmoid(x + self._peepholes[name] * cell if self._peepholes else x)

        sizes = [self._num_units, self.output_size]
        c, h = state if self._state_is_tuple else arranging.split(state, sizes, 1)
        i, j, f, o = arranging.split(self._affine(inputs, h), 4, 1)
        c = gate(f + self._forget_bias, "f", c) * c + gate(i, "i", c) * self._activation(j)
        c = self._clipped(c, self._cell_clip)
        h = gate(o, "o", c) * self._activation(c)
        if self._num_proj:
            h = self._clipped(h @ self._projection, self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else arranging.concat([c, h], 1)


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
        **options: Any,
    ) -> None:
        options.update(activation=activation, reuse=reuse, name=name, dtype=dtype)
        super().__init__(
            num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **options
        )


class MultiRNNCell(RNNCell):
    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("MultiRNNCell needs at least one cell")
        self._cells, self._state_is_tuple = cells, state_is_tuple
        self._sizes = tuple(cell.state_size for cell in cells)
        if not state_is_tuple and any(isinstance(size, tuple) for size in self._sizes):
            raise ValueError("MultiRNNCell: cells whose states are tuples need state_is_tuple=True")
        self.state_size = self._sizes if state_is_tuple else sum(self._sizes)
        self.output_size = cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        if self._state_is_tuple:
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
        return super().zero_state(batch_size, dtype)

    def call(self, inputs: Any, state: Any) -> Any:
        if self._state_is_tuple and not isinstance(state, list | tuple):
            raise ValueError(f"MultiRNNCell needs a tuple with a state for each cell, not {state}")
        states = list(state if self._state_is_tuple else arranging.split(state, self._sizes, 1))
        for i, cell in enumerate(self._cells):
            with scopes.variable_scope(f"cell_{i}"):
                inputs, states[i] = cell(inputs, states[i])
        return inputs, tuple(states) if self._state_is_tuple else arranging.concat(states, 1)

    def _all_variables(self) -> list[Any]:
        return list(dict.fromkeys(x for cell in self._cells for x in cell._all_variables()))
