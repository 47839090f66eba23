"""Activations, normalisation and losses."""

import math
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Function,
    Name,
    alike,
    apply,
    apply_several,
    convert_to_tensor,
    either,
    elementwise,
    first_tensor,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, indexing, random, reductions
from anygpu.tf1._ops import elementwise as arithmetic

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _activation(kind: str, function: Function) -> Function:
    def op(features: Any, name: Name = None) -> Tensor:
        return elementwise(kind, function, [features], name)

    return op


relu, elu = _activation("Relu", ag.nn.relu), _activation("Elu", ag.nn.elu)
relu6 = _activation("Relu6", lambda x: ag.where(x >= 6, 6, ag.nn.relu(x)))
selu = _activation("Selu", lambda x: _SELU_SCALE * ag.nn.elu(x, _SELU_ALPHA))
softplus, swish = _activation("Softplus", ag.nn.softplus), _activation("Swish", ag.nn.silu)
softsign = _activation("Softsign", lambda x: x / (1 + abs(x)))


def leaky_relu(features: Any, alpha: Any = 0.2, name: Name = None) -> Tensor:
    return elementwise("LeakyRelu", lambda x, a: ag.where(x > 0, x, a * x), [features, alpha], name)


def _along_an_axis(kind: str, function: Function) -> Function:
    def op(logits: Any, axis: Any = None, name: Name = None, dim: Any = None) -> Tensor:
        x = convert_to_tensor(logits)
        return apply(kind, function, [x], either(either(axis, dim), -1), name=name, shape=x.shape)

    return op


softmax = _along_an_axis("Softmax", ag.nn.softmax)
log_softmax = _along_an_axis("LogSoftmax", ag.nn.log_softmax)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: Name = None) -> Tensor:
    if not (data_format or "").startswith("NC"):
        return elementwise("BiasAdd", ag.add, [value, bias], name)
    pair = alike("BiasAdd", [value, bias])
    return apply("BiasAdd", lambda x, b: x + b.reshape(-1, *[1] * (x.ndim - 2)), pair, name=name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: Name = None) -> Tensor:
    return bias_add(reductions.matmul(x, weights), biases, name=name)


def relu_layer(x: Any, weights: Any, biases: Any, name: Name = None) -> Any:
    return relu(xw_plus_b(x, weights, biases), name)


def l2_loss(t: Any, name: Name = None) -> Tensor:
    return apply("L2Loss", lambda x: ag.sum(x * x) / 2, [t], name=name, shape=())


def l2_normalize(
    x: Any, axis: Any = None, epsilon: float = 1e-12, name: Name = None, dim: Any = None
) -> Tensor:
    def normalized(array: ag.Array, along: Any) -> ag.Array:
        return array * ag.rsqrt(ag.maximum(ag.sum(array * array, along, keepdims=True), epsilon))

    return apply("l2_normalize", normalized, [x], either(axis, dim), name=name)


def zero_fraction(value: Any, name: Name = None) -> Tensor:
    return apply(
        "zero_fraction", lambda x: ag.mean(x == 0), [value], name=name, dtype="float32", shape=()
    )


def moments(
    x: Any, axes: Any, shift: object = None, name: Name = None, keep_dims: bool = False
) -> tuple[Tensor, ...]:
    def both(array: ag.Array, along: Any) -> list[ag.Array]:
        return [ag.mean(array, along, keepdims=keep_dims), ag.var(array, along, keepdims=keep_dims)]

    tensor = convert_to_tensor(x)
    along = list(axes) if isinstance(axes, range) else axes
    types = [tensor.dtype] * 2
    return tuple(apply_several("moments", both, [tensor], along, name=name, dtypes_given=types))


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: Name = None,
) -> Tensor:
    def normalized(x: Any, mean: Any, variance: Any, offset: Any, scale: Any, least: Any) -> Any:
        return (x - mean) * (ag.rsqrt(variance + least) * scale) + offset

    operands = [x, mean, variance, either(offset, 0), either(scale, 1), variance_epsilon]
    return elementwise("batchnorm", normalized, operands, name)


def _normalized(
    x: Any, axis: int, others: list[Any], epsilon: float, is_unbiased: bool, name: Name = None
) -> list[Tensor]:
    """`others` are a scale and an offset, and may be a mean and a variance. It gives those too."""

    def normalized(images: Any, gain: Any, bias: Any, *known: Any) -> list[ag.Array]:
        images = ag.moveaxis(images, axis, -1)
        if known:
            result, moments = (images - known[0]) * ag.rsqrt(known[1] + epsilon), list(known)
        else:
            result, centre, spread = ag.nn.batch_norm(images, epsilon)
            count = math.prod(images.shape[:-1])
            moments = [centre, spread * (count / max(count - is_unbiased, 1))]
        return [ag.moveaxis(result * gain + bias, -1, axis), *moments]

    images = convert_to_tensor(x)
    vectors = alike(
        "FusedBatchNorm", others, None if first_tensor(others) is not None else images.dtype
    )
    return apply_several(
        "FusedBatchNorm",
        normalized,
        [images, *vectors],
        name=name,
        dtypes_given=[images.dtype, vectors[0].dtype, vectors[0].dtype],
        shapes=[images.shape, *[[images.shape[axis]]] * 2],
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
    others = [scale, offset, *([] if is_training else [mean, variance])]
    return tuple(
        _normalized(x, 1 if data_format.startswith("NC") else -1, others, epsilon, True, name)
    )


def local_response_normalization(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: Name = None,
) -> Tensor:
    def normalized(x: ag.Array) -> ag.Array:
        width = 2 * depth_radius + 1
        squares = ag.pad((x * x).reshape(-1, x.shape[-1], 1), [(0, 0), (depth_radius,) * 2, (0, 0)])
        means = ag.nn.avg_pool(squares, width, 1).reshape(x.shape)
        return x * (bias + alpha * width * means) ** -beta

    x = convert_to_tensor(input)
    return apply("LRN", normalized, [x], name=name, shape=x.shape)


lrn = local_response_normalization


def _named_only(kind: str, sentinel: object, labels: Any, logits: Any) -> None:
    if sentinel is not None or labels is None or logits is None:
        raise ValueError(f"call {kind} with named arguments: labels=..., logits=...")


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: int | None = None, name: Name = None, dim: int | None = None
) -> Tensor:
    def losses(scores: ag.Array, shares: ag.Array) -> ag.Array:
        return ag.nn.cross_entropy(scores, ag.broadcast_to(shares, scores.shape), along)

    along, x = either(either(axis, dim), -1), convert_to_tensor(logits)
    shape = x.shape[:along].concatenate(x.shape[along:][1:])
    operands = [x, arithmetic.cast(labels, x.dtype)]
    return apply("SoftmaxCrossEntropyWithLogits", losses, operands, name=name, shape=shape)


def softmax_cross_entropy_with_logits(
    _sentinel: object = None,
    labels: Any = None,
    logits: Any = None,
    dim: int = -1,
    name: Name = None,
) -> Tensor:
    _named_only("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    return softmax_cross_entropy_with_logits_v2(arranging.stop_gradient(labels), logits, dim, name)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: object = None, labels: Any = None, logits: Any = None, name: Name = None
) -> Tensor:
    _named_only("sparse_softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    kind, x, classes = "SparseSoftmaxCrossEntropy", *map(convert_to_tensor, (logits, labels))
    if not classes.dtype.is_integer or not classes.shape.is_compatible_with(x.shape[:-1]):
        raise ValueError(f"{kind}: {x} needs an integer for each row as its labels, not {classes}")
    return apply(kind, ag.nn.cross_entropy, [x, classes], name=name, shape=x.shape[:-1])


def sigmoid_cross_entropy_with_logits(
    _sentinel: object = None, labels: Any = None, logits: Any = None, name: Name = None
) -> Tensor:
    _named_only("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    pair = alike("logistic_loss", [logits, labels])
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return elementwise("logistic_loss", ag.nn.binary_cross_entropy, pair, name)


def weighted_cross_entropy_with_logits(
    labels: Any = None,
    logits: Any = None,
    pos_weight: Any = None,
    name: Name = None,
    targets: Any = None,
) -> Tensor:
    def losses(x: Any, truth: Any, weight: Any) -> Any:
        return weight * truth * ag.nn.softplus(-x) + (1 - truth) * ag.nn.softplus(x)

    return elementwise("logistic_loss", losses, [logits, either(labels, targets), pos_weight], name)


def in_top_k(predictions: Any, targets: Any, k: int, name: Name = None) -> Tensor:
    def is_among(scores: ag.Array, classes: ag.Array) -> ag.Array:
        own = ag.take_along_axis(scores, classes[:, None], 1)
        is_a_class = (classes >= 0) & (classes < scores.shape[1])
        return (ag.sum(scores > own, 1) < k) & ag.all(ag.isfinite(scores), 1) & is_a_class

    return apply("InTopK", is_among, [predictions, targets], name=name, dtype=bool, shape=[None])


def _sampled_logits(
    weights: Any, biases: Any, labels: Any, inputs: Any, count: int, classes: int, seed: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """For each row's class and for classes that are drawn log-uniformly, and where those agree."""
    span = math.log(classes + 1)
    draws = arithmetic.exp(random.uniform([count], seed=seed) * span)
    drawn = arithmetic.minimum(arithmetic.cast(draws, dtypes.int64) - 1, classes - 1)
    true = arranging.reshape(arithmetic.cast(labels, dtypes.int64), [-1])

    def offsets(ids: Tensor) -> Tensor:
        chances = arithmetic.log1p(1 / (arithmetic.cast(ids, "float32") + 1)) / span
        return indexing.gather(biases, ids) - arithmetic.log(count * chances)

    own = reductions.reduce_sum(inputs * indexing.embedding_lookup(weights, true), 1) + offsets(
        true
    )
    rows = indexing.embedding_lookup(weights, drawn)
    others = reductions.matmul(inputs, rows, transpose_b=True) + offsets(drawn)
    return own, others, arithmetic.equal(true[:, None], drawn)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    name: Name = None,
) -> Any:
    own, others, _ = _sampled_logits(
        weights, biases, labels, inputs, num_sampled, num_classes, None
    )
    return arithmetic.add(softplus(-own), reductions.reduce_sum(softplus(others), 1), name)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    name: Name = None,
    seed: int | None = None,
) -> Tensor:
    def losses(own: ag.Array, others: ag.Array, are_hits: ag.Array) -> ag.Array:
        scores = ag.concat([own[:, None], ag.where(are_hits, -ag.inf, others)], 1)
        return ag.logsumexp(scores, 1) - own

    parts = _sampled_logits(weights, biases, labels, inputs, num_sampled, num_classes, seed)
    return apply("sampled_softmax_loss", losses, parts, name=name)
