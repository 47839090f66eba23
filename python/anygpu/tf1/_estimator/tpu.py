"""tf.contrib.tpu's Estimator with use_tpu=False, as BERT and its kin use it on a GPU."""

import dataclasses
from typing import Any

from anygpu.tf1._estimator import settings
from anygpu.tf1._estimator.estimator import Estimator
from anygpu.tf1._estimator.settings import EstimatorSpec, ModeKeys
from anygpu.tf1._graph.building import Function
from anygpu.tf1._training.hooks import SessionRunArgs, SessionRunContext, SessionRunHook


class InputPipelineConfig:
    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST = range(1, 5)


class TPUConfig:
    """Its settings are only for a TPU."""

    def __init__(
        self, iterations_per_loop: int = 2, num_shards: int | None = None, **others: Any
    ) -> None:
        vars(self).update(others, iterations_per_loop=iterations_per_loop, num_shards=num_shards)


@dataclasses.dataclass(kw_only=True)
class RunConfig(settings.RunConfig):
    tpu_config: Any = None
    master: Any = None
    evaluation_master: Any = None
    cluster: Any = None

    def __post_init__(self) -> None:
        if self.master or self.evaluation_master or self.cluster:
            raise NotImplementedError("anygpu reaches no TPU; leave out the master and the cluster")
        super().__post_init__()


def _call(pair: Any) -> Any:
    function, tensors = pair
    return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


class _RunningHook(SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._fetches)


@dataclasses.dataclass
class TPUEstimatorSpec:
    mode: str
    predictions: Any = None
    loss: Any = None
    train_op: Any = None
    eval_metrics: Any = None
    export_outputs: Any = None
    scaffold_fn: Any = None
    host_call: Any = None
    training_hooks: Any = None
    evaluation_hooks: Any = None
    prediction_hooks: Any = None

    def as_estimator_spec(self) -> EstimatorSpec:
        more = [_RunningHook(_call(self.host_call))] if self.host_call else []
        hooks = {
            key: [*(getattr(self, key) or ()), *more]
            for key in ("training_hooks", "evaluation_hooks", "prediction_hooks")
        }
        metrics, scaffold = (
            self.eval_metrics and _call(self.eval_metrics),
            self.scaffold_fn and self.scaffold_fn(),
        )
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            metrics,
            self.export_outputs,
            scaffold=scaffold,
            **hooks,
        )


class TPUEstimator(Estimator):
    def __init__(
        self,
        model_fn: Function,
        model_dir: Any = None,
        config: Any = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: object = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
    ) -> None:
        if use_tpu:
            raise NotImplementedError("anygpu reaches no TPU; pass use_tpu=False")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        self._batch_sizes = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }

    def _params_for(self, mode: str) -> Any:
        params, added = self.params, {"use_tpu": False}
        added |= {} if (size := self._batch_sizes[mode]) is None else {"batch_size": size}  # type: ignore[dict-item]
        (params if isinstance(params, dict) else vars(params)).update(added)
        return params

    def _as_spec(self, returned: Any) -> Any:
        return returned.as_estimator_spec() if isinstance(returned, TPUEstimatorSpec) else returned
