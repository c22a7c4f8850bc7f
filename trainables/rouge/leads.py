"""ROUGE of a document's first sentences, for every length at once."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.numbering import Numbered, packed
from trainables.rouge.scores import COUNTS
from trainables.rouge.subset_counts import count_references
from trainables.rouge.tables import reference_tables


def lead_counts(example: Numbered, lengths: np.ndarray) -> np.ndarray:
    """[lengths, COUNTS]: `summary_counts` of Lead-k for each k ≥ 1. A k past the end takes every sentence."""
    return _lead_counts(*packed(example), np.minimum(lengths, len(example), dtype=np.int64))


@kernel
def _lead_counts(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    n = lengths.max() if len(lengths) else 0
    tables = reference_tables(words[: bounds[n]], bounds[: n + 1], references, ends, lcs[:n])
    counts, lead = np.empty((len(lengths), COUNTS), np.int32), np.arange(n).astype(np.int16)
    for row, k in enumerate(lengths):
        if row and k == lengths[row - 1]:
            source = counts[row - 1]
        else:
            source = count_references(tables, lead[:k].reshape(1, k))[0]
        for column in range(COUNTS):
            counts[row, column] = source[column]
    return counts
