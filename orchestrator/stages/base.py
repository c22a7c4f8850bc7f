"""What every stage provides, and the two families: stages that the driver computes, and those of the workers.

A new stage subclasses `DriverStage`, `WorkerStage` or `InferenceStage`, and is added in `study/plan.py`. The
scheduler, the time limit, the progress display, MLflow and the exports know it only by what is declared here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from orchestrator.search.ledger import Trial
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel, Projection
from orchestrator.stages.jobs import History, Job, JobResult
from orchestrator.storage.manifests import Manifest
from orchestrator.storage.study_folder import Export
from search_spaces.schema import Resources
from trainables.errors import RunError
from trainables.formats import digest
from trainables.settings import Params

Result = Mapping[str, object]  # what a stage records in its manifest. "trials" is kept for a list of trials.


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    """A step of a study: a function from stored inputs to a folder of outputs.

    Raise `version` when the same inputs would give other outputs. What an earlier version stored is then
    made again, unless that version is listed in `accepted_versions`, which is for outputs that are still
    sound and expensive to replace.
    """

    version: ClassVar[int] = 1
    accepted_versions: ClassVar[tuple[int, ...]] = ()
    after_training: ClassVar[bool] = False  # if so, a time limit sets `reserved_seconds` aside for it
    runs_last: ClassVar[bool] = False  # whether it waits until the workers have been released

    needs: tuple[str, ...] = ()  # the names of the stages that it waits for

    @property
    @abstractmethod
    def name(self) -> str:
        """Such as `assemble` or `search/banditsum`. It names the stage's folder, so it is fixed for good."""

    @property
    def follows(self) -> tuple[str, ...]:
        """The names of the stages that it runs beside, but cannot end before."""
        return ()

    @property
    def planned_trials(self) -> int:
        return 0

    @abstractmethod
    def inputs(self, context: StudyContext) -> object:
        """All that the outputs depend on, as JSON. Its digest is the stage's key.

        Whatever changes this form, or that of a `key()` method that it calls, retrains every stored study.
        The words in quotes are therefore fixed, whatever the attributes come to be called, and a new input
        must leave the form as it is when it is not in use. Paths, addresses and resources never enter, so
        that a study can move.
        """

    def resolved_settings(self, context: StudyContext) -> Params:
        """Its settings with the defaults filled in, for the manifest."""
        return {}

    def cost(self, costs: CostModel) -> Cost:
        """The estimated cost of running it from nothing."""
        return Cost(seconds=2)

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        """The wall-clock time that a time limit sets aside for it, if it comes `after_training`."""
        return projection.slowdown * self.cost(costs).seconds

    def exports(self, context: StudyContext) -> dict[str, Export]:
        """Its outputs that a finished study copies to the top of its folder, by their names there."""
        return {}

    def key(self, context: StudyContext, version: int) -> str:
        return digest(version, self.inputs(context))

    def folder(self, context: StudyContext) -> str:
        """The folder that an earlier run has begun, if its version is accepted, and else a new one."""
        versions = (self.version, *self.accepted_versions)
        folders = [f"stages/{self.name}/{self.key(context, version)}" for version in versions]
        return next((folder for folder in folders if context.storage.exists(folder)), folders[0])

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """Whether what an earlier run stored will do. If not, the stage is opened again and extended."""
        return True


class DriverStage(Stage):
    """A stage that the driver computes itself, in one call."""

    @abstractmethod
    def run(self, context: StudyContext, folder: Path) -> Result:
        """Fill the empty `folder`."""


class WorkerStage(Stage):
    """A stage that hands jobs to the workers."""

    @abstractmethod
    def open(self, context: StudyContext, folder: str) -> "StageRun":
        """Begin, taking up whatever an earlier run left in `folder`."""


class StageRun(ABC):
    """A `WorkerStage` whose jobs are under way."""

    trials: Sequence[Trial] = ()

    @property
    @abstractmethod
    def share_done(self) -> float: ...

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @property
    def is_optional(self) -> bool:
        """Whether the stage could end without its next job."""
        return False

    @property
    def upcoming(self) -> Params | None:
        """The sampled values of the next trial, where they are known before it starts."""
        return None

    @abstractmethod
    def ready(self) -> list[Resources]:
        """The resources of each job that could start now, in order."""

    @abstractmethod
    def start(self) -> Job:
        """Hand out the first of those jobs."""

    def pass_over(self) -> bool:
        """There is no time for the next, optional job. Put another in its place, and say if there was one."""
        return False

    def cut_short(self) -> None:
        """There is no time for any of its optional jobs. Unless others are under way, the stage ends."""
        raise NotImplementedError

    def observe(self, number: int, history: History) -> bool:
        """Take a job's metrics so far, and say whether it should go on."""
        return True

    @abstractmethod
    def end(self, number: int, result: JobResult) -> None: ...

    @abstractmethod
    def close(self) -> Result: ...


class JobList(StageRun):
    """The run of a stage whose jobs are all known when it opens, and none of which may fail.

    Args:
        jobs: By a label, for messages. Their numbers differ.
        is_done: Whether an earlier run has left a job's outputs.
        conclude: Gives the stage's result, once every job is done.
    """

    def __init__(
        self, jobs: Mapping[str, Job], is_done: Callable[[Job], bool], conclude: Callable[[], Result]
    ) -> None:
        self._jobs = {job.number: (label, job) for label, job in jobs.items()}
        self._waiting = [job for job in jobs.values() if not is_done(job)]
        self._unfinished, self._conclude = len(self._waiting), conclude

    @property
    def share_done(self) -> float:
        return 1 - self._unfinished / max(len(self._jobs), 1)

    @property
    def finished(self) -> bool:
        return not self._unfinished

    def ready(self) -> list[Resources]:
        return [job.resources for job in self._waiting]

    def start(self) -> Job:
        return self._waiting.pop(0)

    def end(self, number: int, result: JobResult) -> None:
        label, job = self._jobs[number]
        if result.error:
            raise RunError(f"{job.stage} failed on {label}: {result.error}")
        self._unfinished -= 1

    def close(self) -> Result:
        return self._conclude()
