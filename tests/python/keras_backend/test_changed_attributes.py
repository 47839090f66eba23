"""A compiled step sees what has changed since it was traced."""

import keras
import numpy as np
import pytest
from keras import layers

pytestmark = [
    pytest.mark.filterwarnings("ignore:A layer's `trainable` state has changed"),
    pytest.mark.filterwarnings("ignore:The model does not have any trainable weights"),
]

X = np.linspace(-1, 2, 16, dtype="float32").reshape(8, 2)


class Scaling(keras.Layer):
    def __init__(self):
        super().__init__()
        self.factor, self.terms, self.table, self.traces = 1.0, [0.0], np.ones(2, "float32"), 0

    def call(self, x):
        self.traces += 1
        return x * self.factor * self.table + self.terms[0]


def make_model(*parts, **options):
    model = keras.Sequential([keras.Input((2,)), *parts])
    model.compile("sgd", "mse", **options)
    return model


def changed_by(train, model):
    before = model.get_weights()
    train()
    return [bool(np.any(a != b)) for a, b in zip(before, model.get_weights(), strict=True)]


@pytest.mark.parametrize("compiles_again", [False, True])
def test_frozen_layers_and_variables_stay(compiles_again):
    model = make_model(layers.Dense(2), layers.BatchNormalization(), layers.Dense(2))

    def fit():
        if compiles_again:
            model.compile("sgd", "mse")
        model.fit(X, X + 1, verbose=0)

    fit()
    model.layers[1].trainable = model.layers[2].bias.trainable = False
    assert changed_by(fit, model) == [True] * 2 + [False] * 4 + [True, False]
    model.layers[1].trainable = model.layers[2].bias.trainable = True
    assert all(changed_by(fit, model)[2:])


def test_thawing_what_the_optimizer_has_never_seen_is_an_error():
    model = make_model(layers.Dense(2, trainable=False), layers.Dense(2))
    model.fit(X, X, verbose=0)
    model.trainable = True
    with pytest.raises(ValueError, match="Unknown variable"):
        model.fit(X, X, verbose=0)


def test_a_gan_that_switches_its_critic_on_and_off_is_traced_once_for_each():
    counter = Scaling()
    critic = make_model(counter, layers.Dense(2))
    critic.trainable = False
    gan = make_model(layers.Dense(2), critic)
    counts = []
    for _ in range(3):
        critic.trainable = True
        assert changed_by(lambda: critic.train_on_batch(X, X), gan) == [False, False, True, True]
        critic.trainable = False
        assert changed_by(lambda: gan.train_on_batch(X, X), gan) == [True, True, False, False]
        counts.append(counter.traces)
    assert counts[0] == counts[2]


def test_numbers_lists_and_arrays_of_a_layer():
    scaling = Scaling()
    model = make_model(scaling)
    model.predict_on_batch(X)
    scaling.factor = 2.0
    np.testing.assert_allclose(model.predict_on_batch(X), 2 * X)
    scaling.terms[0] = 1.0
    np.testing.assert_allclose(model.predict_on_batch(X), 2 * X + 1)
    scaling.table[:] = 3
    np.testing.assert_allclose(model.predict_on_batch(X), 6 * X + 1, atol=1e-6)
    traces, scaling.unread, scaling.factor = scaling.traces, 5, float("2")
    model.predict_on_batch(X)
    assert scaling.traces == traces


def test_a_callback_changes_a_loss_between_epochs():
    class Weighted(keras.Loss):
        weight = 1

        def call(self, y_true, y_pred):
            return y_true * self.weight

    model, loss = make_model(layers.Dense(2)), Weighted()
    model.compile("sgd", loss)
    raising = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda i, _: setattr(loss, "weight", i + 2)
    )
    history = model.fit(X, X * 0 + 1, epochs=3, verbose=0, callbacks=[raising]).history
    assert history["loss"] == [1, 2, 3]


def test_a_callback_changes_a_layer_between_batches():
    scaling = Scaling()
    doubling = keras.callbacks.LambdaCallback(
        on_predict_batch_begin=lambda step, logs: setattr(scaling, "factor", 2.0**step)
    )
    outputs = make_model(scaling).predict(np.ones((3, 2)), 1, verbose=0, callbacks=[doubling])
    assert outputs[:, 0].tolist() == [1, 2, 4]


def test_a_normalization_that_is_adapted_again():
    normalization = layers.Normalization()
    normalization.adapt(X)
    model = make_model(normalization)
    first = model.predict(X, verbose=0)
    normalization.adapt(X + 5)
    np.testing.assert_allclose(model.predict(X + 5, verbose=0), first, atol=1e-5)


def test_without_jit_compile_the_users_code_runs_for_every_batch():
    numbers = iter(range(100))
    model = make_model(layers.Lambda(lambda x: x * 0 + next(numbers)), jit_compile=False)
    assert len(set(model.predict(X, batch_size=1, verbose=0)[:, 0])) == len(X)
