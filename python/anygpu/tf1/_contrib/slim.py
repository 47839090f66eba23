"""Loads the real TF-Slim on top of anygpu. It is most of tf.contrib's layers and training."""

import functools
import importlib.metadata
import sys
from types import ModuleType
from unittest import mock

from anygpu._front_ends import needing
from anygpu._old_libraries import aliases

_NETS = """alexnet inception inception_v1 inception_v2 inception_v3 overfeat resnet_utils
    resnet_v1 resnet_v2 vgg"""
_PARTS = "evaluation learning model_analyzer queues summaries"
_DATA = """data_decoder data_provider dataset dataset_data_provider parallel_reader
    prefetch_queue tfexample_decoder"""
_LAYERS = "initializers layers normalization optimizers regularizers summaries utils"
_FRAMEWORK = "ops.arg_scope ops.variables ops.framework_ops"

# For each module below tf.contrib, the modules of tf_slim whose names it has.
MODULES = {
    "slim": "",
    "layers": "layers",
    "layers.python.layers": "layers",
    "framework": _FRAMEWORK,
    "framework.python.ops": _FRAMEWORK,
    "framework.python.ops.arg_scope": "ops.arg_scope",
    "framework.python.ops.variables": "ops.variables",
    "training": "training.training training.evaluation",
    "training.python.training.training": "training.training",
    "training.python.training.evaluation": "training.evaluation",
    "metrics": "metrics",
    "losses": "losses",
    "losses.metric_learning": "losses.metric_learning",
    **{f"layers.python.layers.{each}": f"layers.{each}" for each in _LAYERS.split()},
    **{f"slim.python.slim.{each}": each for each in _PARTS.split()},
    **{f"slim.python.slim.data.{each}": f"data.{each}" for each in _DATA.split()},
    **{
        f"{root}.nets.{each}": f"nets.{each}"
        for each in _NETS.split()
        for root in ("slim", "slim.python.slim")
    },
}


def _is_tensorflow(name: str) -> bool:
    return name.partition(".")[0] == "tensorflow"


def _installed_in() -> str:
    return str(importlib.metadata.distribution("tf-slim").locate_file(""))


@functools.cache
def module(name: str) -> ModuleType:
    """While tf_slim is imported, `tensorflow` is anygpu.tf1, whatever it is to the script."""
    aliases.restore()
    others = {key: sys.modules.pop(key) for key in list(filter(_is_tensorflow, sys.modules))}
    ours = [key for key in sys.modules if key.startswith("anygpu.tf1") and "._" not in key]
    sys.modules.update({key.replace("anygpu.tf1", "tensorflow"): sys.modules[key] for key in ours})
    sys.modules["tensorflow.compat.v1"] = sys.modules["anygpu.tf1"]
    try:
        # Its folder comes first, because a script about it may well be named tf_slim.py.
        with needing("tf1"), mock.patch.object(sys, "path", [_installed_in(), *sys.path]):
            return importlib.import_module(f"tf_slim.{name}".rstrip("."))
    finally:
        for key in list(filter(_is_tensorflow, sys.modules)):
            del sys.modules[key]
        sys.modules.update(others)


def look_up(path: str) -> object:
    """Returns what tf_slim has for a path below tf.contrib, or None."""
    parent, _, name = path.rpartition(".")
    if parent not in MODULES or (name.startswith("__") and name != "__all__"):
        return None
    sources = [module(each) for each in MODULES[parent].split() or [""]]
    if name == "__all__":
        return [key for each in sources for key in vars(each) if key[0] != "_"]
    return next((getattr(each, name) for each in sources if hasattr(each, name)), None)
