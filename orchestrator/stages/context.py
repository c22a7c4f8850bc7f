"""What stages see of a study: its settings, its storage and the stages that are done."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from orchestrator.artifacts.manifests import ArtifactRef, Manifest
from orchestrator.jobs.context import WorkerContext
from orchestrator.jobs.data import Data
from orchestrator.storage import Storage
from search_spaces.schema import Study
from trainables.corpus.preparing import Mapper
from trainables.corpus.store import UNSPLIT, Split
from trainables.formats import digest
from trainables.training.outputs import Outputs


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """A trial whose model has been kept."""

    trial: int
    score: float
    sampled: dict[str, Any]
    params: dict[str, Any]  # every setting that has an effect, defaults included
    model: ArtifactRef
    validation: ArtifactRef  # its outputs on the documents that it was chosen on
    first_model: ArtifactRef  # after its first round, where another system asks for that


@dataclass(kw_only=True)
class StudyContext:
    study: Study
    worker: WorkerContext
    done: dict[str, Manifest] = field(default_factory=dict)
    mapper: Callable[[], AbstractContextManager[Mapper]] = lambda: nullcontext(map)

    @property
    def storage(self) -> Storage:
        return self.worker.storage

    def result(self, stage: str) -> dict[str, Any]:
        return self.done[stage].result

    def data(self, split: str, perturbation: str = "original") -> Data:
        if perturbation == "original":
            prepared = self.done["prepare"]
            return Data(
                location=prepared.folder, split=split, fingerprint=prepared.result["fingerprints"][split]
            )
        perturbed = self.done[f"perturb/{perturbation}/{split}"]
        return Data(location=perturbed.folder, split=UNSPLIT, fingerprint=perturbed.result["fingerprint"])

    def split(self, name: str) -> Split:
        return self.data(name).whole(self.worker)

    def outputs(self, stored: ArtifactRef | str) -> Outputs:
        return Outputs.from_bytes(self.storage.read(stored if isinstance(stored, str) else stored.location))

    def kept(self, stage: str) -> list[TrainedModel]:
        """A search's winner comes first; a retraining's models are in the order of their seeds."""
        return [_kept(self.done[stage], entry) for entry in self.result(stage)["kept"]]

    def models(self, system: str) -> list[TrainedModel]:
        """A system's final models, one for each seed. The first is the one that is saved."""
        winner = self.kept(f"search/{system}")[:1]
        if f"train/{system}" not in self.done:
            return winner
        return winner * self.result(f"train/{system}")["with_winner"] + self.kept(f"train/{system}")

    def validation(self, system: str) -> list[ArtifactRef]:
        """Each of those models' outputs on the validation split as it is, unperturbed."""
        if getattr(self.study.trained()[system], "perturbation", "original") == "original":
            return [kept.validation for kept in self.models(system)]
        matrix, seeds = self.done[f"perturbations/{system}"], range(len(self.models(system)))
        return [matrix.stored(f"original/{seed}.safetensors") for seed in seeds]

    def best_of(self, name: str) -> str:
        """`name`, or for "best" the system with the highest validation score."""
        if name != "best":
            return name
        return max(self.study.systems, key=lambda s: self.outputs(self.validation(s)[0]).scores.mean.mean())


def _kept(done: Manifest, entry: dict[str, Any]) -> TrainedModel:
    def model(number: int) -> ArtifactRef:
        folder = f"trials/{entry['trial']}/rounds/{number}/model"
        # Its description may hold a path, so the weights and what they predict stand for it.
        parts = (f"{folder}/weights.safetensors", f"{folder}/plugins", outputs)
        return ArtifactRef(f"{done.folder}/{folder}", digest([done.stored(part).digest for part in parts]))

    outputs = f"trials/{entry['trial']}/rounds/{entry['round']}/validation.safetensors"
    return TrainedModel(
        **{name: entry[name] for name in ("trial", "score", "sampled", "params")},
        model=model(entry["round"]),
        validation=done.stored(outputs),
        first_model=model(1),
    )
