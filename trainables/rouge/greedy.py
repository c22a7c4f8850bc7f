"""Greedy searches for the best summary. A step costs one pass over the document."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.additions import count_additions
from trainables.rouge.counts import keep_best, weighted_sums
from trainables.rouge.objective import Terms
from trainables.rouge.scores import COUNTS
from trainables.rouge.tables import Tables, reference_tables

_ROUNDS = 8  # of swaps, at most; two or three are usual
_TIE = 1e-9


@kernel
def greedy_search(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    k: int,
    terms: Terms,
    fixed: bool,
) -> np.ndarray:
    """A mask of the sentences found. The first arguments are what `packed` gives, and k is at most n.

    The score is the `weighted_sum` with these `terms`. If the length is `fixed`, the search takes k
    sentences and improves them by swaps. Otherwise it stops at k, or sooner if no sentence raises the score.
    """
    tables = reference_tables(words, bounds, references, ends, lcs)
    chosen, score = np.zeros(len(lcs), np.bool_), 0.0
    for _ in range(k):
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised <= score and not fixed:
            break
        chosen[sentence], score = True, raised
    if not fixed:
        return chosen
    score = _swap(tables, chosen, score, terms)
    lead = np.zeros(len(lcs), np.bool_)
    lead[:k] = True
    lead_score = _scores(tables, lead, terms)[0]
    if lead_score < score:
        return chosen
    _swap(tables, lead, lead_score, terms)
    return lead


@kernel
def budget_search(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    most: int,
    terms: Terms,
    costs: np.ndarray,
    budget: int,
) -> np.ndarray:
    """A mask of at most `most` sentences whose `costs` fit the budget.

    It is the better of two greedy searches: by what a sentence adds for each word, and by what it adds.
    """
    tables = reference_tables(words, bounds, references, ends, lcs)
    best, highest = np.zeros(len(lcs), np.bool_), 0.0
    for per_word in (True, False):
        chosen, score, room = np.zeros(len(lcs), np.bool_), 0.0, budget
        for _ in range(most):
            scores, sentence, best_merit = _scores(tables, chosen, terms), -1, _TIE
            for s in range(len(chosen)):
                merit = (scores[s] - score) / (max(costs[s], 1) if per_word else 1)
                if merit > best_merit and costs[s] <= room:
                    sentence, best_merit = s, merit
            if sentence < 0:
                break
            chosen[sentence], score, room = True, scores[sentence], room - costs[sentence]
        if score > highest:
            best, highest = chosen, score
    return best


@kernel
def _swap(tables: list[Tables], chosen: np.ndarray, score: float, terms: Terms) -> float:
    """Give each place in turn to the sentence that is best there, until none changes hands."""
    places, settled = np.flatnonzero(chosen), 0
    for step in range(_ROUNDS * len(places)):
        place = step % len(places)
        chosen[places[place]] = False
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised > score + _TIE:
            places[place], score, settled = sentence, raised, 0
        chosen[places[place]] = True
        settled += 1
        if settled == len(places):
            break
    return score


@kernel
def _best_addition(tables: list[Tables], chosen: np.ndarray, terms: Terms) -> tuple[int, float]:
    """The sentence to add, the first of equals, and the score with it."""
    best, highest = -1, -1.0
    for s, score in enumerate(_scores(tables, chosen, terms)):
        if score > highest and not chosen[s]:
            best, highest = s, score
    return best, highest


@kernel
def _scores(tables: list[Tables], chosen: np.ndarray, terms: Terms) -> np.ndarray:
    """[sentences] the score of the chosen sentences together with each one."""
    best, counts = np.empty((len(chosen), COUNTS), np.int32), np.empty((len(chosen), 5), np.int32)
    for r in range(len(tables)):
        count_additions(tables[r], chosen, counts)
        keep_best(best, counts, r == 0)
    return weighted_sums(best, terms)
