from collections.abc import Callable, Sequence

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.image.batches import Batch
from anygpu.keras.backend.tensor import Like, op

Profile = Callable[[ag.Array], ag.Array]


def _triangle(x: ag.Array) -> ag.Array:
    return ag.nn.relu(1 - x)


def _cubic(x: ag.Array) -> ag.Array:
    """Keys's, with a = -0.5."""
    return ag.where(x < 1, (x - 1) * (1.5 * x * x - x - 1), -0.5 * (x - 1) * ag.nn.relu(2 - x) ** 2)


def _lanczos(lobes: int) -> Profile:
    def profile(x: ag.Array) -> ag.Array:
        angle = ag.pi * ag.maximum(x, 1e-4)
        return ag.where(x > lobes, 0, lobes * ag.sin(angle) * ag.sin(angle / lobes) / angle**2)

    return profile


PROFILES: dict[str, Profile] = {
    **dict.fromkeys(("linear", "bilinear", "trilinear"), _triangle),
    **dict.fromkeys(("cubic", "bicubic", "tricubic"), _cubic),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
}


def _resampled(
    x: ag.Array, axis: int, extent: int, scale: Like, shift: Like, method: str, antialias: bool
) -> ag.Array:
    old = x.shape[axis]
    pitch = 1 / t.array(scale, "float32")
    centres = (
        ag.arange(extent, dtype=ag.float32, device=x.device) + 0.5 - t.array(shift, "float32")
    ) * pitch
    distances = abs(centres - 0.5 - ag.arange(old, dtype=ag.float32, device=x.device)[:, None])
    weights = PROFILES[method](distances / ag.maximum(pitch, 1) if antialias else distances)
    totals = weights.sum(0)
    counts = (abs(totals) > 1e-4) & (centres >= 0) & (centres <= old)
    weights = ag.where(counts, weights / ag.where(counts, totals, 1), 0)
    return ag.moveaxis(ag.moveaxis(x, axis, -1) @ weights.astype(x.dtype), -1, axis)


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
    t.check_choice("method", method, PROFILES)
    given = t.array(images)
    x = given if given.dtype.kind == "f" else given.astype(ag.float32)
    for i, axis in enumerate(spatial_dims):
        x = _resampled(x, axis, output_shape[axis], scale[i], translation[i], method, antialias)
    return (
        x
        if x.dtype is given.dtype
        else ag.clip(ag.round(x), given.min(), given.max()).astype(given.dtype)
    )


def _in_proportion(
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
    batch, extents = Batch(images, data_format), t.integers(size)
    pixels = batch.pixels if interpolation == "nearest" else batch.floats
    if pad_to_aspect_ratio or crop_to_aspect_ratio:
        pixels = _in_proportion(pixels, extents, crop_to_aspect_ratio, fill_value)
    if interpolation == "nearest":
        return batch.restored(ag.nn.resize(pixels, extents, "nearest"))
    for axis, extent in enumerate(extents, 1):
        if extent != pixels.shape[axis]:
            pixels = _resampled(
                pixels, axis, extent, extent / pixels.shape[axis], 0, interpolation, antialias
            )
    return batch.restored(pixels)
