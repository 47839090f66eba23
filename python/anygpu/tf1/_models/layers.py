"""tf.layers. Each layer is a function, and a class whose calls share their variables."""

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, either
from anygpu.tf1._graph.graph import GraphKeys, add_to_collection, get_collection, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, scopes, variables
from anygpu.tf1._ops import arranging, control_flow, creation, nn, random, reductions, windows

flatten = arranging.flatten


class _Weights:
    """Makes a layer's variables from options such as kernel_initializer and bias_regularizer."""

    _COMMON = frozenset({"trainable", "activity_regularizer", "activation", "use_bias"})

    def __init__(self, x: Tensor, options: dict[str, Any]) -> None:
        self._x, self._options = x, options
        for key in options.keys() - self._COMMON:
            if not key.endswith(("_initializer", "_regularizer", "_constraint")):
                raise TypeError(f"this layer has no option {key}")

    def channels(self, axis: int) -> int:
        if (count := self._x.shape[axis].value) is None:
            raise ValueError(
                f"a layer must know the extent of axis {axis} of {self._x}; use set_shape"
            )
        return int(count)

    def make(
        self, role: str, shape: list[Any], default: Any = None, is_trained: bool = True
    ) -> Any:
        stem = role.removesuffix("_kernel")
        return scopes.get_variable(
            role,
            shape,
            self._x.dtype,
            either(self._options.get(f"{stem}_initializer"), default),
            self._options.get(f"{stem}_regularizer"),
            is_trained and self._options.get("trainable", True),
            constraint=self._options.get(f"{stem}_constraint"),
        )

    def finish(self, result: Tensor, count: int, data_format: str | None = None) -> Any:
        if self._options.get("use_bias", True):
            result = nn.bias_add(
                result, self.make("bias", [count], initializers.zeros), data_format
            )
        result = (self._options.get("activation") or convert_to_tensor)(result)
        if penalty := self._options.get("activity_regularizer"):
            rows = apply("Cast", ag.asarray, [creation.shape(result)[0]], dtype=result.dtype)
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty(result) / rows)
        return result


@contextlib.contextmanager
def _layer(
    x: Tensor, name: Any, default: str, reuse: Any, options: dict[str, Any]
) -> Iterator[_Weights]:
    with scopes.variable_scope(name or (default if reuse else None), default, reuse=reuse):
        yield _Weights(x, options)


def _for_each_axis(value: Any, count: int) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] * count


def _format(data_format: str) -> tuple[str, int]:
    return ("NC", 1) if data_format == "channels_first" else ("N", -1)


def dense(
    inputs: Any,
    units: int,
    activation: Any = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    name: Name = None,
    reuse: Any = None,
    **options: Any,
) -> Any:
    x = convert_to_tensor(inputs)
    options |= {
        "activation": activation,
        "use_bias": use_bias,
        "kernel_initializer": kernel_initializer,
    }
    with _layer(x, name, "dense", reuse, options) as weights:
        kernel = weights.make("kernel", [weights.channels(-1), units])
        product = (
            reductions.matmul(x, kernel)
            if x.shape.rank == 2
            else reductions.tensordot(x, kernel, 1)
        )
        return weights.finish(product, units)


def _convolution(rank: int, is_separable: bool = False) -> Function:
    def layer(
        inputs: Any,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        depth_multiplier: int = 1,
        name: Name = None,
        reuse: Any = None,
        **options: Any,
    ) -> Any:
        x, (layout, axis) = convert_to_tensor(inputs), _format(data_format)
        default = f"{'separable_' * is_separable}conv{rank}d"
        with _layer(x, name, default, reuse, options | {"activation": activation}) as weights:
            taps, channels = _for_each_axis(kernel_size, rank), weights.channels(axis)
            if is_separable:
                planes = weights.make("depthwise_kernel", [*taps, channels, depth_multiplier])
                mixing = weights.make(
                    "pointwise_kernel", [*[1] * rank, channels * depth_multiplier, filters]
                )
                x = windows.separable_conv2d(
                    x, planes, mixing, strides, padding, dilation_rate, None, layout
                )
            else:
                kernel = weights.make("kernel", [*taps, channels, filters])
                x = windows.convolution(x, kernel, padding, strides, dilation_rate, None, layout)
            return weights.finish(x, filters, layout)

    return layer


conv1d, conv2d, conv3d = _convolution(1), _convolution(2), _convolution(3)
separable_conv1d, separable_conv2d = _convolution(1, True), _convolution(2, True)


def _transposed_convolution(rank: int) -> Function:
    def layer(
        inputs: Any,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        name: Name = None,
        reuse: Any = None,
        **options: Any,
    ) -> Any:
        x, (layout, axis) = convert_to_tensor(inputs), _format(data_format)
        taps, steps = _for_each_axis(kernel_size, rank), _for_each_axis(strides, rank)
        with _layer(
            x, name, f"conv{rank}d_transpose", reuse, options | {"activation": activation}
        ) as weights:
            kernel = weights.make("kernel", [*taps, filters, weights.channels(axis)])
            extents, first = creation.shape(x), 2 if axis == 1 else 1
            space = [
                extents[first + i] * steps[i]
                + (padding.lower() == "valid") * max(taps[i] - steps[i], 0)
                for i in range(rank)
            ]
            return weights.finish(
                windows.conv2d_transpose(x, kernel, space, steps, padding, layout), filters, layout
            )

    return layer


conv2d_transpose, conv3d_transpose = _transposed_convolution(2), _transposed_convolution(3)


def _pooling(function: Function, default: str) -> Function:
    def layer(
        inputs: Any,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Name = None,
    ) -> Any:
        with name_scope(name, default):
            return function(
                inputs, pool_size, either(strides, pool_size), padding, _format(data_format)[0]
            )

    return layer


max_pooling1d = max_pooling2d = max_pooling3d = _pooling(windows.max_pool, "max_pooling")
average_pooling1d = average_pooling2d = average_pooling3d = _pooling(
    windows.avg_pool, "average_pooling"
)


def _when(condition: Any, if_true: Function, if_false: Function) -> Any:
    if isinstance(condition, Tensor):
        return control_flow.cond(condition, if_true, if_false)
    return if_true() if condition else if_false()


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: Name = None,
) -> Any:
    x = convert_to_tensor(inputs)
    with name_scope(name, "dropout"):
        return _when(
            training,
            lambda: random.dropout(x, None, noise_shape, seed, rate=rate),
            lambda: arranging.identity(x),
        )


def batch_normalization(
    inputs: Any,
    axis: int = -1,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    training: Any = False,
    name: Name | scopes.VariableScope = None,
    reuse: Any = None,
    fused: bool | None = None,
    **options: Any,
) -> Any:
    x = convert_to_tensor(inputs)
    # TensorFlow's kernel for images, unlike its others, averages the unbiased variance.
    is_unbiased = fused is not False and x.shape.rank == 4 and axis in (1, 3, -1)

    def average(old: ag.Array, new: ag.Array) -> list[ag.Array]:
        return [old - (old - new) * (1 - momentum)]

    with _layer(x, name, "batch_normalization", reuse, options) as weights:
        shape = [weights.channels(axis)]
        gamma = weights.make("gamma", shape, initializers.ones) if scale else 1
        beta = weights.make("beta", shape, initializers.zeros) if center else 0
        moving = (
            weights.make("moving_mean", shape, initializers.zeros, is_trained=False),
            weights.make("moving_variance", shape, initializers.ones, is_trained=False),
        )
        result, *moments = _when(
            training,
            lambda: nn._normalized(x, axis, [gamma, beta], epsilon, is_unbiased),
            lambda: nn._normalized(x, axis, [gamma, beta, *moving], epsilon, is_unbiased),
        )
        if training is not False and options.get("trainable", True):
            for old, new in zip(moving, moments, strict=True):
                update = variables._update("AssignMovingAvg", average, [old], [new])
                add_to_collection(GraphKeys.UPDATE_OPS, update.outputs[0])
        return result


class Layer:
    """A subclass has call(), and may have build()."""

    def __init__(
        self, trainable: bool = True, name: Name = None, dtype: Any = None, _reuse: Any = None
    ) -> None:
        self.trainable, self.dtype, self.built = trainable, dtype, False
        self._name, self._reuse = name, _reuse

    @property
    def name(self) -> str:
        return vars(self).get("_name") or self._default_name()

    @property
    def variables(self) -> list[Any]:
        scope = vars(self).get("_scope")
        return get_collection(GraphKeys.GLOBAL_VARIABLES, scope.name + "/") if scope else []

    @property
    def trainable_variables(self) -> list[Any]:
        return [each for each in self.variables if each.trainable]

    weights, trainable_weights = variables, trainable_variables

    def add_variable(
        self, name: str, shape: Any, dtype: Any = None, initializer: Any = None, **options: Any
    ) -> Any:
        return scopes.get_variable(name, shape, either(dtype, self.dtype), initializer, **options)

    add_weight = add_variable

    def build(self, input_shape: Any) -> None:
        return None

    def call(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def __call__(self, inputs: Any, *arguments: Any, scope: Any = None, **options: Any) -> Any:
        own = vars(self)  # a subclass may not have called our constructor
        reuse = True if "_scope" in own else own.get("_reuse")
        where = own.get("_scope") or scope or (self.name if reuse else None)
        with scopes.variable_scope(where, self.name, reuse=reuse) as self._scope:
            if not own.get("built"):
                self.build(ag.tree.map(lambda x: convert_to_tensor(x).shape, inputs))
                self.built = True
            return self.call(inputs, *arguments, **options)

    apply = __call__

    def _default_name(self) -> str:
        return re.sub(
            r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(self).__name__
        ).lower()


def _class_of(name: str, function: Function) -> type:
    has_variables = "reuse" in inspect.signature(function).parameters

    def configure(
        self: Any, *arguments: Any, name: Name = None, _reuse: Any = None, **options: Any
    ) -> None:
        Layer.__init__(self, name=name, _reuse=_reuse)
        self._settings = arguments, options

    def call(self: Any, inputs: Any, **options: Any) -> Any:
        where = {"name": scopes.get_variable_scope()} if has_variables else {}
        return function(inputs, *self._settings[0], **self._settings[1], **options, **where)

    return type(name, (Layer,), {"__init__": configure, "call": call, "__module__": __name__})


Dense, Dropout = _class_of("Dense", dense), _class_of("Dropout", dropout)
Conv1D, Conv2D, Conv3D = (_class_of(f"Conv{n}D", _convolution(n)) for n in (1, 2, 3))
Conv2DTranspose = _class_of("Conv2DTranspose", conv2d_transpose)
SeparableConv2D = _class_of("SeparableConv2D", separable_conv2d)
MaxPooling1D = MaxPooling2D = MaxPooling3D = _class_of("MaxPooling", max_pooling2d)
AveragePooling1D = AveragePooling2D = AveragePooling3D = _class_of(
    "AveragePooling", average_pooling2d
)
BatchNormalization = _class_of("BatchNormalization", batch_normalization)
Flatten = _class_of("Flatten", flatten)
