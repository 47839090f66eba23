"""The convolution and pooling layers of tf.layers."""

import operator
from typing import Any, ClassVar

from anygpu.tf1._graph.building import Name
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers
from anygpu.tf1._models.base_layer import Layer, as_function, known_size
from anygpu.tf1._models.layers import _BiasedLayer, _channels_are_first, _Weight
from anygpu.tf1._ops import arranging, creation, windows


class _Window:
    """A layer's window and data format. The layers compute with the channels last."""

    def __init__(
        self, rank: int, size: Any, strides: Any, padding: str, data_format: str, dilation: Any = 1
    ) -> None:
        self.rank, self.padding = rank, padding.upper()
        self.channel_axis = 1 if _channels_are_first(data_format) else -1
        self.size, self.strides = self._each("size", size), self._each("strides", strides)
        self.dilation = self._each("dilation_rate", dilation)
        if self.padding not in ("VALID", "SAME", "CAUSAL"):
            raise ValueError(f'a layer\'s padding is "valid", "same" or "causal", not {padding!r}')
        if max(self.strides) > 1 and max(self.dilation) > 1:
            raise ValueError("a layer takes either strides or a dilation_rate above 1, not both")

    def channels(self, shape: Any, layer: Layer) -> int:
        return known_size(TensorShape(shape).with_rank(self.rank + 2), self.channel_axis, layer)

    def inward(self, x: Tensor) -> Tensor:
        x.shape.assert_has_rank(self.rank + 2)
        order = [0, *range(2, self.rank + 2), 1]
        return arranging.transpose(x, order) if self.channel_axis == 1 else x

    def outward(self, x: Tensor) -> Tensor:
        order = [0, self.rank + 1, *range(1, self.rank + 1)]
        return arranging.transpose(x, order) if self.channel_axis == 1 else x

    def padded(self, x: Tensor) -> tuple[Tensor, str]:
        """Returns a convolution's input and padding mode. Causal padding is applied here."""
        if self.padding != "CAUSAL":
            return x, self.padding
        if self.rank != 1:
            raise ValueError("only a convolution in one dimension has causal padding")
        past = self.dilation[0] * (self.size[0] - 1)
        return arranging.pad(x, [[0, 0], [past, 0], [0, 0]]), "VALID"

    def _each(self, role: str, value: Any) -> list[int]:
        if value is None:
            raise ValueError(f"the window's {role} cannot be None")
        values = list(value) if hasattr(value, "__len__") else [value] * self.rank
        if len(values) != self.rank:
            raise ValueError(f"the window's {role} is one integer or {self.rank}, not {value}")
        return [operator.index(each) for each in values]


class _Convolution(_BiasedLayer):
    rank: ClassVar[int]

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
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
        self.filters = int(filters)
        self._window = _Window(self.rank, kernel_size, strides, padding, data_format, dilation_rate)
        self._kernel = _Weight(kernel_initializer, kernel_regularizer, kernel_constraint)

    def build(self, input_shape: Any) -> None:
        self._add_kernels(self._window.size, self._window.channels(input_shape, self))
        self._add_bias(self.filters)

    def call(self, inputs: Tensor) -> Any:
        result = self._convolved(*self._window.padded(self._window.inward(inputs)))
        return self._activated(self._window.outward(self._biased(result)))

    def _add_kernels(self, size: list[int], channels: int) -> None:
        self.kernel = self._kernel.add_to(self, "kernel", [*size, channels, self.filters])

    def _convolved(self, x: Tensor, padding: str) -> Tensor:
        window = self._window
        return windows.convolution(x, self.kernel, padding, window.strides, window.dilation)


class _SeparableConvolution(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = initializers.zeros,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Name = None,
        **options: Any,
    ) -> None:
        window = kernel_size, strides, padding, data_format, dilation_rate
        initial = depthwise_initializer, bias_initializer
        regularizers = depthwise_regularizer, bias_regularizer, activity_regularizer
        constraints = depthwise_constraint, bias_constraint
        weights = *initial, *regularizers, *constraints
        super().__init__(
            filters, *window, activation, use_bias, *weights, trainable, name, **options
        )
        self.depth_multiplier = depth_multiplier
        self._mixing = _Weight(pointwise_initializer, pointwise_regularizer, pointwise_constraint)

    def _add_kernels(self, size: list[int], channels: int) -> None:
        depthwise = [*size, channels, self.depth_multiplier]
        pointwise = [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._kernel.add_to(self, "depthwise_kernel", depthwise)
        self.pointwise_kernel = self._mixing.add_to(self, "pointwise_kernel", pointwise)

    def _convolved(self, x: Tensor, padding: str) -> Tensor:
        window, kernels = self._window, (self.depthwise_kernel, self.pointwise_kernel)
        return windows.separable_conv2d(x, *kernels, window.strides, padding, window.dilation)


class _TransposedConvolution(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        *arguments: Any,
        **options: Any,
    ) -> None:
        """Takes the arguments of a convolution, except for the dilation."""
        super().__init__(
            filters, kernel_size, strides, padding, data_format, 1, *arguments, **options
        )

    def _add_kernels(self, size: list[int], channels: int) -> None:
        self.kernel = self._kernel.add_to(self, "kernel", [*size, self.filters, channels])

    def _convolved(self, x: Tensor, padding: str) -> Tensor:
        sizes, strides = creation.shape(x), self._window.strides
        space = [
            sizes[axis] * stride + (max(taps - stride, 0) if padding == "VALID" else 0)
            for axis, (taps, stride) in enumerate(zip(self._window.size, strides, strict=True), 1)
        ]
        shape = [sizes[0], *space, self.filters]
        return windows.conv2d_transpose(x, self.kernel, shape, strides, padding)


class _Pooling(Layer):
    rank: ClassVar[int]
    takes_maximum: ClassVar[bool]

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Name = None,
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self._window = _Window(self.rank, pool_size, strides, padding, data_format)

    def call(self, inputs: Tensor) -> Tensor:
        window, x = self._window, self._window.inward(inputs)
        pool = windows.max_pool if self.takes_maximum else windows.avg_pool
        return window.outward(pool(x, window.size, window.strides, window.padding))


def _variant(name: str, base: type[Layer], rank: int, **settings: Any) -> Any:
    return type(name, (base,), {"rank": rank, "__module__": __name__, **settings})


Conv1D, Conv2D, Conv3D = (_variant(f"Conv{n}D", _Convolution, n) for n in (1, 2, 3))
SeparableConv1D, SeparableConv2D = (
    _variant(f"SeparableConv{n}D", _SeparableConvolution, n) for n in (1, 2)
)
Conv2DTranspose, Conv3DTranspose = (
    _variant(f"Conv{n}DTranspose", _TransposedConvolution, n) for n in (2, 3)
)
MaxPooling1D, MaxPooling2D, MaxPooling3D = (
    _variant(f"MaxPooling{n}D", _Pooling, n, takes_maximum=True) for n in (1, 2, 3)
)
AveragePooling1D, AveragePooling2D, AveragePooling3D = (
    _variant(f"AveragePooling{n}D", _Pooling, n, takes_maximum=False) for n in (1, 2, 3)
)

conv1d, conv2d, conv3d = map(as_function, (Conv1D, Conv2D, Conv3D))
separable_conv1d, separable_conv2d = map(as_function, (SeparableConv1D, SeparableConv2D))
conv2d_transpose, conv3d_transpose = map(as_function, (Conv2DTranspose, Conv3DTranspose))
max_pooling1d, max_pooling2d, max_pooling3d = map(
    as_function, (MaxPooling1D, MaxPooling2D, MaxPooling3D)
)
average_pooling1d, average_pooling2d, average_pooling3d = map(
    as_function, (AveragePooling1D, AveragePooling2D, AveragePooling3D)
)
