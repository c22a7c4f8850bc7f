"""The reward: ROUGE of any subsets of a document's sentences, equal to `rouge-score`'s.

Where a document has several references, each type of ROUGE takes its best, as `score_multi` does.
"""

from collections.abc import Sequence

import numpy as np

from trainables.kernels import kernel
from trainables.length import word_counts
from trainables.rouge.counts import weighted_sums
from trainables.rouge.numbering import Numbered, packed
from trainables.rouge.scores import COUNTS
from trainables.rouge.subset_counts import count_references, score_references, score_subsets
from trainables.rouge.tables import reference_tables

__all__ = ["match_counts", "reward_bounds", "rewards", "score_subsets", "sentence_rewards", "summary_counts"]

_REWARDS, _BEST, _COUNTS = range(3)  # what the kernel is asked for


def rewards(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """Each subset's score by the example's objective, from 0 to 1: by default, the mean of the three F1.

    Under recall, a subset that exceeds the word budget keeps only the share of its score that fits.

    Args:
        example: A document with its reference.
        subsets: [subsets, size] sentence indices, ascending along each row.
    """
    objective = example.objective
    if objective.is_default:
        return _score(*packed(example), np.ascontiguousarray(subsets, np.int16), _REWARDS)[0]
    scores = weighted_sums(_counts(example, np.asarray(subsets)), objective.terms()) / 300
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
    return _score(*packed(example), np.ascontiguousarray(subsets, np.int16), _BEST)[0]


def sentence_rewards(example: Numbered) -> np.ndarray:
    """The reward of each sentence on its own.

    Args:
        example: A document with its reference.
    """
    return rewards(example, np.arange(len(example))[:, None])


def match_counts(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    """The counts that `Scores` turns into precision, recall and F1.

    Args:
        example: A document with its reference.
        subsets: [subsets, size] sentence indices, ascending along each row.

    Returns:
        [subsets, 5]: matched words, bigrams and LCS words, the summary's length and the reference's.
        With several references there are the seven columns of `summary_counts`.
    """
    counts = _counts(example, subsets)
    return counts if example.alternatives else counts[:, :5].copy()


def summary_counts(example: Numbered, indices: Sequence[int] | np.ndarray) -> np.ndarray:
    """One summary's row of `Scores.counts`. The rows of any documents stack.

    Args:
        example: A document with its reference, or several.
        indices: The summary's sentences, ascending. There may be none.
    """
    return _counts(example, np.asarray(indices)[None])[0]


def _counts(example: Numbered, subsets: np.ndarray) -> np.ndarray:
    if subsets.shape[1] == 0:
        counts = np.zeros((len(subsets), COUNTS), np.int32)
        counts[:, 4:] = len(example.reference)
        return counts
    return _score(*packed(example), np.ascontiguousarray(subsets, np.int16), _COUNTS)[1]


@kernel
def _score(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    subsets: np.ndarray,
    wanted: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The rewards, or else the counts. Sentences after the last that is named are not looked at."""
    n = subsets.max() + 1 if subsets.size else len(lcs)
    if n > len(lcs) or (subsets.size and subsets.min() < 0):
        raise IndexError("a subset names a sentence that the document does not have")
    tables = reference_tables(words[: bounds[n]], bounds[: n + 1], references, ends, lcs[:n])
    out = np.empty(len(subsets))
    if wanted == _COUNTS:
        return out, count_references(tables, subsets)
    if wanted == _BEST and len(tables) == 1:
        score_subsets(tables[0], subsets, out, np.empty((0, 5), np.int32), True)
    else:
        score_references(tables, subsets, out)
    return out, np.empty((0, COUNTS), np.int32)
