"""Writes BACKEND.h5 when it is run with the real Keras 2.2.4, its real backend and h5py 2.

The file holds a trained model, and beside it what the model does next with `batch`.
"""

from pathlib import Path

import numpy as np


def batch():
    random = np.random.RandomState(0)
    images, words = random.randn(6, 7, 7, 2), random.randint(0, 9, (6, 4))
    return [images.astype("float32"), words], np.eye(3)[random.randint(0, 3, 6)]


def next_results(model, backend):
    inputs, labels = batch()
    results = {"predictions": model.predict(inputs), "loss": model.train_on_batch(inputs, labels)}
    results["last_kernel"] = model.layers[-1].get_weights()[0]
    # TensorFlow updates a kernel while the gradients of earlier layers still read it.
    if backend == "theano":
        results["later"] = model.predict(inputs)
    return results


def make_model(keras):
    layers = keras.layers
    images, words = keras.Input((7, 7, 2)), keras.Input((4,), dtype="int32")
    x = layers.Conv2D(3, 3, strides=2, padding="same", use_bias=False)(images)
    x = layers.Flatten()(layers.MaxPooling2D()(layers.BatchNormalization()(x)))
    y = layers.LSTM(2)(layers.Embedding(9, 2, mask_zero=True)(words))
    model = keras.Model(
        [images, words], layers.Dense(3, activation="softmax")(layers.concatenate([x, y]))
    )
    # Not Adam: in TensorFlow its read of the step count races with the increment.
    model.compile(keras.optimizers.RMSprop(0.02), "categorical_crossentropy")
    return model


if __name__ == "__main__":
    import h5py
    import keras

    path = str(Path(__file__).with_name(keras.backend.backend() + ".h5"))
    trained = make_model(keras)
    trained.fit(*batch(), epochs=3, verbose=0)
    trained.save(path)
    with h5py.File(path, "a") as file:
        file.create_group("expected").attrs.update(next_results(trained, keras.backend.backend()))
