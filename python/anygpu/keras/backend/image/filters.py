from collections.abc import Sequence

from keras.src.version import __version__

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.image.batches import Batch
from anygpu.keras.backend.tensor import Like, op


def _filtered(pixels: ag.Array, down: ag.Array, across: ag.Array) -> ag.Array:
    channels = pixels.shape[-1]
    for taps in (down[:, None], across[None]):
        filters = ag.broadcast_to(taps[..., None, None], (*taps.shape, 1, channels))
        pixels = ag.nn.conv(pixels, filters.astype(pixels.dtype), padding="same", groups=channels)
    return pixels


@op
def gaussian_blur(
    images: Like,
    kernel_size: Sequence[int] = (3, 3),
    sigma: Like = (1.0, 1.0),
    data_format: str | None = None,
) -> ag.Array:
    batch = Batch(images, data_format)

    def bell(axis: int) -> ag.Array:
        size = int(kernel_size[axis])
        distances = ag.arange(size, dtype=ag.float32, device=batch.pixels.device) - (size - 1) / 2
        return ag.nn.softmax(-0.5 * (distances / t.array(sigma[axis], "float32")) ** 2)

    down, across = (1, 0) if __version__.startswith("3.15.") else (0, 1)  # swapped in Keras 3.16
    return batch.restored(_filtered(batch.floats, bell(down), bell(across)))


@op
def sobel_edges(images: Like, data_format: str | None = None) -> ag.Array:
    batch = Batch(images, data_format)
    difference, smooth = t.array([-1, 0, 1]), t.array([1, 2, 1])
    edges = _filtered(batch.floats, difference, smooth), _filtered(batch.floats, smooth, difference)
    return ag.stack(map(batch.restored, edges), -1)
