"""How much of a corpus's summaries the lead already holds (thesis, §3.1 and §4.1)."""

import numpy as np

from orchestrator.analysis.audit.records import ClassBalance, Histogram
from trainables.corpus.labels import Trimming, side, trim

THRESHOLD = 0.75
THRESHOLDS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
REMOVALS = (0.0, 0.2, 0.3, 0.5, 0.6)
_TRIMMINGS: tuple[Trimming, ...] = ("nearest", "balanced")
_BINS = 20


def late_share(proportion: np.ndarray) -> float:
    """The percentage of documents whose proportion score, lead / oracle, is below the usual threshold."""
    return 100 * float(side(proportion, THRESHOLD, "late").mean())


def histogram(proportion: np.ndarray) -> Histogram:
    """Of the documents that have a proportion score."""
    edges = np.arange(_BINS + 1) / _BINS
    documents, _ = np.histogram(proportion[~np.isnan(proportion)], edges)
    return {"edges": edges.tolist(), "documents": documents.tolist()}


def positions(picks: np.ndarray) -> list[float]:
    """The percentage of the picked sentences at each position. A pick of -1 is padding."""
    picks = picks[picks >= 0]
    return (100 * np.bincount(picks) / max(len(picks), 1)).tolist()


def class_balance(proportion: np.ndarray) -> list[ClassBalance]:
    """The early and late documents that a classifier would learn from, for each way of labelling them."""
    return [
        _balance(proportion, threshold, removal, trimming)
        for trimming in _TRIMMINGS
        for threshold in THRESHOLDS
        for removal in REMOVALS
    ]


def _balance(proportion: np.ndarray, threshold: float, removal: float, trimming: Trimming) -> ClassBalance:
    kept = proportion[trim(proportion, threshold, removal, trimming)]
    early, late = (int(side(kept, threshold, name).sum()) for name in ("early", "late"))
    return {"threshold": threshold, "removal": removal, "trimming": trimming, "early": early, "late": late}
