"""Resolves imports of other projects' names, such as `theano`, to anygpu's front ends."""

import contextlib
import functools
import importlib
import importlib.util
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each prefix is redirected to the first of its packages that has the module.
_REDIRECTS = {
    r"caffe": ["anygpu.caffe"],
    r"pygpu": ["anygpu.pygpu"],
    r"theano": ["anygpu.theano", "pytensor"],
    r"tensorflow(\.compat\.v1)?": ["anygpu.tf1"],
    # TensorBoard does not import TensorFlow if this module exists.
    r"tensorboard\.compat\.notf": [__name__],
}
_TF_KERAS = re.compile(r"(?:tensorflow(?:\.compat\.v1)?|anygpu\.tf1)(?:\.python)?\.(keras(\..+)?)")

_chosen: set[str] = set()


def _exists(name: str) -> bool:
    with contextlib.suppress(ModuleNotFoundError):
        return name in sys.modules or importlib.util.find_spec(name) is not None
    return False


def look_up_in_keras(path: str) -> Any:
    """Returns tf.keras for the path "keras", and a part of it for one like "keras.layers"."""
    if "._" in path:  # code that inspects a module must not import Keras
        raise AttributeError(f"tf.{path} does not exist")
    keras = importlib.import_module("anygpu.keras2").import_for_tensorflow()
    return functools.reduce(getattr, path.split(".")[1:], keras)


def _unsupported(name: str) -> ImportError:
    manual = f"docs/{name.partition('.')[0]}.md"
    return ImportError(f"anygpu has no {name}; the table in its {manual} lists what there is")


def _target_of(name: str) -> str | None:
    """Returns the name of the module that stands for this one, if there is any."""
    if found := _TF_KERAS.fullmatch(name):
        own = re.sub(r"^tensorflow(\.compat\.v1)?", "anygpu.tf1", name)
        if own != name and own in sys.modules:
            return own
        look_up_in_keras("keras")
        if not _exists(found[1]):
            raise ModuleNotFoundError(f"No module named '{found[1]}'", name=found[1])
        return found[1]
    # `from tensorflow import x` looks for anygpu.tf1.x, and only if x is missing.
    if found := re.match(r"anygpu\.tf1(?=\.[^_])", name):
        raise _unsupported("tensorflow" + name[found.end() :])
    for prefix, packages in _REDIRECTS.items():
        if found := re.match(prefix + r"(?=\.|$)", name):
            target = next(filter(_exists, (each + name[found.end() :] for each in packages)), None)
            if target is None and name.startswith(("tensorflow.", "theano.")):
                raise _unsupported(name)
            return target
    return None


class _Redirection:
    """An import hook that resolves the chosen names."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root = "tensorflow" if name.startswith("anygpu.tf1.") else name.partition(".")[0]
        module = _target_of(name) if root in _chosen else None
        return ModuleSpec(name, self, origin=module) if module else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Registers the target module under the imported name too."""
        sys.modules[module.__name__] = importlib.import_module(str(vars(module)["__spec__"].origin))
        if module.__name__ in ("caffe", "tensorflow", "theano"):
            importlib.import_module("anygpu._old_libraries").restore()


def redirect(*names: str) -> None:
    """Makes these top-level names, and the modules below them, resolve to anygpu's.

    A name that is redirected already is left as it is.
    """
    for name in (set(names) - _chosen - {"tensorboard"}) & sys.modules.keys():
        raise ImportError(f"{name} has been imported already; import anygpu.compat before it")
    if not any(isinstance(hook, _Redirection) for hook in sys.meta_path):
        sys.meta_path.insert(0, _Redirection())
    _chosen.update(names)
