"""theano.tensor.nnet.abstract_conv, through which Lasagne and Keras convolve.

Its classes make graphs as Theano's do, but are not the Ops in those graphs.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import pytensor
import pytensor.tensor as pt
from pytensor.scalar import upcast

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.theano import _nnet
from anygpu.theano._native import Native, tensor_type


# Pickled graphs hold its name and arguments.
def _filter_gradient(settings: Any, x: ag.Array, gradient: ag.Array, size: Any) -> list[ag.Array]:
    shape = gradient.shape[1], x.shape[1] // settings[-1], *size.tolist()
    filters = ag.zeros(shape, x.dtype, device=x.device)
    result, backward = ag.vjp(lambda w: _nnet._convolve(*settings, x, w)[0], filters)
    if result.shape != gradient.shape:
        raise ValueError(
            f"the result has the shape {result.shape}, but its gradient {gradient.shape}"
        )
    return list(backward(gradient))


@dataclasses.dataclass
class _Settings:
    """The shapes only guided Theano's choice of code."""

    convdim: ClassVar[int]
    imshp: Any = None
    kshp: Any = None
    border_mode: Any = "valid"
    subsample: Sequence[int] | None = None
    filter_flip: bool = True
    filter_dilation: Sequence[int] | None = None
    num_groups: int = 1
    unshared: bool = False

    def _listed(self) -> tuple[Any, ...]:
        _nnet._refuse_unshared(self.unshared)
        ones = (1,) * self.convdim
        stride, dilation = self.subsample or ones, self.filter_dilation or ones
        return self.border_mode, stride, self.filter_flip, dilation, self.num_groups


class _Forward(_Settings):
    def __call__(self, img: Any, kern: Any) -> Any:
        return _nnet._convolution(self.convdim, img, kern, *self._listed())


class _InputGradient(_Settings):
    def __call__(self, kern: Any, topgrad: Any, shape: Any) -> Any:
        return _nnet._transposed(self.convdim, topgrad, kern, shape, *self._listed())


class _FilterGradient(_Settings):
    def __call__(self, img: Any, topgrad: Any, shape: Any) -> Any:
        rank = self.convdim
        x, gradient = _nnet._operands(img, topgrad, rank)
        pattern = [gradient.broadcastable[1], x.broadcastable[1], *[False] * rank]
        settings, needs = _nnet._settings(rank, *self._listed()), [Need.DEVICE] * 2 + [Need.HOST]
        op = Native(_filter_gradient, (settings,), needs, [tensor_type(x.dtype, pattern)])
        return op(x, gradient, pt.stack([shape[axis] for axis in range(-rank, 0)]))


def _for_inputs(
    kind: type[_InputGradient],
    output_grad: Any,
    filters: Any,
    input_shape: Any,
    filter_shape: object = None,
    *settings: Any,
    **named: Any,
) -> Any:
    return kind(input_shape, filter_shape, *settings, **named)(filters, output_grad, input_shape)


def _for_weights(
    kind: type[_FilterGradient],
    input: Any,
    output_grad: Any,
    filter_shape: Any,
    input_shape: object = None,
    *settings: Any,
    **named: Any,
) -> Any:
    return kind(input_shape, filter_shape, *settings, **named)(input, output_grad, filter_shape)


def _separable(
    kind: type[_Forward],
    input: Any,
    depthwise_filters: Any,
    pointwise_filters: Any,
    num_channels: int,
    input_shape: object = None,
    depthwise_filter_shape: object = None,
    pointwise_filter_shape: object = None,
    border_mode: Any = "valid",
    subsample: Sequence[int] | None = None,
    filter_flip: bool = True,
    filter_dilation: Sequence[int] | None = None,
) -> Any:
    depthwise = kind(None, None, border_mode, subsample, filter_flip, filter_dilation, num_channels)
    return kind(filter_flip=filter_flip)(depthwise(input, depthwise_filters), pointwise_filters)


# Pickled graphs hold its name and arguments.
def _upsampled(x: ag.Array, ratio: Any) -> list[ag.Array]:
    factor = int(ratio)
    for axis in 2, 3:
        size = x.shape[axis]
        pixels = ag.arange(size * factor, dtype=x.dtype, device=x.device) - (factor - 1) // 2
        x = ag.nn.resample(x, ag.clip(pixels / factor, 0, size - 1), axis)
    return [x]


def _bilinear_upsampling(
    input: Any,
    ratio: Any = None,
    frac_ratio: object = None,
    batch_size: object = None,
    num_input_channels: object = None,
    use_1D_kernel: bool = True,
) -> Any:
    """The last three arguments only guided Theano's choice of code."""
    if frac_ratio is not None or ratio is None:
        raise NotImplementedError("bilinear_upsampling takes a whole ratio, and no frac_ratio")
    x = pt.as_tensor_variable(input)
    x = x.astype(upcast(x.dtype, pytensor.config.floatX))
    kind = tensor_type(x.dtype, [*x.broadcastable[:2], False, False])
    return Native(_upsampled, (), [Need.DEVICE, Need.HOST], [kind])(x, ratio)


def conv3d_with_time_first(
    signals: Any,
    filters: Any,
    signals_shape: object = None,
    filters_shape: object = None,
    border_mode: Any = "valid",
) -> Any:
    """conv3d2d.conv3d, whose tensors are [batch, time, channels, height, width]."""
    modes = [border_mode] * 3 if isinstance(border_mode, str) else list(border_mode)
    if len(set(modes)) > 1:
        raise NotImplementedError("conv3d2d.conv3d takes one border_mode for all three axes")
    x, kernel = (pt.swapaxes(each, 1, 2) for each in (signals, filters))
    return pt.swapaxes(_nnet.conv3d(x, kernel, border_mode=modes[0]), 1, 2)


def _names_for(rank: int) -> dict[str, Any]:
    # Lasagne's layers hold instances, so pickle must find the classes in this module.
    def kind(base: type, suffix: str) -> Any:
        name = f"AbstractConv{rank}d{suffix}"
        return type(name, (base,), {"convdim": rank, "__module__": __name__})

    kinds = (
        kind(_Forward, ""),
        kind(_InputGradient, "_gradInputs"),
        kind(_FilterGradient, "_gradWeights"),
    )
    return {each.__name__: each for each in kinds} | {
        f"separable_conv{rank}d": functools.partial(_separable, kinds[0]),
        f"conv{rank}d_grad_wrt_inputs": functools.partial(_for_inputs, kinds[1]),
        f"conv{rank}d_grad_wrt_weights": functools.partial(_for_weights, kinds[2]),
    }


NAMES = _names_for(2) | _names_for(3) | {"conv2d": _nnet.conv2d, "conv3d": _nnet.conv3d}
NAMES["bilinear_upsampling"] = _bilinear_upsampling
globals().update(NAMES)
