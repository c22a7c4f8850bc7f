"""Early and late documents: the two sides of a threshold T on the proportion score (thesis, §4.1)."""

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
