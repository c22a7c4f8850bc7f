"""Choosing the probability at which a document goes to the lead, and what that choice is worth."""

import numpy as np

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
