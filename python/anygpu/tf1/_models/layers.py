"""The dense, dropout and flattening layers of tf.layers."""

from typing import Any, NamedTuple

from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import aliases, initializers
from anygpu.tf1._models.base_layer import Layer, as_function, known_size, when
from anygpu.tf1._ops import arranging, creation, elementwise, matrices, nn, random, reductions


class _Weight(NamedTuple):
    """How a layer makes one of its variables."""

    initializer: Any
    regularizer: Any
    constraint: Any

    def add_to(self, layer: Layer, name: str, shape: list[Any]) -> Any:
        return layer.add_weight(
            name, shape, None, self.initializer, self.regularizer, True, self.constraint
        )


class _BiasedLayer(Layer):
    """A layer that ends with an optional bias and an optional activation."""

    def __init__(self, activation: Any, use_bias: Any, bias: _Weight, **options: Any) -> None:
        super().__init__(**options)
        self.activation, self.use_bias = aliases.activation(activation), bool(use_bias)
        self._bias = bias

    def _add_bias(self, count: int) -> None:
        if not dtypes.as_dtype(self.dtype or dtypes.float32).is_floating:
            raise TypeError(f"{type(self).__name__} takes floats, not {self.dtype}; use tf.cast")
        self.bias = self._bias.add_to(self, "bias", [count]) if self.use_bias else None
        self.built = True

    def _biased(self, x: Tensor) -> Tensor:
        return x if self.bias is None else nn.bias_add(x, self.bias)

    def _activated(self, x: Tensor) -> Any:
        return x if self.activation is None else self.activation(x)


def _channels_are_first(data_format: str | None) -> bool:
    layout = (data_format or "channels_last").lower()
    if layout not in ("channels_first", "channels_last"):
        raise ValueError(f'data_format is "channels_last" or "channels_first", not {data_format!r}')
    return layout == "channels_first"


class Dense(_BiasedLayer):
    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = initializers.zeros,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Name = None,
        **options: Any,
    ) -> None:
        bias = _Weight(bias_initializer, bias_regularizer, bias_constraint)
        options.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        super().__init__(activation, use_bias, bias, **options)
        self.units = int(units)
        self._kernel = _Weight(kernel_initializer, kernel_regularizer, kernel_constraint)

    def build(self, input_shape: Any) -> None:
        features = known_size(TensorShape(input_shape).with_rank_at_least(2), -1, self)
        self.kernel = self._kernel.add_to(self, "kernel", [features, self.units])
        self._add_bias(self.units)

    def call(self, inputs: Tensor) -> Any:
        if inputs.shape.rank == 2:
            product = matrices.matmul(elementwise.cast(inputs, self.kernel.dtype), self.kernel)
        else:
            product = matrices.tensordot(inputs, self.kernel, 1)
        return self._activated(self._biased(product))


class Dropout(Layer):
    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: Name = None,
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Tensor, training: Any = False) -> Any:
        return when(
            training,
            lambda: random.dropout(inputs, None, self.noise_shape, self.seed, rate=self.rate),
            lambda: arranging.identity(inputs),
        )


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._moves_channels = _channels_are_first(data_format)

    def call(self, inputs: Tensor) -> Tensor:
        x, sizes = inputs, creation.shape(inputs)
        if self._moves_channels and len(x.shape) > 2:
            x = arranging.transpose(x, [0, *range(2, len(x.shape)), 1])
        if count := x.shape[1:].num_elements():
            return arranging.reshape(x, [-1, count])
        return arranging.reshape(x, [sizes[0], reductions.reduce_prod(sizes[1:])])


dense = as_function(Dense)


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: Name = None,
) -> Any:
    return Dropout(rate, noise_shape, seed, name)(convert_to_tensor(inputs), training=training)


def flatten(inputs: Any, name: Name = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format, name=name)(convert_to_tensor(inputs))
