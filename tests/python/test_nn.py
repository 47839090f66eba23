import colorsys
import inspect
import math

import anygpu as ag
import numpy as np
import pytest
from drawing import check, normal


def windows_of(images, size, stride, widths, dilation=1, padding=0.0):
    """[batch, positions..., channels, taps...]"""
    rank = images.ndim - 2
    padded = np.pad(images, [(0, 0), *[widths] * rank, (0, 0)], constant_values=padding)
    span = (size - 1) * dilation + 1
    view = np.lib.stride_tricks.sliding_window_view(padded, [span] * rank, range(1, rank + 1))
    return view[
        (
            slice(None),
            *[slice(None, None, stride)] * rank,
            slice(None),
            *[slice(None, None, dilation)] * rank,
        )
    ]


@pytest.mark.parametrize("rank", [1, pytest.param(2, marks=pytest.mark.sampled), 3])
def test_convolution_and_its_adjoint(cases, rank):
    for rng in cases:
        size, stride, dilation, groups = map(int, rng.integers(1, [4, 3, 3, 3]))
        widths = (1, 1) if stride == 2 else (0, 2)
        x, filters = (
            normal(rng, 2, *[7] * rank, 2 * groups),
            normal(rng, *[size] * rank, 2, 3 * groups),
        )
        options = {"stride": stride, "padding": [widths], "dilation": dilation, "groups": groups}
        taps = np.moveaxis(windows_of(x.numpy(), size, stride, widths, dilation), rank + 1, -1)
        pairs = zip(np.split(taps, groups, -1), np.split(filters.numpy(), groups, -1), strict=True)
        y = ag.nn.conv(x, filters, **options)
        check(y, np.concatenate([np.tensordot(a, b, rank + 1) for a, b in pairs], -1))
        if ((size - 1) * dilation) % stride == 0:
            back = ag.nn.conv_transpose(y, filters, **options)
            check((back * x).sum(), (y * y).sum())


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pooling_ignores_its_padding(rng, rank):
    x = normal(rng, 2, *[6] * rank, 3)
    taps, axes = windows_of(x.numpy(), 3, 2, (0, 1), padding=np.nan), tuple(range(-rank, 0))
    check(ag.nn.max_pool(x, 3, 2, "same"), np.nanmax(taps, axes))
    check(ag.nn.avg_pool(x, 3, 2, "same"), np.nanmean(taps, axes))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_windows_their_adjoint_and_their_sums(rng, rank):
    x, axes = normal(rng, 2, *[7] * rank, 3), tuple(range(-rank, 0))
    options = {"stride": 2, "padding": [(2, 1)], "dilation": 2}
    taps = windows_of(x.numpy(), 3, 2, (2, 1), 2)
    check(ag.nn.sliding_windows(x, 3, **options), taps)
    check(ag.nn.sum_pool(x, 3, **options), taps.sum(axes))
    check(ag.nn.avg_pool(x, 3, **options, count_padding=True), taps.mean(axes))
    check(
        ag.nn.max_pool(x, 3, **options), windows_of(x.numpy(), 3, 2, (2, 1), 2, -np.inf).max(axes)
    )

    weights = rng.normal(size=taps.shape)
    pixels = windows_of(np.arange(1, x.size + 1).reshape(x.shape), 3, 2, (2, 1), 2, 0)
    sums = np.bincount(pixels.ravel(), weights.ravel(), x.size + 1)[1:]
    check(ag.nn.overlap_add(weights, 7, **options), sums.reshape(x.shape))


def test_sum_pooling_keeps_integers():
    wide = np.array([2**40, 1, 2, 3]).reshape(1, 4, 1)
    check(ag.nn.sum_pool(wide, 2), [[[2**40 + 1], [5]]])
    check(ag.nn.sum_pool(wide > 1, 2), [[[1], [2]]], "int32")


@pytest.mark.parametrize("size", [7, 8, 9])
def test_the_output_size_of_a_transposed_convolution(rng, size):
    x, filters = rng.normal(size=(2, 3, 4)), rng.normal(size=(3, 5, 4))
    padded = np.zeros((2, size + 2, 5))
    for i in range(3):
        padded[:, 3 * i : 3 * i + 3] += np.einsum("no,tco->ntc", x[:, i], filters)
    check(ag.nn.conv_transpose(x, filters, 3, 1, output_size=size), padded[:, 1:-1])


COORDINATES = {
    "half_pixel": lambda n, m: (np.arange(m) + 0.5) * n / m - 0.5,
    "asymmetric": lambda n, m: np.arange(m) * n / m,
    "align_corners": lambda n, m: np.arange(m) * (n - 1) / max(m - 1, 1),
}
FILTERS = {
    "linear": lambda d: np.maximum(1 - d, 0),
    "cubic": lambda d: np.select(
        [d < 1, d < 2], [1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2]
    ),
    "lanczos3": lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3),
    "lanczos5": lambda d: np.sinc(d) * np.sinc(d / 5) * (d < 5),
}


def interpolation_matrix(size, coordinates, method, width=1):
    weights = FILTERS[method](abs(coordinates[:, None] - np.arange(size)) / width)
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("mode", COORDINATES)
@pytest.mark.parametrize("size", [(1, 12), (4, 13), (10, 2)])
def test_coordinate_modes(rng, mode, size):
    x, weights = rng.normal(size=(2, 5, 6, 3)), rng.normal(size=(2, *size, 3))
    rows, columns = map(COORDINATES[mode], (5, 6), size)
    nearest = [
        np.floor(each + 0.5 * (mode != "asymmetric")).astype(int) for each in (rows, columns)
    ]
    check(ag.nn.resize(x, size, "nearest", mode), x[:, nearest[0]][:, :, nearest[1]])

    down = interpolation_matrix(5, rows, "linear")
    across = interpolation_matrix(6, columns, "linear")
    expected = np.einsum("ih,jw,nhwc->nijc", down, across, x)
    check(ag.nn.resize(x, size, "linear", mode), expected)
    check(ag.nn.resize(x, size, "linear", mode, float32_scale=True), expected, tolerance=1e-5)
    gradient = ag.grad(lambda y: (ag.nn.resize(y, size, "linear", mode) * weights).sum())(x)
    check(gradient, np.einsum("ih,jw,nijc->nhwc", down, across, weights))


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize(("size", "antialias"), [(4, False), (4, True), (20, True)])
def test_filters_and_antialiasing(rng, method, size, antialias):
    x, width = rng.normal(size=(2, 11, 3)), max(11 / size, 1) if antialias else 1
    coordinates = COORDINATES["half_pixel"](11, size)
    expected = interpolation_matrix(11, coordinates, method, width) @ x
    check(ag.nn.resize(x, size, method, antialias=antialias), expected, tolerance=1e-7)
    check(ag.nn.resample(x, coordinates, 1, method, width), expected, tolerance=1e-7)


def test_resampling_outside_and_along_the_coordinates():
    x, coordinates = ag.asarray([1.0, 3, 9]), ag.asarray([-0.6, 0.25, 1.5, 2.6])
    check(ag.nn.resample(x, coordinates, 0), [0, 1.5, 6, 0], "float32")
    check(ag.grad(lambda at: ag.nn.resample(x, at, 0).sum())(coordinates), [0, 2, 6, 0], "float32")


@pytest.mark.parametrize(("mode", "n", "m"), [("asymmetric", 2, 82), ("align_corners", 2, 83)])
def test_a_float32_scale_changes_the_nearest_pixel(mode, n, m):
    x, aligns = np.arange(n).reshape(1, n, 1), mode == "align_corners"
    rounded = np.arange(m, dtype="float32") * np.float32((n - aligns) / (m - aligns))
    expected = np.floor(rounded.astype(float) + 0.5 * aligns).tolist()
    assert ag.nn.resize(x, m, "nearest", mode, float32_scale=True).ravel().tolist() == expected
    assert ag.nn.resize(x, m, "nearest", mode).ravel().tolist() != expected


def test_linear_resizing_keeps_a_nan_near_its_pixel():
    x = ag.asarray([math.nan, 1, 1, 1]).reshape(1, 4, 1)
    assert ag.nn.resize(x, 8).ravel()[3:].tolist() == [1] * 5


@pytest.mark.parametrize("channel_major", [False, True])
def test_blocks_of_pixels(rng, channel_major):
    x, expected = rng.normal(size=(2, 3, 4, 12)), np.empty((2, 6, 8, 3))
    for i in range(4):
        channels = x[..., i::4] if channel_major else x[..., 3 * i : 3 * i + 3]
        expected[:, i // 2 :: 2, i % 2 :: 2] = channels
    check(ag.nn.depth_to_space(x, 2, channel_major), expected)
    check(ag.nn.space_to_depth(expected, 2, channel_major), x)


def test_colour_spaces(rng):
    rgb = np.concatenate([rng.random((30, 3)), np.eye(3), 1 - np.eye(3), [[0] * 3, [0.5] * 3]])
    hsv = np.array([colorsys.rgb_to_hsv(*each) for each in rgb])
    check(ag.nn.rgb_to_hsv(rgb), hsv)
    for turns in 0, -2, 1:
        check(ag.nn.hsv_to_rgb(hsv + np.array([turns, 0, 0])), rgb)
    check(ag.nn.rgb_to_grayscale(rgb), rgb @ [[0.2989], [0.587], [0.114]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ag.nn.resize(x, 2, "area"), "the method is one of"),
        (lambda x: ag.nn.resize(x, 2, coordinate_mode="corner"), "the coordinate mode is one of"),
        (lambda x: ag.nn.resize(x, 2, "nearest", antialias=True), "no antialiasing"),
        (lambda x: ag.nn.resample(x, [0.5], 1, "nearest"), "use take"),
        (lambda x: ag.nn.resample(x, [[0.5]], 1), "must be a vector"),
        (lambda x: ag.nn.conv_transpose(x, x, 2, output_size=20), "needs an input of shape"),
        (lambda x: ag.nn.conv_transpose(x, x, 0), "must be positive"),
        (lambda x: ag.nn.overlap_add(x[0], 4), "windows are"),
        (lambda x: ag.nn.overlap_add(x, 4), "overlap_add: expected"),
        (lambda x: ag.nn.depth_to_space(x, 0), "positive block size"),
        (lambda x: ag.nn.space_to_depth(x, 3), "reshape"),
        (lambda x: ag.nn.rgb_to_hsv(x), "must have size 3"),
        (lambda x: ag.nn.local_response_norm(x, -1), "must be positive"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises((ValueError, ag.Error), match=message):
        call(ag.ones((4, 4, 4, 4)))


def test_every_function_has_a_signature_and_a_docstring():
    functions = [x for name, x in vars(ag.nn).items() if name[0] != "_" and inspect.isroutine(x)]
    assert len(functions) > 30
    assert not any("args" in inspect.signature(each).parameters for each in functions)
    assert all(each.__doc__ for each in functions if each.__module__ == "anygpu.nn")


def test_resizing():
    x = ag.asarray([0.0, 4, 8]).reshape(1, 3, 1)
    assert ag.nn.resize(x, 6).ravel().tolist() == pytest.approx([0, 1, 3, 5, 7, 8])
    assert ag.nn.resize(x, 2).ravel().tolist() == pytest.approx([1, 7])
    assert ag.nn.resize(x, 5, "nearest").ravel().tolist() == [0, 0, 4, 8, 8]
    assert ag.nn.conv_transpose(x, ag.ones((3, 2, 1)), 2, "same").shape == (1, 6, 2)


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_normalisation(rng):
    x = normal(rng, 3, 5, 4) + 100
    host = x.numpy()
    check(ag.nn.layer_norm(x), standard(host, -1))
    check(ag.nn.group_norm(x, 2), standard(host.reshape(3, 5, 2, 2), (1, 3)).reshape(x.shape))
    check(ag.nn.rms_norm(x), host / np.sqrt((host**2).mean(-1, keepdims=True) + 1e-5))
    for ours, theirs in zip(
        ag.nn.batch_norm(x),
        (standard(host, (0, 1)), host.mean((0, 1)), host.var((0, 1))),
        strict=True,
    ):
        check(ours, theirs)


def test_moments_other_axes_and_local_response(rng):
    x = rng.normal(size=(3, 5, 4)) + 100
    for axis, keepdims in (None, False), ((0, -1), True), (1, False):
        mean, variance = ag.nn.moments(x, axis, keepdims)
        check(mean, x.mean(axis, keepdims=keepdims))
        check(variance, x.var(axis, keepdims=keepdims))
    normalized, mean, _ = ag.nn.batch_norm(x, axis=1)
    check(normalized, standard(x, (0, 2)))
    check(mean, x.mean((0, 2)))
    sums = np.stack([(x[..., max(c - 1, 0) : c + 2] ** 2).sum(-1) for c in range(4)], -1)
    check(ag.nn.local_response_norm(x, 1, 2, 0.1, 0.75), x / (2 + 0.1 * sums) ** 0.75)


def test_further_activations(rng):
    x = rng.normal(0, 5, (3, 4, 5))
    check(ag.nn.relu6(x), np.clip(x, 0, 6))
    check(ag.nn.softsign(x), x / (1 + abs(x)))
    check(ag.nn.log_sigmoid(x), -np.logaddexp(0, -x))
    for axis in (0, 2), None:
        expected = np.exp(x) / np.exp(x).sum(axis, keepdims=True)
        check(ag.nn.softmax(x, axis), expected)
        check(ag.nn.log_softmax(x, axis), np.log(expected))


def test_activations_and_losses():
    x = ag.asarray([[1000.0, 0, -1000], [1, 1, 1]])
    check(ag.nn.cross_entropy(x, [1, 2]), [1000, math.log(3)], "float32")
    check(ag.nn.cross_entropy(x, ag.nn.one_hot([1, 2], 3)), [1000, math.log(3)], "float32")
    check(ag.nn.binary_cross_entropy(x[0], [0, 1, 0]), [1000, math.log(2), 0], "float32")
    check(ag.nn.huber_loss([0.5, 3.0], 0), [0.125, 2.5], "float32")
    check(ag.nn.gelu(x[:, 0]), [1000, 0.8413447], "float32")
    check(ag.nn.gelu(x[:, 0], approximate=True), [1000, 0.8411920], "float32")
