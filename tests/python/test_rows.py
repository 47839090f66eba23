"""The engine computes a function of one example for many at once."""

import anygpu as ag
import numpy as np
import pytest
from anygpu._core import private

pytestmark = pytest.mark.sampled

FUNCTIONS = {
    "views": lambda x, n: ag.flip(x.T, 0)[1:, ::2].reshape(-1) * n,
    "joins": lambda x, n: ag.concat([ag.pad(x, [(1, 0), (0, 0)]), ag.ones((2, 6))]),
    "sums": lambda x, n: x - ag.mean(x, 0) + ag.max(x),
    "gathers": lambda x, n: ag.take(x, n + ag.arange(2), 1),
    "products": lambda x, n: ag.ones((2, 4)) @ x @ x.T,
    "windows": lambda x, n: ag.grad(lambda y: ag.nn.avg_pool(y[None], 2, 1).sum())(x) * x,
    "constants": lambda x, n: ag.arange(3.0),
    "sorts, in turn": lambda x, n: ag.sort(x),
    "convolutions, in turn": lambda x, n: ag.nn.conv(x[None], ag.ones((2, 6, 3))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_gives_what_a_loop_gives(name, rng):
    function = FUNCTIONS[name]
    x, n = ag.asarray(rng.normal(size=(3, 4, 6)), "float32"), ag.asarray([2, 0, 3], "int16")
    (together,) = private.for_each_row(lambda row: [function(*row)], [x, n])
    expected = np.stack([function(*row).numpy() for row in zip(x, n, strict=True)])
    np.testing.assert_allclose(together.numpy(), expected, atol=1e-5)


def test_each_row_draws_from_its_own_key():
    def draw(key):
        return ag.random.Generator.from_key(key).normal(size=5)

    keys = ag.stack([ag.random.Generator(seed).key() for seed in range(3)])
    (together,) = private.for_each_row(lambda row: [draw(*row)], [keys])
    np.testing.assert_allclose(together.numpy(), [draw(key).numpy() for key in keys], atol=1e-5)
