"""`ensemble`: the best of the trials that have been trained, combined into one model."""

from typing import NamedTuple

from orchestrator.jobs.ensemble import CHOICE, Choice, EnsembleJob
from orchestrator.search.ledger import Trial
from orchestrator.stages.base import StageRun, WorkerStage
from orchestrator.stages.context import StudyContext, TrainedModel
from orchestrator.stages.job_list import JobList
from orchestrator.stages.keys import data_key, model_key
from orchestrator.stages.kinds import Kind
from orchestrator.stages.records import EnsembleMember, EnsembleResult
from search_spaces.schema import Study
from trainables.summarizers.ensemble.selection import FOLDS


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
