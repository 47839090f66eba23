"""tf.data.Iterator, which feeds a dataset's elements into the graph."""

import itertools
import threading
from typing import Any, ClassVar

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Name, add_effect, convert_to_tensor
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._ops import creation
from anygpu.tf1._sparse import packing


def flatten_up_to(nested: Any, structure: ag.tree.Structure) -> list[Any]:
    """Flattens `nested` only as deep as `structure` goes, so a leaf may be a list."""
    if structure.kind is None:
        return [nested]
    items = [nested[key] for key in structure.keys] if structure.keys else nested
    pairs = zip(items, structure.children, strict=True)
    return [x for item, child in pairs for x in flatten_up_to(item, child)]


def shapes_for(given: Any, structure: ag.tree.Structure) -> Any:
    shapes = itertools.repeat(None) if given is None else flatten_up_to(given, structure)
    return structure.unflatten(map(TensorShape, shapes))


class _SessionState:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.rows: streams.SharedIterator | None = None


class Iterator:
    _by_handle: ClassVar[dict[bytes, "Iterator"]] = {}

    def __init__(
        self, output_types: Any, output_shapes: Any = None, handle: Tensor | None = None
    ) -> None:
        self.output_types = ag.tree.map(dtypes.as_dtype, output_types)
        self.output_shapes = shapes_for(output_shapes, ag.tree.flatten(self.output_types)[1])
        self.initializer: Operation | None = None
        self.is_one_shot = False
        self._handle = handle

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: Name = None,
        output_classes: object = None,  # the types tell which are sparse
    ) -> "Iterator":
        streams.claim_shared_name(shared_name)
        return Iterator(output_types, output_shapes)

    @staticmethod
    def from_string_handle(
        string_handle: Tensor,
        output_types: Any,
        output_shapes: Any = None,
        output_classes: object = None,
    ) -> "Iterator":
        return Iterator(output_types, output_shapes, convert_to_tensor(string_handle, "string"))

    @property
    def output_classes(self) -> Any:
        return ag.tree.map(packing.class_of, self.output_types)

    def string_handle(self, name: Name = None) -> Tensor:
        handle = b"iterator %d" % id(self)
        self._by_handle[handle] = self
        return creation.constant(handle, name=name)

    def make_initializer(self, dataset: Any, name: Name = None) -> Operation:
        self._check_source(dataset)

        def start(*values: Any) -> None:
            # Copy what was fed, because the script may change it later.
            kept = {
                x: value if x.constant is not None else np.array(value)
                for x, value in zip(dataset.needs, values, strict=True)
            }
            state = current_session().resource(self, _SessionState)
            state.rows = streams.SharedIterator(dataset.start(kept))

        return add_effect("MakeIterator", start, dataset.needs, name)

    def get_next(self, name: Name = None) -> Any:
        def take(count: int, *handle: Any) -> list[streams.Row]:
            if not handle:
                return self._take(count)
            if (chosen := self._by_handle.get(handle[0].item())) is None:
                raise errors.InvalidArgumentError(
                    message="that is not an iterator's handle; feed what its string_handle() gives"
                )
            self._check_source(chosen)
            return chosen._take(count)

        kinds, structure = ag.tree.flatten(self.output_types)
        shapes = ag.tree.leaves(self.output_shapes)
        types = list(map(packing.carrier, kinds, shapes))
        inputs = [] if self._handle is None else [self._handle]
        outputs = streams.source("IteratorGetNext", take, inputs, types, name).outputs
        return structure.unflatten(map(packing.unpacked, outputs, kinds, shapes))

    def _check_source(self, source: Any) -> None:
        """`source` is a dataset or another iterator."""
        ours, theirs = ag.tree.flatten(self.output_types), ag.tree.flatten(source.output_types)
        if ours[0] != theirs[0] or ours[1].keys != theirs[1].keys:
            raise TypeError(f"the iterator gives {self.output_types}, not {source.output_types}")
        shapes = ag.tree.leaves(self.output_shapes), ag.tree.leaves(source.output_shapes)
        if not all(map(TensorShape.is_compatible_with, *shapes)):
            raise TypeError(f"the iterator gives the shapes {shapes[0]}, not {shapes[1]}")

    def _take(self, count: int) -> list[streams.Row]:
        state = current_session().resource(self, _SessionState)
        with state.lock:
            if state.rows is None and self.is_one_shot:
                current_session().run(self.initializer)
        if state.rows is None:
            raise errors.FailedPreconditionError(
                message="the iterator has not been initialized; run its initializer"
            )
        return state.rows.take(count)
