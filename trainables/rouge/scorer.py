"""The reward: ROUGE of any subsets of a document's sentences, equal to `rouge-score`'s.

Where a document has several references, each type of ROUGE takes its best, as `score_multi` does.
"""

from collections.abc import Sequence

import numpy as np

from trainables.kernels import kernel
from trainables.length import word_counts
from trainables.rouge.numbering import Numbered, Packed, packed
from trainables.rouge.scores import COUNTS
from trainables.rouge.tables import (
    Tables,
    bit,
    keep_best,
    popcount,
    reference_tables,
    weighted_sum,
    weighted_sums,
)

_REWARDS, _BEST, _COUNTS = range(3)  # what `_score` is asked for. One kernel compiles sooner than three.


def rewards(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """Each subset's score by the example's objective, from 0 to 1: by default, the mean of the three F1.

    Under recall, a subset that exceeds the word budget keeps only the share of its score that fits.

    Args:
        example: A document with its reference.
        subsets: [subsets, size] sentence indices, ascending along each row.
    """
    objective = example.objective
    if objective.is_default:
        return _score(packed(example), np.ascontiguousarray(subsets, np.int16), _REWARDS)[0]
    scores = weighted_sums(match_counts(example, np.asarray(subsets)), objective.terms()) / 300
    if objective.words is None:
        return scores
    spent = word_counts(example.sentences)[np.asarray(subsets, np.int64)].sum(axis=1)
    return scores * (objective.words / np.maximum(spent, objective.words))


def reward_bounds(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """A faster `rewards`, for finding the best subset. The others may be overstated, but stay below it.

    Args:
        example: A document with its reference.
        subsets: [subsets, size] sentence indices, ascending along each row.
    """
    if not example.objective.is_default:
        return rewards(example, subsets)
    return _score(packed(example), np.ascontiguousarray(subsets, np.int16), _BEST)[0]


def sentence_rewards(example: Numbered) -> np.ndarray:
    """The reward of each sentence on its own.

    Args:
        example: A document with its reference.
    """
    return rewards(example, np.arange(len(example))[:, None])


def summary_reward(example: Numbered, indices: np.ndarray) -> float:
    """The reward of one summary.

    Args:
        example: A document with its reference.
        indices: The summary's sentences, ascending. There may be none.
    """
    return float(rewards(example, indices[None])[0]) if len(indices) else 0.0


def match_counts(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """[subsets, COUNTS]: the counts that `Scores` turns into precision, recall and F1.

    Args:
        example: A document with its reference.
        subsets: [subsets, size] sentence indices, ascending along each row.
    """
    if subsets.shape[1] == 0:
        counts = np.zeros((len(subsets), COUNTS), np.int32)
        counts[:, 4:] = len(example.reference)
        return counts
    return _score(packed(example), np.ascontiguousarray(subsets, np.int16), _COUNTS)[1]


def summary_counts(example: Numbered, indices: Sequence[int] | np.ndarray) -> np.ndarray:
    """One summary's row of `Scores.counts`. The rows of any documents stack.

    Args:
        example: A document with its reference, or several.
        indices: The summary's sentences, ascending. There may be none.
    """
    return match_counts(example, np.asarray(indices)[None])[0]


def lead_counts(example: Numbered, lengths: np.ndarray) -> np.ndarray:
    """[lengths, COUNTS]: the `summary_counts` of Lead-k, for several k at once.

    Args:
        example: A document with its reference.
        lengths: Each k, at least 1. One past the end of the document takes every sentence.
    """
    return _lead_counts(packed(example), np.minimum(lengths, len(example), dtype=np.int64))


@kernel
def _score(document: Packed, subsets: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The rewards, or else the counts. Sentences after the last that is named are not looked at."""
    words, bounds, references, ends, lcs = document
    n = subsets.max() + 1 if subsets.size else len(lcs)
    if n > len(lcs) or (subsets.size and subsets.min() < 0):
        raise IndexError("a subset names a sentence that the document does not have")
    tables = reference_tables((words[: bounds[n]], bounds[: n + 1], references, ends, lcs[:n]))
    out = np.empty(len(subsets))
    if wanted == _COUNTS:
        return out, _count_references(tables, subsets)
    if wanted == _BEST and len(tables) == 1:
        _score_subsets(tables[0], subsets, out, np.empty((0, 5), np.int32), True)
    else:
        score_references(tables, subsets, out)
    return out, np.empty((0, COUNTS), np.int32)


@kernel
def _lead_counts(document: Packed, lengths: np.ndarray) -> np.ndarray:
    words, bounds, references, ends, lcs = document
    n = lengths.max() if len(lengths) else 0
    tables = reference_tables((words[: bounds[n]], bounds[: n + 1], references, ends, lcs[:n]))
    counts, lead = np.empty((len(lengths), COUNTS), np.int32), np.arange(n).astype(np.int16)
    for row, k in enumerate(lengths):
        if row and k == lengths[row - 1]:
            source = counts[row - 1]
        else:
            source = _count_references(tables, lead[:k].reshape(1, k))[0]
        for column in range(COUNTS):
            counts[row, column] = source[column]
    return counts


@kernel
def score_references(tables: list[Tables], subsets: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the reward of each int16 row of ascending indices. See `reference_tables`."""
    if len(tables) == 1:
        _score_subsets(tables[0], subsets, out, np.empty((0, 5), np.int32), False)
        return
    counts = _count_references(tables, subsets)
    for row in range(len(subsets)):
        out[row] = weighted_sum(counts, row, (1.0, 1.0, 1.0, 1.0)) / 300


@kernel
def _count_references(tables: list[Tables], subsets: np.ndarray) -> np.ndarray:
    """[subsets, COUNTS], against the best reference for each type of ROUGE."""
    best, counts = np.empty((len(subsets), COUNTS), np.int32), np.empty((len(subsets), 5), np.int32)
    rewards = np.empty(len(subsets))
    for r in range(len(tables)):
        _score_subsets(tables[r], subsets, rewards, counts, False)
        keep_best(best, counts, r == 0)
    return best


@kernel(error_model="numpy")
def _score_subsets(
    tables: Tables, subsets: np.ndarray, out: np.ndarray, detail: np.ndarray, best_only: bool
) -> None:
    """Score subsets against one reference: rewards into `out`, and counts into `detail` if it has rows.

    Consecutive rows that differ only in their last sentence share the work on the others, their *prefix*.
    With `best_only`, a row that cannot be the best gets an upper bound, which is still below the best.
    This is one function because Numba counts references to every array at each call that it makes.
    """
    lengths, reference_length, shared_words, quota, first_bit, owned, bits = tables[:7]
    matches, match_bounds, edges, bigram_gram, lcs, places, reused, reused_bounds = tables[7:]
    blocks, last = lcs.shape[1], subsets.shape[1] - 1
    left = np.empty_like(quota)  # per gram, the reference's occurrences that the prefix leaves
    free = np.empty(2 * blocks, np.uint64)  # the same, as bits
    union = np.empty(blocks, np.uint64)  # the prefix's LCS words
    suspects = np.empty(2 * shared_words, np.int32)  # reused words: the prefix's, then the last sentence's
    listed = np.full(shared_words, -1)  # the row at which each word joined the prefix's suspects
    prefix_row = prefix_words = prefix_bigrams = prefix_length = prefix_suspects = tail = -1
    best = 0.0

    for row in range(len(subsets)):
        same_prefix = row > 0
        for column in range(last):
            same_prefix &= subsets[row, column] == subsets[prefix_row, column]
        if not same_prefix:
            prefix_row, prefix_words, prefix_bigrams, prefix_length, prefix_suspects, tail = (
                row,
                0,
                0,
                0,
                0,
                -1,
            )
            for gram in range(len(quota)):
                left[gram] = quota[gram]
            for block in range(blocks):
                free[block] = free[blocks + block] = ~np.uint64(0)
                union[block] = 0
            for column in range(last):
                s = subsets[row, column]
                for m in range(match_bounds[s] - (tail >= 0), match_bounds[s + 1]):
                    gram = matches[m] if m >= match_bounds[s] else bigram_gram[edges[tail, 1], edges[s, 0]]
                    if gram >= 0 and left[gram] > 0:
                        left[gram] -= 1
                        position = first_bit[gram] + left[gram]
                        free[position >> 6] &= ~bit(position)
                        prefix_words += gram < shared_words
                        prefix_bigrams += gram >= shared_words
                for block in range(blocks):
                    union[block] |= lcs[s, block]
                for m in range(reused_bounds[s], reused_bounds[s + 1]):
                    if listed[reused[m]] != row:
                        listed[reused[m]] = row
                        suspects[prefix_suspects] = reused[m]
                        prefix_suspects += 1
                prefix_length += lengths[s]
                tail = s if lengths[s] else tail

        s = subsets[row, last]
        words, bigrams, common, length = prefix_words, prefix_bigrams, 0, prefix_length + lengths[s]
        for block in range(blocks):
            words += popcount(bits[s, block] & free[block])
            bigrams += popcount(bits[s, blocks + block] & free[blocks + block])
            common += popcount(lcs[s, block] | union[block])
        join = bigram_gram[edges[tail, 1], edges[s, 0]]
        if join >= 0 and left[join] > 0:  # it counts unless the sentence itself uses up what is left
            position = first_bit[join] + left[join] - 1
            bigrams += (bits[s, position >> 6] & bit(position)) == 0

        total = length + reference_length
        if best_only:
            out[row] = _reward(words + common, bigrams, total)
            if out[row] < best - 1e-9:
                continue

        all_suspects = prefix_suspects
        for m in range(reused_bounds[s], reused_bounds[s + 1]):
            suspects[all_suspects] = reused[m]
            all_suspects += listed[reused[m]] != prefix_row
        for m in range(all_suspects):  # ROUGE-L counts a word no more often than the summary holds it
            gram = suspects[m]
            excess = left[gram] - quota[gram]
            for block in range(blocks):
                excess += popcount((lcs[s, block] | union[block]) & places[gram, block])
                excess -= popcount(bits[s, block] & owned[gram, block])
            common -= max(excess, 0)

        out[row] = _reward(words + common, bigrams, total)
        best = max(best, out[row])
        if row < len(detail):
            detail[row, 0], detail[row, 1], detail[row, 2] = words, bigrams, common
            detail[row, 3], detail[row, 4] = length, reference_length


@kernel(inline="always")
def _reward(words: int, bigrams: int, total: int) -> float:
    """F1 = 2 · matches / (summary's grams + reference's grams). `words` are ROUGE-1's and ROUGE-L's."""
    return (2 / 3) * (words / max(total, 1) + bigrams / max(total - 2, 1))
