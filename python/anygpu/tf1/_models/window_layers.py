"""The convolution and pooling layers of tf.layers."""

import operator
from typing import Any, ClassVar

from anygpu.tf1._graph.building import Function, Name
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
    is_max: ClassVar[bool] = False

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
        pool = windows.max_pool if self.is_max else windows.avg_pool
        return window.outward(pool(x, window.size, window.strides, window.padding))


def _variant(name: str, base: type[Layer], rank: int, **settings: Any) -> tuple[Any, Function]:
    """Returns the class for that many spatial axes, and the function that applies it."""
    layer = type(name, (base,), {"rank": rank, "__module__": __name__, **settings})
    return layer, as_function(layer)


Conv1D, conv1d = _variant("Conv1D", _Convolution, 1)
Conv2D, conv2d = _variant("Conv2D", _Convolution, 2)
Conv3D, conv3d = _variant("Conv3D", _Convolution, 3)
SeparableConv1D, separable_conv1d = _variant("SeparableConv1D", _SeparableConvolution, 1)
SeparableConv2D, separable_conv2d = _variant("SeparableConv2D", _SeparableConvolution, 2)
Conv2DTranspose, conv2d_transpose = _variant("Conv2DTranspose", _TransposedConvolution, 2)
Conv3DTranspose, conv3d_transpose = _variant("Conv3DTranspose", _TransposedConvolution, 3)
MaxPooling1D, max_pooling1d = _variant("MaxPooling1D", _Pooling, 1, is_max=True)
MaxPooling2D, max_pooling2d = _variant("MaxPooling2D", _Pooling, 2, is_max=True)
MaxPooling3D, max_pooling3d = _variant("MaxPooling3D", _Pooling, 3, is_max=True)
AveragePooling1D, average_pooling1d = _variant("AveragePooling1D", _Pooling, 1)
AveragePooling2D, average_pooling2d = _variant("AveragePooling2D", _Pooling, 2)
AveragePooling3D, average_pooling3d = _variant("AveragePooling3D", _Pooling, 3)


Convolution1D, Convolution2D, Convolution3D = Conv1D, Conv2D, Conv3D
SeparableConvolution1D, SeparableConvolution2D = SeparableConv1D, SeparableConv2D
Convolution2DTranspose, Convolution3DTranspose = Conv2DTranspose, Conv3DTranspose
