import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.nn.windows import is_channels_first
from anygpu.keras.backend.tensor import Like


def float32_unless_float(x: ag.Array) -> ag.Array:
    return x if x.dtype.kind == "f" else x.astype(ag.float32)


class Batch:
    """One image or several in either format, as `pixels`: [batch, height, width, channels]."""

    def __init__(self, images: Like, data_format: str | None) -> None:
        given = t.array(images)
        if given.ndim not in (3, 4):
            raise ValueError(
                "Invalid images rank: expected rank 3 (single image) or rank 4 (batch of "
                f"images), not {given.shape}"
            )
        self._is_single = given.ndim == 3
        self._channels = 1 if is_channels_first(data_format) else 3
        self.pixels = ag.moveaxis(given[None] if self._is_single else given, self._channels, 3)
        self.floats = float32_unless_float(self.pixels)

    def restored(self, pixels: ag.Array) -> ag.Array:
        """Converts back to the layout and dtype of the given images."""
        dtype = self.pixels.dtype
        if dtype.kind in "iu" and pixels.dtype.kind == "f":
            pixels = ag.clip(ag.round(pixels), ag.iinfo(dtype).min, ag.iinfo(dtype).max)
        result = ag.moveaxis(pixels.astype(dtype), 3, self._channels)
        return result[0] if self._is_single else result
