"""The two kinds of stage: those that the driver computes, and those that hand jobs to workers."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.artifacts.manifests import Manifest
from orchestrator.jobs.base import History, Job, JobResult
from orchestrator.search.ledger import Trial
from orchestrator.stages.context import StudyContext
from search_spaces.schema import Resources
from trainables.formats import digest

Result = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    version: ClassVar[int] = 1  # raise it when the same inputs would give another result

    name: str
    needs: tuple[str, ...] = ()

    @abstractmethod
    def inputs(self, context: StudyContext) -> object:
        """All that the result depends on: settings and content, never paths, addresses or resources."""

    def folder(self, context: StudyContext) -> str:
        return f"stages/{self.name}/{digest(self.version, _hashable(self.inputs(context)))}"

    def is_enough(self, done: Manifest) -> bool:
        """False if the study now asks for more of the same."""
        return True


class DriverStage(Stage):
    @abstractmethod
    def run(self, context: StudyContext, folder: Path) -> Result:
        """Fill the empty `folder`."""


class StageRun(ABC):
    """A stage that is under way."""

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
    def start(self) -> Job: ...

    def observe(self, number: int, history: History) -> bool:
        """Whether the job should go on."""
        return True

    @abstractmethod
    def end(self, number: int, report: JobResult) -> None: ...

    @abstractmethod
    def close(self) -> Result: ...


class WorkerStage(Stage):
    @abstractmethod
    def open(self, context: StudyContext, folder: str) -> StageRun:
        """Take up whatever an earlier run left in `folder`."""


def _hashable(value: Any) -> Any:
    """As JSON, without locations, and without fields at None so that adding one changes no key."""
    if dataclasses.is_dataclass(value):
        own = vars(value).items()
        return {name: _hashable(field) for name, field in own if name != "location" and field is not None}
    if isinstance(value, dict):
        return {name: _hashable(item) for name, item in value.items()}
    return [*map(_hashable, value)] if isinstance(value, list | tuple) else value
