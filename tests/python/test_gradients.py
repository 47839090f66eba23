import dataclasses
from collections import namedtuple

import anygpu as ag
import numpy as np
import pytest
from drawing import check, normal

la = ag.linalg


def positive_definite(x):
    return x @ x.mT + ag.eye(x.shape[-2])


def assigned(x):
    y = x * 1
    y[1:, ::2] = x[0, 0] * x[:-1, ::2]
    y[[0, 0], [1, 2]] = x[2, :2]
    y[y > 1] = 2
    return y


def squares(parts):
    """They do not depend on the signs that a decomposition chooses."""
    return ag.concat([part.ravel() ** 2 for part in parts])


FUNCTIONS = {
    "formula": lambda x: ag.logaddexp(x, x[0]) * ag.atan2(x, 2) + x % 0.7 + abs(x) ** 1.5,
    "picking": lambda x: x[[0, 2, 0], 1:] * x[x[:, 0] > -9][:, :3],
    "assignment": assigned,
    "reductions": lambda x: x.prod(0) + x.std(0) + x.max(0) + ag.median(x, 0) + ag.logsumexp(x, 0),
    "running": lambda x: ag.cumsum(x, 1) * ag.cumprod(x, 0),
    "sort": lambda x: ag.sort(x) ** 2,
    "einsum": lambda x: ag.einsum("ij,kj,kk->i", x, x, x[:, :3]),
    "fourier": lambda x: squares(ag.fourier.rfft(ag.pad(x, 2, "reflect"))),
    "solve": lambda x: la.solve(x[:, :3], x) + la.inv(x[:, 1:]).sum(),
    "determinants": lambda x: la.det(x[:, :3]) + la.slogdet(x[:, 1:]).logabsdet,
    "cholesky": lambda x: la.cholesky(positive_definite(x)),
    "eigh": lambda x: squares(la.eigh(positive_definite(x))),
    "qr": lambda x: squares([*la.qr(x), *la.qr(x.T)]),
    "svd": lambda x: squares([*la.svd(x, False), *la.svd(x.T, False), la.pinv(x)]),
    "activations": lambda x: ag.nn.gelu(x) + ag.nn.silu(x) * ag.nn.softplus(x) + ag.nn.elu(x),
    "normalisation": lambda x: ag.nn.layer_norm(x) * ag.nn.batch_norm(x)[0] + ag.nn.rms_norm(x),
    "attention": lambda x: ag.nn.attention(x, x * 2, x, causal=True),
    "images": lambda x: (
        ag.nn.max_pool(ag.nn.resize(ag.nn.conv(x[None], x[:2, :, None], padding="same"), 8), 2) ** 2
    ),
    "scan": lambda x: ag.scan(lambda c, row: (ag.tanh(c * row + x[0]), c), x[1], x)[1],
    "recurrence": lambda x: ag.scan(
        lambda c, row: (ag.tanh(c @ x[:, 1:] + row[None] @ x.T), c), x[:2, :3], x
    )[1],
    "cond": lambda x: (
        ag.cond(x.sum() > 99, ag.exp, ag.sin, x) * ag.cond(x.sum() < 99, ag.exp, ag.sin, x)
    ),
}


def check_slope(rng, function, gradient, x):
    direction = normal(rng, *x.shape)
    difference = (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6
    assert (gradient(x) * direction).sum().item() == pytest.approx(difference.item(), rel=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_order_match_differences(rng, name):
    x = normal(rng, 3, 4)
    weights = normal(rng, *FUNCTIONS[name](x).shape)

    def loss(x):
        return (FUNCTIONS[name](x) * weights).sum()

    def steepness(x):
        return (ag.grad(loss)(x) ** 2).sum() + ag.sin(x).sum()

    compiled = (lambda function: function) if name == "picking" else ag.jit
    check_slope(rng, loss, ag.grad(loss), x)
    check_slope(rng, steepness, compiled(ag.grad(steepness)), x)


@pytest.mark.sampled
def test_containers_and_auxiliary_results():
    Layer = namedtuple("Layer", "weight bias")

    def loss(scale, model):
        return scale * (model["z"].weight ** 2).sum(), {"name": "mine", "count": model["a"][0] > 0}

    model = {"z": Layer(ag.asarray([1.0, 2.0]), None), "a": [ag.ones(1)]}
    (value, aux), (of_scale, of_model) = ag.value_and_grad(loss, (0, 1), has_aux=True)(3.0, model)
    assert (value, of_scale, aux["name"], aux["count"]) == (15, 5, "mine", True)
    assert list(of_model) == ["z", "a"]
    assert ag.tree.map(lambda x: x.tolist(), of_model) == {"z": Layer([6, 12], None), "a": [[0]]}


def test_one_array_as_two_arguments():
    x = ag.asarray(2.0)
    assert ag.grad(lambda a, b: a * b**2 * x, (0, 1))(x, x) == (8, 16)


def test_pythons_control_flow_works_within_grad():
    def halved(x):
        while x > 1:
            x = x / 2
        return ag.while_loop(lambda c: c < 9, lambda c: c * 3, x)

    assert ag.grad(halved)(5.0) == 27 / 8


def test_a_pullback_outlives_its_computed_result(rng):
    x = normal(rng, 3)
    y, pullback = ag.vjp(lambda x: {"y": ag.exp(x)}, x)
    expected = y["y"].numpy()
    for weight in (1, 2):
        check(pullback({"y": weight})[0], weight * expected)


def test_custom_gradients():
    @ag.custom_gradient
    def rounded(x, scale):
        return (ag.round(x) * scale, x), lambda g: (g[0] * x + g[1], None)

    def loss(x):
        first, second = rounded(x, 2)
        return first + 10 * second

    assert loss(ag.asarray(1.25)) == 14.5
    assert ag.jit(ag.grad(loss))(1.25) == 11.25
    assert ag.grad(ag.grad(loss))(1.25) == 1
    assert ag.grad(lambda x: x * ag.stop_gradient(x))(3.0) == 3


def test_kinks_that_are_smooth():
    assert ag.grad(ag.logaddexp, (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert ag.grad(lambda x: x % 2)(4.0) == 1
    check(ag.grad(la.vector_norm)(ag.zeros(2)), np.zeros(2, "float32"))


@pytest.mark.parametrize(
    ("function", "argument", "text"),
    [(ag.exp, np.ones(2), "sum it"), (ag.exp, 1, "is int"), (lambda x: (x, x), 1.0, "has_aux")],
)
def test_mistakes_are_named(function, argument, text):
    with pytest.raises(TypeError, match=text):
        ag.grad(function)(argument)


@dataclasses.dataclass
class Layer:
    weights: object
    power: int = 2
    name: str = "dense"
    bias: object = None
    is_frozen: bool = False
    activation: object = ag.sin


@pytest.mark.parametrize("wrap", [lambda function: function, ag.jit])
def test_plain_values_in_a_tree_have_no_gradient(wrap):
    def loss(model):
        layer = model["layer"]
        assert (type(layer.power), layer.name, layer.is_frozen) == (int, "dense", False)
        return ag.sum(layer.weights**layer.power) * model["scale"] + len(model["config"]["names"])

    model = {"layer": Layer(ag.asarray([1.0, 2.0])), "scale": 3.0, "config": {"names": ["a", "b"]}}
    value, gradients = wrap(ag.value_and_grad(loss))(model)
    assert value == 17
    assert [x.tolist() for x in ag.tree.leaves(gradients)] == [[6, 12], 5]
    assert (gradients["layer"].power, gradients["config"]) == (None, {"names": [None, None]})
    stepped = ag.tree.map(lambda x, g: x if g is None else x - g, model, gradients)
    assert (stepped["layer"].weights.tolist(), stepped["layer"].power) == ([-5, -10], 2)
    assert ag.vjp(loss, model)[1](1.0)[0]["layer"].name is None


def test_an_array_of_integers_is_no_plain_value():
    with pytest.raises(TypeError, match="int64"):
        ag.grad(lambda pair: ag.sum(pair[0] * pair[1]))((1.0, ag.arange(2)))
