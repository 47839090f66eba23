"""The backend of keras.distribution. It supports only DataParallel, within one process."""

from typing import Any

import anygpu as ag


def list_devices(device_type: str | None = None) -> list[str]:
    """By default lists the GPUs, or the cpu device if there is no GPU."""
    gpus = [f"gpu:{number}" for number in range(sum(each.is_gpu for each in ag.devices()))]
    kinds = {"": gpus or ["cpu:0"], "gpu": gpus, "cpu": ["cpu:0"]}
    return kinds.get((device_type or "").lower(), [])


def get_device_count(device_type: str | None = None) -> int:
    return len(list_devices(device_type))


def num_processes() -> int:
    return 1


def process_id() -> int:
    return 0


def initialize(
    job_addresses: str | None, num_processes: int | None, process_id: int | None
) -> None:
    if job_addresses or (num_processes or 1) > 1:
        raise NotImplementedError(
            "Keras on anygpu uses the devices of one machine, from one process. Leave out "
            "keras.distribution.initialize"
        )


def distribute_tensor(tensor: Any, layout: Any) -> Any:
    raise NotImplementedError(
        "anygpu does not spread a tensor over devices. Use keras.distribution.DataParallel"
    )
