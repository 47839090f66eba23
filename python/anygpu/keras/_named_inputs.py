"""Matches a model's inputs by name, as Keras does from 3.16 on.

Keras 3.15 goes by position, so an unused or reordered column of a CSV file shifts all the others.
"""

from typing import Any

from keras.src import tree
from keras.src.models.functional import Functional


def install() -> None:
    standardize = Functional._standardize_inputs

    def by_name(model: Any, inputs: Any) -> Any:
        given = dict(tree.flatten_with_path(inputs))
        paths = [path for path, _ in tree.flatten_with_path(model._inputs_struct)]
        is_named = any(isinstance(key, str) for path in paths for key in path)
        if is_named and given.keys() >= set(paths):
            if len(given) > len(paths):
                model._maybe_warn_inputs_struct_mismatch(inputs)
            inputs = tree.pack_sequence_as(model._inputs_struct, [given[each] for each in paths])
        return standardize(model, inputs)

    Functional._standardize_inputs = by_name
