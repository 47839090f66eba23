"""Functions of one image, [height, width, channels], or of a batch of them."""

import math
from typing import Any

import anygpu as ag
from anygpu import _formulas
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    apply,
    convert_to_tensor,
    require_rank,
    typed,
)
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, random, reductions


def _images(kind: str, image: Any) -> Tensor:
    x = convert_to_tensor(image)
    if x.shape.rank is not None and x.shape.rank < 3:
        raise ValueError(f"{kind}: an image is [height, width, channels], not {x.shape}")
    return x


def _with_channels(kind: str, x: Tensor, count: int) -> Tensor:
    if x.shape[-1].value not in (count, None):
        raise ValueError(f"{kind}: the last axis of {x} must have size {count}")
    return arranging.ensure_shape(x, x.shape[:-1].concatenate([count]))


def _keeping_shape(
    kind: str, function: Function, image: Any, *others: Any, **options: Any
) -> Tensor:
    x = convert_to_tensor(image)
    return apply(kind, function, [x, *others], shape=x.shape, **options)


def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: Name = None
) -> Tensor:
    x, own = convert_to_tensor(image), dtypes.as_dtype(dtype)
    cast = elementwise.saturate_cast if saturate else elementwise.cast
    if x.dtype.is_integer and own.is_integer:
        if own.max < x.dtype.max:
            return cast(x // int((x.dtype.max + 1) // (own.max + 1)), own, name)
        return elementwise.multiply(cast(x, own), int((own.max + 1) // (x.dtype.max + 1)), name)
    if x.dtype.is_integer:
        return elementwise.multiply(elementwise.cast(x, own), 1 / x.dtype.max, name)
    if own.is_integer:
        return cast(x * (own.max + 0.5), own, name)
    return elementwise.cast(x, own, name)


def _as_floats(
    kind: str, function: Function, image: Any, *numbers: Any, name: Name = None
) -> Tensor:
    x = convert_to_tensor(image)
    floats = x if x.dtype.is_floating else convert_image_dtype(x, "float32")
    others = [elementwise.cast(each, floats.dtype) for each in numbers]
    return convert_image_dtype(
        apply(kind, function, [floats, *others], name=name), x.dtype, saturate=True
    )


def flip_left_right(image: Any) -> Tensor:
    return arranging.reverse(_images("flip_left_right", image), [-2])


def flip_up_down(image: Any) -> Tensor:
    return arranging.reverse(_images("flip_up_down", image), [-3])


def _random_flip(axis: int) -> Function:
    def flipped(x: ag.Array, draws: ag.Array) -> ag.Array:
        return ag.where(draws[..., None, None, None] < 0.5, ag.flip(x, axis), x)

    def op(image: Any, seed: int | None = None) -> Tensor:
        x = _images("random_flip", image)
        draws = random.uniform(creation.shape(x)[:-3], seed=seed)
        return _keeping_shape("random_flip", flipped, x, draws)

    return op


random_flip_left_right, random_flip_up_down = _random_flip(-2), _random_flip(-3)


def transpose_image(image: Any, name: Name = None) -> Tensor:
    return arranging._swap_axes(convert_to_tensor(image), -3, -2, name)


def rot90(image: Any, k: Any = 1, name: Name = None) -> Tensor:
    return apply("rot90", _formulas.rot90, [image], k, -3, -2, name=name)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    return _as_floats("adjust_brightness", ag.add, image, delta)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    def stretched(x: ag.Array, factor: ag.Array) -> ag.Array:
        require_rank(factor, "adjust_contrast: the factor", 0)
        means = ag.mean(x, (-3, -2), keepdims=True)
        return (x - means) * factor + means

    return _as_floats("adjust_contrast", stretched, images, contrast_factor)


def rgb_to_hsv(images: Any, name: Name = None) -> Tensor:
    x = _with_channels("rgb_to_hsv", typed("rgb_to_hsv", images, Takes.FLOATS), 3)
    return _keeping_shape("RGBToHSV", ag.nn.rgb_to_hsv, x, name=name, has_gradient=False)


def hsv_to_rgb(images: Any, name: Name = None) -> Tensor:
    def converted(hsv: ag.Array) -> ag.Array:
        """In TensorFlow a hue outside [0, 1] is red. The engine would wrap it around."""
        return ag.nn.hsv_to_rgb(ag.concat([ag.clip(hsv[..., :1], 0, 1), hsv[..., 1:]], -1))

    x = _with_channels("hsv_to_rgb", typed("hsv_to_rgb", images, Takes.FLOATS), 3)
    return _keeping_shape("HSVToRGB", converted, x, name=name, has_gradient=False)


def adjust_hue(image: Any, delta: Any, name: Name = None) -> Tensor:
    def turned(x: ag.Array, by: ag.Array) -> ag.Array:
        """Keeps each pixel's minimum and maximum channel values, even if they are negative."""
        darkest = ag.min(x, -1, keepdims=True)
        hue, *others = ag.unstack(ag.nn.rgb_to_hsv(x - darkest), -1)
        return ag.nn.hsv_to_rgb(ag.stack([hue + by, *others], -1)) + darkest

    return _as_floats("adjust_hue", turned, image, delta, name=name)


def adjust_saturation(image: Any, saturation_factor: Any, name: Name = None) -> Tensor:
    def scaled(x: ag.Array, factor: ag.Array) -> ag.Array:
        hue, saturation, value = ag.unstack(ag.nn.rgb_to_hsv(x), -1)
        return ag.nn.hsv_to_rgb(ag.stack([hue, ag.clip(saturation * factor, 0, 1), value], -1))

    return _as_floats("adjust_saturation", scaled, image, saturation_factor, name=name)


def _random_shift(adjust: Function, most: float) -> Function:
    def op(image: Any, max_delta: float, seed: int | None = None) -> Any:
        if not 0 <= max_delta <= most:
            raise ValueError(f"max_delta must be from 0 to {most}, not {max_delta}")
        return adjust(image, random.uniform([], -max_delta, max_delta, seed=seed))

    return op


def _random_factor(adjust: Function) -> Function:
    def op(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
        if not 0 <= lower < upper:
            raise ValueError(f"lower must be at least 0 and below upper, not {lower} and {upper}")
        return adjust(image, random.uniform([], lower, upper, seed=seed))

    return op


random_brightness = _random_shift(adjust_brightness, math.inf)
random_hue = _random_shift(adjust_hue, 0.5)
random_contrast = _random_factor(adjust_contrast)
random_saturation = _random_factor(adjust_saturation)


def rgb_to_grayscale(images: Any, name: Name = None) -> Tensor:
    return _as_floats("rgb_to_grayscale", ag.nn.rgb_to_grayscale, images, name=name)


def grayscale_to_rgb(images: Any, name: Name = None) -> Tensor:
    grey = _with_channels("grayscale_to_rgb", convert_to_tensor(images), 1)
    return arranging.concat([grey] * 3, -1, name)


def per_image_standardization(image: Any) -> Tensor:
    x, axes = elementwise.to_float(_images("per_image_standardization", image)), [-3, -2, -1]
    least = 1 / elementwise.to_float(reductions.reduce_prod(creation.shape(x)[-3:]))
    deviations = elementwise.sqrt(
        elementwise.maximum(reductions.reduce_variance(x, axes, True), least)
    )
    centred = x - reductions.reduce_mean(x, axes, True)
    return elementwise.divide(centred, deviations, "per_image_standardization")


def psnr(a: Any, b: Any, max_val: Any, name: Name = None) -> Any:
    peak = convert_image_dtype(elementwise.cast(max_val, convert_to_tensor(a).dtype), "float32")
    errors = convert_image_dtype(a, "float32") - convert_image_dtype(b, "float32")
    ratio = peak * peak / reductions.reduce_mean(errors * errors, [-3, -2, -1])
    return elementwise.multiply(elementwise.log(ratio), 10 / math.log(10), name or "psnr")


def total_variation(images: Any, name: Name = None) -> Tensor:
    x, axes = _images("total_variation", images), [-3, -2, -1]
    down, across = x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]
    return elementwise.add(
        *(reductions.reduce_sum(abs(each), axes) for each in (down, across)),
        name or "total_variation",
    )
