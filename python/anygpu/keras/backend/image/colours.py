import anygpu as ag
from anygpu.keras.backend.image.batches import Batch
from anygpu.keras.backend.tensor import Function, Like, op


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
    return batch.restored(ag.nn.rgb_to_grayscale(batch.floats).astype(batch.pixels.dtype))


def _conversion(function: Function) -> Function:
    def convert(images: Like, data_format: str | None = None) -> ag.Array:
        batch = Batch(images, data_format)
        if (dtype := batch.pixels.dtype).kind != "f":
            raise ValueError(f"Invalid images dtype: expected float dtype, not {dtype}")
        return batch.restored(function(batch.pixels))

    return op(convert)


rgb_to_hsv, hsv_to_rgb = _conversion(ag.nn.rgb_to_hsv), _conversion(ag.nn.hsv_to_rgb)
