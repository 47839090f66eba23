"""Saves and restores a session's variables."""

import os
import time
from typing import Any

from anygpu._printable import printable
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.variables import Variable, global_variables
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints, migration


def _by_name(var_list: Any) -> dict[str, Variable]:
    chosen = list(var_list.values() if isinstance(var_list, dict) else var_list)
    for x in chosen:
        if not isinstance(x, Variable):
            raise TypeError(f"a Saver takes variables, not {x!r}")
    return dict(var_list) if isinstance(var_list, dict) else {x.op.name: x for x in chosen}


def _real_file(prefix: str) -> str:
    return os.path.realpath(checkpoints._file_of(prefix))


class Saver:
    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        *,
        allow_empty: bool = False,
        write_version: object = None,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
    ) -> None:
        self._variables = _by_name(global_variables() if var_list is None else var_list)
        if not self._variables and not allow_empty:
            raise ValueError("No variables to save; make the Saver after the variables")
        self._reshapes, self._most, self._digits = reshape, max_to_keep, 8 * pad_step_number
        if (max_to_keep or 0) < 0:
            raise ValueError(f"max_to_keep is {max_to_keep}; None or 0 keeps all checkpoints")
        self._period = 3600 * keep_checkpoint_every_n_hours
        self._next_kept = time.time() + self._period
        self._saved: dict[str, float] = {}

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._saved)

    def recover_last_checkpoints(self, checkpoint_paths: Any) -> None:
        self._saved = {
            each: checkpoints._file_of(each).stat().st_mtime
            for each in filter(checkpoints.checkpoint_exists, checkpoint_paths)
        }

    def save(
        self,
        sess: Any,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """No graph is saved, so the options for the meta graph have no effect."""
        if os.path.split(latest_filename or "")[0]:
            raise ValueError(f"latest_filename is a name without a folder, not {latest_filename!r}")
        if not self._variables:
            return None
        prefix = os.fsdecode(save_path)
        if global_step is not None:
            step = sess.run(global_step) if isinstance(global_step, Tensor | str) else global_step
            prefix += "-" + str(int(step)).zfill(self._digits)
        values = sess.run(self._variables)
        checkpoints._write(
            prefix, {k: host_array(values[k], x.dtype) for k, x in self._variables.items()}
        )
        if write_state:
            oldest = self._record(prefix)
            checkpoints.update_checkpoint_state(
                os.path.split(prefix)[0], prefix, self.last_checkpoints, latest_filename
            )
            if oldest is not None:
                self._retire(*oldest)
        return prefix

    def restore(self, sess: Any, save_path: Any) -> None:
        """Changes no variable unless the checkpoint matches all of them."""
        if not self._variables:
            return
        if save_path is None:
            raise ValueError("there is no checkpoint to restore: save_path is None")
        if not checkpoints.checkpoint_exists(save_path) and not checkpoints._is_tensorflows(
            save_path
        ):
            raise ValueError(
                f"there is no {printable(checkpoints._file_of(save_path))}; pass what save() or "
                "tf.train.latest_checkpoint(folder) gives"
            )
        log.info("Restoring parameters from %s", printable(save_path))
        reader = checkpoints.CheckpointReader(save_path)
        keys = migration.stored_names(self._variables, reader.get_variable_to_shape_map())
        values = {
            x: self._fitted(name, reader.get_tensor(keys[name]), x)
            for name, x in self._variables.items()
        }
        for variable, value in values.items():
            sess.store(variable, value)

    def _record(self, prefix: str) -> tuple[str, float] | None:
        """Records a save.

        If that exceeds max_to_keep, returns the oldest checkpoint and its time.
        """
        if not self._most:
            return None
        # A script may spell one path in several ways.
        file = _real_file(prefix)
        self._saved = {each: at for each, at in self._saved.items() if _real_file(each) != file}
        self._saved[prefix] = time.time()
        oldest = next(iter(self._saved))
        return (oldest, self._saved.pop(oldest)) if len(self._saved) > self._most else None

    def _retire(self, prefix: str, moment: float) -> None:
        if moment > self._next_kept:
            self._next_kept += self._period
            return
        try:
            checkpoints.remove_checkpoint(prefix)
        except OSError as error:
            log.warning("An old checkpoint stays: %s", error)

    def _fitted(self, name: str, value: Any, variable: Tensor) -> Any:
        if self._reshapes and value.size == variable.shape.num_elements():
            value = value.reshape(variable.shape.as_list())
        value = migration.with_present_type(name, value, variable)
        if not variable.shape.is_compatible_with(value.shape) or value.dtype != variable.dtype.host:
            raise errors.InvalidArgumentError(
                message=f"the checkpoint's {printable(name)} is "
                f"{dtypes.as_dtype(value.dtype).name} of shape {value.shape}, which "
                f"does not fit {variable}"
            )
        return value
