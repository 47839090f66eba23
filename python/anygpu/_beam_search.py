"""The beam search of connectionist temporal classification, on the host."""

from collections import defaultdict
from typing import Any

import numpy as np


def best_prefixes(logs: Any, width: int, blank: int) -> list[tuple[tuple[int, ...], float]]:
    """Prefix beam search.

    A prefix has one score for paths that end in a blank, and one for the rest.
    """
    beam: dict[tuple[int, ...], Any] = {(): np.array([0, -np.inf])}
    for frame in logs:
        grown: dict[tuple[int, ...], Any] = defaultdict(lambda: np.full(2, -np.inf))
        for prefix, (after_blank, after_label) in beam.items():
            total = np.logaddexp(after_blank, after_label)
            for label, score in enumerate(frame):
                is_repeat = prefix[-1:] == (label,)
                if label == blank:
                    ways = [(prefix, 0, total)]
                else:
                    ways = [((*prefix, label), 1, after_blank if is_repeat else total)]
                for longer, end, so_far in ways + [(prefix, 1, after_label)] * is_repeat:
                    grown[longer][end] = np.logaddexp(grown[longer][end], so_far + score)
        beam = dict(sorted(grown.items(), key=lambda item: -np.logaddexp(*item[1]))[:width])
    return [(prefix, np.logaddexp(*scores)) for prefix, scores in beam.items()]
