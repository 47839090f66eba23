"""Reads and writes PNG files. Conversions between channels follow libpng, as TensorFlow's do."""

import io
from typing import Any

import numpy as np
from PIL import Image

from anygpu._front_ends import needing

_GRAY_WEIGHTS = np.array([9797, 19234, 3737])  # for red, green and blue, out of 2**15
_SRGB_GAMMA = 0.45455
_CHANNELS_OF_COLOR_TYPE = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_PALETTE = 3


def encode_png(pixels: Any, compression: int = -1) -> bytes:
    """Takes uint8 or uint16, as [height, width, channels]."""
    height, width, channels = pixels.shape
    if not 1 <= channels <= 4:
        raise ValueError(f"a PNG has 1 to 4 channels, not {channels}")
    file = io.BytesIO()
    if pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        image.save(file, "PNG", compress_level=compression)
    else:  # Pillow cannot write several channels of 16 bits
        with needing("tf1"):
            import png
        layout = {"greyscale": channels < 3, "alpha": channels % 2 == 0, "bitdepth": 16}
        rows = pixels.astype(">u2", order="C").reshape(height, -1)
        png.Writer(width, height, **layout, compression=compression).write_packed(
            file, (row.tobytes() for row in rows)
        )
    return file.getvalue()


def to_gray(colors: Any, gamma: float = 1) -> Any:
    """Mixes in linear light if a file states a gamma. Otherwise 8-bit values are truncated."""
    top = np.iinfo(colors.dtype).max
    if abs(gamma - 1) <= 0.05:
        gray = (colors @ _GRAY_WEIGHTS + (top > 255) * (1 << 14)) >> 15
    else:
        levels = np.arange(top + 1) / top
        to_linear, from_linear = (np.rint(top * levels**x).astype(int) for x in (1 / gamma, gamma))
        mixed = from_linear[(to_linear[colors] @ _GRAY_WEIGHTS + (1 << 14)) >> 15]
        gray = np.where(np.ptp(colors, -1) == 0, colors[..., 0], mixed)
    return gray.astype(colors.dtype)[..., None]


def _channels_of_16_bits(data: bytes, channels: int) -> Any:
    """Pillow keeps only one byte of each value, so this asks its decoder for each byte in turn."""

    def unpacked(raw_mode: str) -> Any:
        image: Any = Image.open(io.BytesIO(data), formats=["PNG"])
        image.tile = [(*image.tile[0][:3], raw_mode)]
        return np.asarray(image)

    if channels == 2:
        return unpacked("RGBA").view(">u2").astype(np.uint16)
    mode = "RGBA"[:channels]
    return unpacked(f"{mode};16B").astype(np.uint16) << 8 | unpacked(f"{mode};16L")


def decode_png(data: bytes, image: Any, channels: int) -> Any:
    """`image` is `data` opened by Pillow. With `channels` 0 the result has the file's own channels.

    The result is uint16 if the file has 16 bits, and otherwise uint8.
    """
    depth, color_type, transparent = data[24], data[25], image.info.get("transparency")
    if color_type == _PALETTE:
        pixels = np.asarray(image.convert("RGB" if transparent is None else "RGBA"))
    elif depth == 16 and color_type != 0:
        pixels = _channels_of_16_bits(data, _CHANNELS_OF_COLOR_TYPE[color_type])
    else:
        plain = image.convert("L") if depth == 1 else image
        pixels = np.atleast_3d(np.asarray(plain, np.uint16 if depth == 16 else np.uint8))
    count = pixels.shape[2]
    if channels in (0, count):
        return pixels
    colors = pixels[..., : 3 if count > 2 else 1]
    if channels == 1:
        gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
        return to_gray(colors, gamma) if count > 2 else colors
    colors = np.repeat(colors, 3 // colors.shape[2], 2)
    if channels == 3:
        return colors
    if count == 2:
        alpha = pixels[..., 1]
    elif transparent is None:
        alpha = np.full(pixels.shape[:2], (1 << depth) - 1)
    else:  # Pillow scales pixels of 2 and 4 bits to 8, but not the transparent color
        is_opaque = (colors != np.multiply(transparent, {2: 85, 4: 17}.get(depth, 1))).any(-1)
        alpha = is_opaque * np.iinfo(pixels.dtype).max
    return np.dstack([colors, alpha.astype(pixels.dtype)])
