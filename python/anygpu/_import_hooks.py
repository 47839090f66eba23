"""Runs code once a library has been imported, for those that are slow and may not be needed."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], object]


class _AfterImport:
    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.actions else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                for action in self.actions[name]:
                    action(module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec


_hook = _AfterImport()


def after_import(name: str, action: Action) -> None:
    """Calls `action` with the module: now if it has been imported, or else when it is."""
    if module := sys.modules.get(name):
        action(module)
        return
    if _hook not in sys.meta_path:
        sys.meta_path.insert(0, _hook)
    _hook.actions.setdefault(name, []).append(action)
