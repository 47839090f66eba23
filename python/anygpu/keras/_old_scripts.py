"""Tells a script for Keras 1 or 2 that fails under Keras 3 what to install."""

import re
import sys
import traceback
from types import ModuleType

from anygpu._error_notes import add_to_uncaught

ADVICE = (
    "This is Keras 3. If the script was written for Keras 1 or 2, run it with Keras 2.2.4: "
    "pip install 'anygpu[keras2]'"
)

_REFUSED_ARGUMENT = re.compile(
    r"unexpected keyword|positional argument|unrecognized keyword|not recognized|no longer"
    r"|deprecated|must end in|file format not supported",
    re.IGNORECASE,
)
# Python refuses these before any code of Keras runs, so the traceback does not lead there.
_OLD_ARGUMENTS = re.compile(
    r"argument '(nb_\w+|samples_per_epoch|show_accuracy|period|write_grads|num_classes)'"
)
_OLD_LOGS = "acc", "val_acc", "lr"


def _is_in_keras(module: object) -> bool:
    return str(module).partition(".")[0] == "keras"


def _is_about_an_old_name(error: BaseException) -> bool:
    match error:
        case ImportError():
            return _is_in_keras(error.name)
        case AttributeError(obj=ModuleType() as module):
            return _is_in_keras(module.__name__)
        case AttributeError():
            kind = error.obj if isinstance(error.obj, type) else type(error.obj)
            return any(_is_in_keras(base.__module__) for base in kind.__mro__)
        case KeyError(args=[str(key)]):
            return key in _OLD_LOGS
        case TypeError() | ValueError():
            frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            is_from_keras = any(_is_in_keras(each.f_globals.get("__name__")) for each in frames)
            return bool((_REFUSED_ARGUMENT if is_from_keras else _OLD_ARGUMENTS).search(str(error)))
    return False


def install() -> None:
    add_to_uncaught(ADVICE, lambda x: "keras.src" in sys.modules and _is_about_an_old_name(x))
