"""The batch normalisation of tf.layers."""

from typing import Any

from anygpu._front_ends import either
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._models import initializers
from anygpu.tf1._models.base_layer import Layer, as_function, known_size, when
from anygpu.tf1._models.moving_averages import assign_moving_average
from anygpu.tf1._ops import arranging, creation, elementwise, nn, reductions


def _normalized(
    x: Tensor, axis: int, variables: list[Any], training: Any, epsilon: float, is_fused: bool
) -> Any:
    """Returns the result, and the mean and variance for the moving averages.

    `variables` are gamma, beta, the moving mean and the moving variance. TensorFlow's fused kernel
    has a minimum epsilon, and returns the unbiased variance.
    """
    gamma, beta, *moving = variables
    affine = [either(gamma, 1), either(beta, 0)]
    epsilon = max(epsilon, nn._LEAST_FUSED_EPSILON) if is_fused else epsilon
    wide = elementwise.cast(x, moving[0].dtype)
    result, mean, variance = when(
        training,
        lambda: nn._normalized(wide, axis, affine, epsilon, is_fused),
        lambda: nn._normalized(wide, axis, affine + moving, epsilon, is_fused),
    )
    return elementwise.cast(result, x.dtype), mean, variance


def _may_train(training: Any) -> bool:
    return isinstance(training, Tensor) or bool(training)


class BatchNormalization(Layer):
    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = initializers.zeros,
        gamma_initializer: Any = initializers.ones,
        moving_mean_initializer: Any = initializers.zeros,
        moving_variance_initializer: Any = initializers.ones,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        *,  # TensorFlow's class and function take the rest in different orders
        renorm: bool = False,
        renorm_clipping: dict[str, Any] | None = None,
        renorm_momentum: Any = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Name = None,
        **options: Any,
    ) -> None:
        super().__init__(trainable, name, **options)
        self.axis = list(axis) if isinstance(axis, list) else [axis]
        self.momentum, self.epsilon, self.center, self.scale = momentum, epsilon, center, scale
        self.renorm, self.renorm_momentum = renorm, renorm_momentum
        self.renorm_clipping = renorm_clipping or {}
        self.fused, self.adjustment = either(fused, True), adjustment
        self.virtual_batch_size = virtual_batch_size
        self._beta = beta_initializer, beta_regularizer, True, beta_constraint
        self._gamma = gamma_initializer, gamma_regularizer, True, gamma_constraint
        self._moving_initializers = moving_mean_initializer, moving_variance_initializer
        if renorm and self.renorm_clipping.keys() - {"rmin", "rmax", "dmax"}:
            raise ValueError(f"renorm_clipping takes rmin, rmax and dmax, not {renorm_clipping}")
        if virtual_batch_size is not None and (virtual_batch_size < 1 or adjustment):
            raise ValueError("virtual_batch_size must be positive, and excludes an adjustment")

    def build(self, input_shape: Any) -> None:
        given, is_virtual = TensorShape(input_shape), self.virtual_batch_size is not None
        rank = len(given)
        axes = {axis + rank if axis < 0 else axis for axis in self.axis}
        if len(axes) < len(self.axis) or not axes <= set(range(is_virtual, rank)):
            raise ValueError(f"batch normalisation of the shape {given} has no axis {self.axis}")
        self._is_plain = len(axes) == 1 and not (self.renorm or is_virtual or self.adjustment)
        self.fused = self.fused and self._is_plain and rank == 4 and axes <= {1, 3}
        self.axis = sorted(axes)
        # The parameters' shape, broadcast against the input. Virtual batches add an axis at 1.
        self._broadcast_shape = [
            known_size(given, axis, self) if axis in axes else 1 for axis in range(rank)
        ]
        self._reduced = [axis for axis in range(rank) if axis not in axes]
        if is_virtual:
            self._broadcast_shape.insert(1, 1)
            self._reduced = [axis and axis + 1 for axis in self._reduced]
        is_vector = len(axes) == 1 and not is_virtual
        shape = [self._broadcast_shape[self.axis[0]]] if is_vector else self._broadcast_shape
        dtype = dtypes.float64 if self.dtype == "float64" else dtypes.float32

        def statistic(name: str, first: Any = initializers.zeros, shape: Any = shape) -> Any:
            return self.add_weight(name, shape, dtype, first, trainable=False)

        self.gamma = self.add_weight("gamma", shape, dtype, *self._gamma) if self.scale else None
        self.beta = self.add_weight("beta", shape, dtype, *self._beta) if self.center else None
        self.moving_mean = statistic("moving_mean", self._moving_initializers[0])
        self.moving_variance = statistic("moving_variance", self._moving_initializers[1])
        # For the mean and the standard deviation: a biased average, and its total weight.
        self._renorm_averages = [
            (statistic(name), statistic(f"{name}_weight", shape=[]))
            for name in (("renorm_mean", "renorm_stddev") if self.renorm else ())
        ]
        self.built = True

    def call(self, inputs: Tensor, training: Any = False) -> Any:
        moving = [self.moving_mean, self.moving_variance]
        if self._is_plain:
            variables = [self.gamma, self.beta, *moving]
            result, *moments = _normalized(
                inputs, self.axis[0], variables, training, self.epsilon, self.fused
            )
            if _may_train(training):  # at inference the moments are the moving ones
                self.add_update(self._averaged(*moments))
            return result

        x = elementwise.cast(inputs, self.moving_mean.dtype)
        if self.virtual_batch_size is not None:
            rest = creation.shape(x)[1:]
            x = arranging.reshape(x, arranging.concat([[self.virtual_batch_size, -1], rest], 0))
        result, *moments = when(
            training,
            lambda: self._by_the_batch(x),
            lambda: [self._scaled(x, *map(self._broadcast, moving)), *moving],
        )
        if _may_train(training):
            self.add_update(when(training, lambda: self._averaged(*moments), lambda: moving))
        result = elementwise.cast(arranging.reshape(result, creation.shape(inputs)), inputs.dtype)
        result.set_shape(inputs.shape)
        return result

    def _broadcast(self, x: Any) -> Any:
        return None if x is None else arranging.reshape(x, self._broadcast_shape)

    def _scaled(self, x: Tensor, mean: Any, variance: Any, *corrections: Any) -> Any:
        """Normalizes x, applies each (factor, offset) correction, and then gamma and beta."""
        y = nn.batch_normalization(x, mean, variance, None, None, self.epsilon)
        for factor, offset in *corrections, map(self._broadcast, (self.gamma, self.beta)):
            y = y * either(factor, 1) + either(offset, 0)
        return y

    def _by_the_batch(self, x: Tensor) -> list[Any]:
        own = nn.moments(x, self._reduced, keep_dims=True)
        overall = [reductions.reduce_mean(m, 1) if self.virtual_batch_size else m for m in own]
        moments = [arranging.reshape(m, self.moving_mean.shape) for m in overall]
        corrections = [self._renorm_correction(*moments)] if self.renorm else []
        if self.adjustment:
            corrections.append(self.adjustment(creation.shape(x)))
        return [self._scaled(x, own[0], own[1], *corrections), *moments]

    def _renorm_correction(self, mean: Tensor, variance: Tensor) -> list[Any]:
        """The r and d of Ioffe's batch renormalisation."""
        batch = mean, elementwise.sqrt(variance + self.epsilon)
        usual = [
            average + (1 - weight) * new
            for (average, weight), new in zip(self._renorm_averages, batch, strict=True)
        ]
        r, d = batch[1] / usual[1], (mean - usual[0]) / usual[1]
        if (least := self.renorm_clipping.get("rmin")) is not None:
            r = elementwise.maximum(r, least)
        if (most := self.renorm_clipping.get("rmax")) is not None:
            r = elementwise.minimum(r, most)
        if (most := self.renorm_clipping.get("dmax")) is not None:
            d = elementwise.clip_by_value(d, -most, most)
        return [self._broadcast(arranging.stop_gradient(each)) for each in (r, d)]

    def _averaged(self, mean: Any, variance: Any) -> list[Tensor]:
        if self.renorm:
            batch = mean, elementwise.sqrt(variance + self.epsilon)
            mean, deviation = (
                assign_moving_average(average, new, self.renorm_momentum, False)
                / assign_moving_average(weight, 1.0, self.renorm_momentum, False)
                for (average, weight), new in zip(self._renorm_averages, batch, strict=True)
            )
            variance = deviation * deviation - self.epsilon
        return [
            assign_moving_average(self.moving_mean, mean, self.momentum, False),
            assign_moving_average(self.moving_variance, variance, self.momentum, False),
        ]


batch_normalization = as_function(BatchNormalization, "training")
