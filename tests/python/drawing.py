"""Random arrays, each as NumPy's and as ours, and their comparison."""

import subprocess
import sys

import anygpu as ag
import numpy as np

FLOATS = ["float16", "float32", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = FLOATS * 2 + INTEGERS
EVERY_TYPE = [*NUMBERS, "bool"]
TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-12}


def draw_shape(rng, least_rank=0, least_extent=0):
    extents = [0] * (least_extent == 0) + [1, 2, 3, 4, 5, 7, 8, 9]
    return tuple(int(rng.choice(extents)) for _ in range(rng.integers(least_rank, 4)))


def draw_elements(rng, shape, dtype, special):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if kind == "f":
        plain, rare = rng.normal(0, 2, shape), [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2.5]
    else:
        plain, rare = (
            rng.integers(-9 * (kind == "i"), 10, shape),
            [np.iinfo(dtype).min, np.iinfo(dtype).max],
        )
    is_rare = rng.random(shape) < (0.2 if special else 0)
    return np.where(
        is_rare, rng.choice(np.array(rare, dtype), shape), np.asarray(plain).astype(dtype)
    )


def draw(rng, shape=None, dtypes=EVERY_TYPE, special=True):
    """Half of them are views that skip, reverse and transpose."""
    shape = draw_shape(rng) if shape is None else shape
    dtype = str(rng.choice(dtypes))
    if rng.random() < 0.5 or not shape:
        host = draw_elements(rng, shape, dtype, special)
        return host, ag.asarray(host)
    base = draw_elements(rng, [2 * extent for extent in shape[::-1]], dtype, special)
    key = tuple(slice(None, None, int(rng.choice([2, -2]))) for _ in shape)
    return base[key].T, ag.asarray(base)[key].T


def normal(rng, *shape):
    return ag.asarray(rng.normal(size=shape))


def check(ours, theirs, dtype=None, tolerance=None):
    theirs = np.asarray(theirs, dtype)
    assert (ours.shape, ours.dtype.name) == (theirs.shape, theirs.dtype.name)
    if theirs.dtype.kind != "f":
        np.testing.assert_array_equal(ours.numpy(), theirs)
        return
    tolerance = tolerance or TOLERANCES[theirs.dtype.name]
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=tolerance, atol=tolerance)


def run_python(*arguments, status=0, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr
