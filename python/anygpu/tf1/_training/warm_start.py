"""Takes variables' initial values from a checkpoint."""

from collections.abc import Mapping
from typing import Any

from anygpu._printable import printable
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import apply_on_host
from anygpu.tf1._graph.graph import GraphKeys, get_collection, get_default_graph
from anygpu.tf1._models.scopes import get_variable_scope
from anygpu.tf1._models.variables import Variable
from anygpu.tf1._ops.assignments import assign
from anygpu.tf1._training.checkpoints import CheckpointReader


def _start_from(reader: CheckpointReader, key: str, x: Variable) -> None:
    shapes = reader.get_variable_to_shape_map()
    if key not in shapes:
        raise ValueError(
            printable(f"the checkpoint has no {key} for {x.name}, only {', '.join(shapes)}")
        )
    kind: dtypes.DType = reader.get_variable_to_dtype_map()[key]
    if not x.shape.is_compatible_with(shapes[key]) or kind is not x.dtype:
        raise ValueError(
            printable(
                f"the checkpoint's {key} is {kind.name} of shape {shapes[key]}, which does not "
                f"fit {x}"
            )
        )
    with (
        x.graph.as_default(),
        x.graph.control_dependencies(None),
        x.graph.name_scope(f"{x.op.name}/"),
    ):
        x.initial_value = apply_on_host(
            "RestoreV2", lambda: reader.get_tensor(key), [], kind, shapes[key], has_effect=True
        )
        x.initializer = assign(x, x.initial_value).op


def init_from_checkpoint(ckpt_dir_or_file: Any, assignment_map: Mapping[str, Any]) -> None:
    """A key or a name that ends in a slash is a scope."""
    reader, known = CheckpointReader(ckpt_dir_or_file), get_default_graph().variables_by_name
    for key, target in assignment_map.items():
        target = target[0] if isinstance(target, list | tuple) and len(target) == 1 else target
        name = target if isinstance(target, Variable) else get_variable_scope()._child(target)
        if isinstance(name, Variable) or name in known:
            _start_from(reader, key, name if isinstance(name, Variable) else known[name])
        elif not key.endswith("/"):
            raise ValueError(
                printable(
                    f'get_variable has made no "{target}". To map a scope, end both names in a '
                    "slash"
                )
            )
        else:
            scope = f"{name.rstrip('/')}/".lstrip("/")
            for each in (x for x in list(known) if x.startswith(scope)):
                _start_from(reader, key.lstrip("/") + each.removeprefix(scope), known[each])


def warm_start(
    ckpt_to_initialize_from: Any,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    if var_name_to_vocab_info:
        raise NotImplementedError(
            "warm_start does not map vocabularies; leave out var_name_to_vocab_info"
        )
    if isinstance(vars_to_warm_start, str):
        chosen = get_collection(GraphKeys.TRAINABLE_VARIABLES, vars_to_warm_start)
    else:
        groups = (
            [x] if isinstance(x, Variable) else get_collection(GraphKeys.GLOBAL_VARIABLES, x)
            for x in vars_to_warm_start or ()
        )
        chosen = [x for group in groups for x in group]
    reader, former = CheckpointReader(ckpt_to_initialize_from), var_name_to_prev_var_name or {}
    if unused := former.keys() - {x.op.name for x in chosen}:
        raise ValueError(
            f"var_name_to_prev_var_name names what is not warm-started: {sorted(unused)}"
        )
    for x in chosen:
        _start_from(reader, former.get(x.op.name, x.op.name), x)
