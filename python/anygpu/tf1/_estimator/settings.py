"""What a script tells an Estimator, and what its model function returns."""

import dataclasses
import json
import os
from typing import Any, NamedTuple, Self

from anygpu.tf1._graph.building import convert_to_tensor
from anygpu.tf1._graph.placement import ClusterSpec, Server

_DEFAULT: Any = object()


class ModeKeys:
    TRAIN, EVAL, PREDICT = "train", "eval", "infer"
    INFER = PREDICT  # contrib.learn's name


@dataclasses.dataclass
class RunConfig:
    model_dir: Any = None
    tf_random_seed: int | None = None
    save_summary_steps: int | None = 100
    save_checkpoints_steps: Any = _DEFAULT
    save_checkpoints_secs: Any = _DEFAULT
    session_config: Any = None
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_every_n_hours: float = 10000
    log_step_count_steps: int | None = 100
    train_distribute: None = None
    device_fn: Any = None
    protocol: str | None = None
    eval_distribute: None = None

    # This process is the whole cluster.
    master = evaluation_master = ""
    is_chief, task_type, task_id, global_id_in_cluster = True, "worker", 0, 0
    num_ps_replicas, num_worker_replicas, cluster_spec = 0, 1, ClusterSpec({})

    def __post_init__(self) -> None:
        if self.train_distribute is not None or self.eval_distribute is not None:
            raise NotImplementedError(
                "an Estimator runs on one device; leave out the distribution strategy"
            )
        if cluster := json.loads(os.environ.get("TF_CONFIG", "{}")).get("cluster"):
            Server(cluster)  # refuses several tasks
        steps, seconds = self.save_checkpoints_steps, self.save_checkpoints_secs
        if seconds is _DEFAULT:
            seconds = 600 if steps is _DEFAULT else None
        self.save_checkpoints_steps, self.save_checkpoints_secs = (
            None if steps is _DEFAULT else steps,
            seconds,
        )
        if self.save_checkpoints_steps is not None and seconds is not None:
            raise ValueError("give save_checkpoints_steps or save_checkpoints_secs, not both")

    def replace(self, **changes: Any) -> Self:
        periods = "save_checkpoints_steps", "save_checkpoints_secs"
        if any(changes.get(each) is not None for each in periods):
            changes = dict.fromkeys(periods) | changes
        return dataclasses.replace(self, **changes)


@dataclasses.dataclass
class EstimatorSpec:
    mode: str
    predictions: Any = None
    loss: Any = None
    train_op: Any = None
    eval_metric_ops: Any = None
    export_outputs: Any = None
    training_chief_hooks: Any = None
    training_hooks: Any = None
    scaffold: Any = None
    evaluation_hooks: Any = None
    prediction_hooks: Any = None

    def __post_init__(self) -> None:
        needs = {
            ModeKeys.TRAIN: ["train_op", "loss"],
            ModeKeys.EVAL: ["loss"],
            ModeKeys.PREDICT: ["predictions"],
        }
        for field in needs.get(self.mode, ()):
            if getattr(self, field) is None:
                raise ValueError(f'an EstimatorSpec for the mode "{self.mode}" needs {field}')
        if self.loss is not None and convert_to_tensor(self.loss).shape.num_elements() not in (
            None,
            1,
        ):
            raise ValueError(f"the loss must be a scalar, unlike {self.loss}")
        self.eval_metric_ops = dict(self.eval_metric_ops or {})
        for name, pair in self.eval_metric_ops.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise TypeError(
                    f"the metric {name!r} must be a pair of a value and an update, as tf.metrics "
                    "gives"
                )
        self.predictions = {} if self.predictions is None else self.predictions
        for field in (
            "training_chief_hooks",
            "training_hooks",
            "evaluation_hooks",
            "prediction_hooks",
        ):
            setattr(self, field, tuple(getattr(self, field) or ()))

    def _replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


class WarmStartSettings(NamedTuple):
    ckpt_to_initialize_from: Any
    vars_to_warm_start: Any = ".*"
    var_name_to_vocab_info: Any = None
    var_name_to_prev_var_name: Any = None
