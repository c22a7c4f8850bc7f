"""JOINED: Choosing an ensemble on validation, saving it, and scoring it by cross-fitting.

`ensemble`: the best of the trials that have been trained, combined into one model.
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import torch

from orchestrator.search.ledger import Trial
from orchestrator.stages.base import JobList, StageRun, WorkerStage
from orchestrator.stages.context import EnsembleMember, EnsembleResult, Kind, StudyContext, TrainedModel
from orchestrator.stages.jobs import DataRef, History, Job
from orchestrator.stages.keys import data_key, model_key
from orchestrator.storage.manifests import ArtifactRef
from search_spaces.schema import Study
from trainables.context import text_key
from trainables.corpus.example import Example
from trainables.length import Length
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.coverage.priors import sample_by_words
from trainables.summarizers.ensemble import (
    FOLDS,
    CandidatePool,
    Ensemble,
    cross_fit,
    save_ensemble,
    select,
    taken,
)
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.workers import Workers

CHOICE = "choice.json"
CHOICE_WORDS = 1_000_000  # of validation documents, whose opinions are held in memory


class Choice(TypedDict):
    weights: list[int]  # of each candidate
    decoding: dict[str, float]
    predict_seconds: float  # that the members take over the whole validation split


@dataclass(frozen=True, kw_only=True)
class EnsembleJob(Job):
    """Writes `model/`, the validation outputs and, last, `choice.json`."""

    candidates: tuple[ArtifactRef, ...]
    validation: DataRef

    def work(self, workers: Workers) -> Iterator[History]:
        folders = [self.context.fetch(candidate.location) for candidate in self.candidates]
        models = [load_trainable(folder).to(workers.device) for folder in folders]
        with torch.no_grad():
            outputs, choice = self._choose(models, workers)
        heaviest_first = sorted(taken(choice["weights"]), key=lambda c: -choice["weights"][c])
        save_ensemble(
            [folders[c] for c in heaviest_first],
            [choice["weights"][c] for c in heaviest_first],
            self.context.storage.path(f"{self.location}/model"),
        )
        self.context.publish(f"{self.location}/model")
        self.context.write(f"{self.location}/{VALIDATION_OUTPUTS}", outputs.to_bytes())
        self.context.write(f"{self.location}/{CHOICE}", json.dumps(choice).encode())
        yield from ()

    def _choose(self, models: list[Summarizer], workers: Workers) -> tuple[Outputs, Choice]:
        validation = self.validation.load(self.context)
        panel = CandidatePool(models, list(sample_by_words(validation, CHOICE_WORDS)))
        documents = len(panel.examples)
        weights = select(panel.scores, len(models), np.ones(documents, bool), self._has_time)
        unseen = cross_fit(panel.scores, len(models), documents, self._has_time)
        ensemble = _CrossFitted([models[c] for c in taken(weights)], [weights[c] for c in taken(weights)])
        ensemble.held_out = {
            text_key(example): panel.picks(unseen[place])[place]
            for place, example in enumerate(panel.examples)
        }
        choice = Choice(
            weights=list(weights),
            decoding=ensemble.decoding,
            predict_seconds=panel.seconds(weights) * len(validation) / documents,
        )
        return predict(ensemble, validation, workers), choice

    def _has_time(self) -> bool:
        return self.time_limit is None or time.time() < self.time_limit.deadline


class _CrossFitted(Ensemble):
    """A document that the ensemble was chosen on gets the summary of the one chosen without its fold."""

    held_out: dict[bytes, Pick]

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        others = [example for example in examples if text_key(example) not in self.held_out]
        picks = iter(super().summarize(others, length) if others else ())
        return [self.held_out.get(text_key(example)) or next(picks) for example in examples]


class Candidate(NamedTuple):
    system: str
    kind: Kind  # of the stage that trained it
    kept: TrainedModel

    def trial(self, context: StudyContext) -> Trial:
        return Trial(**context.trained(self.kind, self.system)["trials"][self.kept.trial])


class ChooseEnsemble(WorkerStage):
    """Writes `model/`, and the cross-fitted validation outputs."""

    kind = Kind.ENSEMBLE

    def inputs(self, context: StudyContext) -> object:
        return [data_key(context.data("validation")), [model_key(c.kept) for c in candidates(context)]]

    def open(self, context: StudyContext, folder: str) -> StageRun:
        pool = candidates(context)
        job = EnsembleJob(
            context=context.worker,
            stage=self.name,
            number=0,
            location=folder,
            resources=context.study.resources_of(dearest_system(context.study)).with_workers(1),
            candidates=tuple(candidate.kept.model for candidate in pool),
            validation=context.data("validation"),
        )
        return JobList(
            {"its candidates": job},
            is_done=lambda _: context.storage.exists(f"{folder}/{CHOICE}"),
            conclude=lambda: _result(context, pool, context.storage.read_json(f"{folder}/{CHOICE}")),
        )


def combinable(study: Study) -> list[str]:
    """The systems that are chosen on ordinary documents: no specialist, and none on perturbed text."""
    return [name for name in study.systems if study.perturbation_of(name) == "original"]


def dearest_system(study: Study) -> str:
    """The one whose resources can hold any member."""
    return max(combinable(study), key=lambda name: study.resources_of(name).gpus_per_worker)


def candidates(context: StudyContext) -> list[Candidate]:
    """Best first."""
    assert context.study.ensemble is not None
    trained = [
        Candidate(name, kind, kept)
        for name in combinable(context.study)
        for kind in (Kind.TRAIN, Kind.SEARCH)
        if context.has(kind, name)
        for kept in context.kept(kind, name)
    ]
    return sorted(trained, key=lambda c: -c.kept.score)[: context.study.ensemble.candidates]


def _result(context: StudyContext, pool: list[Candidate], choice: Choice) -> EnsembleResult:
    taken = [(candidate, weight) for candidate, weight in zip(pool, choice["weights"], strict=True) if weight]
    return EnsembleResult(
        members=[
            EnsembleMember(
                system=c.system,
                stage=c.kind.named(c.system),
                trial=c.kept.trial,
                weight=w,
                score=c.kept.score,
            )
            for c, w in sorted(taken, key=lambda pair: -pair[1])
        ],
        candidates=len(pool),
        folds=FOLDS,
        decoding=choice["decoding"],
        train_seconds=sum(m["train_seconds"] for c, _ in taken for m in c.trial(context).history),
        predict_seconds=choice["predict_seconds"],
    )
