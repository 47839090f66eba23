"""Importing this module makes PyTorch's "cuda", Keras, Theano, TensorFlow 1 and pygpu use anygpu.

Import it before any of them. It does for a notebook what `anygpu run` does for a script.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from anygpu._front_ends import say_once
from anygpu._redirects import redirect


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


redirect("caffe", "pygpu", "tensorboard", "tensorflow", "theano")
importlib.import_module("anygpu.keras._switch").hide_tensorflow()
importlib.import_module("anygpu.keras._old_scripts").install()
sys.meta_path.insert(0, _AfterPyTorch())
if "torch" in sys.modules:
    _redirect_cuda(sys.modules["torch"])
