"""Hides anygpu.tf1 from the libraries that want TensorFlow 2. To them it is not installed."""

import builtins
import functools
import re
import sys
import traceback
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn

from anygpu._import_hooks import after_import
from anygpu._tensorflow.advice import FOR_VERSION_2

_AT_LEAST = r"(?![-\w])[^;]*(?:>|[>=~]=)\s*"
_REQUIRES_VERSION_2 = re.compile(
    rf"(tensorflow(-cpu|-gpu|-text)?|tf-keras){_AT_LEAST}2\b|keras{_AT_LEAST}3\b"
)


@functools.cache
def _wants_version_2(package: str) -> bool:
    """Goes by the requirements of the distribution that has the package's name."""
    from importlib import metadata  # slow to load

    try:
        distribution = metadata.distribution(package)
    except metadata.PackageNotFoundError:
        return False
    listed = (each.lower().replace("_", "-") for each in distribution.requires or ())
    return any(map(_REQUIRES_VERSION_2.match, listed))


def _library_that_is_importing() -> str | None:
    """Returns the caller's package, if that wants TensorFlow 2."""
    names = (str(x.f_globals.get("__name__")) for x, _ in traceback.walk_stack(sys._getframe()))
    caller = next((x for x in names if x != __name__ and "importlib" not in x), "anygpu")
    package = caller.partition(".")[0]
    is_ours = package in ("anygpu", "__main__", "None")
    is_keras_3 = caller.startswith("keras.src.")
    return package if is_keras_3 or (not is_ours and _wants_version_2(package)) else None


def _refuse(library: str) -> NoReturn:
    raise ModuleNotFoundError(
        f"{library} wants TensorFlow 2, which `anygpu run` hides. {FOR_VERSION_2}",
        name="tensorflow",
    )


class _Refusal:
    """An import hook, for as long as TensorFlow has not been imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        library = _library_that_is_importing() if name == "tensorflow" else None
        return ModuleSpec(name, self, origin=library) if library else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> NoReturn:
        _refuse(str(spec.origin))

    def exec_module(self, module: object) -> None:
        """The import system wants this method, though it never gets here."""


def _guard_import_statements(_: object) -> None:
    """No hook is asked about a module that is loaded, so from now on the statement must check."""
    import_any = builtins.__import__

    def guarded(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        is_tensorflow = level == 0 and name.partition(".")[0] == "tensorflow"
        if is_tensorflow and (library := _library_that_is_importing()):
            _refuse(library)
        return import_any(name, globals, locals, fromlist, level)

    vars(builtins)["__import__"] = guarded


def install() -> None:
    sys.meta_path.insert(0, _Refusal())
    after_import("anygpu.tf1", _guard_import_statements)
