"""Cells that add dropout, a residual connection or a projection to another cell."""

from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers, scopes
from anygpu.tf1._models.base_layer import known_size
from anygpu.tf1._models.cells import LSTMStateTuple, RNNCell
from anygpu.tf1._ops import elementwise, nn, random

_ROLES = "input", "state", "output"


class _Wrapper(RNNCell):
    def __init__(self, cell: RNNCell, reuse: Any = None) -> None:
        super().__init__(_reuse=reuse)
        self.cell = self._cell = self.wrapped_cell = cell
        self.state_size, self.output_size = cell.state_size, cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self.cell.zero_state(batch_size, dtype)


def _skip_cell_state(state: Any) -> Any:
    return LSTMStateTuple(c=False, h=True) if isinstance(state, LSTMStateTuple) else True


def _chosen_leaves(state: Any, visitor: Function) -> list[bool]:
    """Whether each leaf gets dropout. The visitor returns one bool, or one for each part."""
    answer = visitor(state)
    if isinstance(state, Tensor):
        return [bool(answer)]
    parts = [state[key] for key in sorted(state)] if isinstance(state, dict) else state
    answers = [answer] * len(parts) if isinstance(answer, bool) else ag.tree.leaves(answer)
    chosen = []
    for part, is_visited in zip(parts, answers, strict=True):
        chosen += (
            _chosen_leaves(part, visitor) if is_visited else [False] * len(ag.tree.leaves(part))
        )
    return chosen


class DropoutWrapper(_Wrapper):
    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Function | None = None,
    ) -> None:
        super().__init__(cell)
        self._seed, self._visitor = seed, dropout_state_filter_visitor or _skip_cell_state
        keep_probs = zip(_ROLES, (input_keep_prob, state_keep_prob, output_keep_prob), strict=True)
        self._kept = {role: x for role, x in keep_probs if isinstance(x, Tensor) or x != 1}
        for role, keep_prob in self._kept.items():
            if not isinstance(keep_prob, Tensor) and not 0 <= keep_prob <= 1:
                raise ValueError(f"{role}_keep_prob must lie between 0 and 1, not {keep_prob}")
        # Variational dropout draws once in each run, for all steps and all sequences.
        self._noise: dict[str, list[Tensor]] = {}
        sizes = dict(zip(_ROLES, (input_size, cell.state_size, cell.output_size), strict=True))
        for role in self._kept if variational_recurrent else ():
            if dtype is None or sizes[role] is None:
                raise ValueError("variational dropout needs a dtype, and for inputs an input_size")
            self._noise[role] = [
                random.uniform(
                    [1, *TensorShape(size).as_list()], dtype=dtype, seed=self._seed_for(role, i)
                )
                for i, size in enumerate(ag.tree.leaves(sizes[role]))
            ]

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        output, state = self.cell(self._with_dropout("input", inputs), state, scope=scope)
        return self._with_dropout("output", output), self._with_dropout("state", state)

    def _seed_for(self, role: str, index: int) -> int | None:
        return None if self._seed is None else hash((self._seed, _ROLES.index(role), index))

    def _with_dropout(self, role: str, nested: Any) -> Any:
        def dropped(index: int, x: Tensor) -> Any:
            if role in self._noise:
                return x / keep_prob * elementwise.floor(keep_prob + self._noise[role][index])
            return random.dropout(x, keep_prob, seed=self._seed_for(role, index))

        if role not in self._kept:
            return nested
        keep_prob, (leaves, structure) = self._kept[role], ag.tree.flatten(nested)
        chosen = _chosen_leaves(nested, self._visitor) if role == "state" else [True] * len(leaves)
        return structure.unflatten(dropped(i, x) if chosen[i] else x for i, x in enumerate(leaves))


class ResidualWrapper(_Wrapper):
    def __init__(self, cell: RNNCell, residual_fn: Function | None = None) -> None:
        super().__init__(cell)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        def added(x: Tensor, y: Tensor) -> Any:
            y.shape.assert_is_compatible_with(x.shape)
            return x + y

        output, state = self.cell(inputs, state, scope=scope)
        if self._residual_fn is None:
            return ag.tree.map(added, inputs, output), state
        return self._residual_fn(inputs, output), state


class OutputProjectionWrapper(_Wrapper):
    def __init__(
        self, cell: RNNCell, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        self.output_size, self._activation = output_size, activation

    def call(self, inputs: Any, state: Any) -> Any:
        output, state = self.cell(inputs, state)
        shape = [known_size(output.shape, 1, self), self.output_size]
        kernel = scopes.get_variable("kernel", shape, output.dtype)
        bias = scopes.get_variable("bias", shape[1:], output.dtype, initializers.zeros)
        output = nn.xw_plus_b(output, kernel, bias)
        return output if self._activation is None else self._activation(output), state
