"""Where a dataset meets the graph."""

import itertools
import threading
from typing import Any, ClassVar

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, convert_to_tensor, on_the_host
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


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.position: streams.Position | None = None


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
        output_types: Any,
        output_shapes: Any = None,
        shared_name: Name = None,
        output_classes: object = None,  # all are tensors
    ) -> "Iterator":
        streams.claim(shared_name)
        return Iterator(output_types, output_shapes)

    @staticmethod
    def from_string_handle(
        string_handle: Tensor,
        output_types: Any,
        output_shapes: Any = None,
        output_classes: object = None,
    ) -> "Iterator":
        return Iterator(output_types, output_shapes, convert_to_tensor(string_handle, "string"))

    def string_handle(self, name: Name = None) -> Tensor:
        handle = b"iterator %d" % id(self)
        self._by_handle[handle] = self
        return creation.constant(handle, name=name)

    def make_initializer(self, dataset: Any, name: Name = None) -> Operation:
        self._check_source(dataset)

        def start(*values: Any) -> list[Any]:
            # A script may change the arrays that it has fed.
            kept = {
                x: value if x.constant is not None else np.array(value)
                for x, value in zip(dataset.needs, values, strict=True)
            }
            current_session().resource(self, _Slot).position = streams.Position(dataset.start(kept))
            return []

        return on_the_host("MakeIterator", start, dataset.needs, [], name, has_effect=True)

    def get_next(self, name: Name = None) -> Any:
        def take(count: int, *handle: Any) -> list[streams.Row]:
            if not handle:
                return self._take(count)
            if (chosen := self._by_handle.get(handle[0].item())) is None:
                raise errors.InvalidArgumentError(
                    message="that is no iterator's handle; feed what its string_handle() gives"
                )
            self._check_source(chosen)
            return chosen._take(count)

        kinds, structure = ag.tree.flatten(self.output_types)
        types = list(zip(kinds, ag.tree.leaves(self.output_shapes), strict=True))
        inputs = [] if self._handle is None else [self._handle]
        return structure.filled(
            streams.source("IteratorGetNext", take, inputs, types, name).outputs
        )

    def _check_source(self, source: Any) -> None:
        """`source` is a dataset or another iterator."""
        ours, theirs = ag.tree.flatten(self.output_types), ag.tree.flatten(source.output_types)
        if ours[0] != theirs[0] or ours[1].keys != theirs[1].keys:
            raise TypeError(f"the iterator gives {self.output_types}, not {source.output_types}")
        shapes = ag.tree.leaves(self.output_shapes), ag.tree.leaves(source.output_shapes)
        if not all(map(TensorShape.is_compatible_with, *shapes)):
            raise TypeError(f"the iterator gives the shapes {shapes[0]}, not {shapes[1]}")

    def _take(self, count: int) -> list[streams.Row]:
        slot = current_session().resource(self, _Slot)
        with slot.lock:
            if slot.position is None and self.starts_itself:
                current_session().run(self.initializer)
        if slot.position is None:
            raise errors.FailedPreconditionError(
                message="the iterator has not been initialized; run its initializer"
            )
        return slot.position.take(count)
