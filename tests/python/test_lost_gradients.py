"""An array that is being differentiated gets its gradient, or there is an error."""

import collections
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import anygpu as ag
import numpy as np
import pytest

HOST = np.zeros(2)


def stored(x):
    host = np.zeros(2)
    host[0] = x[0]
    return host


LOSSY = {
    "math": lambda x: math.exp(x[0]),
    "map": lambda x: sum(map(math.exp, x)),
    "scalar": lambda x: np.float64(x[0]),
    "element": stored,
    "method": lambda x: HOST.fill(x[0]) or 1,
    "ufunc": np.exp,
    "asarray": np.asarray,
    "list": lambda x: np.array([1.0, x[0]]),
    "dot": lambda x: np.dot(np.ones(2), x),
    "buffer": lambda x: np.frombuffer(x, "float32"),
    "dlpack": np.from_dlpack,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "view": lambda x: np.tanh((x * 2)[::-1]),
    "sequence": lambda x: ag.asarray(collections.deque([x[0], x[1]])),
    "slope": lambda x: ag.nn.leaky_relu(-x, x[0]),
    "scale": lambda x: ag.nn.attention(x[None], x[None], x[None], scale=x[0]),
    "linspace": lambda x: ag.linspace(x[0], 5, 2),
    "arange": lambda x: ag.arange(x[0], 3),
}


@pytest.mark.parametrize("name", LOSSY)
def test_taking_the_value_implicitly_is_refused(name):
    LOSSY[name](ag.ones(2))
    with pytest.raises((TypeError, ValueError)) as error:
        ag.grad(lambda x: (x * LOSSY[name](x)).sum())(ag.ones(2))
    assert "lose the gradient" in str(error.value.__cause__ or error.value)


def test_an_outer_gradient_counts_too():
    with pytest.raises(TypeError, match="lose the gradient"):
        ag.grad(lambda w: ag.grad(lambda x: x * float(np.exp(w)))(1.0))(1.0)


def test_what_has_no_gradient_or_is_read_on_purpose_is_allowed(capsys):
    outside = ag.ones(2)

    def loss(x):
        print(x)
        constants = [
            x.numpy(),
            x.tolist(),
            x[0].item(),
            math.fabs(float(x[0])),
            np.asarray(outside * 1),
        ]
        constants += [np.asarray(each) for each in (ag.stop_gradient(x), x > 0, ag.floor(x))]
        return sum((x * each).sum() for each in constants)

    assert ag.grad(loss)(ag.ones(2)).tolist() == [8, 8]
    assert capsys.readouterr().out == "[1. 1.]\n"


def test_work_on_another_thread_keeps_its_gradient():
    def long_chain(x):
        for _ in range(100):
            x = x + x.item() * 0
        return ag.jit(ag.square)(x)

    with ThreadPoolExecutor(1) as pool:
        assert ag.grad(lambda x: pool.submit(long_chain, x).result())(3.0) == 6
        with pytest.raises(TypeError, match="lose the gradient"):
            ag.grad(lambda x: x * pool.submit(np.exp, x).result())(3.0)


def test_an_array_anywhere_in_a_list():
    def rotation(t):
        return ag.asarray([[1, 0, 0], (0, ag.cos(t), -ag.sin(t)), np.array([0, 0, 1], "float32")])

    gradient = ag.grad(lambda t: rotation(t).sum())(1.0).item()
    assert gradient == pytest.approx(-np.sin(1) - np.cos(1))
    assert ag.grad(lambda t: (ag.ones(3) * [1, t, 1]).sum())(1.0) == 1


@ag.custom_gradient
def scaled(x, factor):
    return x * factor, lambda g: g * factor


def by_closure(x, w):
    return ag.custom_gradient(lambda x: (x * w, lambda g: g * w))(x)


@pytest.mark.parametrize("function", [lambda x, w: scaled(x, factor=w), by_closure])
def test_a_custom_rule_cannot_skip_an_array(function):
    x, w = ag.asarray([3.0, 4.0]), ag.asarray([2.0, 5.0])
    for loss in (
        lambda w: function(x, w).sum(),
        lambda w: function(w, w).sum(),
        lambda w: ag.scan(lambda c, row: (c + function(x[0], row), None), 0.0, w)[0],
    ):
        with pytest.raises(TypeError, match="no positional argument"):
            ag.grad(loss)(w)
    assert ag.jit(ag.grad(lambda x, w: function(x, w).sum()))(x, w).tolist() == [2, 5]
    assert ag.grad(lambda w: function(w[:], ag.stop_gradient(w)).sum())(w).tolist() == [2, 5]
