"""An Estimator builds a new graph for each call, and keeps its variables in checkpoints."""

import contextlib
import copy
import inspect
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from anygpu import _events
from anygpu._printable import printable
from anygpu.tf1._control import control_flow
from anygpu.tf1._estimator import exporting
from anygpu.tf1._estimator.settings import EstimatorSpec, ModeKeys, RunConfig, WarmStartSettings
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import Graph, GraphKeys, add_to_collection, get_collection
from anygpu.tf1._inputs.datasets import Dataset
from anygpu.tf1._models import metrics
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints, evaluation, hooks, monitored, summaries, warm_start
from anygpu.tf1._training.saver import Saver
from anygpu.tf1._training.schedules import get_global_step, get_or_create_global_step

_MODEL_ARGUMENTS = {"features", "labels", "mode", "params", "config"}


def _called(function: Function, **available: Any) -> Any:
    """Passes those arguments for which the function has parameters."""
    taken = inspect.signature(function).parameters
    return function(**{key: value for key, value in available.items() if key in taken})


class _InitializerHook(hooks.SessionRunHook):
    def __init__(self, iterator: Any) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializer)


class Estimator:
    def __init__(
        self,
        model_fn: Function,
        model_dir: Any = None,
        config: Any = None,
        params: Any = None,
        warm_start_from: Any = None,
    ) -> None:
        parameters = inspect.signature(model_fn).parameters
        required = {
            name
            for name, x in parameters.items()
            if x.default is x.empty and x.kind == x.POSITIONAL_OR_KEYWORD
        }
        if "features" not in parameters or required - _MODEL_ARGUMENTS:
            raise ValueError(
                "a model_fn takes features, and any of labels, mode, params and config, unlike "
                f"{list(parameters)}"
            )
        if params is not None and "params" not in parameters:
            raise ValueError("the Estimator has params, but its model_fn takes none")
        config = config or RunConfig()
        if model_dir is not None and config.model_dir not in (None, model_dir):
            raise ValueError(
                f"the Estimator and its RunConfig have different folders: {model_dir} and "
                f"{config.model_dir}"
            )
        if not (folder := model_dir or config.model_dir):
            log.warning(
                "Using temporary folder as model directory: %s", folder := tempfile.mkdtemp()
            )
        self.model_dir, self._config = (
            os.fspath(folder),
            config.replace(model_dir=os.fspath(folder)),
        )
        self._model_fn = model_fn
        self._params: Any = copy.deepcopy({} if params is None else params)
        is_given = warm_start_from is None or isinstance(warm_start_from, WarmStartSettings)
        self._warm_start = warm_start_from if is_given else WarmStartSettings(warm_start_from)

    @property
    def config(self) -> Any:
        return copy.copy(self._config)

    @property
    def params(self) -> Any:
        return copy.deepcopy(self._params)

    def model_fn(self, features: Any, labels: Any, mode: str, config: Any = None) -> Any:
        if labels is not None and "labels" not in inspect.signature(self._model_fn).parameters:
            raise ValueError("the input_fn gives labels, but the model_fn takes none")
        given = {
            "features": features,
            "labels": labels,
            "mode": mode,
            "config": config or self.config,
        }
        spec = self._as_spec(_called(self._model_fn, params=self._params_for(mode), **given))
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(f"a model_fn must return an EstimatorSpec, not {spec!r}")
        return spec

    def latest_checkpoint(self) -> str | None:
        return checkpoints.latest_checkpoint(self.model_dir)

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in checkpoints.list_variables(self.model_dir)]

    def get_variable_value(self, name: str) -> Any:
        return checkpoints.load_variable(self.model_dir, name)

    def eval_dir(self, name: str | None = None) -> str:
        return checkpoints._joined(self.model_dir, f"eval_{name}" if name else "eval")

    def train(
        self,
        input_fn: Function,
        hooks: Any = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Any = None,
    ) -> Self:
        if (steps is not None and max_steps is not None) or any(
            n is not None and n <= 0 for n in (steps, max_steps)
        ):
            raise ValueError("give either steps or max_steps, and above 0")
        if (
            max_steps is not None
            and self.latest_checkpoint()
            and self.get_variable_value("global_step") >= max_steps
        ):
            log.info("Skipping training since max_steps has already saved.")
            return self
        with self._built(input_fn, ModeKeys.TRAIN) as (spec, own):
            if self._warm_start:
                warm_start.warm_start(*self._warm_start)
            own = [*own, *(hooks or ()), *spec.training_hooks, *spec.training_chief_hooks]
            with self._training_session(spec, own, (steps, max_steps), saving_listeners) as session:
                loss = None
                while not session.should_stop():
                    _, loss = session.run([spec.train_op, spec.loss])
        log.info("Loss for final step: %s.", loss)
        return self

    def evaluate(
        self,
        input_fn: Function,
        steps: int | None = None,
        hooks: Any = None,
        checkpoint_path: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        if steps is not None and steps <= 0:
            raise ValueError(f"steps must be above 0, not {steps}")
        with self._built(input_fn, ModeKeys.EVAL) as (spec, own):
            if taken := {"loss", "global_step"} & spec.eval_metric_ops.keys():
                raise ValueError(f"the Estimator itself reports {taken}; name the metric otherwise")
            pairs = spec.eval_metric_ops | {"loss": metrics.mean(spec.loss)}
            values = {key: x for key, (x, _) in pairs.items()} | {"global_step": get_global_step()}
            update = control_flow.group([x for _, x in pairs.values()])
            own = [
                *own,
                *(hooks or ()),
                *spec.evaluation_hooks,
                evaluation._StopAfterNEvalsHook(steps),
            ]
            results: dict[str, Any] = evaluation._evaluate_once(
                self._checkpoint(checkpoint_path),
                "",
                spec.scaffold,
                update,
                None,
                values,
                None,
                own,
                self._config.session_config,
            )
        log.info("Saving dict for global step %d: %s", results["global_step"], printable(results))
        with summaries.FileWriter(self.eval_dir(name)) as writer:
            for key, value in results.items():
                if key != "global_step" and isinstance(value, np.number):
                    writer.add_summary(
                        _events.summary(key, _events.scalar(value)), results["global_step"]
                    )
        return results

    def predict(
        self,
        input_fn: Function,
        predict_keys: Any = None,
        hooks: Any = None,
        checkpoint_path: Any = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        with self._built(input_fn, ModeKeys.PREDICT) as (spec, own):
            wanted = spec.predictions
            if predict_keys is not None and not (
                isinstance(wanted, dict)
                and (wanted := {k: x for k, x in wanted.items() if k in predict_keys})
            ):
                raise ValueError(f"the model predicts none of {predict_keys}")
            creator = monitored.ChiefSessionCreator(
                spec.scaffold,
                "",
                self._config.session_config,
                None,
                self._checkpoint(checkpoint_path),
            )
            session = monitored.MonitoredSession(
                creator, [*own, *(hooks or ()), *spec.prediction_hooks]
            )
        with session:
            while not session.should_stop():
                batch = session.run(wanted)
                if not yield_single_examples:
                    yield batch
                elif isinstance(batch, dict):
                    yield from (
                        dict(zip(batch, row, strict=True))
                        for row in zip(*batch.values(), strict=True)
                    )
                else:
                    yield from batch

    def export_saved_model(
        self,
        export_dir_base: Any,
        serving_input_receiver_fn: Function,
        assets_extra: Any = None,
        as_text: bool = False,
        checkpoint_path: Any = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        if not (checkpoint := checkpoint_path or self.latest_checkpoint()):
            raise ValueError(
                f"there is no trained model in {printable(self.model_dir)}; train it first"
            )
        with self._graph():
            receiver = serving_input_receiver_fn()
            spec = self.model_fn(receiver.features, None, ModeKeys.PREDICT)
            return exporting.export(
                spec, receiver, checkpoint, export_dir_base, assets_extra, as_text
            )

    export_savedmodel = export_saved_model

    def _params_for(self, mode: str) -> Any:
        return self.params

    def _as_spec(self, returned: Any) -> Any:
        return returned

    def _checkpoint(self, given: Any) -> Any:
        if not (found := given or self.latest_checkpoint()):
            log.info(
                "There is no trained model in %s, so its variables are initialized.",
                printable(self.model_dir),
            )
            if self._warm_start:
                warm_start.warm_start(*self._warm_start)
        return found

    @contextlib.contextmanager
    def _graph(self) -> Iterator[None]:
        with Graph().as_default() as graph, graph.device(self._config.device_fn):
            graph.seed = self._config.tf_random_seed
            get_or_create_global_step()
            yield

    @contextlib.contextmanager
    def _built(self, input_fn: Function, mode: str) -> Iterator[tuple[Any, list[Any]]]:
        """Yields the model's EstimatorSpec in a new graph, and the hooks that its input needs."""
        with self._graph():
            given, own = (
                _called(input_fn, mode=mode, params=self._params_for(mode), config=self.config),
                [],
            )
            if isinstance(given, Dataset):
                iterator = given.make_initializable_iterator()
                given, own = iterator.get_next(), [_InitializerHook(iterator)]
            if isinstance(given, list | tuple) and len(given) != 2:
                raise ValueError("an input_fn gives features, or a pair of features and labels")
            features, labels = given if isinstance(given, list | tuple) else (given, None)
            yield self.model_fn(features, None if mode == ModeKeys.PREDICT else labels, mode), own

    def _training_session(
        self, spec: Any, given: Sequence[Any], limits: tuple[Any, Any], listeners: Any
    ) -> Any:
        config, scaffold = self._config, spec.scaffold or monitored.Scaffold()
        if not any(x.op.name == "loss" for x in get_collection(GraphKeys.SUMMARIES)):
            summaries.scalar("loss", spec.loss)
        if not (scaffold.saver or get_collection(GraphKeys.SAVERS)):
            kept = config.keep_checkpoint_max, config.keep_checkpoint_every_n_hours
            add_to_collection(GraphKeys.SAVERS, Saver(None, False, False, *kept, defer_build=True))
        own = [*given, hooks.NanTensorHook(spec.loss)]
        if limits != (None, None):
            own.append(hooks.StopAtStepHook(*limits))
        if config.log_step_count_steps:
            own.append(
                hooks.LoggingTensorHook(
                    {"loss": spec.loss, "step": get_global_step()}, config.log_step_count_steps
                )
            )
        savers = [each for each in own if isinstance(each, hooks.CheckpointSaverHook)]
        if not savers and (config.save_checkpoints_secs or config.save_checkpoints_steps):
            savers = [
                hooks.CheckpointSaverHook(
                    self.model_dir,
                    config.save_checkpoints_secs,
                    config.save_checkpoints_steps,
                    scaffold=scaffold,
                )
            ]
            own += savers
        if listeners and not savers:
            raise ValueError(
                "saving_listeners need checkpoints; give the RunConfig a period for them"
            )
        for each in savers[:1]:
            each._listeners = [*each._listeners, *(listeners or ())]
        return monitored.MonitoredTrainingSession(
            "",
            True,
            self.model_dir,
            scaffold,
            own,
            None,
            0,
            config.save_summary_steps,
            config=config.session_config,
            log_step_count_steps=config.log_step_count_steps,
        )
