"""bincount, quantile, put_along_axis and segment_sum, against NumPy."""

import anygpu as ag
import numpy as np
import pytest
from anygpu._quantiles import METHODS
from drawing import NUMBERS, check, draw, draw_shape


def test_bincount(cases):
    for rng in cases:
        host = rng.integers(0, 9, rng.choice([0, 1, 30])).astype(rng.choice(["uint8", "int64"]))
        (w, weights), least = draw(rng, host.shape, special=False), int(rng.integers(12))
        check(ag.bincount(host, minlength=least), np.bincount(host, minlength=least))
        check(ag.bincount(host, weights, least), np.bincount(host, w, least), "float64")
    check(ag.bincount([]), [], "int64")
    check(ag.bincount([True, True]), [0, 2])
    counts = ag.jit(ag.vmap(lambda row: ag.bincount(row, length=3)))
    check(counts(ag.asarray([[0, 2], [1, 1]])), [[1, 0, 1], [0, 2, 0]])


@pytest.mark.parametrize("method", METHODS)
def test_quantile(cases, method):
    for rng in cases:
        shape = draw_shape(rng, least_rank=2, least_extent=1)
        host, x = draw(rng, shape, ["float32", "float64", "int32"], special=False)
        if host.dtype.kind == "f" and rng.random() < 0.3:
            host[0, 0] = x[0, 0] = np.nan
        axis = [None, 0, -1, (1, 0)][rng.integers(4)]
        q = [0.5, 0.3, [0, 0.1, 0.25, 0.75, 1], rng.random((2, 2))][rng.integers(4)]
        options = {"method": method, "keepdims": bool(rng.integers(2))}
        expected = np.quantile(host, q, axis, **options)
        dtype = host.dtype if host.dtype.kind == "f" else None
        check(ag.quantile(x, q, axis, **options), expected, dtype)
        check(ag.quantile(x, ag.asarray(q, "float64"), axis, **options), expected, dtype)


def test_weighted_quantile(cases):
    for rng in cases:
        host, x = draw(rng, (3, 3, 4), ["float32", "int32"], special=False)
        axis = [None, 0, -1, (1, 0), (2, 0, 1)][rng.integers(5)]
        along = host.shape if axis is None else np.take(host.shape, np.ravel(axis))
        weights = rng.integers(1, 4, along if rng.integers(2) else host.shape)
        weights.flat[0] = 0
        arguments = [0, 0.3, 0.5, 1], axis
        options = {"method": "inverted_cdf", "weights": weights}
        check(ag.quantile(x, *arguments, **options), np.quantile(host, *arguments, **options))


@pytest.mark.sampled
def test_quantile_is_traced_and_differentiated():
    gradients = ag.jit(ag.grad(ag.quantile, (0, 1)))(ag.asarray([4.0, 0, 1]), 0.625)
    assert (gradients[0].tolist(), gradients[1].item()) == ([0.25, 0, 0.75], 6)


def test_put_along_axis(cases):
    for rng in cases:
        shape = draw_shape(rng, least_rank=1, least_extent=1)
        host, x = draw(rng, shape, NUMBERS)
        axis = int(rng.integers(-len(shape), len(shape)))
        own = [int(rng.choice([1, size])) for size in shape]
        own[axis] = 3
        indices = rng.integers(-shape[axis], shape[axis], own)
        values = rng.integers(0, 9, own).astype(host.dtype) if rng.integers(2) else 7
        np.put_along_axis(host, indices, values, axis)
        assert ag.put_along_axis(x, indices, values, axis) is None
        check(x, host)
    x = ag.zeros((2, 3), "int64")
    ag.put_along_axis(x.T, [1, -1], [5, 6], None)
    check(x, [[0, 0, 0], [5, 0, 6]])


def test_segment_sum(rng):
    data, ids = rng.normal(size=(2, 3, 4)), np.array([[3, 0, 3], [1, 1, 3]])
    expected = np.zeros((5, 4))
    np.add.at(expected, ids, data)
    check(ag.segment_sum(data, ids), expected[:4])
    check(ag.jit(ag.segment_sum, static_argnums=2)(data, ids, 5), expected)
    check(ag.segment_sum([True, True], [1, 1]), [0, 2])
    gradient = ag.grad(lambda x: ag.segment_sum(x, [1, 0, 1], 2) @ ag.asarray([2.0, 3.0]))
    assert gradient(ag.ones(3)).tolist() == [3, 2, 3]


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: ag.bincount([1, -1]), ValueError, "negative"),
        (lambda: ag.bincount([1.5]), TypeError, "integer"),
        (lambda: ag.bincount([[1]]), ValueError, "vector"),
        (lambda: ag.bincount([1], [1, 2]), ValueError, "weights"),
        (lambda: ag.bincount([1], minlength=-1), ValueError, "minlength"),
        (lambda: ag.bincount([5], length=3), IndexError, "bincount: value 5"),
        (lambda: ag.quantile([1], 1.5), ValueError, "between 0 and 1"),
        (lambda: ag.jit(ag.quantile)(ag.ones(2), -0.5), ValueError, "between 0 and 1"),
        (lambda: ag.quantile([1], 1, method="best"), ValueError, "methods"),
        (lambda: ag.quantile([1], 1, weights=[1]), ValueError, "inverted_cdf"),
        (lambda: ag.quantile([1], 1, method="inverted_cdf", weights=[-1]), ValueError, "negative"),
        (lambda: ag.quantile([1], 1, method="inverted_cdf", weights=[1, 1]), ValueError, "shape"),
        (lambda: ag.quantile([], 1), ValueError, "empty"),
        (lambda: ag.quantile([1j], 1), TypeError, "complex"),
        (lambda: ag.put_along_axis(ag.ones(2), [2], 0, 0), IndexError, "put_along_axis: index 2"),
        (lambda: ag.put_along_axis(ag.ones(2), [[0]], 0, 0), ValueError, "1 axes"),
        (lambda: ag.put_along_axis(np.ones(2), [0], 0, 0), TypeError, "ndarray"),
        (lambda: ag.segment_sum([1, 2], [0, -1]), IndexError, "segment id -1"),
        (lambda: ag.segment_sum([1, 2], [0]), ValueError, "do not fit"),
    ],
)
def test_mistakes(call, kind, text):
    with pytest.raises(kind, match=text):
        call().tolist()
