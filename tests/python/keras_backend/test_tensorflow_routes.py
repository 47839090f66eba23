"""Who gets which TensorFlow under `anygpu run`. A small package stands in for the real one."""

import os
import subprocess
import sys

import pytest

FILES = {
    "tensorflow/__init__.py": """
from types import SimpleNamespace as Names
__version__, hidden = "2.22.0", []
config = Names(set_visible_devices=lambda devices, kind: hidden.append(kind))
compat = Names(v1=Names(placeholder=print))""",
    **{
        f"{name}.py": "def get():\n import tensorflow\n return tensorflow"
        for name in ("new", "old")
    },
    "new-1.dist-info/METADATA": "Name: new\nRequires-Dist: tensorflow-text>=2.20; extra == 'text'",
    "old-1.dist-info/METADATA": "Name: old\nRequires-Dist: tensorflow (<2,>=1.8)",
}


@pytest.fixture
def run(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    folders = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])

    def last_line(code, *flags):
        command = [sys.executable, "-m", "anygpu", "run", *flags, "-c", code]
        options = {"env": os.environ | {"PYTHONPATH": folders}, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        return (done.stderr if done.returncode else done.stdout).splitlines()[-1]

    return last_line


def test_a_script_and_its_old_libraries_get_version_1(run):
    assert run("import old, tensorflow; print(old.get().__version__)") == "1.14.0"


@pytest.mark.parametrize("first", ["", "import tensorflow;"])
def test_a_library_for_version_2_finds_none(run, first):
    assert run(first + "import new; new.get()").startswith("ModuleNotFoundError: new wants")


def test_importing_version_1_does_not_change_keras(run):
    code = "import tensorflow, keras; print(type(keras.layers.RandomFlip()([[[1.]]])).__module__)"
    assert run(code) == "anygpu.keras.backend.tensor"


def test_the_flag_gives_the_real_one_without_gpus(run):
    assert run("import new; print(new.get().hidden)", "--tensorflow", "2") == "['GPU']"


@pytest.mark.parametrize(
    "code",
    [
        "import keras; keras.layers.TextVectorization()",
        "import tensorflow as tf; tf.RaggedTensor",
        "import tensorflow as tf; tf.constant(1).numpy()",
        "import tensorflow as tf; list(tf.data.Dataset.range(3))",
    ],
)
def test_a_script_for_version_2_is_told_the_flag(run, code):
    assert "anygpu run --tensorflow 2" in run(code)


def test_a_script_with_a_session_is_not(run):
    assert "--tensorflow" not in run("import tensorflow as tf; tf.Session(); tf.RaggedTensor")


@pytest.mark.parametrize("name", ["placeholder", "contrib"])
def test_a_script_for_version_1_is_told_to_leave_it_out(run, name):
    assert "leave out" in run(f"import tensorflow; tensorflow.{name}", "--tensorflow", "2")
