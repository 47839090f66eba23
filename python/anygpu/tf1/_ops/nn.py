"""Activations and normalisation."""

import math
from typing import Any

import anygpu as ag
from anygpu import _formulas
from anygpu._front_ends import either, one_of
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    elementwise,
    first_tensor,
    require_rank,
    typed,
)
from anygpu.tf1._graph.graph import name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, matrices, reductions, windows
from anygpu.tf1._ops import elementwise as arithmetic

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_LEAST_FUSED_EPSILON = 1.001e-5


def _activation(kind: str, function: Function, takes: Takes = Takes.FLOATS) -> Function:
    def op(features: Any, name: Name = None) -> Tensor:
        return elementwise(kind, function, [features], name, takes=takes)

    return op


relu, elu = _activation("Relu", ag.nn.relu, Takes.NUMBERS), _activation("Elu", ag.nn.elu)
relu6 = _activation("Relu6", ag.nn.relu6, Takes.NUMBERS)
# At zero, the gradient is that of the positive side.
selu = _activation("Selu", lambda x: _SELU_SCALE * ag.where(x < 0, ag.nn.elu(x, _SELU_ALPHA), x))
softplus, swish = _activation("Softplus", ag.nn.softplus), _activation("Swish", ag.nn.silu)
softsign = _activation("Softsign", ag.nn.softsign)


def leaky_relu(features: Any, alpha: Any = 0.2, name: Name = None) -> Tensor:
    def leaky(x: ag.Array, slope: ag.Array) -> ag.Array:
        return ag.where(x > 0, x, slope * x)

    def larger(x: ag.Array, slope: ag.Array) -> ag.Array:
        """Above slope 1, TensorFlow returns max(x, slope * x), but keeps the usual gradient."""
        usual = leaky(x, slope)
        return usual + ag.stop_gradient(ag.where(slope > 1, (slope - 1) * abs(x), 0))

    x = typed("LeakyRelu", features, Takes.NUMBERS)
    function = larger if isinstance(alpha, Tensor) or alpha > 1 else leaky
    floats = x if x.dtype.is_floating else arithmetic.to_float(x)
    return elementwise("LeakyRelu", function, [floats, alpha], name)


def crelu(features: Any, name: Name = None, axis: int = -1) -> Any:
    x = convert_to_tensor(features)
    return relu(arranging.concat([x, -x], axis), name or "CRelu")


def _along_an_axis(kind: str, function: Function) -> Function:
    def op(logits: Any, axis: Any = None, name: Name = None, dim: Any = None) -> Tensor:
        x, along = typed(kind, logits, Takes.FLOATS), either(one_of(axis=axis, dim=dim), -1)
        result = apply(kind, function, [x], along, name=name, shape=x.shape)
        result.op.attributes["axis"] = inference.known_value(along)
        return result

    return op


softmax = _along_an_axis("Softmax", ag.nn.softmax)
log_softmax = _along_an_axis("LogSoftmax", ag.nn.log_softmax)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: Name = None) -> Tensor:
    axis = windows._channel_axis(data_format)

    def added(x: ag.Array, b: ag.Array) -> ag.Array:
        if b.shape != (x.shape[axis],):
            raise ValueError(f"bias_add: {x.shape} needs a bias for each channel, not {b.shape}")
        return x + (b.reshape(len(b), *[1] * (x.ndim - 2)) if axis == 1 else b)

    x, vector = alike("BiasAdd", [value, bias])
    require_rank(vector, "bias_add: the bias", 1)
    shape = x.shape.as_list() if x.shape else None
    if shape:
        shape[axis] = x.shape[axis:][:1].merge_with(vector.shape)[0]
    attributes = {"data_format": "NCHW" if axis == 1 else "NHWC"}
    return apply("BiasAdd", added, [x, vector], name=name, shape=shape, attributes=attributes)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: Name = None) -> Tensor:
    return bias_add(matrices.matmul(x, weights), biases, name=name)


def relu_layer(x: Any, weights: Any, biases: Any, name: Name = None) -> Any:
    return relu(xw_plus_b(x, weights, biases), name)


def l2_loss(t: Any, name: Name = None) -> Tensor:
    x = typed("L2Loss", t, Takes.FLOATS)
    return apply("L2Loss", lambda x: ag.sum(x * x) / 2, [x], name=name, shape=())


def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: Name = None, dim: Any = None
) -> Tensor:
    with name_scope(name, "l2_normalize", [x]) as scope:
        tensor = typed("l2_normalize", x, Takes.FLOATS)
        squares = reductions.reduce_sum(tensor * tensor, one_of(axis=axis, dim=dim), True)
        result = arithmetic.multiply(
            tensor, arithmetic.rsqrt(arithmetic.maximum(squares, epsilon)), scope
        )
    result.set_shape(tensor.shape)
    return result


def zero_fraction(value: Any, name: Name = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        is_zero = arithmetic.equal(value, 0)
        count = arithmetic.to_float(reductions.reduce_sum(arithmetic.to_int32(is_zero)))
        return arithmetic.divide(count, arithmetic.to_float(creation.size(is_zero)), "fraction")


def moments(
    x: Any,
    axes: Any,
    shift: object = None,
    name: Name = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """As in TensorFlow 1.14, `shift` is ignored."""
    tensor, keeps = convert_to_tensor(x), one_of(keep_dims=keep_dims, keepdims=keepdims)
    # Use TensorFlow's names, because checkpoints name the moving averages after these tensors.
    names = ("mean", "variance") if keeps else ("Squeeze", "Squeeze")
    with name_scope(name, "moments", [tensor]):
        return (
            reductions.reduce_mean(tensor, axes, keeps, names[0]),
            reductions.reduce_variance(tensor, axes, keeps, names[1]),
        )


def weighted_moments(
    x: Any,
    axes: Any,
    frequency_weights: Any,
    name: Name = None,
    keep_dims: Any = None,
    keepdims: Any = None,
) -> tuple[Tensor, ...]:
    keeps = one_of(keep_dims=keep_dims, keepdims=keepdims)
    with name_scope(name, "weighted_moments", [x]):
        tensor = convert_to_tensor(x)
        weights = arithmetic.cast(frequency_weights, tensor.dtype) + creation.zeros_like(tensor)
        shares = weights / reductions.reduce_sum(weights, axes, True)
        deviations = tensor - reductions.reduce_sum(shares * tensor, axes, True)
        return tuple(
            reductions.reduce_sum(shares * y, axes, keeps) for y in (tensor, deviations**2)
        )


def sufficient_statistics(
    x: Any,
    axes: Any,
    shift: Any = None,
    keep_dims: Any = None,
    name: Name = None,
    keepdims: Any = None,
) -> tuple[Any, ...]:
    keeps = one_of(keep_dims=keep_dims, keepdims=keepdims)
    with name_scope(name, "sufficient_statistics", [x]):
        y = convert_to_tensor(x) - either(shift, 0)
        sums = [reductions.reduce_sum(each, axes, keeps) for each in (y, y * y)]
        count = reductions.reduce_prod([creation.shape(y)[axis] for axis in set(axes)])
        return arithmetic.cast(count, y.dtype), *sums, shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: Name = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "normalize", [counts, mean_ss]):
        mean = arithmetic.divide(mean_ss, counts)
        return mean + either(shift, 0), arithmetic.divide(variance_ss, counts) - mean * mean


def batch_norm_with_global_normalization(
    t: Any,
    m: Any,
    v: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: float,
    scale_after_normalization: bool,
    name: Name = None,
) -> Tensor:
    scale = gamma if scale_after_normalization else None
    return batch_normalization(t, m, v, beta, scale, variance_epsilon, name)


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: Name = None,
) -> Tensor:
    with name_scope(name, "batchnorm", [x]):
        inputs = typed("batch_normalization", x, Takes.FLOATS)
        given = [mean, variance, either(offset, 0), either(scale, 1), variance_epsilon]
        mean, variance, offset, scale, least = _statistics(given, inputs)
        factor = arithmetic.rsqrt(variance + least) * scale
        result = (arithmetic.cast(inputs, mean.dtype) - mean) * factor + offset
        return arithmetic.cast(result, inputs.dtype)


def _statistics(values: list[Any], x: Tensor) -> list[Tensor]:
    """Converts the values to tensors of one type: their own if any is a tensor, or else x's."""
    return alike("batchnorm", values, None if first_tensor(values) is not None else x.dtype)


def _normalized(
    x: Any, axis: int, others: list[Any], epsilon: float, is_unbiased: bool, name: Name = None
) -> list[Tensor]:
    """Returns the batch norm of x, and the mean and variance that it used.

    `others` holds the scale and the offset, followed at inference by the mean and the variance.
    """

    def normalized(images: Any, gain: Any, bias: Any, *known: Any) -> list[ag.Array]:
        images = ag.moveaxis(images, axis, -1)
        if known:
            result, moments = (images - known[0]) * ag.rsqrt(known[1] + epsilon), list(known)
        else:
            result, mean, variance = ag.nn.batch_norm(images, epsilon)
            count = math.prod(images.shape[:-1])
            moments = [mean, variance * (count / max(count - is_unbiased, 1))]
        return [ag.moveaxis(result * gain + bias, -1, axis), *moments]

    images = convert_to_tensor(x)
    vectors = _statistics(others, images)
    types = [(images.dtype, images.shape), *[(vectors[0].dtype, [images.shape[axis]])] * 2]
    attributes = {"axis": axis, "epsilon": epsilon, "is_unbiased": is_unbiased}
    operands = [images, *vectors]
    return apply_several(
        "FusedBatchNorm", normalized, operands, types, name=name, attributes=attributes
    )


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """No gradient passes through the moments that it takes or gives."""
    images, axis = typed("fused_batch_norm", x, Takes.FLOATS), windows._channel_axis(data_format)
    require_rank(images, "fused_batch_norm: x", 4)
    if [mean is None, variance is None] != [bool(is_training)] * 2:
        raise ValueError("fused_batch_norm: give mean and variance if and only if not is_training")
    vectors = _statistics([scale, offset, *([] if is_training else [mean, variance])], images)
    vectors = [arranging.ensure_shape(each, [images.shape[axis]]) for each in vectors]
    vectors[2:] = map(arranging.stop_gradient, vectors[2:])
    least = max(epsilon, _LEAST_FUSED_EPSILON)
    result, *found = _normalized(images, axis, vectors, least, True, name)
    return result, *map(arranging.stop_gradient, found)


def local_response_normalization(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: Name = None,
) -> Tensor:
    def normalized(x: ag.Array) -> ag.Array:
        return ag.nn.local_response_norm(x, depth_radius, bias, alpha, beta)

    x = typed("LRN", input, Takes.FLOATS)
    require_rank(x, "local_response_normalization: the input", 4)
    attributes = {"bias": float(bias), "alpha": float(alpha), "beta": float(beta)}
    attributes["depth_radius"] = depth_radius
    return apply("LRN", normalized, [x], name=name, shape=x.shape, attributes=attributes)


lrn = local_response_normalization


def in_top_k(predictions: Any, targets: Any, k: Any, name: Name = None) -> Tensor:
    """As in TensorFlow, a target that is out of range is a miss."""

    def is_among(scores: ag.Array, classes: ag.Array, count: ag.Array) -> Any:
        if scores.ndim != 2 or classes.shape != scores.shape[:1]:
            raise ValueError(f"in_top_k: {scores.shape} needs a target for each row of a matrix")
        is_valid = ag.all(ag.isfinite(scores), 1) & (classes >= 0)
        return _formulas.in_top_k(scores, classes, count) & is_valid

    x, classes = convert_to_tensor(predictions), typed("in_top_k", targets, Takes.INTEGERS)
    shape = x.shape[:1].with_rank(1).merge_with(classes.shape)
    return apply("InTopKV2", is_among, [x, classes, k], name=name, dtype=bool, shape=shape)
