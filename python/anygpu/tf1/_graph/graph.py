"""A graph, with its names, collections and scopes."""

import contextlib
import functools
import itertools
import re
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from anygpu._front_ends import ThreadState

if TYPE_CHECKING:
    from anygpu.tf1._graph.nodes import Operation

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")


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
    SUMMARY_OP = "summary_op"
    SAVERS = "savers"
    TABLE_INITIALIZERS = "table_initializer"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"


class _Scopes(ThreadState):
    name = ""
    device: Any = ""
    control_inputs: "tuple[Operation, ...]" = ()
    variables: Any = None


class Graph:
    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self.scopes = _Scopes()
        self.variables_by_name: dict[str, Any] = {}  # made by get_variable
        self.opened_variable_scopes: set[str] = set()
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
        if self._operations.setdefault(operation.name, operation) is not operation:
            raise ValueError(f'there is an operation named "{operation.name}" already')

    def finalize(self) -> None:
        self.finalized = True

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
        return self.get_operation_by_name(operation).outputs[int(index)]

    def as_graph_element(self, obj: Any) -> Any:
        if not isinstance(obj, str):
            return obj
        return self.get_tensor_by_name(obj) if ":" in obj else self.get_operation_by_name(obj)

    def as_graph_def(self, add_shapes: bool = False) -> Any:
        """Holds only names, edges and shapes, which is what TensorBoard draws."""
        from anygpu._messages import GraphDef

        definition = GraphDef()
        for op in self._operations.values():
            edges = [x.name.removesuffix(":0") for x in op.inputs]
            edges += [f"^{each.name}" for each in op.control_inputs]
            node = definition.node.add(name=op.name, op=op.type, input=edges, device=op.device)
            for x in op.outputs if add_shapes else ():
                shape = node.attr["_output_shapes"].list.shape.add()
                if x.shape.ndims is None:
                    shape.unknown_rank = True
                else:
                    for size in x.shape.as_list():
                        shape.dim.add(size=-1 if size is None else size)
        return definition

    def unique_name(self, name: str) -> str:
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
        while unique in self._name_counts:
            self._name_counts[stem] += 1
            unique = f"{stem}_{self._name_counts[stem]}"
        self._name_counts[unique] = 0
        return unique

    def get_name_scope(self) -> str:
        return self.scopes.name

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        with self.scopes.override(name=self.unique_name(name) if name else ""):
            yield f"{self.scopes.name}/" if name else ""

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        return self.scopes.override(device=device_name_or_function or "")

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
        return list(self._collections)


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


@contextlib.contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    """Opens a name scope, and makes the graph of `values` the default within it."""
    graphs = (each.graph for each in values or () if hasattr(each, "graph"))
    graph = next(graphs, None)
    with (
        contextlib.nullcontext() if graph is None else graph.as_default(),
        get_default_graph().name_scope(default_name if name is None else name) as scope,
    ):
        yield scope


def device(device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().device(device_name_or_function)


def control_dependencies(
    control_inputs: Iterable[Any] | None,
) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().control_dependencies(control_inputs)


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
