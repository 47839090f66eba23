"""Evaluates the lines of theano_expressions.txt, and keeps what Theano 1.0.5 gives for them.

To record again, run this file with the Python that has the real library, and THEANO_FLAGS=cxx=.
"""

import importlib
import json
import re
from pathlib import Path

import numpy as np
from recording import numbers

TABLE = Path(__file__).with_suffix(".txt")
NAN, INF = float("nan"), float("inf")
# No axis of these is declared broadcastable.
INPUTS = {
    "x": numbers(2, 3),
    "one_row": numbers(1, 3),
    "one": np.float32([2]),
    "v": np.float32([0.5, -1.5, 2]),
    "w": np.float32([1, -2, 3, 0.5, -1, 2]),
    "s": np.float32(-2),
    "zeros": np.float32([[2, 0, 3], [0, 4, 0]]),
    "ties": np.float32([[1, 3, 3], [2, 2, 2]]),
    "far": np.float32([[-900, 0, 900], [200, -200, 1]]),
    "tiny": np.float32([1e-10, -1e-10]),
    "odd": np.float32([NAN, -1, 7]),
    "infs": np.float32([-INF, 0, INF]),
    "lossy": np.float32([1e8, 1, -1e8, 1]),
    "empty": np.zeros(0, "float32"),
    "square": np.float32([[2, 1], [1, 3]]),
    "singular": np.float32([[1, 2], [2, 4]]),
    "flat": np.float32([[[[1, 1, 0, 2], [1, 0, 2, 2], [-1, -1, 2, 2]]]]),
    "images": numbers(1, 2, 3, 4),
    "d": np.float64([1 + 1e-12, -2.5, 0.5]),
    "i": np.int64(1),
    "k": np.int32(7),
    "y": np.int32([0, 1]),
    "past": np.int32([0, 3]),
    "minus": np.int32([0, -1]),
    "n": np.int32([7, -7, 0]),
    "twice": np.int64([1, 1, 0]),
    "wide": np.int64([2**53 + 1, 2**24 + 1, -(2**40) - 1]),
    "small": np.int8([100, 100, -128]),
    "u": np.uint8([200, 3, 255]),
}


def lines(path=TABLE):
    return [line for line in Path(path).read_text().splitlines() if line and line[0] != "#"]


def evaluated(theano, line):
    """The values of an expression. One that begins with `grad` also gives its gradients."""
    tt = theano.tensor
    used = [name for name in INPUTS if re.search(r"(?<![.\w\"])" + name + r"\b(?![=\"])", line)]
    inputs = [tt.TensorType(str(INPUTS[n].dtype), [False] * INPUTS[n].ndim)(n) for n in used]
    names = dict(zip(used, inputs), theano=theano, T=tt, N=tt.nnet, np=np, scan=theano.scan)  # noqa: B905
    for path in "ifelse", "tensor.nnet.conv3d2d", "tensor.signal.pool":
        names.update(vars(importlib.import_module(f"{theano.__name__}.{path}")))
    names.update(
        rows=tt.arange(2),
        R=tt.shared_randomstreams.RandomStreams(1),
        M=importlib.import_module(f"{theano.__name__}.sandbox.rng_mrg").MRG_RandomStreams(1),
    )
    result = eval(line[5:] if line.startswith("grad ") else line, names)
    results = list(result) if isinstance(result, (list, tuple)) else [result]
    if line.startswith("grad "):
        total = sum((y.flatten() * tt.arange(1, y.size + 1).astype(y.dtype)).sum() for y in results)
        floats = [each for each in inputs if each.dtype.startswith("float")]
        results += theano.grad(total, floats, disconnected_inputs="ignore")
    function = theano.function(inputs, results, on_unused_input="ignore")
    return [np.asarray(each) for each in function(*(INPUTS[name] for name in used))]


def described(array):
    values = array.ravel().tolist()
    is_short = array.dtype in ("float16", "float32")
    return [
        array.dtype.name,
        list(array.shape),
        [float(f"{each:.6g}") for each in values] if is_short else values,
    ]


def outcome(theano, line):
    try:
        return [described(each) for each in evaluated(theano, line)]
    except Exception as error:
        return type(error).__name__


if __name__ == "__main__":
    import theano

    theano.config.floatX = "float32"
    entries = (json.dumps({x: outcome(theano, x)}, separators=",:")[1:-1] for x in lines())
    TABLE.with_suffix(".json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
