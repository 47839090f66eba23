"""A source may refill one buffer for every batch."""

import time

import keras
import numpy as np
import pytest

COUNT = 12


class Refilling(keras.utils.PyDataset):
    def __init__(self, **options):
        super().__init__(**options)
        self.batch = {"a": np.zeros((1, 1), "float32"), "b": np.zeros((1, 1), "float32")}
        self.asked = []

    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        self.asked.append(index)
        self.batch["a"][:] = index
        time.sleep(0.001)  # other workers run meanwhile
        self.batch["b"][:] = 100 * index
        return self.batch, self.batch["a"]


def make_model(steps=1):
    inputs = {name: keras.Input((1,), name=name) for name in "ab"}
    model = keras.Model(inputs, inputs["a"] + inputs["b"])
    model.compile(loss="mae", steps_per_execution=steps)
    return model


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(
    "source", [Refilling, lambda: Refilling(workers=3), lambda: iter(Refilling())]
)
def test_each_batch_arrives_as_it_was_given(source, steps):
    model = make_model(steps)
    assert model.predict(source(), verbose=0).ravel().tolist() == [101 * i for i in range(COUNT)]
    assert model.evaluate(source(), verbose=0) == pytest.approx(100 * (COUNT - 1) / 2)


def test_building_the_model_reads_one_batch():
    source = Refilling()
    make_model().evaluate(source, verbose=0)
    assert source.asked == [0, *range(COUNT)]


def test_a_generator_outlives_the_call():
    model, batches = make_model(), iter(Refilling())
    model.predict(batches, steps=4, verbose=0)
    assert model.predict(batches, steps=1, verbose=0).tolist() == [[404]]
