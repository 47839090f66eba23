"""vmap against a loop over the examples, and jvp against vjp."""

import dataclasses

import anygpu as ag
import numpy as np
import pytest

TABLE = np.linspace(-1, 1, 24, dtype="float32").reshape(6, 4)


@ag.custom_gradient
def softened(x, scale):
    y = ag.tanh(x * scale)
    return y, lambda g: (g * (1 - y * y) * scale, ag.sum(g * (1 - y * y) * x))


def recurrent(x, w, n):
    def step(carry, row):
        state, count = carry
        state = softened(state @ w + row[0] @ w + row[1], w[0, 0] + count)
        return (state, count + 0.5), (ag.cumsum(state, 1) * count, count)

    rows = x[:, None], ag.asarray(TABLE[:4, :1])
    (last, count), (states, counts) = ag.scan(step, (ag.zeros((1, 6)), ag.ones(())), rows)
    return last * count + states[:, 0] + counts[:, None]


def nested_loops(x, w, n):
    def outer(carry, row):
        inner = ag.scan(lambda c, r: (ag.sin(c * r + row), None), carry, w, reverse=True)[0]
        return inner, inner

    return ag.scan(outer, w[0], x)[1]


def assigned(x, w, n):
    y = x * w[:4]
    y[n] = w[0]
    y.add_at((ag.stack([n, n, n * 0]),), x[:3])
    return ag.update_slice(y, x[:2, :2], (n // 2, n))


def attended(x, w, n):
    q, k = x.reshape(2, 2, 2, 3), w.reshape(2, 2, 3, 3)
    return ag.nn.attention(q, k, k * 2, mask=ag.arange(3) <= n, bias=w[:2, :3])


def convolved(x, w, n):
    return ag.nn.conv(x.reshape(2, 3, 4), w.reshape(3, 2, 6), padding="same", groups=2)


def positive(x, w):
    return x @ w @ w.T @ x.T / 30 + ag.eye(4)


# Functions of x [4, 6], w [6, 6] and an index n below 4.
FUNCTIONS = {
    "views": lambda x, w, n: ag.pad(ag.flip(x.T, 0)[1:, ::2], 1) * w[0, 0],
    "sums": lambda x, w, n: x - ag.mean(x, 0) + ag.max(x * w[0]) + ag.prod(w[1]),
    "products": lambda x, w, n: x @ w @ x.T + (w @ x[0])[:4],
    "lookups": lambda x, w, n: w[ag.stack([n, n + 1])] + x[n] + ag.take(w, n, 1),
    "assignments": assigned,
    "sorts": lambda x, w, n: ag.sort(x * w[0]) + ag.top_k(x, 1)[0],
    "convolutions": convolved,
    "pooling": lambda x, w, n: ag.nn.max_pool((x * w[0])[None], 2, 1),
    "normalisation": lambda x, w, n: ag.nn.softplus(ag.nn.layer_norm(x @ w)),
    "attention": attended,
    "custom gradients": lambda x, w, n: softened(x, w[0, 0]),
    "checkpoints": lambda x, w, n: ag.checkpoint(lambda y: ag.sin(ag.sin(y @ w) @ w))(x),
    "loops": recurrent,
    "nested loops": nested_loops,
    "branches": lambda x, w, n: ag.cond(n > 1, lambda: ag.sin(x @ w), lambda: x * w[0]),
    "decompositions": lambda x, w, n: ag.linalg.solve(ag.linalg.cholesky(positive(x, w)), x),
    "complex numbers": lambda x, w, n: ag.abs(ag.fft.fft(x + 1j * w[0])),
}
AXES = [(0, None, 0), (None, 0, None), (0, 0, 0), (None, None, 0)]


def arguments_for(axes, rng):
    batches = rng.normal(size=(3, 4, 6)), rng.normal(size=(3, 6, 6)) / 2, [2, 0, 3]
    batches = map(ag.asarray, batches, ("float32", "float32", "int32"))
    return [x if axis == 0 else x[0] for x, axis in zip(batches, axes, strict=True)]


def looped(function, axes):
    def one(i, arguments):
        return function(*(x[i] if a == 0 else x for x, a in zip(arguments, axes, strict=True)))

    return lambda *arguments: ag.tree.map(
        lambda *rows: ag.stack(rows), *(one(i, arguments) for i in range(3))
    )


def gradients_of(function):
    return ag.grad(lambda *arguments: ag.sum(ag.sin(function(*arguments))), (0, 1))


def assert_close(actual, expected, tolerance=2e-4):
    for a, b in zip(ag.tree.leaves(actual), ag.tree.leaves(expected), strict=True):
        assert a.shape == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("axes", AXES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_are_those_of_a_loop(name, axes, rng):
    function, arguments = FUNCTIONS[name], arguments_for(axes, rng)
    mapped, loop = ag.vmap(function, axes), looped(function, axes)
    assert_close(mapped(*arguments), loop(*arguments))
    assert_close(ag.jit(gradients_of(mapped))(*arguments), gradients_of(loop)(*arguments))
    each = gradients_of(function)
    assert_close(ag.vmap(each, axes)(*arguments), looped(each, axes)(*arguments))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_nested_maps(name, rng):
    function, arguments = FUNCTIONS[name], arguments_for((0, 0, 0), rng)
    inner, outer = (0, None, 0), (None, 0, None)
    mapped = ag.vmap(ag.vmap(ag.jit(function), inner), outer)
    loop = looped(looped(function, inner), outer)
    assert_close(mapped(*arguments), loop(*arguments))
    assert_close(gradients_of(mapped)(*arguments), gradients_of(loop)(*arguments), 1e-3)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_jvp_is_the_transpose_of_vjp(name, rng):
    x, w, n = arguments_for((None, None, None), rng)
    tangents = tuple(arguments_for((None, None, None), rng)[:2])

    def function(x, w):
        return FUNCTIONS[name](x, w, n)

    y, pullback = ag.vjp(function, x, w)
    weights = ag.asarray(rng.normal(size=y.shape), "float32")
    expected = sum(ag.sum(g * t) for g, t in zip(pullback(weights), tangents, strict=True))
    for jvp in ag.jvp, ag.jit(ag.jvp, static_argnums=0):
        value, derivative = jvp(function, (x, w), tangents)
        assert_close((value, ag.sum(derivative * weights)), (y, expected))


@pytest.mark.sampled
def test_jacobians_and_hessians():
    x = ag.asarray([0.5, -1.0, 2.0])
    basis, host = ag.eye(3), x.numpy()
    jacobian = ag.vmap(lambda v: ag.jvp(lambda y: ag.cumsum(y**2), (x,), (v,))[1], out_axes=1)
    assert_close(jacobian(basis), np.tril(np.ones((3, 3))) * 2 * host)
    gradient = ag.grad(lambda y: ag.sum(ag.nn.softplus(y)))
    hessian = ag.vmap(lambda v: ag.jvp(gradient, (x,), (v,))[1])(basis)
    assert_close(hessian, np.diag(1 / (2 + 2 * np.cosh(host))))
    assert_close(ag.vmap(ag.vjp(ag.sin, x)[1])(basis), np.diag(np.cos(host)))
    assert_close(ag.grad(lambda y: ag.jvp(ag.sin, (y,), (2.0,))[1])(1.0), -2 * np.sin(1))
    assert_close(ag.jvp(ag.square, (ag.asarray(1 + 2j),), (ag.asarray(1j),))[1], -4 + 2j)


def test_jvp_of_trees():
    def function(tree):
        return {"y": tree["x"] ** tree["n"], "best": ag.argmax(tree["x"]), "name": "y"}

    x = ag.asarray([1.0, 2.0])
    value, derivative = ag.jvp(function, [{"x": x, "n": 3}], [{"x": ag.ones(2), "n": None}])
    assert (value["name"], derivative["name"], derivative["best"].item()) == ("y", None, 0)
    assert derivative["y"].tolist() == [3, 12]
    with pytest.raises(ValueError, match="tangent of shape"):
        ag.jvp(ag.sin, (x,), (ag.ones(3),))
    with pytest.raises(TypeError, match="are tuples"):
        ag.jvp(ag.sin, x, x)
    with pytest.raises(TypeError, match="must have the structure"):
        ag.jvp(ag.sin, (x,), (x, x))
    with pytest.raises(TypeError, match="takes the tangent None"):
        ag.jvp(function, [{"x": x, "n": 3}], [{"x": x, "n": 1}])


@dataclasses.dataclass
class Pair:
    left: object
    right: object


def test_axes_and_trees(rng):
    x, y = rng.normal(size=(2, 3)).astype("float32"), ag.arange(2.0)

    def function(tree, power, *, shift):
        assert (tree["name"], power) == ("a", 2)
        return Pair(tree["pair"].left ** power + shift, {"same": tree["pair"].right, "n": 7})

    mapped = ag.vmap(function, [{"pair": Pair(-1, None), "name": 0}, None], Pair(1, None))
    result = mapped({"pair": Pair(x, y), "name": "a"}, 2, shift=ag.arange(3.0))
    assert_close((result.left, result.right["same"]), (x**2 + np.arange(3), y))
    assert result.right["n"] == 7
    assert_close(ag.vmap(lambda row: (y, 1.5))(x), (np.stack([y, y]), np.full(2, 1.5)))
    assert ag.vmap(lambda row: ag.sort(row)[:2])(ag.zeros((0, 3))).shape == (0, 2)


def test_each_example_loops_for_as_long_as_it_needs():
    def collatz(n):
        def step(pair):
            return ag.where(pair[0] % 2 == 0, pair[0] // 2, 3 * pair[0] + 1), pair[1] + 1

        return ag.while_loop(lambda pair: pair[0] > 1, step, (n, 0))[1]

    assert ag.vmap(collatz)(ag.asarray([1, 6, 7, 2])).tolist() == [0, 8, 16, 1]


def test_only_the_branch_of_an_example_is_checked():
    table = ag.arange(3.0)
    guarded = ag.vmap(lambda i: ag.cond(i < 3, lambda: table[i], lambda: -ag.ones(())))
    assert guarded(ag.asarray([2, 9])).tolist() == [2, -1]
    with pytest.raises(IndexError, match="index 9"):
        ag.vmap(lambda i: table[i])(ag.asarray([2, 9])).tolist()


def test_long_sorts_and_random_keys(rng):
    x = rng.normal(size=(2, 5000)).astype("float32")
    np.testing.assert_array_equal(ag.vmap(ag.sort)(x), np.sort(x))
    keys = ag.stack([ag.random.Generator(seed).key() for seed in range(3)])

    def draw(key):
        return ag.random.Generator.from_key(key).normal(size=5)

    assert_close(ag.vmap(draw)(keys), looped(draw, (0,))(keys))


@pytest.mark.opencl
def test_a_kernel_of_the_user():
    axpy = ag.ElementwiseKernel("z = 2 * x + y", inputs="x, y", outputs="z")
    x = ag.asarray(TABLE)
    assert_close(ag.vmap(axpy, (0, None))(x, x[0]), 2 * TABLE + TABLE[0])


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: ag.vmap(ag.add)(x, x.T), "different sizes, 2 and 3"),
        (lambda x: ag.vmap(ag.add)(x, 1.0), "no array to map over"),
        (lambda x: ag.vmap(ag.add, (0,))(x, x), "does not match"),
        (lambda x: ag.vmap(ag.sin, None)(x), "names none"),
        (lambda x: ag.vmap(ag.sin, 2)(x), "axis 2 for an array of 2"),
        (lambda x: ag.vmap(ag.sin, "a")(x), "ints and None"),
        (lambda x: ag.vmap(ag.sin, 0, 2)(x), "out_axes has the axis 2"),
        (lambda x: ag.vmap(ag.sin, 0, None)(x), "depends on a mapped array"),
        (lambda x: ag.vmap(lambda row: row[0].item())(x), "has no value.*vmap"),
    ],
)
def test_mistakes(call, text):
    with pytest.raises((TypeError, ValueError), match=text):
        call(ag.ones((2, 3)))
