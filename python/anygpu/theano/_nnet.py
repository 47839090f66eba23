"""theano.tensor.nnet. Images are [batch, channels, space...]."""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.scalar import upcast
from pytensor.tensor import special

import anygpu as ag
from anygpu._programs import Need
from anygpu._programs.steps import pulled_back
from anygpu.theano._native import Native, like


def _as_rows(x: Any) -> Any:
    tensor = pt.as_tensor_variable(x)
    return pt.shape_padleft(tensor) if tensor.ndim == 1 else tensor


def softmax(c: Any) -> Any:
    return special.softmax(_as_rows(c), axis=-1)


def logsoftmax(c: Any) -> Any:
    return special.log_softmax(_as_rows(c), axis=-1)


def relu(x: Any, alpha: Any = 0) -> Any:
    """Its slope at zero is the mean of the two, as Theano's is."""
    tensor, slope = pt.as_tensor_variable(x), pt.as_tensor_variable(alpha)
    return 0.5 * (1 + slope) * tensor + 0.5 * (1 - slope) * abs(tensor)


def elu(x: Any, alpha: Any = 1) -> Any:
    return pt.switch(x > 0, x, alpha * pt.expm1(x))


def selu(x: Any) -> Any:
    return 1.0507009873554805 * elu(x, 1.6732632423543772)


def softsign(x: Any) -> Any:
    return x / (1 + abs(x))


def hard_sigmoid(x: Any) -> Any:
    return pt.clip(x / 5 + 0.5, 0, 1)


def binary_crossentropy(output: Any, target: Any) -> Any:
    return -(target * pt.log(output) + (1 - target) * pt.log(1 - output))


def categorical_crossentropy(coding_dist: Any, true_dist: Any) -> Any:
    logs, truth = pt.log(coding_dist), pt.as_tensor_variable(true_dist)
    if truth.ndim == logs.ndim:
        return -pt.sum(truth * logs, axis=-1)
    if (logs.ndim, truth.ndim) != (2, 1):
        raise TypeError(
            "categorical_crossentropy: the truth is distributions, or a vector of classes"
        )
    return -logs[pt.arange(truth.shape[0]), truth]


def batch_normalization(
    inputs: Any, gamma: Any, beta: Any, mean: Any, std: Any, mode: str = "low_mem"
) -> Any:
    return (inputs - mean) * (gamma / std) + beta


def _padding(mode: Any, spans: Sequence[int]) -> Any:
    if mode in ("valid", "half", "full"):
        return [{"valid": 0, "half": span // 2, "full": span - 1}[mode] for span in spans]
    if isinstance(mode, str):
        raise ValueError(f'the border_mode is "valid", "half", "full" or numbers, not "{mode}"')
    return mode


def _convolve(
    border: Any,
    stride: Any,
    flips: bool,
    dilation: Any,
    groups: int,
    x: ag.Array,
    filters: ag.Array,
) -> list[ag.Array]:
    kernel = ag.permute_dims(
        ag.flip(filters, list(range(2, x.ndim))) if flips else filters, [*range(2, x.ndim), 1, 0]
    )
    spans = [(taps - 1) * rate + 1 for taps, rate in zip(kernel.shape, dilation, strict=False)]
    result = ag.nn.conv(
        ag.moveaxis(x, 1, -1), kernel, stride, _padding(border, spans), dilation, groups
    )
    return [ag.moveaxis(result, -1, 1)]


def _spread(
    settings: tuple[Any, ...], x: ag.Array, filters: ag.Array, extents: Any
) -> Sequence[ag.Array]:
    shape = len(x), filters.shape[1] * settings[-1], *extents.tolist()
    images = ag.zeros(shape, x.dtype, x.device)
    return pulled_back(lambda *pair: _convolve(*settings, *pair), [images, filters], [0], {0: x})


def _operands(x: Any, filters: Any, rank: int) -> list[Any]:
    pair = [pt.as_tensor_variable(each) for each in (x, filters)]
    if any(each.ndim != rank + 2 for each in pair):
        raise TypeError(
            f"conv{rank}d takes tensors of {rank + 2} axes, not {pair[0].ndim} and {pair[1].ndim}"
        )
    return [each.astype(upcast(pair[0].dtype, pair[1].dtype)) for each in pair]


def _settings(border: Any, stride: Any, flips: bool, dilation: Any, groups: int) -> tuple[Any, ...]:
    return (
        tuple(border) if isinstance(border, list) else border,
        tuple(stride),
        flips,
        tuple(dilation),
        groups,
    )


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
) -> Any:
    pair = _operands(input, filters, len(subsample))
    settings = _settings(border_mode, subsample, filter_flip, filter_dilation, num_groups)
    return Native(_convolve, settings, [Need.DEVICE] * 2, [like(pair[0])])(*pair)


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
    return conv2d(
        input,
        filters,
        None,
        None,
        border_mode,
        subsample,
        filter_flip,
        None,
        filter_dilation,
        num_groups,
    )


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
) -> Any:
    pair = _operands(input, filters, 2)
    settings = _settings(border_mode, input_dilation, filter_flip, filter_dilation, num_groups)
    op = Native(_spread, (settings,), [Need.DEVICE, Need.DEVICE, Need.HOST], [like(pair[0])])
    return op(*pair, pt.stack([output_shape[-2], output_shape[-1]]))
