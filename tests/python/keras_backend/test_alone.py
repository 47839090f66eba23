"""What Keras needs TensorFlow for with other backends, and the switch itself."""

import importlib.util
import os

import keras
import numpy as np
import pytest
from drawing import run_python
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

CHILD = "import keras; print(keras.backend.backend())"
SCRIPT = f"""
import os, subprocess, sys
os.environ["KERAS_BACKEND"] = "jax"
class NoOtherFramework:
    def find_spec(name, *_):
        if name in ("tensorflow", "jax", "torch"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoOtherFramework)
import keras
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(keras.ops.ones((4, 2)), keras.ops.ones(4), verbose=0)
print(keras.backend.backend(), os.environ["KERAS_BACKEND"], flush=True)
subprocess.run([sys.executable, "-c", {CHILD!r}], check=True)
"""


def test_run_needs_no_other_framework_and_reaches_children():
    assert run_python("-m", "anygpu", "run", "-c", SCRIPT).startswith("anygpu jax\nanygpu\n")


@pytest.mark.parametrize(
    ("version", "code", "message"),
    [
        ("3.9.0", "import anygpu.keras, keras", "this is 3.9"),
        ("3.16.0", "import keras, anygpu.keras", "before keras"),
    ],
)
def test_a_keras_that_cannot_be_used(tmp_path, version, code, message):
    (tmp_path / "keras/src").mkdir(parents=True)
    (tmp_path / "keras/__init__.py").touch()
    (tmp_path / "keras/src/version.py").write_text(f'__version__ = "{version}"')
    assert message in run_python("-c", code, status=1, cwd=tmp_path)


def test_tensorboard_reads_the_callbacks_files(tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, name="only")])
    model.compile("sgd", "mse")
    callback = keras.callbacks.TensorBoard(
        tmp_path, histogram_freq=1, write_images=True, update_freq=2
    )
    data = np.ones((3, 3)), np.ones((3, 2))
    history = model.fit(*data, 1, 3, 0, [callback], validation_data=data).history
    train, validation = (
        EventAccumulator(os.fspath(tmp_path / each), {"histograms": 0}).Reload()
        for each in ("train", "validation")
    )
    assert [each.value for each in train.Scalars("epoch_loss")] == pytest.approx(history["loss"])
    assert [each.value for each in validation.Scalars("epoch_loss")] == pytest.approx(
        history["val_loss"]
    )
    assert [each.step for each in train.Scalars("batch_loss")] == [2, 4, 6, 8]
    kernel = model.weights[0]
    assert train.Histograms(f"{kernel.path}/histogram")[-1].histogram_value.sum == pytest.approx(
        kernel.numpy().sum(), abs=1e-6
    )
    assert train.Images(f"{kernel.path}/image/0")[0].width == 3
    assert b'"only"' in train.Tensors("keras")[0].tensor_proto.string_val[0]


def test_a_condition_holds_for_the_writer_that_is_entered_before_it(tmp_path):
    summary = keras.callbacks.TensorBoard(tmp_path).summary
    writer = summary.create_file_writer(os.fspath(tmp_path))
    for step in range(4):
        default, condition = writer.as_default(), summary.record_if(lambda step=step: step % 2)
        with default, condition:
            summary.scalar("odd", 1.0, step)
    writer.close()
    events = EventAccumulator(os.fspath(tmp_path)).Reload()
    assert [each.step for each in events.Scalars("odd")] == [1, 3]


def test_tensorboard_gets_printable_names(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, name="caf\udce9\x1b[2J")])
    model.compile("sgd", "mse")
    callback = keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)
    model.fit(np.ones((1, 1)), np.ones(1), verbose=0, callbacks=[callback])
    tags = EventAccumulator(os.fspath(tmp_path / "train")).Reload().Tags()["histograms"]
    assert tags and all(r"caf\xe9\x1b[2J" in tag for tag in tags)


@pytest.mark.skipif(
    bool(importlib.util.find_spec("tensorflow")), reason="Keras then uses TensorFlow"
)
def test_images_from_folders(tmp_path):
    for number in range(20):
        folder = tmp_path / ["dark", "light"][number % 2]
        folder.mkdir(exist_ok=True)
        Image.new("RGB", (9, 7), (200 * (number % 2) + number,) * 3).save(folder / f"{number}.png")
    train, test = keras.utils.image_dataset_from_directory(
        tmp_path, image_size=4, batch_size=4, validation_split=0.2, subset="both", seed=1
    )
    assert (train.class_names, len(train), len(test)) == (["dark", "light"], 4, 1)

    def shades(batches):
        return [int(image[0, 0, 0]) for images, _ in batches for image in images.numpy()]

    first, second = shades(train), shades(train)
    assert first != second
    assert sorted(first) == sorted(second) == sorted(shades(train.take(1)) + shades(train.skip(1)))
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(2, "softmax")])
    model.compile(
        keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    scaled = [each.map(lambda x, y: (x / 100 - 1, y)).cache().prefetch(2) for each in (train, test)]
    model.fit(scaled[0], epochs=3, verbose=0)
    assert model.evaluate(scaled[1], verbose=0)[1] == 1
    (folder / "1.png").write_text("no image")
    with pytest.raises(ValueError, match=r"1\.png"):
        shades([*train, *test])


def test_the_switch_leaves_the_environment_alone():
    """A change at the wrong moment aborts PoCL."""
    code = (
        "import sys; sys.addaudithook(lambda e, a: e.endswith('env') and print(e, a[0]))\n"
        "import anygpu.keras, keras"
    )
    assert "KERAS" not in run_python("-c", code)
