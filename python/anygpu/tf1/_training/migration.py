"""Reads early checkpoints of format 1, in which some variables have other names or types.

A moving average is named after the tensor that it follows. Early files leave out the scope in which
it was made, and name the tensors of moments, losses and regularizers differently.
"""

import re
from collections.abc import Collection
from typing import Any

from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.variables import Variable

_OF_A_RENAMED_TENSOR = re.compile(
    r"(.*/)?(moments|weighted_loss|mul)(_\d+)?/[^/]+(/biased|/local_step)?"
)
_OF_BATCH_NORM = re.compile(r"(.*/)?(gamma|beta|moving_mean|moving_variance)(/.*)?")


def _role(name: str) -> tuple[bool, bool]:
    return name.endswith("/biased"), name.endswith("/local_step")


def stored_names(variables: dict[str, Variable], stored: Collection[str]) -> dict[str, str]:
    """Maps each variable's name to its name in the file. `stored` is in the order of saving."""
    names = {name: name for name in variables}
    missing = []
    for name, x in variables.items():
        if name not in stored and name == x.op.name and x.former_name:
            if x.former_name in stored:
                names[name] = x.former_name
            else:
                missing.append(name)
    taken = set(names.values())
    spare = [key for key in stored if key not in taken and _OF_A_RENAMED_TENSOR.fullmatch(key)]
    if len(spare) == len(missing):
        names.update(zip(sorted(missing, key=_role), sorted(spare, key=_role), strict=True))
    return names


def with_present_type(name: str, value: Any, variable: Tensor) -> Any:
    """Widens batch norm's variables, which were float16 for float16 inputs."""
    is_widened = value.dtype == "float16" and variable.dtype is dtypes.float32
    return value.astype("float32") if is_widened and _OF_BATCH_NORM.fullmatch(name) else value
