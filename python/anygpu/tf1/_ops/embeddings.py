"""Embedding lookup in a table that may be partitioned."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._partitioning.steps import Need, on_device
from anygpu.tf1._graph.building import Name, Takes, alike, apply, typed
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, clipping, creation, indexing


def _rows_when_joined(ids: Tensor, parts: Sequence[Tensor], strategy: str) -> Tensor:
    """Maps ids to rows of the joined parts. "mod" deals ids round-robin, and "div" in ranges."""

    def rows(given: ag.Array, *tables: ag.Array) -> ag.Array:
        sizes, count = [len(each) for each in tables], len(tables)
        total = sum(sizes)
        if sizes != [total // count + (i < total % count) for i in range(count)]:
            raise ValueError(
                f"embedding_lookup: the parts have {sizes} rows, but must share them evenly, with "
                "the larger parts first"
            )
        given = check_indices(given, total, "embedding_lookup")
        if strategy == "div":
            return given
        starts = on_device(np.array([0, *itertools.accumulate(sizes)], np.int32))
        return starts[given % count] + given // count

    needs = [Need.DEVICE, *[Need.SHAPE] * len(parts)]
    return apply("PartitionedIds", rows, [ids, *parts], shape=ids.shape, needs=needs)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: Name = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    """The ids are always validated."""
    if partition_strategy not in ("mod", "div"):
        raise ValueError(
            f'embedding_lookup: partition_strategy is "mod" or "div", not {partition_strategy!r}'
        )
    if isinstance(params, list) and not params:
        raise ValueError("embedding_lookup: params is an empty list")
    parts = alike("embedding_lookup", params if isinstance(params, list) else [params])
    table, rows = parts[0], typed("embedding_lookup", ids, Takes.INTEGERS)
    if len(parts) > 1:
        table, rows = arranging.concat(parts, 0), _rows_when_joined(rows, parts, partition_strategy)
    found = indexing._gather("embedding_lookup", table, rows, 0, name or "embedding_lookup")
    if max_norm is None:
        return found
    return clipping.clip_by_norm(
        found, max_norm, creation.range(creation.rank(rows), creation.rank(found))
    )
