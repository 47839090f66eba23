"""Saves and restores a session's variables."""

import os
import re
import threading
import time
from typing import Any

from anygpu._messages import MetaGraphDef, SaverDef
from anygpu._printable import printable
from anygpu.tf1._formats import stored
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph_defs import graph_files, meta_graphs, saver_nodes
from anygpu.tf1._models.variables import Variable, global_variables
from anygpu.tf1._system import log
from anygpu.tf1._training import checkpoints, migration

# A Supervisor saves from a thread too, and a slow early save must not end up as the latest.
_saving = threading.Lock()


def _by_name(var_list: Any) -> dict[str, Variable]:
    chosen = list(var_list.values() if isinstance(var_list, dict) else var_list)
    for x in chosen:
        if not isinstance(x, Variable):
            raise TypeError(f"a Saver takes variables, not {x!r}")
    return dict(var_list) if isinstance(var_list, dict) else {x.op.name: x for x in chosen}


def _real_file(prefix: str) -> str:
    return os.path.realpath(f"{prefix}.index")


def _parts(entry: Any) -> list[saver_nodes.Part]:
    """An entry is a variable, or in an imported graph the parts of a partitioned one."""
    return entry if isinstance(entry, list) else [saver_nodes.Part(entry, (), [])]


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
        saver_def: Any = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: None = None,
    ) -> None:
        """There is one device, and so one shard."""
        if builder is not None or filename is not None:
            raise NotImplementedError(
                "a Saver takes neither a builder nor a filename; leave them out"
            )
        if (max_to_keep or 0) < 0:
            raise ValueError(f"max_to_keep is {max_to_keep}; None or 0 keeps all checkpoints")
        self._var_list, self._name, self._allows_empty = var_list, name, allow_empty
        self._reshapes, self._digits, self._version = reshape, 8 * pad_step_number, write_version
        self.saver_def = saver_def or SaverDef(
            max_to_keep=max_to_keep or 0,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=write_version,
        )
        self._saved: dict[str, float] = {}
        self._variables: dict[str, Any] = {}
        self._meta_graph: tuple[Any, Any] = None, None
        self._next_kept = time.time() + self._period
        if saver_def is not None:
            self._variables = saver_nodes.restored_by(
                saver_def.restore_op_name, get_default_graph()
            )
        elif not defer_build:
            self.build()

    @property
    def _period(self) -> float:
        return float(3600 * self.saver_def.keep_checkpoint_every_n_hours)

    def build(self) -> None:
        if self._variables:
            return
        self._variables = _by_name(global_variables() if self._var_list is None else self._var_list)
        if not self._variables and not self._allows_empty:
            raise ValueError("No variables to save; make the Saver after the variables")
        for x in list(self._variables.values())[:1]:
            with x.graph.name_scope(self._name or "save"):
                self.saver_def.filename_tensor_name = x.graph.unique_name("Const") + ":0"
                self.saver_def.save_tensor_name = x.graph.unique_name("control_dependency") + ":0"
                self.saver_def.restore_op_name = x.graph.unique_name("restore_all")
            x.graph.savers.append(self)

    def as_saver_def(self) -> Any:
        return self.saver_def

    to_proto = as_saver_def

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._saved)

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Any) -> None:
        self._saved = dict(last_checkpoints_with_time)

    def set_last_checkpoints(self, last_checkpoints: Any) -> None:
        self._saved = dict.fromkeys(last_checkpoints, float("inf"))

    def recover_last_checkpoints(self, checkpoint_paths: Any) -> None:
        found = list(filter(checkpoints.checkpoint_exists, checkpoint_paths))
        self._saved = dict(zip(found, checkpoints.get_checkpoint_mtimes(found), strict=True))

    def export_meta_graph(
        self,
        filename: Any = None,
        collection_list: Any = None,
        as_text: bool = False,
        **options: Any,
    ) -> Any:
        definition = self.saver_def if self._variables else None
        return meta_graphs.export_meta_graph(
            filename, None, None, definition, collection_list, as_text, **options
        )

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
        if os.path.split(latest_filename or "")[0]:
            raise ValueError(f"latest_filename is a name without a folder, not {latest_filename!r}")
        if not self._variables:
            return None
        prefix = os.fsdecode(save_path)
        with _saving:
            if global_step is not None:
                step = (
                    sess.run(global_step) if isinstance(global_step, Tensor | str) else global_step
                )
                prefix += "-" + str(int(step)).zfill(self._digits)
            checkpoints._write(prefix, self._values(sess), self._version)
            if write_meta_graph:
                graph_files.write(
                    self._exported(sess.graph, save_debug_info),
                    f"{prefix}.{meta_graph_suffix}",
                    False,
                )
            if write_state:
                oldest = self._record(prefix)
                checkpoints.update_checkpoint_state(
                    os.path.split(prefix)[0], prefix, self.last_checkpoints, latest_filename
                )
                if oldest is not None:
                    self._retire(*oldest, meta_graph_suffix)
        return prefix

    def restore(self, sess: Any, save_path: Any) -> None:
        """Changes no variable unless the checkpoint matches all of them."""
        if not self._variables:
            return
        if save_path is None:
            raise ValueError("there is no checkpoint to restore: save_path is None")
        if reason := checkpoints._missing(os.fsdecode(save_path)):
            raise ValueError(reason)
        log.info("Restoring parameters from %s", printable(save_path))
        reader = checkpoints.CheckpointReader(save_path)
        whole = {
            name: x
            for name, x in self._variables.items()
            if reader.is_npz and isinstance(x, Variable)
        }
        keys, values = migration.stored_names(whole, reader.get_variable_to_shape_map()), {}
        for name, entry in self._variables.items():
            value = reader.get_tensor(keys.get(name, name))
            value = migration.with_present_type(name, value, entry) if name in whole else value
            for x, region, _ in _parts(entry):
                values[x] = self._fitted(name, value[region] if region else value, x)
        for variable, value in values.items():
            sess.store(variable, value)

    def _values(self, sess: Any) -> stored.Tensors:
        values = sess.run(
            {name: [each.variable for each in _parts(x)] for name, x in self._variables.items()}
        )
        tensors = {}
        for name, entry in self._variables.items():
            parts = _parts(entry)
            dtype = parts[0].variable.dtype
            arrays = [
                (part.region, host_array(x, dtype))
                for part, x in zip(parts, values[name], strict=True)
            ]
            tensors[name] = (
                dtype,
                stored.assembled(parts[0].whole_shape, arrays) if parts[0].region else arrays[0][1],
            )
        return tensors

    def _exported(self, graph: Any, save_debug_info: bool) -> Any:
        """Exports the graph again only if it has changed."""
        sizes = [
            (key, len(graph.get_collection_ref(key))) for key in graph.get_all_collection_keys()
        ]
        if self._meta_graph[0] != (state := (graph, graph.version, len(graph.savers), sizes)):
            self._meta_graph = (
                state,
                self.export_meta_graph(graph=graph, save_debug_info=save_debug_info),
            )
        return self._meta_graph[1]

    def _record(self, prefix: str) -> tuple[str, float] | None:
        """Records a save.

        If that exceeds max_to_keep, returns the oldest checkpoint and its time.
        """
        if not (most := self.saver_def.max_to_keep):
            return None
        # A script may spell one path in several ways.
        file = _real_file(prefix)
        self._saved = {each: at for each, at in self._saved.items() if _real_file(each) != file}
        self._saved[prefix] = time.time()
        oldest = next(iter(self._saved))
        return (oldest, self._saved.pop(oldest)) if len(self._saved) > most else None

    def _retire(self, prefix: str, moment: float, meta_graph_suffix: str) -> None:
        if moment > self._next_kept:
            self._next_kept += self._period
            return
        try:
            checkpoints.remove_checkpoint(prefix, None, meta_graph_suffix)
        except OSError as error:
            log.warning("An old checkpoint stays: %s", error)

    def _fitted(self, name: str, value: Any, variable: Tensor) -> Any:
        if self._reshapes and value.size == variable.shape.num_elements():
            value = value.reshape(variable.shape.as_list())
        if not variable.shape.is_compatible_with(value.shape) or value.dtype != variable.dtype.host:
            raise errors.InvalidArgumentError(
                message=f"the checkpoint's {printable(name)} is "
                f"{dtypes.as_dtype(value.dtype).name} of shape {value.shape}, which "
                f"does not fit {variable}"
            )
        return value


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Any = None,
) -> Saver | None:
    given = meta_graph_or_file
    meta_graph = given if hasattr(given, "graph_def") else graph_files.read(MetaGraphDef, given)
    prefix = meta_graphs.import_graph_and_collections(
        meta_graph, clear_devices, import_scope, input_map
    )
    if not meta_graph.HasField("saver_def"):
        variables = global_variables(re.escape(prefix))
        return Saver({x.op.name.removeprefix(prefix): x for x in variables}) if variables else None
    definition = SaverDef.FromString(meta_graph.saver_def.SerializeToString())
    for field in "filename_tensor_name", "save_tensor_name", "restore_op_name":
        setattr(definition, field, prefix + getattr(definition, field))
    try:
        return Saver(saver_def=definition)
    except (LookupError, AttributeError, TypeError, RecursionError) as error:
        raise ValueError(printable(f"the meta graph's saver is damaged: {error!r}")) from None
