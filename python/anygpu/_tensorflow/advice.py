"""Tells a script that fails with one TensorFlow how to get the other."""

import re
import sys
import traceback
from types import ModuleType

from anygpu._error_notes import add_to_uncaught

FOR_VERSION_2 = (
    "If this script uses TensorFlow 2 for its input, run it with the real one: "
    "anygpu run --tensorflow 2 SCRIPT"
)
FOR_VERSION_1 = "If this script is for TensorFlow 1, leave out --tensorflow 2: anygpu run SCRIPT"
FOR_TAPES = (
    "TensorFlow cannot trace or differentiate a model that runs on anygpu. docs/keras.md shows "
    "how to port a step with GradientTape"
)

_ONLY_IN_VERSION_1 = re.compile(r"contrib|examples|layers")
_TRACING = "tensorflow.python.eager.backprop", "tensorflow.python.eager.polymorphic_function"


def _modules_in(error: BaseException) -> list[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return [str(frame.f_globals.get("__name__")) for frame, _ in frames]


def _may_need_version_2(error: BaseException) -> bool:
    sessions = sys.modules.get("anygpu.tf1._graph.session")
    if "--tensorflow" in str(error) or (sessions and sessions.Session.was_made):
        return False
    culprits = [type(getattr(error, "obj", None)).__module__, *_modules_in(error)]
    is_about_tensorflow = re.search(r"tensorflow|anygpu\.tf1", f"{error} {culprits}", re.IGNORECASE)
    return bool(is_about_tensorflow) and "keras.backend.tensorflow_backend" not in sys.modules


def _may_need_version_1(error: BaseException) -> bool:
    match error:
        case ModuleNotFoundError(name=str(name)) if name.startswith("tensorflow."):
            return bool(_ONLY_IN_VERSION_1.fullmatch(name.split(".")[1]))
        case AttributeError(obj=ModuleType(__name__=module), name=str(name)):
            path = re.sub(r"^tensorflow(\._api\.v2)?", "v1", module).split(".")
            return path[0] == "v1" and (name == "contrib" or _is_in_version_1([*path, name]))
    return False


def _is_in_version_1(path: list[str]) -> bool:
    found = sys.modules["tensorflow"].compat
    return all((found := getattr(found, name, None)) is not None for name in path)


def _is_from_tracing(error: BaseException) -> bool:
    modules = _modules_in(error)
    is_input = any(each.startswith("tensorflow.python.data.") for each in modules)
    return not is_input and any(each.startswith(_TRACING) for each in modules)


def install_for_version_1() -> None:
    add_to_uncaught(FOR_VERSION_2, _may_need_version_2)


def install_for_version_2() -> None:
    add_to_uncaught(FOR_VERSION_1, _may_need_version_1)
    add_to_uncaught(FOR_TAPES, _is_from_tracing)
