"""JOINED: The kinds of stage. A stage's name is its kind, then its subject: `search/banditsum`.

What each kind of stage records in its manifest, as its `result`.

What stages see of a study: its settings, its storage and the stages that are done.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NotRequired, TypedDict

from orchestrator.search.ledger import TrialRecord
from orchestrator.stages.jobs import DataRef, WorkerContext
from orchestrator.storage import Storage
from orchestrator.storage.manifests import ArtifactRef, Manifest
from orchestrator.storage.results import Chosen
from search_spaces.schema import Study
from trainables.corpus.preparing import Mapper
from trainables.corpus.store import UNSPLIT, Corpus, Skipped, Split
from trainables.formats import digest
from trainables.settings import Params
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs


class Kind(StrEnum):
    PREPARE = "prepare"
    PERTURB = "perturb"  # of a perturbation and a split
    SEARCH = "search"  # of a system
    TRAIN = "train"  # of a system
    SWEEP = "sweep"
    TRAIN_FOLDS = "folds/train"
    SUMMARIZE_FOLDS = "folds/summarize"
    PERTURBATIONS = "perturbations"  # of a system
    RANKING = "ranking"  # of a system
    CLASSIFIER_FIT = "classifier_fit"
    ENSEMBLE = "ensemble"
    ASSEMBLE = "assemble"
    MERGE = "merge"
    REFIT = "refit"
    TEST = "test"
    IMPORT = "import"  # of an imported system
    REPORT = "report"

    def named(self, *subject: str) -> str:
        """The name of the stage of this kind that has this subject."""
        return "/".join([self.value, *subject])

    @classmethod
    def of(cls, name: str) -> "Kind":
        """The kind of a stored stage, which is known only by its name."""
        return next(kind for kind in cls if name == kind or name.startswith(f"{kind}/"))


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


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """A trial whose model has been kept."""

    trial: int
    score: float
    sampled: Params
    params: Params  # every setting that has an effect, defaults included
    model: ArtifactRef
    validation: ArtifactRef  # its outputs on the documents that it was chosen on
    first_model: ArtifactRef  # after its first round, where another system asks for that


@dataclass(kw_only=True)
class StudyContext:
    study: Study
    worker: WorkerContext  # what its jobs are given
    done: dict[str, Manifest] = field(default_factory=dict)  # by the stage's name
    mapper: Callable[[], AbstractContextManager[Mapper]] = lambda: nullcontext(map)

    @property
    def storage(self) -> Storage:
        return self.worker.storage

    def has(self, kind: Kind, *subject: str) -> bool:
        """Whether that stage is done."""
        return kind.named(*subject) in self.done

    def manifest(self, kind: Kind, *subject: str) -> Manifest:
        return self.done[kind.named(*subject)]

    @property
    def prepared(self) -> PrepareResult:
        return self.manifest(Kind.PREPARE).result

    @property
    def swept(self) -> SweepResult:
        return self.manifest(Kind.SWEEP).result

    @property
    def assembled(self) -> AssembleResult:
        return self.manifest(Kind.ASSEMBLE).result

    @property
    def ensembled(self) -> EnsembleResult:
        return self.manifest(Kind.ENSEMBLE).result

    @property
    def refitted(self) -> str | None:
        """The system whose saved model was trained again on train and validation, if any."""
        if not self.has(Kind.REFIT):
            return None
        result: RefitResult = self.manifest(Kind.REFIT).result
        return result["system"] if result["kept"] else None

    def perturbed(self, perturbation: str, split: str) -> PerturbResult:
        return self.manifest(Kind.PERTURB, perturbation, split).result

    def trained(self, kind: Kind, *subject: str) -> TrialsResult:
        """The result of a search or a retraining."""
        return self.manifest(kind, *subject).result

    def corpus(self) -> Corpus:
        """It knows what `auto` came to, for the lengths and the tokenizer."""
        return self.data("train").corpus(self.worker)

    def data(self, split: str, perturbation: str = "original") -> DataRef:
        if perturbation == "original":
            folder, fingerprint = self.manifest(Kind.PREPARE).folder, self.prepared["fingerprints"][split]
        else:
            folder = self.manifest(Kind.PERTURB, perturbation, split).folder
            fingerprint, split = self.perturbed(perturbation, split)["fingerprint"], UNSPLIT
        return DataRef(location=folder, split=split, fingerprint=fingerprint, objective=self.study.scoring)

    def split(self, name: str) -> Split:
        return self.data(name).whole(self.worker)

    def outputs(self, stored: ArtifactRef | str) -> Outputs:
        return Outputs.from_bytes(self.storage.read(stored if isinstance(stored, str) else stored.location))

    def kept(self, kind: Kind, *subject: str) -> list[TrainedModel]:
        """A search's winner comes first; a retraining's models are in the order of their seeds."""
        manifest = self.manifest(kind, *subject)
        return [_trained_model(manifest, entry) for entry in self.trained(kind, *subject)["kept"]]

    def saves_winner(self, system: str) -> bool:
        """Whether a system's saved model is its search's winner, rather than a retrained one."""
        return not self.has(Kind.TRAIN, system) or self.trained(Kind.TRAIN, system)["with_winner"]

    def models(self, system: str) -> list[TrainedModel]:
        """A system's final models, one for each seed. The first is the one that is saved."""
        models = self.kept(Kind.SEARCH, system)[:1] if self.saves_winner(system) else []
        if self.has(Kind.TRAIN, system):
            models += self.kept(Kind.TRAIN, system)
        return models

    def validation(self, system: str) -> list[ArtifactRef]:
        """Each of those models' outputs on the validation split as it is, unperturbed."""
        if self.study.perturbation_of(system) == "original":
            return [model.validation for model in self.models(system)]
        matrix, seeds = self.manifest(Kind.PERTURBATIONS, system), range(len(self.models(system)))
        return [matrix.stored(f"original/{seed}.safetensors") for seed in seeds]

    def best_of(self, name: str) -> str:
        """`name`, or for "best" the system with the highest validation score."""
        if name != "best":
            return name
        return max(self.study.systems, key=lambda s: self.outputs(self.validation(s)[0]).scores.mean.mean())


def _trained_model(manifest: Manifest, entry: KeptTrial) -> TrainedModel:
    rounds = f"trials/{entry['trial']}/rounds"
    outputs = f"{rounds}/{entry['round']}/{VALIDATION_OUTPUTS}"

    def model(number: int) -> ArtifactRef:
        folder = f"{rounds}/{number}/model"
        # Its description may hold a path, so the weights and what they predict stand for it.
        parts = (f"{folder}/weights.safetensors", f"{folder}/plugins", outputs)
        content = digest([manifest.stored(part).digest for part in parts])
        return ArtifactRef(f"{manifest.folder}/{folder}", content)

    return TrainedModel(
        trial=entry["trial"],
        score=entry["score"],
        sampled=entry["sampled"],
        params=entry["params"],
        model=model(entry["round"]),
        validation=manifest.stored(outputs),
        first_model=model(1),
    )
