"""The standard's way to ask what a library can do."""

from typing import Any

from anygpu import _core, _dtypes
from anygpu._core import Device
from anygpu._dtypes import DType
from anygpu.typing import DeviceLike

API_VERSION = "2024.12"


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": None}

    def default_device(self) -> Device:
        return _core.default_device()

    def devices(self) -> list[Device]:
        return list(_core.devices())

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        return {
            "real floating": _dtypes.float32,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(self, *, device: DeviceLike | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard leaves the 16-bit floats out of this."""
        left_out = [_dtypes.float16, _dtypes.bfloat16]
        if not Device(device or self.default_device()).has_float64:
            left_out.append(_dtypes.float64)
        return {
            each.name: each
            for each in _dtypes.ALL
            if each not in left_out and (kind is None or _dtypes.isdtype(each, kind))
        }
