"""Results that a plain float32 formula would get wrong."""

import anygpu as ag
import numpy as np
import pytest
from drawing import check

STAMPS = np.array([1700000001, 1700000003, 1700000008])


@pytest.mark.sampled
def test_quotients_and_roots_are_rounded_correctly(rng):
    k = np.arange(1, 2000, dtype="float32")
    assert ag.floor(ag.asarray(k * 55) / 55).tolist() == k.tolist()
    a, b = rng.lognormal(0, 8, (2, 100_000)).astype("float32")
    np.testing.assert_array_equal((ag.asarray(a) / b).numpy(), a / b)
    np.testing.assert_array_equal(ag.sqrt(a).numpy(), np.sqrt(a))


@pytest.mark.sampled
@pytest.mark.parametrize("mean", [1e3, 1e6, 1.6e7])
def test_variance_with_a_large_mean(mean):
    host = (mean + np.arange(300_000).reshape(-1, 2) % 3).astype("float32")
    x = ag.asarray(host)
    check(ag.var(x), 2 / 3, "float32", 1e-4)
    assert ag.mean(x).item() == mean + 1
    check(ag.std(x, axis=0, ddof=1), host.astype(float).std(0, ddof=1), "float32", 1e-4)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, t: t > 1700000001.5,
        lambda xp, t: t == 1700000003.0,
        lambda xp, t: t - 1.7e9,
        lambda xp, t: -1700000000.5 + t,
        lambda xp, t: t % 7.0,
        lambda xp, t: t - [1700000001.0],
        lambda xp, t: t - xp.linspace(1700000001, 1700000003, 3, dtype="int64"),
        lambda xp, t: t - t.mean(),
        lambda xp, t: t - xp.median(t),
        lambda xp, t: t.std(),
        lambda xp, t: xp.sin(t),
        lambda xp, t: xp.searchsorted(t, 1700000002.5),
        lambda xp, t: xp.isclose(t, t[0], rtol=0, atol=3),
    ],
)
def test_wide_integers_keep_their_digits(function, dtype):
    host = STAMPS.astype(dtype)
    np.testing.assert_allclose(function(ag, ag.asarray(host)).numpy() * 1, function(np, host), 1e-6)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, t, other: xp.subtract(other, t),
        lambda xp, t, other: xp.isin(t, other),
        lambda xp, t, other: xp.searchsorted(other, t),
        lambda xp, t, other: xp.array_equal(t, other),
        lambda xp, t, other: xp.where(t < 0, t, other),
        lambda xp, t, other: xp.clip(t * 2, None, other),
        lambda xp, t, other: xp.concatenate([other, t, other]),
        lambda xp, t, other: xp.vstack([t, other]),
        lambda xp, t, other: xp.diff(t, prepend=other),
        lambda xp, t, other: xp.einsum("i,i", t % 2, other),
    ],
)
def test_a_list_keeps_its_digits_beside_a_wide_array(function, dtype):
    host, other = STAMPS.astype(dtype), STAMPS.astype(float).tolist()
    np.testing.assert_array_equal(function(ag, ag.asarray(host), other), function(np, host, other))


def test_signed_and_unsigned_integers_compare_exactly():
    signed, unsigned = ag.asarray([2**53, -1, -1]), ag.asarray([2**53 + 1, 0, 2**64 - 1], "uint64")
    assert ag.all(signed < unsigned)
    assert not ag.any((unsigned <= signed) | (unsigned == signed))


def test_a_large_float_keeps_its_digits_in_jit():
    assert ag.jit(ag.greater)(STAMPS, 1700000001.5).tolist() == [False, True, True]


def test_clipping_passes_a_nan_on():
    x = ag.asarray([np.nan, 1.0])
    for y in (ag.clip(x, 0, 6), ag.nn.relu(x), ag.minimum(6, x), ag.nn.elu(x), ag.nn.leaky_relu(x)):
        check(y, [np.nan, 1], "float32")


def test_gradients_of_products_with_a_zero():
    x = ag.asarray([2.0, 0, 3, 4])
    assert ag.grad(lambda x: ag.cumprod(x).sum())(x).tolist() == [1, 32, 0, 0]
    assert ag.grad(ag.prod)(x).tolist() == [0, 24, 0, 0]


@pytest.mark.parametrize("place", [list, ag.asarray])
@pytest.mark.parametrize(
    ("probabilities", "replace"),
    [([np.nan, 1, 1], True), ([1, -1, 1], True), ([0, 0, 0], True), ([1, 1, 0], False)],
)
def test_impossible_probabilities_are_refused(probabilities, replace, place):
    with pytest.raises(ValueError, match="probabilit"):
        ag.random.default_rng(0).choice(3, 3, replace, place(probabilities)).numpy()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.bernoulli(1.5),
        lambda rng: rng.bernoulli(ag.asarray([np.nan])),
        lambda rng: rng.normal(0, ag.asarray([-1.0])),
        lambda rng: rng.exponential(-1.0),
        lambda rng: rng.integers(ag.asarray([3]), 3),
        lambda rng: rng.integers(0, ag.asarray([300]), dtype="uint8"),
        lambda rng: rng.categorical(ag.full(2, -np.inf)),
    ],
)
def test_other_impossible_draws_are_refused(draw):
    with pytest.raises(ValueError):
        draw(ag.random.default_rng(0)).numpy()


def test_random_integers_have_all_their_bits():
    rng = ag.random.default_rng(0)
    assert set((rng.integers(2**62, size=200) % 4).tolist()) == {0, 1, 2, 3}
    assert (rng.integers(3 * 2**61, size=10_000) < 2**62).mean().item() == pytest.approx(
        2 / 3, 0.03
    )
    assert set(rng.choice(4, 200, p=[0, 1e-30, 0, 1e-30]).tolist()) == {1, 3}
    assert set(rng.categorical(ag.full((200, 2), 1e9)).tolist()) == {0, 1}


def test_an_integer_mask_hides_keys():
    q, k, v = ag.zeros((1, 2)), ag.zeros((2, 2)), ag.asarray([[1.0], [100.0]])
    assert ag.nn.attention(q, k, v, mask=np.array([1, 0], "int32")).item() == 1
    with pytest.raises(ValueError, match="only 0 and 1"):
        ag.nn.attention(q, k, v, mask=[0, -10000]).item()


def test_causal_attention_ends_at_the_last_key(rng):
    q, k, v = (ag.asarray(rng.normal(size=(5, 3))) for _ in range(3))
    whole = ag.nn.attention(q, k, v, causal=True).numpy()
    check(ag.nn.attention(q[3:], k, v, causal=True), whole[3:])
    assert ag.nn.attention(q, k[:1], v[:1], causal=True).tolist() == [[0] * 3] * 4 + v[:1].tolist()


@pytest.mark.sampled
def test_whole_powers_of_whole_numbers_are_whole():
    bases, exponents = np.arange(-10, 11)[:, None], np.arange(7)
    powers = ag.asarray(bases, ag.float32) ** ag.asarray(exponents, ag.float32)
    assert powers.tolist() == (bases**exponents).tolist()
