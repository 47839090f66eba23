"""theano.config, and the modes that functions are compiled in."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pytensor
from pytensor.compile import mode as modes
from pytensor.graph.rewriting.db import RewriteDatabaseQuery

from anygpu._front_ends import say_once
from anygpu.theano import _flags
from anygpu.theano._linker import Linker

# Flags that PyTensor also has. Theano's other flags concern its compilers, caches and libraries.
_PASSED_ON = (
    "floatX",
    "cast_policy",
    "on_unused_input",
    "warn_float64",
    "NanGuardMode.nan_is_error",
    "NanGuardMode.inf_is_error",
    "NanGuardMode.big_is_error",
    "NanGuardMode.action",
)
_LIGHT_OPTIMIZERS = None, "None", "merge", "fast_compile", "o1"
_APPROXIMATIONS = {"local_ultra_fast_sigmoid", "local_hard_sigmoid"}

# The flags that determine the default mode.
_choices: dict[str, Any] = {
    "mode": "Mode",
    "optimizer": "fast_run",
    "optimizer_excluding": "",
    "optimizer_including": "",
    "optimizer_requiring": "",
}


def new_mode(linker: object = None, optimizer: Any = "default") -> Any:
    """theano.Mode. All of Theano's linkers give the same results, so ours replaces each of them."""
    asked = f"{_choices['optimizer_including']}:{_choices['optimizer_requiring']}".split(":")
    for name in _APPROXIMATIONS.intersection(asked):
        raise NotImplementedError(
            f"anygpu has no optimization {name}; call nnet.{name.removeprefix('local_')} instead"
        )
    if optimizer == "default":
        optimizer = _choices["optimizer"]
    if isinstance(optimizer, RewriteDatabaseQuery):
        optimizer = "fast_run" if "fast_run" in optimizer.include else "fast_compile"
    if not isinstance(optimizer, str | None):
        return modes.Mode(Linker(), optimizer)
    steps = "fast_compile" if optimizer in _LIGHT_OPTIMIZERS else "fast_run"
    excluded = filter(None, _choices["optimizer_excluding"].split(":"))
    return modes.Mode(Linker(), RewriteDatabaseQuery(include=[steps]).excluding(*excluded))


def mode_for(given: Any) -> Any:
    """Converts a mode or its name to use our linker.

    Modes that inspect each node keep PyTensor's.
    """
    if not isinstance(given, str):
        is_plain = type(given) is modes.Mode and not isinstance(given.linker, Linker)
        return new_mode(optimizer=given.provided_optimizer) if is_plain else given
    name = given.upper().replace("_", "")
    if name in ("NANGUARDMODE", "DEBUGMODE"):
        guard = type(modes.get_mode("NanGuardMode"))
        return guard() if name == "NANGUARDMODE" else guard(True, True, big_is_error=False)
    if name not in ("FASTRUN", "FASTCOMPILE", "MODE"):
        say_once(f"there is no mode {given}, so functions run as in FAST_RUN")
    return new_mode(
        optimizer={"MODE": "default", "FASTCOMPILE": "fast_compile"}.get(name, "fast_run")
    )


class Config:
    """theano.config.

    Settings of Theano's compilers and libraries are accepted, and have no effect.
    """

    def __init__(self) -> None:
        sections = "blas cuda dnn gcc gpuarray lib nvcc scan traceback warn"
        vars(self).update({name: SimpleNamespace() for name in sections.split()})

    def __getattr__(self, name: str) -> Any:
        if name == "device":
            return _flags.device().id
        return _choices[name] if name in _choices else getattr(pytensor.config, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "device":
            raise ValueError("choose the device by THEANO_FLAGS, before Theano is imported")
        if name in _choices:
            _choices[name] = value
            name, value = "mode", mode_for(_choices["mode"])
        setattr(pytensor.config, name, value)


def install() -> None:
    """Sets PyTensor's flags directly, because changing the environment can abort PoCL's linker."""
    pytensor.config.cxx = ""
    pytensor.config.cast_policy = "custom"  # later versions of PyTensor have another default
    for name in filter(_flags.flag, _PASSED_ON):
        setattr(pytensor.config, name.replace(".", "__"), _flags.flag(name))
    if (action := _flags.flag("compute_test_value", "off")) != "off":
        pytensor.config.compute_test_value = action
    for kind in "all", "divide", "over", "under", "invalid":
        if (action := _flags.flag(f"numpy.seterr_{kind}", "None")) != "None":
            np.seterr(**{kind: action})  # type: ignore[arg-type]
    _choices.update({name: _flags.flag(name, default) for name, default in _choices.items()})
    pytensor.config.mode = mode_for(_choices["mode"])
