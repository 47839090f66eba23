import anygpu as ag
import numpy as np
import pytest
from drawing import EVERY_TYPE, FLOATS, NUMBERS, check, draw, draw_shape

WIDE_FLOATS = ["float32", "float64"]
WIDE_TYPES = [name for name in EVERY_TYPE if name != "float16"]  # NumPy rounds each partial sum


def named(**functions):
    return pytest.mark.parametrize("function", functions.values(), ids=functions)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "prod",
        "all",
        "any",
        "count_nonzero",
        "max",
        "min",
        "argmax",
        "argmin",
        "mean",
        "var",
        "std",
        "median",
    ],
)
def test_reductions(cases, name):
    for rng in cases:
        shape = draw_shape(rng, least_extent=int(name[-3:] in ("max", "min", "ian")))
        host, x = draw(
            rng, shape, WIDE_FLOATS if name in ("mean", "var", "std", "median") else WIDE_TYPES
        )
        axes = tuple(int(axis) for axis in rng.permutation(host.ndim)[: rng.integers(3)])
        options = {
            "axis": (axes[0] if name.startswith("arg") else axes) if axes else None,
            "keepdims": bool(rng.integers(2)),
        }
        check(getattr(ag, name)(x, **options), getattr(np, name)(host, **options))


def test_long_sums_stay_exact():
    tenths = ag.full(20_000_000, 0.1) + 0
    assert tenths.sum().item() == pytest.approx(2e6, rel=2e-5)
    assert ag.cumsum(tenths)[-1].item() == pytest.approx(2e6, rel=2e-5)


@pytest.mark.parametrize(
    "shape, axis",
    [((8000,), 0), ((8191,), 0), ((20_000_003,), 0), ((300, 8001), 1), ((5_000_001, 3), 0)],
)
def test_sums_of_any_length_and_direction_stay_exact(shape, axis):
    # 2,048 tenths in a row are off by 2e-5, and 8,000 by 6e-5.
    sums = (ag.full(shape, 0.1) + 0).sum(axis).numpy()
    np.testing.assert_allclose(sums, shape[axis] / 10, rtol=4e-5)


@named(
    cumsum=lambda xp, x, axis: xp.cumulative_sum(x, axis=axis, include_initial=True),
    cumprod=lambda xp, x, axis: xp.cumprod(x, axis),
    diff=lambda xp, x, axis: xp.diff(x, 2, axis),
    concat=lambda xp, x, axis: xp.concat([x, xp.flip(x, axis)], axis=axis),
    stack=lambda xp, x, axis: xp.stack([x] * 11, axis=axis),
    roll=lambda xp, x, axis: xp.roll(xp.roll(x, 3), -2, axis),
    repeat=lambda xp, x, axis: xp.repeat(xp.repeat(x, 2), np.arange(2 * x.size) % 3),
    tile=lambda xp, x, axis: xp.tile(x, (2, 3)),
    reshape=lambda xp, x, axis: xp.moveaxis(x, axis, 0).reshape(1, x.size),
    triangles=lambda xp, x, axis: xp.tril(xp.triu(x[None], -1), axis),
    diagonal=lambda xp, x, axis: xp.diagonal(x[None], axis - 1, -2, -1),
    pad=lambda xp, x, axis: xp.pad(x, (1, 2), constant_values=1),
    nonzero=lambda xp, x, axis: xp.stack(xp.nonzero(x)),
    take_along_axis=lambda xp, x, axis: xp.take_along_axis(
        x, xp.argsort(x, axis, stable=True), axis
    ),
)
def test_along_an_axis(cases, function):
    for rng in cases:
        host, x = draw(rng, draw_shape(rng, 1), WIDE_TYPES)
        axis = int(rng.integers(-host.ndim, host.ndim))
        check(function(ag, x, axis), function(np, host, axis))


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_padding(cases, mode):
    for rng in cases:
        host, x = draw(rng, draw_shape(rng, 1, 1))
        widths = rng.integers(7, size=(host.ndim, 2))
        check(ag.pad(x, widths, mode), np.pad(host, widths, mode))


@pytest.mark.parametrize(
    "shape", [(5, 40), (3, 300), pytest.param((9001,), marks=pytest.mark.sampled)]
)
def test_sorting_is_stable(cases, shape):
    for rng in cases:
        host, x = draw(rng, shape)
        check(ag.sort(x), np.sort(host))
        check(ag.argsort(x), np.argsort(host, stable=True))
        backwards = shape[-1] - 1 - np.argsort(host[..., ::-1], stable=True)[..., ::-1]
        check(ag.top_k(x, 9)[1], backwards[..., :9])


def test_searching_and_sets(cases):
    for rng in cases:
        (a, x), (b, y) = draw(rng, dtypes=NUMBERS), draw(rng, dtypes=NUMBERS)
        side = str(rng.choice(["left", "right"]))
        check(
            ag.searchsorted(ag.sort(x, None), y, side), np.searchsorted(np.sort(a, None), b, side)
        )
        check(ag.isin(x, y), np.isin(a, b))
        for ours, theirs in zip(ag.unique_all(x), np.unique_all(a), strict=True):
            check(ours, theirs)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(2**62, 2**62 - 9, -4),
        lambda xp: xp.arange(0.5, 2, 0.3, dtype="float32"),
        lambda xp: xp.arange(3, 1),
        lambda xp: xp.linspace(-1, 2, 7, dtype="float64"),
        lambda xp: xp.linspace(0, 1, 4, endpoint=False, dtype="float32"),
        lambda xp: xp.eye(3, 5, k=1, dtype="int8"),
        lambda xp: xp.full((2, 0, 3), True),
        lambda xp: xp.stack(xp.meshgrid(xp.arange(2), xp.arange(3))),
        lambda xp: xp.asarray([[xp.asarray(1), 2], [3, 4]]),
        lambda xp: xp.diag(xp.arange(1, 3), -1),
        lambda xp: xp.hstack(xp.split(xp.vstack([xp.arange(4), [1, 2, 3, 5]]), 2, 1)[::-1]),
        lambda xp: xp.nan_to_num(xp.asarray([xp.nan, -xp.inf, 1], "float32")),
    ],
)
def test_creation(function):
    check(function(ag), function(np))


@pytest.mark.sampled
def test_a_constant_nan_survives_the_drivers_compiler():
    results = ag.jit(lambda x: [ag.exp(-(x + ag.nan)), ag.nn.sigmoid(x * ag.nan)])(ag.arange(2.0))
    assert np.isnan(results).all()


@pytest.mark.sampled
def test_matmul(cases):
    for rng in cases:
        m, k, n = (int(rng.choice([0, 1, 3, 17, 40])) for _ in range(3))
        left = [(k,), (m, k), (2, 1, m, k)][rng.integers(3)]
        right = [(k,), (k, n), (3, k, n)][rng.integers(3)]
        (a, x), (b, y) = draw(rng, left, special=False), draw(rng, right, special=False)
        check(x @ y, a @ b)
        check(ag.dot(x, y), np.dot(a, b))


@pytest.mark.parametrize(
    "subscripts",
    [
        "ij,jk",
        "ii",
        "iij->ji",
        "bij,bkj->bik",
        "i,j",
        "ij,jk,kl->li",
        "...ij,...j->...i",
        "ijk,ji,l->",
        "Ba,a",
    ],
)
def test_einsum(cases, subscripts):
    for rng in cases:
        extents = {label: int(rng.integers(1, 5)) for label in subscripts}
        terms = subscripts.replace("...", ".").partition("->")[0].split(",")
        pairs = [
            draw(rng, [extents[label] for label in term], ["float64", "int32"], False)
            for term in terms
        ]
        hosts, arrays = zip(*pairs, strict=True)
        common = np.result_type(*hosts)
        check(ag.einsum(subscripts, *arrays), np.einsum(subscripts, *hosts), common)


@pytest.mark.parametrize("length", [1, 7, 64, 96, 67, 2 * 71, 4096])
def test_fourier(cases, length):
    for rng in cases:
        dtype = [rng.choice(FLOATS[1:])]
        (a, x), (b, y) = (draw(rng, (length, 2), dtype, False) for _ in range(2))
        tolerance = (2e-6 if dtype == ["float32"] else 1e-13) * (9 + length**0.5)
        spectrum, expected = ag.fourier.fft((x, y), (0, 1)), np.fft.fft2(a + 1j * b.astype(float))
        check(ag.stack(spectrum), [expected.real, expected.imag], a.dtype, 4 * tolerance)
        check(ag.fourier.ifft(spectrum, (0, 1))[1], b, tolerance=tolerance)
        half = ag.fourier.rfft(x, 0)
        check(half[1], np.fft.rfft(a.astype(float), axis=0).imag, a.dtype, 4 * tolerance)
        check(ag.fourier.irfft(half, length, 0), a, tolerance=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "uint64"])
@pytest.mark.parametrize(("k", "axis"), [(1, 0), (7, 1)])
def test_top_k_of_long_rows_is_the_start_of_a_stable_sort(rng, dtype, k, axis):
    host = rng.integers(0, 120, (3, 1001)).astype("f")
    host[1] = 0
    if "float" in dtype:
        host[2, [5, 900]], host[0, :990] = np.nan, -np.inf
    x = ag.asarray(host.T if axis == 0 else host).astype(dtype)
    values, indices = ag.top_k(x, k, axis)
    expected = np.take(ag.argsort(x, axis=axis, descending=True).numpy(), range(k), axis)
    np.testing.assert_array_equal(indices.numpy(), expected)
    wide = x.astype("float32").numpy()
    np.testing.assert_array_equal(
        values.astype("float32"), np.take_along_axis(wide, expected, axis)
    )
