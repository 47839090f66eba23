"""The module torch.anygpu, with those functions of torch.cuda that training scripts use."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import torch

import anygpu as ag
from anygpu._core import private
from anygpu.torch import _evaluation
from anygpu.torch._generators import default_generator

Device: TypeAlias = torch.device | str | int | None

default_generators = (default_generator,)
_initialized = True  # without this, checkpoint() would not restore the random state
_selected = 0
_importer = os.getpid()


def check_index(device: Device) -> None:
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    if index not in (None, -1, 0, _selected):
        raise RuntimeError(
            f"there is no anygpu:{index}, because a process has one device. Choose its GPU with "
            "torch.anygpu.set_device or ANYGPU_DEVICE, and start a process for each GPU"
        )


def is_available() -> bool:
    """Returns True: without a GPU, the device runs on anygpu's own `cpu`."""
    return True


def is_initialized() -> bool:
    return True


def init() -> None:
    ag.default_device()


def device_count() -> int:
    """Returns 1, because a process has one device."""
    return 1


def current_device() -> int:
    return 0


def set_device(device: Device) -> None:
    """Chooses the GPU with this index for the process, unless ANYGPU_DEVICE names a device."""
    global _selected
    index = (device if isinstance(device, int) else torch.device(device).index) or 0
    if index in (-1, 0, _selected):
        return
    if "ANYGPU_DEVICE" not in os.environ:
        _evaluation.flush()
        if ag.default_device().bytes_in_use:
            raise RuntimeError("set_device must come before the first tensor on the device")
        ag.set_default_device(f"gpu:{index}")
    _selected = index


@contextlib.contextmanager
def device(device: Device) -> Iterator[None]:
    check_index(device)
    yield


def synchronize(device: Device = None) -> None:
    """Computes all tensors, and waits for that."""
    _evaluation.flush()
    _engine(device).synchronize()


def _engine(device: Device) -> ag.Device:
    check_index(device)
    return ag.default_device()


@dataclasses.dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    major: int = 0  # CUDA's compute capability. With 0, libraries do without CUDA's own kernels
    minor: int = 0


def get_device_name(device: Device = None) -> str:
    return _engine(device).name


def get_device_properties(device: Device = None) -> DeviceProperties:
    return DeviceProperties(_engine(device).name, _engine(device).memory_bytes)


def get_device_capability(device: Device = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def _submitted(device: Device) -> ag.Device:
    """A plan holds its temporaries until it has been enqueued."""
    _evaluation.flush()
    private.await_submissions(_engine(device))
    return _engine(device)


def memory_allocated(device: Device = None) -> int:
    return _submitted(device).bytes_in_use


def max_memory_allocated(device: Device = None) -> int:
    return _submitted(device).peak_bytes


memory_reserved, max_memory_reserved = memory_allocated, max_memory_allocated


def memory_stats(device: Device = None) -> dict[str, int]:
    sizes = {"current": memory_allocated(device), "peak": max_memory_allocated(device)}
    kinds = "allocated", "active", "reserved"
    return {f"{kind}_bytes.all.{name}": size for kind in kinds for name, size in sizes.items()}


def reset_peak_memory_stats(device: Device = None) -> None:
    private.reset_peak_bytes(_submitted(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Returns the free part of this process's memory budget, and the device's whole memory."""
    engine = _engine(device)
    return private.budget_bytes(engine) - memory_allocated(), engine.memory_bytes


get_memory_info = mem_get_info


def empty_cache() -> None:
    private.release_spare_buffers(ag.default_device())


def manual_seed(seed: int) -> None:
    default_generator.manual_seed(int(seed))


def seed() -> None:
    default_generator.seed()


manual_seed_all, seed_all = manual_seed, seed


def initial_seed() -> int:
    return int(default_generator.initial_seed())


def get_rng_state(device: Device = None) -> torch.Tensor:
    check_index(device)
    return default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    check_index(device)
    default_generator.set_state(new_state.cpu())


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state()]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def _is_in_bad_fork() -> bool:
    return os.getpid() != _importer


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Every device stores bfloat16. One without matrix units for it multiplies in float32."""
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16, torch.float32]


class Event:
    """A point in the device's work. Recording one that measures time waits for the device."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("anygpu has no events between processes")
        self._is_timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        if self._is_timed:
            synchronize()
            self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        """Returns milliseconds."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("both events must be made with enable_timing=True, and recorded")
        return 1000 * (end_event._seconds - self._seconds)

    def wait(self, stream: Stream | None = None) -> None:
        """All work runs in order, so there is nothing to wait for."""

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        synchronize()
        return True


class Stream(contextlib.nullcontext[Any]):
    """All streams are the device's one queue. That keeps every order which a script asks for."""

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        super().__init__(self)
        check_index(device)

    def wait_stream(self, stream: Stream) -> None:
        pass

    def wait_event(self, event: Event) -> None:
        pass

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        return Event().query()


def current_stream(device: Device = None) -> Stream:
    return Stream(device)


default_stream = current_stream


def stream(stream: Stream | None) -> Stream:
    return stream or Stream()


def is_current_stream_capturing() -> bool:
    return False
