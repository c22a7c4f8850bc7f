"""Stages that run saved models over documents: a job and a file of outputs for each pair."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from orchestrator.jobs.inference import InferenceJob, InferenceSpec
from orchestrator.stages.base import Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.job_list import JobList
from orchestrator.stages.keys import inference_key


class Request(NamedTuple):
    """One saved model, to be run over some documents."""

    system: str  # whose resources it takes
    spec: InferenceSpec


@dataclass(frozen=True, kw_only=True)
class InferenceStage(WorkerStage):
    version: ClassVar[int] = 2
    accepted_versions: ClassVar[tuple[int, ...]] = (1,)  # whose summaries may repeat a sentence

    @abstractmethod
    def requests(self, context: StudyContext) -> dict[str, Request]:
        """By label. The outputs go to `<label>.safetensors`."""

    def conclude(self, context: StudyContext, folder: str) -> Result:
        """Once all the outputs are there."""
        return {}

    def inputs(self, context: StudyContext) -> object:
        return {
            label: [system, inference_key(spec)] for label, (system, spec) in self.requests(context).items()
        }

    def open(self, context: StudyContext, folder: str) -> StageRun:
        jobs = {
            label: InferenceJob(
                context=context.worker,
                stage=self.name,
                number=number,
                location=f"{folder}/{label}.safetensors",
                resources=context.study.resources_of(system).with_workers(1),
                spec=spec,
            )
            for number, (label, (system, spec)) in enumerate(self.requests(context).items())
        }
        stored = context.storage.list(folder)
        return JobList(
            jobs,
            is_done=lambda job: job.location in stored,
            conclude=lambda: {"labels": list(jobs), **self.conclude(context, folder)},
        )
