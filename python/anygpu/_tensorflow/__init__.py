"""Decides what `import tensorflow` gives: anygpu.tf1, or the real TensorFlow 2 on the CPU."""

import importlib
import importlib.util
import os
from types import ModuleType

from anygpu._import_hooks import after_import
from anygpu._redirects import redirect
from anygpu._tensorflow import advice, hiding


def _keep_on_cpu(tensorflow: ModuleType) -> None:
    """It only reads the input, and would otherwise take all of an NVIDIA card's memory."""
    tensorflow.config.set_visible_devices([], "GPU")


def choose() -> None:
    version = os.environ.get("ANYGPU_TENSORFLOW") or "1"
    if version == "1":
        redirect("tensorboard", "tensorflow")
        hiding.install()
        importlib.import_module("anygpu.keras._switch").hide_tensorflow()
        advice.install_for_version_1()
    elif version != "2":
        raise ValueError(f"--tensorflow and ANYGPU_TENSORFLOW take 1 or 2, not {version!r}")
    elif importlib.util.find_spec("tensorflow") is None:
        raise ValueError("--tensorflow 2 needs the real TensorFlow: pip install tensorflow")
    else:
        after_import("tensorflow", _keep_on_cpu)
        advice.install_for_version_2()
