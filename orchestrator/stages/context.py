"""What a stage sees of its study: the settings, the storage, the corpus and the models trained so far."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from orchestrator.search.ledger import Trial
from orchestrator.stages.jobs import DataRef, Key, WorkerContext, artifact_key
from orchestrator.storage import Storage
from orchestrator.storage.manifests import ArtifactRef, Manifest
from search_spaces.schema import Study
from trainables.corpus.preparing import Mapper
from trainables.corpus.split import Split
from trainables.corpus.store import UNSPLIT, Corpus, Skipped
from trainables.formats import digest
from trainables.metrics import find_metrics
from trainables.settings import Params
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs


class PrepareResult(TypedDict):
    """What the stage `prepare` records about the corpus, which every other stage starts from."""

    synthetic: bool
    documents: dict[str, int]  # by split
    fingerprints: dict[str, str]  # by split
    carved: list[str]  # the splits that the source lacks, and that were drawn from its training documents
    dropped_copies: NotRequired[dict[str, int]]  # from train and from validation; since version 3
    skipped: list[Skipped]
    tokenizer: str
    mean_sentences: float  # of a training document
    inexact_oracles: int


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """A trial whose model has been kept."""

    system: str
    stage: str  # that trained it
    trial: int
    score: float
    sampled: Params
    params: Params  # every setting that has an effect, defaults included
    model: ArtifactRef
    validation: ArtifactRef  # its outputs on the documents that it was chosen on
    first_model: ArtifactRef  # after its first round, where another system asks for that

    def key(self) -> Key:
        return {
            "trial": self.trial,
            "score": self.score,
            "sampled": self.sampled,
            "params": self.params,
            "model": artifact_key(self.model),
            "validation": artifact_key(self.validation),
            "first_model": artifact_key(self.first_model),
        }


@dataclass(kw_only=True)
class StudyContext:
    """A study, as far as it has come.

    Attributes:
        study: Its settings.
        worker: What its jobs are given.
        done: The manifest of each finished stage, by the stage's name.
        under_way: The trials so far of each search that this run has opened.
        mapper: Opens a parallel `map`, for preparing a corpus.
    """

    study: Study
    worker: WorkerContext
    done: dict[str, Manifest] = field(default_factory=dict)
    under_way: dict[str, list[Trial]] = field(default_factory=dict)
    mapper: Callable[[], AbstractContextManager[Mapper]] = lambda: nullcontext(map)

    @property
    def storage(self) -> Storage:
        return self.worker.storage

    @property
    def prepared(self) -> PrepareResult:
        return self.done["prepare"].result

    def corpus(self) -> Corpus:
        """The prepared corpus. It knows the length and the tokenizer, where the study left them on `auto`."""
        return self.data("train").corpus(self.worker)

    def data(self, split: str, perturbation: str = "original") -> DataRef:
        """As `stored_data`, except that cross-validation validates on train and validation together."""
        if split == "validation" and self.study.cross_validation:
            return self.merged()
        return self.stored_data(split, perturbation)

    def merged(self) -> DataRef:
        """Train and then validation, as one split."""
        folder, fingerprint = self.done["merge"].folder, self.done["merge"].result["fingerprint"]
        return DataRef(location=folder, split=UNSPLIT, fingerprint=fingerprint, objective=self.study.scoring)

    def stored_data(self, split: str, perturbation: str = "original") -> DataRef:
        """A split, or a perturbed copy of it, in the form that a job takes."""
        if perturbation == "original":
            folder, fingerprint = self.done["prepare"].folder, self.prepared["fingerprints"][split]
        else:
            done = self.done[f"perturb/{perturbation}/{split}"]
            folder, fingerprint, split = done.folder, done.result["fingerprint"], UNSPLIT
        return DataRef(location=folder, split=split, fingerprint=fingerprint, objective=self.study.scoring)

    def objective_data(self, perturbation: str = "original") -> DataRef:
        """The validation split as choices are made on it: with the objective, where that is a metric."""
        return self.with_metric(self.data("validation", perturbation))

    def with_metric(self, data: DataRef) -> DataRef:
        """The same documents, to be scored by the objective where that is a plug-in's metric."""
        name = self.study.objective.metric
        return replace(data, metric=find_metrics(self.worker.plugins)[name]) if name else data

    def split(self, name: str) -> Split:
        return self.data(name).whole(self.worker)

    def outputs(self, stored: ArtifactRef | str) -> Outputs:
        return Outputs.from_bytes(self.storage.read(stored if isinstance(stored, str) else stored.location))

    def trials(self, stage: str) -> list[Trial]:
        """Every trial of a search or a retraining, by its number."""
        return [Trial(**trial) for trial in self.done[stage].result["trials"]]

    def kept(self, stage: str) -> list[TrainedModel]:
        """The models that a stage kept: a search's from the best down, a retraining's by their seeds."""
        manifest = self.done[stage]
        return [_trained_model(stage, manifest, entry) for entry in manifest.result["kept"]]

    def models(self, system: str) -> list[TrainedModel]:
        """A system's final models, one for each seed. The first is the one that is saved."""
        winner, retraining = self.kept(f"search/{system}")[:1], f"train/{system}"
        if retraining not in self.done:
            return winner
        return (winner if self.done[retraining].result["with_winner"] else []) + self.kept(retraining)

    def validation(self, system: str) -> list[ArtifactRef]:
        """The outputs of each of a system's final models on the unperturbed validation split."""
        if folds := self.done.get(f"cross_validate/{system}"):
            return [folds.stored(folds.result["curve"][0]["outputs"])]
        if self.study.perturbation_of(system) == "original":
            return [model.validation for model in self.models(system)]
        matrix, seeds = self.done[f"perturbations/{system}"], range(len(self.models(system)))
        return [matrix.stored(f"original/{seed}.safetensors") for seed in seeds]

    def best_of(self, name: str) -> str:
        """`name`, or for "best" the system with the highest validation score."""
        if name != "best":
            return name
        return max(self.study.systems, key=lambda s: self.outputs(self.validation(s)[0]).scores.mean.mean())

    @property
    def refitted(self) -> str | None:
        """The system whose saved model was trained again on train and validation, if any."""
        refit = self.done.get("refit")
        return refit.result["system"] if refit and refit.result["kept"] else None


def _trained_model(stage: str, manifest: Manifest, entry: dict) -> TrainedModel:
    rounds = f"trials/{entry['trial']}/rounds"
    outputs = f"{rounds}/{entry['round']}/{VALIDATION_OUTPUTS}"

    def model(number: int) -> ArtifactRef:
        folder = f"{rounds}/{number}/model"
        # Its description may hold a path, so the weights and what they predict stand for it.
        parts = (f"{folder}/weights.safetensors", f"{folder}/plugins", outputs)
        content = digest([manifest.stored(part).digest for part in parts])
        return ArtifactRef(f"{manifest.folder}/{folder}", content)

    return TrainedModel(
        system=manifest.result["system"],
        stage=stage,
        trial=entry["trial"],
        score=entry["score"],
        sampled=entry["sampled"],
        params=entry["params"],
        model=model(entry["round"]),
        validation=manifest.stored(outputs),
        first_model=model(1),
    )
