from unittest import mock

import keras
import numpy as np
import pytest


@pytest.fixture(params=["multi_head", "grouped_query"])
def layer(request):
    if request.param == "multi_head":
        return keras.layers.MultiHeadAttention(2, 4, dropout=0.3, seed=1)
    return keras.layers.GroupQueryAttention(4, 4, 2, dropout=0.3, seed=1)


def test_a_layer_with_dropout_stores_no_scores(rng, layer):
    x = rng.normal(size=(2, 9, 6)).astype("f")
    layer.build(x.shape, x.shape)
    with mock.patch.object(layer._softmax, "call", side_effect=AssertionError):
        assert layer(x, x, training=True, use_causal_mask=True).shape == x.shape


@pytest.mark.parametrize("is_causal", [False, True])
def test_a_layer_with_dropout_infers_as_its_unfused_form(rng, layer, is_causal):
    x = rng.normal(size=(2, 9, 6)).astype("f")
    mask = rng.random((2, 9, 9)) < 0.7
    mask[0, 3] = False
    options = {"attention_mask": mask, "use_causal_mask": is_causal}
    unfused, _ = layer(x, x, return_attention_scores=True, **options)
    np.testing.assert_allclose(layer(x, x, **options), unfused, atol=1e-5)


def test_a_layer_drops_other_weights_in_each_call_and_keeps_their_mean(rng, layer):
    x = np.repeat(rng.normal(size=(1, 12, 6)).astype("f"), 400, 0)
    first, second = (np.asarray(layer(x, x, training=True)) for _ in range(2))
    assert not np.allclose(first, second, atol=0.01)
    standard_errors = first.std(0) / np.sqrt(len(x))
    assert (abs(first.mean(0) - np.asarray(layer(x[:1], x[:1]))[0]) < 5 * standard_errors).all()
