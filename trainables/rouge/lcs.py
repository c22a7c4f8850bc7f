"""Which reference words each sentence contributes to summary-level ROUGE-L."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def lcs_masks(
    words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, reference_bounds: np.ndarray
) -> np.ndarray:
    """[sentences, blocks] uint64: bit r is set if reference word r lies on an LCS with the sentence."""
    masks = np.zeros((len(bounds) - 1, (len(reference) + 63) // 64), np.uint64)
    if len(words) == 0 or len(reference) == 0:
        return masks
    kept = np.empty(len(words), np.int32)
    longest = np.diff(bounds).max()
    for r in range(len(reference_bounds) - 1):
        start = reference_bounds[r]
        target = reference[start : reference_bounds[r + 1]]
        in_target = np.zeros(max(words.max(), reference.max()) + 1, np.bool_)
        in_target[target] = True
        table = np.zeros((longest + 1, len(target) + 1), np.int32)
        for s in range(len(bounds) - 1):
            length = _squeeze(words[bounds[s] : bounds[s + 1]], in_target, kept)
            _mark(kept[:length], target, table, masks[s], start)
    return masks


@njit(cache=True, nogil=True)
def _squeeze(sentence: np.ndarray, in_target: np.ndarray, out: np.ndarray) -> int:
    """Shorten each run of unmatched words to one: they have equal rows, so the LCS and its ties stay."""
    length = 0
    for word in sentence:
        if in_target[word] or (length > 0 and in_target[out[length - 1]]):
            out[length] = word
            length += 1
    return length


@njit(cache=True, nogil=True)
def _mark(sentence: np.ndarray, target: np.ndarray, table: np.ndarray, mask: np.ndarray, start: int) -> None:
    for j in range(len(sentence)):
        for i in range(len(target)):
            longer = max(table[j, i + 1], table[j + 1, i])
            table[j + 1, i + 1] = table[j, i] + 1 if sentence[j] == target[i] else longer
    i, j = len(target), len(sentence)
    while i > 0 and j > 0:  # ties break as in rouge-score, since the union depends on them
        if sentence[j - 1] == target[i - 1]:
            i, j = i - 1, j - 1
            mask[(start + i) >> 6] |= np.uint64(1) << np.uint64((start + i) & 63)
        elif table[j - 1, i] > table[j, i - 1]:
            j -= 1
        else:
            i -= 1
