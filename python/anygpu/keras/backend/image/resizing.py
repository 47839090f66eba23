from collections.abc import Sequence

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.image.batches import Batch, float32_unless_float
from anygpu.keras.backend.tensor import Like, op

# Maps Keras's names of the methods to the engine's.
_METHODS = {
    **dict.fromkeys(("linear", "bilinear", "trilinear"), "linear"),
    **dict.fromkeys(("cubic", "bicubic", "tricubic"), "cubic"),
    "lanczos3": "lanczos3",
    "lanczos5": "lanczos5",
}


@op
def scale_and_translate(
    images: Like,
    output_shape: Sequence[int],
    scale: Like,
    translation: Like,
    spatial_dims: Sequence[int],
    method: str,
    antialias: bool = True,
) -> ag.Array:
    t.check_choice("method", method, _METHODS)
    given = t.array(images)
    x = float32_unless_float(given)
    for i, axis in enumerate(spatial_dims):
        step = 1 / t.array(scale[i], "float32")
        centres = ag.arange(output_shape[axis], dtype=ag.float32, device=x.device) + 0.5
        coordinates = (centres - t.array(translation[i], "float32")) * step - 0.5
        width = ag.maximum(step, 1) if antialias else 1
        x = ag.nn.resample(x, coordinates, axis, _METHODS[method], width)
    if x.dtype is given.dtype:
        return x
    return ag.clip(ag.round(x), given.min(), given.max()).astype(given.dtype)


def _with_aspect_ratio(
    pixels: ag.Array, size: Sequence[int], crops: bool, fill_value: float
) -> ag.Array:
    _, height, width, _ = pixels.shape
    wanted = width * size[0] // size[1], height * size[1] // size[0]
    if crops:
        rows, columns = (max(min(pair), 1) for pair in zip(wanted, (height, width), strict=True))
        top, left = (height - rows) // 2, (width - columns) // 2
        return pixels[:, top : top + rows, left : left + columns]
    margins = [
        (max(new - old, 0) // 2,) * 2 for new, old in zip(wanted, (height, width), strict=True)
    ]
    return ag.pad(pixels, [(0, 0), *margins, (0, 0)], constant_values=fill_value)


@op
def resize(
    images: Like,
    size: Sequence[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> ag.Array:
    t.check_choice(
        "interpolation", interpolation, ("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5")
    )
    t.check_choice("fill_mode", fill_mode, ("constant",))
    if pad_to_aspect_ratio and crop_to_aspect_ratio:
        raise ValueError("Only one of `pad_to_aspect_ratio` & `crop_to_aspect_ratio` can be `True`")
    if len(size) != 2:
        raise ValueError(
            f"Argument `size` must be a tuple of two elements (height, width), not {size}"
        )
    batch, sizes = Batch(images, data_format), t.integers(size)
    pixels = batch.pixels if interpolation == "nearest" else batch.floats
    if pad_to_aspect_ratio or crop_to_aspect_ratio:
        pixels = _with_aspect_ratio(pixels, sizes, crop_to_aspect_ratio, fill_value)
    if interpolation == "nearest":
        return batch.restored(ag.nn.resize(pixels, sizes, "nearest"))
    return batch.restored(
        ag.nn.resize(pixels, sizes, _METHODS[interpolation], antialias=bool(antialias))
    )
