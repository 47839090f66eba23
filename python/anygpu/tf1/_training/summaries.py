"""tf.summary."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _events
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Function,
    Name,
    apply,
    apply_several,
    convert_to_tensor,
    on_the_host,
)
from anygpu.tf1._graph.graph import GraphKeys, get_collection, get_default_graph
from anygpu.tf1._graph.nodes import Tensor


def _summary(
    kind: str, name: str, encode: Function, inputs: Sequence[Tensor], collections: Any
) -> Tensor:
    """`encode` takes the tag and the inputs' values."""

    def encoded(*values: Any) -> list[Any]:
        return [np.array(encode(tag, *values), object)]

    graph = inputs[0].graph if inputs else get_default_graph()
    tag = graph.unique_name(re.sub(r"[^-/\w.]", "_", name).strip("/"))
    result = on_the_host(kind, encoded, inputs, [(dtypes.string, ())], tag + "/").outputs[0]
    graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, result)
    return result


def scalar(name: str, tensor: Any, collections: Any = None) -> Tensor:
    def encode(tag: str, value: Any) -> bytes:
        return _events.summary(tag, _events.scalar(value))

    return _summary("ScalarSummary", name, encode, [convert_to_tensor(tensor)], collections)


def histogram(name: str, values: Any, collections: Any = None) -> Tensor:
    def encode(tag: str, *tally: Any) -> bytes:
        return _events.summary(tag, _events.histogram(*tally))

    types, shapes = [dtypes.float32] * 4 + [dtypes.int32], [(), (), (), *[[_events.BUCKETS]] * 2]
    tally = apply_several("Tally", _events.tally, [values], dtypes_given=types, shapes=shapes)
    return _summary("HistogramSummary", name, encode, tally, collections)


def image(name: str, tensor: Any, max_outputs: int = 3, collections: Any = None) -> Tensor:
    def as_bytes(x: ag.Array) -> ag.Array:
        """Each picture is scaled by itself. If it has negative values, zero is grey."""
        x = x[:max_outputs]
        if x.dtype == ag.uint8:
            return x
        x = ag.nan_to_num(ag.astype(x, "float32"), 0, 0, 0)
        is_signed = ag.any(x < 0, (1, 2, 3), keepdims=True)
        shares = x / ag.maximum(ag.max(abs(x), (1, 2, 3), keepdims=True), 1e-6)
        return ag.where(is_signed, shares * 127 + 128, shares * 255)

    def encode(tag: str, pictures: Any) -> bytes:
        return b"".join(
            _events.summary(f"{tag}/image" + f"/{i}" * (max_outputs > 1), _events.image(each))
            for i, each in enumerate(pictures)
        )

    return _summary(
        "ImageSummary",
        name,
        encode,
        [apply("Pixels", as_bytes, [tensor], dtype="uint8")],
        collections,
    )


def text(name: str, tensor: Any, collections: Any = None) -> Tensor:
    def encode(tag: str, value: Any) -> bytes:
        return _events.summary(tag, _events.text("text", b"\n\n".join(np.ravel(value))))

    return _summary(
        "TensorSummaryV2", name, encode, [convert_to_tensor(tensor, "string")], collections
    )


def merge(inputs: Any, collections: Any = (), name: Name = None) -> Tensor:
    def joined(tag: str, *parts: Any) -> bytes:
        return b"".join(each.item() for each in parts)

    return _summary(
        "MergeSummary", name or "Merge", joined, ag.tree.leaves(inputs), collections or ()
    )


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: Name = None, name: Name = None
) -> Tensor | None:
    parts = get_collection(key, scope)
    return merge(parts, name=name) if parts else None


class FileWriter:
    """Each event is in the file when its call returns."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
    ) -> None:
        self._folder, self._file = logdir, _events.EventFile(logdir, filename_suffix or "")
        if (given := graph or graph_def) is not None:
            self.add_graph(given)

    def get_logdir(self) -> Any:
        return self._folder

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        if not isinstance(summary, bytes) and not hasattr(summary, "SerializeToString"):
            raise TypeError(f"add_summary takes what running a summary gives, not {summary!r}")
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._file.write_summary(data, global_step or 0)

    def add_graph(self, graph: Any, global_step: Any = None) -> None:
        definition = graph.as_graph_def() if hasattr(graph, "as_graph_def") else graph
        self._file.write(_events.field(4, definition.SerializeToString()))

    def add_event(self, event: Any) -> None:
        self._file.write(event.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """A run records none, so the event has only its tag."""
        self._file.write(
            _events.field(2, int(global_step or 0)) + _events.field(8, _events.field(1, tag))
        )

    def flush(self) -> None:
        return None

    close = reopen = flush

    def __enter__(self) -> "FileWriter":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
