"""Fused attention and rotary embeddings, against NumPy in float64."""

import textwrap

import anygpu as ag
import numpy as np
import pytest
from drawing import check, normal, run_python


def attended(q, k, v, hidden=False, bias=0.0, mask_value=-np.inf):
    repeats = q.shape[-3] // k.shape[-3]
    k, v = (np.repeat(x, repeats, -3) for x in (k, v))
    scores = np.where(hidden, mask_value, q @ k.mT / np.sqrt(q.shape[-1]) + bias)
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(np.exp(scores - scores.max(-1, keepdims=True)))
        return np.nan_to_num(weights / weights.sum(-1, keepdims=True)) @ v


def operands(rng, heads, key_heads, queries, keys, features=8):
    shapes = (heads, queries, features), (key_heads, keys, features), (key_heads, keys, 5)
    return [rng.normal(size=(2, *shape)).astype("f") for shape in shapes]


def test_attention(rng):
    q, k, v = (normal(rng, 2, 3, 4) for _ in range(3))
    weights = np.tril(np.exp(q.numpy() @ k.numpy().mT / 2))
    expected = weights / weights.sum(-1, keepdims=True) @ v.numpy()
    check(ag.nn.attention(q, k, v, causal=True), expected)
    expected[:, 1] = 0
    check(ag.nn.attention(q, k, v, np.tri(3, dtype=bool) & [[True], [False], [True]]), expected)


def test_attention_with_a_bias_a_cap_and_a_finite_mask_value(rng):
    q, k, v, bias = (rng.normal(size=(2, 3, 3)) for _ in range(4))
    mask = np.tri(3, k=-1, dtype=bool)
    scores = np.where(mask, 2 * np.tanh(0.7 * q @ k.mT / 2) + bias, -1e30)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = weights / weights.sum(-1, keepdims=True) @ v
    options = {"scale": 0.7, "bias": bias, "soft_cap": 2}
    check(ag.nn.attention(q, k, v, mask, **options, mask_value=-1e30), expected)
    expected[:, 0] = 0
    check(ag.nn.attention(q, k, v, mask, **options), expected)


def test_attention_in_float16_scales_before_it_can_overflow():
    x = ag.full((2, 48), 60, ag.float16)
    check(ag.nn.attention(x, x, x), x.numpy())


@pytest.mark.parametrize(("queries", "keys"), [(1, 70), (70, 131), (100, 37)])
def test_grouped_heads_with_a_causal_mask(rng, queries, keys):
    x = operands(rng, 6, 2, queries, keys)
    for diagonal in None, 0:
        hidden = ~np.tri(queries, keys, keys - queries if diagonal is None else 0, bool)
        found = ag.nn.attention(*x, causal=True, diagonal=diagonal).numpy()
        np.testing.assert_allclose(
            found, attended(*(each.astype("d") for each in x), hidden), atol=1e-5
        )


def test_a_query_that_a_finite_mask_blinds_averages_also_the_later_keys(rng):
    x = operands(rng, 1, 1, 70, 70)
    mask = np.arange(70) >= 9
    hidden = ~(np.tri(70, dtype=bool) & mask)
    found = ag.nn.attention(*x, mask, causal=True, mask_value=-1e38).numpy()
    np.testing.assert_allclose(found, attended(*x, hidden, mask_value=-1e38), atol=1e-5)


@pytest.mark.parametrize("bias", [0.0, -1e9])
def test_gradients_are_those_of_the_formula(rng, bias):
    x = [*operands(rng, 2, 1, 20, 33), np.where(np.arange(20)[:, None] < 3, bias, 0).astype("f")]
    weights = rng.normal(size=(2, 2, 20, 5)).astype("f")

    def formula(q, k, v, bias):
        return ag.nn.softmax(q @ k.mT / 8**0.5 + bias) @ v

    fused, plain = (
        ag.vjp(function, *map(ag.asarray, x))[1](ag.asarray(weights))
        for function in (lambda q, k, v, bias: ag.nn.attention(q, k, v, bias=bias), formula)
    )
    for found, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=2e-5)


def test_huge_scores_pick_one_key():
    x = ag.asarray(np.eye(9, dtype="f") * 1e12)
    check(ag.nn.attention(x, x, ag.eye(9), scale=0.3), np.eye(9, dtype="f"))
    check(ag.grad(lambda v: ag.nn.attention(x, x, v, scale=0.3).sum())(x), np.ones((9, 9), "f"))


def test_nan_reaches_only_the_queries_that_see_it(rng):
    q, k, v = operands(rng, 1, 1, 12, 12)
    k[..., 7, 0] = np.nan
    is_nan = np.isnan(ag.nn.attention(q, k, v, causal=True).numpy()).all((0, 1, 3))
    assert is_nan.tolist() == [False] * 7 + [True] * 5


def test_dropout_zeroes_weights_alike_in_both_passes():
    zeros = ag.zeros((3, 40, 4))

    def weights_of(values):
        return ag.nn.attention(zeros, zeros, values, dropout=0.25, generator=ag.random.Generator(1))

    weights, pullback = ag.vjp(weights_of, ag.broadcast_to(ag.eye(40), (3, 40, 40)))
    kept = weights.numpy() != 0
    assert 0.7 < kept.mean() < 0.8
    assert (kept[0] != kept[1]).any()
    np.testing.assert_allclose(weights.numpy()[kept], 1 / 30, rtol=1e-5)
    gradient = pullback(ag.broadcast_to(ag.eye(40), (3, 40, 40)))[0]
    np.testing.assert_allclose(gradient.numpy(), weights.numpy().mT, rtol=1e-5)


def test_operands_that_do_not_fit_are_refused():
    x = ag.zeros((4, 6, 8))
    with pytest.raises(ValueError, match="same features"):
        ag.nn.attention(x, x[..., :4], x)
    with pytest.raises(ValueError, match="attention"):
        ag.nn.attention(x, x[:3], x[:3])
    with pytest.raises(ValueError, match="diagonal needs causal"):
        ag.nn.attention(x, x, x, diagonal=1)
    assert ag.nn.attention(x, x[:, :0], x[:, :0]).numpy().tolist() == np.zeros(x.shape).tolist()
    assert ag.nn.attention(x[:, :0], x, x).shape == (4, 0, 8)


def test_memory_grows_with_the_length_also_with_masks_and_dropout():
    code = """
        import anygpu as ag
        ag.set_default_device("cpu")
        def loss(x, key):
            draws = ag.random.Generator.from_key(key)
            mask = ag.arange(2048) < 2000
            return ag.nn.attention(x, x, x, mask, True, dropout=0.1, generator=draws).sum()
        ag.jit(ag.grad(loss))(ag.ones((2, 2048, 8)), ag.random.Generator(0).key()).numpy()
        print(ag.default_device().peak_bytes)
    """
    assert int(run_python("-c", textwrap.dedent(code))) < 2048 * 2048


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_multiplies_pairs_as_complex_numbers(rng, interleaved):
    x = rng.normal(size=(2, 3, 5, 8)).astype("f")
    parts = (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :4], np.s_[..., 4:])
    for positions in None, rng.integers(99, size=(2, 1, 5)):
        places = np.arange(5) if positions is None else positions
        turns = np.exp(1j * places[..., None] * 500.0 ** (-np.arange(4) / 4))
        expected = (x[parts[0]] + 1j * x[parts[1]]) * turns
        found = ag.nn.rotary_embedding(x, positions, 500, interleaved).numpy()
        np.testing.assert_allclose(found[parts[0]] + 1j * found[parts[1]], expected, atol=5e-5)
    with pytest.raises(ValueError, match="even number"):
        ag.nn.rotary_embedding(x[..., :3])
