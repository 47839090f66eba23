import anygpu as ag
from anygpu.keras.backend.image.batches import Batch
from anygpu.keras.backend.tensor import Like, op


def _planes(batch: Batch) -> tuple[ag.Array, ...]:
    if batch.pixels.dtype.kind != "f":
        raise ValueError(f"Invalid images dtype: expected float dtype, not {batch.pixels.dtype}")
    return ag.unstack(batch.pixels, -1)


@op
def rgb_to_grayscale(images: Like, data_format: str | None = None) -> ag.Array:
    batch = Batch(images, data_format)
    channels = batch.pixels.shape[-1]
    if channels not in (1, 3):
        raise ValueError(
            f"Invalid channel size: expected 3 (RGB) or 1 (Grayscale). There are {channels}"
        )
    if channels == 1:
        return batch.restored(batch.pixels)
    red, green, blue = ag.split(batch.floats, 3, -1)
    return batch.restored((0.2989 * red + 0.587 * green + 0.114 * blue).astype(batch.pixels.dtype))


@op
def rgb_to_hsv(images: Like, data_format: str | None = None) -> ag.Array:
    batch = Batch(images, data_format)
    red, green, blue = _planes(batch)
    value = batch.pixels.max(-1)
    chroma = value - batch.pixels.min(-1)
    towards = ag.where(
        value == red,
        green - blue,
        ag.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    )
    hue = towards / ag.where(chroma > 0, 6 * chroma, 1) % 1
    saturation = ag.where(value > 0, chroma / ag.where(value > 0, value, 1), 0)
    return batch.restored(ag.stack([hue, saturation, value], -1))


@op
def hsv_to_rgb(images: Like, data_format: str | None = None) -> ag.Array:
    batch = Batch(images, data_format)
    hue, saturation, value = _planes(batch)
    sectors = [(6 * hue + offset) % 6 for offset in (5, 3, 1)]
    return batch.restored(
        ag.stack(
            [value * (1 - saturation * ag.clip(ag.minimum(k, 4 - k), 0, 1)) for k in sectors], -1
        )
    )
