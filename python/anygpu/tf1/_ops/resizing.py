"""Crops, pads and resizes one image, [height, width, channels], or a batch of them."""

from typing import Any

import numpy as np

import anygpu as ag
from anygpu._partitioning.steps import Need
from anygpu.tf1._graph import inference
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, require_rank
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import elementwise


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def _to_size(
    kind: str, function: Function, image: Any, size: Any, *settings: Any, name: Name = None
) -> Tensor:
    """Adds an operation with a given output size. `function` takes images, size and settings."""

    def checked(x: ag.Array, sizes: Any, *others: Any) -> Any:
        require_rank(x, f"{kind}: the image", 3, 4)
        if np.shape(sizes) != (2,) or not all(isinstance(n, int) and n > 0 for n in sizes):
            raise ValueError(f"{kind}: height and width must be positive integers, not {sizes}")
        return function(x, sizes, *others)

    x = convert_to_tensor(image)
    require_rank(x, f"{kind}: the image", 3, 4)
    result = apply(kind, checked, [x], size, *settings, name=name)
    known = inference.known_elements(convert_to_tensor(size)) or (None, None)
    result.set_shape([*x.shape[:-3], *known, x.shape[-1]] if x.shape else [*known, None])
    return result


def _window(x: ag.Array, sizes: Any, corner: Any) -> ag.Array:
    """Crops a window that may reach outside the image, where it is filled with zeros."""
    widths = [(0, 0)] * x.ndim
    for axis, start, size in zip((-3, -2), corner, sizes, strict=True):
        widths[axis] = max(-start, 0), max(start + size - x.shape[axis], 0)
    (top, left), (height, width) = (max(each, 0) for each in corner), sizes
    return ag.pad(x, widths)[..., top : top + height, left : left + width, :]


def _require_within(kind: str, offsets: Any, inner: Any, outer: Any) -> None:
    if not all(0 <= at <= end - n for at, n, end in zip(offsets, inner, outer, strict=True)):
        raise ValueError(f"{kind}: {tuple(inner)} at {offsets} does not lie within {tuple(outer)}")


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    def centred(x: ag.Array, sizes: Any) -> ag.Array:
        pairs = zip(x.shape[-3:-1], sizes, strict=True)
        return _window(x, sizes, [int((own - target) / 2) for own, target in pairs])

    return _to_size("crop_or_pad", centred, image, [target_height, target_width])


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    def padded(x: ag.Array, sizes: Any, offsets: Any) -> ag.Array:
        _require_within("pad_to_bounding_box", offsets, x.shape[-3:-1], sizes)
        return _window(x, sizes, [-each for each in offsets])

    size, corner = [target_height, target_width], [offset_height, offset_width]
    return _to_size("pad_to_bounding_box", padded, image, size, corner)


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    def cropped(x: ag.Array, sizes: Any, offsets: Any) -> ag.Array:
        _require_within("crop_to_bounding_box", offsets, sizes, x.shape[-3:-1])
        return _window(x, sizes, offsets)

    size, corner = [target_height, target_width], [offset_height, offset_width]
    return _to_size("crop_to_bounding_box", cropped, image, size, corner)


def central_crop(image: Any, central_fraction: float) -> Tensor:
    def middle(x: ag.Array) -> ag.Array:
        top, left = (int((each - each * central_fraction) / 2) for each in x.shape[-3:-1])
        return x[..., top : x.shape[-3] - top, left : x.shape[-2] - left, :]

    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_crop: the fraction is above 0 and at most 1: {central_fraction}")
    x = convert_to_tensor(image)
    result = apply("central_crop", middle, [x], attributes={"fraction": central_fraction})
    if x.shape and result.shape:  # both guesses of an unknown size may round to one result
        inference.forget(result, inference.unknown_axes(x))
    return result


def _resize(method: str) -> Function:
    def op(
        images: Any,
        size: Any,
        align_corners: bool = False,
        name: Name = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        def resized(x: ag.Array, sizes: Any) -> ag.Array:
            mode = "half_pixel" if half_pixel_centers else "asymmetric"
            mode = "align_corners" if align_corners else mode
            batch = x if x.ndim == 4 else x[None]
            batch = ag.nn.resize(batch, sizes, method, mode, float32_scale=True)
            return batch if x.ndim == 4 else batch[0]

        if align_corners and half_pixel_centers:
            raise ValueError("resize: choose align_corners or half_pixel_centers, not both")
        x = images if method == "nearest" else elementwise.to_float(images)
        kind = "ResizeNearestNeighbor" if method == "nearest" else "ResizeBilinear"
        result = _to_size(kind, resized, x, size, name=name)
        result.op.attributes.update(
            align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )
        return result

    return op


resize_bilinear, resize_nearest_neighbor = _resize("linear"), _resize("nearest")


def _largest_within(size: Any, x: Tensor) -> Tensor:
    """Returns the largest size with x's aspect ratio that fits within `size`."""

    def scaled(images: Any, sizes: Any) -> Any:
        own = np.array(images.shape[-3:-1], np.float32)
        return np.round(own * (np.array(sizes, np.float32) / own).min())

    return apply("FitSize", scaled, [x], size, dtype="int32", shape=[2], needs=[Need.SHAPE])


def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: Name = None,
) -> Any:
    if method in (ResizeMethod.BICUBIC, ResizeMethod.AREA, "bicubic", "area"):
        raise NotImplementedError("resize_images: the methods are BILINEAR and NEAREST_NEIGHBOR")
    is_nearest = method in (ResizeMethod.NEAREST_NEIGHBOR, "nearest")
    if not is_nearest and method not in (ResizeMethod.BILINEAR, "bilinear"):
        raise ValueError(f"resize_images: {method!r} is not a ResizeMethod")
    x = convert_to_tensor(images)
    if preserve_aspect_ratio:
        size = _largest_within(size, x)
    own = x.shape[-3:-1]
    if own.is_fully_defined() and own.sizes == inference.known_elements(convert_to_tensor(size)):
        return x  # as in TensorFlow, it is not even cast to float
    function = resize_nearest_neighbor if is_nearest else resize_bilinear
    return function(x, size, align_corners, name)


resize = resize_images
