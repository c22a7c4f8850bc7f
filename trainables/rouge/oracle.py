"""Summaries chosen with the reference in hand, by the example's objective."""

import functools
import math

import numpy as np

from trainables.length import MOST_PICKS, word_counts
from trainables.rouge.greedy import budget_search, greedy_search
from trainables.rouge.numbering import Numbered, packed
from trainables.rouge.objective import Terms
from trainables.rouge.scorer import reward_bounds, rewards
from trainables.rouge.subsets import SHORTLIST, all_subsets, best_subset, is_exhaustive

_SUBSETS_A_SENTENCE = 100  # that the oracle may try in a long document, so that its cost stays linear
_BERTSUM_TERMS = (1.0, 1.0, 0.0, 1.0)  # ROUGE-1 and ROUGE-2 F1


def oracle_is_exact(n: int, k: int) -> bool:
    """Whether the oracle tries every subset of k out of n sentences."""
    return is_exhaustive(n, k) and (n <= SHORTLIST or math.comb(n, min(k, n)) <= _SUBSETS_A_SENTENCE * n)


def oracle(example: Numbered, k: int) -> np.ndarray:
    """The min(k, n) sentences with the highest reward, ascending.

    Where `oracle_is_exact` is false, they are found greedily and then swapped one at a time for better ones.
    That summary may fall short of the best, but never of the lead.
    """
    if oracle_is_exact(len(example), k) or example.objective.words:  # the greedy search knows no budget
        return best_subset(len(example), k, functools.partial(reward_bounds, example))
    return _greedy(example, k, example.objective.terms(), fixed=True)


def free_oracle(example: Numbered, most: int = MOST_PICKS) -> np.ndarray:
    """The oracle at its own length: add the sentence that most raises the reward, until none does.

    Under recall, it is the best summary that `budget_search` finds within the word budget.
    """
    objective = example.objective
    if objective.words is None:
        return _greedy(example, most, objective.terms(), fixed=False)
    costs = word_counts(example.sentences)
    budget = min(objective.words, int(costs.sum()))
    chosen = budget_search(*packed(example), most, objective.terms(), costs, budget)
    return np.flatnonzero(chosen).astype(np.int16)


def greedy_oracle(example: Numbered, k: int) -> list[int]:
    """BertSum's labels: add the sentence that most raises ROUGE-1 + ROUGE-2, until none does.

    Another objective takes the place of that sum, and under recall its budget takes the place of `k`.
    """
    if example.objective.is_default:
        return _greedy(example, k, _BERTSUM_TERMS, fixed=False).tolist()
    return free_oracle(example, MOST_PICKS if example.objective.words else k).tolist()


def candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every k-sentence summary and its reward. Where they are too many: the oracle's, and its neighbours."""
    n = len(example)
    subsets = all_subsets(n, k) if is_exhaustive(n, k) else _neighbours(oracle(example, k), n)
    return subsets, rewards(example, subsets)


def ranked_candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, best first."""
    subsets, scores = candidates(example, k)
    order = np.argsort(-scores, kind="stable")
    return subsets[order], scores[order]


def _greedy(example: Numbered, k: int, terms: Terms, fixed: bool) -> np.ndarray:
    chosen = greedy_search(*packed(example), min(k, len(example)), terms, fixed)
    return np.flatnonzero(chosen).astype(np.int16)


def _neighbours(subset: np.ndarray, n: int) -> np.ndarray:
    """The subset itself, and every one that differs from it in one sentence."""
    others = np.setdiff1d(np.arange(n), subset)
    swapped = np.tile(subset, (len(subset), len(others), 1))
    for place in range(len(subset)):
        swapped[place, :, place] = others
    return np.vstack([subset, np.sort(swapped.reshape(-1, len(subset)), axis=1)])
