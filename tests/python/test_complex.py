"""Complex numbers and the fft extension, against NumPy."""

import pickle

import anygpu as ag
import numpy as np
import pytest

FUNCTIONS = """
    abs acos acosh angle asin asinh atan atanh conj cos cosh exp expm1 imag log log10 log1p log2
    negative real reciprocal sign sin sinh sqrt square tan tanh
"""


def draw(rng, *shape, dtype="complex64"):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


def assert_near(ours, expected, tolerance=2e-5):
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(ours.numpy(), expected, rtol=tolerance, atol=tolerance)


def numeric_gradient(function, z):
    """dL/dx + i dL/dy, by central differences in complex128."""
    z, gradient = z.astype(complex), np.zeros(z.shape, complex)
    for index in np.ndindex(z.shape):
        for direction in 1, 1j:
            step = np.zeros(z.shape, complex)
            step[index] = 1e-6 * direction
            gradient[index] += direction * (function(z + step) - function(z - step)) / 2e-6
    return gradient.astype("complex64")


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions_and_their_gradients_are_numpys(rng, name):
    z, weights = np.append(draw(rng, 9), np.complex64([0.5j, 0.25])), draw(rng, 11)
    z = z + np.complex64(0.125j) if name == "acosh" else z  # which has a cut there
    assert_near(getattr(ag, name)(ag.asarray(z)), getattr(np, name)(z))
    ours = ag.grad(lambda x: ag.sum(ag.real(getattr(ag, name)(x) * weights)))(ag.asarray(z))
    assert_near(
        ours, numeric_gradient(lambda x: (getattr(np, name)(x) * weights).real.sum(), z), 1e-3
    )


@pytest.mark.parametrize("name", ["sqrt", "log", "asin", "acos", "acosh", "atanh"])
def test_the_sign_of_zero_chooses_the_side_of_a_cut(name):
    z = np.complex64([complex(x, y) for x in (-3, 3) for y in (0.0, -0.0)])
    assert_near(getattr(ag, name)(ag.asarray(z)), getattr(np, name)(z))


@pytest.mark.parametrize("name", ["sqrt", "asin", "acos", "asinh", "acosh", "atan", "atanh"])
def test_infinite_arguments_give_numpys_limits(name):
    parts = -np.inf, -2, 2, np.inf
    z = np.complex64([complex(x, y) for x in parts for y in parts])
    ours, expected = getattr(ag, name)(ag.asarray(z)), getattr(np, name)(z)
    assert_near(ours.real, expected.real)
    assert_near(ours.imag, expected.imag)


def test_extreme_sizes_do_not_overflow_or_cancel():
    large, small = np.complex64([3e30 + 4e30j]), np.complex64([3e-9 - 4e-9j])
    assert_near(ag.asarray(large) / ag.asarray(large.conj()), large / large.conj())
    assert_near(abs(ag.asarray(large)), abs(large))
    assert_near(ag.tanh(ag.asarray([200 + 1j])), np.complex64([1]))
    for function in ag.exp, ag.expm1, ag.sinh, ag.cosh:
        assert function(ag.asarray(200 + 0j)).item() == complex(np.inf, 0)
    for function in ag.log1p, ag.expm1:
        np.testing.assert_allclose(function(ag.asarray(small)).numpy(), small, rtol=1e-6)


PROGRAMS = {
    "arithmetic": lambda xp, a, b: (a * b - 2j) / (b + 3) + a**2 + a**b + 2.0**a,
    "views": lambda xp, a, b: xp.concat([a.T[::-1, 1:], b.reshape(4, 3)], axis=1),
    "picking": lambda xp, a, b: xp.where(a.real > 0, a, b)[xp.asarray([2, 2, 0])],
    "padding": lambda xp, a, b: xp.pad(xp.tril(a), 1) + xp.roll(xp.pad(b, 1, "edge"), 2),
    "sums": lambda xp, a, b: a.sum(0) + b.mean(0) + a.prod(0) + xp.cumsum(b, axis=0)[1] + a.var(0),
    "products": lambda xp, a, b: (
        a @ b.T + a.real @ b.T + xp.vecdot(a, b) + xp.einsum("ij,kj", a, b)
    ),
    "norms": lambda xp, a, b: xp.linalg.vector_norm(a, axis=0) + xp.linalg.matrix_norm(b),
    "solving": lambda xp, a, b: xp.linalg.solve(a[:, :3], b) + xp.linalg.inv(b[:, 1:]) @ a,
    "cholesky": lambda xp, a, b: xp.linalg.cholesky(a @ xp.conj(a.T) + b[0, 0].real ** 2),
    "spectrum": lambda xp, a, b: xp.fft.irfft(xp.fft.fft2(a) * xp.fft.rfft(b.imag, n=6), axis=0),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_and_their_gradients_are_numpys(rng, name):
    program, a, b = PROGRAMS[name], draw(rng, 3, 4), draw(rng, 3, 4)
    x, y = ag.asarray(a), ag.asarray(b)
    assert_near(ag.jit(lambda x, y: program(ag, x, y))(x, y), program(np, a, b), 1e-4)
    ours = ag.grad(lambda x: ag.sum(abs(program(ag, x, y) + 1j)))(x)
    assert_near(ours, numeric_gradient(lambda a: abs(program(np, a, b) + 1j).sum(), a), 5e-3)


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize(
    "name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "fftn", "ifftn", "rfftn", "irfftn"]
)
def test_transforms_are_numpys(rng, name, norm):
    z = draw(rng, 5, 67)
    x = z.real if name in ("rfft", "ihfft", "rfftn") else z
    sized = ((70, 3), (1, 0)) if name.endswith("n") else (7, 0)
    for arguments in (), sized:
        expected = getattr(np.fft, name)(x, *arguments, norm=norm)
        assert_near(getattr(ag.fft, name)(ag.asarray(x), *arguments, norm=norm), expected, 2e-4)


@pytest.mark.parametrize("n", [1, 4, 5])
def test_frequencies_and_shifts_are_numpys(n):
    for name in "fftfreq", "rfftfreq":
        assert_near(getattr(ag.fft, name)(n, 0.1), getattr(np.fft, name)(n, 0.1).astype("float32"))
    x = np.arange(3 * n).reshape(3, n)
    assert_near(ag.fft.fftshift(x), np.fft.fftshift(x))
    assert_near(ag.fft.ifftshift(x, 1), np.fft.ifftshift(x, 1))


def test_types_are_promoted_as_in_numpy():
    names = [
        "bool",
        "int8",
        "int16",
        "int32",
        "uint64",
        "float16",
        "float32",
        "float64",
        "complex64",
        "complex128",
    ]
    for a in names:
        for b in names[-2:]:
            assert ag.result_type(a, b) == np.result_type(a, b)
    assert (ag.ones(1) * 1j).dtype is ag.asarray([1, 2j]).dtype is ag.complex64
    assert (ag.ones((), ag.float64, "cpu") * 0.1j).item() == 0.1j
    assert ag.finfo(ag.complex64) == ag.finfo(ag.float32)


def test_assignments_and_files_keep_both_parts(rng, tmp_path):
    z = draw(rng, 4, 3)
    x = ag.asarray(z)
    for target in x, z:
        target[1:3] *= 2j
        target[0, 1] = 3 - 1j
    ag.save(tmp_path / "z", x)
    assert_near(pickle.loads(pickle.dumps(ag.load(tmp_path / "z.npy"))), z)
    assert complex(x[0, 1]) == 3 - 1j


def test_loops_branches_and_checkpoints_carry_them(rng):
    z, w = draw(rng, 5, 2), draw(rng, 2)

    def unrolled(z, w):
        state = w
        for row in z:
            state = state * w + row
        return abs(state * w).sum()

    def looped(z, w):
        state, _ = ag.scan(lambda state, row: (state * w + row, row), w, z)
        turned = ag.checkpoint(lambda x: x * w)
        return abs(ag.cond(abs(w[0]) > 0, lambda: turned(state), lambda: state)).sum()

    for given, ours in zip("zw", ag.jit(ag.grad(looped, (0, 1)))(z, w), strict=True):
        varied = (lambda x: unrolled(x, w)) if given == "z" else (lambda x: unrolled(z, x))
        assert_near(ours, numeric_gradient(varied, z if given == "z" else w), 1e-3)
    doubled = ag.jit(lambda x: ag.while_loop(lambda y: abs(y) < 5, lambda y: y * 2j, x))
    assert doubled(ag.asarray(1 + 0j)).item() == -8j


@pytest.mark.parametrize(
    "use",
    [
        lambda z: z < 1,
        lambda z: z // 2,
        lambda z: z.astype(ag.float32),
        lambda z: ag.asarray(z.numpy(), ag.float32),
        lambda z: ag.ones(2).__setitem__(0, z[0, 0]),
        lambda z: ag.ones(2).__setitem__(0, 1j),
        lambda z: ag.ones(2).__iadd__(z[0]),
        lambda z: float(z[0, 0]),
        ag.floor,
        ag.max,
        ag.sort,
        ag.nn.relu,
        ag.fft.rfft,
    ],
)
def test_nothing_drops_an_imaginary_part_silently(use):
    with pytest.raises((TypeError, ValueError), match="complex"):
        ag.eval(use(ag.ones((2, 2)) * 1j))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("shape", [(2, 4, 4), (5, 3), (3, 5), (20, 18)])
def test_decompositions_are_numpys(rng, shape, dtype):
    z = draw(rng, *shape, dtype=dtype)
    x, tolerance = ag.asarray(z, device="cpu"), 2e-4 if dtype == "complex64" else 1e-10
    assert_near(ag.linalg.svdvals(x), np.linalg.svdvals(z), tolerance)
    assert_near(ag.linalg.pinv(x), np.linalg.pinv(z), tolerance)
    assert np.all(ag.linalg.matrix_rank(x).numpy() == min(shape[-2:]))
    for mode in "reduced", "complete":
        q, r = ag.linalg.qr(x, mode)
        assert_near(q @ r, z, tolerance)
        assert np.allclose(q.mT.conj() @ q, np.eye(q.shape[-1]), atol=tolerance)
    u, s, vh = ag.linalg.svd(x, False)
    assert_near(u * s[..., None, :] @ vh, z, tolerance)
    square = z[..., :3, :3]
    x = x[..., :3, :3]
    assert_near(ag.linalg.det(x), np.linalg.det(square), tolerance)
    for ours, theirs in zip(ag.linalg.slogdet(x), np.linalg.slogdet(square), strict=True):
        assert_near(ours, theirs, tolerance)
    values, vectors = ag.linalg.eigh(x)
    assert_near(values, np.linalg.eigvalsh(square), tolerance)
    assert_near(abs(vectors), abs(np.linalg.eigh(square)[1]), tolerance)


def hermitian(z):
    return z @ z.mT.conj()


def polar_factor(z):
    u, _, vh = ag.linalg.svd(z, False)
    return u @ vh


def matrix_root(z):
    values, vectors = ag.linalg.eigh(hermitian(z))
    return vectors * ag.sqrt(values) @ vectors.mT.conj()


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (ag.linalg.det, (3, 3)),
        (lambda z: sum(ag.linalg.slogdet(z)), (3, 3)),
        (ag.linalg.inv, (3, 3)),
        (lambda z: ag.linalg.cholesky(hermitian(z)), (3, 3)),
        (matrix_root, (3, 3)),
        *[
            (function, shape)
            for shape in ((4, 3), (3, 4))
            for function in (
                lambda z: ag.concat([part.ravel() for part in ag.linalg.qr(z)]),
                ag.linalg.svdvals,
                ag.linalg.pinv,
                polar_factor,
            )
        ],
    ],
)
def test_gradients_of_decompositions(rng, function, shape):
    z = draw(rng, *shape, dtype="complex128")

    def loss(x):
        return ag.sum(ag.sin(ag.real(function(ag.asarray(x, device="cpu")) * (0.3 + 0.4j))))

    expected = numeric_gradient(lambda x: loss(x).item(), z)
    assert_near(ag.grad(loss)(ag.asarray(z, device="cpu")), expected.astype(complex), 1e-5)


def test_unique_is_numpys(rng):
    z = np.round(draw(rng, 6, 7))
    for ours, theirs in zip(ag.unique_all(z), np.unique(z, True, True, True), strict=True):
        assert_near(ours, theirs, 0)


def test_exponentials_at_their_limits():
    assert np.isnan(ag.exp(ag.asarray(complex(-200, np.nan))).item().real)
    assert ag.exp(ag.asarray(complex(-np.inf, np.nan))).item() == 0
    assert not ag.signbit(ag.expm1(ag.asarray(complex(-0.0, 0))).real)
    assert ag.grad(lambda z: ag.expm1(z).real)(ag.asarray(0j)).item() == 1
