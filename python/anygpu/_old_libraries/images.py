"""The image functions that `scipy.misc` had until SciPy 1.2."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Array = NDArray[Any]


def bytescale(
    data: ArrayLike,
    cmin: float | None = None,
    cmax: float | None = None,
    high: int = 255,
    low: int = 0,
) -> Array:
    """Stretches values to the range of bytes, unless they are bytes already."""
    values = np.asarray(data)
    if values.dtype == np.uint8:
        return values
    least = float(values.min() if cmin is None else cmin)
    span = float(values.max() if cmax is None else cmax) - least
    stretched = (values - least) * ((high - low) / (span or 1)) + low
    return np.asarray(stretched.clip(low, high) + 0.5, np.uint8)


def toimage(
    arr: ArrayLike,
    high: int = 255,
    low: int = 0,
    cmin: float | None = None,
    cmax: float | None = None,
    *,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """The channels are in the first axis of size 3, or else of size 4."""
    values = np.asarray(arr)
    if mode == "F":
        return Image.fromarray(values.astype(np.float32))
    if values.ndim == 3:
        axes = [axis for size in (3, 4) for axis in range(3) if values.shape[axis] == size]
        if not axes:
            raise ValueError(f"an image of the shape {values.shape} has no axis of 3 or 4 channels")
        values = np.moveaxis(values, axes[0] if channel_axis is None else channel_axis, 2)
    image = Image.fromarray(bytescale(values, cmin, cmax, high, low))
    if mode not in (None, image.mode):
        raise ValueError(f'the mode must be "{image.mode}" or "F"; use Pillow for "{mode}"')
    return image


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Array:
    with Image.open(name) as file:
        with_palette = "RGBA" if "transparency" in file.info else "RGB"
        image = file.convert(mode or {"P": with_palette, "1": "L"}.get(file.mode, file.mode))
    return np.array(image.convert("F") if flatten else image)


def imsave(name: Any, arr: ArrayLike, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: ArrayLike, size: Any, interp: str = "bilinear", mode: str | None = None) -> Array:
    """`size` is a percentage if it is an int, a factor if it is a float, or height and width."""
    image = toimage(arr, mode=mode)
    if np.ndim(size) == 0:
        factor = size / 100 if isinstance(size, int | np.integer) else size
        size = image.height * factor, image.width * factor
    method = Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]
    return np.array(image.resize((int(size[1]), int(size[0])), method))
