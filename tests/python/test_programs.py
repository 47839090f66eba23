"""Whole random programs give NumPy's results, however they are run."""

import itertools
import time

import anygpu as ag
import numpy as np
import pytest
from programs import draw_program, draw_slices, run

pytestmark = pytest.mark.sampled


def draw_function(rng, arguments):
    """It gives parts of a few variables, so that the compiler may drop the rest."""
    program = draw_program(rng, arguments)
    variables = run(program, np, [x.copy() for x in arguments])
    chosen = [-1, *rng.integers(len(variables), size=rng.integers(3))]
    parts = [(i, draw_slices(rng, variables[i].shape)) for i in chosen]

    def function(xp, *given):
        variables = run(program, xp, given)
        return [variables[i][key] for i, key in parts]

    return function


def is_chaotic(rng, function, arguments):
    """Whether it amplifies rounding errors, as long loops of sines may."""
    moved = [x + 1e-30j * rng.normal(size=x.shape) for x in arguments]
    with np.errstate(all="ignore"):
        results = [*function(np, *moved), *function(np, *moved)]
    return not all(np.all(abs(x.imag) < 1e-26) for x in results)


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-8, atol=1e-8)


def check_values(function, arguments, transform):
    ours, theirs = [ag.asarray(x) for x in arguments], [x.copy() for x in arguments]
    compiled = transform(lambda *given: function(ag, *given))
    for _ in range(2):  # the second call starts from what the first has assigned
        assert_close([*compiled(*ours), *ours], [*function(np, *theirs), *theirs])


def check_gradient(rng, function, arguments, transform):
    def loss(xp, *given):
        return sum(xp.sum(xp.sin(part)) for part in function(xp, *given))

    gradient = ag.grad(lambda *given: loss(ag, *given), range(len(arguments)))
    gradients = transform(gradient)(*map(ag.asarray, arguments))
    directions = [rng.normal(size=x.shape) for x in arguments]
    moved = [x + 1e-30j * direction for x, direction in zip(arguments, directions, strict=True)]
    found = sum(np.vdot(g.numpy(), d) for g, d in zip(gradients, directions, strict=True))
    assert found == pytest.approx(loss(np, *moved).imag * 1e30, rel=1e-6, abs=1e-6)


def test_random_programs(request):
    least = 4 * request.config.getoption("--cases")
    end = time.monotonic() + request.config.getoption("--fuzz-seconds")
    for seed in itertools.takewhile(
        lambda n: n < least or time.monotonic() < end, itertools.count()
    ):
        rng = np.random.default_rng(seed)
        shapes = [rng.choice([1, 2, 3, 4, 6, 20], rng.integers(1, 3)) for _ in range(2)]
        arguments = [rng.normal(size=shape) for shape in shapes]
        transform = ag.jit if seed % 2 else lambda plain: plain
        try:
            function = draw_function(rng, arguments)
            while is_chaotic(rng, function, arguments):
                function = draw_function(rng, arguments)
            if seed % 4 < 2:
                check_values(function, arguments, transform)
            else:
                check_gradient(rng, function, arguments, transform)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def test_only_the_untouched_part_of_a_scatter_or_a_sort_is_read():
    x = ag.asarray(np.ones((4, 6), "float32"))
    x[[0, 2], 3:] = 5
    assert x[:, :2].sum().item() == 8
    assert ag.jit(lambda x: ag.concat([x, ag.sort(x)])[:2])(x).tolist() == x[:2].tolist()
