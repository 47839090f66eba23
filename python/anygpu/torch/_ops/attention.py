"""Scaled dot-product attention, by the engine's fused kernels."""

from typing import Any

import torch

import anygpu as ag
from anygpu.torch._composites import composite, differentiable
from anygpu.torch._dispatch import rule
from anygpu.torch._dtypes import same_dtype


@differentiable
def attention(
    queries: ag.Array,
    keys: ag.Array,
    values: ag.Array,
    mask: ag.Array | None,
    seed: ag.Array | None,
    **options: Any,
) -> list[ag.Array]:
    same_dtype(queries, keys, values)
    stream = None if seed is None else ag.random.Generator.from_key(ag.astype(seed, ag.uint32))
    return [ag.nn.attention(queries, keys, values, mask, generator=stream, **options)]


@composite("scaled_dot_product_attention")
def scaled_dot_product_attention(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    has_groups: bool,
) -> torch.Tensor:
    if mask is not None and not (mask.dtype is torch.bool or mask.is_floating_point()):
        raise RuntimeError(f"Expected attn_mask dtype to be bool or float, not {mask.dtype}")
    heads = [x.shape[-3] if x.ndim > 2 else 1 for x in (queries, keys, values)]
    if has_groups and heads[1] != heads[2]:
        keys, values = (x.repeat_interleave(heads[0] // x.shape[-3], -3) for x in (keys, values))
    elif not has_groups and any(count not in (1, max(heads)) for count in heads):
        raise RuntimeError(
            f"the numbers of heads {heads} differ. To share them, pass enable_gqa=True"
        )
    # The backward pass draws the same weights from this seed.
    seed = torch.randint(1 << 32, (2,), device=queries.device) if dropout > 0 else None
    # PyTorch aligns the first query with the first key.
    options = {"causal": causal, "diagonal": 0 if causal else None, "scale": scale}
    return attention(queries, keys, values, mask, seed, dropout=dropout, **options)[0]


@rule("_nested_tensor_from_mask_left_aligned")
def is_left_aligned(_: ag.Array, mask: ag.Array) -> bool:
    """nn.TransformerEncoder asks this before it finds that the device has no nested tensors."""
    return not ag.any(mask[:, 1:] & ~mask[:, :-1])
