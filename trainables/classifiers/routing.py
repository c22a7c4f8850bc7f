"""JOINED: Early and late documents: the two sides of a threshold T on the proportion score (thesis, §4.1).

Choosing the probability at which a document goes to the lead, and what that choice is worth.
"""

from typing import Literal

import numpy as np

Trimming = Literal["nearest", "balanced"]


def side(proportion: np.ndarray, threshold: float, name: str) -> np.ndarray:
    """A mask of the `early` or the `late` documents. One with no proportion score is neither."""
    return proportion >= threshold if name == "early" else proportion < threshold


def trim(proportion: np.ndarray, threshold: float, removal: float, how: Trimming = "nearest") -> np.ndarray:
    """A mask of D_x: the documents with a proportion score, less the share `removal` of them around T.

    `nearest` drops those closest to T. `balanced` drops each class's closest, the larger class's first.
    """
    keep = ~np.isnan(proportion)
    by_distance = np.flatnonzero(keep)[np.argsort(np.abs(proportion[keep] - threshold), kind="stable")]
    dropped = round(removal * len(by_distance))
    if how == "balanced":
        early = proportion[by_distance] >= threshold
        left_in_class = np.where(early, early[::-1].cumsum()[::-1], (~early)[::-1].cumsum()[::-1])
        by_distance = by_distance[np.argsort(-left_in_class, kind="stable")]
    keep[by_distance[:dropped]] = False
    return keep


def extractive_index(oracle_picks: np.ndarray, sentence_counts: np.ndarray) -> np.ndarray:
    """How far down the document its best sentences lie, from 0 to 1 (equation 3.6)."""
    picked = oracle_picks >= 0
    return (oracle_picks * picked).sum(axis=1) / (np.maximum(picked.sum(axis=1), 1) * sentence_counts)


_FOLDS = 5
_QUANTILES = np.linspace(0, 1, 41)


def best_cutoff(probability: np.ndarray, gain: np.ndarray) -> float:
    """`gain` is the lead's score less the specialist's. Of equal cutoffs, the one nearest 0.5 wins."""
    cutoffs = np.unique([0.0, 0.5, 1.0, *np.quantile(probability, _QUANTILES[1:-1])])
    cutoffs = cutoffs[np.argsort(np.abs(cutoffs - 0.5), kind="stable")]
    return float(cutoffs[np.argmax(to_lead(probability, cutoffs[:, None]) @ gain)])


def to_lead(probability: np.ndarray, cutoff: float | np.ndarray) -> np.ndarray:
    """A cutoff of 1 sends nothing to the lead, however sure the classifier is."""
    return (probability.astype(np.float64) >= cutoff) & (np.asarray(cutoff) < 1)


def cross_fitted_routes(probability: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Route each fold by the cutoff that is best on the others, so that no document chooses its own."""
    routes, fold = to_lead(probability, 0.5), np.arange(len(gain)) % _FOLDS
    for held_out in (fold == f for f in range(_FOLDS) if len(gain) > 1):
        routes[held_out] = to_lead(
            probability[held_out], best_cutoff(probability[~held_out], gain[~held_out])
        )
    return routes
