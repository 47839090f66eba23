"""Times a training step of the MNIST convnet under Keras 2, over both backends, and under Keras 3.

Usage: python3 bench/keras2_step.py FOLDER, after `pip install --no-deps --target FOLDER
keras==2.2.4`. Keras 3 must be installed as usual. ANYGPU_DEVICE chooses the device.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BATCH = 128
BACKENDS = {"theano": "Keras 2 over Theano", "tensorflow": "Keras 2 over TensorFlow 1"}


def seconds_per_step(steps: int, epochs: int) -> float:
    """Trains with whichever Keras is first on the path, and returns the median over the epochs."""
    keras = importlib.import_module("keras")
    layers = keras.layers
    model = keras.models.Sequential(
        [
            layers.Conv2D(32, 3, activation="relu", input_shape=(28, 28, 1)),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(2),
            layers.Dropout(0.25),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(0.5),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adadelta(1.0), "categorical_crossentropy", metrics=["accuracy"])
    random = np.random.default_rng(0)
    images = random.random((steps * BATCH, 28, 28, 1), np.float32)
    labels = np.eye(10, dtype=np.float32)[random.integers(10, size=len(images))]

    # An epoch ends by reading its loss, so the device has finished by then.
    ends: list[float] = []
    clock = keras.callbacks.Callback()
    clock.on_epoch_end = lambda epoch, logs: ends.append(time.perf_counter())
    history = model.fit(images, labels, BATCH, epochs + 1, verbose=0, callbacks=[clock]).history
    if not np.isfinite(history["loss"]).all():
        sys.exit(f"the loss is not finite: {history['loss']}")
    return float(statistics.median(np.diff(ends))) / steps  # the first epoch compiles


def measured(options: argparse.Namespace, backend: str | None) -> float | None:
    """Runs this script in a child process: with Keras 2 over the backend, or else with Keras 3."""
    with tempfile.TemporaryDirectory() as home:  # no keras.json may change the data's layout
        settings = {"KERAS_HOME": home}
        if backend:
            folders = str(options.folder.resolve()), os.environ.get("PYTHONPATH")
            settings["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
            settings["KERAS_BACKEND"] = backend
        command = [sys.executable, "-m", "anygpu", "run", __file__, str(options.folder), "--child"]
        command += [f"--steps={options.steps}", f"--epochs={options.epochs}"]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return None
    return float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds Keras 2")
    parser.add_argument("--steps", type=int, default=200, help="steps in an epoch")
    parser.add_argument("--epochs", type=int, default=5, help="timed epochs")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(seconds_per_step(options.steps, options.epochs))
        return
    if not (options.folder / "keras/backend/theano_backend.py").is_file():
        parser.error(f"{options.folder} does not hold Keras 2")
    print(f"device: {importlib.import_module('anygpu').default_device().name}")
    times = {"Keras 3": measured(options, None)}
    times |= {name: measured(options, backend) for backend, name in BACKENDS.items()}
    for name, seconds in times.items():
        figure = f"{seconds * 1000:8.3f} ms" if seconds else "  failed"
        ratio = f"{seconds / times['Keras 3']:6.2f}x" if seconds and times["Keras 3"] else ""
        print(f"{name:26}{figure}{ratio}")
    sys.exit(None in times.values())


if __name__ == "__main__":
    main()
