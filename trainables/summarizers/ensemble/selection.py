"""Greedy ensemble selection (Caruana et al., 2004), and its score by cross-fitting.

A validation split is small, and the trials are much alike, so most differences between them are chance.
A step is therefore taken only when its gain is clear.
"""

from collections.abc import Callable, Sequence

import numpy as np

from trainables.rouge.paired import is_clear_gain

FOLDS = 5
_MOST_STEPS = 10
Weights = tuple[int, ...]  # how many times each candidate has been taken
Scorer = Callable[[Weights], np.ndarray]  # each document's score; it should cache


def select(
    score: Scorer, candidates: int, rows: np.ndarray, has_time: Callable[[], bool] = lambda: True
) -> Weights:
    """Begin with the best candidate and its peers, then add any candidate again while that clearly pays.

    Args:
        score: Of an ensemble, on every document.
        candidates: How many there are.
        rows: The mask of the documents to choose on.
        has_time: Whether to go on adding.
    """

    def own(weights: Weights) -> np.ndarray:
        return score(weights)[rows]

    alone = [_with((0,) * candidates, candidate) for candidate in range(candidates)]
    best = max(alone, key=lambda weights: own(weights).sum())
    chosen = tuple(int(not is_clear_gain(own(best) - own(weights))) for weights in alone)
    if is_clear_gain(own(best) - own(chosen)):
        chosen = best
    for _ in range(_MOST_STEPS):
        options = [_with(chosen, candidate) for candidate in range(candidates)]
        scores = {option: own(option) for option in options if has_time()}
        grown = max(scores, key=lambda option: scores[option].sum(), default=chosen)
        if not is_clear_gain(own(grown) - own(chosen)):
            break
        chosen = grown
    return chosen


def cross_fit(
    score: Scorer, candidates: int, documents: int, has_time: Callable[[], bool] = lambda: True
) -> list[Weights]:
    """For each document, the ensemble that was chosen without its fold."""
    folds = np.arange(documents) % FOLDS
    chosen = [select(score, candidates, folds != fold, has_time) for fold in range(min(FOLDS, documents))]
    return [chosen[fold] for fold in folds]


def taken(weights: Sequence[int]) -> list[int]:
    """The candidates that are members."""
    return [candidate for candidate, weight in enumerate(weights) if weight]


def _with(weights: Weights, candidate: int) -> Weights:
    return (*weights[:candidate], weights[candidate] + 1, *weights[candidate + 1 :])
