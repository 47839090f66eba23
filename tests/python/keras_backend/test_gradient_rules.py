"""A gradient arrives, or there is an error."""

import math

import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers, ops

pytestmark = pytest.mark.filterwarnings("ignore:This model reads a tensor's value")

X = np.ones((4, 2), "float32")


def gradient(function):
    variable = keras.Variable([1.0, 2.0])
    return anygpu.keras.value_and_grad(lambda: function(variable), [variable])[1][0].tolist()


def through_numpy(x):
    return ops.convert_to_tensor(np.exp(x))


@pytest.mark.parametrize("run_eagerly", [False, True])
@pytest.mark.parametrize("place", ["activation", "kernel_regularizer", "loss"])
def test_numpy_within_a_model_is_an_error(place, run_eagerly):
    dense = layers.Dense(2)
    model = keras.Sequential([keras.Input((2,)), dense])
    if place == "activation":
        dense.activation = through_numpy
    elif place == "kernel_regularizer":
        dense.kernel.regularizer = through_numpy
    loss = (lambda _, y: through_numpy(y)) if place == "loss" else "mse"
    model.compile("sgd", loss, run_eagerly=run_eagerly)
    with pytest.raises(TypeError, match="gradient"):
        model.fit(X, X, verbose=0)


@pytest.mark.parametrize(
    "function", [np.asarray, lambda v: np.sum(v * 2), lambda v: np.array([1, v[0], 2])]
)
def test_numpy_refuses_what_is_differentiated(function):
    with pytest.raises(TypeError, match="gradient"):
        gradient(function)


def test_math_refuses_what_is_differentiated():
    variable = keras.Variable(1.0)
    for function in (lambda: math.exp(variable), lambda: math.exp(variable * 2)):
        with pytest.raises(TypeError, match="gradient"):
            anygpu.keras.value_and_grad(function, [variable])
    assert anygpu.keras.value_and_grad(lambda: variable * float(variable), [variable])[1] == [1]


def test_other_ways_to_lose_a_gradient_are_errors():
    with pytest.raises(TypeError, match="arange"):
        gradient(lambda v: ops.arange(v[0], 5.0))
    with pytest.raises(NotImplementedError, match="beam search"):
        gradient(lambda v: ops.ctc_decode(v[None, None], [1], "beam_search")[1])
    variable = keras.Variable(1.0)
    with keras.StatelessScope([(variable, 2.0)]), pytest.raises(ValueError, match="StatelessScope"):
        anygpu.keras.value_and_grad(lambda: variable * 2, [variable])


def test_reading_on_purpose_is_allowed(capsys):
    def reading(v):
        print(v, v * 2)
        assert [v[0].item(), v.numpy()[1], (v * 2).numpy()[1]] == [1, 2, 4]
        assert ops.convert_to_numpy(v).tolist() == ops.convert_to_numpy([v[0], v[1]]).tolist()
        assert np.exp(ops.stop_gradient(v * 0)).tolist() == [1, 1]
        return v * v

    assert gradient(reading) == [2, 4]
    assert "[2. 4.]" in capsys.readouterr().out.replace(",", "")


@ops.custom_gradient
def scaled(x, factor=1.0):
    return x * factor, lambda upstream: upstream * 7


@pytest.mark.parametrize(
    "function",
    [
        lambda v: scaled(x=v),
        lambda v: scaled(v, factor=v),
        lambda v: scaled(v, v),
        lambda v: ops.custom_gradient(lambda x: (x * v, lambda upstream: upstream))(ops.ones(2)),
    ],
)
def test_a_custom_gradient_that_leaves_a_variable_out_is_an_error(function):
    with pytest.raises(TypeError, match="custom_gradient"):
        gradient(function)


def test_a_custom_gradient_takes_constants_in_any_way():
    assert gradient(lambda v: scaled(v, 2.0) + scaled(v, factor=ops.ones(2))) == [14, 14]


def test_a_branch_that_assigns_and_is_not_taken_gives_no_nan():
    count = keras.Variable(0)

    def root(x):
        count.assign_add(1)
        return ops.sqrt(x)

    def function(v):
        return ops.map(lambda x: ops.cond(x > 0, lambda: root(x), lambda: x), v * 5 - 6)

    assert (gradient(function), int(count)) == ([5, 1.25], 1)


def test_a_compiled_while_loop_refuses_a_gradient():
    def halved(x):
        return ops.while_loop(lambda y: y > 0.1, lambda y: y / 2, x)

    with pytest.raises(Exception, match="gradient"):
        gradient(lambda v: ops.map(halved, v))
