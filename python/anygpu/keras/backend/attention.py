"""Gives MultiHeadAttention fused attention also where it has dropout."""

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


def _fusing(kind: Any) -> Function:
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
        is_usual = (
            len(query.shape) == 4
            and tuple(self._attention_axes) == (1,)
            and type(self)._masked_softmax is kind._masked_softmax
            and options.keys() <= {"use_causal_mask"}
        )
        # A subclass may use the scores without asking for them.
        is_called_by_keras = type(self).call is kind.call
        if self._dropout == 0 or return_attention_scores or not (is_usual and is_called_by_keras):
            given = query, key, value, attention_mask, training, return_attention_scores
            return compute(self, *given, **options)
        dropout = self._dropout_layer
        rate = dropout.rate if training else 0
        is_causal = options.get("use_causal_mask", False)
        seed = dropout.seed_generator if rate > 0 else None
        return attention_with_dropout(
            query, key, value, attention_mask, is_causal, rate, seed
        ), None

    return fusing


def install() -> None:
    from keras.src.layers import MultiHeadAttention

    MultiHeadAttention._compute_attention = _fusing(MultiHeadAttention)
