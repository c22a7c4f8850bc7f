"""The two families of stage: those that the driver computes, and those that hand jobs to workers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from orchestrator.artifacts.manifests import Manifest
from orchestrator.jobs.base import History, Job, JobResult
from orchestrator.search.ledger import Trial
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from search_spaces.schema import Resources
from trainables.formats import digest
from trainables.settings import Params

Result = Mapping[str, object]  # one of `stages.records`


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    """A step of a study: a function from stored inputs to a folder of outputs.

    Raise `version` when the same inputs would give other outputs. What an earlier version stored is then
    made again, unless that version is listed in `accepted_versions`, which is for outputs that are still
    sound and dear to replace.
    """

    kind: ClassVar[Kind]
    version: ClassVar[int] = 1
    accepted_versions: ClassVar[tuple[int, ...]] = ()
    runs_last: ClassVar[bool] = False  # whether it waits until the workers have been let go

    needs: tuple[str, ...] = ()  # the names of the stages that it waits for

    @property
    def name(self) -> str:
        return self.kind.named(*self.subject)

    @property
    def subject(self) -> tuple[str, ...]:
        """What tells it from the other stages of its kind."""
        return ()

    @property
    def planned_trials(self) -> int:
        return 0

    @abstractmethod
    def inputs(self, context: StudyContext) -> object:
        """All that the outputs depend on, as JSON, in the forms of `stages.keys`."""

    def resolved_settings(self, context: StudyContext) -> Params:
        """Its settings with the defaults filled in, for the manifest."""
        return {}

    def key(self, context: StudyContext, version: int) -> str:
        return digest(version, self.inputs(context))

    def folder(self, context: StudyContext) -> str:
        """The folder that an earlier run has begun, if its version will do, and else a new one."""
        versions = (self.version, *self.accepted_versions)
        folders = [f"stages/{self.name}/{self.key(context, version)}" for version in versions]
        return next((folder for folder in folders if context.storage.exists(folder)), folders[0])

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """False if the study asks for more of the same."""
        return True


class DriverStage(Stage):
    @abstractmethod
    def run(self, context: StudyContext, folder: Path) -> Result:
        """Fill the empty `folder`."""


class StageRun(ABC):
    """A stage whose jobs are under way."""

    trials: Sequence[Trial] = ()

    @property
    @abstractmethod
    def share_done(self) -> float: ...

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @abstractmethod
    def wanted(self) -> Resources | None:
        """What the next job takes, if one can start now."""

    @abstractmethod
    def ready(self) -> list[Resources]:
        """What each of the jobs that could start now would take."""

    @abstractmethod
    def start(self) -> Job: ...

    @property
    def is_optional(self) -> bool:
        """Whether the stage could end without its next job."""
        return False

    def cut_short(self) -> None:
        """There is no time for that optional job. Unless others are under way, the stage ends."""
        raise NotImplementedError

    def observe(self, number: int, history: History) -> bool:
        """Whether the job should go on."""
        return True

    @abstractmethod
    def end(self, number: int, result: JobResult) -> None: ...

    @abstractmethod
    def close(self) -> Result: ...


class WorkerStage(Stage):
    @abstractmethod
    def open(self, context: StudyContext, folder: str) -> StageRun:
        """Take up whatever an earlier run left in `folder`."""
