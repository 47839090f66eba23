"""Variables that are shared by name."""

import contextlib
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor, either
from anygpu.tf1._graph.graph import (
    Graph,
    GraphKeys,
    add_to_collection,
    get_collection,
    get_default_graph,
)
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers
from anygpu.tf1._models.variables import Variable

AUTO_REUSE = object()


@dataclasses.dataclass
class VariableScope:
    reuse: Any = False
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    custom_getter: Any = None
    dtype: Any = dtypes.float32
    original_name_scope: str = ""

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def get_collection(self, name: str) -> list[Any]:
        return get_collection(name, self.name + "/")

    def trainable_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def _child(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def get_variable_scope() -> VariableScope:
    scopes = get_default_graph().scopes
    scope: VariableScope = scopes.variables or VariableScope()
    scopes.variables = scope
    return scope


def _unused_name(graph: Graph, outer: VariableScope, stem: str) -> str:
    names = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(1)))
    return next(name for name in names if outer._child(name) not in graph.opened_variable_scopes)


@contextlib.contextmanager
def variable_scope(
    name_or_scope: Any,
    default_name: str | None = None,
    values: object = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: object = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: object = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    graph, outer = get_default_graph(), get_variable_scope()
    opened = graph.opened_variable_scopes
    is_entered_again = isinstance(name_or_scope, VariableScope)
    if is_entered_again:
        scope, label = dataclasses.replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    elif name_or_scope is None and default_name is None:
        raise TypeError("variable_scope needs a name or a default_name")
    else:
        label = (
            name_or_scope
            if name_or_scope is not None
            else _unused_name(graph, outer, str(default_name))
        )
        scope = dataclasses.replace(outer, name=outer._child(label))
    given = {"initializer": initializer, "regularizer": regularizer, "custom_getter": custom_getter}
    vars(scope).update({k: v for k, v in (given | {"dtype": dtype}).items() if v is not None})
    scope.reuse = reuse or scope.reuse
    before = set(opened)
    opened.add(scope.name)
    names = (
        graph.name_scope(label) if label and auxiliary_name_scope else contextlib.nullcontext("")
    )
    try:
        with graph.scoped(variables=scope), names as prefix:
            scope.original_name_scope = scope.original_name_scope if is_entered_again else prefix
            yield scope
    finally:
        # So the layers within get the same default names when it is opened again.
        inner = {each for each in opened if each.startswith(scope.name + "/")}
        opened -= opened - before if is_entered_again else inner


def _first_value(initializer: Any, shape: TensorShape, dtype: dtypes.DType, name: str) -> Any:
    if initializer is None:
        initializer = initializers.glorot_uniform if dtype.is_floating else initializers.zeros
    if not callable(initializer):
        return initializer
    if "shape" not in (given := inspect.signature(initializer).parameters) and all(
        each.default is not each.empty for each in given.values()
    ):
        initializer = initializer()  # as in initializer=tf.zeros_initializer
        if not callable(initializer):
            return initializer
    if not shape.is_fully_defined():
        raise ValueError(f"the shape of the new variable {name} must be known, but is {shape}")
    return lambda: convert_to_tensor(initializer(shape.as_list(), dtype=dtype), dtype)


def _shared(
    name: str,
    shape: Any,
    dtype: Any,
    initializer: Any,
    regularizer: Any,
    reuse: Any,
    **options: Any,
) -> Variable:
    known = get_default_graph().variables_by_name
    if name in known:
        found: Variable = known[name]
        if not reuse:
            raise ValueError(
                f"Variable {name} already exists, from {found.op.line}. To share it, give its "
                "variable_scope reuse=True or reuse=tf.AUTO_REUSE"
            )
        if not found.shape.is_compatible_with(shape):
            raise ValueError(f"the shared variable {name} has the shape {found.shape}, not {shape}")
        return found
    if reuse is True:
        raise ValueError(
            f"Variable {name} does not exist, or was not made by get_variable, but its "
            "variable_scope has reuse=True"
        )
    first = _first_value(initializer, TensorShape(shape), dtypes.as_dtype(dtype), name)
    with get_default_graph().scoped(name=""):
        made = known[name] = Variable(first, name=name, **options)
    with get_default_graph().control_dependencies(None):
        if regularizer is not None and (penalty := regularizer(made)) is not None:
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty)
    return made


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: object = None,
    validate_shape: bool = True,
    use_resource: object = None,
    custom_getter: Any = None,
    constraint: Any = None,
) -> Any:
    scope = get_variable_scope()
    getter = either(custom_getter, scope.custom_getter)
    return (_shared if getter is None else functools.partial(getter, _shared))(
        scope._child(name),
        shape=shape,
        dtype=either(dtype, scope.dtype),
        initializer=either(initializer, scope.initializer),
        regularizer=either(regularizer, scope.regularizer),
        reuse=scope.reuse,
        trainable=trainable,
        collections=collections,
        validate_shape=validate_shape,
        constraint=constraint,
    )


def make_template(name_: str, func_: Function, **kwargs: Any) -> Function:
    """Its first call makes the variables, and later ones share them."""
    scopes: list[VariableScope] = []

    def call(*arguments: Any, **options: Any) -> Any:
        with variable_scope(scopes[0] if scopes else None, name_, reuse=bool(scopes)) as scope:
            scopes.append(scope)
            return func_(*arguments, **kwargs, **options)

    return call
