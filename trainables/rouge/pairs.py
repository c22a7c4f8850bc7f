"""ROUGE of any summaries, not only of a document's own sentences."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.lcs import lcs_masks
from trainables.rouge.numbering import number_words


@kernel
def pair_counts(hashes: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """[pairs, 5], as `match_counts` gives.

    `hashes` holds a summary, its reference, the next summary and so on; `sentences` is [pairs, 2].
    """
    stops = np.flatnonzero(hashes == 0) + 1
    counts = np.zeros((len(sentences), 5), np.int32)
    start = seen = 0
    for pair in range(len(sentences)):
        seen += sentences[pair, 0] + sentences[pair, 1]
        stop = stops[seen - 1] if seen else 0
        words, bounds, stems, reference, reference_bounds = number_words(
            hashes[start:stop], sentences[pair, 0]
        )
        masks = lcs_masks(words, bounds, reference, reference_bounds)
        _count(words, reference, masks, len(stems), counts[pair])
        start = stop
    return counts


@kernel
def _count(
    words: np.ndarray, reference: np.ndarray, masks: np.ndarray, distinct: int, out: np.ndarray
) -> None:
    held, wanted, on_lcs = (
        np.zeros(distinct, np.int32),
        np.zeros(distinct, np.int32),
        np.zeros(distinct, np.int32),
    )
    following, latest = np.full(len(words), -1), np.full(distinct, -1)  # a chain through each word's places
    for t in range(len(words)):
        held[words[t]] += 1
        if t + 1 < len(words):
            following[t], latest[words[t]] = latest[words[t]], t
    used = np.zeros(len(words), np.bool_)
    for r in range(len(reference)):
        union = np.uint64(0)
        for s in range(len(masks)):
            union |= masks[s, r >> 6]
        wanted[reference[r]] += 1
        on_lcs[reference[r]] += (union >> np.uint64(r & 63)) & np.uint64(1) != 0
        t = latest[reference[r]] if r + 1 < len(reference) else -1
        while t >= 0 and (used[t] or words[t + 1] != reference[r + 1]):
            t = following[t]
        if t >= 0:
            used[t] = True
            out[1] += 1
    for word in range(distinct):
        out[0] += min(held[word], wanted[word])
        out[2] += min(held[word], on_lcs[word])
    out[3], out[4] = len(words), len(reference)
