"""`merge` and `refit`: the recommended model, trained again on train and validation together."""

import itertools
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.stages.base import DriverStage, JobList, StageRun, WorkerStage
from orchestrator.stages.context import Kind, MergeResult, RefitResult, StudyContext
from orchestrator.stages.ensemble import Candidate, candidates
from orchestrator.stages.keys import data_key, model_key
from orchestrator.stages.prepare import write_derived_corpus
from orchestrator.stages.trials import TrainingJob, full_task, pretrains
from search_spaces.spaces import Space
from trainables.corpus.store import UNSPLIT
from trainables.model_folder import ENSEMBLE, copy_decoding
from trainables.summarizers.ensemble import save_ensemble

_TOKEN_VALIDATION = 8  # documents. The trainer validates once, and nothing is chosen by that.

log = logging.getLogger("leadsum")


class Merge(DriverStage):
    kind = Kind.MERGE

    def inputs(self, context: StudyContext) -> object:
        return [data_key(context.data("train")), data_key(context.data("validation"))]

    def run(self, context: StudyContext, folder: Path) -> MergeResult:
        splits = (context.split("train"), context.split("validation"))
        documents = itertools.chain.from_iterable(map(s.document, range(len(s))) for s in splits)
        return {"fingerprint": write_derived_corpus(context, documents, folder).fingerprint}


@dataclass(frozen=True, kw_only=True)
class Refit(WorkerStage):
    """Writes `model/`. Each part keeps its settings, its seed and the decoding that it chose."""

    kind = Kind.REFIT
    version = 2
    accepted_versions = (1,)  # whose models know words that only two documents share

    spaces: dict[str, Space]

    def inputs(self, context: StudyContext) -> object:
        parts = [[model_key(part.kept), weight] for part, weight in self._parts(context)]
        return [context.manifest(Kind.MERGE).result, context.assembled["recommended"], parts]

    def open(self, context: StudyContext, folder: str) -> StageRun:
        parts = [part for part, _ in self._parts(context)]
        if not parts:
            log.info("Nothing is refitted, since %s is recommended.", context.assembled["recommended"])
        jobs = [self._job(context, folder, number, part) for number, part in enumerate(parts)]
        return JobList(
            {f"part {job.number}": job for job in jobs},
            is_done=lambda _: False,  # a job that has ended finds its checkpoint, and trains no more
            conclude=lambda: self._conclude(context, folder),
        )

    def _parts(self, context: StudyContext) -> list[tuple[Candidate, int]]:
        """With their weights. There are none for a baseline, a router, or what learns from perturbed text."""
        study, name, parts = context.study, context.assembled["recommended"], []
        if study.ensemble and name == ENSEMBLE:
            pool = {(c.kind.named(c.system), c.kept.trial): c for c in candidates(context)}
            parts = [(pool[m["stage"], m["trial"]], m["weight"]) for m in context.ensembled["members"]]
        elif name in study.summarizers():
            kind = Kind.SEARCH if context.saves_winner(name) else Kind.TRAIN
            parts = [(Candidate(name, kind, context.models(name)[0]), 1)]
        for system in (part.system for part, _ in parts):
            if study.perturbation_of(system) != "original" or pretrains(study, system, self.spaces[system]):
                return []
        return parts

    def _job(self, context: StudyContext, folder: str, number: int, part: Candidate) -> TrainingJob:
        merged, trial = context.manifest(Kind.MERGE), part.trial(context)
        task = full_task(context, part.system, self.spaces[part.system])
        train = replace(
            task.train, location=merged.folder, split=UNSPLIT, fingerprint=merged.result["fingerprint"]
        )
        return TrainingJob(
            context=context.worker,
            stage=self.name,
            number=number,
            location=f"{folder}/parts/{number}",
            resources=context.study.resources_of(part.system),
            task=replace(task, train=train, validation=replace(task.validation, documents=_TOKEN_VALIDATION)),
            params=trial.params | {"validations": 1},
            seed=trial.seed,
        )

    def _conclude(self, context: StudyContext, folder: str) -> RefitResult:
        storage, parts, name = context.storage, self._parts(context), context.assembled["recommended"]
        models = [storage.fetch(f"{folder}/parts/{number}/rounds/1/model") for number in range(len(parts))]
        for model, (part, _) in zip(models, parts, strict=True):
            copy_decoding(storage.fetch(part.kept.model.location), model)
        storage.delete(f"{folder}/model")
        if parts:
            if name in context.study.summarizers():
                shutil.copytree(models[0], storage.path(f"{folder}/model"))
            else:
                save_ensemble(models, [weight for _, weight in parts], storage.path(f"{folder}/model"))
            storage.publish(f"{folder}/model")
        storage.delete(f"{folder}/parts")
        return {"system": name, "kept": [part.system for part, _ in parts]}
