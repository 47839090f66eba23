"""tf.keras, with the spellings of TensorFlow 1.14."""

import importlib

import numpy as np
import pytest


def test_it_is_keras_by_every_name(tf):
    assert tf.keras is importlib.import_module("keras")
    for root in "tensorflow", "tensorflow.python", "tensorflow.compat.v1":
        assert importlib.import_module(f"{root}.keras.layers").Dense is tf.keras.layers.Dense


def test_a_layer_takes_a_graphs_tensor(tf):
    x, layer = tf.placeholder("float32", [None, 2]), tf.keras.layers.Dense(1, None, True, "ones")
    y = layer(x)
    with tf.Session() as session:
        session.run(tf.variables_initializer(layer.trainable_variables))
        assert session.run(y, {x: [[1, 2]]}).tolist() == [[3]]


def test_a_convolutions_third_argument_is_its_stride(tf):
    layer = tf.keras.layers.Conv2D(8, 3, 2, "same")
    assert (layer.kernel_size, layer.strides, layer.padding) == ((3, 3), (2, 2), "same")


def test_a_model_with_tensorflows_types_can_be_saved(tf):
    words = tf.keras.Input((2,), dtype=tf.int32)
    model = tf.keras.Model(words, tf.keras.layers.Embedding(3, 2, dtype=tf.float32)(words))
    assert tf.keras.models.model_from_json(model.to_json()).input.dtype == tf.int32


def test_the_rate_has_two_names(tf):
    adam = tf.keras.optimizers.Adam
    assert tf.keras.backend.get_value(adam(learning_rate=0.25).learning_rate) == 0.25
    with pytest.raises(ValueError, match="give only one"):
        adam(lr=1, learning_rate=1)


def test_a_layers_output_shape_is_inferred(tf):
    class Twice(tf.keras.layers.Layer):
        def call(self, x):
            return tf.concat([x, x], 1)

    model = tf.keras.Sequential(
        [Twice(input_shape=(2,)), tf.keras.layers.Dense(1, None, 0, "ones")]
    )
    assert model.predict(np.array([[1, 2]])).tolist() == [[6]]


def test_a_loss_takes_logits(tf, tmp_path):
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    logits, labels = np.log([[1, 3], [4, 1]], dtype="float32"), np.array([1, 1])
    expected = -np.log([0.75, 0.2])
    weighted = tf.keras.backend.eval(loss(labels, logits, sample_weight=[2, 0]))
    assert weighted == pytest.approx(expected[0])
    model = tf.keras.Sequential([tf.keras.layers.Activation("linear", input_shape=(2,))])
    model.compile("sgd", loss, ["accuracy"])
    model.save(path := str(tmp_path / "model.h5"))
    for each in model, tf.keras.models.load_model(path):
        assert each.evaluate(logits, labels, verbose=0)[0] == pytest.approx(expected.mean())
    assert model.evaluate(logits, labels, verbose=0)[1] == 0.5


@pytest.mark.parametrize("is_dataset", [False, True])
def test_fit_takes_a_source_of_batches(tf, is_dataset):
    x, y = np.ones((4, 1), "float32"), np.full((4, 1), 3, "float32")
    dataset = tf.data.Dataset.from_tensor_slices((x, y)).repeat().batch(2)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_dim=1)])
    model.compile(tf.train.GradientDescentOptimizer(0.1), "mse")
    model.fit(dataset if is_dataset else iter(lambda: (x, y), None), steps_per_epoch=30, verbose=0)
    np.testing.assert_allclose(model.predict(x), y, 1e-3)
