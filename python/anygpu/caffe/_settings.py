"""What all nets share: the device and the random seed."""

import atexit
import functools
import os
import random
import time
import weakref
from typing import Any

from anygpu import _program, _pycaffe, default_precision
from anygpu._core import private
from anygpu.caffe._log import log, warn

_wants_cpu = False
_gpu_number: int | None = None
_seeds = random.Random()
_opened: list[_pycaffe.DeviceSettings] = []

# Each has an `_engine`, whose random numbers a new seed restarts.
live_nets: weakref.WeakSet[Any] = weakref.WeakSet()

_pycaffe.set_helper_program(_program.PATH)


def set_mode_cpu() -> None:
    """Makes all nets run on the cpu device, unless ANYGPU_DEVICE names one."""
    global _wants_cpu
    _wants_cpu = True


def set_mode_gpu() -> None:
    """Makes all nets run on a GPU if there is one, as they do at first."""
    global _wants_cpu
    _wants_cpu = False


def set_device(device_id: int) -> None:
    """Chooses the GPU by its number. Without this, it is the best one."""
    global _gpu_number
    _gpu_number = int(device_id)


def set_random_seed(seed: int) -> None:
    """Seeds the fillers of later nets, and the dropout and crops of all."""
    _seeds.seed(int(seed))
    for net in live_nets:
        net._engine.set_seed(int(seed) % 2**32)


def next_seed() -> int:
    return _seeds.getrandbits(63)


def _share_driver_state() -> None:
    """Arrays have their own copy of the engine. Neither may fork once one has loaded a driver."""
    if private.is_any_driver_loaded() or _pycaffe.is_any_driver_loaded():
        private.note_driver_loaded()
        _pycaffe.note_driver_loaded()


def _gpu_name(number: int | None) -> str:
    if number is None:
        return "auto"
    if 0 <= number < _pycaffe.gpu_count():
        return f"gpu:{number}"
    # Programs are copied between machines, so a missing GPU is not an error.
    warn(f"There is no GPU for set_device({number})")
    return "auto"


@functools.cache
def _open(name: str | None, gpu_number: int | None, precision: str) -> _pycaffe.DeviceSettings:
    _share_driver_state()
    try:
        _opened.append(_pycaffe.DeviceSettings(name or _gpu_name(gpu_number), precision))
    finally:
        _share_driver_state()
    log(f"Using {_opened[-1].describe()}")
    return _opened[-1]


def current_settings() -> _pycaffe.DeviceSettings:
    name = os.environ.get("ANYGPU_DEVICE") or ("cpu" if _wants_cpu else None)
    return _open(name, None if name else _gpu_number, default_precision())


@atexit.register
def _finish_work() -> None:
    """Timers need this, and drivers crash if they are at work while the process ends."""
    for settings in _opened:
        settings.finish()


class Timer:
    """Measures the time of the device's work between start() and stop()."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        if self._start is None:
            _finish_work()
            self._start = time.perf_counter()

    def stop(self) -> None:
        if self._start is not None:
            _finish_work()
            self._seconds, self._start = time.perf_counter() - self._start, None

    @property
    def ms(self) -> float:
        self.stop()
        return self._seconds * 1000
