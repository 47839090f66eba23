"""keras.distribution.DataParallel, on the default device and one of another kind."""

import contextlib

import anygpu as ag
import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers, ops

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


class Counting(keras.Metric):
    def __init__(self):
        super().__init__(name="counting")
        self.total, self.samples, self.batches = (self.add_weight((), "zeros") for _ in range(3))

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.total.assign_add(ops.sum(y_pred))
        self.samples.assign_add(ops.shape(y_pred)[0])
        self.batches.assign_add(1)

    def result(self):
        return self.total + self.samples + self.batches


def assert_trains_like_one(parallel, data, middle=tuple, loss="mse", metrics=tuple):
    outcomes = []
    for scope in (contextlib.nullcontext(), parallel.scope()):
        with keras.device("cpu"), scope:
            keras.utils.set_random_seed(2)
            model = keras.Sequential(
                [keras.Input((4,)), layers.Dense(3), *middle(), layers.Dense(1)]
            )
            model.compile(keras.optimizers.SGD(0.05), loss, metrics=list(metrics()))
            weights = np.arange(16, dtype="float32") / 16
            history = model.fit(
                data[0][:16], data[1][:16], 8, sample_weight=weights, shuffle=False, verbose=0
            ).history
        outcomes.append([*model.get_weights(), *history.values()])
    for a, b in zip(*outcomes, strict=True):
        np.testing.assert_allclose(a, b, 1e-4, 1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {
            "middle": lambda: [
                layers.BatchNormalization(momentum=0.5),
                layers.ActivityRegularization(0.1),
            ]
        },
        {"middle": lambda: [layers.ReLU(), layers.Masking()], "loss": keras.losses.Huber()},
        {"loss": keras.losses.Huber(reduction="sum"), "metrics": lambda: [Counting(), "auc"]},
        {"loss": keras.losses.Huber(reduction="mean_with_sample_weight")},
        {"loss": lambda y, x: ops.sqrt(ops.mean((x - y) ** 2)) + ops.sum(x) / len(x)},
    ],
)
def test_sums_and_means_cover_the_whole_batch(parallel, data, options):
    assert_trains_like_one(parallel, data, **options)


@pytest.mark.parametrize(
    "mixing",
    [
        lambda x: x @ x.T @ x / 9,
        lambda x: ops.softmax(x, 0),
        lambda x: x[::-1],
        lambda x: x - ops.max(x),
    ],
)
def test_one_device_takes_a_step_that_mixes_samples_otherwise(parallel, data, mixing):
    with pytest.warns(UserWarning, match="one trains alone: .* needs the whole batch"):
        assert_trains_like_one(parallel, data, lambda: [layers.Lambda(mixing)])


@keras.device("cpu")
def test_an_id_out_of_range_on_one_device_stops_all(parallel):
    ids, models = np.arange(12) % 5, []
    for _ in range(2):
        keras.utils.set_random_seed(2)
        models.append(keras.Sequential([keras.Input((), dtype="int32"), layers.Embedding(5, 1)]))
        models[-1].compile("sgd", "mse")
    options = {"batch_size": 4, "shuffle": False, "verbose": 0}
    models[0].fit(np.r_[ids[:4], ids], np.r_[ids[:4], ids], **options)
    with parallel.scope():
        with pytest.raises(IndexError, match="900"):
            models[1].fit(np.where(np.arange(12) == 7, 900, ids), ids, **options)
        models[1].fit(ids, ids, **options)
    np.testing.assert_allclose(*(each.get_weights()[0] for each in models), atol=1e-6)
