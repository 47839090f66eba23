"""keras.distribution.DataParallel, on the default device and one of another kind."""

import anygpu as ag
import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers

pytestmark = pytest.mark.opencl


@pytest.fixture
def parallel():
    return keras.distribution.DataParallel(devices=["cpu:0", ag.default_device().id])


@pytest.fixture
def data(rng):
    x = rng.normal(size=(37, 4)).astype("float32")
    return x, (x[:, :1] > 0).astype("float32")


def make_model(*middle, kind=keras.Sequential, **options):
    keras.utils.set_random_seed(2)
    scaling = layers.Normalization(mean=0.1, variance=2.0)  # it holds tensors that are no variables
    model = kind(
        [keras.Input((4,)), scaling, layers.Dense(8, "tanh"), *middle, layers.Dense(1, "sigmoid")]
    )
    metrics = ["accuracy", keras.metrics.RootMeanSquaredError()]
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=metrics, **options)
    return model


def fitted(model, data):
    """The last batch is odd, and the rate changes outside the step."""
    halving = keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)
    return model.fit(
        *data, batch_size=8, epochs=3, shuffle=False, verbose=0, callbacks=[halving]
    ).history


class OwnStep(keras.Sequential):
    def train_step(self, data):
        loss, gradients = anygpu.keras.value_and_grad(
            lambda: self.compute_loss(*data, self(data[0], training=True)), self.trainable_weights
        )
        self.optimizer.apply(gradients, self.trainable_weights)
        return {"own": loss}


@pytest.mark.parametrize("kind", [keras.Sequential, OwnStep])
def test_two_devices_train_like_one(parallel, data, kind):
    alone = make_model(kind=kind)
    expected = fitted(alone, data)
    with parallel.scope():
        model = make_model(kind=kind)
        history = fitted(model, data)
    assert ag.Device("cpu").bytes_in_use > 0
    assert history.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(history[name], values, 1e-4)
    for a, b in zip(model.get_weights(), alone.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


class Noting(keras.Layer):
    """Keeps the mean and the mean square of one random number."""

    def build(self, _):
        self.seeds = keras.random.SeedGenerator(1)
        self.moments = self.add_weight((2,), "zeros", trainable=False)

    def call(self, x):
        number = keras.random.uniform((), seed=self.seeds)
        self.moments.assign(keras.ops.stack([number, number * number]))
        return x


def test_statistics_are_means_and_random_numbers_differ(parallel, data):
    noting, norm = Noting(), layers.BatchNormalization(momentum=0.0)
    with parallel.scope():
        model = make_model(norm, noting)
        features = model.layers[1](model.layers[0](data[0][:8])).numpy()
        model.train_on_batch(data[0][:8], data[1][:8])
    np.testing.assert_allclose(norm.moving_mean.numpy(), features.mean(0), atol=1e-6)
    mean, mean_square = noting.moments.numpy()
    assert mean_square - mean**2 > 1e-4


def test_what_cannot_be_shared_is_said(parallel, data):
    with parallel.scope():
        with pytest.warns(UserWarning, match="2 devices cannot share this batch evenly"):
            make_model().train_on_batch(data[0][:5], data[1][:5])
        with pytest.raises(ValueError, match="DataParallel needs a step that can be compiled"):
            make_model(run_eagerly=True).fit(*data, verbose=0)
    with (
        keras.distribution.DataParallel(devices=["cpu:0"]).scope(),
        pytest.raises(ValueError, match="set_default_device"),
    ):
        make_model().fit(*data, verbose=0)
    assert keras.distribution.list_devices("cpu") == ["cpu:0"]
