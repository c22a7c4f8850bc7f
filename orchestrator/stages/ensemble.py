"""`ensemble`: the best of the trials that have been trained, combined into one model.

The members and their weights are chosen on validation. So that this does not inflate the ensemble's own
validation score, that score is cross-fitted: each fold is summarised by the ensemble chosen on the others.
"""

import functools
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch

from orchestrator.stages.base import JobList, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext, TrainedModel
from orchestrator.stages.costs import Cost, CostModel, Projection, Sizes
from orchestrator.stages.jobs import DataRef, History, Job
from orchestrator.storage.manifests import ArtifactRef
from orchestrator.storage.study_folder import Export
from search_spaces.schema import Study
from trainables.context import text_key
from trainables.corpus.example import Example
from trainables.length import Length
from trainables.model_folder import ENSEMBLE
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.coverage.model import decoding_cost
from trainables.summarizers.coverage.priors import sample_by_words
from trainables.summarizers.ensemble import (
    FOLDS,
    CandidatePool,
    Ensemble,
    Scorer,
    Weights,
    cross_fit,
    save_ensemble,
    select,
    taken,
)
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.workers import Workers

_CHOICE = "choice.json"
_CHOICE_WORDS = (
    1_000_000  # of validation documents, on which every candidate's predictions are held in memory
)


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


def ensemble_result(context: StudyContext) -> EnsembleResult:
    """What the finished stage `ensemble` chose."""
    return context.done["ensemble"].result


class ChooseEnsemble(WorkerStage):
    """Writes `model/`, and the cross-fitted validation outputs."""

    name = "ensemble"
    after_training = True

    def inputs(self, context: StudyContext) -> object:
        return [context.objective_data().key(), [model.key() for model in candidates(context)]]

    def cost(self, costs: CostModel) -> Cost:
        gpus = costs.study.resources_of(most_gpu_system(costs.study)).gpus_per_worker
        return Cost(_choice_seconds(candidate_seconds(costs), costs.sizes), gpus)

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        estimated = [seconds / projection.slowdown for seconds in candidate_seconds(costs, projection)]
        return projection.slowdown * _choice_seconds(estimated, costs.sizes)

    def exports(self, context: StudyContext) -> dict[str, Export]:
        return {f"models/{ENSEMBLE}": Export(context.done[self.name], "model")}

    def open(self, context: StudyContext, folder: str) -> StageRun:
        job = EnsembleJob(
            context=context.worker,
            stage=self.name,
            number=0,
            location=folder,
            resources=context.study.resources_of(most_gpu_system(context.study)).with_workers(1),
            candidates=tuple(candidate.model for candidate in candidates(context)),
            validation=context.objective_data(),
        )
        return JobList(
            {"its candidates": job},
            is_done=lambda _: context.storage.exists(f"{folder}/{_CHOICE}"),
            conclude=lambda: self._conclude(context, folder),
        )

    def _conclude(self, context: StudyContext, folder: str) -> EnsembleResult:
        choice: _Choice = context.storage.read_json(f"{folder}/{_CHOICE}")
        pool = candidates(context)
        members = [(model, weight) for model, weight in zip(pool, choice["weights"], strict=True) if weight]
        rounds = [metrics for m, _ in members for metrics in context.trials(m.stage)[m.trial].history]
        return EnsembleResult(
            members=[
                EnsembleMember(system=m.system, stage=m.stage, trial=m.trial, weight=weight, score=m.score)
                for m, weight in sorted(members, key=lambda pair: -pair[1])
            ],
            candidates=len(pool),
            folds=FOLDS,
            decoding=choice["decoding"],
            train_seconds=sum(metrics["train_seconds"] for metrics in rounds),
            predict_seconds=choice["predict_seconds"],
        )


def combinable(study: Study) -> list[str]:
    """The systems that are chosen on ordinary documents: no specialist, and none on perturbed text."""
    return [name for name in study.systems if study.perturbation_of(name) == "original"]


def most_gpu_system(study: Study) -> str:
    """The combinable system that asks for the most GPUs, so that its resources can hold any member."""
    return max(combinable(study), key=lambda name: study.resources_of(name).gpus_per_worker)


def candidates(context: StudyContext) -> list[TrainedModel]:
    """The models that may become members, best first."""
    assert context.study.ensemble is not None
    stages = [f"{kind}/{name}" for name in combinable(context.study) for kind in ("train", "search")]
    trained = [model for stage in stages if stage in context.done for model in context.kept(stage)]
    return sorted(trained, key=lambda model: -model.score)[: context.study.ensemble.candidates]


def candidate_seconds(costs: CostModel, projection: Projection | None = None) -> list[float]:
    """The seconds that each candidate is expected to take over a document. Without an ensemble, none.

    With a `projection`, the slowest trials are assumed to be the candidates, so that enough is set aside.
    """
    study, seconds = costs.study, list[float]()
    if not study.ensemble:
        return []
    for name in combinable(study):
        if projection:
            seconds += [projection.predict_seconds[name]] * projection.trials[name]
        else:
            trials = study.systems[name].trial_count(len(costs.spaces[name].cells))
            seconds += [costs.inference(name, 1).seconds] * trials
    return (sorted(seconds, reverse=True) if projection else seconds)[: study.ensemble.candidates]


def _choice_seconds(each: Sequence[float], sizes: Sizes) -> float:
    """The time to choose an ensemble, from the seconds that each candidate takes over a document."""
    ensembles_tried = 3 * len(each)
    chosen_on = min(sizes.validation, _CHOICE_WORDS / sizes.words)
    return 1 + sizes.validation * sum(each) + ensembles_tried * chosen_on * decoding_cost(sizes) / 1000


class _Choice(TypedDict):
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
        self.context.write(f"{self.location}/{_CHOICE}", json.dumps(choice).encode())
        yield from ()

    def _choose(self, models: list[Summarizer], workers: Workers) -> tuple[Outputs, _Choice]:
        validation = self.validation.load(self.context)
        pool = CandidatePool(models, list(sample_by_words(validation, _CHOICE_WORDS)))
        documents, scores = len(pool.examples), self._scorer(pool)
        weights = select(scores, len(models), np.ones(documents, bool), self._has_time)
        unseen = cross_fit(scores, len(models), documents, self._has_time)
        ensemble = _CrossFitted([models[c] for c in taken(weights)], [weights[c] for c in taken(weights)])
        ensemble.held_out = {
            text_key(example): pool.picks(unseen[place])[place] for place, example in enumerate(pool.examples)
        }
        choice = _Choice(
            weights=list(weights),
            decoding=ensemble.decoding,
            predict_seconds=pool.seconds(weights) * len(validation) / documents,
        )
        return self.validation.add_metric(self.context, predict(ensemble, validation, workers)), choice

    def _scorer(self, pool: CandidatePool) -> Scorer:
        """From an ensemble's weights to the study's objective on each of the pool's documents."""
        if self.validation.metric is None:
            return pool.scores
        documents = [example.document() for example in pool.examples]

        @functools.cache
        def scores(weights: Weights) -> np.ndarray:
            picked = zip(documents, pool.picks(weights), strict=True)
            summaries = [[document.sentences[i] for i in pick.indices] for document, pick in picked]
            return self.validation.score(self.context, summaries, documents)

        return scores

    def _has_time(self) -> bool:
        return self.time_limit is None or time.time() < self.time_limit.deadline


class _CrossFitted(Ensemble):
    """A document that the ensemble was chosen on gets the summary of the one chosen without its fold."""

    held_out: dict[bytes, Pick]

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        others = [example for example in examples if text_key(example) not in self.held_out]
        picks = iter(super().summarize(others, length) if others else ())
        return [self.held_out.get(text_key(example)) or next(picks) for example in examples]
