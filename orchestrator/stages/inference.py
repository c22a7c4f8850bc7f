"""Stages that run saved models over documents: a job and a file of outputs for each pair."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from orchestrator.jobs.base import Job, JobResult
from orchestrator.jobs.inference import InferenceJob, InferenceSpec
from orchestrator.stages.base import Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.keys import inference_key
from search_spaces.schema import Resources
from trainables.errors import RunError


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
        return _InferenceRun(self, context, folder)


class _InferenceRun(StageRun):
    def __init__(self, stage: InferenceStage, context: StudyContext, folder: str) -> None:
        self._stage, self._context, self._folder = stage, context, folder
        self._requests = list(stage.requests(context).items())
        stored = context.storage.list(folder)
        self._waiting = [n for n in range(len(self._requests)) if self._location(n) not in stored]
        self._unfinished = len(self._waiting)

    @property
    def share_done(self) -> float:
        return 1 - self._unfinished / max(len(self._requests), 1)

    @property
    def finished(self) -> bool:
        return not self._unfinished

    def wanted(self) -> Resources | None:
        return self._resources(self._waiting[0]) if self._waiting else None

    def ready(self) -> list[Resources]:
        return [self._resources(number) for number in self._waiting]

    def start(self) -> Job:
        number = self._waiting.pop(0)
        return InferenceJob(
            context=self._context.worker,
            stage=self._stage.name,
            number=number,
            location=self._location(number),
            resources=self._resources(number),
            spec=self._requests[number][1].spec,
        )

    def end(self, number: int, result: JobResult) -> None:
        if result.error:
            raise RunError(f"{self._stage.name} failed on {self._requests[number][0]}: {result.error}")
        self._unfinished -= 1

    def close(self) -> Result:
        labels = [label for label, _ in self._requests]
        return {"labels": labels, **self._stage.conclude(self._context, self._folder)}

    def _resources(self, number: int) -> Resources:
        return self._context.study.resources_of(self._requests[number][1].system).with_workers(1)

    def _location(self, number: int) -> str:
        return f"{self._folder}/{self._requests[number][0]}.safetensors"
