"""JOINED: Work on threads that Ctrl-C does not wait for, as it would for those of a ThreadPoolExecutor.

The driver's walk through the stages. An executor asks it for jobs, and tells it what they report.

Where jobs run: in this process, or on Ray.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Generic, Protocol, TypeVar

from orchestrator.stages.base import DriverStage, Result, Stage, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import History, Job, JobResult
from orchestrator.storage.manifests import MANIFEST, Manifest, find_whole, write_manifest
from orchestrator.timing.budget import TimeBudget
from orchestrator.timing.hardware import Node, check_fit, gpu_faults
from orchestrator.tracking.progress import Progress
from search_spaces.schema import Resources, Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError, RunError

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="leadsum-background", daemon=True).start()
    return future


class Background(Generic[T]):
    """Named pieces of work, whose results and errors come back to the thread that started them."""

    def __init__(self) -> None:
        self._futures: dict[str, Future[T]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._futures)

    def start(self, name: str, work: Callable[[], T]) -> None:
        self._futures[name] = in_background(work)

    def collect(self, seconds: float) -> Iterator[tuple[str, T]]:
        """Those that have ended, after waiting up to this long for the first."""
        wait(self._futures.values(), seconds, FIRST_COMPLETED)
        for name in [name for name, future in self._futures.items() if future.done()]:
            yield name, self._futures.pop(name).result()


# What a chore leaves a stage as: done, open for jobs, or (None) still to be computed by the driver.
Outcome = Manifest | StageRun | None
Chore = Callable[[], Outcome]

log = logging.getLogger("leadsum")


class StageScheduler:
    """Opening, computing and closing a stage are *chores*: they read and hash files, and need no worker.

    `advance` does them in the calling thread, and `advance_in_background` beside the trials.
    """

    def __init__(self, stages: list[Stage], context: StudyContext, progress: Progress) -> None:
        self._stages, self.context, self.progress = {stage.name: stage for stage in stages}, context, progress
        self._begun: dict[str, float] = {}  # when
        self._folders: dict[str, str] = {}
        self._to_compute: list[str] = []
        self._open: dict[str, StageRun] = {}
        self._background = Background[Outcome]()
        self.budget: TimeBudget | None = None  # the driver sets it once the corpus is known
        self.running: dict[tuple[str, int], Resources] = {}

    @property
    def needs_workers(self) -> bool:
        done = self.context.done
        return any(
            isinstance(stage, WorkerStage) and name not in done for name, stage in self._stages.items()
        )

    def advance(self, closing: bool = False) -> None:
        """Do all that needs no worker. The report waits for `closing`, when they have been let go."""
        while self._background.is_busy:
            for name, outcome in self._background.collect(seconds=1):
                self._settle(name, outcome)
        while due := next(self._chores(closing), None):
            name, chore = due
            self._settle(name, chore())

    def advance_in_background(self, seconds: float = 0) -> None:
        """Start the chores that are due, and take in those that have ended, waiting this long for one."""
        for name, chore in self._chores(closing=False):
            self._background.start(name, chore)
        for name, outcome in self._background.collect(seconds):
            self._settle(name, outcome)

    def ready(self) -> list[Resources]:
        """What each job would take that could start now, given room."""
        wanted = [resources for run in self._runs() for resources in run.ready()]
        limit = self.context.study.concurrent_trials
        return wanted if limit is None else wanted[: limit - len(self.running)]

    def next_job(self, grant: Callable[[Resources], Resources | None]) -> Job | None:
        """The first ready job for which `grant` finds room, with what it was granted."""
        if len(self.running) == self.context.study.concurrent_trials:
            return None
        names = [name for name in self._stages if name in self._open]
        if self.budget:  # what the study cannot do without goes first
            names.sort(key=lambda name: self._open[name].is_optional)
        for name in names:
            run = self._open[name]
            if (wanted := run.wanted()) and (granted := grant(wanted)) and (job := self._start(name, run)):
                self.running[job.stage, job.number] = granted
                self.progress.progressed(job.stage, run, job.number)
                return replace(job, resources=granted)
        return None

    def observe(self, job: Job, history: History) -> bool:
        """Whether the job should go on."""
        run = self._open[job.stage]
        go_on = run.observe(job.number, history)
        self.progress.progressed(job.stage, run, job.number)
        return go_on

    def end(self, job: Job, result: JobResult) -> None:
        if result.trace:
            log.debug("%s", result.trace)
        if result.halts:
            raise RunError(f"{job.stage} had to stop: {result.error} The same command resumes the study.")
        del self.running[job.stage, job.number]
        if self.budget:
            self.budget.end(job)
        run = self._open[job.stage]
        run.end(job.number, result)
        self.progress.progressed(job.stage, run, job.number)

    def _start(self, name: str, run: StageRun) -> Job | None:
        """None if there is no time for it."""
        if self.budget is None:
            return run.start()
        limit = self.budget.limit_of_next(name, run.is_optional, len(run.ready()))
        if limit is None:
            run.cut_short()
            return None
        job = replace(run.start(), time_limit=limit)
        self.budget.begin(job)
        return job

    def _runs(self) -> list[StageRun]:
        return [self._open[name] for name in self._stages if name in self._open]

    def _chores(self, closing: bool) -> Iterator[tuple[str, Chore]]:
        """Those that are due. Each is handed out once."""
        for name, stage in self._stages.items():
            if name not in self._begun:
                if all(need in self.context.done for need in stage.needs) and (
                    closing or not stage.runs_last
                ):
                    self._begun[name] = time.time()
                    yield name, partial(self._begin, stage)
            elif name in self._to_compute and isinstance(stage, DriverStage):
                self._to_compute.remove(name)
                yield name, partial(self._compute, stage)
            elif name in self._open and self._open[name].finished:
                yield name, partial(self._close, name, self._open.pop(name))

    def _settle(self, name: str, outcome: Outcome) -> None:
        if isinstance(outcome, Manifest):
            self.context.done = self.context.done | {name: outcome}  # a chore may be reading the old one
            self.progress.finished(name, outcome)
            return
        if outcome is None:
            self._to_compute.append(name)
        else:
            self._open[name] = outcome
        self.progress.opened(name, self._folders[name], outcome)

    def _begin(self, stage: Stage) -> Outcome:
        storage = self.context.storage
        folder = self._folders[stage.name] = stage.folder(self.context)
        if (done := find_whole(storage, folder)) and stage.is_enough(self.context, done):
            return done
        if isinstance(stage, WorkerStage):
            storage.delete(f"{folder}/{MANIFEST}")
            return stage.open(self.context, folder)
        return None

    def _compute(self, stage: DriverStage) -> Manifest:
        storage, folder = self.context.storage, self._folders[stage.name]
        storage.delete(folder)
        storage.path(folder).mkdir(parents=True)
        result = stage.run(self.context, storage.path(folder))
        storage.publish(folder)
        return self._finish(stage.name, result)

    def _close(self, name: str, run: StageRun) -> Manifest:
        return self._finish(name, run.close())

    def _finish(self, name: str, result: Result) -> Manifest:
        stage = self._stages[name]
        return write_manifest(
            self.context.storage,
            self._folders[name],
            result,
            started=self._begun[name],
            seconds=self.progress.stages[name].seconds,
            version=stage.version,
            settings=stage.resolved_settings(self.context),
        )


class Executor(Protocol):
    in_process: ClassVar[bool]

    def nodes(self) -> list[Node]:
        """Those that can take jobs now."""

    def slots(self) -> int:
        """How many workers can run at once."""

    def check(self) -> None:
        """Raise an InputError if some trial could never be placed."""

    def report_to(self, progress: Progress) -> None:
        """Where to say that the study is waiting for room."""

    def mapper(self) -> AbstractContextManager[Mapper]:
        """For preparing corpora."""

    def execute(self, scheduler: StageScheduler) -> None:
        """Until the scheduler needs no more workers."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class InProcessExecutor:
    """One job after another, without Ray: for a debugger, and for tests."""

    in_process: ClassVar[bool] = True

    study: Study

    def nodes(self) -> list[Node]:
        return [replace(Node.local(), cpus=1)]

    def slots(self) -> int:
        return 1

    def check(self) -> None:
        if any(self.study.resources_of(name).workers > 1 for name in self.study.trained()):
            raise InputError(
                "--in-process runs one worker a trial: set resources.workers=1, or leave it out."
            )
        check_fit(self.study, [Node.local()], "this machine")

    def report_to(self, progress: Progress) -> None:
        pass

    def mapper(self) -> AbstractContextManager[Mapper]:
        return nullcontext(map)

    def execute(self, scheduler: StageScheduler) -> None:
        while scheduler.needs_workers:
            if job := scheduler.next_job(lambda wanted: wanted.with_workers(1)):
                scheduler.end(job, self._run(job, scheduler))
            scheduler.advance()

    def _run(self, job: Job, scheduler: StageScheduler) -> JobResult:
        if job.resources.gpus_per_worker and any(faults := gpu_faults()):
            import torch

            torch.cuda.set_device(faults.index(None))
        last = JobResult()
        with closing(job.run()) as reports:
            for last in reports:
                if last.error or not scheduler.observe(job, last.history):
                    break
            return last.after_closing(reports)

    def close(self) -> None:
        pass
