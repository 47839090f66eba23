"""fit, evaluate and predict. Each step is one compiled graph, and state stays on the device."""

import contextlib
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras.src import callbacks as keras_callbacks
from keras.src import optimizers
from keras.src.backend import config
from keras.src.trainers import trainer as common
from keras.src.trainers.data_adapters import array_slicing, data_adapter_utils
from keras.src.utils.python_utils import pythonify_logs
from keras.src.utils.traceback_utils import filter_traceback

import anygpu as ag
from anygpu.keras.backend import failures
from anygpu.keras.backend.attributes import undisturbed
from anygpu.keras.backend.feeding import EpochIterator
from anygpu.keras.backend.labels import ignoring_classes_of
from anygpu.keras.backend.replicas import ReplicatedStep, chosen_devices
from anygpu.keras.backend.reports import BatchReports, have_batch_hook
from anygpu.keras.backend.steps import CompiledStep, RunsUsersCode, run_eagerly
from anygpu.keras.backend.tensor import Function, Like, Tensor, array, is_text, tensor
from anygpu.keras.backend.variables import value_and_grad

READS_VALUES = (
    "This model reads a tensor's value during its step, so it runs eagerly, which is slower. "
    "To have it compiled, branch with keras.ops.cond or where. run_eagerly=True hides this warning"
)
LOOP_HAS_GRADIENT = (
    "This model takes the gradient of a while_loop, whose length must be known for that. So its "
    "step runs eagerly, which is slower. To have it compiled, use keras.ops.scan or fori_loop. "
    "run_eagerly=True hides this warning"
)
NEEDS_COMPILING = (
    "DataParallel needs a step that can be compiled: no run_eagerly, no layer with "
    "supports_jit = False, and no reading of a tensor's value"
)

_Base: Any = getattr(common, "BaseTrainer", None) or common.Trainer
_unpack = data_adapter_utils.unpack_x_y_sample_weight


def _to_numpy(nested: Any) -> Any:
    return ag.tree.map(lambda each: tensor(each).numpy(), nested)


def _joined(*parts: Like) -> Tensor:
    return tensor(parts[0]) if len(parts) == 1 else Tensor(ag.concat(map(array, parts)))


class Trainer(_Base):
    def __init__(self) -> None:
        super().__init__()
        self.train_function: Any = None
        self.test_function: Any = None
        self.predict_function: Any = None
        self._eval_epoch_iterator: Any = None
        self._trained_on = "[]"  # the devices, as a string so that Keras does not track them

    def _forward(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _tracked_loss(self, data: Any, training: bool) -> tuple[Tensor, Any]:
        x, y, sample_weight = _unpack(data)
        y_pred = self._forward(x, training)
        loss = self._compute_loss(
            x=x, y=y, y_pred=y_pred, sample_weight=sample_weight, training=training
        )
        self._loss_tracker.update_state(loss, sample_weight=ag.tree.leaves(x)[0].shape[0])
        return loss, y_pred

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        """Skips the range check for the loss's `ignore_class`, which most metrics do not know."""
        with ignoring_classes_of(getattr(self, "loss", None)):
            return super().compute_metrics(x, y, y_pred, sample_weight)

    def train_step(self, data: Any) -> Any:
        def scaled_loss() -> tuple[Tensor, Any]:
            loss, y_pred = self._tracked_loss(data, training=True)
            return loss if self.optimizer is None else self.optimizer.scale_loss(loss), y_pred

        weights = self.trainable_weights
        (_, y_pred), gradients = value_and_grad(scaled_loss, weights, has_aux=True)
        if weights:
            self.optimizer.apply(gradients, weights)
        else:
            warnings.warn("The model does not have any trainable weights.", stacklevel=2)
        x, y, sample_weight = _unpack(data)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def test_step(self, data: Any) -> Any:
        x, y, sample_weight = _unpack(data)
        _, y_pred = self._tracked_loss(data, training=False)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._forward(_unpack(data)[0], training=False)

    def _compiled(
        self, step: Function, state: Callable[[], list[Any]], devices: Sequence[ag.Device] = ()
    ) -> Function:
        """Returns the step as a function of one batch. It runs eagerly if it cannot be compiled."""
        compiled: Function | None = None
        if not self.run_eagerly and common.model_supports_jit(self):
            compiled = (
                ReplicatedStep(self, step, state, devices)
                if len(devices) > 1
                else CompiledStep(step, state, may_run_users_code=self.jit_compile)
            )
        elif len(devices) > 1:
            raise ValueError(NEEDS_COMPILING)

        def run(batch: Any) -> Any:
            nonlocal compiled
            if any(map(is_text, ag.tree.leaves(batch))):
                # Keras refuses an argument that mixes tensors with other values.
                return run_eagerly(step, ag.tree.map(np.asarray, batch))
            try:
                if compiled:
                    return compiled(batch)
            except RunsUsersCode:
                compiled = None
            except (TypeError, ag.Error) as error:
                if not (warning := _reason_to_run_eagerly(error)):
                    raise
                if len(devices) > 1:
                    raise ValueError(NEEDS_COMPILING) from error
                warnings.warn(warning, stacklevel=2)
                compiled = None
            return run_eagerly(step, ag.tree.map(tensor, batch))

        return run

    def _last_logs(
        self, step: Function, optimizer: Any = None, devices: Sequence[ag.Device] = ()
    ) -> Function:
        def state() -> Any:
            return (
                self.variables + self.metrics_variables + (optimizer.variables if optimizer else [])
            )

        run = self._compiled(step, state, devices)
        return lambda batches: list(map(run, batches))[-1]

    def make_train_function(self, force: bool = False) -> None:
        devices = chosen_devices()
        if self.train_function is None or force or str(devices) != self._trained_on:
            self.train_function = self._last_logs(self.train_step, self.optimizer, devices)
            self._trained_on = str(devices)

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = self._last_logs(self.test_step)

    def make_predict_function(self, force: bool = False) -> None:
        if self.predict_function is None or force:
            run = self._compiled(self.predict_step, lambda: self.variables)
            self.predict_function = lambda batches: ag.tree.map(_joined, *map(run, batches))

    def _symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """A model that has only its own steps, as GANs do, is built by the first of them."""
        from keras.src.models.model import Model

        if type(self).call is not Model.call:
            super()._symbolic_build(iterator, data_batch)

    def _batches(self, **data: Any) -> EpochIterator:
        return EpochIterator(**data, steps_per_execution=self.steps_per_execution)

    def _callback_list(
        self, callbacks: Any, verbose: Any, batches: EpochIterator, **options: Any
    ) -> Any:
        if isinstance(callbacks, keras_callbacks.CallbackList):
            return callbacks
        options = {"epochs": 1, "add_progbar": verbose != 0, "verbose": verbose} | options
        return keras_callbacks.CallbackList(
            callbacks, steps=batches.num_batches, model=self, **options
        )

    def _run_pass(
        self, phase: str, batches: EpochIterator, callbacks: Any, keep: Callable[[Any], None]
    ) -> None:
        """Runs one pass over the batches, and calls `keep` with each result."""
        reports = BatchReports(callbacks, phase)
        stops = {"train": "stop_training", "test": "stop_evaluating", "predict": "stop_predicting"}
        has_hooks = any(have_batch_hook(callbacks, phase, each) for each in ("begin", "end"))
        with failures.deferred(), contextlib.nullcontext() if has_hooks else undisturbed():
            for first, last, data in batches:
                getattr(callbacks, f"on_{phase}_batch_begin")(first)
                result = getattr(self, f"{phase}_function")(data)
                reports.add(last, {"outputs": result} if phase == "predict" else result)
                keep(result)
                if getattr(self, stops[phase]):
                    break
            reports.flush()

    def _logs_of_pass(self, phase: str, batches: EpochIterator, callbacks: Any) -> dict[str, Any]:
        last: deque[Any] = deque([{}], maxlen=1)
        self._run_pass(phase, batches, callbacks, last.append)
        return dict(self._get_metrics_result_or_logs(last[0]))

    @filter_traceback
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> Any:
        self._assert_compile_called("fit")
        if (limit := config.max_epochs()) and limit < epochs:
            warnings.warn(f"Limiting epochs to {limit}", stacklevel=2)
            epochs = limit
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = array_slicing.train_validation_split(
                (x, y, sample_weight), validation_split
            )
        batches = self._batches(
            x=x,
            y=y,
            sample_weight=sample_weight,
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
            class_weight=class_weight,
        )
        self._symbolic_build(iterator=batches.peek())
        batches.reset()
        callbacks = self._callback_list(
            callbacks, verbose, batches, add_history=True, epochs=epochs
        )
        validate = None
        if validation_data is not None:
            validate = self._validation(
                validation_data, validation_batch_size or batch_size, validation_steps, callbacks
            )

        self.stop_training = False
        self.make_train_function()
        logs: dict[str, Any] = {}
        callbacks.on_train_begin()
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            self.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            logs = self._logs_of_pass("train", batches, callbacks)
            if validate and self._should_eval(epoch, validation_freq):
                logs |= {f"val_{name}": value for name, value in validate().items()}
            callbacks.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        if isinstance(self.optimizer, optimizers.Optimizer) and epochs > 0:
            self.optimizer.finalize_variable_values(self.trainable_weights)
        self._eval_epoch_iterator = None
        callbacks.on_train_end(logs=logs)
        return self.history

    def _validation(
        self, data: Any, batch_size: int | None, steps: int | None, callbacks: Any
    ) -> Callable[[], Any]:
        """Returns a function that validates. It calls evaluate(), which models may override."""
        given = dict(
            zip(("x", "y", "sample_weight"), _unpack(data), strict=True), batch_size=batch_size
        )
        self._eval_epoch_iterator = self._batches(**given, steps_per_epoch=steps)
        return lambda: self.evaluate(
            **given,
            steps=steps,
            callbacks=callbacks,
            return_dict=True,
            _use_cached_eval_dataset=True,
        )

    @filter_traceback
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        self._assert_compile_called("evaluate")
        is_validation = kwargs.pop("_use_cached_eval_dataset", False)
        if kwargs:
            raise ValueError(f"Arguments not recognized: {kwargs}")
        if is_validation:
            batches = self._eval_epoch_iterator
        else:
            batches = self._batches(
                x=x, y=y, sample_weight=sample_weight, batch_size=batch_size, steps_per_epoch=steps
            )
        self._symbolic_build(iterator=batches.peek())
        batches.reset()
        callbacks = self._callback_list(callbacks, verbose, batches)
        self.stop_evaluating = False
        self.make_test_function()
        callbacks.on_test_begin()
        self.reset_metrics()
        logs = pythonify_logs(self._logs_of_pass("test", batches, callbacks))
        callbacks.on_test_end(logs)
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @filter_traceback
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        batches = self._batches(x=x, batch_size=batch_size, steps_per_epoch=steps)
        callbacks = self._callback_list(callbacks, verbose, batches)
        self.stop_predicting = False
        self.make_predict_function()
        callbacks.on_predict_begin()
        outputs: list[Any] = []
        self._run_pass("predict", batches, callbacks, lambda each: outputs.append(_to_numpy(each)))
        callbacks.on_predict_end()
        if not outputs:
            raise ValueError("predict: the input has no samples")
        return ag.tree.map(lambda *parts: np.concatenate(parts), *outputs)

    def _on_batch(self, phase: str, data: Any, return_dict: bool) -> Any:
        self._assert_compile_called(f"{phase}_on_batch")
        self._symbolic_build(data_batch=data)
        getattr(self, f"make_{phase}_function")()
        self.reset_metrics()
        with failures.deferred():
            logs = getattr(self, f"{phase}_function")([data])
        logs = pythonify_logs(logs)
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        if class_weight is not None:
            if sample_weight is not None:
                raise ValueError(
                    "Arguments `sample_weight` and `class_weight` cannot be specified at "
                    "the same time"
                )
            sample_weight = data_adapter_utils.class_weight_to_sample_weights(y, class_weight)
        return self._on_batch("train", (x, y, sample_weight), return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self._on_batch("test", (x, y, sample_weight), return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        self.make_predict_function()
        return _to_numpy(self.predict_function([(x,)]))


def _reason_to_run_eagerly(error: Exception) -> str | None:
    if "has no value" in str(error):
        return READS_VALUES
    return LOOP_HAS_GRADIENT if "a compiled while_loop has none" in str(error) else None
