"""Stages that run saved models over documents: a job and a file of outputs for each pair."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.jobs.base import Job, JobResult
from orchestrator.jobs.inference import InferenceJob, InferenceSpec
from orchestrator.stages.base import Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from search_spaces.schema import Resources
from trainables.errors import RunError


class Order(NamedTuple):
    system: str  # whose resources it takes
    spec: InferenceSpec


@dataclass(frozen=True, kw_only=True)
class InferenceStage(WorkerStage):
    @abstractmethod
    def orders(self, context: StudyContext) -> dict[str, Order]:
        """By label. The outputs go to `<label>.safetensors`."""

    def conclude(self, context: StudyContext, folder: str) -> Result:
        """Once all the outputs are there."""
        return {}

    def inputs(self, context: StudyContext) -> object:
        return self.orders(context)

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return _InferenceRun(self, context, folder)


class _InferenceRun(StageRun):
    def __init__(self, stage: InferenceStage, context: StudyContext, folder: str) -> None:
        self._stage, self._context, self._folder = stage, context, folder
        self._orders = list(stage.orders(context).items())
        stored = context.storage.list(folder)
        self._waiting = [n for n in range(len(self._orders)) if self._location(n) not in stored]
        self._unfinished = len(self._waiting)

    @property
    def share_done(self) -> float:
        return 1 - self._unfinished / max(len(self._orders), 1)

    @property
    def finished(self) -> bool:
        return not self._unfinished

    def wanted(self) -> Resources | None:
        return self._resources(self._waiting[0]) if self._waiting else None

    def start(self) -> Job:
        number = self._waiting.pop(0)
        return InferenceJob(
            worker=self._context.worker,
            stage=self._stage.name,
            number=number,
            location=self._location(number),
            resources=self._resources(number),
            spec=self._orders[number][1].spec,
        )

    def end(self, number: int, report: JobResult) -> None:
        if report.error:
            raise RunError(f"{self._stage.name} failed on {self._orders[number][0]}: {report.error}")
        self._unfinished -= 1

    def close(self) -> Result:
        labels = [label for label, _ in self._orders]
        return {"labels": labels} | self._stage.conclude(self._context, self._folder)

    def _resources(self, number: int) -> Resources:
        return self._context.study.resources_of(self._orders[number][1].system).model_copy(
            update={"workers": 1}
        )

    def _location(self, number: int) -> str:
        return f"{self._folder}/{self._orders[number][0]}.safetensors"
