"""Gives Keras's attention layers fused attention also where they have dropout."""

import functools
from typing import Any

import anygpu as ag
from anygpu.keras.backend.random import generator_for
from anygpu.keras.backend.tensor import Function, Like, array, op


@op
def attention_with_dropout(
    query: Like, key: Like, value: Like, mask: Like, is_causal: bool, rate: float, seed: Any
) -> ag.Array:
    """As the layer computes it: a query that sees no key gives zeros."""
    visible = None if mask is None else array(mask)
    if visible is not None:
        visible = visible if visible.dtype == ag.bool else visible > 0.5
        for _ in range(4 - visible.ndim):
            visible = visible[..., None, :, :]
    q, k, v = (ag.swapaxes(array(each), 1, 2) for each in (query, key, value))
    result = ag.nn.attention(
        q,
        k,
        v,
        mask=visible,
        causal=is_causal,
        diagonal=0 if is_causal else None,
        dropout=rate,
        generator=generator_for(seed) if rate > 0 else None,
    )
    return ag.swapaxes(result, 1, 2)


def _is_usual(layer: Any, kind: Any, query: Any, options: dict[str, Any]) -> bool:
    return (
        len(query.shape) == 4
        and options.keys() <= {"use_causal_mask"}
        and type(layer)._masked_softmax is kind._masked_softmax
        # A subclass may use the scores without asking for them.
        and type(layer).call is kind.call
    )


def _fused(layer: Any, operands: tuple[Any, ...], training: Any, options: dict[str, Any]) -> Any:
    dropout = layer._dropout_layer
    rate = dropout.rate if training else 0
    seed = dropout.seed_generator if rate > 0 else None
    is_causal = options.get("use_causal_mask", False)
    return attention_with_dropout(*operands, is_causal, rate, seed), None


def _fusing_multi_head(kind: Any) -> Function:
    compute = kind._compute_attention

    @functools.wraps(compute)
    def fusing(
        self: Any,
        query: Any,
        key: Any,
        value: Any,
        attention_mask: Any = None,
        training: Any = None,
        return_attention_scores: bool = False,
        **options: Any,
    ) -> Any:
        operands = query, key, value, attention_mask
        is_usual = _is_usual(self, kind, query, options) and tuple(self._attention_axes) == (1,)
        if self._dropout == 0 or return_attention_scores or not is_usual:
            return compute(self, *operands, training, return_attention_scores, **options)
        return _fused(self, operands, training, options)

    return fusing


def _fusing_grouped_query(kind: Any) -> Function:
    compute = kind._compute_attention

    @functools.wraps(compute)
    def fusing(
        self: Any,
        query: Any,
        key: Any,
        value: Any,
        attention_mask: Any = None,
        training: Any = None,
        use_causal_mask: bool = False,
    ) -> Any:
        operands = query, key, value, attention_mask
        options = {"use_causal_mask": True} if use_causal_mask else {}
        is_usual = _is_usual(self, kind, query, options)
        if self.dropout == 0 or not is_usual or self._return_attention_scores:
            return compute(self, *operands, training, **options)
        return _fused(self, operands, training, options)

    return fusing


def install() -> None:
    from keras.src.layers import GroupedQueryAttention, MultiHeadAttention

    MultiHeadAttention._compute_attention = _fusing_multi_head(MultiHeadAttention)
    GroupedQueryAttention._compute_attention = _fusing_grouped_query(GroupedQueryAttention)
