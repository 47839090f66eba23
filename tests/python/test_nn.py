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


def test_attention(rng):
    q, k, v = (normal(rng, 2, 3, 4) for _ in range(3))
    weights = np.tril(np.exp(q.numpy() @ k.numpy().mT / 2))
    expected = weights / weights.sum(-1, keepdims=True) @ v.numpy()
    check(ag.nn.attention(q, k, v, causal=True), expected)
    expected[:, 1] = 0
    check(ag.nn.attention(q, k, v, np.tri(3, dtype=bool) & [[True], [False], [True]]), expected)


def test_activations_and_losses():
    x = ag.asarray([[1000.0, 0, -1000], [1, 1, 1]])
    check(ag.nn.cross_entropy(x, [1, 2]), [1000, math.log(3)], "float32")
    check(ag.nn.cross_entropy(x, ag.nn.one_hot([1, 2], 3)), [1000, math.log(3)], "float32")
    check(ag.nn.binary_cross_entropy(x[0], [0, 1, 0]), [1000, math.log(2), 0], "float32")
    check(ag.nn.huber_loss([0.5, 3.0], 0), [0.125, 2.5], "float32")
    check(ag.nn.gelu(x[:, 0]), [1000, 0.8413447], "float32")
    check(ag.nn.gelu(x[:, 0], approximate=True), [1000, 0.8411920], "float32")
