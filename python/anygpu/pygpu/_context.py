from dataclasses import dataclass

import anygpu as ag

__all__ = [
    "GpuContext",
    "count_devices",
    "count_platforms",
    "get_default_context",
    "init",
    "set_default_context",
]


@dataclass(frozen=True)
class GpuContext:
    device: ag.Device
    kind = b"opencl"

    @property
    def devname(self) -> str:
        return self.device.name

    @property
    def unique_id(self) -> str:
        return self.device.id

    @property
    def total_gmem(self) -> int:
        return self.device.memory_bytes

    @property
    def free_gmem(self) -> int:
        """Counts only this process, because OpenCL does not report what other programs use."""
        return self.total_gmem - self.device.bytes_in_use


_default: GpuContext | None = None


def init(
    dev: str,
    sched: str = "default",
    single_stream: bool = False,
    kernel_cache_path: str | None = None,
    max_cache_size: int | None = None,
    initial_cache_size: int = 0,
) -> GpuContext:
    """Opens a device by any of anygpu's names. The other arguments are hints, and are not used."""
    if sched not in ("default", "single", "multi"):
        raise TypeError(f'sched is "default", "single" or "multi", not {sched!r}')
    return GpuContext(ag.Device("cuda0" if dev == "cuda" else dev))


def set_default_context(ctx: GpuContext | None) -> None:
    global _default
    _default = ctx


def get_default_context() -> GpuContext | None:
    return _default


def device_of(context: GpuContext | None) -> ag.Device:
    chosen = context or _default
    return chosen.device if chosen else ag.default_device()


def _platform_and_device_numbers(kind: str) -> list[tuple[int, ...]]:
    if kind != "opencl":
        raise ValueError(f'anygpu reaches every card through "opencl", not {kind!r}')
    ids = [device.id for device in ag.devices() if device.id.startswith(kind)]
    return [tuple(map(int, each.removeprefix(kind).split(":"))) for each in ids]


def count_platforms(kind: str) -> int:
    return max((pair[0] + 1 for pair in _platform_and_device_numbers(kind)), default=0)


def count_devices(kind: str, platform: int) -> int:
    return sum(pair[0] == platform for pair in _platform_and_device_numbers(kind))
