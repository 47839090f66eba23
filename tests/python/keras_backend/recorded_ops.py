"""Keeps what Keras 3.16 gives on JAX for the cases in recorded_ops.txt.

To record again: KERAS_BACKEND=jax python recorded_ops.py
"""

import itertools
import json
import re
from pathlib import Path

import keras
import numpy as np
from keras import ops

EXPECTED = Path(__file__).with_suffix(".json")
LINES = [
    line
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines()
    if line and not line.startswith("#")
]


def cases_in(line):
    """`{sin|cos}(A)` stands for two cases."""
    parts = re.split(r"\{(.*?)\}", line)
    choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
    return list(map("".join, itertools.product(*choices)))


def floats(*shape):
    values = np.random.RandomState(sum(shape)).uniform(-1, 1, shape)
    return ops.convert_to_tensor(values.astype("float32"))


def slope(function, x, *args, **kwargs):
    """The gradient of a weighted sum of the first result."""

    def total(x):
        result = keras.tree.flatten(function(x, *args, **kwargs))[0]
        return ops.sum(result * (2 + floats(*result.shape)))

    return ops.grad(total)(x)


def layer(instance, *inputs, **options):
    """Calls it with weights that every backend has."""
    with keras.StatelessScope():
        instance(*inputs, **options)
    for weight in instance.trainable_weights:
        weight.assign(floats(*weight.shape))
    return instance(*inputs, **options), [each.value for each in instance.non_trainable_weights]


def names():
    tensor, nan, inf = ops.convert_to_tensor, np.nan, np.inf
    return vars(ops) | {
        "keras": keras,
        "layers": keras.layers,
        "np": np,
        "nan": nan,
        "inf": inf,
        "T": tensor,
        "F": floats,
        "slope": slope,
        "layer": layer,
        "A": floats(2, 3),
        "B": floats(2, 3, 4),
        "V": floats(5),
        "S": floats(3, 3) @ floats(3, 3).T + ops.eye(3),
        "IMAGES": floats(2, 5, 6, 3) / 2 + 0.5,
        "ODD": tensor([nan, -inf, -2.5, -0.0, 0.3, 1, 2.5, 40, inf]),
        "KINKS": tensor([-3.0, -1, -0.5, 0, 0.5, 1, 3, 6]),
        "GAPS": tensor([[1, nan, 3], [nan, nan, nan], [2, 2, -1.0]]),
        "INTS": tensor([[3, -7, 0], [2, 5, 2]]),
        "WIDE": tensor([2**24 + 1, -(2**24) - 3, 2**30 + 1]),
        "BYTES": tensor([[200, 100, 0], [255, 1, 7]], "uint8"),
        "FLAGS": tensor([[True, False, True], [False, False, True]]),
    }


def digest(result):
    """For each tensor its type, its shape, and its elements or four weighted sums of them."""

    def of(leaf):
        x = np.asarray(ops.convert_to_numpy(leaf))
        flat = x.astype(float).ravel()
        if "float" not in x.dtype.name:
            values = x.astype(int).ravel()
            if values.size > 12:
                values = np.random.RandomState(0).randint(1, 99, (4, values.size)) @ values
            return [x.dtype.name, list(x.shape), values.tolist()]
        if flat.size > 12:
            finite = np.nan_to_num(flat, nan=7, posinf=11, neginf=13)
            flat = np.random.RandomState(0).uniform(-1, 1, (4, flat.size)) @ finite / flat.size**0.5
        return [x.dtype.name, list(x.shape), [float(f"{each:.5g}") for each in flat]]

    return [of(leaf) for leaf in keras.tree.flatten(result) if leaf is not None]


def check(found, expected, case):
    assert [each[:2] for each in found] == [each[:2] for each in expected], case
    for (dtype, _, values), (_, _, wanted) in zip(found, expected, strict=True):
        tolerance = 0 if "float" not in dtype else 3e-4 if dtype == "float32" else 2e-2
        np.testing.assert_allclose(values, wanted, tolerance, tolerance / 10, err_msg=case)


if __name__ == "__main__":
    namespace = names()
    rows = []
    for line in LINES:
        results = [digest(eval(case, namespace)) for case in cases_in(line)]
        rows.append(f"{json.dumps(line)}:{json.dumps(results, separators=(',', ':'))}")
    EXPECTED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
