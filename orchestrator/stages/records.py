"""What each kind of stage records in its manifest, as its `result`."""

from typing import NotRequired, TypedDict

from orchestrator.artifacts.results import Chosen
from orchestrator.search.ledger import TrialRecord
from trainables.corpus.description import Skipped
from trainables.settings import Params


class PrepareResult(TypedDict):
    synthetic: bool
    documents: dict[str, int]  # by split
    fingerprints: dict[str, str]  # by split
    carved: list[str]  # the splits that the source lacks, and that were drawn from its training documents
    dropped_copies: NotRequired[dict[str, int]]  # from train and from validation; since version 3
    skipped: list[Skipped]
    tokenizer: str
    mean_sentences: float  # of a training document
    inexact_oracles: int


class PerturbResult(TypedDict):
    fingerprint: str
    lead: dict[str, float]  # its scores


class KeptTrial(TypedDict):
    trial: int
    round: int
    score: float
    sampled: Params
    params: Params  # every setting that has an effect, defaults included


class TrialsResult(TypedDict):
    """Of a search or a retraining."""

    system: str
    space: Params  # each parameter's value or distribution
    trials: list[TrialRecord]
    kept: list[KeptTrial]
    with_winner: NotRequired[bool]  # of a retraining: whether the search's winner is its first seed
    time: NotRequired[float]  # the seconds that the run had, if they cut the stage short


class SweepResult(TypedDict):
    system: str
    threshold: float
    thresholds: list[float]
    scores: list[float]


class RouterRecord(TypedDict):
    classifier: str  # a label of `stages.routing.classifiers`
    cutoff: float


class EnsembleMember(TypedDict):
    system: str
    stage: str
    trial: int
    weight: int
    score: float  # its own, on validation


class EnsembleResult(TypedDict):
    members: list[EnsembleMember]  # heaviest first
    candidates: int
    folds: int
    decoding: dict[str, float]
    train_seconds: float  # of its members together
    predict_seconds: float  # over the whole validation split


class MergeResult(TypedDict):
    fingerprint: str


class RefitResult(TypedDict):
    system: str  # the recommended one
    kept: list[str]  # the system of each part that was trained again; none if it has no such parts


class AssembleResult(TypedDict):
    seeds: dict[str, int]  # by system, in the order in which they are shown
    routers: dict[str, RouterRecord]
    chosen: Chosen
    recommended: str
    lead_k: NotRequired[int | None]  # None where the study has a system of its own by that name
    ensemble: NotRequired[EnsembleResult]
    note: NotRequired[str]  # why the lead is recommended, where another system scores higher
