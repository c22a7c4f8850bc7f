"""Arithmetic on rows of match counts, for kernels. `Scores` names the columns."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.objective import Terms


@kernel
def keep_best(best: np.ndarray, counts: np.ndarray, first: bool) -> None:
    """Take into `best` each type of ROUGE for which one more reference, with these `counts`, scores higher.

    Args:
        best: [summaries, COUNTS], against the references so far.
        counts: [summaries, 5], against the next.
        first: Whether there was none so far.
    """
    for row in range(len(best)):
        length = best[row, 3] = counts[row, 3]
        for kind in range(3):
            new, old = (counts[row, kind], counts[row, 4]), (best[row, kind], best[row, 4 + kind])
            if first or _f_measure(kind, length, *new) > _f_measure(kind, length, *old):
                best[row, kind], best[row, 4 + kind] = new


@kernel(inline="always")
def weighted_sum(counts: np.ndarray, row: int, terms: Terms) -> float:
    """The weighted sum of a row's three scores, each from 0 to 100. See `Objective.terms`."""
    total, own = 0.0, terms[3]
    for kind in range(3):
        fewer = int(kind == 1)  # a text has one bigram fewer than it has words
        grams = own * max(counts[row, 3] - fewer, 0) + max(counts[row, 4 + kind] - fewer, 0)
        total += terms[kind] * (100 * (1 + own) * counts[row, kind] / max(grams, 1))
    return total


@kernel
def weighted_sums(counts: np.ndarray, terms: Terms) -> np.ndarray:
    """The `weighted_sum` of every row."""
    sums = np.empty(len(counts))
    for row in range(len(counts)):
        sums[row] = weighted_sum(counts, row, terms)
    return sums


@kernel
def _f_measure(kind: int, length: int, matches: int, reference_length: int) -> float:
    """Rounded as in rouge-score, so that references which tie are chosen between alike."""
    if not matches:
        return 0.0
    fewer = int(kind == 1)
    precision, recall = matches / (length - fewer), matches / (reference_length - fewer)
    return 2 * precision * recall / (precision + recall)
