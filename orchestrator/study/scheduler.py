"""The driver's walk through the stages. An executor asks it for jobs, and tells it what they report.

A stage is opened once those that it needs are done, unless an earlier run has left it finished. The driver
then computes it, or hands out its jobs. Last, its manifest is written, which is what marks it as done.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

from orchestrator.stages.base import DriverStage, Result, Stage, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import History, Job, JobResult
from orchestrator.storage.manifests import MANIFEST, Manifest, find_whole, write_manifest
from orchestrator.study.hardware import Node, check_fit, gpu_faults
from orchestrator.timing.budget import TimeBudget
from orchestrator.tracking.progress import Progress
from search_spaces.schema import Resources, Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError, RunError

T = TypeVar("T")
# What a transition leaves a stage as: done, open for jobs, or (None) still to be computed by the driver.
_Outcome = Manifest | StageRun | None

log = logging.getLogger("leadsum")


class StageScheduler:
    """Moves each stage through its *transitions*, which are opening, computing and closing it.

    Those read and hash files, and need no worker. `advance` makes them in the calling thread, and
    `advance_in_background` on threads, beside the trials.

    Args:
        stages: In the order of their priority.
        context: The study, which gets each stage's manifest as that is done.
        progress: What is told of every change.
        budget: The time limit, if the study has one.
    """

    def __init__(
        self, stages: list[Stage], context: StudyContext, progress: Progress, budget: TimeBudget | None = None
    ) -> None:
        self._stages, self.context, self.progress = {stage.name: stage for stage in stages}, context, progress
        self._budget = budget
        self._begun: dict[str, float] = {}  # when
        self._folders: dict[str, str] = {}
        self._to_compute: list[str] = []
        self._open: dict[str, StageRun] = {}
        self._in_background: dict[str, Future[_Outcome]] = {}
        self.running: dict[tuple[str, int], Resources] = {}  # by stage and number

    @property
    def needs_workers(self) -> bool:
        done = self.context.done
        return any(
            isinstance(stage, WorkerStage) and name not in done for name, stage in self._stages.items()
        )

    def advance(self, workers_released: bool = False) -> None:
        """Do all that needs no worker. A stage that `runs_last` waits until the workers are released."""
        while self._in_background:
            self._collect(seconds=1)
        while due := next(self._transitions(workers_released), None):
            name, transition = due
            self._settle(name, transition())

    def advance_in_background(self) -> None:
        """Start the transitions that are due, and take in those that have ended, without waiting."""
        for name, transition in self._transitions(workers_released=False):
            self._in_background[name] = in_background(transition)
        self._collect(seconds=0)

    def ready(self) -> list[Resources]:
        """The resources of each job that could start now, if they were free."""
        wanted = [resources for name in self._open_stages() for resources in self._open[name].ready()]
        limit = self.context.study.concurrent_trials
        return wanted if limit is None else wanted[: limit - len(self.running)]

    def next_job(self, grant: Callable[[Resources], Resources | None]) -> Job | None:
        """The first ready job to which `grant` gives resources, with those that it was given."""
        if len(self.running) == self.context.study.concurrent_trials:
            return None
        names = self._open_stages()
        if self._budget:  # what the study cannot do without goes first
            names.sort(key=lambda name: self._open[name].is_optional)
        for name in names:
            run = self._open[name]
            if (ready := run.ready()) and (granted := grant(ready[0])) and (job := self._start(name, run)):
                self.running[job.stage, job.number] = granted
                self.progress.progressed(job.stage, run, job.number)
                return replace(job, resources=granted)
        return None

    def observe(self, job: Job, history: History) -> bool:
        """Take a job's metrics so far, and say whether it should go on."""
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
        if self._budget:
            self._budget.end(job)
        run = self._open[job.stage]
        run.end(job.number, result)
        self.progress.progressed(job.stage, run, job.number)

    def _start(self, name: str, run: StageRun) -> Job | None:
        """The stage's next job, or None if there is no time for it."""
        if self._budget is None:
            return run.start()
        while (limit := self._budget.limit_of_next(self._stages[name], run)) is None:
            if not run.pass_over():
                run.cut_short()
                return None
        job = replace(run.start(), time_limit=limit)
        self._budget.begin(job)
        return job

    def _open_stages(self) -> list[str]:
        return [name for name in self._stages if name in self._open]

    def _transitions(self, workers_released: bool) -> Iterator[tuple[str, Callable[[], _Outcome]]]:
        """Those that are due, with the names of their stages. Each is handed out once."""
        for name, stage in self._stages.items():
            if name not in self._begun:
                may_begin = workers_released or not stage.runs_last
                if may_begin and all(need in self.context.done for need in stage.needs):
                    self._begun[name] = time.time()
                    yield name, partial(self._begin, stage)
            elif name in self._to_compute and isinstance(stage, DriverStage):
                self._to_compute.remove(name)
                yield name, partial(self._compute, stage)
            elif name in self._open and self._open[name].finished:
                yield name, partial(self._close, name, self._open.pop(name))

    def _collect(self, seconds: float) -> None:
        """Settle the transitions that have ended, or raise their errors, waiting this long for one."""
        wait(self._in_background.values(), seconds, FIRST_COMPLETED)
        for name in [name for name, future in self._in_background.items() if future.done()]:
            self._settle(name, self._in_background.pop(name).result())

    def _settle(self, name: str, outcome: _Outcome) -> None:
        if isinstance(outcome, Manifest):
            self.context.done = self.context.done | {name: outcome}  # a thread may be reading the old one
            self.progress.finished(name, outcome)
            return
        if outcome is None:
            self._to_compute.append(name)
        else:
            self._open[name] = outcome
        self.progress.opened(name, self._folders[name], outcome)

    def _begin(self, stage: Stage) -> _Outcome:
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


def in_background(work: Callable[[], T]) -> Future[T]:
    """Work on a thread that Ctrl-C does not wait for, as it would for those of a ThreadPoolExecutor."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="leadsum-background", daemon=True).start()
    return future


class Executor(Protocol):
    """Where jobs run: in this process, or on Ray."""

    in_process: ClassVar[bool]

    def nodes(self) -> list[Node]:
        """The nodes that can take jobs now."""

    def slots(self) -> int:
        """How many workers can run at once."""

    def check(self) -> None:
        """Raise an InputError if some trial could never be placed."""

    def report_to(self, progress: Progress) -> None:
        """Set where to say that the study is waiting for resources."""

    def mapper(self) -> AbstractContextManager[Mapper]:
        """Open a parallel `map`, for preparing a corpus."""

    def on_workers(
        self, function: Callable[[Any], T], items: Sequence[Any], resources: Resources, workers: int
    ) -> Iterator[T]:
        """The result for each item, as it comes. A worker keeps `function`, and what that has loaded."""

    def execute(self, scheduler: StageScheduler) -> None:
        """Run the scheduler's jobs until it needs no more workers."""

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

    def on_workers(
        self, function: Callable[[Any], T], items: Sequence[Any], resources: Resources, workers: int
    ) -> Iterator[T]:
        return map(function, items)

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
