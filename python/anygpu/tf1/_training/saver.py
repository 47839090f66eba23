"""Saves and restores a session's variables."""

import os
import time
from pathlib import Path
from typing import Any

from anygpu._programs import on_host
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.variables import global_variables
from anygpu.tf1._training import checkpoints


class Saver:
    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        allow_empty: bool = False,
        write_version: object = None,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
    ) -> None:
        chosen = global_variables() if var_list is None else var_list
        self._variables = chosen if isinstance(chosen, dict) else {x.op.name: x for x in chosen}
        if not self._variables and not allow_empty:
            raise ValueError("No variables to save; make the Saver after the variables")
        self._reshapes, self._most, self._digits = reshape, max_to_keep, 8 * pad_step_number
        self._period = 3600 * keep_checkpoint_every_n_hours
        self._next_kept = time.time() + self._period
        self._saved: dict[str, float] = {}

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._saved)

    def recover_last_checkpoints(self, checkpoint_paths: Any) -> None:
        self._saved = dict.fromkeys(filter(checkpoints.checkpoint_exists, checkpoint_paths), 0.0)

    def save(
        self,
        sess: Any,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        write_meta_graph: bool = True,
        write_state: bool = True,
    ) -> str:
        prefix: str = os.fspath(save_path)
        if global_step is not None:
            step = sess.run(global_step) if isinstance(global_step, Tensor) else global_step
            prefix += "-" + str(int(step)).zfill(self._digits)
        values = sess.run(self._variables)
        checkpoints._write(
            prefix, {k: host_array(values[k], x.dtype) for k, x in self._variables.items()}
        )
        self._saved.pop(prefix, None)
        self._saved[prefix] = time.time()
        old = {
            each: self._saved.pop(each)
            for each in list(self._saved)[: -(self._most or len(self._saved))]
        }
        if write_state:
            folder = Path(prefix).parent
            checkpoints.update_checkpoint_state(
                folder, prefix, self.last_checkpoints, latest_filename
            )
        for each, moment in old.items():
            if moment > self._next_kept:
                self._next_kept += self._period
            else:
                checkpoints.remove_checkpoint(each)
        return prefix

    def restore(self, sess: Any, save_path: Any) -> None:
        """It changes no variable unless all of them fit."""
        if save_path is None:
            raise ValueError("there is no checkpoint to restore: save_path is None")
        reader = checkpoints.CheckpointReader(save_path)
        values = {
            x: self._fitted(name, reader.get_tensor(name), x) for name, x in self._variables.items()
        }
        for variable, value in values.items():
            sess.store(variable, on_host(value))

    def _fitted(self, name: str, value: Any, variable: Tensor) -> Any:
        if self._reshapes and value.size == variable.shape.num_elements():
            value = value.reshape(variable.shape.as_list())
        if not variable.shape.is_compatible_with(value.shape) or value.dtype != variable.dtype.host:
            raise errors.InvalidArgumentError(
                message=f"the checkpoint's {name} is {dtypes.as_dtype(value.dtype).name} of shape "
                f"{value.shape}, which does not fit {variable}"
            )
        return value
