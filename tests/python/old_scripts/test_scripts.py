"""Whole scripts under `anygpu run`."""

import os
import re
from pathlib import Path

import anygpu as ag
import pytest
from drawing import run_python

ROOT = Path(__file__).resolve().parents[3]
FAKE_DRIVER = Path(ag._core.__file__).resolve().parents[2] / "tests/drivers/vendors"

WHERE = """
from theano import config, function, sandbox, shared, tensor
import numpy, theano.sandbox.cuda.basic_ops
x = shared(numpy.ones(3, config.floatX))
for y in tensor.exp(x), sandbox.cuda.basic_ops.gpu_from_host(tensor.exp(x)):
    f = function([], y)
    is_plain = any(isinstance(node.op, tensor.Elemwise) for node in f.maker.fgraph.toposort())
    r = f()
    print(config.device, "cpu" if is_plain else "gpu", type(r).__name__, r.dtype, f"{r[0]:.3f}")
"""


def run(*words, status=0, **settings):
    inherited = {name: value for name, value in os.environ.items() if name != "ANYGPU_DEVICE"}
    return run_python("-m", "anygpu", "run", *words, status=status, env=inherited | settings)


def test_theanos_settings_come_from_its_file_and_its_flags(tmp_path):
    text = "[global]\r\n  floatx = float32\r\nDevice = opencl9:9\r\n[nvcc]\r\nflags = -a\r\n  -b"
    (tmp_path / "rc").write_text(text, "utf-16")
    output = run("-c", WHERE, THEANORC=str(tmp_path / "rc"), THEANO_FLAGS="device=cpu,lib.cnmem=1")
    assert output.startswith("cpu cpu ndarray float32 2.718\ncpu cpu Array float32 2.718\n")
    assert 'no device "opencl9:9"' in run("-c", WHERE, status=1, THEANORC=str(tmp_path / "rc"))


@pytest.mark.opencl
def test_theano_shows_that_it_runs_on_opencl():
    output = run("-c", WHERE, THEANO_FLAGS="mode=FAST_RUN,device=opencl0:0,floatX=float32")
    assert output.startswith("opencl0:0 gpu ndarray float32 2.718\nopencl0:0 gpu Array float32")


@pytest.mark.opencl
def test_theano_on_a_device_without_float64():
    code = """
import theano, theano.tensor as T
x, n = T.fvector(), T.lvector()
print(*theano.function([x, n], [(x * 2).sum(), n.mean() + x[0]])([1, 2], [2**40, 2]), flush=True)
wide = T.dvector("wide")
theano.function([wide], wide + 1)
"""
    fake = {"OCL_ICD_VENDORS": str(FAKE_DRIVER), "FAKE_OPENCL": "m1", "OCL_ICD_FILENAMES": ""}
    output = run("-c", code, status=1, THEANO_FLAGS="floatX=float32", **fake)
    assert output.startswith(f"6.0 {2**39 + 2}.0\n")
    assert output.count("so the cpu computes") == 1
    assert re.search("wide is float64.*floatX=float32", output)


def test_theano_leaves_the_environment_alone():
    code = """
import sys, numpy
sys.addaudithook(lambda event, names: event in ("os.putenv", "os.unsetenv") and print(names))
import theano
print(theano.config.floatX, theano.config.optimizer)
"""
    output = run("--device=cpu", "-c", code, THEANO_FLAGS="floatX='float32',optimizer=None")
    assert output == "float32 None\n"


@pytest.mark.opencl
@pytest.mark.parametrize(("visible", "kinds"), [("0", "CPU GPU"), ("-1", "CPU")])
def test_tensorflows_devices(visible, kinds):
    code = """
from tensorflow.python.client import device_lib
import tensorflow as tf
print(*(each.device_type for each in device_lib.list_local_devices()), tf.Session().device)
"""
    output = run("--device=opencl0:0", "-c", code, CUDA_VISIBLE_DEVICES=visible)
    assert output.startswith(f"{kinds} {'cpu' if kinds == 'CPU' else 'opencl0:0'}\n")


def test_only_the_script_sees_tensorflow():
    code = """
import tensorflow.compat.v1 as tf, tensorflow, tensorflow.compat.v1.train, numpy
from tensorflow.keras.layers import Dense
import keras, tensorboard.compat
from keras.src.utils import module_utils
print(tf is tensorflow, tf.keras is keras, Dense is keras.layers.Dense, numpy.float is float)
print(module_utils.tensorflow.available, tensorboard.compat.tf.__version__, flush=True)
from tensorflow.contrib import gan
"""
    output = run("--device=cpu", "-c", code, status=1)
    assert output.startswith("True True True True\nFalse stub\n")
    assert "anygpu has no tensorflow.contrib.gan; the table in its docs/tensorflow.md" in output


def test_flags():
    code = """
import tensorflow as tf
tf.app.flags.DEFINE_integer("steps", 1, "how many")
def main(argv): print(tf.app.flags.FLAGS.steps, argv[1:])
tf.app.run()
"""
    assert run("-c", code, "--steps", "7", "rest") == "7 ['rest']\n"
    assert "--steps=x" in run("-c", code, "--steps=x", status=2)


@pytest.mark.parametrize("script", ["theano/recurrent.py", "tensorflow/convnet.py"])
def test_the_examples_learn(script, tmp_path):
    output = run(
        ROOT / "examples" / script, ANYGPU_DEVICE=ag.default_device().id, TMPDIR=str(tmp_path)
    )
    assert float(re.findall(r"accuracy ([\d.]+)", output)[-1]) > 0.95
