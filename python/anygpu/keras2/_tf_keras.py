"""Teaches Keras 2.2 the names and arguments that TensorFlow 1.14's own Keras adds to it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from anygpu._front_ends import chosen_from, one_of
from anygpu.keras2 import _tf_losses

_OPTIMIZERS = "SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam"
_INITIALIZERS = "GlorotNormal=glorot_normal GlorotUniform=glorot_uniform"
_LAYER_PROPERTIES = {
    "variables": "weights",
    "trainable_variables": "trainable_weights",
    "non_trainable_variables": "non_trainable_weights",
}


def _alias(name: str) -> property:
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value)
    )


def _take_learning_rate(optimizer: Any) -> None:
    construct = optimizer.__init__

    @functools.wraps(construct)
    def with_either_name(self: Any, *arguments: Any, **options: Any) -> None:
        rate = one_of(lr=options.pop("lr", None), learning_rate=options.pop("learning_rate", None))
        self.name = options.pop("name", optimizer.__name__)
        construct(self, *arguments, **options, **({} if rate is None else {"lr": rate}))

    optimizer.__init__ = with_either_name


def _drop_keras_1_signatures(keras: Any) -> None:
    """In Conv2D(8, 3, 2) the last number is a stride. Keras 1 took it for the kernel's width."""
    for layer in vars(keras.layers).values():
        construct = vars(layer).get("__init__") if isinstance(layer, type) else None
        if original := getattr(construct, "_original_function", None):
            layer.__init__ = original


def _take_dtypes(layer: Any) -> None:
    """Keras saves a type by its name, so tf.float32 becomes "float32"."""
    construct = layer.__init__

    @functools.wraps(construct)
    def with_named_dtype(self: Any, *arguments: Any, **options: Any) -> None:
        if hasattr(options.get("dtype"), "base_dtype"):
            options["dtype"] = options["dtype"].base_dtype.name
        construct(self, *arguments, **options)

    layer.__init__ = with_named_dtype


def _infer_output_shapes(keras: Any) -> None:
    """A layer without compute_output_shape has its result's shape, and not its input's."""
    layer = keras.layers.Layer
    call, same_shape = layer.__call__, layer.compute_output_shape

    def with_inferred_shape(self: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        own_call, shapes = self.call, []

        @functools.wraps(own_call)
        def noting_shapes(*given: Any, **named: Any) -> Any:
            result = own_call(*given, **named)
            is_list = isinstance(result, list | tuple)
            found = [keras.backend.int_shape(x) for x in (result if is_list else [result])]
            shapes.append(found if len(found) > 1 else found[0])
            return list(result) if is_list else result

        # tf.keras also takes the arguments of `call` by position.
        names = list(inspect.signature(own_call).parameters)[1:]
        options |= dict(zip(names[: len(arguments)], arguments, strict=True))
        is_subclassed = isinstance(self, keras.Model) and not self._is_graph_network
        is_inherited = type(self).compute_output_shape in (
            same_shape,
            keras.Model.compute_output_shape if is_subclassed else None,
        )
        if not is_inherited or {"call", "compute_output_shape"} & vars(self).keys():
            return call(self, inputs, **options)
        vars(self).update(call=noting_shapes, compute_output_shape=lambda _: shapes[-1])
        try:
            return call(self, inputs, **options)
        finally:
            del self.call, self.compute_output_shape

    layer.__call__ = layer.apply = with_inferred_shape


def _batches(keras: Any, source: Any) -> Iterator[Any]:
    """Reads a tf.data.Dataset, or an iterator over one, in Keras's session."""
    session = keras.backend.get_session()
    if hasattr(source, "make_initializable_iterator"):
        source = source.make_initializable_iterator()
        session.run(source.initializer)
    batch = source.get_next()
    return (session.run(batch) for _ in iter(int, 1))


def _take_generators(keras: Any, method: str) -> Callable[..., Any]:
    """Returns a fit, evaluate or predict that hands a source of batches to its *_generator twin."""
    on_arrays = getattr(keras.Model, method)
    signature = inspect.signature(on_arrays)

    def is_dataset(x: Any) -> bool:
        return hasattr(x, "make_initializable_iterator") or hasattr(x, "get_next")

    @functools.wraps(on_arrays)
    def on_either(self: Any, x: Any = None, *arguments: Any, **options: Any) -> Any:
        if not (is_dataset(x) or isinstance(x, Iterator | keras.utils.Sequence)):
            return on_arrays(self, x, *arguments, **options)
        options |= dict(zip(list(signature.parameters)[2:], arguments, strict=False))
        options = {name: value for name, value in options.items() if value is not None}
        if is_dataset(x):
            x = _batches(keras, x)
            options["workers"] = 0  # another thread would read batches that no step uses
        if is_dataset(options.get("validation_data")):
            options["validation_data"] = _batches(keras, options["validation_data"])
        options.setdefault("verbose", signature.parameters["verbose"].default)
        return getattr(self, f"{method}_generator")(x, **options)

    return on_either


@functools.cache
def install(keras: Any) -> None:
    if keras.__version__ < "2.2":
        raise ImportError("tf.keras needs Keras 2.2.4. To get it: pip install 'anygpu[keras2]'")
    for name in _OPTIMIZERS:
        _take_learning_rate(getattr(keras.optimizers, name))
    keras.optimizers.Optimizer.learning_rate = _alias("lr")
    vars(keras.initializers).update(chosen_from(keras.initializers, _INITIALIZERS))
    for name, old_name in _LAYER_PROPERTIES.items():
        setattr(keras.layers.Layer, name, _alias(old_name))
    keras.layers.Layer.add_variable = keras.layers.Layer.add_weight
    _drop_keras_1_signatures(keras)
    _take_dtypes(keras.layers.Layer)
    _take_dtypes(keras.layers.InputLayer)
    _infer_output_shapes(keras)
    for method in "fit", "evaluate", "predict":
        setattr(keras.Model, method, _take_generators(keras, method))
    _tf_losses.install(keras)
