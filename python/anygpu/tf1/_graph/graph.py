"""A graph, with its names, collections and scopes."""

import contextlib
import functools
import importlib
import itertools
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from anygpu._front_ends import ThreadState
from anygpu.tf1._graph import placement

if TYPE_CHECKING:
    from anygpu.tf1._graph.nodes import Operation

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")


def _exporter() -> Any:
    """Imports the exporter late, because it builds on all operations."""
    return importlib.import_module("anygpu.tf1._graph_defs.exporter")


class GraphKeys:
    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MODEL_VARIABLES = "model_variables"
    METRIC_VARIABLES = "metric_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    SUMMARIES = "summaries"
    QUEUE_RUNNERS = "queue_runners"
    REGULARIZATION_LOSSES = "regularization_losses"
    LOSSES = "losses"
    UPDATE_OPS = "update_ops"
    GLOBAL_STEP = "global_step"
    TRAIN_OP = "train_op"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    EVAL_STEP = "eval_step"
    ASSET_FILEPATHS = "asset_filepaths"
    SAVEABLE_OBJECTS = "saveable_objects"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    SUMMARY_OP = "summary_op"
    SAVERS = "savers"
    TABLE_INITIALIZERS = "table_initializer"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"


class _Scopes(ThreadState):
    name = ""
    devices: tuple[Any, ...] = ()
    control_inputs: "tuple[Operation, ...]" = ()
    variables: Any = None
    gradient_names: Mapping[str, str] = {}
    is_in_loop = False
    is_unlisted = False  # new operations get no entry in the graph's table of names
    summary_tag = ""  # an imported summary's, which need not be its name
    gradient_call: Any = None  # the call of tf.gradients that new operations belong to


class Graph:
    building_function = False

    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self.scopes = _Scopes()
        self.variables_by_name: dict[str, Any] = {}  # made by get_variable
        self.opened_variable_scopes: set[str] = set()
        self.imported_nodes: dict[str, Any] = {}  # NodeDefs, which are exported as they came
        self.savers: list[Any] = []  # the exporter adds their nodes
        self._operations: dict[str, Operation] = {}
        self._collections: dict[str, list[Any]] = {}
        self._name_counts: dict[str, int] = {}
        self._numbers = itertools.count()

    def next_number(self) -> int:
        """An operation's number is higher than those of its inputs."""
        return next(self._numbers)

    def register(self, operation: "Operation") -> None:
        if self.finalized:
            raise RuntimeError("the graph is finalized; build all of it before the session starts")
        if self.scopes.is_unlisted:
            return
        if self._operations.setdefault(operation.name, operation) is not operation:
            raise ValueError(f'there is an operation named "{operation.name}" already')

    def lists(self, operation: "Operation") -> bool:
        return self._operations.get(operation.name) is operation

    def finalize(self) -> None:
        self.finalized = True

    def _unsafe_unfinalize(self) -> None:
        self.finalized = False

    @property
    def version(self) -> int:
        return len(self._operations)

    def get_operations(self) -> list["Operation"]:
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> "Operation":
        if name not in self._operations:
            raise KeyError(f'the graph has no operation "{name}"')
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> Any:
        operation, _, index = name.rpartition(":")
        if not index.isdigit():
            raise ValueError(f'"{name}" names an operation; its first tensor is "{name}:0"')
        outputs = self.get_operation_by_name(operation).outputs
        if int(index) >= len(outputs):
            raise KeyError(f'there is no tensor "{name}": its operation has {len(outputs)} outputs')
        return outputs[int(index)]

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Any:
        obj = obj.decode() if isinstance(obj, bytes) else obj
        if not isinstance(obj, str):
            return obj
        return self.get_tensor_by_name(obj) if ":" in obj else self.get_operation_by_name(obj)

    def as_graph_def(self, from_version: None = None, add_shapes: bool = False) -> Any:
        if from_version is not None:
            raise NotImplementedError("as_graph_def gives the whole graph; leave out from_version")
        return _exporter().graph_def_of(self, add_shapes)

    def is_feedable(self, tensor: Any) -> bool:
        return not tensor.op.attributes.get("is_copy_of_parts")

    def reserve_name(self, name: str) -> None:
        self._name_counts.setdefault(name, 0)

    def names_in_use(self) -> set[str]:
        return {*self._name_counts, *self._operations}

    def has_operation(self, name: str) -> bool:
        return name in self._operations

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Makes a name unique within the current scope.

        A name that ends in a slash is used as it is.
        """
        is_whole = name.endswith("/")
        stem = unique = f"{self.scopes.name}/{name}" if self.scopes.name and not is_whole else name
        if not _VALID_NAME.fullmatch(stem):
            raise ValueError(
                f"{stem!r} is not a valid name: use letters, digits and _ . - /, and begin with a "
                "letter, a digit or a dot"
            )
        if is_whole:
            return name[:-1]
        count = self._name_counts.get(stem, 0)
        while unique in self._name_counts:
            count += 1
            unique = f"{stem}_{count}"
        if mark_as_used:
            self._name_counts |= {stem: count, unique: 0}
        return unique

    def get_name_scope(self) -> str:
        return self.scopes.name

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        with self.scopes.override(name=self.unique_name(name) if name else ""):
            yield f"{self.scopes.name}/" if name else ""

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        if device_name_or_function is None:
            return self.scopes.override(devices=())
        return self.scopes.override(devices=(*self.scopes.devices, device_name_or_function))

    def _apply_device_functions(self, op: Any) -> None:
        placement.place(op, self.scopes.devices)

    def gradient_override_map(
        self, op_type_map: Mapping[str, str]
    ) -> contextlib.AbstractContextManager[None]:
        return self.scopes.override(gradient_names={**self.scopes.gradient_names, **op_type_map})

    def colocate_with(
        self, op: Any, ignore_existing: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()  # there is one device

    def container(self, container_name: str) -> contextlib.AbstractContextManager[str]:
        """Containers keep apart what sessions share on a server. Here they share nothing."""
        return contextlib.nullcontext(container_name)

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        if control_inputs is None:
            return self.scopes.override(control_inputs=())
        operations = [getattr(each, "op", each) for each in control_inputs]
        for each in operations:
            if not hasattr(each, "control_inputs"):
                raise TypeError(f"a control dependency is a tensor or an operation, not {each!r}")
        return self.scopes.override(control_inputs=(*self.scopes.control_inputs, *operations))

    @contextlib.contextmanager
    def as_default(self) -> Iterator["Graph"]:
        defaults.graphs.append(self)
        try:
            yield self
        finally:
            defaults.graphs.pop()

    def get_collection_ref(self, name: str) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        items = self._collections.get(name, [])
        return [x for x in items if scope is None or re.match(scope, getattr(x, "name", "\0"))]

    def add_to_collection(self, name: str, value: Any) -> None:
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[str] | None, value: Any) -> None:
        for name in {names} if isinstance(names, str) else set(names or ()):
            self.add_to_collection(name, value)

    def clear_collection(self, name: str) -> None:
        self._collections.pop(name, None)

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    collections = property(get_all_collection_keys)


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []


defaults = _Defaults()
_global_graph = functools.cache(Graph)


def get_default_graph() -> Graph:
    return defaults.graphs[-1] if defaults.graphs else _global_graph()


def reset_default_graph() -> None:
    if defaults.graphs:
        raise AssertionError(
            "reset_default_graph cannot clear the graph of a `with` block; leave the block first"
        )
    _global_graph.cache_clear()


def get_default_session() -> Any:
    return defaults.sessions[-1] if defaults.sessions else None


def _get_graph_from_inputs(op_input_list: Iterable[Any], graph: Graph | None = None) -> Graph:
    graphs = (each.graph for each in op_input_list if hasattr(each, "graph"))
    return graph or next(graphs, None) or get_default_graph()


@contextlib.contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    """Opens a name scope, and makes the graph of `values` the default within it."""
    graph = _get_graph_from_inputs(values or ())
    with (
        contextlib.nullcontext() if graph is get_default_graph() else graph.as_default(),
        get_default_graph().name_scope(default_name if name is None else name) as scope,
    ):
        yield scope


def device(device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().device(device_name_or_function)


def op_scope(
    values: Iterable[Any], name: str | None, default_name: str | None = None
) -> contextlib.AbstractContextManager[str]:
    return name_scope(name, default_name, values)


def colocate_with(
    op: Any, ignore_existing: bool = False
) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().colocate_with(op)


def control_dependencies(
    control_inputs: Iterable[Any] | None,
) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().control_dependencies(control_inputs)


def container(container_name: str) -> contextlib.AbstractContextManager[str]:
    return get_default_graph().container(container_name)


def init_scope() -> contextlib.AbstractContextManager[None]:
    return control_dependencies(None)


def get_collection(key: str, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: str) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def add_to_collection(name: str, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[str] | None, value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def set_random_seed(seed: int | None) -> None:
    get_default_graph().seed = seed
