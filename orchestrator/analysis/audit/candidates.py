"""How alike a document's best summaries are (Saravanan et al., section 2 and Figure 1)."""

import math

import numpy as np

from orchestrator.analysis.audit.records import CandidateStatistics
from trainables.corpus.store import Split
from trainables.rouge.oracle import candidates
from trainables.rouge.subsets import is_exhaustive

RANKS = 100
_TOP = (1, 5, 10, 20)
_WORK = 40_000_000  # sentences, over all the candidates that are scored: a few seconds
_FEWEST = 25  # documents


def candidate_statistics(split: Split, k: int, documents: int = 500, seed: int = 0) -> CandidateStatistics:
    """Means over a seeded sample of `documents`, or of fewer where they have very many candidates.

    `score_by_rank` is Figure 1, best first; a document with fewer candidates repeats its worst, so the
    curve never rises. `distinct_sentences` and `gap` (to the best) are keyed by a number of top candidates.
    """
    sample = split.sample(min(documents, _affordable(split, k)), seed)
    curves, distinct = [], []
    for index in range(len(sample)):
        subsets, scores = candidates(sample[index], k)
        top = np.flatnonzero(scores >= np.sort(scores)[-RANKS:][0])
        top = top[np.argsort(-scores[top], kind="stable")[:RANKS]]
        curves.append(100 * np.pad(scores[top], (0, RANKS - len(top)), "edge"))
        distinct.append([len(np.unique(subsets[top[:count]])) for count in _TOP])
    lengths, curve = sample.sentence_counts.tolist(), np.mean(curves, axis=0)
    return {
        "documents": len(sample),
        "sentences": float(np.mean(lengths)),
        "candidates": sum(math.comb(n, min(k, n)) for n in lengths) / len(lengths),
        "inexact": sum(not is_exhaustive(n, k) for n in lengths),
        "score_by_rank": curve.tolist(),
        "gap": {str(count): float(curve[0] - curve[count - 1]) for count in _TOP},
        "distinct_sentences": dict(zip(map(str, _TOP), np.mean(distinct, axis=0).tolist(), strict=True)),
    }


def _affordable(split: Split, k: int) -> int:
    """How many documents to take. Where subsets are too many to try, those one swap from the best are."""
    scored = [
        math.comb(n, min(k, n)) if is_exhaustive(n, k) else k * n for n in split.sentence_counts.tolist()
    ]
    return max(_FEWEST, int(_WORK / (k * np.mean(scored))))
