import anygpu as ag
import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers, ops


@pytest.fixture
def data(rng):
    x = rng.normal(size=(70, 5, 4)).astype("float32")
    return x, (x[:, 0, :1] > 0).astype("float32")


def make_model(optimizer="adam", **options):
    model = keras.Sequential(
        [
            keras.Input((5, 4)),
            layers.Conv1D(8, 2, use_bias=False),
            layers.BatchNormalization(momentum=0.5),
            layers.Dropout(0.1, seed=1),
            layers.GRU(8, go_backwards=True),
            layers.Dense(1, "sigmoid", dtype="float32"),
        ]
    )
    model.compile(optimizer, "binary_crossentropy", metrics=["accuracy"], **options)
    return model


def assert_same_weights(first, second):
    for a, b in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5)


@pytest.mark.parametrize(
    "policy",
    [pytest.param("float32", marks=pytest.mark.sampled), "mixed_float16", "mixed_bfloat16"],
)
def test_it_learns(data, policy):
    keras.config.set_dtype_policy(policy)
    model = make_model(keras.optimizers.Adam(0.03))
    history = model.fit(*data, batch_size=35, epochs=30, validation_data=data, verbose=0).history
    assert history["val_accuracy"][-1] > 0.95
    assert np.mean((model.predict(data[0], 35, verbose=0) > 0.5) == data[1]) > 0.95


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {"steps_per_execution": 2}])
def test_every_way_of_running_gives_the_same_weights(data, options):
    def optimizer():
        inner = keras.optimizers.SGD(0.1, 0.9, gradient_accumulation_steps=2, use_ema=True)
        return keras.optimizers.LossScaleOptimizer(inner, dynamic_growth_steps=3)

    compiled, other = make_model(optimizer()), make_model(optimizer(), **options)
    other.set_weights(compiled.get_weights())
    for model in (compiled, other):
        model.fit(*data, epochs=2, shuffle=False, sample_weight=np.arange(70) / 70, verbose=0)
    assert_same_weights(compiled, other)
    assert float(compiled.optimizer.dynamic_scale) == 4 * 2**15


def test_a_custom_step_with_state_that_the_model_does_not_hold():
    calls, optimizer = keras.Variable(0, dtype="int32"), keras.optimizers.SGD(0.25, momentum=1e-9)

    class Line(keras.Sequential):
        def train_step(self, data):
            x, y = data
            loss, gradients = anygpu.keras.value_and_grad(
                lambda: ops.mean((self(x) - y) ** 2), self.trainable_weights
            )
            optimizer.apply(gradients, self.trainable_weights)
            ops.scan(lambda carry, row: (carry, calls.assign_add(1)), 0, x)
            return {"error": loss}

    model = Line([keras.Input((1,)), layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    model.compile()
    history = model.fit(np.ones((4, 1)), np.full((4, 1), 8), epochs=3, verbose=0).history
    assert (history["error"], int(calls), int(optimizer.iterations)) == ([64, 16, 4], 12, 3)


def test_callbacks_see_every_batch_of_any_source(data):
    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 7

        def __getitem__(self, index):
            return tuple(each[index::7] for each in data)

    model, seen = make_model(), []
    callback = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: seen.append(step)
    )
    for source in (Batches(), (Batches()[i] for i in range(7))):
        model.fit(source, steps_per_epoch=7, shuffle=False, callbacks=[callback], verbose=0)
    assert seen == [*range(7)] * 2


def test_an_endless_dataset_is_not_read_past_the_end_of_an_epoch(data):
    events = []

    class Endless(keras.utils.PyDataset):
        num_batches = None

        def __getitem__(self, index):
            events.append(index)
            return data[0][:4], data[1][:4]

        def on_epoch_end(self):
            events.append("end")

    make_model().fit(Endless(), steps_per_epoch=3, epochs=2, verbose=0)
    assert events[-8:] == [0, 1, 2, "end", 3, 4, 5, "end"]


def test_masked_steps_do_not_count():
    model = keras.Sequential(
        [layers.Embedding(9, 3, mask_zero=True), layers.Bidirectional(layers.LSTM(2))]
    )
    padded, plain = (
        model.predict(np.array([words]), verbose=0) for words in ([0, 3, 0, 4, 0], [3, 4])
    )
    np.testing.assert_allclose(padded, plain, atol=1e-6)


def test_a_saved_model_trains_on_as_before(data, tmp_path):
    model = make_model()
    model.layers[2].rate = 0.0
    model.fit(*data, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.train_on_batch(*data)
    assert_same_weights(model, loaded)


def test_memory_stays_flat(data):
    model, used = make_model(), []
    for _ in range(3):
        model.fit(*data, batch_size=1, epochs=5, verbose=0)
        used.append(ag.default_device().bytes_in_use)
    assert used[2] <= used[1]


def test_a_model_that_branches_on_a_value_runs_eagerly():
    class Picky(keras.Model):
        def call(self, x):
            return x if ops.sum(x) > 0 else -x

    with pytest.warns(UserWarning, match="runs eagerly"):
        assert Picky().predict(np.array([[1.0], [-2]]), 1, verbose=0).tolist() == [[1], [2]]
