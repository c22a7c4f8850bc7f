"""The two kinds of stage: those that the driver computes, and those that hand jobs to workers."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.jobs.base import History, Job, Report
from orchestrator.search.ledger import Trial
from orchestrator.stages.manifests import Done
from orchestrator.workspace import Workspace
from search_spaces.schema import Resources
from trainables.formats import digest

Result = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    version: ClassVar[int] = 1  # raise it when the same inputs would give another result

    name: str
    needs: tuple[str, ...] = ()

    @abstractmethod
    def inputs(self, workspace: Workspace) -> object:
        """All that the result depends on: settings and content, never paths, addresses or resources."""

    def folder(self, workspace: Workspace) -> str:
        return f"stages/{self.name}/{digest(self.version, _hashable(self.inputs(workspace)))}"

    def is_enough(self, done: Done) -> bool:
        """False if the study now asks for more of the same."""
        return True


class DriverStage(Stage):
    @abstractmethod
    def run(self, workspace: Workspace, folder: Path) -> Result:
        """Fill the empty `folder`."""


class Work(ABC):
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
    def end(self, number: int, report: Report) -> None: ...

    @abstractmethod
    def close(self) -> Result: ...


class WorkerStage(Stage):
    @abstractmethod
    def open(self, workspace: Workspace, folder: str) -> Work:
        """Take up whatever an earlier run left in `folder`."""


def _hashable(value: Any) -> Any:
    """As JSON, without locations, and without fields at None so that adding one changes no key."""
    if dataclasses.is_dataclass(value):
        own = vars(value).items()
        return {name: _hashable(field) for name, field in own if name != "location" and field is not None}
    if isinstance(value, dict):
        return {name: _hashable(item) for name, item in value.items()}
    return [*map(_hashable, value)] if isinstance(value, list | tuple) else value
