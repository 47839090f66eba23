"""Variables, their collections and their initialization."""

import enum
from collections.abc import Iterable
from typing import Any, Self

from anygpu.tf1._control import control_flow
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, apply_on_host, convert_to_tensor
from anygpu.tf1._graph.graph import (
    GraphKeys,
    get_collection,
    get_default_graph,
    get_default_session,
)
from anygpu.tf1._graph.nodes import Operation, State, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._ops import arranging, assignments, creation
from anygpu.tf1._ops.assignments import assign, assign_add, assign_sub

# How replicas share a variable. With one replica only ON_READ matters: it is not trained.
VariableSynchronization = enum.Enum(
    "VariableSynchronization", "AUTO NONE ON_WRITE ON_READ", start=0
)
VariableAggregation = enum.Enum("VariableAggregation", "NONE SUM MEAN ONLY_FIRST_REPLICA", start=0)


class PartitionedVariable:
    """anygpu makes none. Libraries ask whether a variable is one."""


def _scattering(function: Function) -> Function:
    def method(
        self: "Variable", sparse_delta: Any, use_locking: object = False, name: Name = None
    ) -> Any:
        return function(self, sparse_delta.indices, sparse_delta.values, name=name)

    return method


class Variable(State):
    initializer: Operation
    # The name that a moving average had in older checkpoints; see _training/migration.py.
    former_name: str | None = None
    _save_slice_info = None

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: object = None,
        name: Name = None,
        variable_def: object = None,
        dtype: Any = None,
        expected_shape: object = None,  # TensorFlow does not check it either
        import_scope: object = None,
        constraint: Function | None = None,
        use_resource: object = None,
        synchronization: object = VariableSynchronization.AUTO,
        aggregation: object = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if variable_def is not None or import_scope is not None:
            raise NotImplementedError("use tf.train.import_meta_graph in place of variable_def")
        if isinstance(collections, str):
            raise ValueError(f"collections is a list of keys, such as [{collections!r}]")
        if initial_value is None:
            raise ValueError("a variable needs an initial_value")
        graph = initial_value.graph if isinstance(initial_value, Tensor) else get_default_graph()
        names = graph.name_scope(name or "Variable")
        with graph.as_default(), graph.control_dependencies(None), names as scope:
            first = initial_value() if callable(initial_value) else initial_value
            self.initial_value = convert_to_tensor(first, dtype, "initial_value")
            if validate_shape and not self.initial_value.shape.is_fully_defined():
                raise ValueError(f"a variable's shape must be known, unlike {self.initial_value}")
            if shape is None and validate_shape:
                shape = self.initial_value.shape
            super().__init__(Operation("VariableV2", scope), self.initial_value.dtype, shape)
            self.initializer = assign(self, self.initial_value).op
        is_local = synchronization is VariableSynchronization.ON_READ
        self.trainable = not is_local if trainable is None else bool(trainable)
        self.constraint = constraint
        keys = {GraphKeys.GLOBAL_VARIABLES} if collections is None else set(collections)
        graph.add_to_collections(
            keys | ({GraphKeys.TRAINABLE_VARIABLES} if self.trainable else set()), self
        )

    @classmethod
    def without_initializer(cls, dtype: dtypes.DType, shape: Any) -> Self:
        """For an imported graph, in which the initializer is another node."""
        variable = cls.__new__(cls)
        State.__init__(variable, Operation("VariableV2", None), dtype, shape)
        variable.trainable, variable.constraint = False, None
        return variable

    def value(self) -> Tensor:
        return self

    initialized_value = value

    def read_value(self) -> Tensor:
        return arranging.identity(self, "read")

    def load(self, value: Any, session: Any = None) -> None:
        if not (session := session or get_default_session()):
            raise ValueError("load: there is no default session; pass session=")
        session.store(self, value)

    def assign(
        self, value: Any, use_locking: object = False, name: Name = None, read_value: bool = True
    ) -> Any:
        new = assign(self, value, name=name)
        return new if read_value else new.op

    def assign_add(
        self, delta: Any, use_locking: object = False, name: Name = None, read_value: bool = True
    ) -> Any:
        new = assign_add(self, delta, name=name)
        return new if read_value else new.op

    def assign_sub(
        self, delta: Any, use_locking: object = False, name: Name = None, read_value: bool = True
    ) -> Any:
        new = assign_sub(self, delta, name=name)
        return new if read_value else new.op

    scatter_update = _scattering(assignments.scatter_update)
    scatter_add = _scattering(assignments.scatter_add)
    scatter_sub = _scattering(assignments.scatter_sub)

    def count_up_to(self, limit: int) -> Tensor:
        return assignments.count_up_to(self, limit)

    def __getitem__(self, key: Any) -> Tensor:
        """The part has the method assign()."""

        def assign_part(value: Any, name: Name = None) -> Any:
            grids = arranging.meshgrid(*map(creation.range, self.shape.as_list()), indexing="ij")
            indices = arranging.stack([each[key] for each in grids], -1)
            return assignments.scatter_nd_update(self, indices, value, name=name)

        part = super().__getitem__(key)
        vars(part)["assign"] = assign_part
        return part

    def __bool__(self) -> bool:  # type: ignore[override]
        """Scripts write `if self.bias:` to ask whether there is one."""
        return True

    def __str__(self) -> str:
        return repr(self)


def _collected(key: str) -> Function:
    return lambda scope=None: get_collection(key, scope)


global_variables = all_variables = _collected(GraphKeys.GLOBAL_VARIABLES)
local_variables = _collected(GraphKeys.LOCAL_VARIABLES)
trainable_variables = _collected(GraphKeys.TRAINABLE_VARIABLES)
model_variables = _collected(GraphKeys.MODEL_VARIABLES)
moving_average_variables = _collected(GraphKeys.MOVING_AVERAGE_VARIABLES)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    return control_flow.group([each.initializer for each in var_list], name=name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    return control_flow.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_all_tables = tables_initializer
RefVariable = ResourceVariable = VariableV1 = Variable


def is_variable_initialized(variable: Variable) -> Tensor:
    def look() -> bool:
        return variable in current_session().values

    options: dict[str, Any] = {"has_effect": True, "attributes": {"variable": variable}}
    with variable.graph.as_default():
        return apply_on_host("IsVariableInitialized", look, [], dtypes.bool, (), **options)


def report_uninitialized_variables(var_list: Any = None, name: Name = None) -> Tensor:
    chosen = global_variables() + local_variables() if var_list is None else var_list

    def look() -> list[bytes]:
        return [x.op.name.encode() for x in chosen if x not in current_session().values]

    kind = "UninitializedVariables"
    return apply_on_host(kind, look, [], dtypes.string, [None], name, has_effect=True)
