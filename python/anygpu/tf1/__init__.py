"""TensorFlow 1's graphs and sessions, on anygpu. docs/tensorflow.md lists what there is."""

import sys
from typing import Any

from anygpu import _front_ends
from anygpu._redirects import look_up_in_keras

with _front_ends.needing("tf1"):
    from anygpu.tf1._contrib import slim
    from anygpu.tf1._names import TABLE

__version__ = VERSION = "1.14.0"  # the version of TensorFlow that this follows


def _look_up(path: str) -> Any:
    if path.removeprefix("python.").partition(".")[0] == "keras":
        return look_up_in_keras(path.removeprefix("python."))
    if path == "compat.v1":
        return sys.modules[__name__]
    if path.startswith("contrib.") and (found := slim.look_up(path.removeprefix("contrib."))):
        return found
    raise AttributeError(
        f"anygpu has no tf.{path}; the table in its docs/tensorflow.md lists what there is"
    )


_front_ends.add_modules(__name__, TABLE, _look_up)


# In this package, arg_scope is the function and not its module.
del sys.modules[f"{__name__}.contrib.framework.python.ops"].arg_scope
