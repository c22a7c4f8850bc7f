"""The shape of `results.json`, which `leadsum.run` also returns. docs/outputs.md explains each field."""

from typing import NotRequired, TypedDict

from trainables.model_folder import ENSEMBLE
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scores import ROUGE_NAMES
from trainables.settings import Params

FORMAT = 1
RESULTS = "results.json"

ScoreSummary = dict[str, float]  # see `Scores.summary`
Intervals = dict[str, list[float]]  # of 95%, by system


class ObjectiveResult(TypedDict):
    """What every `mean` is the value of."""

    name: str  # such as "mean ROUGE" or "ROUGE-2 recall"
    weights: dict[str, float]  # by type of ROUGE; they add up to 1
    measure: str  # "f1" or "recall"
    words: int | None  # the budget that recall is measured under
    metric: NotRequired[str]  # a plug-in's. The three fields above then describe only what training follows.


class UnreadResult(TypedDict):
    """The text beyond `max_sentences`, over all splits."""

    documents: int
    sentences: int
    words: int
    share: float  # of all words, in percent


class ModelLabelled(TypedDict):
    """The references that a model wrote. A score against them is agreement with that teacher."""

    teachers: list[str]
    documents: dict[str, int]  # by split
    shortened: int  # documents of which the teacher read only the start


class DataResult(TypedDict):
    synthetic: bool
    documents: dict[str, int]  # by split
    fingerprints: dict[str, str]  # by split
    carved: list[str]
    dropped_copies: dict[str, int] | None  # from train and from validation; None if they were not looked for
    tokenizer: str
    skipped: int
    sentences: int  # K, also where it was advised
    max_sentences: int
    unread: UnreadResult
    model_labelled: NotRequired[ModelLabelled]  # only if some references are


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


class Score(TypedDict):
    score: float
    low: float | None  # of the 95% interval; None with a single document
    high: float | None


class LeaderboardEntry(TypedDict):
    """Of a system's saved model. None marks a time that was not measured."""

    system: str
    validation: Score
    test: Score | None
    sentences: float  # in a summary of the test split, or else of validation
    words: float  # between spaces
    train_seconds: float | None
    documents_per_second: float | None


class JudgeResult(TypedDict):
    """What `rouge-score` was given to score again. A study that it disagrees with has no results."""

    version: str
    split: str
    summaries: int
    largest_difference: float  # on the scale of 0 to 100


class MetricResult(TypedDict):
    """Of a plug-in's metric. Each system's mean is in its `validation` and `test`, by the metric's name."""

    intervals: dict[str, Intervals]  # of each saved model's mean, by split
    comparisons: dict[str, list[ComparisonResult]]  # by split


class CurveResult(TypedDict):
    """A point of the learning curve."""

    documents: int  # that each fold's model was trained on, on average
    score: float  # out of fold
    gain: float  # of the last point over this one
    low: float  # of that gain's 95% interval
    high: float


class CrossValidationResult(TypedDict):
    folds: int
    documents: int  # of train and validation, which every validation score is on
    system: str  # whose curve this is
    curve: list[CurveResult]  # the fewest documents first
    advice: str  # whether more references would help


class StageRecord(TypedDict):
    trials: int
    failed: int
    seconds: float
    cached: bool


class Results(TypedDict):
    format: int
    study: str
    objective: ObjectiveResult
    data: DataResult
    chosen: Chosen
    recommended: str
    leaderboard: list[LeaderboardEntry]  # the best on validation first
    systems: dict[str, SystemResult]
    comparisons: dict[str, list[ComparisonResult]]  # by split
    perturbations: dict[str, dict[str, float]]  # by system, then by the order of the sentences
    ranking: dict[str, dict[str, RankingResult]]  # by system, then by split
    lead_k: int | None
    lengths: dict[str, Lengths]  # by split
    intervals: dict[str, Intervals]  # of each saved model's mean, by split
    judge: JudgeResult
    warnings: list[str]
    metrics: NotRequired[dict[str, MetricResult]]  # by name, if the study's plug-ins register any
    cross_validation: NotRequired[CrossValidationResult]
    stages: NotRequired[dict[str, StageRecord]]  # the driver adds them once the report is done


class PartialResults(TypedDict):
    """Of a run that was told to stop before `assemble`."""

    study: str
    stages: dict[str, StageRecord]


def objective_result(objective: Objective, metric: str | None = None) -> ObjectiveResult:
    """The objective as results state it: this weighting of ROUGE, or the plug-in's `metric` over it."""
    weights = dict(zip(ROUGE_NAMES, objective.weights, strict=True))
    result = ObjectiveResult(
        name=objective.describe(), weights=weights, measure=objective.measure, words=objective.words
    )
    return {**result, "name": metric, "metric": metric} if metric else result


def objective_of(results: Results) -> ObjectiveResult:
    """Results that an earlier release stored name none, and are of mean ROUGE."""
    return results.get("objective") or objective_result(MEAN_ROUGE)


def is_model_labelled(results: Results, split: str) -> bool:
    """Whether some of the references that a split is scored against were written by a model."""
    labelled = results["data"].get("model_labelled")
    return bool(labelled and labelled["documents"].get(split))


def ensemble_members(results: Results) -> list[Params]:
    """Empty for a study without an ensemble."""
    if ENSEMBLE not in results["systems"]:
        return []
    members = results["systems"][ENSEMBLE]["params"].get("members")
    return members if isinstance(members, list) else []  # a study's own system may have the name
