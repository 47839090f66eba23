"""tf.summary."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

import anygpu as ag
from anygpu import _events
from anygpu._messages import Event, HistogramProto
from anygpu._printable import printable
from anygpu.tf1 import _files
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Function, Name, apply, apply_on_host, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, get_collection, get_default_graph
from anygpu.tf1._graph.nodes import Tensor

# TensorFlow's bucket limits grow by 10% each, from 1e-12 to 1e20 on either side of zero.
_POSITIVE_LIMITS = np.append(np.cumprod([1e-12, *[1.1] * 773]), sys.float_info.max)
_BUCKET_LIMITS = np.concatenate([-_POSITIVE_LIMITS[::-1], [0], _POSITIVE_LIMITS])


def _cleaned(name: str) -> str:
    return re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")


def _summary(
    kind: str,
    name: str,
    encode: Function,
    inputs: Sequence[Tensor],
    collections: Any,
    family: Name = None,
) -> Tensor:
    """`encode` takes the tag and the values of `inputs`, and returns a serialized Summary."""

    graph = inputs[0].graph if inputs else get_default_graph()
    group = "" if family is None else f"{_cleaned(family)}/"
    scope = graph.unique_name(group + _cleaned(name).rstrip("/"))
    tagged = functools.partial(encode, graph.scopes.summary_tag or group + scope)
    attributes = {"tag": group + scope}
    result = apply_on_host(
        kind, tagged, inputs, dtypes.string, (), scope + "/", attributes=attributes
    )
    graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, result)
    return result


def scalar(name: str, tensor: Any, collections: Any = None, family: Name = None) -> Tensor:
    def encode(tag: str, value: Any) -> bytes:
        if np.size(value) != 1:
            raise errors.InvalidArgumentError(
                message=f"the summary {tag} takes a scalar, not the shape {value.shape}"
            )
        return _events.summary(tag, _events.scalar(value))

    return _summary("ScalarSummary", name, encode, [convert_to_tensor(tensor)], collections, family)


def histogram(name: str, values: Any, collections: Any = None, family: Name = None) -> Tensor:
    def encode(tag: str, given: Any) -> bytes:
        x = np.ravel(given).astype(float)
        if not np.isfinite(x).all():
            kind = "Nan" if np.isnan(x).any() else "Infinity"
            raise errors.InvalidArgumentError(message=f"{kind} in summary histogram for: {tag}")
        counts = np.histogram(x, [-np.inf, *_BUCKET_LIMITS])[0]
        is_kept = (counts > 0) | np.append(counts[1:] > 0, True)  # merges runs of empty buckets
        buckets = HistogramProto(
            min=x.min(initial=sys.float_info.max),
            max=x.max(initial=-sys.float_info.max),
            num=x.size,
            sum=x.sum(),
            sum_squares=x @ x,
            bucket_limit=_BUCKET_LIMITS[is_kept],
            bucket=counts[is_kept],
        )
        return _events.summary(tag, {"histo": buckets})

    inputs = [convert_to_tensor(values)]
    return _summary("HistogramSummary", name, encode, inputs, collections, family)


def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Any = None, family: Name = None
) -> Tensor:
    def as_uint8(x: ag.Array) -> ag.Array:
        """Scales each image separately. Zero is gray if any value is negative, and NaN is red."""
        if x.ndim != 4 or x.shape[3] not in (1, 3, 4):
            raise ValueError(f"images need four axes and 1, 3 or 4 channels, unlike {x.shape}")
        x = x[:max_outputs]
        if x.dtype == ag.uint8:
            return x
        is_finite = ag.all(ag.isfinite(x), 3, keepdims=True)
        x = ag.where(is_finite, ag.astype(x, "float32"), 0)
        is_signed = ag.any(x < 0, (1, 2, 3), keepdims=True)
        peak = ag.max(abs(x), (1, 2, 3), keepdims=True)
        scale = ag.where(peak < 1e-6, 0, ag.where(is_signed, 127.0, 255.0) / peak)
        red = ag.asarray([255, 0, 0, 255][: x.shape[3]], "float32", device=x.device)
        return ag.where(is_finite, x * scale + ag.where(is_signed, 128.0, 0.0), red)

    def encode(tag: str, batch: Any) -> bytes:
        return b"".join(
            _events.summary(f"{tag}/image" + f"/{i}" * (max_outputs > 1), _events.image(each))
            for i, each in enumerate(batch)
        )

    images = convert_to_tensor(tensor)
    if not images.dtype.is_floating and images.dtype is not dtypes.uint8:
        raise TypeError(f"summary.image takes floats or uint8, not {images}")
    if max_outputs < 1:
        raise ValueError(f"summary.image: max_outputs must be positive, not {max_outputs}")
    pixels = apply("Pixels", as_uint8, [images], dtype="uint8")
    result = _summary("ImageSummary", name, encode, [pixels], collections, family)
    result.op.attributes["max_images"] = max_outputs
    return result


def text(name: str, tensor: Any, collections: Any = None) -> Tensor:
    def encode(tag: str, value: Any) -> bytes:
        return _events.summary(tag, _events.text("text", value))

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


class FileWriter(_events.EventFile, contextlib.AbstractContextManager["FileWriter"]):
    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
    ) -> None:
        with _files._local(logdir or ".") as folder:
            super().__init__(folder, filename_suffix or "")
        self._logdir = logdir
        if (given := graph or graph_def) is not None:
            self.add_graph(given)

    def get_logdir(self) -> Any:
        return self._logdir

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        if not isinstance(summary, bytes) and not hasattr(summary, "SerializeToString"):
            raise TypeError(f"add_summary takes what running a summary gives, not {summary!r}")
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self.write_summary(data, global_step or 0)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        given = graph_def if graph is None else graph
        definition = given.as_graph_def() if hasattr(given, "as_graph_def") else given
        self.add_event(Event(graph_def=definition.SerializeToString()))

    def add_event(self, event: Any) -> None:
        self.write(event)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Sessions record no metadata, so the event holds only the tag."""
        self.add_event(
            Event(step=int(global_step or 0), tagged_run_metadata={"tag": printable(tag)})
        )

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self.add_graph(meta_graph_def.graph_def)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self.add_event(Event(step=int(global_step or 0), session_log=session_log))

    reopen = _events.EventFile.flush

    def __exit__(self, *error: object) -> None:
        self.close()


class FileWriterCache:
    """One writer for each folder."""

    _writers: ClassVar[dict[str, FileWriter]] = {}

    @classmethod
    def get(cls, logdir: Any) -> FileWriter:
        if (key := os.path.realpath(logdir)) not in cls._writers:
            cls._writers[key] = FileWriter(logdir, get_default_graph())
        return cls._writers[key]

    @classmethod
    def clear(cls) -> None:
        while cls._writers:
            cls._writers.popitem()[1].close()
