"""JOINED: How much of a corpus's summaries the lead already holds (thesis, §3.1 and §4.1).

The score of the first k sentences, for every k, and the best k.

How alike a document's best summaries are (Saravanan et al., section 2 and Figure 1).

What documents look like when they are read to the end, however few sentences the corpus was cut to.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from orchestrator.evaluation.audit.records import (
    BestLead,
    CandidateStatistics,
    ClassBalance,
    Histogram,
    Spread,
    TextLength,
    Uncut,
    WholeDocuments,
    training_documents,
)
from orchestrator.storage.results import ScoreSummary
from trainables.classifiers.routing import Trimming, side, trim
from trainables.corpus.example import Example
from trainables.corpus.split import proportion_score
from trainables.corpus.store import Corpus, Split, sample_indices
from trainables.length import MOST_PICKS
from trainables.rouge.oracle import candidates, free_oracle, is_exhaustive
from trainables.rouge.scorer import lead_counts, summary_counts
from trainables.rouge.scores import COUNTS, ROUGE_NAMES, Scores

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


def position_shares(picks: np.ndarray) -> list[float]:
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


_SHORTEST_CURVE = 10
_CHOICE_DOCUMENTS = 10_000
_CHUNK = 1024  # documents whose counts are held at once


def lead_curve(corpus: Corpus, parts: Iterable[Split]) -> dict[str, ScoreSummary]:
    """Lead-1 to Lead-100, by k. Past Lead-10 and Lead-K, the curve ends where the longest document does."""
    lengths = np.arange(1, max(MOST_PICKS, corpus.sentences) + 1)
    examples = itertools.chain.from_iterable(Uncut(corpus, part, len(lengths)) for part in parts)
    documents, f1, words = 0, np.zeros((len(lengths), len(ROUGE_NAMES))), np.zeros(len(lengths))
    while chunk := [lead_counts(example, lengths) for example in itertools.islice(examples, _CHUNK)]:
        counts = np.stack(chunk)
        documents += len(chunk)
        f1 += Scores(counts.reshape(-1, COUNTS)).f1.reshape(len(chunk), *f1.shape).sum(axis=0)
        words += counts[:, :, 3].sum(axis=0)
    longest = max(_SHORTEST_CURVE, corpus.sentences, 1 + int(words.argmax()))
    return {
        str(k): {
            "documents": documents,
            **dict(zip(ROUGE_NAMES, (f1[k - 1] / documents).tolist(), strict=True)),
            "mean": float(f1[k - 1].mean() / documents),
            "words": float(words[k - 1] / documents),
        }
        for k in range(1, longest + 1)
    }


def best_lead(corpus: Corpus) -> BestLead | None:
    """Chosen on documents that no study of this corpus tests on; None where there are none."""
    if "validation" in corpus.parts and len(corpus.parts) > 1:
        name, documents = "validation", corpus.part("validation")
    elif (train := training_documents(corpus)) is not None:
        name, documents = "train", train
    else:
        return None
    curve = lead_curve(corpus, [documents.sample(_CHOICE_DOCUMENTS)])
    return {"k": int(max(curve, key=lambda k: curve[k]["mean"])), "chosen_on": name}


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


_DOCUMENTS = 1000


def whole_documents(corpus: Corpus, parts: Sequence[Split], k: int) -> WholeDocuments:
    """Lengths, and the oracle at its own length beside Lead-k, on a seeded sample of `parts`."""
    sizes, references, picks, lead_rows, oracle_rows = [], [], [], [], []
    for example in _sample(corpus, parts):
        sizes.append((len(example), len(example.words)))
        references.append((len(example.reference_bounds) - 1, len(example.reference)))
        picks.append(free_oracle(example).astype(np.int64))
        lead_rows.append(summary_counts(example, np.arange(min(k, len(example)))))
        oracle_rows.append(summary_counts(example, picks[-1]))
    lead, oracle = Scores(np.stack(lead_rows)), Scores(np.stack(oracle_rows))
    picked = np.array([len(own) for own in picks])
    positions = np.concatenate(picks)
    return {
        "documents": len(sizes),
        "lengths": {
            "document": _length(*np.transpose(sizes)),
            "reference": _length(*np.transpose(references)),
            "oracle": _length(picked, oracle.counts[:, 3]),
        },
        "lead_sentences": k,
        "lead": lead.summary(),
        "oracle": oracle.summary(),
        "headroom": float(oracle.mean.mean() - lead.mean.mean()),
        "late_share": late_share(proportion_score(lead, oracle)),
        "oracle_positions": position_shares(positions),
        "oracle_tenths": _tenths(positions, np.array(sizes)[:, 0].repeat(picked)),
        "oracle_unread": 100 * int((positions >= corpus.max_sentences).sum()) / max(len(positions), 1),
    }


def _sample(corpus: Corpus, parts: Sequence[Split]) -> Iterator[Example]:
    drawn, start = sample_indices(sum(map(len, parts)), _DOCUMENTS), 0
    for part in parts:
        own = drawn[(start <= drawn) & (drawn < start + len(part))]
        yield from Uncut(corpus, part.take(own - start))
        start += len(part)


def _length(sentences: np.ndarray, words: np.ndarray) -> TextLength:
    return {"sentences": _spread(sentences), "words": _spread(words)}


def _spread(counts: np.ndarray) -> Spread:
    low, high = np.percentile(counts, [10, 90], method="nearest")
    return {"mean": float(counts.mean()), "low": int(low), "high": int(high)}


def _tenths(positions: np.ndarray, sentences: np.ndarray) -> list[float]:
    """A sentence is shared between the tenths that it spans, or short documents would leave some empty."""
    edges = np.arange(11) / 10
    before_edge = np.clip(edges * sentences[:, None] - positions[:, None], 0, 1)
    return (100 * np.diff(before_edge.sum(axis=0)) / max(len(positions), 1)).tolist()
