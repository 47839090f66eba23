import anygpu as ag
import numpy as np
import pytest
from drawing import check, draw

FUNCTIONS = {
    "solve": lambda la, square, x: la.solve(square, x),
    "inv": lambda la, square, x: la.inv(square),
    "det": lambda la, square, x: la.det(-square) + la.slogdet(-square).sign * la.slogdet(square)[1],
    "cholesky": lambda la, square, x: la.cholesky(square, upper=True),
    "eigh": lambda la, square, x: (
        la.eigvalsh(square)[..., None] * abs(la.eigh(square).eigenvectors)
    ),
    "qr": lambda la, square, x: (
        abs(la.qr(x).Q) @ abs(la.qr(x).R) + la.matmul(*la.qr(x, mode="complete"))
    ),
    "svd": lambda la, square, x: la.svdvals(x) + la.svd(x).U.shape[-1],
    "pinv": lambda la, square, x: la.pinv(x),
    "rank": lambda la, square, x: la.matrix_rank(x[..., :1] @ x[..., :1].mT),
    "power": lambda la, square, x: la.matrix_power(square, -3),
    "norms": lambda la, square, x: sum(
        la.matrix_norm(x, ord=each) for each in ("fro", "nuc", 1, -2, np.inf)
    ),
    "vector_norms": lambda la, square, x: sum(
        la.norm(x, each, -1) for each in (0, 1, 2, 3, -1, -np.inf)
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_agrees_with_numpy(cases, name):
    for rng in cases:
        shape = (*[(), (2,), (2, 3)][rng.integers(3)], *map(int, rng.integers(1, 6, 2)))
        host, x = draw(rng, shape, ["float64"], special=False)
        square = host @ host.mT + np.diag(np.arange(1.0, shape[-2] + 1))
        function = FUNCTIONS[name]
        check(
            function(ag.linalg, ag.asarray(square), x),
            function(np.linalg, square, host),
            tolerance=1e-9,
        )


@pytest.mark.sampled
def test_a_decomposition_within_a_compiled_function():
    x = ag.asarray([[4.0, 0], [0, 2]])
    check(ag.jit(lambda x: ag.linalg.inv(x * 2) + 1)(x), [[1.125, 1], [1, 1.25]], "float32")


def test_matrices_without_an_answer():
    for function, text in [(ag.linalg.inv, "singular"), (ag.linalg.cholesky, "positive definite")]:
        with pytest.raises(ag.linalg.LinAlgError, match=text):
            function(ag.zeros((2, 2)))
    assert ag.isnan(ag.linalg.svdvals(ag.full((2, 2), ag.nan))).all()
    assert ag.linalg.det(ag.zeros((0, 0))) == 1
