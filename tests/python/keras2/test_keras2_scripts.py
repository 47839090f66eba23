"""Whole scripts under `anygpu run`, with each version of Keras."""

import os
from pathlib import Path

import anygpu as ag
import pytest
from drawing import run_python

PACKAGES = Path(os.environ["ANYGPU_TEST_PACKAGES"])

CONVNET = """
import keras, numpy, sys
from keras.layers import BatchNormalization, Convolution2D, Dense, Dropout, Flatten
x = numpy.random.RandomState(0).randn(64, 4, 4, 4)
y = x[:, 1, 1, 1] > 0
size = (3, 3) if keras.__version__ < "2" else (3,)
layers = [Convolution2D(8, *size, input_shape=x.shape[1:]), BatchNormalization(), Dropout(0.1)]
model = keras.models.Sequential([*layers, Flatten(), Dense(1, activation="sigmoid")])
model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy")
losses = model.fit(x, y, 16, 15, verbose=0).history["loss"]
model.save(sys.argv[1])
is_same = (keras.models.load_model(sys.argv[1]).predict(x) == model.predict(x)).all()
print(keras.__version__, losses[-1] < losses[0] / 2, is_same)
"""


@pytest.fixture
def run(tmp_path):
    """Runs code with the Keras in the named folder, or else with Keras 3."""

    def run_code(folder, code, *arguments, status=0, **settings):
        folders = [Path(ag.__file__).parents[1], *([PACKAGES / folder] if folder else [])]
        inherited = {k: v for k, v in os.environ.items() if not k.endswith(("_BACKEND", "_DEVICE"))}
        settings = {"HOME": tmp_path, "KERAS_HOME": tmp_path, "ANYGPU_DEVICE": "cpu"} | settings
        settings["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        environment = inherited | {k: str(v) for k, v in settings.items() if v is not None}
        command = "-m", "anygpu", "run", "-c", code, *arguments
        return run_python(*command, status=status, env=environment)

    return run_code


@pytest.mark.parametrize(("folder", "version"), [("keras1", "1.2.2"), ("keras23", "2.3.1")])
def test_other_versions_run_over_theano(run, tmp_path, folder, version):
    output = run(folder, CONVNET, tmp_path / "model.h5", KERAS_BACKEND="theano")
    assert output.startswith(f"{version} True True\n")


def test_the_settings_files_choose_the_backend_and_the_device(run, tmp_path):
    (tmp_path / "keras.json").write_text('{"backend": "theano"}')
    (tmp_path / ".theanorc").write_text("[global]\ndevice = opencl9:9")
    code = "import keras.backend as K; print(K.backend(), flush=True); K.eval(K.ones(2) + 1)"
    output = run("keras2", code, status=1, ANYGPU_DEVICE=None)
    assert output.startswith("theano\n") and 'no device "opencl9:9"' in output


@pytest.mark.parametrize(
    ("folder", "backend", "code", "advice"),
    [
        ("keras23", "tensorflow", "import keras", "Set KERAS_BACKEND=theano"),
        ("keras2", "nothing", "import keras", "to theano or tensorflow"),
        ("keras2", "theano", "import keras, tensorflow.keras", "Set KERAS_BACKEND=tensorflow"),
    ],
)
def test_a_backend_that_cannot_work_is_explained(run, folder, backend, code, advice):
    assert advice in run(folder, code, status=1, KERAS_BACKEND=backend)


def test_keras_3_names_the_extra_only_for_old_names(run):
    code = """
import sys, keras
for line in sys.argv[1:]:
    try:
        exec(line)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        print("anygpu[keras2]" in str(getattr(error, "__notes__", "")))
"""
    old = [
        "from keras.layers.core import Dense",
        "from keras.utils import np_utils",
        "from tensorflow.keras.engine import Layer",
        "keras.backend.square",
        "keras.Sequential().fit_generator",
        "keras.Sequential().fit(nb_epoch=1)",
        "keras.optimizers.Adam(lr=0.1)",
        "keras.layers.Conv2D(1, 1, border_mode='same')",
        "{}['val_acc']",
    ]
    others = ["import nothing", "[].size", "keras.layers.Dropout(2)", "len(x=1)", "{}['a']"]
    verdicts = run(None, code, *old, *others).split()[: len(old + others)]
    assert verdicts == ["True"] * len(old) + ["False"] * len(others)


def test_one_name_is_redirected_and_its_own_keras_modules_need_no_keras():
    code = """
import importlib.util, sys
from anygpu import _front_ends, _redirects, tf1
for _ in range(2):
    _redirects.redirect("tensorflow")
_front_ends.add_modules("anygpu.tf1", {"python.keras.own": {"answer": 1}}, tf1._look_up)
from tensorflow.python.keras.own import answer
print(answer, "keras" in sys.modules, importlib.util.find_spec("theano"), flush=True)
from tensorflow.python.keras import layers
print(layers.__name__, sys.modules["keras"].backend.backend())
"""
    assert run_python("-c", code).startswith("1 False None\nkeras.layers tensorflow\n")
