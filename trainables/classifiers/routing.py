"""Which documents the lead will do for: the labels that classifiers learn, and the routing that they drive.

A document is *early* if its proportion score is at least a threshold T, and otherwise *late* (thesis, §4.1).
It is routed to the lead if the classifier's probability is at least a *cutoff*, chosen on validation.
"""

from typing import Literal

import numpy as np

_FOLDS = 5
_QUANTILES = np.linspace(0, 1, 41)  # of the probabilities, at which cutoffs are tried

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


def to_lead(probability: np.ndarray, cutoff: float | np.ndarray) -> np.ndarray:
    """A mask of the documents that go to the lead. A cutoff of 1 sends none, whatever their probability."""
    return (probability.astype(np.float64) >= cutoff) & (np.asarray(cutoff) < 1)


def best_cutoff(probability: np.ndarray, gain: np.ndarray) -> float:
    """The cutoff that gives the highest total score. Of equal ones, the nearest to 0.5 wins.

    Args:
        probability: The classifier's, for each document.
        gain: The lead's score less the specialist's, for each document.
    """
    cutoffs = np.unique([0.0, 0.5, 1.0, *np.quantile(probability, _QUANTILES[1:-1])])
    cutoffs = cutoffs[np.argsort(np.abs(cutoffs - 0.5), kind="stable")]
    return float(cutoffs[np.argmax(to_lead(probability, cutoffs[:, None]) @ gain)])


def cross_fitted_routes(probability: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Route each fold by the cutoff that is best on the others, so that no document chooses its own."""
    routes, fold = to_lead(probability, 0.5), np.arange(len(gain)) % _FOLDS
    for held_out in (fold == f for f in range(_FOLDS) if len(gain) > 1):
        cutoff = best_cutoff(probability[~held_out], gain[~held_out])
        routes[held_out] = to_lead(probability[held_out], cutoff)
    return routes
