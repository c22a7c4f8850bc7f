"""Which reference words each sentence contributes to summary-level ROUGE-L.

The table of a longest common subsequence (LCS) has a row for each word of the sentence, and a column for each
word of a reference sentence. Along a row it rises by 0 or 1, so a row is a set of bits, and the next row
follows from it by one addition.
"""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.bits import bit, up_to_highest


@kernel
def lcs_masks(
    words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, reference_bounds: np.ndarray
) -> np.ndarray:
    """[sentences, blocks] uint64: bit r is set if reference word r lies on an LCS with the sentence."""
    masks = np.zeros((len(bounds) - 1, (len(reference) + 63) // 64), np.uint64)
    if len(words) == 0 or len(reference) == 0:
        return masks
    widest = (_longest(reference_bounds) + 63) // 64
    places = np.zeros((widest, max(words.max(), reference.max()) + 1), np.uint64)
    rises = np.empty((widest, _longest(bounds)), np.uint64)
    carries = np.empty(_longest(bounds), np.uint64)
    for r in range(len(reference_bounds) - 1):
        start, stop = reference_bounds[r], reference_bounds[r + 1]
        for i in range(stop - start):
            places[i >> 6, reference[start + i]] |= bit(i)
        _mark(words, bounds, places[: (stop - start + 63) // 64], rises, carries, start, masks)
        for i in range(stop - start):
            places[i >> 6, reference[start + i]] = 0
    return masks


@kernel
def _longest(bounds: np.ndarray) -> int:
    longest = 0
    for s in range(len(bounds) - 1):
        longest = max(longest, bounds[s + 1] - bounds[s])
    return longest


@kernel
def _mark(
    words: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    rises: np.ndarray,
    carries: np.ndarray,
    start: int,
    masks: np.ndarray,
) -> None:
    """Every sentence against the reference sentence that begins at `start`, and has its words at `places`."""
    shift = np.uint64(start & 63)
    for s in range(len(bounds) - 1):
        first, length = bounds[s], bounds[s + 1] - bounds[s]
        for block in range(len(places)):
            flat = ~np.uint64(0)  # the columns at which the row does not rise
            for j in range(length):
                equal = places[block, words[first + j]]
                carry = carries[j] if block else np.uint64(0)
                total = flat + (flat & equal)
                carries[j] = (total < flat) | (total + carry < total)
                flat = (total + carry) | (flat & ~equal)
                rises[block, j] = ~flat

        # Walk back as rouge-score does, since the union depends on how ties break: along a row to the next
        # equal word or rise, and from there to the row above.
        j = length - 1
        for block in range(len(places) - 1, -1, -1):
            ahead, marked = ~np.uint64(0), np.uint64(0)
            while j >= 0:
                equal = places[block, words[first + j]]
                ahead = up_to_highest((equal | rises[block, j]) & ahead)
                if not ahead:
                    break
                match = equal & (ahead ^ (ahead >> np.uint64(1)))
                marked |= match
                ahead ^= match
                j -= 1
            masks[s, (start >> 6) + block] |= marked << shift
            if shift and marked >> (np.uint64(64) - shift):
                masks[s, (start >> 6) + block + 1] |= marked >> (np.uint64(64) - shift)
