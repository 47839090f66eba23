"""Names that Python, NumPy, SciPy and scikit-learn have removed or moved."""

import functools
import importlib
import sys
import time
import warnings
from types import ModuleType
from typing import Any

import numpy as np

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
        "sklearn.model_selection": "cross_val_score train_test_split"
    },
    ("sklearn", "grid_search"): {"sklearn.model_selection": "GridSearchCV RandomizedSearchCV"},
}


@functools.cache
def restore_aliases() -> None:
    old: dict[str, object] = {"float": float, "int": int, "bool": bool, "object": object}
    old |= {"str": str, "string_": np.bytes_, "unicode_": np.str_}
    old |= {"NaN": np.nan, "NAN": np.nan, "Inf": np.inf, "infty": np.inf, "NINF": -np.inf}
    old.update(float_=np.float64, product=np.prod, asscalar=lambda x: x.item())
    old.update(alltrue=np.all, sometrue=np.any, round_=np.round, mat=np.asmatrix)
    old["cast"] = {name: np.dtype(name).type for name in ("float32", "float64", "int32", "int64")}
    with warnings.catch_warnings(action="ignore"):
        vars(np).update({name: each for name, each in old.items() if not hasattr(np, name)})
    vars(time).setdefault("clock", time.process_time)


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


def restore_modules() -> None:
    for (package, path), homes in _MOVED.items():
        after_import(package, functools.partial(_restore_module, path, homes))
