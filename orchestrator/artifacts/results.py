"""The shape of `results.json`, which `leadsum.run` also returns. docs/outputs.md explains each field."""

from typing import NotRequired, TypedDict

from trainables.settings import Params

FORMAT = 1
RESULTS = "results.json"

ScoreSummary = dict[str, float]  # see `Scores.summary`


class UnreadResult(TypedDict):
    """The text beyond `max_sentences`, over all splits."""

    documents: int
    sentences: int
    words: int
    share: float  # of all words, in percent


class DataResult(TypedDict):
    synthetic: bool
    documents: dict[str, int]  # by split
    fingerprints: dict[str, str]  # by split
    carved: list[str]
    tokenizer: str
    skipped: int
    sentences: int  # K, also where it was advised
    max_sentences: int
    unread: UnreadResult


class Chosen(TypedDict):
    """What was chosen on validation. None marks a choice that the study did not have to make."""

    beta: float | None
    late_threshold: float | None
    threshold: float | None
    removal: float | None
    routing: str | None
    cutoff: float | None
    base: str | None
    target: str | None


class SystemResult(TypedDict):
    params: Params
    validation: ScoreSummary | None
    test: ScoreSummary | None
    seeds: NotRequired[dict[str, list[float]]]  # each seed's mean, by split
    imported: NotRequired[bool]


class ComparisonResult(TypedDict):
    system: str
    against: str
    difference: float
    low: float | None  # of the 95% interval; None with a single document
    high: float | None
    p: float
    documents: int
    seeds: list[int]  # of each of the two
    p_holm: float


class RankingResult(TypedDict):
    """With no document that has enough candidates, there is only `documents`."""

    documents: int
    found: NotRequired[dict[str, float]]  # by k
    at_least_one: NotRequired[dict[str, float]]  # by k
    first_choice: NotRequired[list[float]]  # how often it is truly the best, the second best, and so on


class MeanLength(TypedDict):
    sentences: float
    words: float  # between spaces


class Lengths(TypedDict):
    references: MeanLength
    systems: dict[str, MeanLength]


class JudgeResult(TypedDict):
    """What `rouge-score` was given to score again. A study that it disagrees with has no results."""

    version: str
    split: str
    summaries: int
    largest_difference: float  # on the scale of 0 to 100


class StageRecord(TypedDict):
    trials: int
    failed: int
    seconds: float
    cached: bool


class Results(TypedDict):
    format: int
    study: str
    data: DataResult
    chosen: Chosen
    recommended: str
    systems: dict[str, SystemResult]
    comparisons: dict[str, list[ComparisonResult]]  # by split
    perturbations: dict[str, dict[str, float]]  # by system, then by the order of the sentences
    ranking: dict[str, dict[str, RankingResult]]  # by system, then by split
    lead_k: int | None
    lengths: dict[str, Lengths]  # by split
    intervals: dict[str, dict[str, list[float]]]  # of each saved model's mean, by split and then by system
    judge: JudgeResult
    warnings: list[str]
    stages: NotRequired[dict[str, StageRecord]]  # the driver adds them once the report is done


class PartialResults(TypedDict):
    """Of a run that was told to stop before `assemble`."""

    study: str
    stages: dict[str, StageRecord]
