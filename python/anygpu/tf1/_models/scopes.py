"""Variables that are shared by name."""

import contextlib
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import anygpu as ag
from anygpu._front_ends import either
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor, first_tensor
from anygpu.tf1._graph.graph import Graph, GraphKeys, get_collection, get_default_graph
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers
from anygpu.tf1._models.variables import Variable, VariableSynchronization

AUTO_REUSE = object()


@dataclasses.dataclass
class VariableScope:
    reuse: Any = False
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    _: dataclasses.KW_ONLY
    custom_getter: Any = None
    dtype: Any = dtypes.float32
    constraint: Any = None
    original_name_scope: str = ""
    caching_device = partitioner = use_resource = None

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def set_custom_getter(self, custom_getter: Any) -> None:
        self.custom_getter = custom_getter

    def set_partitioner(self, partitioner: Any) -> None:
        _refuse_partitioner(partitioner)

    def set_caching_device(self, caching_device: object) -> None:
        """There is one device."""

    def local_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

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


def _refuse_partitioner(partitioner: Any) -> None:
    if partitioner is not None:
        raise NotImplementedError("anygpu keeps each variable whole; leave out the partitioner")


def _unused_name(graph: Graph, outer: VariableScope, stem: str) -> str:
    names = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(1)))
    return next(name for name in names if outer._child(name) not in graph.opened_variable_scopes)


def _chained(inner: Any, outer: Any) -> Any:
    """Composes custom getters, so that the inner one calls through the outer one."""
    if inner is None or outer is None:
        return either(inner, outer)
    return lambda getter, *given, **named: inner(functools.partial(outer, getter), *given, **named)


@contextlib.contextmanager
def variable_scope(
    name_or_scope: Any,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: object = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: object = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    _refuse_partitioner(partitioner)
    if not any(reuse is each for each in (None, False, True, AUTO_REUSE)):
        raise ValueError(f"reuse is True, False, None or tf.AUTO_REUSE, not {reuse!r}")
    model = first_tensor(ag.tree.leaves(values))
    with (get_default_graph() if model is None else model.graph).as_default() as graph:
        outer = get_variable_scope()
    is_entered_again = isinstance(name_or_scope, VariableScope)
    if is_entered_again:
        scope, label = dataclasses.replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    elif name_or_scope is not None:
        scope, label = dataclasses.replace(outer, name=outer._child(name_or_scope)), name_or_scope
    elif default_name is None:
        raise TypeError("variable_scope needs a name or a default_name")
    elif reuse:
        raise ValueError(f'to reuse the variables of a "{default_name}", name its scope')
    else:
        name = outer._child(_unused_name(graph, outer, default_name))
        scope, label = dataclasses.replace(outer, name=name), default_name
    scope.initializer = either(initializer, scope.initializer)
    scope.regularizer = either(regularizer, scope.regularizer)
    scope.custom_getter = _chained(custom_getter, scope.custom_getter)
    scope.dtype = either(dtype, scope.dtype)
    scope.reuse = reuse or scope.reuse
    scope.constraint = constraint  # the one setting that TensorFlow's scopes do not inherit

    opened = graph.opened_variable_scopes
    opened.add(scope.name)
    before = set(opened)
    with (
        graph.as_default(),
        graph.scopes.override(variables=scope),
        contextlib.ExitStack() as stack,
    ):
        if label and auxiliary_name_scope:
            stack.enter_context(graph.name_scope(label))
        if not is_entered_again:
            scope.original_name_scope = graph.get_name_scope() and f"{graph.get_name_scope()}/"
        try:
            yield scope
        finally:
            # Forget the inner scopes, so that layers get the same default names the next time.
            inner = {each for each in opened if each.startswith(scope.name + "/")}
            opened -= opened - before if is_entered_again else inner


def _first_value(initializer: Any, shape: TensorShape, dtype: dtypes.DType, name: str) -> Any:
    if initializer is None:
        initializer = initializers.glorot_uniform if dtype.is_floating else initializers.zeros
    if not callable(initializer):
        return initializer
    parameters = inspect.signature(initializer).parameters
    is_factory = "shape" not in parameters and all(
        each.default is not each.empty for each in parameters.values()
    )
    if is_factory or inspect.isclass(initializer):  # as in initializer=tf.zeros_initializer
        initializer = initializer()
        if not callable(initializer):
            return initializer
        parameters = inspect.signature(initializer).parameters
    if not shape.is_fully_defined():
        raise ValueError(f"the shape of the new variable {name} must be known, but is {shape}")
    whole = {"partition_info": None} if "partition_info" in parameters else {}
    return lambda: convert_to_tensor(initializer(shape.as_list(), dtype=dtype, **whole), dtype)


def _shared(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: object = None,
    partitioner: Any = None,
    **options: Any,
) -> Variable:
    """Makes or reuses a variable. Custom getters wrap this, and the options go to Variable."""
    _refuse_partitioner(partitioner)
    graph, dtype = get_default_graph(), dtypes.as_dtype(dtype or dtypes.float32)
    if shape is not None and initializer is not None and not callable(initializer):
        raise ValueError(f"{name}: an initializer that is a value has a shape; leave out shape=")
    if name in graph.variables_by_name:
        found: Variable = graph.variables_by_name[name]
        if not reuse:
            raise ValueError(
                f"Variable {name} already exists, from {found.op.line}. To share it, give its "
                "variable_scope reuse=True or reuse=tf.AUTO_REUSE"
            )
        if not found.shape.is_compatible_with(shape):
            raise ValueError(f"the shared variable {name} has the shape {found.shape}, not {shape}")
        if found.dtype is not dtype:
            raise ValueError(f"the shared variable {name} is {found.dtype.name}, not {dtype.name}")
        return found
    if reuse is True:
        raise ValueError(
            f"Variable {name} does not exist, or was not made by get_variable, but its "
            "variable_scope has reuse=True"
        )
    first = _first_value(initializer, TensorShape(shape), dtype, name)
    with graph.name_scope(None):
        made = Variable(first, trainable, collections, name=name, **options)
    graph.variables_by_name[name] = made
    if regularizer is not None:
        with graph.control_dependencies(None), graph.name_scope(f"{made.op.name}/Regularizer/"):
            if (penalty := regularizer(made)) is not None:
                graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty)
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
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: object = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: object = VariableSynchronization.AUTO,
    aggregation: object = None,
) -> Any:
    scope = get_variable_scope()
    if dtype is not None and initializer is not None and not callable(initializer):
        initializer = convert_to_tensor(initializer)
        if initializer.dtype != dtype:
            raise ValueError(f"{name}: the initializer is {initializer.dtype.name}, not {dtype!r}")
    getter = either(custom_getter, scope.custom_getter)
    constraint = either(constraint, scope.constraint)
    return (_shared if getter is None else functools.partial(getter, _shared))(
        name=scope._child(name),
        shape=shape,
        dtype=dtypes.as_dtype(either(dtype, scope.dtype)),
        initializer=either(initializer, scope.initializer),
        regularizer=either(regularizer, scope.regularizer),
        reuse=scope.reuse,
        trainable=either(trainable, synchronization is not VariableSynchronization.ON_READ),
        collections=collections,
        caching_device=caching_device,
        partitioner=partitioner,
        validate_shape=validate_shape,
        use_resource=use_resource,
        **({} if constraint is None else {"constraint": constraint}),
    )


def get_local_variable(name: str, *arguments: Any, collections: Any = None, **options: Any) -> Any:
    keys = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    options.update(trainable=False, collections=keys)
    return get_variable(name, *arguments, **options)


def variable_op_scope(
    values: Any,
    name_or_scope: Any,
    default_name: str | None = None,
    *arguments: Any,
    **options: Any,
) -> Any:
    return variable_scope(name_or_scope, default_name, values, *arguments, **options)


def no_regularizer(_: object) -> None:
    return None


class _Template:
    """A function whose first call makes its variables, and whose later calls reuse them."""

    def __init__(self, function: Function, name: str, open_scope: Function) -> None:
        self.func, self.name, self._open_scope = function, name, open_scope
        self.variable_scope: VariableScope | None = None
        self._was_called = False

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        trainable = get_default_graph().get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count = len(trainable)
        if self.variable_scope is None:
            opened = self._open_scope()
        else:
            opened = variable_scope(self.variable_scope, reuse=self._was_called)
        with opened as scope:
            self.variable_scope = self.variable_scope or scope
            result = self.func(*arguments, **options)
        if self._was_called and len(trainable) > count:
            raise ValueError(
                f'the template "{self.name}" made {trainable[count].name} in a later call; '
                "use tf.get_variable for the variables that its calls share"
            )
        self._was_called = True
        return result


def make_template(
    name_: str,
    func_: Function,
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Function:
    scope = functools.partial(variable_scope, unique_name_, name_, custom_getter=custom_getter_)
    template = _Template(functools.partial(func_, **kwargs), name_, scope)
    if create_scope_now_:
        with scope(auxiliary_name_scope=False) as template.variable_scope:
            pass
    return template
