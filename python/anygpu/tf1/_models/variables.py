"""Variables and assignments."""

from collections.abc import Iterable, Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Function,
    Name,
    add_operation,
    apply_on_host,
    convert_to_tensor,
)
from anygpu.tf1._graph.graph import (
    GraphKeys,
    get_collection,
    get_default_graph,
    get_default_session,
)
from anygpu.tf1._graph.nodes import Kernel, Operation, State, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import arranging, control_flow


def _checked(ref: Any) -> State:
    if not isinstance(ref, State):
        raise TypeError(f"only a whole variable can be assigned to, not {ref}")
    return ref


def _value_for(ref: Any, value: Any) -> Tensor:
    with _checked(ref).graph.as_default():
        return convert_to_tensor(value, ref.dtype)


def _update(
    kind: str,
    function: Function,
    refs: Sequence[Any],
    operands: Sequence[Tensor],
    name: Name = None,
) -> Operation:
    """Adds an update. `function` takes the variables and operands, and returns the new values."""
    inputs = [*map(_checked, refs), *operands]

    def updated(*values: ag.Array) -> list[ag.Array]:
        pairs = zip(function(*values), values[: len(refs)], strict=True)
        return [ag.broadcast_to(ag.astype(new, old.dtype), old.shape) for new, old in pairs]

    writes = {i: i for i in range(len(refs))}
    kernel = Kernel(updated, [Need.DEVICE] * len(inputs), has_gradient=False, writes=writes)
    return add_operation(kind, kernel, inputs, [(x.dtype, x.shape) for x in refs], name)


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: object = None,
    name: Name = None,
) -> Tensor:
    new = _value_for(ref, value)
    shape = new.shape if validate_shape is False else ref.shape.merge_with(new.shape)

    def checked(x: Any) -> list[Any]:
        shape.assert_is_compatible_with(x.shape)
        return [x]

    is_compiled = ref.dtype is not dtypes.string
    needs = [Need.SHAPE, Need.DEVICE if is_compiled else Need.HOST]
    kernel = Kernel(checked, needs, is_compiled, has_gradient=False, writes={0: 0})
    return add_operation("Assign", kernel, [ref, new], [(ref.dtype, shape)], name).outputs[0]


def _compound(kind: str, function: Function) -> Function:
    def changed(x: ag.Array, change: ag.Array) -> list[ag.Array]:
        TensorShape(x.shape).assert_is_compatible_with(change.shape)
        return [function(x, change)]

    def op(ref: Any, value: Any, use_locking: object = None, name: Name = None) -> Tensor:
        change = _value_for(ref, value)
        ref.shape.assert_is_compatible_with(change.shape)
        return _update(kind, changed, [ref], [change], name).outputs[0]

    return op


assign_add, assign_sub = _compound("AssignAdd", ag.add), _compound("AssignSub", ag.subtract)


def _scatter(kind: str, change: Function) -> Function:
    def check_shapes(table: Any, rows: Any, values: Any) -> None:
        expected = TensorShape(rows).concatenate(TensorShape(table)[1:])
        if TensorShape(values).rank != 0 and not expected.is_compatible_with(values):
            raise ValueError(f"{kind}: the updates need the shape {expected}, not {values}")

    def changed(x: ag.Array, rows: ag.Array, values: ag.Array) -> list[ag.Array]:
        check_shapes(x.shape, rows.shape, values.shape)
        x = ag.copy(x)
        change(x, check_indices(rows, len(x), kind), values)
        return [x]

    def op(
        ref: Any, indices: Any, updates: Any, use_locking: object = None, name: Name = None
    ) -> Tensor:
        with _checked(ref).graph.as_default():
            rows, values = convert_to_tensor(indices), convert_to_tensor(updates, ref.dtype)
        if not rows.dtype.is_integer:
            raise TypeError(f"{kind}: the indices must be integers, not {rows.dtype.name}")
        check_shapes(ref.shape, rows.shape, values.shape)
        return _update(kind, changed, [ref], [rows, values], name).outputs[0]

    return op


scatter_update = _scatter("ScatterUpdate", lambda x, rows, values: x.__setitem__(rows, values))
scatter_add = _scatter("ScatterAdd", lambda x, rows, values: x.add_at(rows, values))
scatter_sub = _scatter("ScatterSub", lambda x, rows, values: x.add_at(rows, -values))


class Variable(State):
    initializer: Operation
    # The name that a moving average had in older checkpoints; see _training/migration.py.
    former_name: str | None = None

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
        *,
        shape: Any = None,
    ) -> None:
        if variable_def is not None or import_scope is not None:
            raise NotImplementedError("anygpu imports no graph, so it takes no variable_def")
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
        self.trainable, self.constraint = trainable is None or bool(trainable), constraint
        keys = {GraphKeys.GLOBAL_VARIABLES} if collections is None else set(collections)
        graph.add_to_collections(
            keys | ({GraphKeys.TRAINABLE_VARIABLES} if self.trainable else set()), self
        )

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
    """There are no lookup tables, but scripts add the initializers of their iterators."""
    return control_flow.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer


def is_variable_initialized(variable: Variable) -> Tensor:
    def look() -> bool:
        return variable in current_session().values

    return apply_on_host("IsVariableInitialized", look, [], dtypes.bool, (), has_effect=True)


def report_uninitialized_variables(var_list: Any = None, name: Name = None) -> Tensor:
    chosen = global_variables() + local_variables() if var_list is None else var_list

    def look() -> list[bytes]:
        return [x.op.name.encode() for x in chosen if x not in current_session().values]

    kind = "UninitializedVariables"
    return apply_on_host(kind, look, [], dtypes.string, [None], name, has_effect=True)
