"""Decodes and resizes an image as TensorFlow does. Both ignore EXIF rotation."""

import dataclasses
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from anygpu import _images

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "WEBP")


def _decode(data: bytes, channels: int) -> Any:
    """Returns uint8, as [height, width, channels]."""
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    if image.format == "PNG":
        pixels = _images.decode_png(data, image, channels)
        return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)
    if channels == 1:
        image.draft("L", None)  # a JPEG stores its brightness as a plane of its own
    if image.mode == {1: "L", 3: "RGB", 4: "RGBA"}[channels] and image.format != "GIF":
        return np.atleast_3d(np.asarray(image))
    pixels = np.asarray(image.convert("RGBA"))
    if image.format == "GIF":
        pixels = pixels * (pixels[..., 3:] > 0)  # transparent pixels become black
    return _images.to_gray(pixels[..., :3]) if channels == 1 else pixels[..., :channels]


def _resized(pixels: Any, size: Sequence[int], interpolation: str) -> Any:
    """Without antialiasing. ag.nn.resize would compile a plan for every image's size."""
    for axis, new in enumerate(size):
        old = pixels.shape[axis]
        centres = (np.arange(new, dtype=np.float32) + 0.5) * np.float32(old / new)
        if interpolation == "nearest":
            pixels = pixels.take(centres.astype(int), axis, mode="clip")
            continue
        low, share = np.divmod(np.clip(centres - 0.5, 0, old - 1), 1)
        first, second = (
            pixels.take(low.astype(int) + step, axis, mode="clip").astype(np.float32)
            for step in (0, 1)
        )
        pixels = first + (second - first) * share.reshape(-1, *[1] * (2 - axis))
    return pixels


@dataclasses.dataclass
class Loader:
    size: Sequence[int]
    channels: int
    interpolation: str
    data_format: str
    crops: bool
    pads: bool

    def __post_init__(self) -> None:
        if self.interpolation not in ("bilinear", "nearest"):
            raise ValueError(
                "without TensorFlow the interpolation is bilinear or nearest, not "
                f"{self.interpolation}"
            )
        if self.crops and self.pads:
            raise ValueError("set only one of `crop_to_aspect_ratio` and `pad_to_aspect_ratio`")

    def __call__(self, path: str) -> Any:
        try:
            pixels = _decode(Path(path).read_bytes(), self.channels)
        except UnidentifiedImageError:
            raise ValueError(f"cannot read the image {path!r}: its format is unknown") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise ValueError(f"cannot read the image {path!r}: {error}") from error
        if self.pads:
            pixels = self._padded(pixels)
        else:
            pixels = self._cropped(pixels) if self.crops else pixels
            pixels = _resized(pixels, self.size, self.interpolation)
        return pixels.transpose(2, 0, 1) if self.data_format == "channels_first" else pixels

    def _cropped(self, pixels: Any) -> Any:
        height, width = pixels.shape[:2]
        rows = max(min(height, width * self.size[0] // self.size[1]), 1)
        columns = max(min(width, height * self.size[1] // self.size[0]), 1)
        return pixels[(height - rows) // 2 :, (width - columns) // 2 :][:rows, :columns]

    def _padded(self, pixels: Any) -> Any:
        """Computes the sizes in float32, as TensorFlow does, since rounding can shift the image."""
        own, full = (np.array(each, np.float32) for each in (pixels.shape[:2], self.size))
        exact = own / max(own / full)
        fitted = np.maximum(exact.astype(int), 1)
        before = np.maximum((full - exact) // 2, 0).astype(int)
        margins = zip(before, self.size - fitted - before, strict=True)
        return np.pad(_resized(pixels, fitted.tolist(), self.interpolation), [*margins, (0, 0)])
