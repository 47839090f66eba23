"""Which device a session gets, and how TensorFlow names it."""

import os
import re
from collections.abc import Iterable
from typing import Any

import anygpu as ag
from anygpu._messages import DeviceAttributes


def _hides_gpus() -> bool:
    """Whether CUDA_VISIBLE_DEVICES hides the GPUs. Scripts mean all GPUs, not only NVIDIA's."""
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")


def device_for(config: Any = None) -> ag.Device:
    if _hides_gpus() or (config is not None and config.device_count.get("GPU") == 0):
        return ag.Device("cpu")
    listed = config.gpu_options.visible_device_list if config is not None else ""
    if listed and "ANYGPU_DEVICE" not in os.environ:
        return ag.Device(f"gpu:{listed.split(',')[0].strip()}")
    return ag.default_device()


def name_of(device: ag.Device) -> str:
    """Returns TensorFlow's name for a device. Every OpenCL device counts as the GPU."""
    return "/device:CPU:0" if device.id == "cpu" else "/device:GPU:0"


def absent_among(placements: Iterable[str], device: ag.Device) -> set[str]:
    """Returns the placements that name a GPU other than the session's device."""
    found = ((each, re.search(r"gpu(:\d+)?", each.lower())) for each in set(placements))
    return {
        each for each, gpu in found if gpu and (device.id == "cpu" or gpu[1] not in (None, ":0"))
    }


def described(given: Iterable[ag.Device]) -> list[Any]:
    devices = {name_of(each): each for each in given}
    return [
        DeviceAttributes(
            name=name,
            device_type=name.split(":")[1],
            memory_limit=device.memory_bytes,
            physical_device_desc=f"device: {device.id}, name: {device.name}",
        )
        for name, device in devices.items()
    ]


def list_local_devices(session_config: Any = None) -> list[Any]:
    return described([ag.Device("cpu"), device_for(session_config)])


def gpu_device_name() -> str:
    return "" if device_for().id == "cpu" else name_of(device_for())


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: object = None) -> bool:
    """TensorFlow applies the compute capability only to CUDA devices, so here it has no effect."""
    return bool(gpu_device_name()) and not cuda_only


def is_built_with_cuda() -> bool:
    return False


class Timeline:
    def __init__(self, step_stats: object, graph: object = None) -> None:
        raise NotImplementedError(
            "sessions record no steps; for a trace, pass --trace FILE to anygpu run"
        )
