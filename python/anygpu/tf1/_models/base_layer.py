"""The base class of layers and cells, with their scope, variables, losses and updates."""

import collections
import copy
import functools
import inspect
import re
import weakref
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._control import control_flow
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.graph import (
    Graph,
    GraphKeys,
    add_to_collection,
    control_dependencies,
    get_default_graph,
    name_scope,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import aliases, scopes
from anygpu.tf1._ops import creation, elementwise

_WORD_BOUNDARY = re.compile(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])")
_name_counts = weakref.WeakKeyDictionary[Graph, collections.Counter[str]]()


class InputSpec:
    """What a layer says of its inputs."""

    def __init__(
        self,
        dtype: Any = None,
        shape: Any = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: Any = None,
    ) -> None:
        self.dtype, self.shape, self.axes = dtype, shape, axes or {}
        self.ndim = ndim if shape is None else len(shape)
        self.max_ndim, self.min_ndim = max_ndim, min_ndim

    def check(self, x: Tensor) -> None:
        shape = x.shape.merge_with(self.shape)
        shape.assert_is_compatible_with(None if self.ndim is None else [None] * self.ndim)
        shape.with_rank_at_least(self.min_ndim or 0).with_rank_at_most(
            either(self.max_ndim, shape.rank)
        )
        for axis, size in self.axes.items():
            shape[axis].assert_is_compatible_with(size)
        if self.dtype is not None and x.dtype != self.dtype:
            raise ValueError(f"the layer takes {self.dtype}, not {x}; convert it with tf.cast")


class Layer:
    """A subclass defines call(), and may define build()."""

    # Defaults for old cells, which do not call this constructor.
    trainable, built = True, False
    dtype: Any = None
    activity_regularizer: Any = None
    input_spec: Any = None
    _given_name: str | None = None
    _scope: Any = None
    _reuse: Any = None

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        *,
        activity_regularizer: Any = None,
        _reuse: Any = None,
        _scope: Any = None,
    ) -> None:
        self.trainable, self._reuse = trainable, _reuse
        self.dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self.activity_regularizer = aliases.regularizer(activity_regularizer)
        self.name = self._given_name = getattr(name, "name", name)
        if not name:
            counts = _name_counts.setdefault(get_default_graph(), collections.Counter())
            counts[self._base_name] += 1
            self.name = f"{self._base_name}_{counts[self._base_name]}"
        if _scope:
            self._set_scope(_scope)

    @functools.cached_property
    def losses(self) -> list[Tensor]:
        return []

    @functools.cached_property
    def updates(self) -> list[Any]:
        return []

    @functools.cached_property
    def _own_variables(self) -> dict[Any, None]:
        return {}

    @property
    def trainable_variables(self) -> list[Any]:
        key = GraphKeys.TRAINABLE_VARIABLES
        return [
            x for x in self._all_variables() if self.trainable and x in x.graph.get_collection(key)
        ]

    @property
    def non_trainable_variables(self) -> list[Any]:
        trainable = set(self.trainable_variables)
        return [x for x in self._all_variables() if x not in trainable]

    @property
    def variables(self) -> list[Any]:
        return self.trainable_variables + self.non_trainable_variables

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError("a layer has no scope until it is called")
        return str(self._scope.name)

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: object = None,
        **options: Any,
    ) -> Any:
        self._set_scope(None)
        known = get_default_graph().variables_by_name
        count = len(known)
        with scopes.variable_scope(self._scope, reuse=self._reuse, auxiliary_name_scope=False):
            variable = scopes.get_variable(
                name,
                () if shape is None else shape,
                dtype or self.dtype or dtypes.float32,
                aliases.initializer(initializer),
                trainable=either(trainable, True) and self.trainable,
                constraint=aliases.constraint(constraint),
                **options,
            )
        self._own_variables[variable] = None
        # This regularizer is added to that of the scope, which get_variable has applied.
        if regularizer and len(known) > count:
            where = f"{self._scope.original_name_scope}{name}/Regularizer/"
            with control_dependencies(None), name_scope(where):
                self.add_loss(aliases.regularizer(regularizer)(variable))
        return variable

    add_variable = add_weight

    def add_loss(self, losses: Any, inputs: object = None) -> None:
        for loss in ag.tree.leaves(losses):
            self.losses.append(convert_to_tensor(loss() if callable(loss) else loss))
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, self.losses[-1])

    def add_update(self, updates: Any, inputs: object = None) -> None:
        """Does nothing if the layer is not trainable."""
        for each in ag.tree.leaves(updates) if self.trainable else ():
            update = each() if callable(each) else each
            self.updates.append(getattr(update, "op", update))
            add_to_collection(GraphKeys.UPDATE_OPS, self.updates[-1])

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def __call__(self, inputs: Any, *arguments: Any, scope: Any = None, **options: Any) -> Any:
        inputs = ag.tree.map(
            lambda x: convert_to_tensor(x) if isinstance(x, np.ndarray | float | int) else x, inputs
        )
        self._set_scope(scope)
        reuse = self.built or self._reuse
        with (
            scopes.variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False) as opened,
            name_scope(opened.original_name_scope),
        ):
            for spec, x in zip(
                ag.tree.leaves(self.input_spec), ag.tree.leaves(inputs), strict=False
            ):
                spec.check(x)
            if not self.built:
                self.dtype = self.dtype or ag.tree.leaves(inputs)[0].dtype.name
                self.build(ag.tree.map(lambda x: x.shape, inputs))
                self.built = True
            if "scope" in inspect.signature(self.call).parameters:
                options["scope"] = opened
            outputs = self.call(inputs, *arguments, **options)
            self._penalize_activity(outputs)
        return outputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Calls a copy of the layer in a graph of its own."""
        other = copy.copy(self)
        for state in "losses", "updates", "_own_variables":
            vars(other).pop(state, None)
        other.built, other._scope, other._reuse = False, None, None
        with Graph().as_default():
            return other(creation.placeholder(self.dtype or dtypes.float32, input_shape)).shape

    def apply(self, inputs: Any, *arguments: Any, **options: Any) -> Any:
        return self(inputs, *arguments, **options)

    @property
    def _base_name(self) -> str:
        return self._given_name or _WORD_BOUNDARY.sub("_", type(self).__name__).lower()

    def _all_variables(self) -> list[Any]:
        return list(self._own_variables)

    def _set_scope(self, scope: Any) -> None:
        if self._scope is None:
            where = self._base_name if scope is None and self._reuse else scope
            with scopes.variable_scope(where, self._base_name) as self._scope:
                pass

    def _penalize_activity(self, outputs: Any) -> None:
        for y in ag.tree.leaves(outputs) if self.activity_regularizer else ():
            with name_scope("ActivityRegularizer"):
                if (penalty := self.activity_regularizer(y)) is not None:
                    self.add_loss(penalty / elementwise.cast(creation.shape(y)[0], penalty.dtype))


def as_function(layer: type[Layer], *call_options: str) -> Function:
    """Returns a function that makes a layer and applies it.

    `call_options` names the arguments that go to call() and not to the constructor.
    """

    def function(inputs: Any, *arguments: Any, reuse: Any = None, **options: Any) -> Any:
        for_call = {key: options.pop(key) for key in call_options if key in options}
        name = inspect.signature(layer).bind(*arguments, **options).arguments.get("name")
        x = convert_to_tensor(inputs)
        with x.graph.as_default():
            return layer(*arguments, **options, _reuse=reuse, _scope=name)(x, **for_call)

    function.__module__ = layer.__module__
    return function


def when(condition: Any, if_true: Function, if_false: Function) -> Any:
    """Like tf.cond, but the condition may also be a Python value."""
    if isinstance(condition, Tensor):
        return control_flow.cond(condition, if_true, if_false, strict=True)
    return if_true() if condition else if_false()


def known_size(shape: Any, axis: int, layer: Layer) -> int:
    if (size := shape[axis].value) is None:
        raise ValueError(
            f"{type(layer).__name__} must know the size of axis {axis} of its input, whose shape "
            f"is {shape}; use set_shape"
        )
    return int(size)
