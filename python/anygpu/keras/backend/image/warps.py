"""Sampling images at computed coordinates."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu.keras.backend import random
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.image.batches import Batch, float32_unless_float
from anygpu.keras.backend.image.filters import gaussian_blur
from anygpu.keras.backend.tensor import Like, op

FILL_MODES = ("constant", "nearest", "wrap", "mirror", "reflect")
ORDERS = {"nearest": 0, "bilinear": 1}


def _inside(coordinates: ag.Array, size: int, mode: str) -> ag.Array:
    if mode in ("constant", "nearest"):
        return ag.clip(coordinates, 0, size - 1)
    if mode == "wrap":
        return coordinates % size
    period = 2 * size if mode == "reflect" else max(2 * size - 2, 1)
    return ag.minimum(coordinates % period, period - (mode == "reflect") - coordinates % period)


def _neighbours(coordinates: ag.Array, order: int) -> list[tuple[ag.Array, ag.Array]]:
    """Returns the index and the weight of each pixel that contributes along one axis."""
    if not order:
        nearest = ag.trunc(coordinates + ag.copysign(0.5, coordinates))
        return [(nearest.astype(ag.int32), ag.ones_like(coordinates))]
    low = ag.floor(coordinates)
    index, fraction = low.astype(ag.int32), coordinates - low
    return [(index, 1 - fraction), (index + 1, fraction)]


def _sampled(
    x: ag.Array,
    leading: tuple[ag.Array, ...],
    coordinates: Sequence[ag.Array],
    order: int,
    mode: str,
    fill_value: Like,
) -> ag.Array:
    """Interpolates x. `leading` indexes its first axes, and the coordinates index the next ones."""
    t.check_choice("fill_mode", mode, FILL_MODES)
    neighbours = [_neighbours(each, order) for each in coordinates]
    total: Any = 0
    for corner in itertools.product(*neighbours):
        pairs = list(zip((index for index, _ in corner), x.shape[len(leading) :], strict=False))
        values = x[(*leading, *(_inside(index, size, mode) for index, size in pairs))]
        per_channel = (..., *[None] * (x.ndim - len(leading) - len(corner)))
        for index, size in pairs if mode == "constant" else ():
            values = ag.where(
                ((index >= 0) & (index < size))[per_channel], values, t.array(fill_value, x.dtype)
            )
        total = total + values * math.prod(weight[per_channel] for _, weight in corner)
    return ag.asarray(total)


@op
def map_coordinates(
    inputs: Like,
    coordinates: Like,
    order: int,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
) -> ag.Array:
    x, points = t.array(inputs), t.array(coordinates, "float32")
    if len(points) != x.ndim:
        raise ValueError(
            "First dim of `coordinates` must be the same as the rank of `inputs`, not "
            f"{len(points)} and {x.ndim}"
        )
    if points.ndim < 2:
        raise ValueError(f"Invalid coordinates rank: expected at least rank 2, not {points.shape}")
    t.check_choice("order", order, (0, 1))
    result = _sampled(float32_unless_float(x), (), ag.unstack(points), order, fill_mode, fill_value)
    return (result if x.dtype.kind == "f" else ag.round(result)).astype(x.dtype)


def _grid(batch: Batch) -> tuple[ag.Array, ag.Array]:
    """Returns the x and y coordinates of each pixel."""
    rows, columns = (
        ag.arange(size, dtype=ag.float32, device=batch.pixels.device)
        for size in batch.pixels.shape[1:3]
    )
    return columns, rows[:, None]


def _warped(
    batch: Batch, x: ag.Array, y: ag.Array, interpolation: str, mode: str, fill_value: Like
) -> ag.Array:
    t.check_choice("interpolation", interpolation, ORDERS)
    images = ag.arange(len(batch.pixels), device=x.device)[:, None, None]
    return batch.restored(
        _sampled(batch.floats, (images,), (y, x), ORDERS[interpolation], mode, fill_value)
    )


def _projected(batch: Batch, transforms: ag.Array) -> tuple[ag.Array, ag.Array]:
    x, y = _grid(batch)
    a0, a1, a2, b0, b1, b2, c0, c1 = ag.unstack(transforms.reshape(-1, 8, 1, 1), 1)
    depth = c0 * x + c1 * y + 1
    return (a0 * x + a1 * y + a2) / depth, (b0 * x + b1 * y + b2) / depth


@op
def affine_transform(
    images: Like,
    transform: Like,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: Like = 0,
    data_format: str | None = None,
) -> ag.Array:
    batch, transforms = Batch(images, data_format), t.array(transform, "float32")
    if transforms.ndim not in (1, 2):
        raise ValueError(
            "Invalid transform rank: expected rank 1 (single transform) or rank 2 (batch "
            f"of transforms), not {transforms.shape}"
        )
    return _warped(batch, *_projected(batch, transforms), interpolation, fill_mode, fill_value)


@op
def compute_homography_matrix(start_points: Like, end_points: Like) -> ag.Array:
    """Returns the eight coefficients that map each end point to its start point."""
    starts, ends = (t.array(each, "float32") for each in (start_points, end_points))
    points = ag.concat([ends, ag.ones_like(ends[..., :1])], -1)
    rows = [
        ag.concat([points * (axis == 0), points * (axis == 1), -ends * starts[..., axis, None]], -1)
        for axis in (0, 1)
    ]
    return ag.linalg.solve(ag.concat(rows, -2), starts.mT.reshape(*starts.shape[:-2], 8, 1))[..., 0]


@op
def perspective_transform(
    images: Like,
    start_points: Like,
    end_points: Like,
    interpolation: str = "bilinear",
    fill_value: Like = 0,
    data_format: str | None = None,
) -> ag.Array:
    batch = Batch(images, data_format)
    shapes = {"start_points": t.array(start_points).shape, "end_points": t.array(end_points).shape}
    for name, shape in shapes.items():
        if shape[-2:] != (4, 2) or len(shape) > 3:
            raise ValueError(
                f"Invalid {name} shape: expected (4,2) for a single image or (N,4,2) for "
                f"a batch, not {shape}"
            )
    if len(set(shapes.values())) > 1:
        raise ValueError(f"start_points and end_points must have the same shape: {shapes}")
    transforms = t.array(compute_homography_matrix(start_points, end_points))
    return _warped(batch, *_projected(batch, transforms), interpolation, "constant", fill_value)


@op
def elastic_transform(
    images: Like,
    alpha: Like = 20.0,
    sigma: Like = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: Like = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> ag.Array:
    batch = Batch(images, data_format)
    noise = random.normal((*batch.pixels.shape[:3], 2), 0, sigma, "float32", seed)
    size = int(6 * sigma) | 1
    moves = t.array(alpha * gaussian_blur(noise, (size, size), (sigma, sigma), "channels_last"))
    x, y = _grid(batch)
    return _warped(
        batch, x + moves[..., 0], y + moves[..., 1], interpolation, fill_mode, fill_value
    )
