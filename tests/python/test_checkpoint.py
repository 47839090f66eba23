import os
import textwrap

import anygpu as ag
import numpy as np
from drawing import normal, run_python


def test_gradients_reach_arguments_and_captured_arrays_with_the_same_draws(rng):
    def loss(x, weights, wrap):
        draws = ag.random.Generator(3)

        def layer(x, scale):
            hidden = ag.nn.dropout(ag.tanh(x @ weights), 0.5, draws)
            return {
                "y": hidden @ weights * scale,
                "count": (hidden != 0).sum(),
                "same": x,
                "name": "a",
            }

        first = wrap(layer)(x, scale=2)
        assert first["name"] == "a"
        return (wrap(layer)(first["y"], 3)["y"] * first["same"]).sum() / first["count"]

    x, weights = normal(rng, 5, 6), normal(rng, 6, 6)
    plain, recomputed = (ag.grad(loss, (0, 1))(x, weights, f) for f in (lambda f: f, ag.checkpoint))
    for found, expected in zip(recomputed, plain, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=1e-4, atol=1e-6)


def test_second_derivatives():
    cube = ag.checkpoint(lambda x: x * x * x)
    assert ag.grad(ag.grad(cube))(ag.asarray(2.0)).item() == 12
    assert cube(ag.asarray(2.0)).item() == 8


def peak_and_gradient(wrap, **variables):
    code = f"""
        import anygpu as ag
        ag.set_default_device("cpu")
        def block(x, w):
            return x + ag.tanh(x @ w) @ w.T
        def loss(weights, x):
            for w in weights:
                x = {wrap}(block)(x, w)
            return x.sum()
        weights = [ag.full((32, 512), i / 4096) for i in range(12)]
        total = sum(each.sum() for each in ag.jit(ag.grad(loss))(weights, ag.ones((2048, 32))))
        print(ag.default_device().peak_bytes, total.item())
    """
    return map(float, run_python("-c", textwrap.dedent(code), env=os.environ | variables).split())


def test_a_checkpoint_or_a_small_budget_saves_memory_and_keeps_the_result():
    peak, gradient = peak_and_gradient("")
    smaller, recomputed = peak_and_gradient("ag.checkpoint")
    assert smaller < peak / 3
    np.testing.assert_allclose(recomputed, gradient, rtol=1e-5)
    fitted, same = peak_and_gradient("", ANYGPU_MEMORY_LIMIT=str(int(peak / 2)))
    assert fitted <= peak / 2
    assert same == gradient


def test_a_loop_that_captures_weights():
    def loss(weights, xs):
        doubled = weights * 2
        return ag.scan(lambda h, x: (ag.tanh(h @ doubled + x), None), xs[0], ag.sin(xs))[0].sum()

    given = ag.random.randn(3, 3), ag.random.randn(4, 2, 3)
    found, expected = (ag.grad(each, (0, 1))(*given) for each in (ag.checkpoint(loss), loss))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-6)
