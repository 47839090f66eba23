"""The optimizers of tf.contrib.opt, and those that wrap another one."""

from typing import Any

from anygpu.tf1._graph.building import Name
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Operation
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops import assignments, clipping, elementwise, grouping, indexing
from anygpu.tf1._training.hooks import SessionRunHook
from anygpu.tf1._training.optimizer import Optimizer, WrappingOptimizer
from anygpu.tf1._training.optimizers import AdamOptimizer, MomentumOptimizer


class LazyAdamOptimizer(AdamOptimizer):
    _moves_all_rows = False


class NadamOptimizer(AdamOptimizer):
    def _prepare(self) -> None:
        super()._prepare()
        self._options["use_nesterov"] = True


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> Any:
    class WithWeightDecay(base_optimizer):  # type: ignore[misc]
        def __init__(self, weight_decay: Any, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self._weight_decay, self._decayed = weight_decay, None

        def minimize(self, *arguments: Any, decay_var_list: Any = None, **options: Any) -> Any:
            self._decayed = decay_var_list
            return super().minimize(*arguments, **options)

        def apply_gradients(
            self, *arguments: Any, decay_var_list: Any = None, **options: Any
        ) -> Any:
            self._decayed = decay_var_list or self._decayed
            return super().apply_gradients(*arguments, **options)

        def _constrained(self, gradient: Any, variable: Variable) -> Any:
            with control_dependencies(self._decay(gradient, variable)):
                return super()._constrained(gradient, variable)

        def _decay(self, gradient: Any, x: Variable) -> list[Any]:
            if self._decayed and x not in self._decayed:
                return []
            rate = elementwise.cast(self._call_if_callable(self._weight_decay), x.dtype)
            if (rows := getattr(gradient, "indices", None)) is None:
                return [assignments.assign_sub(x, rate * x)]
            rows = grouping.unique(rows).y
            return [assignments.scatter_sub(x, rows, rate * indexing.gather(x, rows))]

    return WithWeightDecay


def _with_weight_decay(base: Any, default_name: str) -> Any:
    class Named(extend_with_decoupled_weight_decay(base)):  # type: ignore[misc]
        def __init__(self, *arguments: Any, name: str = default_name, **options: Any) -> None:
            super().__init__(*arguments, name=name, **options)

    return Named


AdamWOptimizer = _with_weight_decay(AdamOptimizer, "AdamW")
MomentumWOptimizer = _with_weight_decay(MomentumOptimizer, "MomentumW")


class SyncReplicasOptimizer(WrappingOptimizer):
    """For one replica, whose gradient is the average."""

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        if replicas_to_aggregate != 1 or total_num_replicas not in (None, 1):
            raise NotImplementedError("anygpu runs one replica; leave out SyncReplicasOptimizer")
        super().__init__(opt, name)

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        return SessionRunHook()


class CrossShardOptimizer(WrappingOptimizer):
    """There is one shard, so the sum and the mean over them are its own gradient."""

    def __init__(
        self, opt: Optimizer, reduction: object = None, name: str = "CrossShardOptimizer"
    ) -> None:
        super().__init__(opt, name)


def clip_gradients_by_norm(optimizer: Optimizer, clip_norm: Any) -> Optimizer:
    class Clipping(WrappingOptimizer):
        def apply_gradients(
            self, grads_and_vars: Any, global_step: Any = None, name: Name = None
        ) -> Operation:
            gradients, variables = zip(*grads_and_vars, strict=True)
            clipped = clipping.clip_by_global_norm(gradients, clip_norm)[0]
            return super().apply_gradients(zip(clipped, variables, strict=True), global_step, name)

    return Clipping(optimizer, f"ClipByNorm{optimizer.get_name()}")
