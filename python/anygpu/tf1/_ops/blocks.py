"""Moves blocks of pixels into the channels or the batch, and back."""

import math
from typing import Any

import anygpu as ag
from anygpu.tf1._graph.building import Function, Name, apply, convert_to_tensor, require_rank
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import windows


def _on_blocks(kind: str, function: Function) -> Function:
    def op(input: Any, block_size: int, name: Name = None, data_format: str = "NHWC") -> Tensor:
        if data_format not in ("NHWC", "NCHW"):
            raise ValueError(f'{kind}: data_format is "NHWC" or "NCHW", not {data_format!r}')
        axis = data_format.index("C")

        def moved(x: ag.Array) -> ag.Array:
            return ag.moveaxis(function(ag.moveaxis(x, axis, -1), block_size), -1, axis)

        attributes = {"block_size": block_size, "data_format": data_format}
        return apply(kind, moved, [input], name=name, attributes=attributes)

    return op


depth_to_space = _on_blocks("DepthToSpace", ag.nn.depth_to_space)
space_to_depth = _on_blocks("SpaceToDepth", ag.nn.space_to_depth)


def _with_other_sizes(result: Tensor, x: Tensor, block_shape: Any) -> Tensor:
    """The channels are known even if no guess of the spatial sizes fits the blocks."""
    if x.shape and (count := convert_to_tensor(block_shape).shape.num_elements()) is not None:
        result.set_shape([None] * (count + 1) + x.shape.as_list()[count + 1 :])
    return result


def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: Name = None) -> Tensor:
    def moved(x: ag.Array, blocks: list[int], widths: Any) -> ag.Array:
        count, rest = len(blocks), x.shape[len(blocks) + 1 :]
        x = ag.pad(x, [(0, 0), *widths, *[(0, 0)] * len(rest)])
        if any(n % block for n, block in zip(x.shape[1:], blocks, strict=False)):
            raise ValueError(f"space_to_batch: the blocks {blocks} do not divide {x.shape}")
        space = [n // block for n, block in zip(x.shape[1:], blocks, strict=False)]
        tiles = x.reshape(
            len(x), *(n for pair in zip(space, blocks, strict=True) for n in pair), *rest
        )
        tiles = ag.moveaxis(tiles, list(range(2, 2 * count + 1, 2)), list(range(count)))
        return tiles.reshape(math.prod(blocks) * len(x), *space, *rest)

    x = convert_to_tensor(input)
    result = apply("SpaceToBatchND", moved, [x], block_shape, paddings, name=name)
    return _with_other_sizes(result, x, block_shape)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: Name = None) -> Tensor:
    def moved(x: ag.Array, blocks: list[int], widths: Any) -> ag.Array:
        count, batch = len(blocks), len(x) // math.prod(blocks)
        tiles = x.reshape(*blocks, batch, *x.shape[1:])
        tiles = ag.moveaxis(tiles, list(range(count)), list(range(2, 2 * count + 1, 2)))
        space = [n * block for n, block in zip(x.shape[1:], blocks, strict=False)]
        if any(min(pair) < 0 or sum(pair) > n for pair, n in zip(widths, space, strict=True)):
            raise ValueError(f"batch_to_space: cannot crop {widths} from {space}")
        kept = (slice(first, n - last) for (first, last), n in zip(widths, space, strict=True))
        return tiles.reshape(batch, *space, *x.shape[count + 1 :])[(slice(None), *kept)]

    x = convert_to_tensor(input)
    result = apply("BatchToSpaceND", moved, [x], block_shape, crops, name=name)
    return _with_other_sizes(result, x, block_shape)


def space_to_batch(input: Any, paddings: Any, block_size: int, name: Name = None) -> Tensor:
    return space_to_batch_nd(input, [block_size] * 2, paddings, name)


def batch_to_space(input: Any, crops: Any, block_size: int, name: Name = None) -> Tensor:
    return batch_to_space_nd(input, [block_size] * 2, crops, name)


def extract_image_patches(
    images: Any, ksizes: Any, strides: Any, rates: Any, padding: str, name: Name = None
) -> Tensor:
    layout = windows._Layout("NHWC")

    def patches(x: ag.Array) -> ag.Array:
        require_rank(x, "extract_image_patches: the images", 4)
        sliding = layout.sliding(strides, padding, rates, x)
        found = ag.nn.sliding_windows(x, layout.space("ksizes", ksizes, x), *sliding)
        found = ag.moveaxis(found, 3, -1)
        return found.reshape(*found.shape[:3], math.prod(found.shape[3:]))

    x = convert_to_tensor(images)
    attributes = {"ksizes": ksizes, "strides": strides, "rates": rates, "padding": padding}
    result = apply("ExtractImagePatches", patches, [x], name=name, attributes=attributes)
    return layout.as_vague_as(result, x)
