"""theano.tensor.nnet. Images are [batch, channels, space...]."""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.scalar import upcast
from pytensor.tensor import special

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.theano._native import Native, tensor_type
from anygpu.theano._stability import checked_labels

_HINTS = {
    "unroll_batch",
    "unroll_kern",
    "unroll_patch",
    "version",
    "verbose",
    "openmp",
    "direction_hint",
}


def _as_rows(x: Any) -> Any:
    tensor = pt.as_tensor_variable(x)
    if not tensor.dtype.startswith("float"):
        raise ValueError(f"softmax takes floats, so cast the {tensor.dtype} tensor first")
    return pt.shape_padleft(tensor) if tensor.ndim == 1 else tensor


def _as_floats(x: Any) -> Any:
    """Casts to the float type that Theano's element-wise functions return for x."""
    return pt.cast(x, pt.sigmoid(x).dtype)


def softmax(c: Any) -> Any:
    return special.softmax(_as_rows(c), axis=-1)


def logsoftmax(c: Any) -> Any:
    return special.log_softmax(_as_rows(c), axis=-1)


def relu(x: Any, alpha: Any = 0) -> Any:
    """As in Theano, the gradient at zero is the mean of the two slopes."""
    tensor, slope = _as_floats(x), pt.as_tensor_variable(alpha)
    return 0.5 * (1 + slope) * tensor + 0.5 * (1 - slope) * abs(tensor)


def elu(x: Any, alpha: Any = 1) -> Any:
    return pt.switch(x > 0, x, alpha * pt.expm1(x))


def selu(x: Any) -> Any:
    return 1.0507009873554805 * elu(x, 1.6732632423543772)


def softsign(x: Any) -> Any:
    x = _as_floats(x)
    return x / (1 + abs(x))


def hard_sigmoid(x: Any) -> Any:
    return pt.clip(_as_floats(x) / 5 + 0.5, 0, 1)


def ultra_fast_sigmoid(x: Any) -> Any:
    """Theano's approximation of tanh(x / 2) in three pieces."""
    x = _as_floats(x)
    half, top = abs(x) / 2, 0.99505475368673
    line = 0.935409070603099 + 0.0458812946797165 * (half - 1.7)
    height = pt.switch(half < 1.7, 1.5 * half / (1 + half), pt.switch(half < 3, line, top))
    return ((1 + pt.sign(x) * height) / 2).astype(x.dtype)


def binary_crossentropy(output: Any, target: Any) -> Any:
    return -(target * pt.log(output) + (1.0 - target) * pt.log(1.0 - output))


def categorical_crossentropy(coding_dist: Any, true_dist: Any) -> Any:
    logs, truth = pt.log(coding_dist), pt.as_tensor_variable(true_dist)
    if truth.ndim == logs.ndim:
        return -pt.sum(truth * logs, axis=-1)
    if (logs.ndim, truth.ndim) != (2, 1) or "int" not in truth.dtype:
        raise TypeError(
            "categorical_crossentropy: the truth is distributions, or a vector of integers"
        )
    return -logs[pt.arange(truth.shape[0]), checked_labels(truth, logs)]


def batch_normalization(
    inputs: Any, gamma: Any, beta: Any, mean: Any, std: Any, mode: str = "low_mem"
) -> Any:
    if mode not in ("low_mem", "high_mem"):
        raise ValueError(f'batch_normalization: the mode is "low_mem" or "high_mem", not "{mode}"')
    return (inputs - mean) * (gamma / std) + beta


def _engine_arguments(settings: Any, filters: ag.Array) -> tuple[Any, ...]:
    """Converts Theano's filters and settings to the arguments of ag.nn.conv after the images."""
    border, stride, flips, dilation, groups = settings
    space = list(range(2, filters.ndim))
    kernel = ag.permute_dims(ag.flip(filters, space) if flips else filters, [*space, 1, 0])
    spans = [(taps - 1) * rate + 1 for taps, rate in zip(kernel.shape, dilation, strict=False)]
    if border in ("half", "full"):
        border = [span // 2 if border == "half" else span - 1 for span in spans]
    return kernel, stride, border, dilation, groups


# Pickled graphs hold the names and arguments of _convolve and _spread, so those must not change.
def _convolve(*arguments: Any) -> list[ag.Array]:
    *settings, x, filters = arguments
    result = ag.nn.conv(ag.moveaxis(x, 1, -1), *_engine_arguments(settings, filters))
    return [ag.moveaxis(result, -1, 1)]


def _spread(settings: Any, x: ag.Array, filters: ag.Array, size: Any) -> list[ag.Array]:
    """The transposed convolution."""
    arguments = *_engine_arguments(settings, filters), size.tolist()
    result = ag.nn.conv_transpose(ag.moveaxis(x, 1, -1), *arguments)
    return [ag.moveaxis(result, -1, 1)]


def _operands(x: Any, filters: Any, rank: int) -> list[Any]:
    pair = [pt.as_tensor_variable(each) for each in (x, filters)]
    if any(each.ndim != rank + 2 for each in pair):
        raise TypeError(
            f"conv{rank}d takes tensors of {rank + 2} axes, not {pair[0].ndim} and {pair[1].ndim}"
        )
    return [each.astype(upcast(pair[0].dtype, pair[1].dtype)) for each in pair]


def _settings(
    rank: int, border: Any, stride: Any, flips: bool, dilation: Any, groups: int
) -> tuple[Any, ...]:
    if len(stride) != rank or len(dilation) != rank:
        raise ValueError(f"conv{rank}d takes {rank} strides and {rank} dilations")
    is_word = isinstance(border, str)
    if border is None or (is_word and border not in ("valid", "half", "full")):
        raise ValueError(f'the border_mode is "valid", "half", "full" or numbers, not "{border}"')
    border = tuple(border) if isinstance(border, list) else border
    return border, tuple(stride), flips, tuple(dilation), groups


def _convolution(rank: int, x: Any, filters: Any, *settings: Any) -> Any:
    x, filters = _operands(x, filters, rank)
    kind = tensor_type(x.dtype, [x.broadcastable[0], filters.broadcastable[0], *[False] * rank])
    return Native(_convolve, _settings(rank, *settings), [Need.DEVICE] * 2, [kind])(x, filters)


def _transposed(rank: int, x: Any, filters: Any, shape: Any, *settings: Any) -> Any:
    x, filters = _operands(x, filters, rank)
    has_one_channel = filters.broadcastable[1] and settings[-1] == 1
    kind = tensor_type(x.dtype, [x.broadcastable[0], has_one_channel, *[False] * rank])
    needs = [Need.DEVICE, Need.DEVICE, Need.HOST]
    op = Native(_spread, (_settings(rank, *settings),), needs, [kind])
    return op(x, filters, pt.stack([shape[axis] for axis in range(-rank, 0)]))


def _refuse_unshared(unshared: bool) -> None:
    if unshared:
        raise NotImplementedError("anygpu has no convolution with unshared=True")


def conv2d(
    input: Any,
    filters: Any,
    input_shape: object = None,
    filter_shape: object = None,
    border_mode: Any = "valid",
    subsample: Sequence[int] = (1, 1),
    filter_flip: bool = True,
    image_shape: object = None,
    filter_dilation: Sequence[int] = (1, 1),
    num_groups: int = 1,
    unshared: bool = False,
    **hints: object,
) -> Any:
    """The shapes and the `hints` only guided Theano's choice of code, and are ignored."""
    _refuse_unshared(unshared)
    for name in hints.keys() - _HINTS:
        raise ValueError(f"conv2d has no argument {name}")
    settings = border_mode, subsample, filter_flip, filter_dilation, num_groups
    return _convolution(2, input, filters, *settings)


def conv3d(
    input: Any,
    filters: Any,
    input_shape: object = None,
    filter_shape: object = None,
    border_mode: Any = "valid",
    subsample: Sequence[int] = (1, 1, 1),
    filter_flip: bool = True,
    filter_dilation: Sequence[int] = (1, 1, 1),
    num_groups: int = 1,
) -> Any:
    settings = border_mode, subsample, filter_flip, filter_dilation, num_groups
    return _convolution(3, input, filters, *settings)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    filter_shape: object = None,
    border_mode: Any = "valid",
    input_dilation: Sequence[int] = (1, 1),
    filter_flip: bool = True,
    filter_dilation: Sequence[int] = (1, 1),
    num_groups: int = 1,
    unshared: bool = False,
) -> Any:
    _refuse_unshared(unshared)
    settings = border_mode, input_dilation, filter_flip, filter_dilation, num_groups
    return _transposed(2, input, filters, output_shape, *settings)
