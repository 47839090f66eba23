"""Keeps what TensorFlow 1.14 and Theano 1.0.5 give for the cases beside this file.

To record again, run a file of cases with the Python that has the real library.
"""

import json
from pathlib import Path

import numpy as np


def numbers(*shape, seed=0):
    return np.random.RandomState(seed + sum(shape)).uniform(-1, 1, shape).astype("float32")


def _leaves(nested):
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    if isinstance(nested, (list, tuple)):
        return [leaf for each in nested for leaf in _leaves(each)]
    return [] if nested is None else [np.asarray(nested)]


def digest(nested):
    """For each array its type, its shape, and its elements or four weighted sums of them."""

    def of(x):
        if x.dtype.kind in "OSU":
            return ["text", list(x.shape), [str(each) for each in x.ravel().tolist()]]
        flat = x.astype(float).ravel()
        if flat.size > 4:
            flat = np.random.RandomState(0).uniform(-1, 1, (4, flat.size)) @ flat / flat.size**0.5
        return [x.dtype.name, list(x.shape), [float(f"{each:.6g}") for each in flat]]

    return [of(x) for x in _leaves(nested)]


def record(cases, run, source):
    lines = [f"{json.dumps(name)}:{json.dumps(digest(run(cases[name])))}" for name in cases]
    Path(source).with_suffix(".json").write_text(
        "{\n" + ",\n".join(lines).replace(", ", ",") + "\n}\n"
    )


def check(result, name, source):
    expected = json.loads(Path(source).with_suffix(".json").read_text())[name]
    found = json.loads(json.dumps(digest(result)).replace(", ", ","))
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    for place, (kind, _, values) in enumerate(expected):
        if kind == "text":
            np.testing.assert_array_equal(found[place][2], values)
        else:
            np.testing.assert_allclose(
                found[place][2], values, 2e-4, 2e-5, err_msg=f"array {place}"
            )
