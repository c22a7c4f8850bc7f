"""Stages that run saved models over documents: a job and a file of outputs for each pair."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.jobs.applying import Application, ApplyingJob
from orchestrator.jobs.base import Job, Report
from orchestrator.stages.base import Result, Work, WorkerStage
from orchestrator.workspace import Workspace
from search_spaces.schema import Resources
from trainables.errors import RunError


class Order(NamedTuple):
    system: str  # whose resources it takes
    application: Application


@dataclass(frozen=True, kw_only=True)
class ApplyingStage(WorkerStage):
    @abstractmethod
    def orders(self, workspace: Workspace) -> dict[str, Order]:
        """By label. The outputs go to `<label>.safetensors`."""

    def conclude(self, workspace: Workspace, folder: str) -> Result:
        """Once all the outputs are there."""
        return {}

    def inputs(self, workspace: Workspace) -> object:
        return self.orders(workspace)

    def open(self, workspace: Workspace, folder: str) -> Work:
        return _ApplyingWork(self, workspace, folder)


class _ApplyingWork(Work):
    def __init__(self, stage: ApplyingStage, workspace: Workspace, folder: str) -> None:
        self._stage, self._workspace, self._folder = stage, workspace, folder
        self._orders = list(stage.orders(workspace).items())
        stored = workspace.storage.list(folder)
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
        return ApplyingJob(
            site=self._workspace.site,
            stage=self._stage.name,
            number=number,
            location=self._location(number),
            resources=self._resources(number),
            application=self._orders[number][1].application,
        )

    def end(self, number: int, report: Report) -> None:
        if report.error:
            raise RunError(f"{self._stage.name} failed on {self._orders[number][0]}: {report.error}")
        self._unfinished -= 1

    def close(self) -> Result:
        labels = [label for label, _ in self._orders]
        return {"labels": labels} | self._stage.conclude(self._workspace, self._folder)

    def _resources(self, number: int) -> Resources:
        return self._workspace.study.resources_of(self._orders[number][1].system).model_copy(
            update={"workers": 1}
        )

    def _location(self, number: int) -> str:
        return f"{self._folder}/{self._orders[number][0]}.safetensors"
