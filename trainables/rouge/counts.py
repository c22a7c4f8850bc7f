"""Arithmetic on rows of match counts, for kernels. `Scores` names the columns."""

import numpy as np

from trainables.kernels import kernel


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
def f1_sum(counts: np.ndarray, row: int, kinds: int) -> float:
    """The sum of the first `kinds` of a row's F1 scores, each from 0 to 100."""
    total = 0.0
    for kind in range(kinds):
        fewer = int(kind == 1)  # a text has one bigram fewer than it has words
        grams = max(counts[row, 3] - fewer, 0) + max(counts[row, 4 + kind] - fewer, 0)
        total += 200 * counts[row, kind] / max(grams, 1)
    return total


@kernel
def _f_measure(kind: int, length: int, matches: int, reference_length: int) -> float:
    """Rounded as in rouge-score, so that references which tie are chosen between alike."""
    if not matches:
        return 0.0
    fewer = int(kind == 1)
    precision, recall = matches / (length - fewer), matches / (reference_length - fewer)
    return 2 * precision * recall / (precision + recall)
