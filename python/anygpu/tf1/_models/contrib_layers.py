"""The common part of tf.contrib.layers, under its names for arguments and variables."""

import contextlib
from collections.abc import Iterator
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor
from anygpu.tf1._graph.graph import (
    GraphKeys,
    add_to_collection,
    control_dependencies,
    get_collection,
    get_collection_ref,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, layers, scopes
from anygpu.tf1._ops import arranging, elementwise, nn, reductions


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: Any = None,
    dtype: Any = dtypes.float32,
) -> initializers.Initializer:
    if uniform:
        return initializers.variance_scaling(factor, mode, "uniform", seed, dtype)
    scale = 1.3 * factor * initializers._TRUNCATED_DEVIATION**2
    return initializers.variance_scaling(scale, mode, "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: Any = None, dtype: Any = dtypes.float32
) -> initializers.Initializer:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer


def l1_regularizer(scale: Any, scope: Name = None) -> Function:
    return lambda weights: scale * reductions.reduce_sum(abs(convert_to_tensor(weights)))


def l2_regularizer(scale: Any, scope: Name = None) -> Function:
    return lambda weights: scale * nn.l2_loss(weights)


def apply_regularization(regularizer: Function, weights_list: Any = None) -> Tensor:
    penalty = elementwise.add_n(
        [regularizer(x) for x in weights_list or get_collection(GraphKeys.WEIGHTS)]
    )
    add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty)
    return penalty


@contextlib.contextmanager
def _scope(scope: Any, default: str, reuse: Any) -> Iterator[Any]:
    outer = scopes.get_variable_scope().custom_getter

    def renamed(getter: Function, name: str, **options: Any) -> Any:
        folder, _, role = name.rpartition("/")
        name = f"{folder}/{ {'kernel': 'weights', 'bias': 'biases'}.get(role, role) }"
        return outer(getter, name, **options) if outer else getter(name, **options)

    with scopes.variable_scope(scope, default, reuse=reuse, custom_getter=renamed) as opened:
        yield opened


def _weighted(
    layer: Function,
    default: str,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = initializers.glorot_uniform,
    weights_regularizer: Any = None,
    biases_initializer: Any = initializers.zeros,
    biases_regularizer: Any = None,
    reuse: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    with _scope(scope, default, reuse) as opened:
        x = layer(
            use_bias=normalizer_fn is None and biases_initializer is not None,
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=opened,
        )
        x = x if normalizer_fn is None else normalizer_fn(x, **normalizer_params or {})
        return x if activation_fn is None else activation_fn(x)


def fully_connected(
    inputs: Any, num_outputs: int, activation_fn: Any = nn.relu, **options: Any
) -> Any:
    return _weighted(
        lambda **own: layers.dense(inputs, num_outputs, **own),
        "fully_connected",
        activation_fn,
        **options,
    )


def linear(inputs: Any, num_outputs: int, **options: Any) -> Any:
    return fully_connected(inputs, num_outputs, None, **options)


def _convolution(layer: Function, default: str) -> Function:
    def op(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        **options: Any,
    ) -> Any:
        sliding = {"dilation_rate": options.pop("rate")} if "rate" in options else {}
        return _weighted(
            lambda **own: layer(
                inputs, num_outputs, kernel_size, stride, padding, **sliding, **own
            ),
            default,
            **options,
        )

    return op


conv2d = convolution2d = _convolution(layers.conv2d, "Conv")
conv2d_transpose = convolution2d_transpose = _convolution(
    layers.conv2d_transpose, "Conv2d_transpose"
)


def _pooling(layer: Function) -> Function:
    return lambda inputs, kernel_size, stride=2, padding="VALID", scope=None: layer(
        inputs, kernel_size, stride, padding, name=scope
    )


max_pool2d, avg_pool2d = _pooling(layers.max_pooling2d), _pooling(layers.average_pooling2d)


def flatten(inputs: Any, scope: Name = None) -> Tensor:
    return arranging.flatten(inputs, scope)


def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    scope: Name = None,
    seed: Any = None,
) -> Any:
    return layers.dropout(inputs, 1 - keep_prob, noise_shape, seed, is_training, scope)


def batch_norm(
    inputs: Any,
    decay: float = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    trainable: bool = True,
    fused: bool | None = None,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    collected = get_collection_ref(GraphKeys.UPDATE_OPS)
    count, axis = len(collected), 1 if data_format == "NCHW" else -1
    with scopes.variable_scope(scope, "BatchNorm", reuse=reuse) as opened:
        x = layers.batch_normalization(
            inputs,
            axis,
            decay,
            epsilon,
            center,
            scale,
            is_training,
            opened,
            None,
            fused,
            trainable=trainable,
        )
    updates, collected[count:] = collected[count:], []
    for update in updates:
        x.graph.add_to_collections(updates_collections, update)
    with control_dependencies(updates if updates_collections is None else []):
        x = arranging.identity(x)
    return x if activation_fn is None else activation_fn(x)


def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    scope: Any = None,
) -> Any:
    def normalized(array: ag.Array) -> ag.Array:
        return ag.nn.layer_norm(array, tuple(range(array.ndim))[begin_norm_axis:], 1e-12)

    x = apply("LayerNorm", normalized, [inputs])
    with scopes.variable_scope(scope, "LayerNorm", reuse=reuse, dtype=x.dtype):
        beta, gamma = (
            scopes.get_variable(name, x.shape[-1:], None, first, trainable=trainable)
            if is_used
            else neutral
            for name, first, is_used, neutral in (
                ("beta", initializers.zeros, center, 0),
                ("gamma", initializers.ones, scale, 1),
            )
        )
    return (activation_fn or convert_to_tensor)(x * gamma + beta)
