"""Boxes within images. A box is [top, left, bottom, right]."""

import math
from typing import Any

import numpy as np

import anygpu as ag
from anygpu._checks import check_indices
from anygpu._front_ends import one_of
from anygpu.tf1._graph import dtypes, inference
from anygpu.tf1._graph.building import (
    Name,
    Takes,
    apply,
    apply_on_host,
    convert_to_tensor,
    on_the_host,
    typed,
)
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph.session import current_session
from anygpu.tf1._ops import elementwise
from anygpu.tf1._ops.random import seeds_for


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: Name = None,
    box_indices: Any = None,
) -> Tensor:
    def taps(
        ends: ag.Array, size: int, count: int
    ) -> tuple[list[tuple[ag.Array, ag.Array]], ag.Array]:
        """Returns pairs of pixels and weights along one axis, and which points are inside."""
        first, last = ends[:, :1] * (size - 1), ends[:, 1:] * (size - 1)
        steps = ag.arange(count, dtype=ends.dtype, device=ends.device)
        points = first + steps * ((last - first) / (count - 1)) if count > 1 else (first + last) / 2
        low = ag.floor(points + (0.5 if method == "nearest" else 0))
        pairs = (
            [(low, ag.ones_like(low))]
            if method == "nearest"
            else [(low, 1 - (points - low)), (low + 1, points - low)]
        )
        return [(ag.clip(at, 0, size - 1).astype("int32"), weight) for at, weight in pairs], (
            points >= 0
        ) & (points <= size - 1)

    def crops(x: ag.Array, corners: ag.Array, ids: ag.Array, size: Any) -> ag.Array:
        ids = check_indices(ids, len(x), "crop_and_resize", noun="box_ind")[:, None, None]
        (rows, in_rows), (columns, in_columns) = (
            taps(corners[:, i::2], x.shape[i + 1], size[i]) for i in (0, 1)
        )
        total = sum(
            x[ids, y[:, :, None], z[:, None]] * (v[:, :, None] * w[:, None])[..., None]
            for y, v in rows
            for z, w in columns
        )
        return ag.where(
            (in_rows[:, :, None] & in_columns[:, None])[..., None], total, extrapolation_value
        )

    if method not in ("bilinear", "nearest"):
        raise ValueError(f'crop_and_resize: the method is "bilinear" or "nearest", not {method!r}')
    x, corners = elementwise.to_float(image), convert_to_tensor(boxes, dtypes.float32)
    ids = typed("crop_and_resize", one_of(box_ind=box_ind, box_indices=box_indices), Takes.INTEGERS)
    size = inference.known_elements(convert_to_tensor(crop_size)) or (None, None)
    return apply(
        "CropAndResize",
        crops,
        [x, corners, ids],
        crop_size,
        name=name,
        shape=[corners.shape[0], *size, x.shape[3]],
        attributes={"method": method, "extrapolation_value": float(extrapolation_value)},
    )


def _areas(low: Any, high: Any) -> Any:
    return np.prod(np.maximum(high - low, 0), -1)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: Name = None,
) -> Tensor:
    def chosen(corners: Any, values: Any, most: Any, overlap: Any, least: Any) -> list[int]:
        low, high = (
            np.minimum(corners[:, :2], corners[:, 2:]),
            np.maximum(corners[:, :2], corners[:, 2:]),
        )
        areas, order, kept = _areas(low, high), np.argsort(-values, kind="stable"), list[int]()
        order = order[values[order] > least]
        while len(order) and len(kept) < most:
            kept.append(best := order[0])
            order = order[1:]
            shared = _areas(np.maximum(low[order], low[best]), np.minimum(high[order], high[best]))
            order = order[shared <= overlap * (areas[order] + areas[best] - shared)]
        return kept

    inputs = [
        boxes,
        scores,
        max_output_size,
        *map(elementwise.to_float, (iou_threshold, score_threshold)),
    ]
    return apply_on_host("NonMaxSuppressionV3", chosen, inputs, dtypes.int32, [None], name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Name = None,
) -> Any:
    seeds, (least, most) = seeds_for(get_default_graph(), seed or seed2), area_range or (0.05, 1)

    def attempt(generator: np.random.Generator, size: Any, objects: Any, covered: float) -> Any:
        """Draws the aspect ratio, and then the height evenly among those whose area fits."""
        ratio = generator.uniform(*(aspect_ratio_range or (0.75, 1.33)))
        lowest, highest = (round(math.sqrt(each * size.prod() / ratio)) for each in (least, most))
        highest = min(highest, size[0], int((size[1] + 0.5 - 1e-7) / ratio))
        height = generator.integers(min(lowest, highest), highest + 1)
        extent = np.array([height, round(height * ratio)])
        if not least <= extent.prod() / size.prod() <= most or (extent > size).any():
            return None
        start = generator.integers(size - extent + 1)
        shared = _areas(
            np.maximum(objects[:, :2], start), np.minimum(objects[:, 2:], start + extent)
        )
        areas = _areas(objects[:, :2], objects[:, 2:])
        return (start, extent) if ((areas >= 1) & (shared >= covered * areas)).any() else None

    def sample(shape: Any, given: Any, covered: Any) -> list[Any]:
        if not given.size and not use_image_if_no_bounding_boxes:
            raise ValueError(
                "there are no bounding boxes; pass use_image_if_no_bounding_boxes=True"
            )
        size, generator = (
            shape[:2],
            current_session().resource(sample, lambda: np.random.default_rng(seeds)),
        )
        objects = (
            (given.reshape(-1, 4) if given.size else np.array([[0, 0, 1, 1]])) * np.tile(size, 2)
        ).astype(int)
        tries = (attempt(generator, size, objects, covered) for _ in range(max_attempts or 100))
        start, extent = next(filter(None, tries), (0 * size, size))
        box = (np.concatenate([start, start + extent]) / np.tile(size, 2)).astype("float32")
        return [
            np.append(start, 0).astype(shape.dtype),
            np.append(extent, -1).astype(shape.dtype),
            box[None, None],
        ]

    sizes = typed("image_size", image_size, Takes.INTEGERS)
    types = [(sizes.dtype, [3]), (sizes.dtype, [3]), (dtypes.float32, [1, 1, 4])]
    inputs = [sizes, bounding_boxes, min_object_covered]
    return on_the_host(
        "SampleDistortedBoundingBoxV2", sample, inputs, types, name, has_effect=True
    ).values()
