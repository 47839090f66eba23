"""Functions of one picture, [height, width, channels], or of a batch of them."""

import math
from typing import Any

import anygpu as ag
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, first_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, random


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def _keeping_shape(
    kind: str, function: Function, image: Any, *others: Any, **options: Any
) -> Tensor:
    x = convert_to_tensor(image)
    return apply(kind, function, [x, *others], shape=x.shape, **options)


def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: Name = None
) -> Tensor:
    x, own = convert_to_tensor(image), dtypes.as_dtype(dtype)
    if x.dtype.is_integer and own.is_integer:
        if own.max < x.dtype.max:
            return elementwise.cast(x // int((x.dtype.max + 1) // (own.max + 1)), own, name)
        return elementwise.cast(x, own) * int((own.max + 1) // (x.dtype.max + 1))
    if x.dtype.is_integer:
        return elementwise.multiply(elementwise.cast(x, own), 1 / x.dtype.max, name)
    if own.is_integer:
        return elementwise.saturate_cast(x * (own.max + 0.5), own, name)
    return elementwise.cast(x, own, name)


def _as_floats(kind: str, function: Function, image: Any, *numbers: Any) -> Tensor:
    x = convert_to_tensor(image)
    floats = x if x.dtype.is_floating else convert_image_dtype(x, "float32")
    others = [elementwise.cast(each, floats.dtype) for each in numbers]
    return convert_image_dtype(apply(kind, function, [floats, *others]), x.dtype)


def flip_left_right(image: Any) -> Tensor:
    return arranging.reverse(image, [-2])


def flip_up_down(image: Any) -> Tensor:
    return arranging.reverse(image, [-3])


def _random_flip(axis: int) -> Function:
    def flipped(x: ag.Array, draws: ag.Array) -> ag.Array:
        return ag.where(draws[..., None, None, None] < 0.5, ag.flip(x, axis), x)

    def op(image: Any, seed: int | None = None) -> Tensor:
        draws = random.uniform(creation.shape(image)[:-3], seed=seed)
        return _keeping_shape("random_flip", flipped, image, draws)

    return op


random_flip_left_right, random_flip_up_down = _random_flip(-2), _random_flip(-3)


def transpose_image(image: Any) -> Tensor:
    return apply("Transpose", lambda x: ag.swapaxes(x, -3, -2), [image])


def rot90(image: Any, k: Any = 1, name: Name = None) -> Tensor:
    def turned(x: ag.Array, turns: int) -> ag.Array:
        for _ in range(turns % 4):
            x = ag.swapaxes(ag.flip(x, -2), -3, -2)
        return x

    return apply("rot90", turned, [image], k, name=name)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    return _as_floats("adjust_brightness", ag.add, image, delta)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    def stretched(x: ag.Array, factor: ag.Array) -> ag.Array:
        means = ag.mean(x, (-3, -2), keepdims=True)
        return (x - means) * factor + means

    return _as_floats("adjust_contrast", stretched, images, contrast_factor)


def _to_hsv(x: ag.Array) -> ag.Array:
    red, green, blue = ag.unstack(x, -1)
    value = ag.max(x, -1)
    spread = value - ag.min(x, -1)
    width = ag.where(spread > 0, spread, 1)
    sector = ag.where(green == value, (blue - red) / width + 2, (red - green) / width + 4)
    sector = ag.where(red == value, (green - blue) / width, sector)
    saturation = ag.where(value > 0, spread / ag.where(value > 0, value, 1), 0)
    return ag.stack([sector / 6 % 1, saturation, value], -1)


def _from_hsv(x: ag.Array) -> ag.Array:
    hue, saturation, value = ag.unstack(x, -1)
    places = [(start + hue * 6) % 6 for start in (5, 3, 1)]
    shades = [1 - saturation * ag.clip(ag.minimum(each, 4 - each), 0, 1) for each in places]
    return ag.stack(shades, -1) * value[..., None]


def rgb_to_hsv(images: Any, name: Name = None) -> Tensor:
    return _keeping_shape("RGBToHSV", _to_hsv, images, name=name)


def hsv_to_rgb(images: Any, name: Name = None) -> Tensor:
    return _keeping_shape("HSVToRGB", _from_hsv, images, name=name)


def adjust_hue(image: Any, delta: Any, name: Name = None) -> Tensor:
    def turned(x: ag.Array, by: ag.Array) -> ag.Array:
        hue, *others = ag.unstack(_to_hsv(x), -1)
        return _from_hsv(ag.stack([(hue + by) % 1, *others], -1))

    return _as_floats(name or "adjust_hue", turned, image, delta)


def adjust_saturation(image: Any, saturation_factor: Any, name: Name = None) -> Tensor:
    def scaled(x: ag.Array, factor: ag.Array) -> ag.Array:
        hue, saturation, value = ag.unstack(_to_hsv(x), -1)
        return _from_hsv(ag.stack([hue, ag.clip(saturation * factor, 0, 1), value], -1))

    return _as_floats(name or "adjust_saturation", scaled, image, saturation_factor)


def _random_shift(adjust: Function) -> Function:
    return lambda image, max_delta, seed=None: adjust(
        image, random.uniform([], -max_delta, max_delta, seed=seed)
    )


def _random_factor(adjust: Function) -> Function:
    return lambda image, lower, upper, seed=None: adjust(
        image, random.uniform([], lower, upper, seed=seed)
    )


random_brightness, random_hue = _random_shift(adjust_brightness), _random_shift(adjust_hue)
random_contrast = _random_factor(adjust_contrast)
random_saturation = _random_factor(adjust_saturation)


def rgb_to_grayscale(images: Any, name: Name = None) -> Tensor:
    def grey(x: ag.Array) -> ag.Array:
        return 0.2989 * x[..., :1] + 0.587 * x[..., 1:2] + 0.114 * x[..., 2:]

    return _as_floats(name or "rgb_to_grayscale", grey, images)


def grayscale_to_rgb(images: Any, name: Name = None) -> Tensor:
    return arranging.concat([images] * 3, -1, name)


def per_image_standardization(image: Any) -> Tensor:
    def standardized(x: ag.Array) -> ag.Array:
        axes = -3, -2, -1
        least = math.prod(x.shape[-3:]) ** -0.5
        deviations = ag.maximum(ag.std(x, axes, keepdims=True), least)
        return (x - ag.mean(x, axes, keepdims=True)) / deviations

    return _keeping_shape("per_image_standardization", standardized, elementwise.to_float(image))


def _framed(kind: str, image: Any, corner: Function, size: Any, *settings: Any) -> Tensor:
    """A window of that size whose corner may lie outside the picture, which is black there."""

    def window(x: ag.Array, extents: Any, *others: Any) -> ag.Array:
        widths = [(0, 0)] * x.ndim
        starts = corner(x.shape[-3:-1], extents, *others)
        for axis, start, extent in zip((-3, -2), starts, extents, strict=True):
            widths[axis] = max(-start, 0), max(start + extent - x.shape[axis], 0)
        (top, left), (height, width) = (max(each, 0) for each in starts), extents
        return ag.pad(x, widths)[..., top : top + height, left : left + width, :]

    return _sized(apply(kind, window, [image], size, *settings), size)


def _sized(images: Tensor, size: Any) -> Tensor:
    if first_tensor(size) is None:
        images.set_shape([None] * ((images.shape.rank or 3) - 3) + [*size, None])
    return images


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    def centred(extents: Any, targets: Any) -> list[int]:
        return [int((own - target) / 2) for own, target in zip(extents, targets, strict=True)]

    return _framed("crop_or_pad", image, centred, [target_height, target_width])


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    size, offsets = [target_height, target_width], [offset_height, offset_width]
    return _framed("pad_to_bounding_box", image, lambda _, __, at: [-at[0], -at[1]], size, offsets)


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    x = convert_to_tensor(image)
    more = (x.shape.rank or 3) - 3
    begin = [0] * more + [offset_height, offset_width, 0]
    return indexing.slice(x, begin, [-1] * more + [target_height, target_width, -1])


def central_crop(image: Any, central_fraction: float) -> Tensor:
    def middle(x: ag.Array) -> ag.Array:
        top, left = (int((each - each * central_fraction) / 2) for each in x.shape[-3:-1])
        return x[..., top : x.shape[-3] - top, left : x.shape[-2] - left, :]

    return apply("central_crop", middle, [image])


def _resampled(x: ag.Array, axis: int, count: int, is_nearest: bool, aligns: bool) -> ag.Array:
    """TensorFlow 1 lays the corners of the first pixels on each other, not their centres."""
    last = x.shape[axis] - 1
    scale = last / (count - 1) if aligns and count > 1 else (last + 1) / count
    places = ag.arange(count, dtype="float32", device=x.device) * scale
    before = ag.minimum(ag.astype(places + 0.5 * (is_nearest and aligns), "int32"), last)
    if is_nearest:
        return ag.take(x, before, axis)
    shares = (places - ag.floor(places)).reshape(-1, *[1] * (-axis - 1))
    low, high = (ag.take(x, each, axis) for each in (before, ag.minimum(before + 1, last)))
    return low + (high - low) * shares


def resize_images(
    images: Any, size: Any, method: int = 0, align_corners: bool = False, name: Name = None
) -> Tensor:
    if method not in (ResizeMethod.BILINEAR, ResizeMethod.NEAREST_NEIGHBOR):
        raise NotImplementedError("resize_images: the methods are BILINEAR and NEAREST_NEIGHBOR")
    is_nearest = method == ResizeMethod.NEAREST_NEIGHBOR

    def resized(x: ag.Array, extents: Any) -> ag.Array:
        for axis, count in zip((-3, -2), extents, strict=True):
            x = _resampled(x, axis, count, is_nearest, align_corners)
        return x

    x = images if is_nearest else elementwise.to_float(images)
    return _sized(apply("Resize", resized, [x], size, name=name), size)


resize = resize_images


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: Name = None
) -> Tensor:
    return resize_images(images, size, ResizeMethod.BILINEAR, align_corners, name)


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: Name = None
) -> Tensor:
    return resize_images(images, size, ResizeMethod.NEAREST_NEIGHBOR, align_corners, name)


def total_variation(images: Any, name: Name = None) -> Tensor:
    def variation(x: ag.Array) -> ag.Array:
        down, across = (ag.sum(abs(ag.diff(x, axis=axis)), (-3, -2, -1)) for axis in (-3, -2))
        return down + across

    return apply("total_variation", variation, [images], name=name)
