"""How much of a corpus's summaries the lead already holds, and how much better an oracle does.

These are the figures of the thesis's §3.1 and §4.1, and of Saravanan et al.'s section 2. The audit shows them
all, `auto` plans from some, and the report draws the candidates' ranks. Where a figure needs whole documents,
they are read to the end, however few sentences the corpus was cut to.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

import numpy as np

from orchestrator.storage.results import ScoreSummary
from trainables.classifiers.routing import Trimming, side, trim
from trainables.corpus.example import Example, analyse
from trainables.corpus.split import Split, proportion_score, sample_indices
from trainables.corpus.store import Corpus
from trainables.errors import InputError
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT
from trainables.rouge.oracle import candidates, free_oracle, is_exhaustive
from trainables.rouge.scorer import lead_counts, summary_counts
from trainables.rouge.scores import COUNTS, ROUGE_NAMES, Scores

THRESHOLD = 0.75  # the proportion score below which a document is called late
THRESHOLDS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
REMOVALS = (0.0, 0.2, 0.3, 0.5, 0.6)
_TRIMMINGS: tuple[Trimming, ...] = ("nearest", "balanced")
_BINS = 20

_SHORTEST_CURVE = 10  # sentences that the curve of Lead-k goes up to at least
_CHOICE_DOCUMENTS = 10_000  # on which the best lead is chosen
_CHUNK = 1024  # documents whose counts are held at once
_WHOLE_DOCUMENTS = 1000  # that are read to the end

_RANKS = 100
_TOP = (1, 5, 10, 20)
_CANDIDATE_SENTENCES = 40_000_000  # over all the candidates that are scored, which takes a few seconds
_FEWEST_DOCUMENTS = 25


class BestLead(TypedDict):
    k: int
    chosen_on: str  # a split


class Histogram(TypedDict):
    edges: list[float]
    documents: list[int]


class ClassBalance(TypedDict):
    threshold: float
    removal: float
    trimming: Trimming
    early: int
    late: int


class CandidateStatistics(TypedDict):
    """Means over a sample of documents, with scores from 0 to 100."""

    documents: int
    sentences: float  # in a document
    candidates: float  # possible summaries of a document
    inexact: int  # documents whose candidates are too many to try
    score_by_rank: list[float]  # best first
    gap: dict[str, float]  # to the best, by rank
    distinct_sentences: dict[str, float]  # in the candidates down to a rank


class Spread(TypedDict):
    mean: float
    low: int  # the 10th percentile
    high: int  # the 90th


class TextLength(TypedDict):
    sentences: Spread
    words: Spread  # as ROUGE counts them


class WholeDocuments(TypedDict):
    """Figures of a sample that is read to the end, whatever `max_sentences` is. Shares are percentages."""

    documents: int
    lengths: dict[str, TextLength]  # of the `document`, the `reference` and the `oracle`
    lead_sentences: int  # of the lead that is judged: the best, or K if none could be chosen
    lead: ScoreSummary
    oracle: ScoreSummary  # at its own length
    headroom: float
    late_share: float
    oracle_positions: list[float]  # the share of the oracle's sentences at each position
    oracle_tenths: list[float]  # and in each tenth of their document
    oracle_unread: float  # and past `max_sentences`


class Uncut(Sequence[Example]):
    """The documents of a split, up to `sentences` of each. One that the corpus cut shorter is read again."""

    def __init__(self, corpus: Corpus, split: Split, sentences: int = WHOLE_DOCUMENT) -> None:
        self._corpus, self._split, self._sentences = corpus, split, sentences

    def __len__(self) -> int:
        return len(self._split)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        example = self._split[index]
        at_limit = len(example) == self._corpus.max_sentences < self._sentences
        if at_limit and len(example.document().sentences) > len(example):
            return analyse(example.document(), self._corpus.tokenizer, self._sentences)
        return example


def training_documents(corpus: Corpus) -> Split | None:
    """What a study would train on. None if there is no such split, or it would be drawn from a test split."""
    if list(corpus.parts) == ["test"]:
        return None
    try:
        return corpus.split("train")
    except InputError:
        return None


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
    rows: list[ClassBalance] = []
    for trimming, threshold, removal in itertools.product(_TRIMMINGS, THRESHOLDS, REMOVALS):
        kept = proportion[trim(proportion, threshold, removal, trimming)]
        early, late = (int(side(kept, threshold, name).sum()) for name in ("early", "late"))
        rows.append(
            {"threshold": threshold, "removal": removal, "trimming": trimming, "early": early, "late": late}
        )
    return rows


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


def candidate_statistics(split: Split, k: int, documents: int = 500, seed: int = 0) -> CandidateStatistics:
    """Means over a seeded sample of `documents`, or of fewer where they have very many candidates.

    `score_by_rank` is Figure 1, best first; a document with fewer candidates repeats its worst, so the
    curve never rises. `distinct_sentences` and `gap` (to the best) are keyed by a number of top candidates.
    """
    sample = split.sample(min(documents, _sample_size(split, k)), seed)
    curves, distinct = [], []
    for index in range(len(sample)):
        subsets, scores = candidates(sample[index], k)
        top = np.flatnonzero(scores >= np.sort(scores)[-_RANKS:][0])
        top = top[np.argsort(-scores[top], kind="stable")[:_RANKS]]
        curves.append(100 * np.pad(scores[top], (0, _RANKS - len(top)), "edge"))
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


def _sample_size(split: Split, k: int) -> int:
    """How many documents fit in a few seconds. Of too many subsets, only those near the best are scored."""
    scored = [
        math.comb(n, min(k, n)) if is_exhaustive(n, k) else k * n for n in split.sentence_counts.tolist()
    ]
    return max(_FEWEST_DOCUMENTS, int(_CANDIDATE_SENTENCES / (k * np.mean(scored))))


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
    drawn, start = sample_indices(sum(map(len, parts)), _WHOLE_DOCUMENTS), 0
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
