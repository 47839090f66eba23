"""Makes Keras load our backend, without changing Keras's files or the environment.

Keras 3.16 imports a plug-in backend from the package keras_NAME. Keras 3.15 has no such hook, so
ours poses as the OpenVINO backend during the import, and is renamed afterwards. Keras 1 and 2
keep their own backends, and are handed to anygpu.keras2.
"""

import collections
import contextlib
import functools
import importlib
import importlib.machinery
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from anygpu._front_ends import chosen_from
from anygpu._import_hooks import after_import
from anygpu._tensorflow.advice import FOR_VERSION_2

NAME = "anygpu"
TESTED = ((3, 15), (3, 16))
LAST_OVER_THEANO = (2, 3)

_OURS = "anygpu.keras.backend"
_OPENVINO = "keras.src.backend.openvino"
# Maps each module that Keras imports to the module of ours that supplies its names.
_SERVED = {
    "keras_anygpu": "anygpu.keras",
    "keras_anygpu.src": _OURS,
    "keras_anygpu.src.trainer": f"{_OURS}.trainer",
    _OPENVINO: _OURS,
    f"{_OPENVINO}.core": f"{_OURS}.core",
    f"{_OPENVINO}.trainer": f"{_OURS}.trainer",
    f"{_OPENVINO}.layer": None,
    f"{_OPENVINO}.export": None,
}


class _Server:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = _SERVED[module.__name__]
        names = dict(vars(importlib.import_module(source))) if source else {}
        if module.__name__ == _OPENVINO:
            recurrent = "rnn cudnn_ok lstm gru bidirectional_lstm bidirectional_gru"
            names |= chosen_from(names["rnn"], recurrent)
        elif module.__name__.startswith(_OPENVINO):
            names |= {
                "OpenVINOTrainer": names.get("Trainer"),
                "OpenvinoLayer": type("BackendLayer", (), {}),
                "OpenvinoExportArchive": _NoExport,
            }
        vars(module).update({name: each for name, each in names.items() if name[0] != "_"})


class _NoExport:
    def __init__(self) -> None:
        raise NotImplementedError(
            "`export_saved_model` only currently supports the tensorflow, jax and torch backends. "
            "Save a .keras file, and export that with one of them"
        )


def _version_beside(init_file: str) -> tuple[int, ...]:
    version_file = Path(init_file).with_name("src") / "version.py"
    text = (version_file if version_file.exists() else Path(init_file)).read_text("utf-8")
    found = re.search(r"""__version__ = ["'](\d+)\.(\d+)""", text)
    return tuple(map(int, found.groups())) if found else (2, 4)


def _check_version(version: tuple[int, ...]) -> None:
    advice = (
        f"anygpu is tested with Keras 3.15 and 3.16, and this is {'.'.join(map(str, version))}. "
        "To get one of those: pip install 'anygpu[keras]'"
    )
    if version < (3,):
        raise ImportError(
            "this version of Keras 2 needs TensorFlow 2. To get Keras 2.2.4: pip install "
            "'anygpu[keras2]'. To get Keras 3: pip install 'anygpu[keras]'"
        )
    if version < TESTED[0]:
        raise ImportError(advice)
    if version not in TESTED:
        warnings.warn(advice, stacklevel=2)


def _has_hook() -> bool:
    return _version_beside(str(sys.modules["keras"].__file__)) > TESTED[0]


@contextlib.contextmanager
def backend_named(name: str) -> Iterator[None]:
    """Gives Python a temporary view of os.environ in which KERAS_BACKEND has this value.

    Changing the real environment, even briefly, can abort PoCL while it starts its linker.
    """
    changes, real = {"KERAS_BACKEND": name}, os.environ
    vars(os)["environ"] = collections.ChainMap(changes, real)
    try:
        yield
    finally:
        vars(os)["environ"] = real
    real.update({key: value for key, value in changes.items() if key != "KERAS_BACKEND"})


def _import_config(run: Callable[[Any], None], config: Any) -> None:
    has_hook = _has_hook()
    with backend_named(NAME if has_hook else "openvino"):
        run(config)
    if has_hook:
        config.PLUGGABLE_BACKENDS |= {NAME}


def _import_keras(run: Callable[[Any], None], keras: Any) -> None:
    version = _version_beside(keras.__file__)
    if version <= LAST_OVER_THEANO:
        importlib.import_module("anygpu.keras2").import_keras(run, keras, version)
        return
    _check_version(version)
    run(keras)
    if not _has_hook():
        vars(sys.modules["keras.src.backend.config"])["_BACKEND"] = NAME
        for user in ("keras.src.backend", "keras.src.distribution.distribution_lib"):
            vars(sys.modules[user])["distribution_lib"] = sys.modules[_OURS].distribution_lib
        _patch_dynamic_backend(sys.modules["keras.src.utils.backend_utils"].DynamicBackend)
        importlib.import_module("anygpu.keras._named_inputs").install()
    for part in (
        "_image_dataset",
        "_saving",
        "_tensorboard",
        "backend.attention",
        "backend.labels",
    ):
        importlib.import_module(f"anygpu.keras.{part}").install()


def _patch_dynamic_backend(kind: Any) -> None:
    set_backend, look_up = kind.set_backend, kind.__getattr__

    def set_any_backend(self: Any, backend: str) -> None:
        set_backend(self, "openvino" if backend == NAME else backend)
        self._backend = backend

    def look_up_in_ours(self: Any, name: str) -> Any:
        return (
            getattr(sys.modules[_OPENVINO], name) if self._backend == NAME else look_up(self, name)
        )

    kind.set_backend, kind.__getattr__ = set_any_backend, look_up_in_ours


def _without_tensorflow(run: Callable[[Any], None], module: Any) -> None:
    def refuse() -> None:
        raise ImportError(
            f"this part of Keras needs TensorFlow 2, which `anygpu run` hides. {FOR_VERSION_2}"
        )

    run(module)
    module.tensorflow.initialize = refuse


def _ignore_graph_mode(module: Any) -> None:
    """Keras takes any TensorFlow that is not eager for one that is tracing a tf.data pipeline."""
    module.in_tf_graph = lambda: module.global_state.get_global_attribute(
        "in_tf_graph_scope", False
    )


# Import hooks: each is called in place of a module's exec_module.
_WRAPPERS: dict[str, Callable[..., None]] = {
    "keras": _import_keras,
    "keras.src.backend.config": _import_config,
}


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in _SERVED:
            return ModuleSpec(name, _Server(), is_package=True)  # type: ignore[arg-type]
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in _WRAPPERS else None
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = functools.partial(
                _WRAPPERS[name], spec.loader.exec_module
            )
        return spec


def hide_tensorflow() -> None:
    """Keeps Keras from mistaking anygpu's TensorFlow 1 for TensorFlow 2."""
    _WRAPPERS["keras.src.utils.module_utils"] = _without_tensorflow
    after_import("keras.src.utils.backend_utils", _ignore_graph_mode)


def install() -> None:
    if "keras" in sys.modules:
        raise ImportError("Keras has chosen its backend already. Import anygpu.keras before keras")
    sys.meta_path.insert(0, _Finder())
    after_import("keras_hub", lambda _: importlib.import_module("anygpu.keras._hub").install())
