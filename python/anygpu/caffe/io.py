"""Converts between arrays and Caffe's messages, and prepares images for a net.

An image is an array of floats: height, width, channels.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anygpu._front_ends import needing
from anygpu.caffe.proto import caffe_pb2 as caffe_pb2

Array = NDArray[Any]
_LEGACY_AXES = "num", "channels", "height", "width"


def blobproto_to_array(blob: Any, return_diff: bool = False) -> Array:
    values = np.array(blob.diff if return_diff else blob.data, np.float64)
    if any(map(blob.HasField, _LEGACY_AXES)):
        return values.reshape([getattr(blob, axis) for axis in _LEGACY_AXES])
    return values.reshape(list(blob.shape.dim))


def array_to_blobproto(arr: Array, diff: Array | None = None) -> Any:
    blob = caffe_pb2.BlobProto(data=arr.astype(float).ravel().tolist())
    blob.shape.dim.extend(arr.shape)
    if diff is not None:
        blob.diff.extend(diff.astype(float).ravel().tolist())
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[Array]) -> bytes:
    vector = caffe_pb2.BlobProtoVector(blobs=list(map(array_to_blobproto, arraylist)))
    return bytes(vector.SerializeToString())


def blobprotovector_str_to_arraylist(serialized: bytes) -> list[Array]:
    return list(map(blobproto_to_array, caffe_pb2.BlobProtoVector.FromString(serialized).blobs))


def array_to_datum(arr: Array, label: int | None = None) -> Any:
    """Makes a record of an array of channels, height and width. Only uint8 is stored as bytes."""
    if arr.ndim != 3:
        raise ValueError(f"a datum has channels, height and width, not the shape {arr.shape}")
    datum = caffe_pb2.Datum()
    datum.channels, datum.height, datum.width = arr.shape
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.astype(float).ravel().tolist())
    if label is not None:
        datum.label = int(label) if float(label).is_integer() else label
    return datum


def datum_to_array(datum: Any) -> Array:
    shape = datum.channels, datum.height, datum.width
    if datum.data:
        return np.frombuffer(datum.data, np.uint8).reshape(shape).copy()
    return np.array(datum.float_data, np.float64).reshape(shape)


def load_image(filename: Any, color: bool = True) -> Array:
    """Reads an image as RGB, or with one channel, with values from 0 to 1."""
    with needing("caffe"):
        from skimage.io import imread
        from skimage.util import img_as_float

    image: Array = np.atleast_3d(img_as_float(imread(filename, as_gray=not color)))
    if color and image.shape[2] < 3:
        image = image[..., :1].repeat(3, axis=2)
    return image[..., :3].astype(np.float32)


def resize_image(im: Array, new_dims: Iterable[int], interp_order: int = 1) -> Array:
    """Gives an image a new height and width. `interp_order` is the degree of the spline."""
    with needing("caffe"):
        from scipy import ndimage
        from skimage import transform

    height, width = map(int, list(new_dims)[:2])
    if im.shape[-1] not in (1, 3):
        factors = height / im.shape[0], width / im.shape[1], 1
        return np.asarray(ndimage.zoom(im, factors, order=interp_order), np.float32)
    low, high = im.min(), im.max()
    if low == high:
        return np.full((height, width, im.shape[-1]), low, np.float32)
    # The border is zero, which this scale makes the image's darkest value.
    unit = (im - low) / (high - low)
    resized = transform.resize(unit, (height, width), order=interp_order, mode="constant")
    return np.asarray(resized * (high - low) + low, np.float32)


def central_crop(images: Array, crop_dims: Iterable[int]) -> Array:
    """Cuts the middle out of an image, or out of each of a batch."""
    height, width = crop_dims
    top, left = (images.shape[-3] - height) // 2, (images.shape[-2] - width) // 2
    return images[..., top : top + height, left : left + width, :]


def oversample(images: Iterable[Array], crop_dims: Iterable[int]) -> Array:
    """Returns ten crops of each image: its four corners and its middle, and then their mirrors."""
    height, width = map(int, crop_dims)
    crops = []
    for image in images:
        rows = image[:height], image[-height:]
        five = [part for row in rows for part in (row[:, :width], row[:, -width:])]
        five.append(central_crop(image, (height, width)))
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)


class Transformer:
    """Turns images into a net's inputs, and back. `inputs` has the shape of each input blob."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self.inputs:
            raise ValueError(f"{name!r} is not one of the inputs {list(self.inputs)}")
        return tuple(self.inputs[name])

    def preprocess(self, in_: str, data: Array) -> Array:
        """Resizes, transposes, swaps channels, scales, subtracts the mean, and scales again."""
        size = self._shape(in_)[2:]
        x = np.array(data, np.float32)
        if x.shape[:2] != size:
            x = resize_image(x, size)
        if (axes := self.transpose.get(in_)) is not None:
            x = x.transpose(axes)
        if (channels := self.channel_swap.get(in_)) is not None:
            x = x[list(channels)]
        if (scale := self.raw_scale.get(in_)) is not None:
            x *= scale
        if (mean := self.mean.get(in_)) is not None:
            x -= mean
        if (scale := self.input_scale.get(in_)) is not None:
            x *= scale
        return x

    def deprocess(self, in_: str, data: Array) -> Array:
        """Undoes preprocess(), except for the resizing."""
        self._shape(in_)
        x = data.squeeze().copy()
        is_grey = x.ndim == 2 and len(self.transpose.get(in_, ())) == 3
        if is_grey:
            x = x[None]
        if (scale := self.input_scale.get(in_)) is not None:
            x /= scale
        if (mean := self.mean.get(in_)) is not None:
            x += mean
        if (scale := self.raw_scale.get(in_)) is not None:
            x /= scale
        if (channels := self.channel_swap.get(in_)) is not None:
            x = x[np.argsort(channels)]
        if (axes := self.transpose.get(in_)) is not None:
            x = x.transpose(np.argsort(axes))
        return x

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """(2, 0, 1) puts an image's channels first."""
        if len(order) != len(self._shape(in_)) - 1:
            raise ValueError(f"the order {order} does not fit an item of {self._shape(in_)}")
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """(2, 1, 0) turns RGB into BGR."""
        if len(order) != self._shape(in_)[1]:
            raise ValueError(f"the order {order} does not fit the channels of {self._shape(in_)}")
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """Sets the factor that comes before the mean."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        """Sets the factor that comes after the mean."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: Array) -> None:
        """Takes a value for each channel, or an image with its channels first, which is resized."""
        item, mean = self._shape(in_)[1:], np.asarray(mean)
        planes = mean[:, None, None] if mean.ndim == 1 else np.array(mean, ndmin=3)
        if planes.ndim != 3 or (len(planes) != item[0] and (mean.ndim == 1 or len(planes) > 1)):
            raise ValueError(f"a mean of the shape {mean.shape} does not fit items of {item}")
        if mean.ndim > 1 and planes.shape[1:] != item[1:]:
            planes = resize_image(planes.transpose(1, 2, 0), item[1:]).transpose(2, 0, 1)
        self.mean[in_] = planes
