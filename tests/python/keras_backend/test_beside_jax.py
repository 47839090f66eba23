"""Given the same weights and batches, anygpu and Keras's JAX backend agree.

Run as a script, it computes one side: test_beside_jax.py FOLDER SIDE NAME.
"""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pytest

HAS_JAX = bool(importlib.util.find_spec("jax"))
EXAMPLES = ["mnist_convnet", "cifar10_augmented", "lstm", "transformer"]
APPLICATIONS = ["ResNet50", "MobileNetV2", "EfficientNetB0"]


def make_model(keras, name):
    if name in APPLICATIONS:
        return getattr(keras.applications, name)(weights=None, input_shape=(64, 64, 3), classes=10)
    sys.path.append(str(Path(__file__).resolve().parents[3] / "examples/keras"))
    if name in ("lstm", "transformer"):
        return importlib.import_module("reviews").make_model(name)
    return importlib.import_module(name).make_model()


def run_side(folder, side, name):
    """The first side makes the weights, and the second leaves its own for the first to read."""
    import keras

    rng = np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    model = make_model(keras, name)
    for layer in model.layers:
        if type(layer).__name__.startswith(("Dropout", "Random")):
            layer.call = lambda inputs, **_: inputs  # the sides draw different numbers
        if name in APPLICATIONS and isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    x = rng.integers(256, size=(5, 8, *model.input_shape[1:]))
    y = rng.integers(max(model.output_shape[1], 2), size=(5, 8))
    weights = folder / "start.weights.h5"
    if weights.exists():
        model.load_weights(weights)
    else:
        if name in APPLICATIONS:
            model(
                x[1].astype("float32"), training=True
            )  # without statistics, all outputs are alike
        model.save_weights(weights)
    losses = (
        []
        if name in APPLICATIONS
        else [model.train_on_batch(*batch)[0] for batch in zip(x, y, strict=True)]
    )
    np.savez(folder / side, losses=losses, outputs=model.predict_on_batch(x[0]))


@pytest.mark.skipif(not HAS_JAX and "ANYGPU_TEST_NEEDS_JAX" not in os.environ, reason="needs JAX")
@pytest.mark.parametrize("name", EXAMPLES + APPLICATIONS)
def test_the_sides_agree(tmp_path, name):
    from drawing import run_python

    assert HAS_JAX, "JAX is missing; scripts/test --full installs it"
    ours = "ours", ("-m", "anygpu", "run")
    sides = [ours, ("jax", ())] if name in EXAMPLES else [("jax", ()), ours]  # files go both ways
    # On a GPU, JAX multiplies in TF32.
    settings = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    for side, launcher in sides:
        run_python(*launcher, __file__, tmp_path, side, name, env=settings)
    first, second = (np.load(tmp_path / f"{side}.npz") for side, _ in sides)
    np.testing.assert_allclose(first["losses"], second["losses"], 1e-3)
    spread = first["outputs"].std()
    assert spread > 1e-3
    np.testing.assert_allclose(first["outputs"], second["outputs"], atol=min(spread / 50, 2e-3))


if __name__ == "__main__":
    run_side(Path(sys.argv[1]), *sys.argv[2:])
