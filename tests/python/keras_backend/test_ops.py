"""A few of each kind. scripts/keras_tests.py runs Keras's own tests of them all."""

import math

import anygpu as ag
import keras
import numpy as np
import pytest
from anygpu.keras.backend.core import grad
from keras import ops

X = np.array([[3.0, -1, np.nan], [0.5, 2, 4]], "float32")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("nanmean", (X, 1)),
        ("nanargmax", (X, 0)),
        ("nanquantile", (X, [0.2, 0.9], 1)),
        ("quantile", (X, 0.3, 0)),
        ("kron", (X, X[1])),
        ("cross", (X[1], X[1, ::-1])),
        ("correlate", (X[1, :2], X[1], "full")),
        ("gcd", ([12, 0, -18], 30)),
        ("i0", (X,)),
        ("kaiser", (5, 9.0)),
        ("geomspace", (-1, -81, 5)),
        ("bincount", ([1, 1, 4], [1.0, 2, 3])),
        ("rot90", (X, 3)),
        ("trapezoid", (X,)),
    ],
)
def test_numpys_functions(name, arguments):
    np.testing.assert_allclose(
        getattr(ops, name)(*arguments), getattr(np, name)(*arguments), 2e-6, 1e-6
    )


def test_tensors_promote_as_in_keras_and_never_change():
    x = y = ops.arange(3)
    y += 0.5
    assert (x.dtype, y.dtype, (x * y).dtype, x.tolist()) == (
        "int32",
        "float32",
        "float32",
        [0, 1, 2],
    )
    assert (ops.cast(y, "float64") + 1).dtype == "float64"
    assert ops.convert_to_numpy(ops.cast(y, "bfloat16")).dtype.name == "bfloat16"
    assert ops.cast([0.3, 500.0], "float8_e5m2").numpy().tolist() == [0.3125, 512]


def test_special_functions():
    values = [-0.999, -0.3, 0, 1e-3, 0.9]
    assert [math.erf(each) for each in ops.erfinv(values).tolist()] == pytest.approx(values, 1e-5)
    assert ops.segment_max(np.array([1, 5, 2, 7]), np.array([1, 1, 0, -1]), 2).tolist() == [2, 5]
    assert ops.associative_scan(ops.add, ops.arange(7)).tolist() == [0, 1, 3, 6, 10, 15, 21]
    assert ops.sparsemax([1.0, 0.5, -1]).tolist() == [0.75, 0.25, 0]
    assert ops.jvp(ops.square, (ops.ones(()) * 3,), (ops.ones(()),)) == (9, 6)


def test_ctc_sums_over_all_paths():
    """Of the four paths through two frames, three spell the label."""
    scores = np.zeros((1, 2, 2), "float32")
    assert float(ops.ctc_loss([[1]], scores, [1], [2])[0]) == pytest.approx(-math.log(0.75))
    labels, logs = ops.ctc_decode(scores, [2], "beam_search")
    assert (labels.tolist(), float(logs[0, 0])) == ([[[1, -1]]], pytest.approx(math.log(0.75)))


def test_signals_and_images_come_back(rng):
    signal, image = rng.normal(size=64).astype("float32"), rng.random((4, 4, 3), "float32")
    back = ops.istft(ops.stft(signal, 16, 4, 16), 16, 4, 16)
    np.testing.assert_allclose(back[8:-8], signal[8:-8], atol=1e-5)
    np.testing.assert_allclose(ops.image.hsv_to_rgb(ops.image.rgb_to_hsv(image)), image, atol=1e-5)
    moved = ops.image.affine_transform(image, [1, 0, 1, 0, 1, 0, 0, 0], fill_mode="wrap")
    np.testing.assert_allclose(moved, np.roll(image, -1, 1))


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "variance"),
    [("gamma", [0.5], 0.5, 0.5), ("beta", [2, 6], 0.25, 1 / 48), ("binomial", [50, 0.2], 10, 8)],
)
def test_distributions(name, parameters, mean, variance):
    numbers = getattr(keras.random, name)((20_000,), *parameters, seed=1).numpy()
    assert (numbers.mean(), numbers.var()) == pytest.approx((mean, variance), 0.06)


@pytest.mark.parametrize(
    "function",
    [ops.hard_shrink, ops.soft_shrink, lambda x: ops.threshold(x, 1.0, 0.0)],
)
def test_nan_passes_through_thresholds(function):
    assert np.isnan(function(X)).tolist() == np.isnan(X).tolist()


def test_wide_integers_keep_their_bits():
    assert ops.add(np.array([2**40]), 1).tolist() == [2**40 + 1]
    assert len(set((keras.random.randint((99,), 0, 2**31 - 1, seed=1) % 4).tolist())) == 4


def test_a_tensor_does_not_follow_the_array_that_it_came_from():
    source = ag.zeros(2)
    tensor = ops.convert_to_tensor(source)
    source[0] = 1
    assert tensor.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: ops.unstack(X, 3), "num"),
        (lambda: ops.einsum("ij->i", X, order="F"), "order"),
        (lambda: ops.quantile(X, -0.5).numpy(), "out of range"),
        (lambda: ops.arange(0.5, 4, 1.5, "int32"), "integers cannot start"),
        (lambda: ops.cast(X, "float8_e5m2") * 2, "float8"),
        (lambda: keras.random.dropout(X, 0.5, (4, 2, 3)), "does not fit"),
    ],
)
def test_what_is_refused(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function()


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize(
    ("choose", "is_fused"),
    [
        (lambda x, axes: ops.moments(x, axes), True),
        (lambda x, axes: ops.moments(x * 2, axes), False),
        (lambda x, axes: ops.moments(x, axes)[::-1], False),
        (lambda x, axes: ops.moments(x, [0, 2 if 1 in axes else 1]), False),
        (lambda x, axes: [ops.stop_gradient(each) for each in ops.moments(x, axes)], False),
    ],
)
def test_batch_norm_is_the_engines_only_for_the_inputs_own_moments(
    rng, monkeypatch, axis, choose, is_fused
):
    x = ops.convert_to_tensor(rng.uniform(1, 2, (4, 3, 3)).astype("float32"))
    weights, axes = rng.normal(size=x.shape).astype("float32"), [0, 2 if axis == 1 else 1]
    calls, engines = [], ag.nn.batch_norm
    monkeypatch.setattr(ag.nn, "batch_norm", lambda *x: calls.append(x) or engines(*x))

    def normalized(y):
        return ops.batch_normalization(y, *choose(y, axes), axis) * weights

    def formula(y):
        mean, variance = (ops.expand_dims(each, axes) for each in choose(y, axes))
        return (y - mean) / ops.sqrt(variance + 1e-3) * weights

    np.testing.assert_allclose(normalized(x), formula(x), atol=1e-4)
    np.testing.assert_allclose(grad(normalized)(x), grad(formula)(x), atol=1e-4)
    assert bool(calls) == is_fused


def test_a_small_spread_around_a_large_mean():
    x = (1e6 + np.arange(30000) % 3).astype("float32")
    mean, variance = map(float, ops.moments(x, [0]))
    assert (mean, variance) == (1000001, pytest.approx(2 / 3, rel=1e-3))
    assert float(ops.nanvar(x)) == pytest.approx(2 / 3, rel=1e-3)
    times = ops.std(np.array([1700000001, 1700000003, 1700000005], "int32"))
    assert (times.dtype, float(times)) == (ag.float32, pytest.approx(math.sqrt(8 / 3)))


def test_complex_tensors_promote_and_have_gradients():
    size, angle = np.float32([1, 2]), np.float32([0.5, -2])
    z = size * np.exp(1j * angle)
    turned = ops.polar(size, angle) * ops.view_as_complex(np.float32([[0, 1], [0, 1]])) / 2
    assert turned.dtype == "complex64"
    np.testing.assert_allclose(ops.view_as_real(ops.conj(turned))[:, 1], -z.real / 2, rtol=1e-5)
    np.testing.assert_allclose(ops.angle(ops.convert_to_tensor(z)), angle, rtol=1e-5)
    np.testing.assert_allclose(ops.cast(turned, "float32"), -z.imag / 2, rtol=1e-5)
    slopes = grad(lambda x: ops.sum(ops.imag(ops.exp(1j * x))))(ops.convert_to_tensor(angle))
    np.testing.assert_allclose(slopes, np.cos(angle), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_eig_of_matrices_that_are_not_symmetric(dtype):
    turn_and_shear = np.array([[[0, -2], [2, 0]], [[1, 5], [0, 3]]], dtype)
    values, vectors = ops.eig(ops.convert_to_tensor(turn_and_shear, dtype))
    assert values.dtype.name == ("complex128" if dtype == "float64" else "complex64")
    values, vectors = values.numpy(), vectors.numpy()
    np.testing.assert_allclose(np.sort(values.round(5)), [[-2j, 2j], [1, 3]])
    np.testing.assert_allclose(turn_and_shear @ vectors, vectors * values[:, None], atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, 1e-6)


def test_eig_refuses_a_gradient():
    with pytest.raises(TypeError, match="eig would lose the gradient"):
        grad(lambda x: ops.real(ops.eig(x)[0]))(ops.eye(2))


def test_a_model_with_eig_runs_eagerly():
    inputs = keras.Input([2, 2])
    model = keras.Model(inputs, keras.layers.Lambda(lambda x: ops.abs(ops.eig(x)[0]))(inputs))
    with pytest.warns(UserWarning, match="eagerly"):
        assert model.predict_on_batch(np.float32([[[0, -2], [2, 0]]])).tolist() == [[2, 2]]
