"""Modules that SciPy and scikit-learn have emptied or removed."""

import functools
import importlib
import sys
import warnings
from types import ModuleType
from typing import Any

from anygpu._import_hooks import after_import

# For each old module: the package to wait for, and the modules that have its names today.
_MOVED = {
    ("scipy", "misc"): {
        "anygpu._old_libraries.images": "bytescale imread imresize imsave toimage",
        "scipy.special": "comb factorial logsumexp",
    },
    ("scipy.sparse.linalg", "eigen.arpack"): {
        "scipy.sparse.linalg": "ArpackError ArpackNoConvergence eigs eigsh"
    },
    ("sklearn", "cross_validation"): {
        "sklearn.model_selection": "cross_val_score train_test_split",
        "anygpu._old_libraries.splits": "KFold ShuffleSplit StratifiedKFold StratifiedShuffleSplit",
    },
    ("sklearn", "grid_search"): {"sklearn.model_selection": "GridSearchCV RandomizedSearchCV"},
}


def _submodule(parent: ModuleType, name: str) -> ModuleType:
    """Returns what is left of a module, or else an empty one in its place."""
    path = f"{parent.__name__}.{name}"
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(path)
    except ModuleNotFoundError:
        module = sys.modules[path] = vars(parent)[name] = ModuleType(path)
        return module


def _restore_module(path: str, homes: dict[str, str], package: ModuleType) -> None:
    module = functools.reduce(_submodule, path.split("."), package)
    look_up_own = vars(module).get("__getattr__")

    def look_up(name: str) -> Any:
        for home, names in homes.items():
            if name in names.split():
                return getattr(importlib.import_module(home), name)
        if look_up_own:
            return look_up_own(name)
        raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")

    vars(module)["__getattr__"] = look_up


@functools.cache
def restore() -> None:
    for (package, path), homes in _MOVED.items():
        after_import(package, functools.partial(_restore_module, path, homes))
