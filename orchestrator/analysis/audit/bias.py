"""How much of a corpus's summaries the lead already holds (thesis, §3.1 and §4.1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.corpus.document import SPLITS
from trainables.corpus.labels import Trimming, side, trim
from trainables.corpus.store import UNSPLIT, Corpus, Split
from trainables.rouge.leads import lead_counts
from trainables.rouge.scores import Scores

THRESHOLD = 0.75
THRESHOLDS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
REMOVALS = (0.0, 0.2, 0.3, 0.5, 0.6)
_TRIMMINGS: tuple[Trimming, ...] = ("nearest", "balanced")
_LONGEST_LEAD = 10
_CHOICE_DOCUMENTS = 10_000
_BINS = 20


def lead_bias(corpus: Corpus, parts: Sequence[Split]) -> dict[str, Any]:
    lengths = np.arange(1, max(_LONGEST_LEAD, corpus.sentences) + 1)
    proportion = np.concatenate([part.proportion for part in parts])
    defined = proportion[~np.isnan(proportion)]
    edges = np.arange(_BINS + 1) / _BINS
    return {
        "late_share": 100 * float(side(proportion, THRESHOLD, "late").mean()),
        "no_proportion": len(proportion) - len(defined),
        "lead_k": {str(k): s.summary() for k, s in zip(lengths, _leads(parts, lengths), strict=True)},
        "best_k": _best_k(corpus, lengths),
        "proportion_histogram": {
            "edges": edges.tolist(),
            "documents": np.histogram(defined, edges)[0].tolist(),
        },
        "oracle_positions": _positions(parts),
        "class_balance": [
            _balance(proportion, threshold, removal, trimming)
            for trimming in _TRIMMINGS
            for threshold in THRESHOLDS
            for removal in REMOVALS
        ],
    }


def _leads(parts: Sequence[Split], lengths: np.ndarray) -> list[Scores]:
    counts = np.stack([lead_counts(part[i], lengths) for part in parts for i in range(len(part))], axis=1)
    return [Scores(of_length) for of_length in counts]


def _best_k(corpus: Corpus, lengths: np.ndarray) -> dict[str, Any] | None:
    """Chosen on documents that no study of this corpus tests on; None where there are none."""
    pool = corpus.parts.get("train") or (corpus.parts.get(UNSPLIT) if len(corpus.parts) == 1 else None)
    if "validation" in corpus.parts and len(corpus.parts) > 1:
        name = "validation"
    elif (pool or corpus.parts.get("validation", {})).get("documents", 0) >= len(SPLITS):
        name = "train"
    else:
        return None
    means = [lead.mean.mean() for lead in _leads([corpus.split(name).sample(_CHOICE_DOCUMENTS)], lengths)]
    return {"k": int(lengths[np.argmax(means)]), "chosen_on": name}


def _positions(parts: Sequence[Split]) -> list[float]:
    """The percentage of the oracle's sentences at each position."""
    picks = np.concatenate([part.oracle.picks for part in parts if part.oracle.picks is not None])
    picks = picks[picks >= 0]
    return (100 * np.bincount(picks) / len(picks)).tolist()


def _balance(proportion: np.ndarray, threshold: float, removal: float, trimming: Trimming) -> dict[str, Any]:
    kept = proportion[trim(proportion, threshold, removal, trimming)]
    sizes = {name: int(side(kept, threshold, name).sum()) for name in ("early", "late")}
    return {"threshold": threshold, "removal": removal, "trimming": trimming, **sizes}
