"""tf.estimator.inputs, which feed arrays and tables in batches."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._inputs import streams
from anygpu.tf1._inputs.datasets import Dataset
from anygpu.tf1._ops.random import seeds_for


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Function:
    """A batch may span two epochs, and the last one may be smaller."""
    if not isinstance(shuffle, bool):
        raise ValueError("pass shuffle=True for training, or shuffle=False")

    def input_fn() -> Any:
        given = [
            {key: np.asarray(a) for key, a in z.items()} if isinstance(z, dict) else np.asarray(z)
            for z in (x, y)
            if z is not None
        ]
        arrays, structure = ag.tree.flatten(tuple(given) if y is not None else given[0])
        if len(lengths := set(map(len, arrays))) != 1:
            raise ValueError(f"the features and labels must have one length, not {sorted(lengths)}")
        count, seeds = lengths.pop(), seeds_for(get_default_graph(), None)

        def batches() -> Iterator[Any]:
            order = np.random.default_rng(seeds).permutation if shuffle else np.arange
            epochs = (
                itertools.repeat(count)
                if num_epochs is None and count
                else [count] * (num_epochs or 0)
            )
            for rows in streams.chunks(
                itertools.chain.from_iterable(order(n).tolist() for n in epochs), batch_size
            ):
                yield structure.unflatten(each[rows] for each in arrays)

        types = structure.unflatten(dtypes.as_dtype(each.dtype) for each in arrays)
        shapes = structure.unflatten(
            TensorShape([batch_size if num_epochs is None else None, *each.shape[1:]])
            for each in arrays
        )
        return Dataset.from_generator(batches, types, shapes).make_one_shot_iterator().get_next()

    return input_fn


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Function:
    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("the features and the labels must have the same index")
    features, labels = (
        {key: table[key].to_numpy() for key in table.columns}
        if hasattr(table, "columns")
        else table
        for table in (x, y)
    )
    return numpy_input_fn(features, labels, batch_size, num_epochs, shuffle)
