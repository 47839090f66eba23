"""The commonly used part of tf.contrib.layers, with its names for arguments and variables."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import anygpu as ag
from anygpu._front_ends import either, followed_by
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor
from anygpu.tf1._graph.graph import GraphKeys, add_to_collections, control_dependencies, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, layers, normalization, scopes, window_layers
from anygpu.tf1._models.base_layer import when
from anygpu.tf1._models.moving_averages import assign_moving_average
from anygpu.tf1._ops import arranging, creation, nn, reductions

_ROLES = {"kernel": "weights", "bias": "biases"}


@contextlib.contextmanager
def _scope(scope: Any, default: str, x: Tensor, reuse: Any, collections: Any) -> Iterator[Any]:
    """Opens a scope whose variables get contrib's names, and join the model's and `collections`."""

    def model_variable(getter: Function, name: str, **options: Any) -> Any:
        folder, _, role = name.rpartition("/")
        role = _ROLES.get(role, role)
        keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
        options["collections"] = [*(options.get("collections") or ()), *keys]
        variable = getter(name=f"{folder}/{role}", **options)
        wanted = collections.get(role) if isinstance(collections, dict) else collections
        for key in (wanted or ()) if folder == opened.name else ():
            if variable not in x.graph.get_collection_ref(key):
                x.graph.add_to_collection(key, variable)
        return variable

    with scopes.variable_scope(
        scope, default, [x], reuse=reuse, custom_getter=model_variable
    ) as opened:
        yield opened


def _finished(x: Any, activation_fn: Any, outputs_collections: Any) -> Any:
    x = x if activation_fn is None else activation_fn(x)
    if outputs_collections:
        add_to_collections(outputs_collections, x)
    return x


def _layout(data_format: str | None) -> str:
    if data_format not in (None, "NHWC", "NCHW"):
        raise ValueError(f'data_format is "NHWC" or "NCHW", not {data_format!r}')
    return "channels_first" if data_format == "NCHW" else "channels_last"


def _weighted(
    layer: Function,
    default: str,
    inputs: Any,
    /,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = initializers.glorot_uniform,
    weights_regularizer: Any = None,
    biases_initializer: Any = initializers.zeros,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """Applies a layer with weights. The arguments after `inputs` are common to all such layers."""
    x = convert_to_tensor(inputs)
    with _scope(scope, default, x, reuse, variables_collections) as opened:
        x = layer(
            use_bias=normalizer_fn is None and biases_initializer is not None,
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            _scope=opened,
        )(x)
        x = x if normalizer_fn is None else normalizer_fn(x, **normalizer_params or {})
        return _finished(x, activation_fn, outputs_collections)


@followed_by(_weighted)
def fully_connected(inputs: Any, num_outputs: int) -> tuple[Function, str, Any]:
    return functools.partial(layers.Dense, num_outputs), "fully_connected", inputs


def linear(inputs: Any, num_outputs: int, **options: Any) -> Any:
    return fully_connected(inputs, num_outputs, **{"activation_fn": None, **options})


@followed_by(_weighted)
def conv2d(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
) -> tuple[Function, str, Any]:
    window = kernel_size, stride, padding, _layout(data_format), rate
    return functools.partial(window_layers.Conv2D, num_outputs, *window), "Conv", inputs


@followed_by(_weighted)
def conv2d_transpose(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
) -> tuple[Function, str, Any]:
    window = kernel_size, stride, padding, _layout(data_format)
    layer = functools.partial(window_layers.Conv2DTranspose, num_outputs, *window)
    return layer, "Conv2d_transpose", inputs


convolution2d, convolution2d_transpose = conv2d, conv2d_transpose


def _pooling(layer: Function, default: str) -> Function:
    def op(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = "NHWC",
        outputs_collections: Any = None,
        scope: Name = None,
    ) -> Any:
        pool = layer(kernel_size, stride, padding, _layout(data_format))
        with name_scope(scope, default):
            x = pool.call(convert_to_tensor(inputs))
        return _finished(x, None, outputs_collections)

    return op


max_pool2d = _pooling(window_layers.MaxPooling2D, "MaxPool2D")
avg_pool2d = _pooling(window_layers.AveragePooling2D, "AvgPool2D")


def flatten(inputs: Any, outputs_collections: Any = None, scope: Name = None) -> Any:
    with name_scope(scope, "Flatten"):
        return _finished(layers.flatten(inputs), None, outputs_collections)


def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: Any = None,
) -> Any:
    x = convert_to_tensor(inputs)
    with scopes.variable_scope(scope, "Dropout", [x]):
        x = layers.Dropout(1 - keep_prob, noise_shape, seed).call(x, is_training)
    return _finished(x, None, outputs_collections)


def _by_weighted_moments(
    x: Tensor, axis: int, variables: list[Any], training: Any, epsilon: float, weights: Any
) -> Any:
    """Like normalization._normalized(), but with a weight for each example."""
    rank = len(x.shape)
    others = [each for each in range(rank) if each != axis % rank]
    factors = arranging.reshape(convert_to_tensor(weights, x.dtype), [-1, *[1] * (rank - 1)])
    factors = factors * creation.ones_like(x)

    def per_channel(vector: Any) -> Any:
        shape = [1 if each in others else -1 for each in range(rank)]
        return None if vector is None else arranging.reshape(vector, shape)

    def average(values: Tensor) -> Any:
        total = reductions.reduce_sum(values * factors, others)
        return total / reductions.reduce_sum(factors, others)

    def batch_moments() -> list[Any]:
        mean = average(x)
        return [mean, average((x - per_channel(mean)) ** 2)]

    gamma, beta, *moving = variables
    mean, variance = when(training, batch_moments, lambda: moving)
    result = nn.batch_normalization(
        x, per_channel(mean), per_channel(variance), per_channel(beta), per_channel(gamma), epsilon
    )
    return result, mean, variance


def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: dict[str, Any] | None = None,
    param_regularizers: dict[str, Any] | None = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: dict[str, Any] | None = None,
    renorm_decay: Any = 0.99,
    adjustment: Any = None,
) -> Any:
    x, axis = convert_to_tensor(inputs), 1 if _layout(data_format) == "channels_first" else -1
    first: dict[str, Any] = dict.fromkeys(["beta", "moving_mean"], initializers.zeros)
    first |= dict.fromkeys(["gamma", "moving_variance"], initializers.ones)
    first |= {role: each for role, each in (param_initializers or {}).items() if role in first}
    penalties = param_regularizers or {}
    is_fused = either(fused, True) and x.shape.rank in (2, 4)
    is_fused &= batch_weights is None and not renorm and adjustment is None
    # TensorFlow uses tf.layers only in this case. Otherwise it runs contrib's own code, which also
    # fuses matrices, makes beta first, and updates the moments even if the layer is not trainable.
    is_layer = updates_collections == GraphKeys.UPDATE_OPS and not zero_debias_moving_mean
    is_layer &= batch_weights is None and not (is_fused and x.shape.rank == 2)
    if not is_layer and (renorm or adjustment is not None):
        raise ValueError(
            "batch_norm: renorm and adjustment need the default updates_collections, and take "
            "neither batch_weights nor zero_debias_moving_mean"
        )

    def variable(role: str, is_learned: bool) -> Any:
        dtype = dtypes.float32 if is_fused else x.dtype
        penalty = penalties.get(role) if is_fused and is_learned else None
        shape = [x.shape[axis]]
        return scopes.get_variable(
            role, shape, dtype, first[role], penalty, is_learned and trainable
        )

    outer_getter = scopes.get_variable_scope().custom_getter
    with _scope(scope, "BatchNorm", x, reuse, variables_collections) as opened:
        if is_layer:
            layer = normalization.BatchNormalization(
                axis,
                decay,
                epsilon,
                center,
                scale,
                **{f"{role}_initializer": each for role, each in first.items()},
                beta_regularizer=penalties.get("beta"),
                gamma_regularizer=penalties.get("gamma"),
                renorm=renorm,
                renorm_clipping=renorm_clipping,
                renorm_momentum=renorm_decay,
                fused=fused,
                trainable=trainable,
                adjustment=adjustment,
                _scope=opened,
            )
            return _finished(layer(x, training=is_training), activation_fn, outputs_collections)

        beta = variable("beta", True) if center else None
        gamma = variable("gamma", True) if scale else None
        moving = [variable("moving_mean", False), variable("moving_variance", False)]
        common = x, axis, [gamma, beta, *moving], is_training, epsilon
        if batch_weights is None:
            y, mean, variance = normalization._normalized(*common, is_fused)
        else:
            y, mean, variance = _by_weighted_moments(*common, batch_weights)

        def averaged() -> list[Tensor]:
            return [
                assign_moving_average(moving[0], mean, decay, zero_debias_moving_mean),
                assign_moving_average(moving[1], variance, decay, False),
            ]

        if is_fused:  # keeps the debiasing state out of the model's variables
            opened.custom_getter = outer_getter
        if normalization._may_train(is_training):
            updates = when(is_training, averaged, lambda: moving)
            with control_dependencies(updates if updates_collections is None else []):
                y = arranging.identity(y)
            for update in updates if updates_collections else ():
                add_to_collections(updates_collections, update)
        return _finished(y, activation_fn, outputs_collections)


def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Any:
    x = convert_to_tensor(inputs)
    rank, epsilon = len(x.shape), 1e-3 if x.dtype is dtypes.float16 else 1e-12
    if max(begin_norm_axis, begin_params_axis) >= rank:
        raise ValueError(f"layer_norm: begin_norm_axis or begin_params_axis is not an axis of {x}")

    def variable(role: str, first: Any) -> Any:
        shape = x.shape[begin_params_axis:]
        return scopes.get_variable(role, shape, x.dtype, first, trainable=trainable)

    def normalized(array: ag.Array) -> ag.Array:
        return ag.nn.layer_norm(array, tuple(range(rank))[begin_norm_axis:], epsilon)

    with _scope(scope, "LayerNorm", x, reuse, variables_collections):
        beta = variable("beta", initializers.zeros) if center else 0
        gamma = variable("gamma", initializers.ones) if scale else 1
        y = apply("LayerNorm", normalized, [x], shape=x.shape) * gamma + beta
        return _finished(y, activation_fn, outputs_collections)
