"""tf.contrib.crf, the linear-chain conditional random field."""

from typing import Any

import numpy as np

from anygpu.tf1._control import loops
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models.recurrent import _swapped
from anygpu.tf1._models.scopes import get_variable
from anygpu.tf1._ops import arranging, creation, elementwise, indexing, reductions


def _masked_sum(scores: Tensor, lengths: Any) -> Tensor:
    mask = creation.sequence_mask(lengths, creation.shape(scores)[1], scores.dtype)
    return reductions.reduce_sum(scores * mask, 1)


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Tensor:
    tags = convert_to_tensor(tag_indices)
    return _masked_sum(
        indexing.gather(inputs, tags[..., None], batch_dims=2)[..., 0], sequence_lengths
    )


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    tags = convert_to_tensor(tag_indices)
    scores = indexing.gather_nd(transition_params, arranging.stack([tags[:, :-1], tags[:, 1:]], 2))
    return _masked_sum(scores, convert_to_tensor(sequence_lengths) - 1)


def crf_sequence_score(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any
) -> Any:
    return crf_unary_score(tag_indices, sequence_lengths, inputs) + crf_binary_score(
        tag_indices, sequence_lengths, transition_params
    )


def _forward(
    combine: Function, inputs: Any, lengths: Tensor, transitions: Any
) -> tuple[Tensor, Tensor]:
    """Returns each last tag's score, and for each later step and tag the best tag before it."""

    def step(scores: Tensor, now: Any) -> Any:
        is_live, paths = now[0] < lengths, scores[..., None] + transitions
        stays = creation.zeros_like(scores, dtypes.int32) + creation.range(
            creation.shape(scores)[1]
        )
        best = reductions.argmax(paths, 1, output_type=dtypes.int32)
        return indexing.where(is_live, now[1] + combine(paths, 1), scores), indexing.where(
            is_live, best, stays
        )

    steps = _swapped(inputs)
    return loops._scan(step, steps[0], (creation.range(1, creation.shape(steps)[0]), steps[1:]))


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    lengths = elementwise.to_int32(sequence_lengths)
    scores, _ = _forward(reductions.reduce_logsumexp, inputs, lengths, transition_params)
    return indexing.where_v2(lengths > 0, reductions.reduce_logsumexp(scores, 1), 0)


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Any, Any]:
    x, given = convert_to_tensor(inputs), transition_params
    transitions = get_variable("transitions", [x.shape[2]] * 2) if given is None else given
    return crf_sequence_score(x, tag_indices, sequence_lengths, transitions) - crf_log_norm(
        x, sequence_lengths, transitions
    ), transitions


def crf_decode(
    potentials: Any, transition_params: Any, sequence_length: Any
) -> tuple[Tensor, Tensor]:
    def step_back(tags: Tensor, pointers: Tensor) -> Any:
        return (indexing.gather(pointers, tags[:, None], batch_dims=1)[:, 0],) * 2

    lengths = elementwise.to_int32(sequence_length)
    scores, pointers = _forward(reductions.reduce_max, potentials, lengths, transition_params)
    last = reductions.argmax(scores, 1, output_type=dtypes.int32)
    tags = _swapped(
        arranging.concat([loops._scan(step_back, last, pointers, reverse=True)[1], last[None]], 0)
    )
    mask = creation.sequence_mask(
        elementwise.maximum(lengths, 1), creation.shape(tags)[1], dtypes.int32
    )
    return tags * mask, reductions.reduce_max(scores, 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[int], float]:
    """For one sequence, as NumPy arrays."""
    totals, pointers = score[0], []
    for now in score[1:]:
        paths = np.asarray(totals)[:, None] + transition_params
        totals = now + paths.max(0)
        pointers.append(paths.argmax(0))
    tags = [int(np.argmax(totals))]
    for each in reversed(pointers):
        tags.append(int(each[tags[-1]]))
    return tags[::-1], np.max(totals)
