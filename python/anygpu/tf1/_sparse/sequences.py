"""Connectionist temporal classification and the edit distance, whose labels are sparse."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _formulas
from anygpu._beam_search import best_prefixes
from anygpu._checks import check, check_indices
from anygpu._front_ends import one_of
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Name, Takes, apply, apply_on_host, on_the_host, typed
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import arranging, creation, elementwise, nn, segments
from anygpu.tf1._sparse import arranging as sparse
from anygpu.tf1._sparse.tensors import SparseTensor

_IMPOSSIBLE = -1e30


def _scores(inputs: Any) -> Tensor:
    return arranging.ensure_shape(typed("CTC", inputs, Takes.FLOATS), [None] * 3)


def _without_repeats(x: SparseTensor) -> SparseTensor:
    keys = arranging.stack([x.indices[:, 0], elementwise.to_int64(x.values)], 1)
    differs = elementwise.not_equal(
        keys, arranging.pad(keys, [[1, 0], [0, 0]], constant_values=-1)[:-1]
    )
    return sparse.sparse_retain(x, differs[:, 0] | differs[:, 1])


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """The last class is the blank."""

    def losses(
        scores: ag.Array, flat: ag.Array, counts: ag.Array, frames: ag.Array, width: int
    ) -> ag.Array:
        logs = ag.nn.log_softmax(scores.swapaxes(0, 1) if time_major else scores)
        blank, steps = logs.shape[-1] - 1, ag.arange(max(width, 1), device=logs.device)
        frames = check_indices(frames, logs.shape[1] + 1, "ctc_loss", noun="sequence_length")
        flat = ag.pad(check_indices(flat, blank, "ctc_loss", noun="label"), [(0, 1)])
        is_label = steps < counts[:, None]
        rows = flat[
            ag.where(is_label, (ag.cumsum(counts) - counts)[:, None] + steps, len(flat) - 1)
        ]
        repeats = ag.sum(is_label[:, 1:] & (rows[:, 1:] == rows[:, :-1]), 1)
        found = _formulas.ctc_loss(logs, rows, counts[:, None], frames[:, None], blank, _IMPOSSIBLE)
        fits = counts <= frames
        if not ignore_longer_outputs_than_inputs:
            found = check(found, fits, "ctc_loss: not enough time for a sequence's labels")
        return ag.where(fits & (frames > 0), ag.where(counts + repeats <= frames, found, ag.inf), 0)

    if not ctc_merge_repeated:
        raise NotImplementedError("ctc_loss: repeated outputs are always merged")
    x, scores = SparseTensor.from_value(labels), _scores(one_of(inputs=inputs, logits=logits))
    x, lengths = (
        _without_repeats(x) if preprocess_collapse_repeated else x,
        elementwise.to_int32(sequence_length),
    )
    counts = segments.unsorted_segment_sum(
        creation.ones_like(x.values, "int32"), x.indices[:, 0], creation.size(lengths)
    )
    operands = [scores, typed("ctc_loss", x.values, Takes.INTEGERS), counts, lengths]
    return apply(
        "CTCLoss", losses, operands, x.dense_shape[1], shape=[scores.shape[int(time_major)]]
    )


def _as_sparse(rows: Sequence[Sequence[int]]) -> list[Any]:
    indices = [(i, j) for i, row in enumerate(rows) for j in range(len(row))]
    parts = (
        indices,
        [each for row in rows for each in row],
        [len(rows), max(map(len, rows), default=0)],
    )
    return [
        np.array(x, np.int64).reshape(shape)
        for x, shape in zip(parts, [(-1, 2), -1, 2], strict=True)
    ]


def _merged(labels: Sequence[int], merges: bool) -> list[int]:
    return [each for each, _ in itertools.groupby(labels)] if merges else list(labels)


def _decoder(
    kind: str, decode: Any, inputs: list[Any], paths: int, **attributes: Any
) -> tuple[list[SparseTensor], Tensor]:
    """`decode` takes one sequence's frames, and returns pairs of labels and a score."""

    def decoded(scores: Any, lengths: Any) -> list[Any]:
        if lengths.shape != scores.shape[1:2] or lengths.max(initial=0) > len(scores):
            raise ValueError(f"{kind}: sequence_length {lengths} does not fit {scores.shape}")
        found = [decode(scores[:length, i]) for i, length in enumerate(lengths)]
        if any(len(each) < paths for each in found):
            raise ValueError(f"{kind}: the beam has fewer than top_paths sequences")
        parts = [_as_sparse([each[rank][0] for each in found]) for rank in range(paths)]
        totals = np.array([[score for _, score in each[:paths]] for each in found], scores.dtype)
        return [*(each[i] for i in range(3) for each in parts), totals.reshape(-1, paths)]

    types: list[tuple[dtypes.DType, Any]] = [
        (dtypes.int64, shape) for shape in ([None, 2], [None], [2]) for _ in range(paths)
    ]
    types.append((inputs[0].dtype, [inputs[0].shape[1], paths]))
    *parts, totals = on_the_host(kind, decoded, inputs, types, None, attributes).outputs
    return [SparseTensor(*parts[rank::paths]) for rank in range(paths)], totals


def ctc_greedy_decoder(inputs: Any, sequence_length: Any, merge_repeated: bool = True) -> Any:
    def decode(frames: Any) -> list[Any]:
        labels = _merged(frames.argmax(1), merge_repeated)
        return [([each for each in labels if each != frames.shape[1] - 1], -frames.max(1).sum())]

    given = [_scores(inputs), sequence_length]
    return _decoder("CTCGreedyDecoder", decode, given, 1, merge_repeated=merge_repeated)


def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> Any:
    def decode(logs: Any) -> list[Any]:
        best = best_prefixes(logs, beam_width, logs.shape[1] - 1)
        return [(_merged(labels, merge_repeated), score) for labels, score in best]

    given = [nn.log_softmax(_scores(inputs)), sequence_length]
    attributes = {
        "beam_width": beam_width,
        "top_paths": top_paths,
        "merge_repeated": merge_repeated,
    }
    return _decoder("CTCBeamSearchDecoder", decode, given, top_paths, **attributes)


def _levenshtein(first: Sequence[Any], second: Sequence[Any]) -> int:
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        diagonal, row[0] = row[0], i
        for j, b in enumerate(second, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (a != b))
    return row[-1]


def _sequences(indices: Any, values: Any) -> dict[tuple[int, ...], list[Any]]:
    pairs = zip(indices.tolist(), values.tolist(), strict=True)
    groups = itertools.groupby(sorted(pairs), lambda pair: tuple(pair[0][:-1]))
    return {place: [value for _, value in group] for place, group in groups}


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: Name = "edit_distance"
) -> Tensor:
    def distances(*parts: Any) -> Any:
        guesses, truths = _sequences(*parts[:2]), _sequences(*parts[3:5])
        result = np.zeros(np.maximum(parts[2], parts[5])[:-1])
        for place in guesses.keys() | truths.keys():
            distance = _levenshtein(guesses.get(place, []), right := truths.get(place, []))
            result[place] = (
                distance if not normalize else distance / len(right) if right else np.inf
            )
        return result

    pair = [SparseTensor.from_value(each) for each in (hypothesis, truth)]
    inputs, shape = (
        [*pair[0].fetches(), *pair[1].fetches()],
        pair[0].shape and [None] * (len(pair[0].shape) - 1),
    )
    return apply_on_host(
        "EditDistance",
        distances,
        inputs,
        dtypes.float32,
        shape,
        name,
        attributes={"normalize": normalize},
    )
