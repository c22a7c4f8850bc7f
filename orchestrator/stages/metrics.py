"""`metrics/<name>`: every system's summaries, scored by a plug-in's metric once all has been chosen.

A metric that is only reported enters no other stage's key, so adding or editing it trains nothing again. The
study's objective is also applied earlier, to the validation documents: see `StudyContext.objective_data`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy

from orchestrator.stages.assemble import assemble_result
from orchestrator.stages.base import JobList, Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.imported import Import
from orchestrator.stages.jobs import DataRef, History, Job, artifact_key
from trainables.metrics import Metric
from trainables.training.outputs import Outputs
from trainables.training.workers import Workers

_STORED_BY = {"validation": "assemble", "test": "test"}  # the stage that holds each split's summaries


@dataclass(frozen=True, kw_only=True)
class ScoreMetric(WorkerStage):
    """Writes `<split>.safetensors`, with each system's [seeds, documents] values, and `plugins/<file>`."""

    after_training = True

    metric: Metric
    splits: tuple[str, ...]
    imports: tuple[Import, ...] = ()

    @property
    def name(self) -> str:
        return f"metrics/{self.metric.name}"

    def inputs(self, context: StudyContext) -> object:
        summaries = [artifact_key(context.done[_STORED_BY[split]].stored()) for split in self.splits]
        imported = {stage.system: stage.inputs(context) for stage in self.imports}
        return [self.metric.digest, [context.data(split).key() for split in self.splits], summaries, imported]

    def open(self, context: StudyContext, folder: str) -> StageRun:
        study = context.study
        resources = max(map(study.resources_of, study.summarizers()), key=lambda own: own.gpus_per_worker)
        jobs = {
            split: MetricJob(
                context=context.worker,
                stage=self.name,
                number=number,
                location=f"{folder}/{split}.safetensors",
                resources=resources.with_workers(1),
                data=replace(context.data(split), metric=self.metric),
                folder=f"{context.done[_STORED_BY[split]].folder}/systems",
                seeds=assemble_result(context)["seeds"],
                imports=self.imports if split == "test" else (),
                is_objective=self.metric.name == study.objective.metric,
            )
            for number, split in enumerate(self.splits)
        }

        def conclude() -> Result:
            context.storage.write(f"{folder}/plugins/{self.metric.file}", self.metric.source.encode())
            return {"digest": self.metric.digest}

        return JobList(jobs, is_done=lambda job: context.storage.exists(job.location), conclude=conclude)


@dataclass(frozen=True, kw_only=True)
class MetricJob(Job):
    """Scores one split. An imported system has NaN for the documents that it does not cover."""

    data: DataRef  # with the metric
    folder: str  # which holds `<system>/<seed>.safetensors`
    seeds: dict[str, int]  # by system
    imports: tuple[Import, ...]
    is_objective: bool

    def work(self, workers: Workers) -> Iterator[History]:
        values = {
            system: np.stack([self._values(f"{system}/{seed}") for seed in range(count)])
            for system, count in self.seeds.items()
        }
        split = self.data.load(self.context)
        documents = list(split.documents())
        for stage in self.imports:
            summaries, values[stage.system] = stage.join(documents), np.full((1, len(split)), np.nan)
            covered = [documents[row] for row in summaries]
            values[stage.system][0, [*summaries]] = self.data.score(
                self.context, [*summaries.values()], covered
            )
        self.context.write(self.location, safetensors.numpy.save(values))
        yield from ()

    def _values(self, label: str) -> np.ndarray:
        """The values that a choice was made by are kept, since another device might round otherwise."""
        outputs = Outputs.from_bytes(self.context.read(f"{self.folder}/{label}.safetensors"))
        if not (self.is_objective and "metric" in outputs.arrays):
            outputs = self.data.add_metric(self.context, outputs)
        return outputs.arrays["metric"]
