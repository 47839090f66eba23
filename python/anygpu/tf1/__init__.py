"""TensorFlow 1's graphs and sessions, on anygpu. docs/tensorflow.md lists what there is."""

import importlib
import sys
from typing import Any

from anygpu import _front_ends

with _front_ends.needing("tf1"):
    from anygpu.tf1._names import TABLE

__version__ = VERSION = "1.14.0"  # the version of TensorFlow that this follows


def _look_up(path: str) -> Any:
    if path == "keras":
        return importlib.import_module("keras")
    if path == "compat.v1":
        return sys.modules[__name__]
    raise AttributeError(
        f"anygpu has no tf.{path}; the table in its docs/tensorflow.md lists what there is"
    )


_front_ends.add_modules(__name__, TABLE, _look_up)
