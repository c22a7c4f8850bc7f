"""The reward: ROUGE of any subsets of a document's sentences, equal to `rouge-score`'s."""

import numpy as np
from numba import njit

from trainables.rouge.numbering import Numbered
from trainables.rouge.tables import Tables, bit, build_tables, popcount


def rewards(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """The mean of ROUGE-1, -2 and -Lsum F1, in 0–1, for each row of ascending sentence indices."""
    return _score(example, subsets, counted=0)[0]


def match_counts(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """[subsets, 5]: matched words, bigrams and LCS words, the summary's length and the reference's."""
    if subsets.shape[1] == 0:
        return np.tile(np.array([0, 0, 0, 0, len(example.reference)], np.int32), (len(subsets), 1))
    return _score(example, subsets, counted=len(subsets))[1]


def sentence_rewards(example: Numbered) -> np.ndarray:
    return rewards(example, np.arange(len(example))[:, None])


def _score(example: Numbered, subsets: np.ndarray, counted: int) -> tuple[np.ndarray, np.ndarray]:
    subsets = np.ascontiguousarray(subsets, np.int16)
    return _score_document(example.words, example.bounds, example.reference, example.lcs, subsets, counted)


@njit(cache=True, nogil=True)
def _score_document(
    words: np.ndarray,
    bounds: np.ndarray,
    reference: np.ndarray,
    lcs: np.ndarray,
    subsets: np.ndarray,
    counted: int,
) -> tuple[np.ndarray, np.ndarray]:
    if subsets.size and (subsets.min() < 0 or subsets.max() >= len(lcs)):
        raise IndexError("a subset names a sentence that the document does not have")
    out, counts = np.empty(len(subsets)), np.empty((counted, 5), np.int32)
    score_subsets(build_tables(words, bounds, reference, lcs), subsets, out, counts)
    return out, counts


@njit(cache=True, nogil=True, error_model="numpy")
def score_subsets(tables: Tables, subsets: np.ndarray, out: np.ndarray, detail: np.ndarray) -> None:
    """Rows that differ only in their last sentence share the work on the others, their *stem*.

    This is one function because Numba counts references to every array at each call that it makes.
    """
    lengths, reference_length, shared_words, quota, first_bit, counts, bits = tables[:7]
    matches, match_bounds, joins, lcs, places, reused, reused_bounds = tables[7:]
    blocks, last = lcs.shape[1], subsets.shape[1] - 1
    left = np.empty_like(quota)  # per gram, the reference's occurrences that the stem has not matched
    free = np.empty(2 * blocks, np.uint64)  # the same, as bits
    union = np.empty(blocks, np.uint64)  # the stem's LCS words
    suspects = np.empty(2 * shared_words, np.int32)  # reused words: the stem's, then the last sentence's
    listed = np.full(shared_words, -1)  # the row at which each word joined the stem's suspects
    stem_row = stem_words = stem_bigrams = stem_length = stem_suspects = tail = -1

    for row in range(len(subsets)):
        same_stem = row > 0
        for column in range(last):
            same_stem &= subsets[row, column] == subsets[stem_row, column]
        if not same_stem:
            stem_row, stem_words, stem_bigrams, stem_length, stem_suspects, tail = row, 0, 0, 0, 0, -1
            for gram in range(len(quota)):
                left[gram] = quota[gram]
            for block in range(blocks):
                free[block] = free[blocks + block] = ~np.uint64(0)
                union[block] = 0
            for column in range(last):
                s = subsets[row, column]
                for m in range(match_bounds[s] - (tail >= 0), match_bounds[s + 1]):
                    gram = matches[m] if m >= match_bounds[s] else joins[tail, s]
                    if gram >= 0 and left[gram] > 0:
                        left[gram] -= 1
                        position = first_bit[gram] + left[gram]
                        free[position >> 6] &= ~bit(position)
                        stem_words += gram < shared_words
                        stem_bigrams += gram >= shared_words
                for block in range(blocks):
                    union[block] |= lcs[s, block]
                for m in range(reused_bounds[s], reused_bounds[s + 1]):
                    if listed[reused[m]] != row:
                        listed[reused[m]] = row
                        suspects[stem_suspects] = reused[m]
                        stem_suspects += 1
                stem_length += lengths[s]
                tail = s if lengths[s] else tail

        s = subsets[row, last]
        words, bigrams, common, length = stem_words, stem_bigrams, 0, stem_length + lengths[s]
        for block in range(blocks):
            words += popcount(bits[s, block] & free[block])
            bigrams += popcount(bits[s, blocks + block] & free[blocks + block])
            common += popcount(lcs[s, block] | union[block])
        if tail >= 0 and joins[tail, s] >= 0:
            bigrams += left[joins[tail, s]] > counts[s, joins[tail, s]]

        all_suspects = stem_suspects
        for m in range(reused_bounds[s], reused_bounds[s + 1]):
            suspects[all_suspects] = reused[m]
            all_suspects += listed[reused[m]] != stem_row
        for m in range(all_suspects):  # ROUGE-L counts a word no more often than the summary holds it
            gram = suspects[m]
            excess = left[gram] - quota[gram] - counts[s, gram]
            for block in range(blocks):
                excess += popcount((lcs[s, block] | union[block]) & places[gram, block])
            common -= max(excess, 0)

        total = length + reference_length  # F1 = 2 · matches / (summary's grams + reference's grams)
        out[row] = (2 / 3) * ((words + common) / max(total, 1) + bigrams / max(total - 2, 1))
        if row < len(detail):
            detail[row, 0], detail[row, 1], detail[row, 2] = words, bigrams, common
            detail[row, 3], detail[row, 4] = length, reference_length
