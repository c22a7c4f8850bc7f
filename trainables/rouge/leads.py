"""ROUGE of a document's first sentences, for every length at once."""

import numpy as np
from numba import njit

from trainables.rouge.numbering import Numbered
from trainables.rouge.scorer import score_subsets
from trainables.rouge.tables import build_tables


def lead_counts(example: Numbered, lengths: np.ndarray) -> np.ndarray:
    """[lengths, 5]: `match_counts` of Lead-k for each k. A k beyond the end takes the whole document."""
    return _lead_counts(example.words, example.bounds, example.reference, example.lcs, lengths)


@njit(cache=True, nogil=True)
def _lead_counts(
    words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, lcs: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    tables = build_tables(words, bounds, reference, lcs)
    counts, reward = np.empty((len(lengths), 5), np.int32), np.empty(1)
    for row, k in enumerate(lengths):
        lead = np.arange(min(k, len(lcs))).astype(np.int16).reshape(1, -1)
        score_subsets(tables, lead, reward, counts[row : row + 1])
    return counts
