"""JOINED: The shape of `audit --json`, which `leadsum.audit` also returns. docs/audit.md explains each field.

The documents that the audit draws on: those of training, and those that must be read past the limit.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

from orchestrator.storage.results import ScoreSummary
from trainables.classifiers.routing import Trimming
from trainables.corpus.example import Example, analyse
from trainables.corpus.store import Corpus, Skipped, Split
from trainables.errors import InputError
from trainables.length import WHOLE_DOCUMENT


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


class UnreadText(TypedDict):
    """The text past `max_sentences`, and the totals that it is a part of."""

    documents: int
    sentences: int
    words: int
    total_documents: int
    total_sentences: int
    total_words: int


class Check(TypedDict):
    documents: int  # that fail it
    share: float  # as a percentage
    ids: list[str]  # of the first few


class CheckWarning(TypedDict):
    check: str
    message: str


Answer = Literal["mend", "lead", "train"]


class Verdict(TypedDict):
    answer: Answer
    message: str


class Advice(TypedDict):
    """Both are None where there is no document to train on."""

    sentences: int | None  # that a trained model should pick
    command: str | None


class Audit(TypedDict):
    documents: int
    skipped: int
    skipped_documents: list[Skipped]
    sentences: int
    max_sentences: int
    tokenizer: str
    unread: UnreadText
    lead: ScoreSummary
    oracle: ScoreSummary
    headroom: float
    inexact_oracles: int
    splits: dict[str, dict[str, ScoreSummary]]  # the `lead` and the `oracle` of each
    lead_k: dict[str, ScoreSummary]
    best_k: BestLead | None
    whole_documents: WholeDocuments
    late_share: float
    no_proportion: int
    proportion_histogram: Histogram
    oracle_positions: list[float]
    class_balance: list[ClassBalance]
    candidates: CandidateStatistics
    checks: dict[str, Check]
    warnings: list[CheckWarning]
    verdict: Verdict
    advice: Advice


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
