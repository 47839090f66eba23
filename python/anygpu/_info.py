"""The array API standard's inspection interface."""

from __future__ import annotations

from typing import Any

from anygpu import _core, _dtypes
from anygpu._core import Device
from anygpu._dtypes import DType
from anygpu.typing import DeviceLike

API_VERSION = "2024.12"


class Info:
    """Describes anygpu's capabilities, devices and dtypes, as the array API standard asks."""

    def capabilities(self) -> dict[str, Any]:
        """Returns which optional features of the standard are supported."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": None}

    def default_device(self) -> Device:
        """Returns the device for new arrays."""
        return _core.default_device()

    def devices(self) -> list[Device]:
        """Lists the devices of this machine."""
        return list(_core.devices())

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """Returns the default dtype of each kind, which is the same on every device."""
        return {
            "real floating": _dtypes.float32,
            "complex floating": _dtypes.complex64,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(self, *, device: DeviceLike | None = None, kind: Any = None) -> dict[str, DType]:
        """Returns the device's dtypes of a kind, by name. The standard omits 16-bit floats."""
        left_out = [_dtypes.float16, _dtypes.bfloat16]
        if not Device(device or self.default_device()).has_float64:
            left_out += _dtypes.float64, _dtypes.complex128
        return {
            each.name: each
            for each in _dtypes.ALL
            if each not in left_out and (kind is None or _dtypes.isdtype(each, kind))
        }
