"""The runtime's settings, which serve arrays and every front end alike."""

import json
import os

import anygpu as ag
import numpy as np
import pytest
from drawing import run_python

# Each prints the product of 1 + 2**-12 with itself, plus `offset`'s square root.
FRONT_ENDS = {
    "arrays": """
import anygpu as ag
x = ag.asarray(given)
print((x @ x + ag.sqrt(x * 0 + offset))[0, 0].item())
""",
    "keras": """
import keras
model = keras.Sequential([
    keras.Input((8,)),
    keras.layers.Dense(8, kernel_initializer=keras.initializers.Identity(1 + 2**-12)),
    keras.layers.Lambda(lambda x: x + keras.ops.sqrt(x * 0 + offset), name="root"),
])
print(model.predict(given, verbose=0).item(0))
""",
    "tensorflow": """
import tensorflow as tf
x = tf.placeholder(tf.float32, (8, 8))
print(tf.Session().run(tf.matmul(x, x) + tf.sqrt(x * 0 + offset), {x: given}).item(0))
""",
    "theano": """
import theano, theano.tensor as T
x, y = T.fmatrix(), T.fscalar()
print(theano.function([x, y], T.dot(x, x) + T.sqrt(y))(given, offset).item(0))
""",
}


def run(front_end, *flags, offset=0, status=0, **settings):
    start = f"import numpy; given = numpy.eye(8, dtype='f') * (1 + 2**-12); offset = {offset}"
    code = start + FRONT_ENDS[front_end]
    environment = os.environ | settings
    return run_python("-m", "anygpu", "run", *flags, "-c", code, status=status, env=environment)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_precision_and_the_trace(front_end, tmp_path):
    output = run(front_end, "--precision=bf16", "--trace", tmp_path / "trace.json")
    assert output.startswith("1.0\n")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert ["1x8x8x8"] in [each["args"]["products"] for each in events if each["ph"] == "X"]


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_first_nan_is_named(front_end):
    output = run(front_end, offset=-1, status=1, ANYGPU_DEBUG="nan")
    assert "the first NaN comes from sqrt" in output
    assert ('of layer "root"' in output) == (front_end == "keras")


def test_the_memory_limit_and_wrong_settings():
    assert "the limit is 100 bytes" in run("arrays", "--memory-limit", "100", status=1)
    assert '3G or 768MiB, not "much"' in run("arrays", "-memory_limit=much", status=1)
    assert 'bf16, not "half"' in run("arrays", "--precision", "half", status=1)
    assert 'off or measure, not "yes"' in run("arrays", "--tuning", "yes", status=1)


def test_timing_a_step_does_not_repeat_its_updates():
    code = "import anygpu as ag; x = ag.ones(3); ag.jit(lambda x: x.__iadd__(1))(x); print(x.sum())"
    assert run_python("-c", code, env=os.environ | {"ANYGPU_DEBUG": "times"}).startswith("6.0\n")


def test_the_default_precision_applies_from_when_it_is_set():
    x = ag.asarray(np.eye(8, dtype="float32") * (1 + 2**-12))
    square, exact = ag.jit(lambda y: y @ y), ag.jit(lambda y: y @ y, precision="fp32")
    before = x @ x
    assert square(x).max() > 1
    ag.set_default_precision("bf16")
    try:
        assert ag.default_precision() == "bf16"
        assert [each.max() > 1 for each in (before, x @ x, square(x), exact(x))] == [1, 0, 0, 1]
    finally:
        ag.set_default_precision("fp32")


@pytest.mark.opencl
def test_measuring_tunes_each_new_product_once(tmp_path):
    first, second = (
        run("arrays", "--tuning", "measure", ANYGPU_CACHE_DIR=str(tmp_path)) for _ in range(2)
    )
    assert "Tuning 1 new shape" in first
    assert "Tuning" not in second
    assert first.split()[0] == second.split()[0] == "1.00048828125"


@pytest.mark.opencl
def test_a_setting_does_not_count_against_the_device(tmp_path):
    output = run("arrays", "--memory-limit=100", status=1, ANYGPU_CACHE_DIR=str(tmp_path))
    assert "the limit is 100 bytes" in output
    assert "known-answer" not in output
