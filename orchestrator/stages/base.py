"""JOINED: The two families of stage: those that the driver computes, and those that hand jobs to workers.

The run of a stage whose jobs are all known when it opens, and none of which may fail.

Stages that run saved models over documents: a job and a file of outputs for each pair.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from orchestrator.search.ledger import Trial
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.jobs import History, InferenceJob, InferenceSpec, Job, JobResult
from orchestrator.stages.keys import inference_key
from orchestrator.storage.manifests import Manifest
from search_spaces.schema import Resources
from trainables.errors import RunError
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


class JobList(StageRun):
    """Hands out the jobs in order.

    Args:
        jobs: By a label, for messages. Their numbers differ.
        is_done: Whether an earlier run has left a job's outputs.
        conclude: The stage's result, once every job is done.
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

    def wanted(self) -> Resources | None:
        return self._waiting[0].resources if self._waiting else None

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
