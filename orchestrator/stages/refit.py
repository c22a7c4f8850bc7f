"""`merge` and `refit`: the recommended model, trained again on train and validation together."""

import itertools
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from orchestrator.stages.assemble import assemble_result
from orchestrator.stages.base import DriverStage, JobList, Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext, TrainedModel
from orchestrator.stages.costs import Cost, CostModel, Projection
from orchestrator.stages.ensemble import candidates, ensemble_result
from orchestrator.stages.prepare import write_derived_corpus
from orchestrator.stages.training import TrainingJob, full_task, pretrains
from orchestrator.storage.study_folder import Export
from search_spaces.spaces import Space
from trainables.model_folder import ENSEMBLE, copy_decoding
from trainables.summarizers.ensemble import save_ensemble

_TOKEN_VALIDATION = 8  # documents. The trainer validates once, and nothing is chosen by that.

log = logging.getLogger("leadsum")


class Merge(DriverStage):
    """Prepares train and validation as one split."""

    name = "merge"

    def inputs(self, context: StudyContext) -> object:
        return [context.stored_data(split).key() for split in ("train", "validation")]

    def cost(self, costs: CostModel) -> Cost:
        return costs.preparation(["train", "validation"])

    def run(self, context: StudyContext, folder: Path) -> Result:
        documents = itertools.chain(*(context.corpus().split(s).documents() for s in ("train", "validation")))
        return {"fingerprint": write_derived_corpus(context, documents, folder).fingerprint}


class RefitResult(TypedDict):
    system: str  # the recommended one
    kept: list[str]  # the system of each part that was trained again; none if it has no such parts


@dataclass(frozen=True, kw_only=True)
class Refit(WorkerStage):
    """Writes `model/`. Each part keeps its settings, its seed and the decoding that it chose."""

    name = "refit"
    version = 2
    accepted_versions = (1,)  # whose models know words that only two documents share
    after_training = True

    spaces: dict[str, Space]

    def inputs(self, context: StudyContext) -> object:
        parts = [[part.key(), weight] for part, weight in self._parts(context)]
        return [context.done["merge"].result, assemble_result(context)["recommended"], parts]

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        return 0  # its cost depends on the winner, so `TimeBudget` gives it a share of the run instead

    def exports(self, context: StudyContext) -> dict[str, Export]:
        """It takes the place of the model that was trained without validation."""
        return (
            {f"models/{context.refitted}": Export(context.done[self.name], "model")}
            if context.refitted
            else {}
        )

    def open(self, context: StudyContext, folder: str) -> StageRun:
        parts = [part for part, _ in self._parts(context)]
        if not parts:
            log.info("Nothing is refitted, since %s is recommended.", assemble_result(context)["recommended"])
        jobs = [self._job(context, folder, number, part) for number, part in enumerate(parts)]
        return JobList(
            {f"part {job.number}": job for job in jobs},
            is_done=lambda _: False,  # a job that has ended finds its checkpoint, and trains no more
            conclude=lambda: self._conclude(context, folder),
        )

    def _parts(self, context: StudyContext) -> list[tuple[TrainedModel, int]]:
        """The models to train again, and their weights: none for a baseline, a router or perturbed text."""
        study, name, parts = context.study, assemble_result(context)["recommended"], []
        if study.ensemble and name == ENSEMBLE:
            pool = {(model.stage, model.trial): model for model in candidates(context)}
            parts = [(pool[m["stage"], m["trial"]], m["weight"]) for m in ensemble_result(context)["members"]]
        elif name in study.summarizers():
            parts = [(context.models(name)[0], 1)]
        for system in (part.system for part, _ in parts):
            if study.perturbation_of(system) != "original" or pretrains(study, system, self.spaces[system]):
                return []
        return parts

    def _job(self, context: StudyContext, folder: str, number: int, part: TrainedModel) -> TrainingJob:
        trial = context.trials(part.stage)[part.trial]
        task = full_task(context, part.system, self.spaces[part.system])
        train = replace(context.merged(), side=task.train.side, documents=task.train.documents)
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
        storage, parts, name = context.storage, self._parts(context), assemble_result(context)["recommended"]
        models = [storage.fetch(f"{folder}/parts/{number}/rounds/1/model") for number in range(len(parts))]
        for model, (part, _) in zip(models, parts, strict=True):
            copy_decoding(storage.fetch(part.model.location), model)
        storage.delete(f"{folder}/model")
        if parts:
            if name in context.study.summarizers():
                shutil.copytree(models[0], storage.path(f"{folder}/model"))
            else:
                save_ensemble(models, [weight for _, weight in parts], storage.path(f"{folder}/model"))
            storage.publish(f"{folder}/model")
        storage.delete(f"{folder}/parts")
        return {"system": name, "kept": [part.system for part, _ in parts]}
