"""Functions for neural networks.

Images are [batch, space..., channels], with one to three spatial axes. A `window`, `stride`,
`dilation` or `size` is one integer for all spatial axes, or one for each. `padding` is "valid"
(none), "same" (so that the result has ceil(size / stride) pixels), one width, or for each spatial
axis a width or a (before, after) pair.
"""

import math
from collections.abc import Sequence

from anygpu import _signatures
from anygpu._core import Array
from anygpu._core import nn as _nn
from anygpu.random import Generator, shared_generator
from anygpu.typing import ArrayLike, DTypeLike, Integers

Padding = str | int | Sequence[int | tuple[int, int]]


def _sliding(stride: Integers | None, padding: Padding, dilation: Integers) -> _nn.Sliding:
    stride = () if stride is None else stride
    if isinstance(padding, str):
        return _nn.Sliding(stride, padding, dilation)
    widths = [padding] if isinstance(padding, int) else padding
    return _nn.Sliding(
        stride, [(each, each) if isinstance(each, int) else each for each in widths], dilation
    )


def relu(x: ArrayLike) -> Array:
    """Returns max(x, 0). The gradient at 0 is 0."""
    return _nn.relu(x)


def relu6(x: ArrayLike) -> Array:
    """Returns x clipped to [0, 6]. The gradient at both bounds is 0."""
    return _nn.relu6(x)


def leaky_relu(x: ArrayLike, slope: float = 0.01) -> Array:
    """Returns x where it is positive, and `slope` * x elsewhere."""
    return _nn.leaky_relu(x, slope)


def elu(x: ArrayLike, alpha: float = 1.0) -> Array:
    """Returns x where it is positive, and `alpha` * (exp(x) - 1) elsewhere."""
    return _nn.elu(x, alpha)


def gelu(x: ArrayLike, approximate: bool = False) -> Array:
    """Returns x times the normal distribution function of x. `approximate` uses the tanh form."""
    return _nn.gelu(x, approximate)


def silu(x: ArrayLike) -> Array:
    """Returns x * sigmoid(x), which is also called swish."""
    return _nn.silu(x)


def sigmoid(x: ArrayLike) -> Array:
    """Returns 1 / (1 + exp(-x))."""
    return _nn.sigmoid(x)


def log_sigmoid(x: ArrayLike) -> Array:
    """Returns log(sigmoid(x)), without underflow."""
    return _nn.log_sigmoid(x)


def softplus(x: ArrayLike) -> Array:
    """Returns log(1 + exp(x)), without overflow."""
    return _nn.softplus(x)


def softsign(x: ArrayLike) -> Array:
    """Returns x / (1 + abs(x))."""
    return _nn.softsign(x)


def softmax(x: ArrayLike, axis: Integers | None = -1) -> Array:
    """Returns exp(x) divided by its sum over `axis`, which is one axis, several, or None (all)."""
    return _nn.softmax(x, axis)


def log_softmax(x: ArrayLike, axis: Integers | None = -1) -> Array:
    """Returns log(softmax(x, axis)), without underflow."""
    return _nn.log_softmax(x, axis)


def conv(
    x: ArrayLike,
    filters: ArrayLike,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
    groups: int = 1,
) -> Array:
    """Convolves the images x with `filters`, which are not flipped (a cross-correlation).

    The filters are [taps..., input channels per group, output channels]. They move by `stride`
    over images with zero `padding`, and their taps are `dilation` pixels apart. The channels are
    divided into `groups`, and each group of outputs sees only its own group of inputs.
    """
    return _nn.conv(x, filters, _sliding(stride, padding, dilation), groups)


def conv_transpose(
    x: ArrayLike,
    filters: ArrayLike,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
    groups: int = 1,
    output_size: Integers = (),
) -> Array:
    """Computes the adjoint of conv() with the same `filters`, `stride`, `padding` and so on.

    So x has the filters' output channels, and the result has their input channels. With a stride,
    conv() maps several spatial sizes to that of x, and `output_size` chooses among them. The
    default is the smallest, or x's size times the stride if the padding is "same".
    """
    sliding = _sliding(stride, padding, dilation)
    return _nn.conv_transpose(x, filters, sliding, groups, output_size)


def max_pool(
    x: ArrayLike,
    window: Integers,
    stride: Integers | None = None,
    padding: Padding = "valid",
    dilation: Integers = 1,
) -> Array:
    """Returns the maximum of each `window` of the images x. The `padding` is never a maximum.

    The default `stride` is the window's size, and the taps are `dilation` pixels apart. The first
    of equal maxima gets the gradient.
    """
    return _nn.max_pool(x, window, _sliding(stride, padding, dilation))


def sum_pool(
    x: ArrayLike,
    window: Integers,
    stride: Integers | None = None,
    padding: Padding = "valid",
    dilation: Integers = 1,
) -> Array:
    """Returns the sum of each `window` of the images x, in their type, or in int32 for bools.

    The `padding` is zeros. `stride` and `dilation` are as in max_pool().
    """
    return _nn.sum_pool(x, window, _sliding(stride, padding, dilation))


def avg_pool(
    x: ArrayLike,
    window: Integers,
    stride: Integers | None = None,
    padding: Padding = "valid",
    dilation: Integers = 1,
    count_padding: bool = False,
) -> Array:
    """Returns the mean of each `window` of the images x.

    The `padding` is left out of the mean, or counts as zeros with `count_padding`. `stride` and
    `dilation` are as in max_pool().
    """
    return _nn.avg_pool(x, window, _sliding(stride, padding, dilation), count_padding)


def sliding_windows(
    x: ArrayLike,
    window: Integers,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
) -> Array:
    """Returns each `window` of the images x, as [batch, space..., channels, taps...].

    This is also called im2col or unfold. `stride`, `padding` and `dilation` are as in conv().
    """
    return _nn.sliding_windows(x, window, _sliding(stride, padding, dilation))


def overlap_add(
    windows: ArrayLike,
    size: Integers,
    stride: Integers = 1,
    padding: Padding = "valid",
    dilation: Integers = 1,
) -> Array:
    """Adds each tap of `windows` to its pixel, in images of the spatial `size`.

    This is the adjoint of sliding_windows() with the same `stride`, `padding` and `dilation`, and
    is also called col2im or fold.
    """
    return _nn.overlap_add(windows, size, _sliding(stride, padding, dilation))


def resize(
    x: ArrayLike,
    size: Integers,
    method: str = "linear",
    coordinate_mode: str = "half_pixel",
    antialias: bool = False,
    float32_scale: bool = False,
) -> Array:
    """Resizes the images x to the spatial `size`.

    The `method` is "nearest", "linear", "cubic" (Keys's, with a = -0.5), "lanczos3" or "lanczos5".
    Only the first keeps integers. When an axis goes from n to m pixels, `coordinate_mode` says
    where output pixel i lies in the input:

    - "half_pixel": at (i + 0.5) * n / m - 0.5, as in Keras.
    - "asymmetric": at i * n / m, as in TensorFlow 1. Here "nearest" rounds down.
    - "align_corners": at i * (n - 1) / (m - 1), as in Caffe's Interp layer.

    With `antialias`, the filter widens along an axis that shrinks. With `float32_scale`, the ratio
    of the sizes and the coordinates are rounded to float32 as in TensorFlow, which can change the
    nearest pixel.
    """
    return _nn.resize(x, size, method, coordinate_mode, antialias, float32_scale)


def resample(
    x: ArrayLike, coordinates: ArrayLike, axis: int, method: str = "linear", width: ArrayLike = 1.0
) -> Array:
    """Interpolates x along `axis` at a vector of `coordinates`, where element i lies at i.

    The `method` is one of resize()'s except "nearest", and its filter is stretched by `width`.
    A coordinate more than 0.5 outside the axis gives 0. The coordinates and the width get
    gradients too.
    """
    return _nn.resample(x, coordinates, axis, method, width)


def depth_to_space(x: ArrayLike, block_size: int, channel_major: bool = False) -> Array:
    """Spreads the channels of each pixel of 2-D images over a square of `block_size` pixels a side.

    The input's channels are ordered as [row, column, channel], or with `channel_major` as
    [channel, row, column], which is also called pixel shuffle.
    """
    return _nn.depth_to_space(x, block_size, channel_major)


def space_to_depth(x: ArrayLike, block_size: int, channel_major: bool = False) -> Array:
    """Undoes depth_to_space() with the same `block_size` and `channel_major`."""
    return _nn.space_to_depth(x, block_size, channel_major)


def rgb_to_hsv(x: ArrayLike) -> Array:
    """Converts the last axis from red, green and blue to hue (0 to 1), saturation and value."""
    return _nn.rgb_to_hsv(x)


def hsv_to_rgb(x: ArrayLike) -> Array:
    """Undoes rgb_to_hsv(). A hue outside [0, 1] wraps around."""
    return _nn.hsv_to_rgb(x)


def rgb_to_grayscale(x: ArrayLike) -> Array:
    """Converts the last axis to one channel: 0.2989 * red + 0.587 * green + 0.114 * blue."""
    return _nn.rgb_to_grayscale(x)


def moments(
    x: ArrayLike, axis: Integers | None = None, keepdims: bool = False
) -> tuple[Array, Array]:
    """Returns the mean and the biased variance over `axis`, in at least float32.

    Both take one pass over the data. With `keepdims` the reduced axes stay, with size 1.
    """
    return _nn.moments(x, axis, keepdims)


def batch_norm(x: ArrayLike, epsilon: float = 1e-5, axis: int = -1) -> tuple[Array, Array, Array]:
    """Returns (x - mean) / sqrt(variance + `epsilon`), and that mean and biased variance.

    There is one of each for every channel, and the channels lie along `axis`. No scale or offset
    is applied.
    """
    return _nn.batch_norm(x, epsilon, axis)


def layer_norm(x: ArrayLike, axis: Integers | None = -1, epsilon: float = 1e-5) -> Array:
    """Returns (x - mean) / sqrt(variance + `epsilon`), with the moments taken over `axis`."""
    return _nn.layer_norm(x, axis, epsilon)


def rms_norm(x: ArrayLike, axis: Integers | None = -1, epsilon: float = 1e-5) -> Array:
    """Returns x / sqrt(mean(x * x) + `epsilon`), with the mean taken over `axis`."""
    return _nn.rms_norm(x, axis, epsilon)


def group_norm(x: ArrayLike, groups: int, epsilon: float = 1e-5) -> Array:
    """Applies layer_norm() with `epsilon` to each of an image's `groups` of adjacent channels."""
    return _nn.group_norm(x, groups, epsilon)


def local_response_norm(
    x: ArrayLike, radius: int, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Array:
    """Returns x / (`bias` + `alpha` * s) ** `beta`.

    s is the sum of the squares that are at most `radius` channels away along the last axis.
    """
    return _nn.local_response_norm(x, radius, bias, alpha, beta)


def attention(
    queries: ArrayLike,
    keys: ArrayLike,
    values: ArrayLike,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    bias: ArrayLike | None = None,
    soft_cap: float | None = None,
    mask_value: float = -math.inf,
    *,
    diagonal: int | None = None,
    dropout: float = 0.0,
    generator: Generator | None = None,
) -> Array:
    """Computes scaled dot-product attention: softmax(scores) @ values.

    `queries`, `keys` and `values` are [batch..., length, features], and their batch axes broadcast.
    The last of those counts the heads. For grouped-query attention, the keys and values may have a
    divisor of the queries' heads, and neighbouring queries' heads then share one.
    The scores are queries @ keys.mT times `scale`, which is 1 / sqrt(features) by default. With
    `soft_cap` they become soft_cap * tanh(scores / soft_cap). Then `bias` is added.

    A `mask` of bools or integers hides the keys where it is 0, and one of floats is added to the
    scores. `causal` hides later keys. It aligns the last query with the last key, so the keys may
    begin with a cache. A hidden key gets the score `mask_value`. By default, a query that sees no
    key gives zeros. With `diagonal`, causal query i sees the keys up to i + diagonal.

    `dropout` is the rate at which weights are zeroed after the softmax, drawn from `generator`.
    The scores are never stored, so memory grows only with the length.
    """
    stream = (generator or shared_generator())._stream if dropout != 0 else None
    options = _nn.AttentionOptions(diagonal, dropout, stream)
    return _nn.attention(
        queries, keys, values, mask, causal, scale, bias, soft_cap, mask_value, options
    )


def rotary_embedding(
    x: ArrayLike,
    positions: ArrayLike | None = None,
    base: float = 10000.0,
    interleaved: bool = False,
) -> Array:
    """Applies rotary position embeddings (RoPE) to x, which is [batch..., length, features].

    Pair i of the features turns by the angle position * base ** (-2 * i / features). It consists of
    features i and i + features / 2, as in Llama, or with `interleaved` of 2 * i and 2 * i + 1, as
    in GPT-J. `positions` broadcast to x without its last axis, and are 0, 1, 2... by default.
    """
    return _nn.rotary_embedding(x, positions, base, interleaved)


def dropout(x: ArrayLike, rate: float, generator: Generator | None = None) -> Array:
    """Zeroes each element with the probability `rate`, and divides the others by 1 - rate.

    It draws from `generator`, or by default from the generator behind anygpu.random's functions.
    """
    return _nn.dropout(x, rate, (generator or shared_generator())._stream)


def one_hot(labels: ArrayLike, classes: int, dtype: DTypeLike = "float32") -> Array:
    """Adds a last axis of size `classes` and type `dtype`, which is 1 at each of the `labels`.

    A label that is out of range gives only zeros.
    """
    return _nn.one_hot(labels, classes, dtype)


def cross_entropy(logits: ArrayLike, targets: ArrayLike, axis: int = -1) -> Array:
    """Returns the softmax cross-entropy of each sample, whose `logits` lie along `axis`.

    The `targets` are integer labels without that axis, or probabilities shaped like the logits.
    A label that is out of range is an error.
    """
    return _nn.cross_entropy(logits, targets, axis)


def binary_cross_entropy(logits: ArrayLike, targets: ArrayLike) -> Array:
    """Returns the element-wise cross-entropy of sigmoid(`logits`) and `targets` from 0 to 1."""
    return _nn.binary_cross_entropy(logits, targets)


def squared_error(predictions: ArrayLike, targets: ArrayLike) -> Array:
    """Returns (`predictions` - `targets`) ** 2 for each element."""
    return _nn.squared_error(predictions, targets)


def huber_loss(predictions: ArrayLike, targets: ArrayLike, delta: float = 1.0) -> Array:
    """Returns (`predictions` - `targets`) ** 2 / 2, continued linearly beyond an error `delta`."""
    return _nn.huber_loss(predictions, targets, delta)


_signatures.make_static(globals())
