"""One model on one backend, for keras_fit.py. It prints its figures as a line of JSON."""

import importlib
import json
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from device_lock import DeviceLock

EXAMPLES = Path(__file__).resolve().parents[1] / "examples/keras"
TIMED_EPOCHS = 3


def example(script: str, *arguments: str) -> Any:
    return runpy.run_path(str(EXAMPLES / script))["make_model"](*arguments)


def resnet50() -> Any:
    keras = importlib.import_module("keras")
    model = keras.applications.ResNet50(weights=None)
    optimizer = keras.optimizers.SGD(1e-3, momentum=0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


@dataclass(frozen=True)
class Workload:
    make_model: Callable[[], Any]
    batch: int
    steps: int
    sample_shape: tuple[int, ...]
    dtype: str
    classes: int

    def data(self) -> tuple[Any, Any]:
        """Returns samples and labels in host memory. No token is 0, which would be masked."""
        random = np.random.default_rng(0)
        count = self.batch * self.steps
        end = 10_000 if self.dtype == "int32" else 256
        samples = random.integers(1, end, (count, *self.sample_shape), np.int16)
        return samples.astype(self.dtype), random.integers(0, self.classes, count, np.int32)


MODELS = {
    "convnet": Workload(lambda: example("mnist_convnet.py"), 128, 200, (28, 28), "uint8", 10),
    "resnet50": Workload(resnet50, 64, 16, (224, 224, 3), "float32", 1000),
    "transformer": Workload(
        lambda: example("reviews.py", "transformer"), 64, 80, (200,), "int32", 2
    ),
    "lstm": Workload(lambda: example("reviews.py", "lstm"), 64, 16, (200,), "int32", 2),
}


def switch_to(backend: str) -> str:
    """Selects a Keras backend, and returns the name of its device."""
    if backend == "anygpu":
        importlib.import_module("anygpu.keras")
        return str(importlib.import_module("anygpu").default_device().name)
    os.environ["KERAS_BACKEND"] = backend
    library = importlib.import_module(backend)
    if backend == "jax":
        return str(library.devices("gpu")[0].device_kind)
    library.backends.cudnn.benchmark = True
    library.backends.cudnn.allow_tf32 = False
    return str(library.cuda.get_device_name())


def main(name: str, backend: str, policy: str, folder: str) -> None:
    workload = MODELS[name]
    lock = DeviceLock(Path(folder))
    with lock.shared():
        device = switch_to(backend)
        importlib.import_module("keras").config.set_dtype_policy(policy)
        model, data = workload.make_model(), workload.data()
        two_batches = [each[: 2 * workload.batch] for each in data]
        model.fit(*two_batches, batch_size=workload.batch, verbose=0)

    def epoch() -> tuple[float, float]:
        start = time.perf_counter()
        history = model.fit(*data, batch_size=workload.batch, verbose=0).history
        return time.perf_counter() - start, history["loss"][-1]

    with lock.exclusive():
        times, losses = zip(*(epoch() for _ in range(TIMED_EPOCHS)), strict=True)
    print(json.dumps({"device": device, "seconds": statistics.median(times), "loss": losses[-1]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
