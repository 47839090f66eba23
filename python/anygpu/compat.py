"""After importing this, Keras computes with anygpu, and pygpu is anygpu's own."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_OURS = {"pygpu": "anygpu.pygpu"}


def _ours(name: str) -> str | None:
    package, dot, rest = name.partition(".")
    return _OURS[package] + dot + rest if package in _OURS else None


class _Redirection:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        ours = _ours(name)
        if ours is None or importlib.util.find_spec(ours) is None:
            return None
        return ModuleSpec(name, self, origin=ours)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Both names then stand for one module."""
        sys.modules[module.__name__] = importlib.import_module(str(_ours(module.__name__)))


for _name in _OURS.keys() & sys.modules.keys():
    raise ImportError(f"{_name} has been imported already; import anygpu.compat before it")
importlib.import_module("anygpu.keras")
sys.meta_path.insert(0, _Redirection())
