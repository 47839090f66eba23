"""Where a dataset meets the graph."""

import itertools
import threading
from typing import Any, ClassVar

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, on_the_host
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._ops import creation


def parts_of(nested: Any, structure: ag.tree.Structure) -> list[Any]:
    """Its items at the structure's leaves, which may be lists themselves."""
    if structure.kind is None:
        return [nested]
    items = [nested[key] for key in structure.keys] if structure.keys else nested
    return [
        x
        for item, child in zip(items, structure.children, strict=True)
        for x in parts_of(item, child)
    ]


def shapes_for(given: Any, structure: ag.tree.Structure) -> Any:
    shapes = itertools.repeat(None) if given is None else parts_of(given, structure)
    return structure.filled(map(TensorShape, shapes))


class _Position:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.rows: Any = None


class Iterator:
    _by_handle: ClassVar[dict[bytes, "Iterator"]] = {}

    def __init__(
        self, output_types: Any, output_shapes: Any = None, handle: Tensor | None = None
    ) -> None:
        self.output_types = ag.tree.map(dtypes.as_dtype, output_types)
        self.output_shapes = shapes_for(output_shapes, ag.tree.flatten(self.output_types)[1])
        self.initializer: Operation | None = None
        self.starts_itself = False
        self._handle = handle

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: Name = None
    ) -> "Iterator":
        return Iterator(output_types, output_shapes)

    @staticmethod
    def from_string_handle(
        string_handle: Tensor, output_types: Any, output_shapes: Any = None
    ) -> "Iterator":
        return Iterator(output_types, output_shapes, string_handle)

    def string_handle(self, name: Name = None) -> Tensor:
        handle = b"iterator %d" % id(self)
        self._by_handle[handle] = self
        return creation.constant(handle, name=name)

    def make_initializer(self, dataset: Any, name: Name = None) -> Operation:
        if ag.tree.leaves(dataset.output_types) != ag.tree.leaves(self.output_types):
            raise TypeError(f"the iterator gives {self.output_types}, not {dataset.output_types}")

        def start(*values: Any) -> list[Any]:
            # A script may change the arrays that it has fed.
            kept = {
                x: value if x.constant is not None else np.array(value)
                for x, value in zip(dataset.needs, values, strict=True)
            }
            current_session().resource(self, _Position).rows = dataset.start(kept)
            return []

        return on_the_host("MakeIterator", start, dataset.needs, [], name, has_effect=True)

    def get_next(self, name: Name = None) -> Any:
        def take(count: int, *handle: Any) -> list[streams.Row]:
            return (self._by_handle[handle[0].item()] if handle else self)._take(count)

        kinds, structure = ag.tree.flatten(self.output_types)
        types = list(zip(kinds, ag.tree.leaves(self.output_shapes), strict=True))
        inputs = [] if self._handle is None else [self._handle]
        return structure.filled(
            streams.source("IteratorGetNext", take, inputs, types, name).outputs
        )

    def _take(self, count: int) -> list[streams.Row]:
        position = current_session().resource(self, _Position)
        with position.lock:
            if position.rows is None and self.starts_itself:
                current_session().run(self.initializer)
            if position.rows is None:
                raise errors.FailedPreconditionError(
                    message="the iterator has not been initialized; run its initializer"
                )
            return list(itertools.islice(position.rows, count))
