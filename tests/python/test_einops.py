"""einops's plain functions give on our arrays what they give on NumPy's."""

import anygpu as ag
import einops
import numpy as np
import pytest
from drawing import check, run_python

USES = [
    lambda x: einops.rearrange(x, "a (b c) d -> c (d a) b", c=2),
    lambda x: einops.rearrange([x, x * 2], "n a ... -> a n 1 ..."),
    lambda x: einops.repeat(x, "a b c -> n a (b m) c", n=2, m=3),
    *[
        lambda x, name=name: einops.reduce(x, "a (b n) c -> b a", name, n=2)
        for name in ("min", "max", "sum", "mean", "prod", "any", "all")
    ],
    lambda x: einops.pack([x, x[:, 0]], "a * c")[0],
    lambda x: einops.unpack(x, [(), (-1, 1)], "a * c")[1],
    lambda x: einops.einsum(x, x, "batch i depth, batch j depth -> batch i j"),
]


@pytest.mark.parametrize("use", USES)
def test_results_are_numpys(rng, use):
    host = rng.normal(size=(2, 4, 3)).astype("float32")
    check(use(ag.asarray(host)), use(host))
    check(ag.jit(use)(host), use(host))


def test_gradients_pass():
    gradient = ag.grad(lambda x: einops.repeat(x, "a -> a 3").sum())(ag.ones(2))
    check(gradient, np.full(2, 3, "float32"))


@pytest.mark.parametrize(
    "imports", ["import einops, anygpu", "import anygpu; assert 'einops' not in sys.modules"]
)
def test_either_may_be_imported_first(imports):
    use = "import einops; print(einops.rearrange(anygpu.ones((2, 3)), 'a b -> b a').shape)"
    assert run_python("-c", f"import sys; {imports}; {use}") == "(3, 2)\n"
