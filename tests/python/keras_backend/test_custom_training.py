"""Custom training: gradients of inputs, loops, remat, and models without call."""

from collections import OrderedDict

import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers, ops

X = np.random.default_rng(0).normal(size=(4, 5, 3)).astype("float32")


def scale(weight=1.0):
    return layers.Dense(1, use_bias=False, kernel_initializer=keras.initializers.Constant(weight))


def test_the_gradient_of_an_input_and_of_a_weight():
    layer, x = scale(3), ops.convert_to_tensor([[2.0]])
    layer.build(x.shape)
    _, slopes = anygpu.keras.value_and_grad(lambda: layer(x) ** 2, [x, layer.kernel, x])
    assert [each.item() for each in slopes] == [36, 24, 36]
    assert np.asarray(x).tolist() == [[2]]
    with pytest.raises(TypeError, match="convert_to_tensor"):
        anygpu.keras.value_and_grad(lambda: layer(x), [np.ones(1)])


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_a_gradient_penalty_in_a_model_without_call(run_eagerly):
    class Critic(keras.Model):
        def __init__(self):
            super().__init__()
            self.net, self.mean = (
                keras.Sequential([keras.Input([1]), scale()]),
                keras.metrics.Mean(),
            )

        def train_step(self, x):
            def penalty():
                return anygpu.keras.value_and_grad(lambda: self.net(x) ** 2, [x])[1][0]

            loss, slopes = anygpu.keras.value_and_grad(penalty, self.trainable_weights)
            self.optimizer.apply(slopes, self.trainable_weights)
            self.mean.update_state(loss)
            return {"mean": self.mean.result()}

    model = Critic()
    model.compile(keras.optimizers.SGD(0.1), run_eagerly=run_eagerly)
    assert model.fit(np.float32([[2]]), verbose=0).history == {"mean": [4]}
    np.testing.assert_allclose(model.net.get_weights(), [[[1 - 0.1 * 8]]], 1e-6)


def test_a_while_loop_is_trained_through():
    def halved(x):
        return ops.while_loop(lambda v: ops.max(v) > 1, lambda v: v / 2, x)

    model = keras.Sequential([keras.Input([1]), scale(), layers.Lambda(halved, output_shape=(1,))])
    model.compile(keras.optimizers.SGD(1.0), lambda _, y: y)
    with pytest.warns(UserWarning, match="while_loop"):
        model.train_on_batch(np.float32([[3]]), np.float32([[0]]))
    assert model.get_weights()[0].item() == 1 - 3 / 4


def trained(make_layers):
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input(X.shape[1:]), *make_layers(), layers.Flatten(), scale()])
    model.compile("sgd", "mse")
    model.fit(X, X[:, 0, 0], epochs=2, shuffle=False, verbose=0)
    return model.get_weights()


def test_remat_changes_no_result():
    def make():
        return (
            layers.LSTM(2, return_sequences=True),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
        )

    def rematerialized():
        with keras.RematScope(mode="full"):
            return make()

    for found, expected in zip(trained(rematerialized), trained(make), strict=True):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-6)


def test_remat_recomputes(monkeypatch):
    calls, checkpoint = [], anygpu.checkpoint
    monkeypatch.setattr(anygpu, "checkpoint", lambda f: calls.append(f) or checkpoint(f))
    np.testing.assert_allclose(keras.remat(ops.sin)(X), np.sin(X), 1e-5)
    assert len(calls) == 1


def test_vectorized_map_draws_anew_for_each_row():
    seed = keras.random.SeedGenerator(0)
    rows = ops.vectorized_map(lambda x: x + keras.random.normal((), seed=seed), ops.zeros(4))
    assert len(set(rows.tolist())) == 4


def test_columns_are_matched_by_name():
    inputs = {name: keras.Input([1], name=name) for name in "ab"}
    model = keras.Model(inputs, inputs["a"] - inputs["b"])
    columns = OrderedDict(b=np.float32([[1]]), a=np.float32([[3]]))
    assert model.predict_on_batch(columns).item() == 2
    assert model(columns).item() == 2


@pytest.mark.parametrize("nest", [lambda x: x, lambda x: {"row": x}])
def test_an_unused_column_does_not_shift_the_others(nest):
    inputs = {name: keras.Input([1], name=name) for name in "ac"}
    model = keras.Model(nest(inputs), inputs["a"] - inputs["c"])
    columns = nest({"c": np.float32([[1]]), "b": np.float32([[50]]), "a": np.float32([[3]])})
    for call in model, model.predict_on_batch:
        with pytest.warns(UserWarning, match="structure"):
            assert call(columns).item() == 2


def test_strings_beside_numbers():
    class Length(keras.Layer):
        def call(self, texts):
            return ops.convert_to_tensor(np.char.str_len(texts.astype(str)), "float32")

        def compute_output_spec(self, texts):
            return keras.KerasTensor(texts.shape)

    length = Length()
    length._convert_input_args, length._allow_non_tensor_positional_args = False, True
    inputs = {"n": keras.Input([1], name="n"), "s": keras.Input([1], dtype="string", name="s")}
    model = keras.Model(inputs, inputs["n"] + length(inputs["s"]))
    batch = {"n": np.float32([1, 2]), "s": np.array(["abc", ""], object)}
    assert model.predict_on_batch(batch).tolist() == [[4], [2]]
