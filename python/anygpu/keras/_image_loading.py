"""Decodes and resizes an image as TensorFlow does. Like it, this leaves EXIF rotation alone."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "WEBP")
GRAY_WEIGHTS = np.array([9797, 19234, 3737])  # libpng's, which add up to 2**15
SRGB_GAMMA = 0.45455


def decode(path: str, channels: int) -> Any:
    """Gives bytes, as [height, width, channels]."""
    from PIL import Image

    try:
        with Image.open(path, formats=FORMATS) as image:
            if channels == 1:
                image.draft("L", None)  # a JPEG holds its brightness as a plane
            if image.mode == {1: "L", 3: "RGB", 4: "RGBA"}[channels] and image.format != "GIF":
                return np.atleast_3d(np.asarray(image))
            pixels = _rgba(image)
    except (OSError, SyntaxError) as error:
        raise ValueError(f"cannot read the image {path!r}: {error}") from error
    if image.format == "GIF":
        pixels = pixels * (pixels[..., 3:] > 0)  # it is drawn on black
    if channels == 1:
        gamma = SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma")
        return _gray(pixels[..., :3], gamma)[..., None]
    return pixels[..., :channels]


def _rgba(image: Any) -> Any:
    if not image.mode.startswith("I"):
        return np.asarray(image.convert("RGBA"))
    # Pillow takes the high byte of 16-bit colours, but would clip 16-bit gray to white.
    values = np.asarray(image)
    alpha = np.where(values == image.info.get("transparency", -1), 0, 255)
    return np.dstack([values >> 8] * 3 + [alpha]).astype(np.uint8)


def _gray(colours: Any, gamma: float | None) -> Any:
    """Where a file states its gamma, the colours are mixed as linear light."""
    if not gamma:
        return (colours @ GRAY_WEIGHTS >> 15).astype(np.uint8)
    levels = np.arange(256) / 255
    to_linear, from_linear = (
        np.round(255 * levels**power).astype(np.uint8) for power in (1 / gamma, gamma)
    )
    mixed = from_linear[to_linear[colours] @ GRAY_WEIGHTS + (1 << 14) >> 15]
    return np.where(np.ptp(colours, -1) == 0, colours[..., 0], mixed)


def _resized(pixels: Any, size: Sequence[int], interpolation: str) -> Any:
    """Without antialiasing."""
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
        pixels = decode(path, self.channels)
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
        """The sizes are rounded in float32, which decides where the image lies."""
        own, full = (np.array(each, np.float32) for each in (pixels.shape[:2], self.size))
        exact = own / max(own / full)
        fitted = np.maximum(exact.astype(int), 1)
        before = np.maximum((full - exact) // 2, 0).astype(int)
        margins = zip(before, self.size - fitted - before, strict=True)
        return np.pad(_resized(pixels, fitted.tolist(), self.interpolation), [*margins, (0, 0)])
