"""Importing this module makes PyTorch's "cuda", Keras, Theano, TensorFlow 1 and pygpu use anygpu.

Import it before any of them. It does for a notebook what `anygpu run` does for a script.
"""

import importlib
import os
from types import ModuleType

from anygpu import _tensorflow
from anygpu._front_ends import say_once
from anygpu._import_hooks import after_import
from anygpu._old_libraries import modules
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


redirect("caffe", "pygpu", "theano")
_tensorflow.choose()
importlib.import_module("anygpu.keras._old_scripts").install()
modules.restore()  # a script may import from them before its front end
after_import("torch", _redirect_cuda)
