"""Importing this module makes PyTorch's "cuda", Keras, Theano, TensorFlow 1 and pygpu use anygpu.

Import it before any of them. It does for a notebook what `anygpu run` does for a script.
"""

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import sys
import time
import warnings
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from anygpu._front_ends import say_once

# Each prefix is redirected to the first of its packages that has the module.
_REDIRECTS = {
    r"caffe": ["anygpu.caffe"],
    r"pygpu": ["anygpu.pygpu"],
    r"theano": ["anygpu.theano", "pytensor"],
    r"tensorflow(\.compat\.v1|\.python)?\.keras": ["keras"],
    r"tensorflow(\.compat\.v1)?": ["anygpu.tf1"],
    # TensorBoard does not import TensorFlow if this module exists.
    r"tensorboard\.compat\.notf": [__name__],
}


def _exists(name: str) -> bool:
    with contextlib.suppress(ModuleNotFoundError):
        return name in sys.modules or importlib.util.find_spec(name) is not None
    return False


@functools.cache
def _restore_old_names() -> None:
    """Restores names that old scripts use, and that Python and NumPy have since removed."""
    import numpy as np

    old: dict[str, object] = {"float": float, "int": int, "object": object, "str": str}
    old |= {"NaN": np.nan, "Inf": np.inf}
    old.update(float_=np.float64, product=np.prod, asscalar=lambda x: x.item())
    old["cast"] = {name: np.dtype(name).type for name in ("float32", "float64", "int32", "int64")}
    with warnings.catch_warnings(action="ignore"):
        vars(np).update({name: each for name, each in old.items() if not hasattr(np, name)})
    vars(time).setdefault("clock", time.process_time)


def _unsupported(name: str) -> ImportError:
    manual = f"docs/{name.partition('.')[0]}.md"
    return ImportError(f"anygpu has no {name}; the table in its {manual} lists what there is")


class _Redirection:
    """An import hook that resolves the names in _REDIRECTS."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # `from tensorflow import x` looks for anygpu.tf1.x, and only if x is missing.
        if found := re.match(r"anygpu\.tf1(?=\.[^_])", name):
            raise _unsupported("tensorflow" + name[found.end() :])
        for prefix, packages in _REDIRECTS.items():
            if found := re.match(prefix + r"(?=\.|$)", name):
                module = next(
                    filter(_exists, (each + name[found.end() :] for each in packages)), None
                )
                if module is None and name.startswith(("tensorflow.", "theano.")):
                    raise _unsupported(name)
                return ModuleSpec(name, self, origin=module) if module else None  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Registers the target module under the imported name too."""
        sys.modules[module.__name__] = importlib.import_module(str(vars(module)["__spec__"].origin))
        if module.__name__ in ("caffe", "tensorflow", "theano"):
            _restore_old_names()


def _redirect_cuda(torch: ModuleType) -> None:
    """PyTorch keeps a CUDA device of its own, unless the user has named a device for anygpu."""
    if "ANYGPU_DEVICE" not in os.environ and torch.cuda.is_available():
        return
    try:
        importlib.import_module("anygpu.torch._registration")
    except ImportError as error:  # a Keras script may want only PyTorch's data loaders
        say_once(f'PyTorch\'s "cuda" is not redirected: {error}')
    else:
        importlib.import_module("anygpu.torch._cuda")


class _AfterPyTorch:
    """An import hook that waits for PyTorch, which is slow to import and may not be needed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                _redirect_cuda(module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec


for _name in {"caffe", "pygpu", "tensorflow", "theano"} & sys.modules.keys():
    raise ImportError(f"{_name} has been imported already; import anygpu.compat before it")
importlib.import_module("anygpu.keras._switch").hide_tensorflow()
sys.meta_path[:0] = _Redirection(), _AfterPyTorch()
if "torch" in sys.modules:
    _redirect_cuda(sys.modules["torch"])
