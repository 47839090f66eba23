"""Keras 2.2.4 over both backends."""

import base64
import json
import marshal
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from record_keras2 import batch, make_model, next_results

HERE = Path(__file__).parent


def test_a_file_of_the_real_keras_trains_on_as_it_does_there(keras):
    path = str(HERE / f"{keras.backend.backend()}.h5")
    results = next_results(keras.models.load_model(path), keras.backend.backend())
    with h5py.File(path) as file:
        for name, result in results.items():
            np.testing.assert_allclose(result, file["expected"].attrs[name], rtol=2e-4, atol=1e-5)


def test_weights_from_the_other_backend_give_the_same_predictions(keras):
    path = str(HERE / ("theano.h5" if keras.backend.backend() == "tensorflow" else "tensorflow.h5"))
    model = make_model(keras)
    model.load_weights(path)
    with h5py.File(path) as file:
        expected = file["expected"].attrs["predictions"]
    np.testing.assert_allclose(model.predict(batch()[0]), expected, rtol=2e-4)


def test_a_model_survives_every_format(keras, tmp_path):
    layers, x = keras.layers, np.ones((2, 3))
    dense = layers.Dense(np.int64(2), bias_initializer=keras.initializers.Constant(np.ones(2)))
    model = keras.Sequential([layers.Lambda(lambda y: 2 * y, (3,), input_shape=(3,)), dense])
    model.save(path := str(tmp_path / "model.h5"))
    with h5py.File(path) as file:
        assert file["model_weights"].attrs["layer_names"].dtype.kind == "S"  # as h5py 2 wrote it
    from_yaml = keras.models.model_from_yaml(model.to_yaml())
    from_yaml.load_weights(path)
    for copy in keras.models.load_model(path), from_yaml, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(x), model.predict(x))


def test_another_pythons_bytecode_is_refused(keras):
    model = keras.Sequential([keras.layers.Lambda(lambda x: x, (2,), input_shape=(2,))])
    description = json.loads(model.to_json())
    unstamped = base64.b64encode(marshal.dumps((lambda x: x).__code__)).decode()
    description["config"]["layers"][0]["config"]["function"][0] = unstamped
    with pytest.raises(NotImplementedError, match="call load_weights"):
        keras.models.model_from_json(json.dumps(description))


def test_fit_learns_with_dropout_and_callbacks(keras, rng, tmp_path):
    layers, x = keras.layers, rng.normal(size=(256, 4))
    np.random.seed(0)
    model = keras.Sequential(
        [
            layers.Dense(16, activation="relu", input_dim=4),
            layers.Dropout(0.2),
            layers.Dense(2, activation="softmax"),
        ]
    )
    model.compile("adadelta", "sparse_categorical_crossentropy", ["accuracy"])
    best = keras.callbacks.ModelCheckpoint(str(tmp_path / "best.h5"), save_best_only=True)
    callbacks = [best, keras.callbacks.CSVLogger(str(tmp_path / "log.csv"))]
    logs = model.fit(x, x[:, 0] > 0, 8, 12, 0, callbacks, validation_split=0.25).history
    assert json.loads(json.dumps(logs))["val_acc"][-1] > 0.85
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 13
    restored = keras.models.load_model(best.filepath)
    assert restored.evaluate(x[192:], x[192:, 0] > 0, verbose=0)[0] == pytest.approx(
        best.best, 1e-4
    )


def test_dropout_follows_the_learning_phase(keras):
    x = keras.Input((1000,))
    run = keras.backend.function(
        [x, keras.backend.learning_phase()], [keras.layers.Dropout(0.5)(x)]
    )
    ones = np.ones((1, 1000))
    [first], [second], [off] = run([ones, 1]), run([ones, 1]), run([ones, 0])
    assert set(first.flat) == {0, 2} and (first != second).any() and (off == 1).all()


def test_images_are_augmented(keras, rng):
    source = keras.preprocessing.image.ImageDataGenerator(rotation_range=20, rescale=0.5)
    batches = source.flow(rng.random((8, 6, 6, 1)), np.arange(8), batch_size=4)
    model = keras.Sequential([keras.layers.GlobalMaxPooling2D(input_shape=(6, 6, 1))])
    brightest = model.predict_generator(batches)
    assert brightest.shape == (8, 1) and 0.3 < brightest.min() <= brightest.max() <= 0.5


def test_texts_of_different_lengths_are_loaded(keras, monkeypatch, tmp_path):
    texts, labels = np.array([[5, 6], [7]], object), np.arange(2)
    np.savez(tmp_path / "imdb", x_train=texts, y_train=labels, x_test=texts, y_test=labels)
    monkeypatch.setattr(keras.datasets.imdb, "get_file", lambda *_, **__: tmp_path / "imdb.npz")
    (train, _), _ = keras.datasets.imdb.load_data(num_words=99)
    assert sorted(train) == [[1, 8, 9], [1, 10]]


def test_logs_are_the_same_whether_or_not_a_callback_watches_each_batch(keras):
    x, seen = np.linspace(0, 1, 40).reshape(20, 2), []

    def history(*callbacks):
        layer = keras.layers.Dense(1, kernel_initializer="ones", input_shape=(2,))
        model = keras.models.Sequential([layer])
        model.compile("sgd", "mse", metrics=["mae"])
        options = {"callbacks": list(callbacks), "shuffle": False, "validation_split": 0.2}
        return model.fit(x, x[:, 0], 3, 2, **options).history

    watch = keras.callbacks.LambdaCallback(on_batch_end=lambda _, logs: seen.append(logs["loss"]))
    assert history() == history(watch)
    assert len(seen) == 12
    assert all(isinstance(each, np.ndarray | np.generic) for each in seen)
